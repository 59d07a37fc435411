"""The targets as they move on a map: estimates, trails, ellipses, truths and partial estimates."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array

from nodes.messages import Floats
from simnet.palette import ALERT, INK, MUTED, TRUTH
from simnet.pictures import maps
from simnet.pictures.plotting import Entry, Label, symbol, write_label
from simnet.pictures.scene import Scene, Track, evenly
from simnet.pictures.style import literal
from simnet.scoring import regions

Mover = Callable[[float], list[Artist]]
"""Puts some artists where they are at a time, and gives them in drawing order."""

TRAIL_STRIDE = 8  # rows from one point of a trail to the next at most, or it would cut corners
TRAIL_POINTS = 800  # of all trails together, and an eighth of it for any one
JUDGED_ROWS = 1000  # that set the size of a close-up
MOST_PARTIALS = 300  # at one time
PARTIAL: dict[str, Any] = {"mfc": "none", "ms": 4.5, "mew": 0.8}


class Pose(NamedTuple):
    """Where everything is at one time. A target that is not in view is at NaN."""

    estimates: Floats
    ellipses: Floats
    truths: Floats
    partials: Floats
    trails: list[Floats]


class TargetMarkers:
    """Draws all targets with a handful of artists, so that hundreds cost little more than one."""

    def __init__(self, scene: Scene, trail: float) -> None:
        self._scene, self._trail = scene, trail
        self._trail_points = np.clip(TRAIL_POINTS // len(scene.tracks), 2, TRAIL_POINTS // 8)
        self._partials = scene.paths(scene.result.partials)
        nodes = scene.result.partials["node"] if scene.result.partials else ()
        self._nodes = min(len(set(nodes)), MOST_PARTIALS // len(scene.tracks))
        self.reach = self._reach(scene.tracks[0])
        """How far a close-up of the first target sees."""

    def entries(self) -> list[Entry]:
        scene = self._scene
        label = "estimate" if len(scene.tracks) == 1 else f"estimates, {maps.targets_shown(scene)}"
        entries: list[Entry] = [(symbol("o", INK), label)]
        if "std_x" in scene.result.table:
            entries.append((maps.region_handle(), "95% region"))
        if scene.scored:
            colour = ALERT if len(scene.tracks) == 1 else INK
            cross = symbol("+", TRUTH, mec=colour, ms=11, mew=1.3, lw=1)
            cross.set_linestyle("" if scene.crowded else "-")
            entries.append((cross, "truth"))
        if self._partials and self._nodes:
            entries.append((symbol("D", MUTED, **PARTIAL), "partial estimates"))
        return entries

    def on_map(self, ax: Axes) -> Mover:
        draw = self._artists(ax, trail_width=1 if self._scene.crowded else 2)
        tracks = self._scene.tracks
        named = [] if len(tracks) == 1 or self._scene.crowded else tracks
        labels = [Label(literal(t.name, 14), t.points[0], t.colour) for t in named]
        names = [write_label(ax, label, (0, 12)) for label in labels]

        def move(time: float) -> list[Artist]:
            pose = self._pose(time)
            for name, estimate in zip(names, pose.estimates, strict=False):
                name.xy = estimate
            return [*draw(pose, np.zeros(2)), *names]

        return move

    def close_up(self, ax: Axes) -> Mover:
        """The one target's surroundings, centred on the truth or else on the estimate."""
        limits = -self.reach, self.reach
        ax.set(xlim=limits, ylim=limits, xticks=[], yticks=[], aspect="equal", title="Close-up")
        ax.spines[:].set_visible(True)
        ax.set_xlabel(f"{2 * self.reach:g} m across")
        draw = self._artists(ax, trail_width=1)

        def move(time: float) -> list[Artist]:
            pose = self._pose(time)
            return draw(pose, np.where(np.isnan(pose.truths), pose.estimates, pose.truths)[0])

        return move

    def _reach(self, track: Track) -> float:
        """Far enough to hold the ellipse and the truth nearly always, and partials mostly."""
        rows = evenly(len(track.time), JUDGED_ROWS)
        errors = np.nan_to_num(abs(track.errors(rows)).max(axis=1))
        reach = 1.3 * np.quantile(errors + regions(track.table, track.rows[rows])[:, 0], 0.8)
        if own := self._partials.get(track.name):
            rows = evenly(len(own.time), JUDGED_ROWS)
            apart = own.points[rows] - track.at(own.time[rows].clip(*track.time[[0, -1]]))
            reach = np.clip(np.nanquantile(abs(apart), 0.8), reach, 2.5 * reach)
        return float(f"{2 * reach:.1g}") / 2 or np.inf

    def _artists(self, ax: Axes, trail_width: float) -> Callable[[Pose, Floats], list[Artist]]:
        colours = [track.colour for track in self._scene.tracks]
        rgba, small = to_rgba_array(colours), self._scene.crowded
        trails = LineCollection([], linewidths=trail_width, snap=False)
        ax.add_collection(trails, autolim=False)
        ellipses = maps.add_ellipses(ax, colours)
        (partials,) = ax.plot([], [], "D", color=MUTED, **PARTIAL)
        truths = ax.scatter([], [], 16 if small else 130, marker="+", lw=0.7 if small else 1.3)
        truths.set_color(colours if len(colours) > 1 else ALERT)
        dots = ax.scatter([], [], 10 if small else 26, lw=0)
        dots.set_color(colours)

        def draw(pose: Pose, centre: Floats) -> list[Artist]:
            segments = [np.stack([trail[:-1], trail[1:]], axis=1) for trail in pose.trails]
            counts = [len(own) for own in segments]
            fading = np.repeat(rgba, counts, axis=0)
            fading[:, 3] = np.concatenate([np.arange(1, n + 1) / (n + 1) for n in counts])
            trails.set(segments=np.concatenate(segments) - centre, color=fading)
            maps.move_ellipses(ellipses, pose.estimates - centre, pose.ellipses)
            partials.set_data(*(pose.partials - centre).T)
            truths.set_offsets(pose.truths - centre)
            dots.set_offsets(pose.estimates - centre)
            return [trails, ellipses, partials, truths, dots]

        return draw

    def _trail_of(self, track: Track, last: int, time: float) -> Floats:
        """The same rows serve from frame to frame, so that the trail does not shimmer."""
        usual = len(track.time) * self._trail / (track.time[-1] - track.time[0] or 1)
        stride = min(int(usual / self._trail_points) + 1, TRAIL_STRIDE)
        first = max(track.latest(time - self._trail), last - stride * self._trail_points, 0)
        return track.points[[*range(first - first % stride, last, stride), last]]

    def _pose(self, time: float) -> Pose:
        tracks = self._scene.tracks
        estimates, truths = np.full((2, len(tracks), 2), np.nan)
        rows, trails, partials = np.zeros(len(tracks), np.intp), [], [np.empty((0, 2))]
        for index, track in enumerate(tracks):
            if track.truth:
                truths[index] = track.truth.at(np.array(time))
            last = track.latest(time)
            if last < 0 or time > track.time[-1] + self._trail:
                trails.append(np.empty((0, 2)))  # not yet heard, or gone for good
                continue
            trails.append(self._trail_of(track, last, time))
            estimates[index], rows[index] = track.points[last], track.rows[last]
            if own := self._partials.get(track.name):
                end = own.latest(time) + 1
                partials.append(own.points[max(end - self._nodes, 0) : end])
        shapes = regions(self._scene.result.table, rows)
        return Pose(estimates, shapes, truths, np.vstack(partials), trails)
