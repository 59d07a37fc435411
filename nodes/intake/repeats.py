"""Recognising readings that come twice, and counting messages that never came."""

from zlib import crc32

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from nodes.columns import join
from nodes.intake.delivery import Delivery
from nodes.limits import REMEMBERED
from nodes.messages import Readings

Prints = NDArray[np.uint64]

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, with well-spread bits
_BULK = 64  # small blocks are fingerprinted together, as NumPy's cost is by the call
_SEQ_MEMORY = 1_024  # messages of a sensor: more than a broker queues by default
_LEAP = 1_000_000  # a sensor whose numbers jump further has begun to count from somewhere else


def fingerprints(readings: Readings) -> Prints:
    """64 bits for each reading, the same in every process."""
    targets = np.array(
        [crc32(name.encode(errors="replace")) << 32 for name in readings.targets], np.uint64
    )
    sensors = np.array(
        [crc32(name.encode(errors="replace")) for name in readings.sensors], np.uint64
    )
    prints: Prints = targets[readings.target] | sensors[readings.sensor]
    for column in (readings.time, readings.value):
        prints *= _MIXER
        prints ^= prints >> np.uint64(29)
        prints += column.view(np.uint64)
    return prints


class Recent(Struct):
    """The fingerprints of the last readings that were dealt with, in a ring."""

    ring: Prints = field(default_factory=lambda: np.empty(0, np.uint64))
    count: int = 0
    unprinted: list[Readings] = []

    def remember(self, readings: Readings) -> None:
        self.unprinted.append(readings)
        if len(self.unprinted) >= _BULK or len(readings.time) >= _BULK:
            self._catch_up()

    def _catch_up(self) -> None:
        if self.unprinted:
            self.add(fingerprints(join(self.unprinted)))
            self.unprinted = []

    def add(self, prints: Prints) -> None:
        prints = prints[-REMEMBERED:]
        if len(self.ring) < min(self.count + len(prints), REMEMBERED):
            self.ring = np.resize(self.ring, min(2 * (self.count + len(prints)), REMEMBERED))
        start = self.count % REMEMBERED
        fits = min(len(prints), REMEMBERED - start)
        self.ring[start : start + fits] = prints[:fits]
        if fits < len(prints):
            self.ring[: len(prints) - fits] = prints[fits:]
        self.count += len(prints)

    def holds(self, prints: Prints) -> NDArray[np.bool_]:
        self._catch_up()
        ring = self.ring[: self.count]
        return np.isin(prints, ring[np.isin(ring, prints)])  # this way round, a few need no sort


class Sequence(Struct, array_like=True):
    """One sensor's message numbers."""

    highest: int
    lowest: int
    time: float
    """That of the highest."""
    holes: set[int] = set()
    unstamped: dict[tuple[int, str, float], None] = {}

    def is_repeat(self, delivery: Delivery, seq: int) -> bool:
        """For readings with no time of their own. The value tells a repeat from a restart."""
        key = (seq, delivery.target, delivery.value)
        if key in self.unstamped:
            return True
        self.unstamped[key] = None
        if len(self.unstamped) > _SEQ_MEMORY:
            del self.unstamped[next(iter(self.unstamped))]
        return False

    def missed(self, seq: int, time: float) -> int:
        """By how many this message raises the count of those missing."""
        restarted = seq < self.highest and time > self.time and seq not in self.holes
        if restarted or abs(seq - self.highest) > _LEAP:
            self.highest, self.lowest, self.time, self.holes = seq, seq, time, set()
            return 0
        if seq > self.highest:
            gap = range(self.highest + 1, seq)
            self.highest, self.time = seq, time
        elif seq in self.holes:
            self.holes.remove(seq)
            return -1
        elif seq < self.lowest:  # the first to arrive had overtaken others
            gap = range(seq + 1, self.lowest)
            self.lowest = seq
        else:
            return 0
        if gap:
            self.holes.update(gap[-_SEQ_MEMORY:])
            if len(self.holes) > 2 * _SEQ_MEMORY:
                self.holes = set(sorted(self.holes)[-_SEQ_MEMORY:])
        return len(gap)
