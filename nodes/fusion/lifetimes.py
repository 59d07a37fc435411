"""When each target was last heard, so that silent ones are announced and in time forgotten."""

from math import inf

import numpy as np
from msgspec import Struct, field

from nodes.jit import kernel
from nodes.limits import MAX_TARGETS
from nodes.messages import Codes, Estimates, Floats

SHORTEST_PATIENCE = 10.0  # seconds: radio shadows of fast tags last this long
FIRST_PATIENCE = 330.0  # seconds, for a target heard once: some devices report each five minutes
PATIENCE_GAPS = 3.0  # a target is lost after this many of its longest recent gaps,
MEMORY_PATIENCES = 10.0  # and forgotten after this many times as long

_LAST, _PATIENCE, _GAP, _LOST = range(4)


class Lifetimes(Struct):
    slots: dict[str, int] = {}
    names: list[str] = []
    table: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """For each slot: its last time, patience and longest recent gap, and whether it is lost."""
    dropped: list[str] = []
    """Forgotten before they could be announced."""

    def hear(self, estimates: Estimates) -> None:
        slots = np.empty(len(estimates.targets), np.int32)
        heard = np.flatnonzero(np.bincount(estimates.target)).tolist() if len(slots) > 1 else [0]
        for code in heard:
            name = estimates.targets[code]
            slot = self.slots.get(name)
            slots[code] = self._add(name) if slot is None else slot
        _hear(self.table, slots, estimates.target, estimates.time)

    def lost(self, time: float) -> list[str]:
        """The targets that have fallen silent since the last call."""
        table = self.table[: len(self.names)]
        slots = np.flatnonzero(
            (time - table[:, _LAST] > table[:, _PATIENCE]) & (table[:, _LOST] == 0)
        )
        table[slots, _LOST] = 1.0
        names, self.dropped = self.dropped, []
        return [n for n in names if n not in self.slots] + [self.names[slot] for slot in slots]

    def expire(self, time: float = inf) -> tuple[list[str], bool]:
        """Forget targets that are long overdue. Also says whether live ones had to make room."""
        table = self.table[: len(self.names)]
        overdue = (time - table[:, _LAST]) / table[:, _PATIENCE]
        gone = overdue > MEMORY_PATIENCES
        crowded = len(table) - int(gone.sum()) > MAX_TARGETS
        if crowded:  # first go those that are lost or were heard only once
            order = np.lexsort((overdue, (table[:, _GAP] == 0) | (overdue > 1)))
            gone[order[MAX_TARGETS:]] = True
        names = [self.names[slot] for slot in np.flatnonzero(gone).tolist()]
        if names:
            quiet = [name for name, lost in zip(names, table[gone, _LOST], strict=True) if not lost]
            self.dropped = (self.dropped + quiet)[-MAX_TARGETS:]
            self.names = [self.names[slot] for slot in np.flatnonzero(~gone).tolist()]
            self.slots = {name: slot for slot, name in enumerate(self.names)}
            self.table = table[~gone]
        return names, crowded

    def _add(self, name: str) -> int:
        slot = self.slots[name] = len(self.names)
        self.names.append(name)
        if slot == len(self.table):
            self.table = np.resize(self.table, (2 * slot + 1, 4))
        self.table[slot] = np.nan, FIRST_PATIENCE, 0.0, 0.0
        return slot


@kernel
def _hear(table: Floats, slots: Codes, target: Codes, time: Floats) -> None:
    for i in range(len(time)):
        slot = slots[target[i]]
        gap = time[i] - table[slot, _LAST]
        if gap > 0:
            # A long gap fades over about ten times its length, however many epochs fill that time.
            longest = table[slot, _GAP] = max(gap, table[slot, _GAP] - 0.1 * gap)
            table[slot, _PATIENCE] = max(SHORTEST_PATIENCE, PATIENCE_GAPS * longest)
        table[slot, _LAST], table[slot, _LOST] = time[i], 0.0
