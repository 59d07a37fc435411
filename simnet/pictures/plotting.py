"""What every plot function shares: its signature, its legend, and labels that keep apart."""

import math
from collections.abc import Callable, Iterable
from functools import update_wrapper
from inspect import Parameter, signature
from typing import Any, NamedTuple, Protocol

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.text import Annotation

from nodes.messages import Floats
from simnet.palette import INK
from simnet.pictures.scene import Scene
from simnet.pictures.style import styled
from simnet.result import Result

LABEL_SIZE = 9  # points
LETTER = 0.68 * LABEL_SIZE  # about the width of one letter
CLEARANCE = 12  # points from a mark's centre to its label: just outside an anchor's ring
BACKING = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "boxstyle": "round,pad=0.12"}
_SIDES = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])

Entry = tuple[Any, str]
"""A legend's handle and label."""


class Plot(Protocol):
    def __call__(self, result: Result | Scene, ax: Axes | None = None, **options: Any) -> Axes: ...


def plot(draw: Callable[..., None]) -> Plot:
    """Turn `draw(scene, ax, *, options)` into `plot(result, ax=None, *, options) -> ax`."""

    def wrapper(result: Result | Scene, ax: Axes | None = None, **options: Any) -> Axes:
        scene = result if isinstance(result, Scene) else Scene(result)
        with styled():
            if ax is None:
                from matplotlib import pyplot

                ax = pyplot.subplots(figsize=(7.5, 5))[1]
            draw(scene, ax, **options)
        return ax

    own = [p for p in signature(wrapper).parameters.values() if p.kind != Parameter.VAR_KEYWORD]
    options = list(signature(draw).parameters.values())[2:]
    wrapper.__signature__ = signature(wrapper).replace(parameters=own + options)  # type: ignore[attr-defined]
    return update_wrapper(wrapper, draw)


def legend_below(ax: Axes, entries: Iterable[Entry]) -> None:
    """A legend under the x axis, where it can hide no data."""
    handles, labels = zip(*entries, strict=True)
    width = size_in_points(ax)[0]
    columns = max(int(width / (30 + 0.85 * LETTER * max(map(len, labels)))), 1)
    fits = sum(30 + 0.8 * LETTER * len(label) for label in labels) < width
    ax.legend(
        handles,
        labels,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4,
        ncols=len(labels) if fits else columns,
        columnspacing=1.2,
        handlelength=1.5,
        handletextpad=0.5,
    )


def symbol(marker: str, colour: str, **style: Any) -> Line2D:
    return Line2D([], [], marker=marker, color=colour, linestyle="", **style)


def size_in_points(ax: Axes) -> Floats:
    pixels = np.multiply(ax.get_position(original=True).size, ax.figure.bbox.size)
    return pixels * (72 / ax.figure.dpi)


class Label(NamedTuple):
    text: str
    point: Floats
    colour: str = INK


def write_label(ax: Axes, label: Label, offset: tuple[float, float]) -> Annotation:
    return ax.annotate(
        label.text,
        tuple(label.point),
        offset,
        textcoords="offset points",
        ha="center",
        va="center",
        color=label.colour,
        fontsize=LABEL_SIZE,
        bbox=BACKING,
        in_layout=False,
        zorder=6,
    )


def place_labels(ax: Axes, labels: list[Label], marks: Floats) -> None:
    """Label points of a map, each on the outermost side that is free of labels and of `marks`.

    One that finds no room is left out, so the most important come first.
    """
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    scale = (size_in_points(ax) / (high - low)).min()
    size = (high - low) * scale
    centres = (marks - low) * scale
    halves = np.full_like(centres, CLEARANCE / 2)
    for label in labels:
        point = (label.point - low) * scale
        half = np.array([LETTER * len(label.text), 1.2 * LABEL_SIZE]) / 2
        for side in sorted(_SIDES, key=lambda side: (side.all(), -side @ (point / size - 0.5))):
            offset = side * (half + CLEARANCE / math.hypot(*side))
            centre = point + offset
            inside = (centre >= half).all() and (centre + half <= size).all()
            if inside and not (abs(centres - centre) < halves + half).all(axis=1).any():
                write_label(ax, label, tuple(offset))
                centres, halves = np.vstack([centres, centre]), np.vstack([halves, half])
                break
