"""Finding wrong clocks in a finished record, where no order of arrival can give them away."""

from math import inf
from statistics import median_low
from typing import NamedTuple

import numpy as np

from nodes.intake.clocks import SKEW
from nodes.messages import Codes, Floats, Readings

_GAPS = 16  # the longest silences that are kept. Only those that dwarf the record matter.
_STUCK = 5  # readings of one target under one time stamp, and none under any other


class Stray(NamedTuple):
    """A sensor's readings from `low` to `high` are about `error` seconds ahead of the rest."""

    sensor: str
    low: float
    high: float
    error: float


class Survey:
    """When each sensor and target was heard, and when nobody was."""

    def __init__(self) -> None:
        self._sensors: dict[str, tuple[float, float, int]] = {}
        self._targets: dict[str, tuple[float, float, int]] = {}
        self._gaps: list[tuple[float, float]] = []
        self._end = inf

    def add(self, rows: Readings) -> None:
        """Take the next readings, in order."""
        _extend(self._sensors, rows.sensors, rows.sensor, rows.time)
        _extend(self._targets, rows.targets, rows.target, rows.time)
        gaps = np.diff(rows.time, prepend=self._end)
        long = np.flatnonzero(gaps > SKEW)
        for row in long[gaps[long].argsort()[-_GAPS:]].tolist():
            self._gaps.append((rows.time[row - 1] if row else self._end, rows.time[row]))
        self._gaps = sorted(self._gaps, key=lambda gap: gap[0] - gap[1])[:_GAPS]
        self._end = rows.time[-1]

    def duration(self) -> float:
        """How long the typical sensor was heard for, which no stray clock can stretch."""
        return median_low(high - low for low, high, _ in self._sensors.values())

    def strays(self) -> list[Stray]:
        """Clocks that stand still, and a minority that a silence cuts off from all the others.

        The silence must be longer than the record of a typical sensor, and some target must be
        heard on both sides of it. Otherwise the two sides are simply two recordings.
        """
        moving = {name: span for name, span in self._sensors.items() if span[1] > span[0]}
        stuck = {
            name: span[0]
            for name, span in self._sensors.items()
            if name not in moving and span[2] >= _STUCK * len(self._targets) and moving
        }
        spans = {name: span for name, span in self._sensors.items() if name not in stuck}
        # With an even number, the wider choice leaves half of the sensors in the right.
        start = sorted(span[0] for span in spans.values())[(len(spans) - 1) // 2]
        end = sorted(span[1] for span in spans.values())[len(spans) // 2]
        strays = [Stray(name, time, time, time - end or -1.0) for name, time in stuck.items()]
        for before, after in sorted(self._gaps, key=lambda gap: abs(gap[0] - start)):
            shared = (low <= before and high >= after for low, high, _ in self._targets.values())
            if after - before <= end - start or not any(shared):
                continue
            for name, (low, high, _) in spans.items():
                if after <= start and low <= before:
                    strays.append(Stray(name, -inf, before, low - start))
                elif before >= end and high >= after:
                    strays.append(Stray(name, after, inf, high - end))
        return strays


def _extend(
    spans: dict[str, tuple[float, float, int]], names: tuple[str, ...], codes: Codes, time: Floats
) -> None:
    """Add ordered rows to each name's first time, last time and count."""
    if len(names) == 1:
        low, high, count = time[:1], time[-1:], np.array([len(time)])
    else:
        index = codes.astype(np.intp)
        low, high = np.full(len(names), inf), np.full(len(names), -inf)
        np.minimum.at(low, index, time)
        np.maximum.at(high, index, time)
        count = np.bincount(index, minlength=len(names))
    for name, first, last, size in zip(
        names, low.tolist(), high.tolist(), count.tolist(), strict=True
    ):
        if size:
            before = spans.get(name, (first, last, 0))
            spans[name] = before[0], last, before[2] + size
