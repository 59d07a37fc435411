"""A finished record through the same nodes. Nothing in it can be late, so nothing waits."""

from dataclasses import dataclass
from math import inf

import numpy as np

from nodes.columns import arrange, drop_repeats, join, sort_names, split, take
from nodes.errors import InputError
from nodes.fusion import FusionNode
from nodes.fusion.roster import add_counts
from nodes.limits import LARGEST, MAX_SENSORS
from nodes.messages import Counts, Estimates, Partial, Progress, Readings, SensorReport
from nodes.notes import Notes
from nodes.posterior.own import ShareEstimator
from nodes.record.survey import Survey
from nodes.settings import Anchors, Settings
from nodes.summaries.bases import summarise, window_start
from nodes.tracking import Tracker, smooth

_CHUNK = 262_144  # readings between two reports of progress
_FEEDBACK = 256  # or between two turns of learned weights to the own estimates, if a rule uses them
_ENDING = 0.1  # of a record: sensors are seldom all switched off at the same moment


class NeedsWholeRecord(Exception):
    """The chunks were not in time order, or a clock was wrong. Use `fuse_record` instead."""


@dataclass(frozen=True)
class Fused:
    """The estimates of a record, and what was learned from it."""

    estimates: Estimates
    counts: Counts
    sensors: dict[str, SensorReport]
    notes: list[str]
    levels: dict[str, float]


class RecordFuser:
    """Fuses online a record that is too long to hold, a chunk at a time and in time order."""

    def __init__(self, settings: Settings, anchors: Anchors | None = None) -> None:
        self.settings, self.anchors = settings, anchors
        self._fusion = FusionNode(settings, anchors)
        self._shares = None if settings.rule == "refined" else ShareEstimator(settings, anchors)
        self._survey = Survey()
        self._counts, self._notes = Counts(), Notes()
        self._rest: Readings | None = None
        self._closed = -inf

    def feed(self, chunk: Readings) -> Estimates | None:
        """The estimates up to the chunk's last time, which the next chunk may add to."""
        chunk = self._usable(chunk)
        if not len(chunk.time):
            return None
        rows = self._in_order(join([self._rest, chunk]) if self._rest else chunk)
        if rows.time[0] < self._closed:
            raise NeedsWholeRecord
        self._closed = max(self._closed, self._edge(float(rows.time[-1])))
        due, self._rest = split(rows, self._closed)
        if due is None:
            return None
        self._survey.add(due)
        return self._fuse(due)

    def finish(self) -> Fused:
        """The last estimates, and what was learned from the whole record."""
        if self._rest is None:
            raise self._nothing_usable()
        self._survey.add(self._rest)
        if self._survey.strays():
            raise NeedsWholeRecord
        return self._result(self._fuse(self._rest), self._fusion.tracker)

    def whole(self, readings: Readings, online: bool, progress: Progress | None) -> Fused:
        rows = self._in_order(self._usable(readings))
        if not len(rows.time):
            raise self._nothing_usable()
        rows = self._without_bad_clocks(rows)
        if not online and self.settings.rule == "refined" and self.settings.weighting == "running":
            summaries = summarise(rows, self.settings)
            return self._result(*smooth(summaries, self.settings, self.anchors, progress))
        return self._result(self._fuse(rows, progress), self._fusion.tracker)

    def _edge(self, time: float) -> float:
        return window_start(time, self.settings.window) if self.settings.whole_windows else time

    def _usable(self, readings: Readings) -> Readings:
        readings = sort_names(readings)
        if self.anchors is None and len(readings.sensors) > MAX_SENSORS:
            raise InputError(
                f"An array takes {MAX_SENSORS:,} sensors, and this has {len(readings.sensors):,}. "
                "Check which column names the sensor."
            )
        unknown = set(readings.sensors) - set(self.anchors.names) if self.anchors else set()
        columns = readings.time, readings.value
        if not unknown and all(c.size and -LARGEST < c.min() <= c.max() < LARGEST for c in columns):
            return readings
        usable = np.maximum(*map(np.abs, columns)) < LARGEST
        for name in sorted(unknown):
            heard = readings.sensor == readings.sensors.index(name)
            usable &= ~heard
            if heard.any():
                self._notes.unknown_sensor(name)
        self._counts.invalid += len(usable) - int(usable.sum())
        return take(readings, usable)

    def _in_order(self, readings: Readings) -> Readings:
        rows = drop_repeats(arrange(readings))
        self._counts.duplicate += len(readings.time) - len(rows.time)
        return rows

    def _without_bad_clocks(self, rows: Readings) -> Readings:
        self._survey.add(rows)
        strays = self._survey.strays()
        if not strays:
            return rows
        usable = np.ones(len(rows.time), bool)
        for name, low, high, error in strays:
            self._notes.bad_clock(f"sensor {name!r}", error)
            usable &= (
                (rows.sensor != rows.sensors.index(name)) | (rows.time < low) | (rows.time > high)
            )
        self._counts.invalid += len(usable) - int(usable.sum())
        return take(rows, usable)

    def _fuse(self, readings: Readings, progress: Progress | None = None) -> Estimates:
        size, parts = _CHUNK if self._shares is None else _FEEDBACK, []
        rest: Readings | None = readings
        while rest is not None:
            edge = self._edge(float(rest.time[size])) if len(rest.time) > size else inf
            due, rest = split(rest, edge)
            if due is None:  # one window or epoch is longer than that
                size *= 2
                continue
            parts.append(self._fuse_piece(due))
            if progress is not None:
                progress(1 - (len(rest.time) if rest else 0) / len(readings.time))
        return join(parts)

    def _fuse_piece(self, readings: Readings) -> Estimates:
        rows = summarise(readings, self.settings)
        if self._shares is None:
            return self._fusion.fuse(rows)
        own = self._shares.estimate(rows, self._fusion.sensors())
        partial = Partial("local", 0.0, -inf, inf, rows, own, Counts(), 0, True, ())
        return self._fusion.fuse(rows, [partial])

    def _result(self, estimates: Estimates, tracker: Tracker) -> Fused:
        online = tracker is self._fusion.tracker
        notes = [*self._notes.texts.values(), *(self._fusion if online else tracker).notes()]
        counts = add_counts(tracker.counts, self._counts)
        sensors = tracker.sensors(grace=_ENDING * self._survey.duration())
        return Fused(estimates, counts, sensors, notes, tracker.levels())

    def _nothing_usable(self) -> InputError:
        cause = next(iter(self._notes.texts.values()), "Each needs a finite time and value.")
        return InputError(f"None of the readings can be used. {cause}")


def fuse_record(
    readings: Readings,
    settings: Settings,
    anchors: Anchors | None = None,
    online: bool = False,
    progress: Progress | None = None,
) -> Fused:
    """Fuse readings in any order: as a live node would if `online`, else with hindsight."""
    return RecordFuser(settings, anchors).whole(readings, online, progress)
