"""Takes messages in the order that they arrive, and lets readings out in time order."""

from math import inf, nextafter

import numpy as np
from msgspec import Struct, field

from nodes.columns import drop_repeats, join, take
from nodes.intake.clocks import BRIEF, GRACE, Clocks
from nodes.intake.delivery import FAR, Delivery
from nodes.intake.dispute import TIMEOUT, Dispute, Vote
from nodes.intake.repeats import Recent, Sequence, fingerprints
from nodes.intake.waiting import Waiting
from nodes.limits import LARGEST, MAX_SENSORS, MAX_WAITING
from nodes.messages import Counts, Readings
from nodes.notes import Notes
from nodes.summaries.bases import window_start

_LATE_STREAK = 10  # late messages in a row, after which a sensor is named in a warning
_MANY_LATE = 0.1  # of those used: with at least 100 late, too many for jitter or one outage
_AGAIN = "The first readings came again. They count as duplicates, and give no new estimates."


class Source(Struct, array_like=True):
    """A sensor that has been heard."""

    sequence: Sequence | None = None
    late: int = 0
    """How many of its last messages were late."""
    outvoted: bool = False
    strays: int = 0
    """How many of its last messages were out of step."""
    skew: float = 0.0
    """The time of the last of those, less its arrival time."""


class Intake(Struct):
    """Every reading that comes in is released once, or counted as late, duplicate or invalid."""

    clocks: Clocks
    window: float | None
    """If given, readings are released in whole windows. Otherwise, in whole epochs."""
    anchors: frozenset[str] | None
    closed: float = -inf
    """Everything before this time has been released."""
    ended: bool = False
    """The clocks have gone back. Once it is not `behind`, call `begin_again`."""
    behind: bool = False
    """More was due than the last release might hold."""
    counts: Counts = field(default_factory=Counts)
    missing: int = 0
    redelivery: bool = False
    """Whether repeats are to be expected, however far back they go."""
    repeating: float = -inf
    """Until this arrival time, old messages are taken for the rest of a burst of repeats."""
    notes: Notes = field(default_factory=Notes)
    sources: dict[str, Source] = {}
    waiting: Waiting = field(default_factory=Waiting)
    recent: Recent = field(default_factory=Recent)
    refused: list[tuple[Delivery, bool]] = []
    """Each with whether it is invalid rather than late, should it prove not to be a repeat."""
    dispute: Dispute | None = None

    def accept(self, delivery: Delivery) -> None:
        source = self.sources.get(delivery.sensor) or self._meet(delivery)
        if source is None or not (abs(delivery.oldest) < LARGEST and abs(delivery.value) < LARGEST):
            self.counts.invalid += delivery.size
            return
        seq, delivery.seq = delivery.seq, None  # it is of no more use, and may be too large to save
        if seq is not None and abs(seq) < 2**63:
            if source.sequence is None:
                source.sequence = Sequence(seq, seq, delivery.newest)
            if not delivery.stamped and source.sequence.is_repeat(delivery, seq):
                self.counts.duplicate += 1
                return
            self.missing += source.sequence.missed(seq, delivery.newest)
        self._route(delivery, source)

    def release(self, now: float, most: float = inf) -> Readings | None:
        """The readings that are due, in order: the first `most`, and the rest of their epoch."""
        if self.dispute is not None and not self.ended:
            self._settle(self.dispute, self.dispute.verdict(self.clocks, now))
        if self.ended:
            return self._close(self._past(self.clocks.front), most)
        frozen = self.dispute and (len(self.dispute.votes) > 1 or self.closed == -inf)
        if frozen or not self.waiting.size:
            return self._close(self.closed, most)  # only to count what was refused
        end = self._past(self.clocks.front)
        edge = self.clocks.watermark(now, end)
        if self.waiting.size > MAX_WAITING // 2:
            edge = max(edge, self.clocks.front)
        if self.window and -inf < edge < end:
            edge = window_start(edge, self.window)
        return self._close(edge, most)

    def flush(self, now: float, most: float = inf) -> Readings | None:
        """The same, as if all were due."""
        while (dispute := self.dispute) is not None:
            self._settle(dispute, bool(dispute.verdict(self.clocks, now + GRACE)))
            if self.ended:  # there will be no other partial for a new run to begin with
                self.ended = False
                self._settle(dispute, won=False)
        return self._close(self._past(self.clocks.front), most)

    def begin_again(self) -> None:
        """Follow the clocks that went back, with new counts."""
        assert self.dispute is not None
        self.notes.warn("step", "The sensors' time went back, so the targets are found anew.")
        held, self.dispute = self.dispute.held, None
        self.clocks, self.recent, self.counts = Clocks(self.clocks.lateness), Recent(), Counts()
        self.closed, self.ended, self.missing = -inf, False, 0
        self.sources = {name: Source(outvoted=old.outvoted) for name, old in self.sources.items()}
        for delivery in held:
            self._route(delivery, self.sources[delivery.sensor])

    def is_idle(self, now: float) -> bool:
        return not self.waiting.size and self.dispute is None and self.clocks.is_idle(now)

    def _meet(self, delivery: Delivery) -> Source | None:
        name = delivery.sensor
        if self.anchors is not None and name not in self.anchors:
            self.notes.unknown_sensor(name)
            return None
        if self.anchors is None and len(self.sources) >= MAX_SENSORS:
            self.notes.warn("sensors", f"Sensors past the first {MAX_SENSORS:,} are left out.")
            return None
        return self.sources.setdefault(name, Source())

    def _route(self, delivery: Delivery, source: Source, judged: bool = False) -> None:
        """Admit a message, hold it for a vote on its clock or, if that is `judged`, refuse it."""
        if self.dispute is not None:
            self.dispute.hold(delivery)
        elif self.clocks.in_step(delivery, source.outvoted):
            self._admit(delivery, source)
        elif judged or (source.outvoted and delivery.now - self.clocks.heard < TIMEOUT):
            source.strays, source.skew = source.strays + 1, delivery.newest - delivery.now
            error = delivery.newest - self.clocks.front
            self.refused.append((delivery, not -FAR < error < 0))
        elif delivery.now < self.repeating and delivery.newest < self.clocks.front:
            self.refused.append((delivery, False))
        else:
            self._challenge(delivery)

    def _challenge(self, delivery: Delivery) -> None:
        """Begin a vote, unless this is a repeat that cannot be a replay's new beginning."""
        repeated = bool(self.recent.holds(fingerprints(delivery.readings())).all())
        if repeated and (self.redelivery or delivery.oldest > self.clocks.origin):
            if delivery.oldest <= self.clocks.origin:
                self.notes.warn("again", _AGAIN)
            self.counts.duplicate += delivery.size
            self.repeating = delivery.now + BRIEF / 2
            self.clocks.heard = delivery.now  # the rest of the last epoch may follow the repeats
        else:
            self.dispute = Dispute(self.clocks.mark, delivery.oldest, repeated)
            for name, source in self.sources.items():  # rare sensors seldom speak in one vote
                if source.strays and self.dispute.favours(source.skew + delivery.now):
                    self.dispute.votes[name] = Vote(messages=1, lead=1, readings=source.strays)
            self.dispute.hold(delivery)

    def _admit(self, delivery: Delivery, source: Source) -> None:
        if self.waiting.size >= MAX_WAITING:
            self.notes.warn("full", "A window holds too many readings. Choose a shorter one.")
            self.counts.invalid += delivery.size
            return
        if delivery.oldest > self.clocks.front:
            self.redelivery = False
        self.clocks.hear(delivery)
        if delivery.oldest >= self.closed:
            source.late, source.strays, source.outvoted = 0, 0, False
            self.waiting.add(delivery)
            return
        if delivery.batch is not None and delivery.newest >= self.closed:
            in_time = delivery.batch.time >= self.closed
            rest = take(delivery.batch, in_time)
            self.waiting.add_block(rest, float(rest.time.min()))
            delivery.batch = take(delivery.batch, ~in_time)
        self.refused.append((delivery, False))

    def _count_refused(self) -> None:
        """Tell repeats from the rest, all at once because the search is the costly part."""
        refused, self.refused = self.refused, []
        prints = fingerprints(join([delivery.readings() for delivery, _ in refused]))
        fresh = np.zeros(len(prints), bool)
        fresh[np.unique(prints, return_index=True)[1]] = True
        fresh &= ~self.recent.holds(prints)
        self.recent.add(prints[fresh])
        self.counts.duplicate += len(prints) - int(fresh.sum())
        starts = np.cumsum([0, *(delivery.size for delivery, _ in refused[:-1])])
        counts = np.add.reduceat(fresh, starts).tolist()
        late = None
        for (delivery, invalid), count in zip(refused, counts, strict=True):
            if invalid:
                self.counts.invalid += count
            elif count:
                self.counts.late += count
                late = delivery
            source = self.sources[delivery.sensor]
            source.late += count > 0
            if count and (invalid or source.late >= _LATE_STREAK):
                error = delivery.oldest - self.clocks.front
                self.notes.bad_clock(f"sensor {delivery.sensor!r}", error)
        if late is not None:  # once, so that one backlog does not count as lasting jitter
            self.clocks.miss(late)
            many = self.counts.late > _MANY_LATE * max(self.counts.used, 1000)
            if many and self.sources[late.sensor].late < _LATE_STREAK:
                self.notes.warn(
                    "late",
                    f"Many readings are late, the last by {self.clocks.front - late.oldest:.3g} s. "
                    "If targets keep their own time, set their clocks, or raise fusion.lateness.",
                )

    def _settle(self, dispute: Dispute, won: bool | None) -> None:
        if won is None:
            return
        supporters = dispute.supporters()
        if won:
            self._overturn(dispute, supporters)
            if self.ended:
                return
            self.clocks.hear(dispute.held[0])
        elif dispute.repeated:
            self.notes.warn("again", _AGAIN)
        elif len(supporters) < len(dispute.votes):
            for name in supporters:
                self.sources[name].outvoted = True
        self.dispute = None
        for delivery in dispute.held:
            judged = not won and dispute.favours(delivery.oldest)
            self._route(delivery, self.sources[delivery.sensor], judged)

    def _overturn(self, dispute: Dispute, supporters: set[str]) -> None:
        """Follow the challenger. A minority whose readings still wait had the wrong time."""
        clocks = self.clocks.sensors
        losers = [name for name, clock in clocks.items() if not dispute.favours(clock.latest)]
        if not dispute.backward:
            losers = [name for name in losers if name not in supporters]
        if len(losers) < len(supporters) and (dispute.backward or self.closed == -inf):
            span = (dispute.middle, inf) if dispute.backward else (-inf, dispute.middle)
            for name in losers:
                self.sources[name].outvoted = True
                if evicted := self.waiting.evict(name, *span):
                    self.counts.invalid += evicted
                    error = clocks[name].latest - dispute.challenger
                    self.notes.bad_clock(f"sensor {name!r}", error)
            self.clocks.dismiss(losers)
        behind = dispute.challenger < self.closed or not self.clocks.in_step(dispute.held[0])
        self.ended = dispute.backward and behind

    def _past(self, time: float) -> float:
        """The first edge after a time."""
        if time == -inf:
            return time
        edge = window_start(time, self.window, later=1) if self.window else time
        return max(edge, nextafter(time, inf))

    def _close(self, edge: float, most: float) -> Readings | None:
        limit = self._past(self.waiting.time_of(int(most))) if self.waiting.size > most else inf
        self.behind, edge = limit < edge, min(limit, edge)
        due = self.waiting.pop(edge)
        if due is not None:
            self.closed = edge
            size, due = len(due.time), drop_repeats(due)
            self.counts.duplicate += size - len(due.time)
            self.counts.used += len(due.time)
            self.recent.remember(due)
        if self.refused:
            self._count_refused()
        return due
