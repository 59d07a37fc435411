"""Estimates over time: an array's fused series, the error, and how well the error bars hold."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from scipy.special import chdtr

from nodes.errors import InputError
from nodes.messages import Floats
from simnet.palette import ALERT, INK, MUTED, PALETTE, TRUTH
from simnet.pictures.maps import region_handle, targets_shown
from simnet.pictures.plotting import Entry, legend_below, plot, size_in_points, symbol
from simnet.pictures.scene import FEW_TARGETS, Scene, evenly
from simnet.pictures.style import literal
from simnet.scoring import mahalanobis

MOST_POINTS = 1500  # of a curve: about one a pixel
MOST_READINGS = 8000  # more dots would hide each other
BIN_WIDTH = 3  # points of an error curve, whose rows are pooled so that no spike is skipped
MOST_SCORED = 200_000  # rows: shares of more would not differ visibly
WIDE_RANGE = 12  # times the median: an error that peaks above it gets a logarithmic axis
BATCH = 100_000  # rows at a time, which keeps a long track's scratch arrays small
ERROR_CURVES: dict[str, dict[str, Any]] = {
    "actual": {"color": INK, "lw": 1.1},
    "claimed": {"color": MUTED, "lw": 1.3, "dashes": (3, 1.5)},
    "bound": {"color": PALETTE[2]},
}


@plot
def plot_series(scene: Scene, ax: Axes) -> None:
    """An array's readings, the fused series in its 95% band, and the truth."""
    if scene.spatial:
        raise InputError("A track has no fused series. Use plot_track.")
    legend_below(ax, draw_series(scene, ax))


def draw_series(scene: Scene, ax: Axes) -> list[Entry]:
    entries: list[Entry] = []
    levels = []
    for track in scene.tracks[:FEW_TARGETS]:
        rows = evenly(len(track.time), MOST_POINTS)
        time, value = scene.shown(track.time[rows]), track.points[rows, 0]
        low, high = track.band(rows)
        ax.fill_between(time, low, high, color=track.colour, alpha=0.22, lw=0, zorder=2)
        (line,) = ax.plot(time, value, color=track.colour, lw=1.1, zorder=4)
        entries.append((line, "fused" if len(scene.tracks) == 1 else literal(track.name)))
        typical = np.median(np.nan_to_num(high - value))
        levels += [value.min() - typical, value.max() + typical]
        if track.truth:
            true = track.truth.at(track.time[rows])[:, 0]
            (truth,) = ax.plot(time, true, color=ALERT, lw=0.9, dashes=(4, 1.5), zorder=3)
            levels += [np.nanmin(true), np.nanmax(true)]
    entries.append((region_handle(), "95% band"))
    if any(track.truth for track in scene.tracks[:FEW_TARGETS]):
        entries.append((truth, "truth"))

    readings = scene.result.readings
    if readings is not None and len(readings["time"]):
        # At random, because a stride could fall in step with the sensors' turns.
        count = len(readings["time"])
        rows = np.random.default_rng(0).choice(count, min(count, MOST_READINGS), replace=False)
        dots = {name: column[rows] for name, column in readings.items()}
        colours = [scene.colours.get(name, TRUTH) for name in dots["sensor"]]
        area = np.clip(20_000 / len(rows), 4, 20)
        style: dict[str, Any] = {"lw": 0, "alpha": 0.75, "rasterized": True, "zorder": 1.6}
        ax.scatter(scene.shown(scene.seconds(dots)), dots["value"], area, colours, **style)
        levels += np.nanquantile(dots["value"], [0.01, 0.99]).tolist()
        keys = [(symbol("o", colour), scene.labels[name]) for name, colour in scene.colours.items()]
        together = symbol("o", PALETTE[0]), f"readings of {len(keys)} sensors"
        entries += keys if len(keys) <= len(PALETTE) else [together]

    margin = 0.08 * np.ptp(levels) or 1.0
    ax.set(ylim=(min(levels) - margin, max(levels) + margin), ylabel="value (sensors' unit)")
    scene.time_axis(ax)
    return entries


