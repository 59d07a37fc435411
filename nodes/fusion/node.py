"""The fusion node: partials in, estimates and weights out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import inf
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nodes.columns import arrange, changes, drop_unused_names, join, take
from nodes.encoding.packing import State, load, save
from nodes.errors import InputError
from nodes.fusion.lifetimes import Lifetimes
from nodes.fusion.roster import Roster, add_counts, readings_in
from nodes.limits import MAX_SENSORS, MAX_TARGETS
from nodes.messages import Counts, Estimates, Floats, Partial, SensorReport, Summaries
from nodes.rules.combiner import Combiner
from nodes.settings import Anchors, Settings
from nodes.summaries.bases import window_of
from nodes.summaries.pooling import merge_windows
from nodes.tracking import Tracker
from nodes.weighting.exact import ExactWeighting, Learned

# Rows between two searches for expired targets. It counts rows, not calls or arrival times, so
# that what is forgotten depends only on the readings.
_SWEEP = 4_096


class _Progress(Struct):
    """What the node keeps, besides what its tracker has learned."""

    site: tuple[str, list[str], list[list[float]]]
    """The model, and the anchors' names and positions, which all that is learned rests on."""
    roster: Roster
    lifetimes: Lifetimes
    sensors: set[str]
    sums: dict[str, list[Floats]]
    weighting: Learned | None
    unswept: int = 0
    time: float = -inf
    """Of the last estimate."""
    released: float = 0.0
    """When that was made, on the arrival clock."""
    awaited: float = 0.0
    """When more are overdue. If readings come in batches, that is a batch later."""


