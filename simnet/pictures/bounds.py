"""The Cramér–Rao bound over the floor, and where one more anchor would lower it most."""

from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from nodes.columns import Indices
from nodes.errors import InputError
from nodes.messages import Floats
from simnet.information import fisher_information, rms_bound
from simnet.palette import INK
from simnet.pictures import anchors, maps
from simnet.pictures.plotting import legend_below, plot
from simnet.pictures.scene import Scene
from simnet.result import Result
from simnet.walls import sight

CELLS = 4000, 16_000  # of the floor: enough for shares good to a percent, and for smooth edges
LINKS = 2_000_000  # from cells to anchors, which take a few tenths of a second
CANDIDATES = 60  # spots that are tried for another anchor
JUDGED_CELLS = 700  # that each spot is judged on
NARROWEST = 0.2  # a floor is at least this wide for its length, even around anchors in a line
SHADE_RATIOS = (1.06, 1.8)  # the least and the most that the bound grows from shade to shade
HOPELESS = 4  # times the tolerance: a worse cell counts no more when spots are compared
USUAL_SHARE = 0.7  # of the floor meets the default tolerance, so that its weak parts stand out


@dataclass(frozen=True)
class BoundMap:
    """The least RMS error of a fix from one reading of each anchor in sight, cell by cell."""

    points: Floats
    """The cells' centres, rows × columns × 2."""
    bound: Floats
    """Rows × columns, in metres. Infinite where the anchors in sight do not fix a position."""
    tolerance: float
    spot: Floats
    """The x and y at which one more typical anchor helps most."""
    bound_with_spot: Floats

    def share(self, tolerance: float | None = None, *, with_spot: bool = False) -> float:
        """The share of the floor whose bound is within a tolerance."""
        bound = self.bound_with_spot if with_spot else self.bound
        return float(np.mean(bound <= (tolerance or self.tolerance)))


def can_map_bound(scene: Scene) -> bool:
    noises = (scene.reports.get(name, {}).get("noise_std") for name in anchors.anchor_names(scene))
    return scene.spatial and any(noises)


