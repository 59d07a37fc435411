"""One message from one sensor."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from msgspec import Struct

from nodes.columns import changes, drop_unused_names, sort_names, take
from nodes.messages import Readings

FAR = 86_400.0  # seconds that a clock may leap ahead of everybody without a second opinion
_LEAP_GAPS = 100.0  # of a batch's usual gaps, which make a longer one a leap
_LONGEST_GAP = 300 * FAR  # is a leap however few readings there are to compare it with


class Delivery(Struct, array_like=True, gc=False):
    """A single reading, or else a `batch` of them that runs from `oldest` to `newest`."""

    sensor: str
    oldest: float
    newest: float
    now: float
    seq: int | None
    stamped: bool
    """Whether the time is the sensor's own. If not, a repeat of the message has another."""
    target: str
    value: float
    batch: Readings | None = None

    @property
    def size(self) -> int:
        return 1 if self.batch is None else len(self.batch.time)

    def readings(self) -> Readings:
        code = np.zeros(1, np.int32)
        time, value = np.array([self.oldest], float), np.array([self.value], float)
        return self.batch or Readings(time, code, code, value, (self.target,), (self.sensor,))


def deliveries(readings: Readings, now: float, seq: int | None) -> Iterator[Delivery]:
    """A batch, as one delivery for each of its sensors, and another wherever its clock leaps."""
    readings = sort_names(readings)
    parts = [readings]
    if len(readings.sensors) > 1:
        readings = take(readings, readings.sensor.argsort(kind="stable"))
        edges = [*np.flatnonzero(changes(readings.sensor)).tolist(), len(readings.time)]
        parts = [take(readings, slice(*edges[i : i + 2])) for i in range(len(edges) - 1)]
    for part in chain.from_iterable(map(_between_leaps, parts)):
        sensor = part.sensors[part.sensor[0]]
        if len(part.time) == 1:
            time, target = part.time.item(), part.targets[part.target[0]]
            yield Delivery(sensor, time, time, now, seq, True, target, part.value.item())
        else:
            oldest, newest = float(part.time.min()), float(part.time.max())
            yield Delivery(sensor, oldest, newest, now, seq, True, "", 0.0, drop_unused_names(part))


def _between_leaps(batch: Readings) -> list[Readings]:
    """Each part's clock is judged by itself, or one wild time would pass for a very long batch."""
    if batch.time.max() - batch.time.min() <= FAR:
        return [batch]
    order = batch.time.argsort(kind="stable")
    gaps = np.diff(batch.time[order])
    usual = np.quantile(gaps, 0.5, method="lower")
    leaps = np.flatnonzero(gaps > np.clip(_LEAP_GAPS * usual, FAR, _LONGEST_GAP))
    return [take(batch, rows) for rows in np.split(order, leaps + 1)]