@plot
def plot_error(scene: Scene, ax: Axes) -> None:
    """The error beside the one claimed and the Cramér–Rao bound, as RMS over all targets."""
    longest = max(len(track.time) for track in scene.tracks)
    count = max(int(min(longest / 3, size_in_points(ax)[0] / BIN_WIDTH)), 1)
    edges = scene.bins(np.empty(0), count)[1]
    middles = (edges[1:] + edges[:-1]) / 2
    curves = []
    for (label, style), rms in zip(ERROR_CURVES.items(), _binned_rms(scene, count), strict=True):
        if (known := np.isfinite(rms)).any():
            alone = known & (np.convolve(known, [1, 0, 1])[1:-1] == 0)  # no line would show them
            dots: dict[str, Any] = {"marker": ".", "markevery": alone} if alone.any() else {}
            ax.plot(middles, rms, label=label, **style, **dots)
            curves.append(rms[known])

    scene.time_axis(ax)
    ax.set_ylabel("RMS (m)" if scene.spatial else "RMS\n(sensors' unit)")
    pooled = f", {targets_shown(scene)}" if len(scene.tracks) > 1 else ""
    ax.set_title(("Error" if scene.scored else "Claimed error") + pooled)
    ax.locator_params(steps=[1, 2, 5, 10], nbins=6)
    if curves:
        _scale(ax, np.concatenate(curves))
    if len(curves) > 1:
        spacing = {"borderaxespad": 0, "columnspacing": 0.9, "handletextpad": 0.4}
        above = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 3, "handlelength": 1.3}
        ax.legend(**spacing, **above).set_in_layout(False)


def _binned_rms(scene: Scene, count: int) -> Floats:
    """Each of the error curves in `count` bins, with NaN where no row knows it."""
    sums, rows_in = np.zeros((2, len(ERROR_CURVES), count))
    for track in scene.tracks:
        if scene.scored and not track.truth:
            continue
        for rows in np.array_split(np.arange(len(track.time)), 1 + len(track.time) // BATCH):
            bins, _ = scene.bins(track.time[rows], count)
            actual = np.linalg.norm(track.errors(rows), axis=1)
            for curve, sizes in enumerate([actual, track.std(rows), track.bounds(rows)]):
                known = np.isfinite(sizes)
                sums[curve] += np.bincount(bins[known], sizes[known] ** 2, count)
                rows_in[curve] += np.bincount(bins[known], minlength=count)
    return np.asarray(np.sqrt(sums / np.where(rows_in, rows_in, np.nan)))


def _scale(ax: Axes, values: Floats) -> None:
    """Limits that show every value, on a logarithmic axis if a few would flatten the rest."""
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    if high > WIDE_RANGE * middle > 0:
        ax.set_yscale("log")
        ax.yaxis.set_major_formatter("{x:g}")
        ax.set_ylim(max(low / 1.5, middle / 100), 1.5 * high)
    else:
        ax.set_ylim(0, 1.08 * high or 1)


@plot
def plot_coverage(scene: Scene, ax: Axes) -> None:
    """How often the truth lay inside each confidence region. Honest ones follow the diagonal."""
    if not scene.scored:
        raise InputError("Coverage needs the truth. Give it to locate or fuse as `truth`.")
    levels = []
    for track in scene.tracks:
        rows = evenly(len(track.time), MOST_SCORED // len(scene.tracks))
        distance, _ = mahalanobis(track.errors(rows), track.table, track.rows[rows])
        levels.append(chdtr(track.points.shape[1], distance[~np.isnan(distance)]))
    needed = np.sort(np.concatenate(levels))
    claimed = np.linspace(0, 0.995, 200)
    ax.plot([0, 1], [0, 1], color=TRUTH, lw=1, dashes=(3, 2))
    if len(needed):
        ax.plot(claimed, needed.searchsorted(claimed) / len(needed), color=INK, clip_on=False)
        held = needed.searchsorted(0.95) / len(needed)
        ax.plot(0.95, held, "o", color=INK, clip_on=False)
        ax.set_title(f"The 95% region held {held:.0%}")
    ax.text(0.03, 0.97, "too cautious", color=MUTED, fontsize="small", va="top")
    ax.text(0.97, 0.03, "too confident", color=MUTED, fontsize="small", ha="right")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="confidence claimed", ylabel="truth inside")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
