"""The fusion node's estimator: summaries in, estimates out, learning as it goes."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodes.columns import changes
from nodes.messages import Codes, Counts, Estimates, Floats, Residuals, SensorReport, Summaries
from nodes.models import find_model
from nodes.settings import Anchors, Settings
from nodes.tracking import calibration, health, setup, storage
from nodes.tracking.epochs import Epochs, Rows, advance
from nodes.tracking.records import NONE, OBSERVATION


class Tracker:
    """Follows every target of one site, or the signal of one array (which has no anchors).

    Its output depends on the ordered summaries alone, not on how they are cut into calls.
    """

    def __init__(self, settings: Settings, anchors: Anchors | None, history: int = 1) -> None:
        """`history` multiplies the number of keyframes that the calibration rests on."""
        self.settings, self.anchors, self.model = settings, anchors, find_model(settings.model)
        setup.check(settings, self.model, anchors)
        self.origin = np.zeros(1) if anchors is None else anchors.positions.mean(axis=0)
        self.memory = setup.new_memory(settings, self.model, anchors, self.origin, history)
        self._sensors: dict[str, int] = {}
        self._targets: dict[str, int] = {}
        self._unused_tracks: list[int] = []
        self._room = np.zeros((2, 0), OBSERVATION)
        self._add_sensors(anchors.names if anchors else ())

    @property
    def targets(self) -> Collection[str]:
        return self._targets.keys()

    @property
    def counts(self) -> Counts:
        site = self.memory.site[0]
        outliers = round(site["outliers"])
        return Counts(used=round(site["counted"]) - outliers, outlier=outliers)

    @property
    def belief_size(self) -> int:
        """The numbers in a packed belief: a mean, and a triangle of its covariance."""
        states = 2 * int(self.memory.site[0]["most_dims"])
        return states + states * (states + 1) // 2

    def update(self, summaries: Summaries, opposite: Floats | None = None) -> Estimates:
        """Take whole epochs, in order. `opposite` serves smoothing: see `Epochs`."""
        rows = self._rows(summaries)
        starts = np.flatnonzero(changes(rows.time, summaries.target))
        size, count, dims = len(rows.time), len(starts), len(self.origin)
        epochs = Epochs(
            *(np.empty((count, dims)), np.empty((count, dims, dims)), np.empty((count, dims))),
            np.empty(count, np.int8),
            np.empty((count, 0)) if opposite is None else opposite,
        )
        row = epoch = 0
        while row < size:
            self._make_room(int(starts[epoch + 1] if epoch + 1 < count else size) - row)
            row, epoch = advance(
                self.model.compiled, self.memory, rows, epochs, self._room, row, epoch
            )
            site = self.memory.site[0]
            if site["readings"] >= site["due"]:
                calibration.calibrate(self.model, self.memory, self._room[0])
        np.add(epochs.mean, self.origin, out=epochs.mean)
        fit = Residuals(rows.time, summaries.sensor, rows.residual, rows.weight, summaries.sensors)
        return Estimates(
            rows.time[starts], summaries.target[starts], *epochs[:4], summaries.targets, fit
        )

    def turn_round(self, saw_all: bool) -> None:
        """Get ready for another pass over the same record, keeping what was learned.

        If the keyframes cover the whole record, their calibration is held for the pass. Otherwise
        it goes on learning from where the last pass ended, which is where this one starts.
        """
        calibration.calibrate(self.model, self.memory, self._room[0])
        site = self.memory.site[0]
        if saw_all and site["frames"] <= len(self.memory.frames):
            site["frames"], site["due"], site["due_frames"] = 0, np.inf, 0.0
        site["counted"] = site["outliers"] = 0.0
        storage.restart_tracks(self.memory, list(self._targets.values()))

    def sensors(self, grace: float = 0.0) -> dict[str, SensorReport]:
        """No sensor counts as silent until it has been for `grace` seconds."""
        return health.reports(self.memory, list(self._sensors), grace)

    def notes(self) -> list[str]:
        """What the readings could not tell, in plain words."""
        return health.notes(self.memory, self.model, self.settings)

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
            storage.drop_tracks(self.memory, slots)
            self._unused_tracks += slots

    def state(self) -> dict[str, NDArray[Any]]:
        """A copy of all that was learned."""
        return {name: table.copy() for name, table in self.memory._asdict().items()} | {
            "origin": self.origin.copy(),
            "sensor_names": np.array(list(self._sensors), str),
            "target_names": np.array(list(self._targets), str),
            "target_slots": np.array(list(self._targets.values()), int),
        }

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        """Go on from a `state` of the same site. Where the settings differ, today's apply."""
        names, slots = state["sensor_names"].tolist(), state["target_slots"].tolist()
        self.origin = state["origin"].copy()
        self.memory = storage.restored(self.memory, state)
        self._sensors = {name: index for index, name in enumerate(names)}
        self._targets = dict(zip(state["target_names"].tolist(), slots, strict=True))
        self._unused_tracks = sorted(set(range(len(self.memory.tracks))) - set(slots), reverse=True)
        setup.resume(self.memory, self.settings, self.model, self.origin, names, self._targets)
        calibration.apply(self.memory)

    def _rows(self, summaries: Summaries) -> Rows:
        time, value, size = summaries.time, summaries.value, len(summaries.time)
        sensor, target = self._sensor_codes(summaries), self._target_codes(summaries)
        if not self.model.spatial:
            site = self.memory.site[0]
            if size and not site["readings"]:  # work near zero, so a high level costs no digits
                first = (time == time[0]) & (target == target[0])
                self.origin[0] = site["datum"] = np.median(value[first])
                calibration.apply(self.memory)
            value = value - self.origin[0]
        columns = time, target, sensor, value, summaries.count, summaries.scatter, summaries.spare
        # Any other layout would have the kernel compiled a second time.
        plain = [column if column.flags.carray else column.copy() for column in columns]
        return Rows._make([*plain, np.empty(size), np.empty(size)])

    def _sensor_codes(self, summaries: Summaries) -> Codes:
        names = summaries.sensors
        codes = [self._sensors.get(name, NONE) for name in names]
        if NONE in codes:
            heard, first = np.unique(summaries.sensor, return_index=True)
            new = [code for code in heard[np.argsort(first)].tolist() if codes[code] == NONE]
            self._add_sensors([names[code] for code in new])
            codes = [self._sensors.get(name, NONE) for name in names]
        return np.array(codes, np.int32).take(summaries.sensor)

    def _target_codes(self, summaries: Summaries) -> Codes:
        names = summaries.targets
        codes = np.empty(len(names), np.int32)
        for code in np.bincount(summaries.target).nonzero()[0].tolist():
            slot = self._targets.get(names[code])
            codes[code] = self._add_target(names[code]) if slot is None else slot
        return codes.take(summaries.target)

    def _add_sensors(self, names: Collection[str]) -> None:
        if not names:
            return
        first = len(self._sensors)
        self._sensors |= {name: first + i for i, name in enumerate(names)}
        self.memory = storage.enlarged(self.memory, len(self.memory.tracks), len(self._sensors))
        sensors = self.memory.sensors[first:]
        sensors["twin"] = NONE
        if self.anchors is not None:
            sensors["anchor"][:, : len(self.origin)] = self.anchors.positions - self.origin
        setup.describe_sensors(sensors, names, self.settings, self.model)
        calibration.apply(self.memory)

    def _add_target(self, name: str) -> int:
        if not self._unused_tracks:
            size = len(self.memory.tracks)
            self.memory = storage.enlarged(self.memory, size + size // 4 + 1, len(self._sensors))
            self._unused_tracks = list(range(len(self.memory.tracks) - 1, size - 1, -1))
        slot = self._targets[name] = self._unused_tracks.pop()
        setup.describe_track(self.memory.tracks[slot], name, self.settings, self.origin)
        return slot

    def _make_room(self, rows: int) -> None:
        if self.memory.site[0]["spare_links"] < rows:
            self.memory = storage.with_more_links(self.memory, rows)
        width = max(rows, len(self._sensors))
        if self._room.shape[1] < width:
            self._room = np.zeros((2, 2 * width), OBSERVATION)
