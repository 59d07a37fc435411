"""Sensors over time, one strip each: their weights and their residuals, with faults marked."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from nodes.columns import Indices
from nodes.errors import InputError
from nodes.messages import Floats, Residuals
from simnet.palette import ALERT, FAINT, INK
from simnet.pictures.plotting import BACKING, plot, size_in_points
from simnet.pictures.scene import Scene
from simnet.pictures.style import literal

MOST_BINS = 150  # a few pixels each
WEIGHT_READINGS = 4  # of each sensor in a bin, so that an empty bin means silence and not chance
RESIDUAL_READINGS = 12  # in a bin: enough for its range to mean something
STRIP = 0.86  # of a row is drawn on, which leaves a gap to the next
FAULT_SIZE = 7.5  # points
NOTE: dict[str, Any] = {"fontsize": "small", "fontweight": "normal"}


@plot
def plot_weights(scene: Scene, ax: Axes) -> None:
    """Each sensor's share of the weight over time."""
    edges, shares = weight_shares(scene)
    full = max(float(np.quantile(shares[name], 0.98)) for name in scene.featured) or 1.0
    for name, middle in _strips(scene, ax):
        floor = middle - STRIP / 2
        heights = floor + STRIP * np.minimum(shares[name] / full, 1)
        ax.stairs(
            heights, edges, baseline=floor, fill=True, color=scene.colours[name], lw=0, snap=False
        )
    ax.set_title(f"Weights{_some(scene)}")
    ax.set_title(f"full row: {full:.{0 if full > 0.05 else 1}%}", loc="right", **NOTE)


@plot
def plot_residuals(scene: Scene, ax: Axes) -> None:
    """How far each sensor's calibrated readings lay from the estimate: the median and the range."""
    residuals = _residuals(scene)
    bins, edges = _bins(scene, RESIDUAL_READINGS)
    codes = {name: code for code, name in enumerate(residuals.sensors)}
    known = np.isfinite(residuals.residual)
    spreads = {}
    for name in scene.featured:
        own = known & (residuals.sensor == codes.get(name, -1))
        spreads[name] = _spread(residuals.residual[own], bins[own], len(edges) - 1)
    sizes = abs(np.array(list(spreads.values()))[:, ::2])
    sizes = sizes[sizes > 0]
    reach = float(f"{2 * np.quantile(sizes, 0.8):.1g}") if len(sizes) else 1.0
    for name, middle in _strips(scene, ax):
        low, median, high = middle + STRIP / 2 * (spreads[name] / reach).clip(-1, 1)
        colour = scene.colours[name]
        ax.stairs(high, edges, baseline=low, fill=True, color=colour, alpha=0.45, lw=0)
        ax.stairs(median, edges, baseline=None, color=colour, lw=1)
        ax.axhline(middle, color=INK, lw=0.4)
    scale = f"±{reach:g} {scene.noise_unit}".strip()
    ax.set_title(f"Residuals{_some(scene)}")
    ax.set_title(f"median and range; full row: {scale}", loc="right", **NOTE)


def weight_shares(scene: Scene) -> tuple[Floats, dict[str, Floats]]:
    """The edges of bins on a time axis, and each sensor's share of the precision in each bin."""
    residuals = _residuals(scene)
    bins, edges = _bins(scene, WEIGHT_READINGS)
    shape = len(residuals.sensors), len(edges) - 1
    cells = np.ravel_multi_index((residuals.sensor, bins), shape)
    total = np.bincount(cells, np.nan_to_num(residuals.weight, posinf=0), np.prod(shape))
    mean = (total / np.bincount(cells, minlength=np.prod(shape)).clip(1)).reshape(shape)
    shares = mean / np.where(mean.any(axis=0), mean.sum(axis=0), 1)
    unheard = dict.fromkeys(scene.colours, np.zeros(shape[1]))
    return edges, unheard | dict(zip(residuals.sensors, shares, strict=True))


