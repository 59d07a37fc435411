"""The partial estimator: readings in, partials out."""

from collections.abc import Mapping
from copy import copy
from math import inf
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nodes.columns import no_readings, take
from nodes.encoding.packing import State, load, save
from nodes.errors import InputError
from nodes.intake import Intake
from nodes.intake.clocks import Clocks
from nodes.intake.delivery import Delivery, deliveries
from nodes.limits import LARGEST
from nodes.messages import Partial, Readings, SensorReport
from nodes.posterior.own import ShareEstimator
from nodes.settings import Anchors, Settings
from nodes.summaries.bases import summarise

if TYPE_CHECKING:
    from nodes.posterior import Posterior

HEARTBEAT = 0.5  # seconds: an estimator with nothing to send still says how far it has got
_MAX_QUEUE = 50_000  # messages that are queued between polls, before they are taken in anyway


class _Saved(Struct):
    intake: Intake
    run: float | None
    reports: dict[str, SensorReport]


class PartialEstimator:
    """Orders and summarises its share of the readings. `now` is the arrival clock, in seconds.

    It adds its own estimates if the fusion rule uses them, or if `own_estimates` asks for them.
    """

    def __init__(
        self,
        name: str,
        settings: Settings,
        anchors: Anchors | None = None,
        own_estimates: bool = False,
    ) -> None:
        self.name, self.settings = name, settings
        window = settings.window if settings.whole_windows else None
        names = None if anchors is None else frozenset(anchors.names)
        self._intake = Intake(Clocks(settings.lateness), window, names)
        wanted = own_estimates or settings.rule != "refined"
        self._shares = ShareEstimator(settings, anchors) if wanted else None
        self._reports: dict[str, SensorReport] = {}
        self._queue: list[Delivery] = []
        self._run: float | None = None
        self._now = 0.0
        self._sent = -inf

    @property
    def posterior(self) -> "Posterior | None":
        return self._shares.posterior if self._shares else None

    @property
    def behind(self) -> bool:
        """Whether the last partial left out readings that were due, to keep to its `most`."""
        return self._intake.behind

    def receive(self, readings: Readings, now: float, seq: int | None = None) -> None:
        """Take one message that holds a batch. Its arrays must not be changed afterwards."""
        usable = np.maximum(np.abs(readings.time), np.abs(readings.value)) < LARGEST
        if not usable.all():
            self.reject(len(usable) - int(usable.sum()))
            readings = take(readings, usable)
        if len(readings.time):
            self._queue += deliveries(readings, now, seq)
            self._take_in()

    def receive_one(
        self,
        sensor: str,
        target: str,
        time: float,
        value: float,
        now: float,
        seq: int | None = None,
        stamped: bool = True,
    ) -> None:
        """Take one reading. It is not `stamped` if it came without a time, and got the driver's."""
        self._queue.append(Delivery(sensor, time, time, now, seq, stamped, target, value))
        if len(self._queue) > _MAX_QUEUE:
            self._take_in()

    def reject(self, count: int = 1) -> None:
        """Count readings that the driver could not parse, or had to shed, as invalid."""
        self._intake.counts.invalid += count

    def expect_repeats(self) -> None:
        """Say that a broker may deliver old readings again, so that they are no new replay."""
        self._intake.redelivery = True

    def expect_gaps(self) -> None:
        """Say that other estimators may have taken some messages, which then are not missing."""
        for source in self._intake.sources.values():
            source.sequence = None

    def receive_weights(self, reports: Mapping[str, SensorReport]) -> None:
        """Take what the fusion node has learned. Only the own estimates depend on it."""
        self._reports = dict(reports)

    def poll(self, now: float, most: float = inf) -> Partial | None:
        """The readings that are due, about `most` at a time. Else, now and then an empty one."""
        self._now = now
        self._take_in()
        since, due = self._intake.closed, self._intake.release(now, most)
        if due is None and now - self._sent < HEARTBEAT and not self._intake.ended:
            return None
        partial = self._partial(since, due, idle=self._intake.is_idle(now))
        if self._intake.ended and not self.behind:
            self._intake.begin_again()
            self._run = max(now, partial.run + 1e-6)
        return partial

    def flush(self, most: float = inf) -> Partial:
        """Stop waiting: all the readings that are left, and the final counts."""
        self._take_in()
        since, due = self._intake.closed, self._intake.flush(self._now, most)
        return self._partial(since, due, idle=not self.behind)

    def state(self) -> State:
        """All that is needed to count every reading once, however many are delivered again."""
        self._take_in()
        return {"estimator": save(_Saved(self._intake, self._run, self._reports))}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        saved = load(state, "estimator", _Saved)
        if (
            saved.intake.window != self._intake.window
            or saved.intake.anchors != self._intake.anchors
        ):
            raise InputError("The saved state is of other anchors, or of other windows.")
        self._intake, self._run, self._reports = saved.intake, saved.run, saved.reports
        self._intake.clocks.lateness = self.settings.lateness
        self.expect_repeats()

    def _take_in(self) -> None:
        if self._queue:
            self._now = max(self._now, self._queue[-1].now)
            for delivery in self._queue:
                self._intake.accept(delivery)
            self._queue.clear()

    def _partial(self, since: float, due: Readings | None, idle: bool) -> Partial:
        if self._run is None:
            self._run = self._now
        self._sent, intake = self._now, self._intake
        summaries = summarise(due or no_readings(), self.settings)
        own = self._shares.estimate(summaries, self._reports) if self._shares and due else None
        return Partial(
            node=self.name,
            run=self._run,
            since=since,
            until=intake.closed,
            summaries=summaries,
            own=own,
            counts=copy(intake.counts),
            missing=intake.missing,
            idle=idle,
            notes=tuple(intake.notes.texts.values()),
        )
