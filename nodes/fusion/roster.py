"""The fusion node's view of its estimators: whose partials are in, and who is still to come."""

from dataclasses import replace
from math import inf

from msgspec import Struct, field
from msgspec.structs import astuple

from nodes.columns import split
from nodes.fusion.skews import Skews
from nodes.intake.clocks import REVERSAL
from nodes.limits import MAX_NODES, MAX_NOTES, MAX_WAITING
from nodes.messages import Counts, Partial, Summaries
from nodes.notes import Notes

PATIENCE = 3.0  # seconds that rows wait for a silent estimator: six of its heartbeats


def readings_in(rows: Summaries | None) -> int:
    return 0 if rows is None else round(rows.count.sum())


def add_counts(*counts: Counts) -> Counts:
    return Counts(*map(sum, zip(*map(astuple, counts), strict=True)))


def cut(partial: Partial, time: float) -> tuple[Partial | None, Partial | None]:
    """A partial as the part before `time` and the rest, with None for a part that has no rows."""
    before, after = split(partial.summaries, time)
    if before is None or after is None:
        return partial if before else None, partial if after else None
    own = split(partial.own, time) if partial.own else (None, None)
    return (
        replace(partial, until=time, summaries=before, own=own[0]),
        replace(partial, since=time, summaries=after, own=own[1]),
    )


class Member(Struct):
    """One estimator."""

    heard: float
    run: float | None = None
    last_run: float | None = None
    until: float = -inf
    """Its partials are all in up to this time."""
    idle_until: float = -inf
    """Up to this time it is not waited for, because it had nothing when others had got so far."""
    front: float = -inf
    """How far the others had got when it was last heard."""
    present: bool = True
    holding: bool = False
    """Whether its last partial said that more readings were to come."""
    early: list[tuple[float, Partial]] = []
    """Partials that wait for an earlier one, with when they came."""
    counts: Counts = field(default_factory=Counts)
    missing: int = 0
    taken: int = 0
    """Readings that reached the fusion node, of those that it summarised."""


