"""A result made ready for drawing: one time axis, a track for each target, and colours."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from nodes.columns import Indices
from nodes.errors import InputError
from nodes.messages import DEFAULT_TARGET, Floats
from simnet.palette import SHORT_NAME, noise_unit, sensor_colours, short_names, target_colours
from simnet.pictures.style import literal
from simnet.result import Result, Table
from simnet.scoring import REGION_95, rows_by_target, scored_columns

if TYPE_CHECKING:
    from nodes.models import SensorModel


MOST_TARGETS = 200  # those with the most rows are drawn; more would only be a blur
FEW_TARGETS = 6  # up to here each has a colour and a legend entry of its own
CROWD = 12  # more targets than this are drawn small, and without names
MOST_STRIPS = 20  # sensors whose names fit beside a panel of the usual height
TIME_UNITS = {"d": 86400.0, "h": 3600.0, "min": 60.0, "s": 1.0}
FEWEST_UNITS = 5  # an axis takes the largest unit of which it spans this many


@dataclass(frozen=True)
class Path:
    """Points (n×2, or n×1 for a signal) at rising times."""

    time: Floats
    points: Floats

    def at(self, time: Floats) -> Floats:
        """Interpolated linearly, and NaN outside the path's span."""
        columns = [np.interp(time, self.time, column, np.nan, np.nan) for column in self.points.T]
        return np.stack(columns, axis=-1)

    def latest(self, time: float) -> int:
        """The last row at or before a time, or −1."""
        return int(self.time.searchsorted(time, "right")) - 1


@dataclass(frozen=True)
class Track(Path):
    """One target's estimates, which are the rows `rows` of `table`."""

    name: str
    colour: str
    table: Table
    rows: Indices
    truth: Path | None
    bound: Path | None

    def column(self, name: str, rows: Indices) -> Floats:
        """NaN if the table lacks it, as a track from other software may."""
        if name not in self.table:
            return np.full(len(rows), np.nan)
        return np.asarray(self.table[name][self.rows[rows]], np.float64)

    def std(self, rows: Indices) -> Floats:
        """The error that the estimate claims, as an RMS."""
        if self.points.shape[1] == 1:
            return self.column("std", rows)
        return np.hypot(self.column("std_x", rows), self.column("std_y", rows))

    def band(self, rows: Indices) -> tuple[Floats, Floats]:
        """The lower and upper edge of a signal's 95% band."""
        reach = np.sqrt(REGION_95[1]) * self.std(rows)
        return self.points[rows, 0] - reach, self.points[rows, 0] + reach

    def bounds(self, rows: Indices) -> Floats:
        """The Cramér–Rao bound as an RMS, where a simulation knows it."""
        return self.bound.at(self.time[rows])[:, 0] if self.bound else np.full(len(rows), np.nan)

    def errors(self, rows: Indices) -> Floats:
        """Estimate minus truth, and NaN where there is no truth."""
        return self.points[rows] - (self.truth.at(self.time[rows]) if self.truth else np.nan)


