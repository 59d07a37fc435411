"""The floor seen from above: its plan and walls, and the tracks on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, MultipleLocator
from PIL import Image, ImageOps

from nodes.errors import InputError
from nodes.messages import Floats
from simnet.palette import INK, MUTED, TRUTH
from simnet.pictures.anchors import anchor_points, draw_final_anchors
from simnet.pictures.plotting import Entry, legend_below, plot, size_in_points
from simnet.pictures.scene import FEW_TARGETS, Scene, Track, evenly
from simnet.pictures.style import literal
from simnet.scoring import regions
from simnet.tables.atomic import FilePath

MOST_POINTS = 6000  # of all tracks together: finer than a map can show
STRAYS = 0.005  # the share of estimates on each side that may lie off the map
SLACK = 0.15  # of a site whose truth is known: how far lost estimates may stretch its map
SPARSE = 0.02  # of the map's width: a thinned path whose steps are longer is not joined up
MARGIN = 32  # points around the outermost anchors, for their names
TICK_SPACING = 40  # points at least, and twice that for the long numbers of a national grid
PLAN_PIXELS = 1600  # a floor plan is shrunk to about the size at which it is shown
REGION_ALPHA = 0.15
WALL: dict[str, Any] = {"color": MUTED, "linewidth": 3.5, "zorder": 2}


@dataclass(frozen=True)
class FloorPlan:
    """An image to lay under a map. `extent` is its left, bottom, right and top edge, in metres."""

    path: FilePath
    extent: tuple[float, float, float, float]

    def __post_init__(self) -> None:
        left, bottom, right, top = self.extent
        if not (np.isfinite(self.extent).all() and left < right and bottom < top):
            raise InputError(
                f"{self.path}: the extent is LEFT,BOTTOM,RIGHT,TOP in metres, "
                "with left below right and bottom below top."
            )

    def draw(self, ax: Axes) -> None:
        try:
            with Image.open(self.path) as image:
                image.thumbnail((PLAN_PIXELS, PLAN_PIXELS))
                pixels = np.asarray(ImageOps.exif_transpose(image).convert("RGBA"))
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(f"{self.path} cannot be read as a PNG or JPEG: {error}") from None
        left, bottom, right, top = self.extent
        ax.imshow(pixels, extent=(left, right, bottom, top), alpha=0.5, zorder=0)
        ax.grid(False)


@plot
def plot_track(
    scene: Scene, ax: Axes, *, target: str | None = None, floor_plan: FloorPlan | None = None
) -> None:
    """All tracks, or one target's, with the last 95% ellipse, the anchors and the truth."""
    tracks = [track for track in scene.tracks if target in (None, track.name)]
    if not tracks:
        raise InputError(f"No target is named {target!r} among the {targets_shown(scene)} drawn.")
    draw_floor(scene, ax, floor_plan)
    entries = wall_entries(scene) + draw_truth(ax, tracks)
    lines = []
    for track in tracks:
        points = track.points[evenly(len(track.time), MOST_POINTS // len(tracks))]
        line = _draw_path(ax, points, len(track.time), 0.8, color=track.colour)
        ax.plot(*points[-1], "o", color=track.colour, ms=4)
        lines.append((line, "estimate" if len(tracks) == 1 else literal(track.name)))
    entries += lines if len(lines) <= FEW_TARGETS else [(line, targets_shown(scene))]
    move_ellipses(
        add_ellipses(ax, [track.colour for track in tracks]),
        np.array([track.points[-1] for track in tracks]),
        regions(scene.result.table, np.array([track.rows[-1] for track in tracks])),
    )
    entries.append((region_handle(), "last 95% region"))
    legend_below(ax, entries + draw_final_anchors(scene, ax))
    if target is not None:
        ax.set_title(literal(target))


def floor_box(scene: Scene) -> Floats:
    """The lowest and highest corner of all that is on the floor."""
    known = [np.array([wall.start, wall.end]) for wall in scene.result.walls]
    known.append(anchor_points(scene))
    estimated = []
    for track in scene.tracks:
        rows = evenly(len(track.time), MOST_POINTS // len(scene.tracks))
        estimated.append(np.nanquantile(track.points[rows], [STRAYS, 1 - STRAYS], axis=0))
        if track.truth:
            known.append(track.truth.at(track.time[rows]))
    corners = _corners(estimated)
    if len(anchor_points(scene)) and all(track.truth for track in scene.tracks):
        low, high = _corners(known)
        slack = SLACK * (high - low).max()
        corners = corners.clip(low - slack, high + slack)
    return _corners([*known, corners])


def _corners(points: list[Floats]) -> Floats:
    stacked = np.vstack(points)
    return np.array([np.nanmin(stacked, axis=0), np.nanmax(stacked, axis=0)])


def frame_floor(scene: Scene, ax: Axes, plan: FloorPlan | None = None) -> None:
    """Set limits that show the whole floor and fill the axes, at one scale in x and y."""
    corners = floor_box(scene)
    if plan:
        corners = np.vstack([corners, np.reshape(plan.extent, (2, 2))])
    low, high = corners.min(axis=0), corners.max(axis=0)
    size = size_in_points(ax)
    metres_a_point = ((high - low) / np.maximum(size - 2 * MARGIN, size / 2)).max() or 0.01
    x, y = (low + high + np.outer([-1, 1], size * metres_a_point)).T / 2
    ax.set(xlim=x, ylim=y, xlabel="x (m)", ylabel="y (m)")
    spacing = TICK_SPACING * (2 if abs(x).max() > 1e4 else 1) * metres_a_point
    step = np.diff(MaxNLocator(1, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(0, spacing))[0]
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MultipleLocator(step))


def draw_floor(scene: Scene, ax: Axes, plan: FloorPlan | None = None) -> None:
    """The plan and the walls."""
    if not scene.spatial:
        raise InputError("An array has no map. Use plot_series.")
    if plan:
        plan.draw(ax)
    frame_floor(scene, ax, plan)
    ax.set_aspect("equal")
    ends = [(wall.start, wall.end) for wall in scene.result.walls]
    ax.add_collection(LineCollection(ends, capstyle="projecting", **WALL), autolim=False)


def wall_entries(scene: Scene) -> list[Entry]:
    return [(Line2D([], [], **WALL), "wall")] if scene.result.walls else []


def draw_truth(ax: Axes, tracks: list[Track], width: float = 3) -> list[Entry]:
    """The true paths, and a cross for a target that stands still."""
    style: dict[str, Any] = {"color": TRUTH, "alpha": 0.6, "zorder": 1.8}
    entries: list[Entry] = []
    for track in tracks:
        if len(tracks) > 1:
            style |= {"color": track.colour, "alpha": 0.25}
        if track.truth:
            points = track.truth.at(track.time[evenly(len(track.time), MOST_POINTS // len(tracks))])
            points = points[~np.isnan(points[:, 0])]
            if (points == points[:1]).all():
                (line,) = ax.plot(*points[:1].T, "+", ms=14, mew=2, **style)
            else:
                line = _draw_path(ax, points, len(track.time), width, **style)
            entries = [(line, "truth")]
    return entries


def _draw_path(ax: Axes, points: Floats, rows: int, width: float, **style: Any) -> Line2D:
    """A line, or dots if so few of the rows are left that joining them would invent short cuts."""
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    sparse = rows > 2 * len(points) > 2 and steps.mean() > SPARSE * np.ptp(ax.get_xlim())
    if sparse:
        return ax.plot(*points.T, "o", ms=width + 1, mew=0, rasterized=True, **style)[0]
    return ax.plot(*points.T, lw=width, **style)[0]


def region_handle() -> Patch:
    return Patch(facecolor=to_rgba(INK, REGION_ALPHA), edgecolor=INK, linewidth=0.8)


def targets_shown(scene: Scene) -> str:
    some = f"{len(scene.tracks)} of " if len(scene.tracks) < scene.target_count else ""
    return f"{some}{scene.target_count:,} targets"


def add_ellipses(ax: Axes, colours: list[str]) -> EllipseCollection:
    ellipses = EllipseCollection(
        [0],
        [0],
        [0],
        units="xy",
        offsets=np.empty((0, 2)),
        offset_transform=ax.transData,
        facecolors=[to_rgba(colour, REGION_ALPHA) for colour in colours],
        edgecolors=colours,
        linewidths=0.8,
        zorder=3,
    )
    ax.add_collection(ellipses, autolim=False)
    return ellipses


def move_ellipses(ellipses: EllipseCollection, centres: Floats, shapes: Floats) -> None:
    ellipses.set_offsets(centres)
    ellipses.set(widths=2 * shapes[:, 0], heights=2 * shapes[:, 1], angles=shapes[:, 2])
