"""Named zones (rooms, floors, aisles), and which one each estimate is in."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nodes.errors import InputError
from nodes.jit import kernel, step
from nodes.messages import Codes, Estimates, Floats
from nodes.settings import Anchors, Settings
from simnet.documents import read_document
from simnet.summary import plain
from simnet.tables.atomic import FilePath
from simnet.tables.convert import named

# A target leaves its zone at once when it is surely outside, or when it stays probably outside.
SURELY = 4.0  # standard deviations: noise alone gets this far once in 30,000 rows
PROBABLY = 1.0  # standard deviations: within reach of RSSI, whose errors are half a room
DWELL_SECONDS, DWELL_ROWS = 3.0, 3  # longer than a stumble, in fast streams and in slow ones
MARGIN = 0.25  # metres over the border that never count: a person's sway
MARGIN_SHARE = 0.1  # of a zone's size, the most that the margin may be, for table-top sites

NOWHERE = -1
# What is remembered of a target: its zone, and since when and for how many rows it seems outside.
ZONE, SINCE, ROWS = range(3)
_UNSEEN = (float(NOWHERE), 0.0, 0.0)


class Zone(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A polygon seen from above, and optionally its lowest and highest z, in metres."""

    polygon: Annotated[list[tuple[float, float]], msgspec.Meta(min_length=3)]
    height: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not np.isfinite(self.polygon).all() or not self.area > 0:
            raise ValueError("the polygon encloses nothing: list its corners in order")
        if self.height and not -math.inf < self.height[0] < self.height[1] < math.inf:
            raise ValueError("the height must be [lowest, highest]")

    @property
    def area(self) -> float:
        x, y = (np.array(self.polygon) - self.polygon[0]).T
        return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


def read_zones(source: FilePath | Mapping[str, Any]) -> dict[str, Zone]:
    """Zones from a TOML file of `[zones.NAME]` tables, or from a dict of the same by name."""
    if isinstance(source, Mapping):
        label, tables = "zones", source
    else:
        label, tables = str(source), read_document(Path(source)).get("zones", {})
    if not isinstance(tables, Mapping) or not tables:
        raise InputError(f"{label} has no zones. Give each a [zones.NAME] table with a polygon.")
    zones = {}
    for name, table in tables.items():
        try:
            zones[str(name)] = msgspec.convert(plain(table), Zone)
        except msgspec.ValidationError as error:
            raise InputError(f"{label}: zone {name!r}: {error}.") from None
    return zones


class Zones:
    """Labels a stream of estimates. How the stream is cut into calls makes no difference.

    Where zones overlap the smallest wins, so a desk may lie within a room.
    """

    def __init__(self, zones: Mapping[str, Zone]) -> None:
        self.names = tuple(sorted(zones, key=lambda name: zones[name].area))
        ordered = [zones[name] for name in self.names]
        self._corners = np.array([c for zone in ordered for c in zone.polygon], np.float64)
        self._starts = np.cumsum([0] + [len(zone.polygon) for zone in ordered])
        self._heights = np.array([z.height or (-np.inf, np.inf) for z in ordered], np.float64)
        self._margins = np.minimum(MARGIN, MARGIN_SHARE * np.sqrt([z.area for z in ordered]))
        self._memory: dict[str, tuple[float, ...]] = {}

    def confine(self, settings: Settings, anchors: Anchors) -> Settings:
        """Settings that keep targets in the building: the box around the zones and the anchors.

        Only in 3-D, and when every zone has a height. In a plane they may be just a few spots.
        """
        solved_in_3d = anchors.positions.shape[1] == 3 and settings.height is None
        if settings.bounds or not solved_in_3d or not np.isfinite(self._heights).all():
            return settings
        low = np.minimum([*self._corners.min(0), self._heights.min()], anchors.positions.min(0))
        high = np.maximum([*self._corners.max(0), self._heights.max()], anchors.positions.max(0))
        return msgspec.structs.replace(settings, bounds=(tuple(low.tolist()), tuple(high.tolist())))

    def label(self, estimates: Estimates) -> NDArray[Any]:
        """The zone of each row, or "" for none."""
        heard, target = np.unique(estimates.target, return_inverse=True)
        names = [estimates.targets[code] for code in heard.tolist()]
        memory = np.array([self._memory.get(name, _UNSEEN) for name in names]).reshape(-1, 3)
        variances = np.nan_to_num(np.diagonal(estimates.covariance, axis1=1, axis2=2))
        labels = np.empty(len(target), np.int32)
        _follow(
            (self._corners, self._starts, self._heights, self._margins),
            np.array(estimates.time),
            target,
            np.array(estimates.mean, order="C"),
            np.sqrt(variances, order="C"),
            memory,
            labels,
        )
        self._memory.update(zip(names, map(tuple, memory.tolist()), strict=True))
        return named(labels, (*self.names, ""))

    def forget(self, targets: Iterable[str]) -> None:
        for name in targets:
            self._memory.pop(name, None)

    def state(self) -> dict[str, tuple[str, float, float]]:
        """What is remembered of each target that is in a zone, in JSON's types."""
        return {
            target: (self.names[int(zone)], since, rows)
            for target, (zone, since, rows) in self._memory.items()
            if zone != NOWHERE
        }

    def restore(self, state: Mapping[str, tuple[str, float, float]]) -> None:
        self._memory = {
            target: (float(self.names.index(zone)), since, rows)
            for target, (zone, since, rows) in state.items()
            if zone in self.names
        }


