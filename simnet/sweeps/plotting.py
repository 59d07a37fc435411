"""A sweep's table as panels: a row for each target, and a column for each figure."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from simnet.palette import PALETTE
from simnet.pictures.style import literal
from simnet.result import Table
from simnet.sweeps.display import LONGEST_NAME, draw_curves, figure
from simnet.sweeps.intervals import interval_in
from simnet.sweeps.metrics import METRICS

MOST_TARGETS = 4  # about a page
MOST_CURVES = len(PALETTE)  # any more would share their colours
LOG_SPAN = 30  # values that span more than this factor get a logarithmic axis

Lines = dict[str, dict[Any, int]]
"""The table's row, by curve and then by place along it."""


def plot_sweep(table: Table, keys: list[str], metrics: Sequence[str], path: str | Path) -> None:
    """The numeric key with the most values runs along x, and the others tell the curves apart."""
    numeric = [key for key in keys if table[key].dtype.kind in "if"]
    across = max(numeric or keys or ["target"], key=lambda key: len(set(table[key])))
    targets = islice(dict.fromkeys(table["target"]), MOST_TARGETS)
    plotted = {target: _lines(table, target, across, keys) for target in targets}
    if sum(len(line) for lines in plotted.values() for line in lines.values()) < len(table[across]):
        logging.getLogger(__name__).info("The plot has room for only some of the table's rows.")

    with figure(path, len(plotted), len(metrics)) as grid:
        panels = iter(grid)
        for target, lines in plotted.items():
            places = list(dict.fromkeys(place for line in lines.values() for place in line))
            places = sorted(places) if numeric else places
            for name, axes in zip(metrics, panels, strict=False):
                curves = {
                    label: [interval_in(table, name, line.get(place)) for place in places]
                    for label, line in lines.items()
                }
                draw_curves(
                    axes,
                    places,
                    curves,
                    title=literal(target) if len(plotted) > 1 else "",
                    xlabel=literal(across, LONGEST_NAME),
                    ylabel=METRICS[name].label,
                    xscale=_scale(places) if numeric else "linear",
                    yscale=_scale([span.mean for curve in curves.values() for span in curve]),
                )
                axes.set_ylim(top=min(axes.get_ylim()[1], 1.005 * METRICS[name].most))


def _lines(table: Table, target: str, across: str, keys: list[str]) -> Lines:
    lines: Lines = defaultdict(dict)
    for row in np.flatnonzero(table["target"] == target).tolist():
        label = ", ".join(f"{key} = {table[key][row]}" for key in keys if key != across)
        lines[label][table[across][row].item()] = row
    return dict(islice(lines.items(), MOST_CURVES))


def _scale(values: Sequence[float]) -> str:
    known = [value for value in values if not math.isnan(value)]
    return "log" if known and 0 < LOG_SPAN * min(known) < max(known) else "linear"
