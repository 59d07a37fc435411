"""A world's readings as the messages that its sensors publish, on any broker."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simnet.sim.world.making import World
from simnet.topics import Reading, encode

Outgoing = tuple[float, int, int, bytes]
"""When a message is sent, the index of its sensor, its `seq`, and its payload."""

BLOCK = 16_384  # readings turned into Python objects at a time, to keep them in the cache


class Traffic:
    """The messages in order of sending. A batch goes out when its last reading is made."""

    def __init__(self, world: World) -> None:
        self._world = world
        readings = world.readings
        self.topics = [world.topics.readings(name) for name in readings.sensors]
        """By sensor index."""
        link = readings.sensor.astype(np.int64) * len(readings.targets) + readings.target
        self._rows, place = _grouped(link)
        starts = np.flatnonzero(place % world.batch == 0)
        stops = np.r_[starts[1:], len(link)]
        order = np.argsort(self._rows[stops - 1])
        self._starts, self._stops = starts[order], stops[order]
        self._last = self._rows[self._stops - 1]
        self.sensor = readings.sensor[self._last]
        """Each message's sensor index."""
        self.target = readings.target[self._last]
        self.sent = world.sensed.made[self._last]
        rows, place = _grouped(self.sensor)
        self.seq = np.empty_like(place)
        self.seq[rows] = place

    def __len__(self) -> int:
        return len(self.seq)

    def __iter__(self) -> Iterator[Outgoing]:
        readings, step = self._world.readings, max(BLOCK // self._world.batch, 1)
        names = list(map(sys.intern, readings.targets))  # msgspec knows a default by its identity
        for first in range(0, len(self), step):
            block = slice(first, first + step)
            sent, seq = self.sent[block].tolist(), self.seq[block].tolist()
            targets = map(names.__getitem__, self.target[block].tolist())
            values, times = self._cells(readings.value, block), self._cells(readings.time, block)
            payloads = map(encode, map(Reading, values, times, targets, seq))
            yield from zip(sent, self.sensor[block].tolist(), seq, payloads, strict=True)

    def _cells(self, column: NDArray[Any], block: slice) -> Any:
        """A number for each message, or a list of them when readings go in batches."""
        if self._world.batch == 1:
            return column[self._last[block]].tolist()
        spans = zip(self._starts[block].tolist(), self._stops[block].tolist(), strict=True)
        return (column[self._rows[start:stop]].tolist() for start, stop in spans)


def _grouped(keys: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows in order of their keys, and the place of each of those among rows of its key."""
    rows = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")  # small is fast
    firsts = np.r_[0, np.flatnonzero(np.diff(keys[rows])) + 1]
    return rows, np.arange(len(rows)) - firsts.repeat(np.diff(firsts, append=len(rows)))