Site = tuple[Floats, NDArray[np.int64], Floats, Floats]
"""All polygons' corners, where each polygon starts among them, the heights and the margins."""


@step
def _outside(site: Site, zone: int, mean: Floats, row: int) -> tuple[float, float]:
    """How far a position is outside a zone, horizontally and vertically. Both are 0 inside."""
    corners, starts, heights, _ = site
    nearest, inside, last = math.inf, False, starts[zone + 1] - 1
    for corner in range(starts[zone], starts[zone + 1]):
        x, y = mean[row, 0] - corners[last, 0], mean[row, 1] - corners[last, 1]
        dx, dy = corners[corner, 0] - corners[last, 0], corners[corner, 1] - corners[last, 1]
        if (y < 0) != (mean[row, 1] < corners[corner, 1]) and x < dx * y / dy:
            inside = not inside
        along = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-300), 0.0), 1.0)
        nearest = min(nearest, (x - along * dx) ** 2 + (y - along * dy) ** 2)
        last = corner
    vertical = 0.0
    if mean.shape[1] == 3:
        vertical = max(heights[zone, 0] - mean[row, 2], mean[row, 2] - heights[zone, 1], 0.0)
    return 0.0 if inside else math.sqrt(nearest), vertical


@step
def _smallest_around(site: Site, mean: Floats, row: int) -> int:
    for zone in range(len(site[2])):
        across, up = _outside(site, zone, mean, row)
        if across + up == 0:
            return zone
    return NOWHERE


@kernel
def _follow(
    site: Site,
    time: Floats,
    target: NDArray[np.intp],
    mean: Floats,
    std: Floats,
    memory: Floats,
    labels: Codes,
) -> None:
    """A target enters a zone at its border, but leaves only when it is clearly past it."""
    for row in range(len(time)):
        own = memory[target[row]]
        zone, stays = int(own[ZONE]), False
        if zone != NOWHERE:
            across, up = _outside(site, zone, mean, row)
            margin, deviations = site[3][zone], 0.0
            if across > margin:
                deviations = across / max(std[row, 0], std[row, 1])
            if up > margin:
                deviations = max(deviations, up / std[row, 2])
            if deviations < PROBABLY or own[ROWS] == 0:
                own[SINCE] = time[row]
            own[ROWS] = 0 if deviations < PROBABLY else own[ROWS] + 1
            dwelt = time[row] - own[SINCE] >= DWELL_SECONDS and own[ROWS] >= DWELL_ROWS
            stays = across + up > 0 and deviations < SURELY and not dwelt
        if not stays:
            own[ZONE], own[ROWS] = _smallest_around(site, mean, row), 0
        labels[row] = int(own[ZONE])