class Scene:
    """All that the plots of one result share. Times are seconds, as the nodes count them."""

    def __init__(self, result: Result) -> None:
        if not len(result.table["time"]):
            raise InputError("There are no estimates to draw: no reading was usable.")
        self.result = result
        self.spatial = "x" in result.table
        self.reports: dict[str, dict[str, Any]] = result.summary.get("sensors", {})
        heard = result.residuals.sensors if result.residuals else ()
        placed = result.anchors.names if result.anchors else ()
        self.colours = sensor_colours([*placed, *self.reports] or heard)
        self.labels = {
            n: literal(short, SHORT_NAME) for n, short in short_names(self.colours).items()
        }

        groups = sorted(rows_by_target(result.table), key=lambda group: -len(group[1]))
        self.target_count = len(groups)
        self.tracks = self._tracks(dict(groups[:MOST_TARGETS]))
        self.crowded = len(self.tracks) > CROWD
        self.scored = any(track.truth for track in self.tracks)

        self.start = float(min(track.time[0] for track in self.tracks))
        self.end = float(max(track.time[-1] for track in self.tracks))
        self.instant = self.start == self.end
        if self.instant:  # it still needs an axis to stand on
            self.start, self.end = self.start - 0.5, self.end + 0.5
        self.span = self.end - self.start
        # A clock that starts near zero is kept, so that a scenario's times can be read off.
        near_zero = abs(self.start) < max(10 * self.span, 1000) and not result.clock.origin
        self.origin = 0.0 if near_zero else self.start
        self._since = "" if near_zero else " since the start"
        if result.clock.dates:
            self.origin = self.start - (self.start + result.clock.origin % 60) % 60
            minute = str(result.clock.stamps(np.array([self.origin]))[0])[:16].replace("T", " ")
            self._since = f" since {minute}{'' if result.clock.zone is None else ' UTC'}"
        self.time_unit = next(
            (unit for unit, size in TIME_UNITS.items() if self.span >= FEWEST_UNITS * size), "s"
        )

    def seconds(self, table: Table) -> Floats:
        return self.result.clock.seconds(table["time"])

    def shown(self, time: Any) -> Any:
        """Seconds as they stand on a time axis."""
        return (time - self.origin) / TIME_UNITS[self.time_unit]

    def time_axis(self, ax: Axes) -> None:
        ax.set_xlabel(f"time{self._since} ({self.time_unit})")
        first, last = self.shown(self.start), self.shown(self.end)
        ax.set_xlim(0 if 0 < first < last / 20 else first, last)

    def bins(self, time: Floats, count: int) -> tuple[Indices, Floats]:
        """Each time's bin among `count` equal ones, and the bins' edges on a time axis."""
        index = ((time - self.start) * (count / self.span)).astype(np.intp).clip(0, count - 1)
        return index, self.shown(np.linspace(self.start, self.end, count + 1))

    def paths(self, table: Table | None) -> dict[str, Path]:
        """Any table of points, such as the truth or the partial estimates, by target."""
        if table is None or not len(table["time"]):
            return {}
        time = self.seconds(table)
        return {name: _path(table, time, rows)[0] for name, rows in rows_by_target(table)}

    def flagged(self, sensor: str) -> str | None:
        """The sensor's health at the end, unless it is sound."""
        status: str = self.reports.get(sensor, {}).get("status", "ok")
        return None if status == "ok" else status

    @cached_property
    def model(self) -> "SensorModel":
        from nodes.models import find_model  # an animation needs none, and is spared Numba

        return find_model(self.result.settings.model)

    @property
    def noise_unit(self) -> str:
        return noise_unit(self.model.unit) if self.spatial else ""

    @cached_property
    def featured(self) -> list[str]:
        """The sensors that get a strip: all that fit, the troubled and the heavy first."""
        faulty = {fault.sensor for fault in self.result.faults}

        def dullness(name: str) -> tuple[bool, bool, bool, float]:
            weight = self.reports.get(name, {}).get("weight") or 0.0
            troubled = self.flagged(name) not in (None, "silent")
            return name not in faulty, not troubled, not weight, -weight

        chosen = set(sorted(self.colours, key=dullness)[:MOST_STRIPS])
        return [name for name in self.colours if name in chosen]

    def _tracks(self, groups: dict[str, Indices]) -> list[Track]:
        table, truth = self.result.table, self.result.truth
        time, truths = self.seconds(table), self.paths(truth)
        bound = self.result.bound
        bounds = self.paths(bound and bound | {"value": bound["bound"]})
        shared = truth is not None and "target" not in truth
        tracks = []
        for name, colour in target_colours(groups).items():
            path, rows = _path(table, time, groups[name])
            true = truths.get(DEFAULT_TARGET if shared else name)
            if true and not ((path.time >= true.time[0]) & (path.time <= true.time[-1])).any():
                true = None
            tracks.append(
                Track(path.time, path.points, name, colour, table, rows, true, bounds.get(name))
            )
        return tracks


def evenly(count: int, most: int) -> Indices:
    """At most `most` of the rows 0 to `count` − 1, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def _path(table: Table, time: Floats, rows: Indices) -> tuple[Path, Indices]:
    own = time if len(rows) == len(time) else time[rows]
    if (own[1:] < own[:-1]).any():
        order = np.argsort(own, kind="stable")
        own, rows = own[order], rows[order]
    # Column by column, since `np.interp` would otherwise copy all of them for every frame.
    points = np.array([table[column][rows] for column in scored_columns(table)], np.float64).T
    return Path(own, points), rows