class Roster(Struct):
    """Merges the estimators' partials into one stream, in which each time comes once."""

    lateness: float
    members: dict[str, Member] = {}
    waiting: list[tuple[float, Partial]] = []
    """With when they came."""
    size: int = 0
    front: float = -inf
    closed: float = -inf
    settled: Counts = field(default_factory=Counts)
    """Of runs that are over, and of rows that were refused here."""
    settled_missing: int = 0
    notes: Notes = field(default_factory=Notes)
    skews: Skews = field(default_factory=Skews)
    unsettled: set[str] = set()
    """The members that have `early` partials."""

    @property
    def counts(self) -> Counts:
        """Of the readings that were left out."""
        counts = add_counts(self.settled, *(member.counts for member in self.members.values()))
        counts.used = counts.outlier = 0
        return counts

    @property
    def missing(self) -> int:
        return self.settled_missing + sum(map(_missing, self.members.values()))

    def expect(self, node: str, now: float) -> Member | None:
        if node not in self.members and len(self.members) >= MAX_NODES:
            gone = min(self.members, key=lambda name: self.members[name].heard)
            if now - self.members[gone].heard < PATIENCE or gone in self.unsettled:
                return None
            self._end_run(self.members.pop(gone))
            self.skews.nodes.pop(gone, None)
        member = self.members.get(node) or self.members.setdefault(node, Member(now))
        member.heard, member.present = now, True
        return member

    def drop(self, node: str) -> None:
        if member := self.members.get(node):
            member.present = False
            if member.holding:
                self.notes.warn(
                    "held",
                    f"Estimator {node!r} went away while it held its last readings. "
                    "Unless it comes back with a saved state, they are lost and in no count.",
                )

    def receive(self, partial: Partial, now: float) -> None:
        member = self.expect(partial.node, now)
        if member is None:
            self.settled.invalid += readings_in(partial.summaries)
            return
        for note in partial.notes:
            if note not in self.notes.texts and len(self.notes.texts) < MAX_NOTES:
                self.notes.texts[note] = note  # its estimator has logged it
        if partial.run == member.last_run:
            return
        member.holding = not partial.idle
        member.early.append((now, partial))
        self._advance(partial.node, member, now)

    def release(self, now: float) -> list[Partial]:
        """The parts of the partials up to the time that every live estimator has reached."""
        for node in list(self.unsettled):
            self._advance(node, self.members[node], now)
        astray = self.skews.astray(now) if self.waiting else None
        if astray:
            self._evict(astray)
        if not self.waiting or (astray is None and self.size <= MAX_WAITING):
            return []
        edge, since = self.front, self.waiting[0][0]
        for node, member in self.members.items():
            reached = inf if node in (astray or ()) else max(member.until, member.idle_until)
            if member.present and reached < edge and not self._is_back(member):
                if now - max(member.heard, since) > PATIENCE + self.lateness:
                    member.present = False
                else:
                    edge = reached
        return self._close(self.front if self.size > MAX_WAITING else edge)

    def flush(self, now: float) -> list[Partial]:
        for node in list(self.unsettled):
            self._advance(node, self.members[node], inf)
        self._evict(self.skews.astray(now) or {})
        return self._close(self.front)

    def begin_again(self, now: float) -> bool:
        """Follow estimators whose time has gone back, once no other is still going on."""
        back = [node for node in self.unsettled if self._is_back(self.members[node])]
        if not back or self.waiting:
            return False
        since = min(self.members[node].early[0][0] for node in back)
        for node, member in self.members.items():
            idle = member.idle_until >= self.front or now - max(member.heard, since) > PATIENCE
            if member.present and node not in back and not idle:
                return False
        self.closed = self.front = -inf
        self.skews = Skews()
        for node, member in self.members.items():
            member.idle_until = member.front = -inf
            if node not in back:
                member.until = -inf
        return True

    def _is_back(self, member: Member) -> bool:
        """Whether its next rows begin a run, well before what has been released."""
        if not member.early or member.until > -inf:
            return False
        times = member.early[0][1].summaries.time
        return len(times) > 0 and bool(times[0] < self.closed - REVERSAL)

    def _advance(self, node: str, member: Member, now: float) -> None:
        """Take a member's partials in order, for as long as none is missing or is overdue."""
        member.early.sort(key=lambda entry: (entry[1].run != member.run, entry[1].since))
        while member.early:
            came, partial = member.early[0]
            if partial.run != member.run:
                self._end_run(member)
                member.run = partial.run
            overdue = now - came - self.lateness
            if partial.since > member.until and overdue < 0:
                break
            if self._is_back(member) and overdue < 2 * PATIENCE:
                break
            self._take(member, member.early.pop(0)[1], came)
        if member.early:
            self.unsettled.add(node)
        else:
            self.unsettled.discard(node)

    def _take(self, member: Member, partial: Partial, now: float) -> None:
        if sum(astuple(partial.counts)) >= sum(astuple(member.counts)):
            member.counts, member.missing = partial.counts, partial.missing
        if partial.idle:
            member.idle_until = member.front
        _, fresh = cut(partial, member.until)  # the rest was sent before, and has been counted
        member.until = max(member.until, partial.until)
        if fresh is not None:
            self.skews.hear(partial.node, fresh.summaries, now)
            member.taken += readings_in(fresh.summaries)
            late, due = cut(fresh, self.closed)
            if late is not None:
                self.settled.late += readings_in(late.summaries)
            if due is not None:
                self.waiting.append((now, due))
                self.size += len(due.summaries.time)
                self.front = max(self.front, due.until)
        member.front = self.front

    def _evict(self, errors: dict[str, float]) -> None:
        """Leave out the waiting rows of estimators whose clocks are wrong."""
        for _, partial in self.waiting:
            if partial.node in errors:
                self.notes.bad_clock(f"estimator {partial.node!r}", errors[partial.node])
                self.settled.invalid += readings_in(partial.summaries)
                self.size -= len(partial.summaries.time)
        self.waiting = [entry for entry in self.waiting if entry[1].node not in errors]
        self.front = max([self.closed, *(partial.until for _, partial in self.waiting)])
        for member in self.members.values():
            member.idle_until = min(member.idle_until, self.front)
            member.front = min(member.front, self.front)

    def _end_run(self, member: Member) -> None:
        if member.run is not None:
            self.settled = add_counts(self.settled, member.counts)
            self.settled_missing += _missing(member)
        member.last_run, member.counts, member.missing, member.taken = member.run, Counts(), 0, 0
        member.until = -inf

    def _close(self, edge: float) -> list[Partial]:
        if edge <= self.closed:
            return []
        parts = [(came, *cut(partial, edge)) for came, partial in self.waiting]
        self.waiting = [(came, rest) for came, _, rest in parts if rest]
        due = [part for _, part, _ in parts if part]
        if due:
            self.closed = edge
            self.size -= sum(len(part.summaries.time) for part in due)
        return due


def _missing(member: Member) -> int:
    """Its sensors' lost messages, and the readings in its own."""
    under_way = sum(readings_in(partial.summaries) for _, partial in member.early)
    return member.missing + max(member.counts.used - member.taken - under_way, 0)