def bound_map(result: Result | Scene, tolerance: float | None = None) -> BoundMap:
    """The bound from the learned noise and gains, with the reach and the walls where known.

    The floor is the settings' `bounds`, or else the box around anchors, walls and tracks.
    """
    scene = result if isinstance(result, Scene) else Scene(result)
    if not can_map_bound(scene):
        raise InputError("A map of the bound needs anchors and their noise. Use run or locate.")
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise InputError(f"The tolerance must be a length above zero, not {tolerance:g}.")
    site = _Site(scene)
    grid = _grid(scene, np.clip(LINKS // len(anchors.anchor_names(scene)), *CELLS))
    cells = grid.reshape(-1, 2)
    information = site.total_information(cells)
    bound = rms_bound(information)
    if tolerance is None:
        fixed = bound[np.isfinite(bound)]
        tolerance = float(f"{np.quantile(fixed, USUAL_SHARE):.2g}") if len(fixed) else 1.0

    def with_anchor(spot: Floats, rows: slice | Indices = slice(None)) -> Floats:
        return rms_bound(information[rows] + site.information(cells[rows], *site.typical(spot)))

    def shortfall(spot: Floats) -> tuple[float, float]:
        bounds = with_anchor(spot, judged)
        return float(np.mean(bounds > tolerance)), np.minimum(bounds / tolerance, HOPELESS).sum()

    judged = np.random.default_rng(0).permutation(len(cells))[:JUDGED_CELLS]
    spot = min(_grid(scene, CANDIDATES).reshape(-1, 2), key=shortfall)
    shape = grid.shape[:2]
    return BoundMap(grid, bound.reshape(shape), tolerance, spot, with_anchor(spot).reshape(shape))


@plot
def plot_bound(scene: Scene, ax: Axes, *, tolerance: float | None = None) -> None:
    """The bound over the floor, the part within `tolerance` metres, and a spot for an anchor."""
    draw_bound(scene, ax, bound_map(scene, tolerance))


def draw_bound(scene: Scene, ax: Axes, floor: BoundMap) -> None:
    fixed = floor.bound[np.isfinite(floor.bound)] / floor.tolerance
    ratio = np.exp(np.quantile(abs(np.log(fixed)), 0.95) / 2.5) if len(fixed) else np.inf
    levels = floor.tolerance * np.clip(ratio, *SHADE_RATIOS) ** np.arange(-2, 3)
    x, y = np.moveaxis(floor.points, -1, 0)
    capped = np.minimum(floor.bound, 1.5 * levels[-1])
    colours = colormaps["RdYlBu_r"]([0.16, 0.27, 0.38, 0.56, 0.68, 0.8])
    shades = ax.contourf(x, y, capped, levels, colors=colours, extend="both", zorder=1)
    bar = ax.figure.colorbar(shades, ax=ax, format="{x:#.3g}", shrink=0.85, fraction=0.05, pad=0.02)
    bar.set_label("least RMS error of one fix (m)")
    if capped.min() < floor.tolerance < capped.max():
        ax.contour(x, y, capped, [floor.tolerance], colors=INK, linewidths=0.8, zorder=1.5)
    maps.draw_floor(scene, ax)
    entries = maps.wall_entries(scene)
    ax.grid(False)
    star = ax.plot(*floor.spot, "*", color="white", mec=INK, ms=15, zorder=5)[0]
    entries += [(star, "best spot for another anchor"), *anchors.draw_final_anchors(scene, ax)]
    legend_below(ax, entries)
    ax.set_title(f"{floor.share():.0%} of the floor is within {floor.tolerance:g} m")


class _Site:
    """The anchors as the run found them: each a position, a noise level and a gain."""

    def __init__(self, scene: Scene) -> None:
        result = self._result = scene.result
        assert result.anchors is not None
        self._model = scene.model
        self._positions = result.anchors.positions
        reports = [scene.reports.get(name, {}) for name in result.anchors.names]
        learned = np.array([(r.get("noise_std"), r.get("gain", 1)) for r in reports], np.float64)
        known = learned[:, 0] > 0
        self._typical = np.median(learned[known], axis=0)
        learned[~known] = self._typical
        self._anchors = [
            (position, noise, gain)
            for position, (noise, gain), r in zip(self._positions, learned, reports, strict=True)
            if r.get("status") != "stuck"
        ]
        height = result.settings.height
        self._solved = 2 if height is not None else self._positions.shape[1]
        self._height = height if height is not None else np.median(result.table.get("z", 0.0))

    def typical(self, spot: Floats) -> tuple[Floats, float, float]:
        noise, gain = self._typical
        return np.append(spot, np.median(self._positions[:, 2:], axis=0)), noise, gain

    def total_information(self, cells: Floats) -> Floats:
        total = np.zeros((len(cells), self._solved, self._solved))
        for anchor in self._anchors:
            total += self.information(cells, *anchor)
        return total

    def information(self, cells: Floats, position: Floats, noise: float, gain: float) -> Floats:
        """What one reading of one anchor tells of each cell. A wall's excess counts as noise."""
        points = np.column_stack([cells, np.full(len(cells), self._height)])[:, : len(position)]
        heard, excess = sight(position, points, self._result.walls, self._result.reach)
        precision = heard * gain**2 / (noise**2 + excess**2)
        full = fisher_information(self._model, position[None], points, precision[:, None])
        return full[:, : self._solved, : self._solved]


def _grid(scene: Scene, cells: int) -> Floats:
    """The centres of about so many square cells that tile the floor."""
    bounds = scene.result.settings.bounds
    low, high = np.array(bounds)[:, :2] if bounds else maps.floor_box(scene)
    size = np.maximum(high - low, NARROWEST * (high - low).max() or 1)
    counts = np.ceil(size / np.sqrt(size.prod() / cells))
    axes = [
        middle + length * ((np.arange(count) + 0.5) / count - 0.5)
        for middle, length, count in zip((low + high) / 2, size, counts, strict=True)
    ]
    return np.stack(np.meshgrid(*axes), axis=-1)
