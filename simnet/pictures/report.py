"""A run's report: one HTML file that needs nothing else."""

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from simnet.pictures.bounds import bound_map, can_map_bound, draw_bound
from simnet.pictures.maps import FloorPlan, floor_box, plot_track
from simnet.pictures.pages import data_uri, render
from simnet.pictures.scene import FEW_TARGETS, Scene
from simnet.pictures.sensors import has_residuals, plot_residuals, plot_weights
from simnet.pictures.series import plot_coverage, plot_error, plot_series
from simnet.pictures.style import styled
from simnet.result import Result
from simnet.summary import TARGET_COLUMNS, cell
from simnet.tables.atomic import FilePath, atomic_path

WIDTH = 10.0  # inches across the page
MOST_ROWS = 1000  # of a table; the summary holds them all


@styled()
def write_report(
    result: Result,
    path: FilePath,
    *,
    title: str = "simnet report",
    tolerance: float | None = None,
    floor_plan: FloorPlan | None = None,
) -> None:
    """Write the report. `tolerance` is the error, in metres, that the floor is judged against."""
    main = "Localization" if "x" in result.table else f"Array {result.name or ''}"
    parts = {main: result} | {f"Array {name}": array for name, array in result.arrays.items()}
    sections = [_section(name, part, tolerance, floor_plan) for name, part in parts.items()]
    network = result.summary.get("network", {})
    with atomic_path(path) as scratch:
        values = {"title": title, "sections": sections, "network": network}
        render("report.html", scratch, **values, cell=cell, most_rows=MOST_ROWS)


def _section(
    name: str, result: Result, tolerance: float | None, plan: FloorPlan | None
) -> dict[str, Any]:
    targets = result.summary.get("targets", {})
    section: dict[str, Any] = {
        "name": name,
        "summary": result.summary,
        "columns": {
            key: label
            for key, label in TARGET_COLUMNS.items()
            if any(scores.get(key) is not None for scores in targets.values())
        },
        "scene": None,
    }
    if not len(result.table["time"]):
        return section
    scene = Scene(result)
    figures: dict[str, Any] = {}
    if scene.spatial:
        across, up = np.ptp(floor_box(scene), axis=0) + 1e-9
        height = float(np.clip(1.6 + 6 * up / across, 4, 6.5))
        track = partial(plot_track, scene, floor_plan=plan)
        if 1 < len(scene.tracks) <= FEW_TARGETS:  # tracks that cross are told apart best alone
            alone = [partial(track, target=each.name) for each in scene.tracks]
            figures["main"] = [_figure(0.8 * height, draw, width=0.56 * WIDTH) for draw in alone]
        else:
            figures["main"] = _figure(height, track)
    else:
        figures["main"] = _figure(4.4, partial(plot_series, scene))
    panels = [plot_error, plot_coverage] if scene.scored else [plot_error]
    figures["error"] = _figure(2.8, *(partial(panel, scene) for panel in panels))
    if has_residuals(scene):
        for key, panel in ("weights", plot_weights), ("residuals", plot_residuals):
            figures[key] = _figure(0.9 + 0.3 * len(scene.featured), partial(panel, scene))
    floor = bound_map(scene, tolerance) if can_map_bound(scene) else None
    if floor:
        figures["bound"] = _figure(height, lambda ax: draw_bound(scene, ax, floor))
    return section | {"scene": scene, "figures": figures, "floor": floor, "sensors": _rows(scene)}


def _rows(scene: Scene) -> list[dict[str, Any]]:
    """The sensors' table, with the troubled ones first."""
    residuals, rms = scene.result.residuals, {}
    if residuals is not None:
        known = np.isfinite(residuals.residual)
        counts = np.bincount(residuals.sensor[known])
        squares = np.bincount(residuals.sensor[known], residuals.residual[known] ** 2)
        rms = {residuals.sensors[i]: (squares[i] / counts[i]) ** 0.5 for i in counts.nonzero()[0]}
    rows = [
        scene.reports[name] | {"name": name, "colour": colour, "residual": rms.get(name)}
        for name, colour in scene.colours.items()
        if name in scene.reports
    ]
    return sorted(rows, key=lambda row: (row["status"] == "ok", row["status"] == "silent"))


def _figure(height: float, *panels: Callable[[Axes], object], width: float = WIDTH) -> str:
    """Panels side by side, the first the widest, as an image to embed."""
    figure = Figure(figsize=(width, height))
    grid = figure.add_gridspec(1, len(panels), width_ratios=[2.5, 1][: len(panels)])
    for index, draw in enumerate(panels):
        draw(figure.add_subplot(grid[index]))
    buffer = io.BytesIO()
    # The browser sets the text, so it has the letters that Matplotlib's font lacks.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return data_uri("image/svg+xml", buffer.getvalue())