class FusionNode:
    """Merges the estimators' partials and fuses them. `now` is the arrival clock, in seconds."""

    def __init__(self, settings: Settings, anchors: Anchors | None = None) -> None:
        self.settings, self.anchors = settings, anchors
        self.tracker = Tracker(settings, anchors)
        self._combiner = None if settings.rule == "refined" else Combiner(settings, anchors)
        self._exact = ExactWeighting(settings, anchors) if settings.weighting == "exact" else None
        sums = self._combiner.sums if self._combiner else {}
        learned = self._exact.learned if self._exact else None
        names, places = (list(anchors.names), anchors.positions.tolist()) if anchors else ([], [])
        site, roster = (settings.model, names, places), Roster(settings.lateness)
        self._own = _Progress(site, roster, Lifetimes(), set(names), sums, learned)
        self._now = 0.0

    @property
    def counts(self) -> Counts:
        """What became of the readings. Those that still wait for their turn are not yet in it."""
        return add_counts(self.tracker.counts, self._own.roster.counts)

    @property
    def missing(self) -> int:
        """What never arrived: gaps in the sensors' `seq`, and the readings in lost partials."""
        return self._own.roster.missing

    def sensors(self) -> dict[str, SensorReport]:
        return self.tracker.sensors()

    def notes(self) -> list[str]:
        """What was wrong with the input, and what could not be learned from it."""
        return [*self._own.roster.notes.texts.values(), *self.tracker.notes()]

    def lost(self) -> list[str]:
        """The targets that have fallen silent since the last call."""
        return self._own.lifetimes.lost(self._own.time + max(self._now - self._own.awaited, 0.0))

    def expect(self, node: str, now: float) -> None:
        """Wait for this estimator, although it has sent nothing yet."""
        self._own.roster.expect(node, now)

    def drop(self, node: str) -> None:
        """Stop waiting for this estimator, until it is heard again."""
        self._own.roster.drop(node)

    def receive(self, partial: Partial, now: float) -> None:
        self._own.roster.receive(partial, now)

    def poll(self, now: float) -> Estimates | None:
        """The estimates for the times that every live estimator has passed."""
        self._now, roster = now, self._own.roster
        if roster.unsettled and roster.begin_again(now):
            self._forget(self._own.lifetimes.expire()[0])
        return self._fuse_partials(roster.release(now))

    def flush(self) -> Estimates | None:
        """Stop waiting: the estimates for all that has been received."""
        return self._fuse_partials(self._own.roster.flush(self._now))

    def fuse(self, rows: Summaries, partials: Sequence[Partial] = ()) -> Estimates:
        """Fuse rows that are already in order, and the own estimates in their partials."""
        if self.settings.motion == "static" and self.settings.coefficients is not None:
            rows = merge_windows(rows, self.settings.window)
        parts = self._track_exactly(rows, self._exact) if self._exact else self._track(rows)
        estimates = join(list(parts))
        if self._combiner is not None:
            self._combiner.apply(estimates, partials)
        own, first, last = self._own, float(rows.time[0]), float(rows.time[-1])
        batch = min(last - first, self._now - own.released)
        own.time, own.released = last, self._now
        own.awaited = max(own.awaited, self._now + batch)
        return estimates

    def state(self) -> State:
        learned = {f"tracker.{key}": array for key, array in self.tracker.state().items()}
        return {"fusion": save(self._own), **learned}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        own = load(state, "fusion", _Progress)
        if own.site != self._own.site:
            raise InputError("The saved state is of another model, or of other anchors.")
        keys = [key for key in state if key.startswith("tracker.")]
        self.tracker.restore({key.removeprefix("tracker."): state[key] for key in keys})
        self._own, self._now = own, own.released
        own.roster.lateness = self.settings.lateness
        if self._combiner is not None:
            self._combiner.sums = own.sums
        if self._exact is not None:
            self._exact.learned = own.weighting = own.weighting or self._exact.learned

    def _fuse_partials(self, partials: list[Partial]) -> Estimates | None:
        if not partials:
            return None
        rows = join([partial.summaries for partial in partials])
        if len(partials) > 1:
            rows = arrange(rows)
        if not self._own.sensors.issuperset(rows.sensors):
            rows = self._admit_sensors(rows)
        return self.fuse(rows, partials) if len(rows.time) else None

    def _admit_sensors(self, rows: Summaries) -> Summaries:
        """Estimators elsewhere may have other anchors, or between them too many sensors."""
        known, roster = self._own.sensors, self._own.roster
        for name in sorted(set(rows.sensors) - known):
            if self.anchors is not None:
                roster.notes.unknown_sensor(name)
            elif len(known) < MAX_SENSORS:
                known.add(name)
        usable = np.array([name in known for name in rows.sensors])[rows.sensor]
        roster.settled.invalid += readings_in(take(rows, ~usable))
        return take(rows, usable)

    def _track_exactly(self, rows: Summaries, exact: ExactWeighting) -> Iterator[Estimates]:
        starts = np.flatnonzero(changes(window_of(rows.time, self.settings.window))).tolist()
        for start, stop in pairwise([*starts, len(rows.time)]):
            window = take(rows, slice(start, stop))
            self.tracker.set_noise(exact.update(window, self.tracker.sensors))
            for estimates in self._track(window):
                exact.follow(estimates)
                yield estimates

    def _track(self, rows: Summaries) -> Iterator[Estimates]:
        own, start, size = self._own, 0, len(rows.time)
        while start < size:
            stop = start + _SWEEP - own.unswept
            if stop < size:  # never part the rows of one time
                stop = int(rows.time.searchsorted(rows.time[stop - 1], "right"))
            piece = rows if start == 0 and stop >= size else take(rows, slice(start, stop))
            estimates = self.tracker.update(drop_unused_names(piece))
            own.lifetimes.hear(estimates)
            own.unswept += len(piece.time)
            if own.unswept >= _SWEEP:
                self._sweep(float(piece.time[-1]))
            yield estimates
            start = stop

    def _sweep(self, time: float) -> None:
        self._own.unswept = 0
        names, crowded = self._own.lifetimes.expire(time)
        self._forget(names)
        if crowded:
            self._own.roster.notes.warn(
                "targets",
                f"More than {MAX_TARGETS:,} targets are live, so the least active start anew.",
            )

    def _forget(self, targets: list[str]) -> None:
        self.tracker.forget(targets)
        for keeper in (self._combiner, self._exact):
            if keeper is not None:
                keeper.forget(targets)
