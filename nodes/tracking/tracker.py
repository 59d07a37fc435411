"""The fusion node's estimator: summaries in, estimates out, learning as it goes."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodes.messages import Codes, Counts, Estimates, Floats, Residuals, SensorReport, Summaries
from nodes.models import find_model
from nodes.settings import Anchors, Settings
from nodes.tracking import health, setup
from nodes.tracking.calibration import Calibration
from nodes.tracking.epochs import Epochs, Rows, advance
from nodes.tracking.records import NONE, OBSERVATION, TRACK
from nodes.tracking.storage import enlarge, free_links, more_links

_LEARNED = ("shared", "shared_prior", "own", "own_prior", "pivot")


class Tracker:
    """Follows every target of one site, or the signal of one array (which has no anchors).

    Its output depends on the ordered summaries alone, not on how they are cut into calls.
    """

    def __init__(self, settings: Settings, anchors: Anchors | None, history: int = 1) -> None:
        """`history` multiplies the number of keyframes that the calibration rests on."""
        self.settings, self.anchors, self.model = settings, anchors, find_model(settings.model)
        setup.check(settings, self.model, anchors)
        self.origin = setup.origin_of(anchors)
        self.memory = setup.new_memory(settings, self.model, anchors, self.origin, history)
        offset, gain = settings.path_loss or (self.model.offset, self.model.gain)
        shared = settings.calibration == "auto" and not settings.path_loss
        self.calibration = Calibration(self.model, offset, gain, shared)
        self._sensors: dict[str, int] = {}
        self._targets: dict[str, int] = {}
        self._unused_tracks: list[int] = []
        self._room = np.zeros((2, 16), OBSERVATION)
        if anchors is not None:
            self._add_sensors(anchors.names)

    @property
    def targets(self) -> Collection[str]:
        return self._targets.keys()

    @property
    def counts(self) -> Counts:
        site = self.memory.site[0]
        outliers = round(site["outliers"])
        return Counts(used=round(site["counted"]) - outliers, outlier=outliers)

    def update(self, summaries: Summaries, beliefs: Floats | None = None) -> Estimates:
        """Take whole epochs, in order. `beliefs` serves smoothing: see `Epochs`."""
        time, size = summaries.time, len(summaries.time)
        if size and np.isnan(self.origin[0]):
            self._set_level(summaries)
        sensor = self._sensor_codes(summaries)
        value = summaries.value if self.model.spatial else summaries.value - self.origin[0]
        rows = Rows(
            *(time, self._target_codes(summaries), sensor, value),
            *(summaries.count, summaries.scatter, summaries.spare, np.empty(size), np.empty(size)),
        )
        rows = Rows(*(np.require(column, requirements="CW") for column in rows))
        starts = epoch_starts(summaries)
        count, dims = len(starts), len(self.origin)
        epochs = Epochs(
            *(np.empty((count, dims)), np.empty((count, dims, dims)), np.empty((count, dims))),
            np.empty(count, np.int8),
            np.empty((count, 0)) if beliefs is None else beliefs,
        )
        row = epoch = 0
        while row < size:
            self._make_room(int(starts[epoch + 1] if epoch + 1 < count else size) - row)
            row, epoch = advance(
                self.model.compiled, self.memory, rows, epochs, self._room, row, epoch
            )
            site = self.memory.site[0]
            if site["readings"] >= site["due"]:
                self.calibrate()
        np.add(epochs.mean, self.origin, out=epochs.mean)
        residuals = Residuals(time, summaries.sensor, rows.residual, rows.weight, summaries.sensors)
        return Estimates(
            time[starts], summaries.target[starts], *epochs[:4], summaries.targets, residuals
        )

    def calibrate(self) -> None:
        self.calibration.fit(self.model.compiled, self.memory, self._room)

    def turn_round(self) -> None:
        """Get ready for another pass over the same record, keeping what was learned.

        If the keyframes cover the whole record, their calibration is held for the pass. Otherwise
        it goes on learning from where the last pass ended, which is where this one starts.
        """
        self.calibrate()
        site, tracks = self.memory.site[0], self.memory.tracks
        if site["frames"] <= len(self.memory.frames):
            site["frames"], site["due"] = 0, np.inf
        site["counted"] = site["outliers"] = 0.0
        free_links(self.memory, list(self._targets.values()))
        kept = ["height", "level", "level_sum", "level_precision", "process", "evidence"]
        kept += ["cycle", "status", "doubt", "inflation", "frame_radius", "gain", "lasting", "calm_noise", "dilution"]
        fresh = np.zeros_like(tracks)
        fresh[kept], fresh["link"], fresh["frame"] = tracks[kept], NONE, NONE
        tracks[:] = fresh

    def sensors(self) -> dict[str, SensorReport]:
        level = 0.0 if self.model.spatial else float(np.nan_to_num(self.origin[0]))
        return health.reports(self.memory, list(self._sensors), self.model, level)

    def notes(self) -> list[str]:
        """What the readings could not tell, in plain words."""
        return health.notes(self.memory, self.calibration, self.model, self.settings)

    def levels(self) -> dict[str, float]:
        """What each target adds to its readings, for models that have such a level."""
        levels = self.memory.tracks["level"]
        return {name: float(levels[slot]) for name, slot in self._targets.items()}

    def set_noise(self, variances: Mapping[str, float]) -> None:
        """Use these variances from now on, except where the user gave one."""
        self._add_sensors([name for name in variances if name not in self._sensors])
        for name, variance in variances.items():
            if not setup.known_variance(self.settings, name):
                sensor = self.memory.sensors[self._sensors[name]]
                sensor["known"] = sensor["variance"] = sensor["current"] = variance

    def forget(self, names: Iterable[str]) -> None:
        """Drop these targets. What they taught of the sensors stays."""
        slots = [self._targets.pop(name) for name in names if name in self._targets]
        if slots:
            free_links(self.memory, slots)
            frames = self.memory.frames
            frames["track"][np.isin(frames["track"], slots)] = NONE
            self._unused_tracks += slots

    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of all that was learned."""
        arrays = self.memory._asdict() | {name: getattr(self.calibration, name) for name in _LEARNED}
        return {name: array.copy() for name, array in arrays.items()} | {
            "origin": self.origin.copy(),
            "sensor_names": np.array(list(self._sensors), str),
            "target_names": np.array(list(self._targets), str),
            "target_slots": np.array(list(self._targets.values()), int),
        }

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Go on from a `state` of a tracker with the same settings and anchors."""
        self.origin = state["origin"].copy()
        self._add_sensors([name for name in state["sensor_names"].tolist() if name not in self._sensors])
        self.memory = type(self.memory)(*(state[name].copy() for name in self.memory._fields))
        for name in _LEARNED:
            setattr(self.calibration, name, state[name].copy())
        slots = state["target_slots"].tolist()
        self._targets = dict(zip(state["target_names"].tolist(), slots, strict=True))
        self._unused_tracks = sorted(set(range(len(self.memory.tracks))) - set(slots), reverse=True)

    def _set_level(self, summaries: Summaries) -> None:
        """Work relative to an array's first readings, so that a high level costs no digits."""
        self.origin[0] = np.median(summaries.value[summaries.time == summaries.time[0]])

    def _sensor_codes(self, summaries: Summaries) -> Codes:
        names = summaries.sensors
        codes = np.array([self._sensors.get(name, NONE) for name in names], np.int32)
        if NONE in codes:
            heard, first = np.unique(summaries.sensor, return_index=True)
            heard = heard[np.argsort(first)]
            self._add_sensors([names[code] for code in heard[codes[heard] == NONE]])
            codes = np.array([self._sensors.get(name, NONE) for name in names], np.int32)
        return codes[summaries.sensor]

    def _target_codes(self, summaries: Summaries) -> Codes:
        names = summaries.targets
        codes = np.empty(len(names), np.int32)
        for code in np.flatnonzero(np.bincount(summaries.target)).tolist():
            slot = self._targets.get(names[code])
            codes[code] = self._add_target(names[code]) if slot is None else slot
        return codes[summaries.target]

    def _add_sensors(self, names: Collection[str]) -> None:
        if not names:
            return
        first = len(self._sensors)
        self._sensors |= {name: first + i for i, name in enumerate(names)}
        self.memory = enlarge(self.memory, len(self.memory.tracks), len(self._sensors))
        sensors = self.memory.sensors[first:]
        sensors["twin"] = NONE
        sensors["known"] = [setup.known_variance(self.settings, name) for name in names]
        if self.anchors is not None:
            sensors["anchor"][:, : len(self.origin)] = self.anchors.positions - self.origin
        level = 0.0 if self.model.spatial else self.origin[0]
        self.calibration.add_sensors(*setup.known_calibration(self.settings, self.model, names, level))
        self.calibration.apply(self.memory)

    def _add_target(self, name: str) -> int:
        if not self._unused_tracks:
            size = len(self.memory.tracks)
            self.memory = enlarge(self.memory, max(2 * size, 1), len(self._sensors))
            self._unused_tracks = list(range(len(self.memory.tracks) - 1, size - 1, -1))
        slot = self._targets[name] = self._unused_tracks.pop()
        self.memory.tracks[slot] = np.zeros((), TRACK)
        track = self.memory.tracks[slot]
        track["link"] = track["frame"] = NONE
        height = self.settings.heights.get(name, self.settings.height)
        if height is not None and len(self.origin) == 3:
            track["height"] = height - self.origin[2]
        return slot

    def _make_room(self, rows: int) -> None:
        if self.memory.site[0]["spare_links"] < rows:
            self.memory = more_links(self.memory, rows)
        width = max(rows, len(self._sensors))
        if self._room.shape[1] < width:
            self._room = np.zeros((2, 2 * width), OBSERVATION)


def epoch_starts(summaries: Summaries) -> NDArray[np.intp]:
    """The first row of each epoch."""
    time, target = summaries.time, summaries.target
    starts = np.ones(len(time), bool)
    starts[1:] = (time[1:] != time[:-1]) | (target[1:] != target[:-1])
    return np.flatnonzero(starts)
