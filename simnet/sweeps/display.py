"""Tables and figures of means with their intervals, for sweeps and for scripts alike."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from simnet.palette import PALETTE
from simnet.pictures.style import MARKERS, literal, styled
from simnet.summary import cell, printable
from simnet.sweeps.intervals import Interval
from simnet.tables import atomic_path

PANEL = 3.7, 3.1  # inches
LEGEND_WIDTH = 1.5
LEVEL_LETTERS = 28  # that fit side by side under a panel
LONGEST_NAME = 48  # characters of a curve's name, which may join several keys' values


@contextmanager
def figure(path: str | Path, rows: int = 1, columns: int = 1) -> Iterator[NDArray[Any]]:
    """A flat array of axes, saved as `path`.png and `path`.pdf. Those with no legend share one."""
    with styled():
        whole = Figure(figsize=(PANEL[0] * columns + LEGEND_WIDTH, PANEL[1] * rows))
        yield whole.subplots(rows, columns, squeeze=False).ravel()
        drawn = {
            label: handle
            for axes in whole.axes
            if axes.get_legend() is None
            for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
        }
        if drawn:
            whole.legend(drawn.values(), drawn, loc="outside right upper")
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        for suffix, metadata in (".png", None), (".pdf", {"CreationDate": None}):
            with atomic_path(f"{path}{suffix}") as scratch:
                whole.savefig(scratch, metadata=metadata)


def draw_curves(
    axes: Axes, x: Sequence[Any], curves: Mapping[str, Sequence[Interval]], **labels: Any
) -> None:
    """Each curve's means and intervals over numbers or names. `labels` go to `Axes.set`."""
    named = isinstance(x[0], str)
    for i, (name, intervals) in enumerate(curves.items()):
        mean, low, high = np.transpose(intervals)
        style: dict[str, Any] = {
            "color": PALETTE[i % len(PALETTE)],
            "marker": MARKERS[i % len(MARKERS)],
            "label": f" {literal(name, LONGEST_NAME)}" if name else None,  # "_…" would be hidden
        }
        if named:
            places = np.arange(len(x)) + 0.6 * ((i + 0.5) / len(curves) - 0.5)
            axes.errorbar(places, mean, np.abs([mean - low, high - mean]), ls="", **style)
        else:
            axes.plot(x, mean, markersize=4, **style)
            axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    axes.set(**labels)  # before the ticks, which a scale resets
    if named:
        slant = 30 * (sum(map(len, x)) > LEVEL_LETTERS)
        names = [literal(name) for name in x]
        axes.set_xticks(range(len(x)), names, rotation=slant, ha="right" if slant else "center")
        axes.set_xlim(-0.5, len(x) - 0.5)
    if axes.get_yscale() == "log":
        axes.tick_params(axis="y", which="minor", labelleft=False)


def print_table(title: str, header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table whose columns line up. An `Interval` shows as its mean."""
    cells = [[shown(value) for value in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
    print(title, "", *lines, "", sep="\n", flush=True)


def shown(value: Any) -> str:
    value = value.mean if isinstance(value, Interval) else value
    return "" if value != value else printable(cell("", value))  # only NaN differs from itself
