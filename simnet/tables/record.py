"""The readings of one table, in time order however many there are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodes.messages import Floats, Readings
from simnet.clock import Clock

Columns = tuple[NDArray[Any], ...]
"""Time, target, sensor and value."""

PART = 1 << 17  # readings handed on at a time: a few megabytes
STRIDE = 1 << 8  # rows of a run between entries of its index
SAMPLE_SIZE = 200_000  # readings that are kept for checks and pictures
STRETCH = 1 << 9  # consecutive readings in that sample, so that it holds whole epochs

_KINDS = (np.float64, np.int32, np.int32, np.float64)


class Runs:
    """Sorted runs of readings, merged on the way out. On disk, they need almost no memory."""

    def __init__(self, on_disk: bool) -> None:
        self._files = [TemporaryFile() for _ in _KINDS] if on_disk else []  # noqa: SIM115
        self._kept: list[Columns] = []
        self._starts = [0]
        self._indexes: list[Floats] = []
        """Every STRIDE-th time of each run."""
        self._lasts: list[float] = []

    def __len__(self) -> int:
        return self._starts[-1]

    def add(self, columns: Columns) -> None:
        if not len(columns[0]):
            return
        columns = _in_time_order(columns)
        self._starts.append(len(self) + len(columns[0]))
        self._indexes.append(columns[0][::STRIDE].copy())
        self._lasts.append(columns[0][-1])
        for file, column in zip(self._files, columns, strict=False):
            file.write(np.ascontiguousarray(column).data)
        if not self._files:
            self._kept.append(columns)

    def close(self) -> None:
        self._kept.clear()
        for file in self._files:
            file.close()

    def whole(self) -> Columns:
        """All rows. In memory they become the one run, so as not to be held twice."""
        columns = _joined([self._rows(run, 0, len(self)) for run in range(len(self._indexes))])
        if len(self._kept) > 1:
            self._kept, self._starts, self._indexes, self._lasts = [], [0], [], []
            self.add(columns)
        return columns

    def parts(self) -> Iterator[Columns]:
        """All rows, in parts that never split the readings of one time."""
        step = PART // STRIDE
        cuts = np.unique(np.sort(np.concatenate(self._indexes))[step::step])
        firsts, lasts = np.array([index[0] for index in self._indexes]), np.array(self._lasts)
        for low, high in pairwise([-np.inf, *cuts, np.inf]):
            runs = np.flatnonzero((firsts < high) & (lasts >= low)).tolist()
            if runs:
                yield _joined([self._between(run, low, high) for run in runs])

    def sample(self) -> Columns:
        """All rows of a short record, and evenly spread stretches of a long one."""
        if len(self) <= SAMPLE_SIZE:
            return self.whole()
        starts = np.arange(0, len(self), STRETCH * len(self) // SAMPLE_SIZE)
        runs = np.searchsorted(self._starts, starts, "right") - 1
        places = zip(runs.tolist(), (starts - np.take(self._starts, runs)).tolist(), strict=True)
        return _joined([self._rows(run, at, at + STRETCH) for run, at in places])

    def _between(self, run: int, low: float, high: float) -> Columns:
        before, after = np.searchsorted(self._indexes[run], [low, high]).tolist()
        columns = self._rows(run, max(before - 1, 0) * STRIDE, after * STRIDE)
        start, end = np.searchsorted(columns[0], [low, high])
        return tuple(column[start:end] for column in columns)

    def _rows(self, run: int, start: int, end: int) -> Columns:
        if not self._files:
            return tuple(column[start:end] for column in self._kept[run])
        first, stop = self._starts[run : run + 2]
        columns = tuple(np.empty(min(end, stop - first) - start, kind) for kind in _KINDS)
        for file, column in zip(self._files, columns, strict=True):
            file.seek((first + start) * column.itemsize)
            file.readinto(column.data)
        return columns


def _joined(parts: list[Columns]) -> Columns:
    if len(parts) == 1:
        return parts[0]
    return _in_time_order(tuple(np.concatenate(column) for column in zip(*parts, strict=True)))


def _in_time_order(columns: Columns) -> Columns:
    time = columns[0]
    if (time[1:] >= time[:-1]).all():
        return columns
    order = np.argsort(time, kind="stable")
    return tuple(column[order] for column in columns)


@dataclass
class Record:
    """A table of readings, parsed. Times are the nodes' seconds."""

    label: str
    clock: Clock
    invalid: int
    """How many entries could not be read."""
    targets: tuple[str, ...]
    sensors: tuple[str, ...]
    unit: str | None
    """The unit of length that the values were converted from, if one was stated."""
    runs: Runs

    @property
    def readings(self) -> Readings:
        return self._named(self.runs.whole())

    @cached_property
    def sample(self) -> Readings:
        return self._named(self.runs.sample())

    def parts(self) -> Iterator[Readings]:
        return map(self._named, self.runs.parts())

    def _named(self, columns: Columns) -> Readings:
        time, target, sensor, value = columns
        return Readings(time, target, sensor, value, self.targets, self.sensors)
