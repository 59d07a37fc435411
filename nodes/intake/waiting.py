"""Readings that wait for their turn."""

from bisect import bisect_left
from math import inf

import numpy as np
from msgspec import Struct

from nodes.columns import arrange, drop_unused_names, encode, join, split, take
from nodes.intake.delivery import Delivery
from nodes.messages import Readings

Row = tuple[float, str, str, float]
"""Time, target, sensor and value, which is the order that they sort in."""

_MAX_SINGLES = 50_000  # then they are packed into columns, which take a sixth of the memory


class Waiting(Struct):
    """Single readings stay tuples, because a handful sort faster in Python than in NumPy."""

    singles: list[Row] = []
    blocks: list[tuple[float, Readings]] = []
    """Each with its earliest time."""
    size: int = 0
    earliest: float = inf

    def add(self, delivery: Delivery) -> None:
        if delivery.batch is not None:
            self.add_block(delivery.batch, delivery.oldest)
            return
        self.singles.append((delivery.oldest, delivery.target, delivery.sensor, delivery.value))
        self.size += 1
        if delivery.oldest < self.earliest:
            self.earliest = delivery.oldest
        if len(self.singles) >= _MAX_SINGLES:
            self.blocks.append((min(self.singles)[0], _columns(self.singles)))
            self.singles = []

    def add_block(self, block: Readings, earliest: float) -> None:
        self.blocks.append((earliest, block))
        self.size += len(block.time)
        self.earliest = min(self.earliest, earliest)

    def pop(self, edge: float) -> Readings | None:
        """Remove the readings before `edge`, and return them in order."""
        if edge <= self.earliest:
            return None
        self.singles.sort()
        cut = bisect_left(self.singles, (edge,))
        due: Readings | None = _columns(self.singles[:cut]) if cut else None
        del self.singles[:cut]
        if blocks := [block for earliest, block in self.blocks if earliest < edge]:
            self.blocks = [entry for entry in self.blocks if entry[0] >= edge]
            due, rest = split(arrange(join([*blocks, due] if due else blocks)), edge)
            if rest:
                self.blocks.append((float(rest.time[0]), drop_unused_names(rest)))
        assert due is not None
        self.size -= len(due.time)
        first = self.singles[0][0] if self.singles else inf
        self.earliest = min([first, *(earliest for earliest, _ in self.blocks)])
        return drop_unused_names(due)

    def time_of(self, place: int) -> float:
        """The time of the reading that has so many before it."""
        singles = np.array([row[0] for row in self.singles])
        times = np.concatenate([singles, *(block.time for _, block in self.blocks)])
        times.partition(place)
        return float(times[place])

    def evict(self, sensor: str, low: float, high: float) -> int:
        """Remove a sensor's readings between two times, and count them."""
        rows = self.pop(inf)
        if rows is None:
            return 0
        code = rows.sensors.index(sensor) if sensor in rows.sensors else -1
        evicted = (rows.sensor == code) & (low <= rows.time) & (rows.time <= high)
        if not evicted.all():
            kept = take(rows, ~evicted)
            self.add_block(kept, float(kept.time[0]))
        return int(evicted.sum())


def _columns(rows: list[Row]) -> Readings:
    time, target, sensor, value = zip(*rows, strict=True)
    (target_codes, targets), (sensor_codes, sensors) = encode(target), encode(sensor)
    return Readings(
        np.array(time, float), target_codes, sensor_codes, np.array(value, float), targets, sensors
    )