def has_residuals(scene: Scene) -> bool:
    return scene.result.residuals is not None and len(scene.result.residuals.time) > 0


def _residuals(scene: Scene) -> Residuals:
    if scene.result.residuals is None or not has_residuals(scene):
        raise InputError("This result has no residuals. Take it from run, locate or fuse.")
    return scene.result.residuals


def _bins(scene: Scene, readings: int) -> tuple[Indices, Floats]:
    residuals = _residuals(scene)
    moments = 1 + int(np.count_nonzero(np.diff(residuals.time))) // readings
    heard = np.bincount(residuals.sensor)
    count = np.clip(np.median(heard[heard > 0]) // readings, 1, min(MOST_BINS, moments))
    return scene.bins(residuals.time, int(count))


def _spread(values: Floats, bins: Indices, count: int) -> Floats:
    """The lowest, median and highest value in each bin, 3 × count. NaN in an empty bin."""
    ordered = np.append(values[np.lexsort((values, bins))], np.nan)
    sizes = np.bincount(bins, minlength=count)
    rows = np.cumsum(sizes) - sizes + np.array([0 * sizes, sizes // 2, sizes - 1])
    return ordered[np.where(sizes > 0, rows, -1)]


def _strips(scene: Scene, ax: Axes) -> Iterator[tuple[str, float]]:
    """Lay out a named row for each featured sensor. Gives each one's name and middle."""
    middles = {name: -float(row) for row, name in enumerate(scene.featured)}
    scene.time_axis(ax)
    ax.set_ylim(0.5 - len(middles), 0.5)
    size = min(9, 0.75 * size_in_points(ax)[1] / max(len(middles), 1))
    ax.set_yticks(list(middles.values()), [scene.labels[name] for name in middles], fontsize=size)
    ax.tick_params(axis="y", length=4, width=size, labelcolor=INK)
    for name, tick in zip(middles, ax.yaxis.get_major_ticks(), strict=False):
        tick.tick1line.set_markeredgecolor(scene.colours[name])  # shows even with no weight
    ax.spines["left"].set_visible(False)
    ax.grid(False)
    bottoms = np.array(list(middles.values())) - STRIP / 2
    row: dict[str, Any] = {"left": ax.get_xlim()[0], "align": "edge", "zorder": 0}
    ax.barh(bottoms, np.ptp(ax.get_xlim()), STRIP, color=FAINT, alpha=0.5, **row)
    _mark_faults(scene, ax, middles)
    yield from middles.items()


def _mark_faults(scene: Scene, ax: Axes, middles: dict[str, float]) -> None:
    letter = 0.56 * FAULT_SIZE * scene.span / size_in_points(ax)[0]  # in seconds
    written = dict.fromkeys(middles, -np.inf)
    for sensor, kind, start, end in sorted(scene.result.faults, key=lambda fault: fault.start):
        start, end = max(start, scene.start), min(end, scene.end)
        if sensor not in middles or start > end:
            continue
        corner = scene.shown(start), middles[sensor] - STRIP / 2
        frame = Rectangle(corner, scene.shown(end) - corner[0], STRIP, fill=False, color=ALERT)
        ax.add_patch(frame).set(linewidth=1.2, zorder=3)
        # The name goes inside its frame, or else just after it, or else just before it.
        length = (len(kind) + 1) * letter
        spots = [start] if end - start > length else [end, start - length]
        free = [at for at in spots if max(written[sensor], scene.start) <= at <= scene.end - length]
        if free:
            written[sensor], left = free[0] + length, free[0] + letter / 2
            text = ax.text(scene.shown(left), middles[sensor], literal(kind), va="center_baseline")
            text.set(color=ALERT, fontsize=FAULT_SIZE, bbox=BACKING, in_layout=False)


def _some(scene: Scene) -> str:
    shown, count = len(scene.featured), len(scene.colours)
    return f", {shown} of {count}" if shown < count else ""
