"""The animation's figure. Most of it is drawn once, and only `Stage.show` runs for each frame."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from simnet.palette import ALERT, MUTED
from simnet.pictures import anchors, maps
from simnet.pictures.maps import FloorPlan
from simnet.pictures.markers import Mover, TargetMarkers
from simnet.pictures.plotting import Entry, symbol
from simnet.pictures.scene import Scene
from simnet.pictures.sensors import has_residuals, plot_weights, weight_shares
from simnet.pictures.series import draw_series, plot_error
from simnet.pictures.style import literal

SIZE = (11.2, 6.3)  # inches, 16:9. At this size the text can be read from the back of a room
CLOSE_UP = 0.05  # a 95% region narrower than this share of the map gets a close-up
VEIL = 0.8  # how far what is still to come is faded

LAYOUT = ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.07)
LEGEND_LETTERS = 150  # that fit across the figure
LEGEND_COLUMNS = 9  # when they do not


class Stage:
    """A map or a series, beside the error and the weights."""

    def __init__(
        self, scene: Scene, figure: Figure, title: str, trail: float, plan: FloorPlan | None
    ) -> None:
        self._scene, self._figure = scene, figure
        self._movers: list[Mover] = []
        claims = {"std", "std_x"} & scene.result.table.keys()
        self._panels = [plot_error] * bool(scene.scored or claims)
        self._panels += [plot_weights] * has_residuals(scene)
        if scene.spatial:
            self._set_map(title, TargetMarkers(scene, trail), plan)
        else:
            self._set_series(title)
        figure.set_layout_engine("none")  # nothing may shift between frames
        for artist in self.show(scene.start):
            artist.set_animated(True)

    def show(self, time: float) -> list[Artist]:
        """Move everything to a time, and give what has to be drawn again."""
        return [artist for move in self._movers for artist in move(time)]

    def _set_series(self, title: str) -> None:
        """The series above its error, and the weights beside both."""
        scene, errors, weights = self._scene, plot_error in self._panels, has_residuals(self._scene)
        grid = self._figure.add_gridspec(
            1 + errors,
            1 + weights,
            height_ratios=[2, 1][: 1 + errors],
            width_ratios=[2, 1][: 1 + weights],
        )
        main = self._figure.add_subplot(grid[0, 0])
        entries = draw_series(scene, main)
        self._movers.append(self._cursor(main))
        self._add_panels([grid[-1, 0]] * errors + [grid[:, -1]] * weights)
        self._caption(main, title, entries)
        LAYOUT.execute(self._figure)

    def _set_map(self, title: str, markers: TargetMarkers, plan: FloorPlan | None) -> None:
        """The map on the left, and the panels above each other on the right."""
        scene, figure = self._scene, self._figure
        extent = np.ptp(maps.floor_box(scene), axis=0).max()
        close = len(scene.tracks) == 1 and markers.reach < CLOSE_UP * float(extent)
        heights = [3 if panel is plot_error else self._weights_height() for panel in self._panels]
        stacked = close and len(heights) < 2  # then the close-up has a row of its own
        heights = [3] * stacked + heights
        widths = [5.4, 4.4 if len(self._panels) == 2 else 3.4] if heights else [1]
        grid = figure.add_gridspec(
            len(heights) or 1, len(widths), width_ratios=widths, height_ratios=heights or None
        )
        main = figure.add_subplot(grid[:, 0])
        places = [grid[row, 1] for row in range(len(heights))]
        if close and not stacked:
            top = places[0].subgridspec(1, 2, width_ratios=[1, 2])
            places[:1] = top[0], top[1]
        if close:
            self._movers.append(markers.close_up(figure.add_subplot(places.pop(0))))
        self._add_panels(places)

        entries = markers.entries()
        if anchors.anchor_names(scene):
            entries.append(anchors.anchor_entry(weighted=has_residuals(scene)))
        self._caption(main, title, entries + maps.wall_entries(scene))
        for _ in range(2):  # the map's limits depend on its size, and its size on its ticks
            maps.frame_floor(scene, main, plan)
            LAYOUT.execute(figure)
        maps.draw_floor(scene, main, plan)
        if not scene.crowded:
            maps.draw_truth(main, scene.tracks, width=1)
        if anchors.anchor_names(scene):
            self._movers.append(self._anchors(main))
            anchors.name_anchors(scene, main, {})
        self._movers.append(markers.on_map(main))

    def _weights_height(self) -> float:
        rows = len(self._scene.featured) if has_residuals(self._scene) else 0
        return float(np.clip(rows / 2.2, 3, 7.5))

    def _add_panels(self, places: list[Any]) -> None:
        for panel, place in zip(self._panels, places, strict=True):
            self._movers.append(self._cursor(panel(self._scene, self._figure.add_subplot(place))))

    def _caption(self, main: Axes, title: str, entries: list[Entry]) -> None:
        """Add the title, the clock and the legend."""
        main.set_title(literal(title, 48))
        self._movers.append(self._clock(main))
        if self._scene.result.faults and has_residuals(self._scene):
            shape = "o" if self._scene.spatial else "s"
            entries.append((symbol(shape, ALERT, mfc="none", ms=10), "simulated fault"))
        handles, labels = zip(*entries, strict=True)
        fits = sum(len(label) + 6 for label in labels) < LEGEND_LETTERS
        self._figure.legend(
            handles,
            labels,
            loc="outside lower center",
            ncols=len(labels) if fits else LEGEND_COLUMNS,
            columnspacing=1.3,
            handlelength=1.6,
            handletextpad=0.4,
        )

    def _anchors(self, ax: Axes) -> Mover:
        """Each is as large as its weight, and ringed while it has a fault."""
        scene, names = self._scene, anchors.anchor_names(self._scene)
        marks, rings = anchors.add_anchors(scene, ax)
        if not has_residuals(scene):
            return lambda time: []
        edges, shares = weight_shares(scene)
        weights = np.array([shares[name] for name in names])
        heaviest = np.quantile(weights.max(axis=0), 0.9)
        heard = np.where(weights.any(axis=0), np.arange(len(edges) - 1), 0)
        weights = weights.take(np.maximum.accumulate(heard), axis=1)  # in silence the sizes hold

        def move(time: float) -> list[Artist]:
            marks.set_sizes(
                anchors.anchor_areas(
                    weights[:, edges[1:-1].searchsorted(scene.shown(time))], heaviest
                )
            )
            faulty = {f.sensor for f in scene.result.faults if f.start <= time <= f.end}
            rings.set_sizes(anchors.ring_areas([name in faulty for name in names]))
            return [marks, rings]

        return move

    def _cursor(self, ax: Axes) -> Mover:
        scene = self._scene
        if scene.instant:
            return lambda time: []
        end = scene.shown(scene.end)
        veil = ax.axvspan(end, end, 0.004, 1, color="white", alpha=VEIL, lw=0)
        line = ax.axvline(end, color=MUTED, lw=1)

        def move(time: float) -> list[Artist]:
            now = scene.shown(time)
            veil.set(x=now, width=end - now)
            line.set_xdata([now, now])
            return [veil, line]

        return move

    def _clock(self, ax: Axes) -> Mover:
        scene = self._scene
        text = ax.set_title("", loc="right", fontweight="normal")
        length = scene.shown(scene.end) - scene.shown(scene.start)
        decimals = max(2 - int(np.floor(np.log10(length))), 0)

        def move(time: float) -> list[Artist]:
            text.set_text(f"{scene.shown(time):.{decimals}f} {scene.time_unit}")
            return [text]

        return move
