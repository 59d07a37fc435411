"""The anchors on a map: sized by their weight, ringed when in trouble, and named."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection

from nodes.messages import Floats
from simnet.palette import ALERT, MUTED
from simnet.pictures.plotting import Entry, Label, place_labels, symbol
from simnet.pictures.scene import Scene

FEW_ANCHORS = 30  # past this, anchors are small and only flagged ones are named


def anchor_points(scene: Scene) -> Floats:
    anchors = scene.result.anchors
    return anchors.positions[:, :2] if anchors else np.empty((0, 2))


def anchor_names(scene: Scene) -> tuple[str, ...]:
    return scene.result.anchors.names if scene.result.anchors else ()


def anchor_areas(weights: Floats, heaviest: float) -> Floats:
    """Markers' areas in points², which grow with weight from a size that can still be seen."""
    areas: Floats = 32 + 230 * np.minimum(weights / (heaviest or 1), 1)
    return areas * _shrinkage(len(weights))


def add_anchors(scene: Scene, ax: Axes) -> tuple[PathCollection, PathCollection]:
    """The anchors, and a ring for each, which shows once it is given a size."""
    x, y = anchor_points(scene).T
    colours = [scene.colours[name] for name in anchor_names(scene)]
    areas = anchor_areas(np.full(len(x), 0.4), 1)
    marks = ax.scatter(x, y, areas, colours, marker="^", edgecolor="white", lw=0.6, zorder=4)
    rings = ax.scatter(x, y, np.zeros(len(x)), "none", edgecolor=ALERT, lw=1.6, zorder=4)
    for each in (marks, rings):
        each.set_rasterized(len(x) > FEW_ANCHORS)  # or a vector file would spell out every one
    return marks, rings


def ring_areas(ringed: list[bool]) -> Floats:
    return np.where(ringed, 380 * _shrinkage(len(ringed)), 0.0)


def _shrinkage(anchors: int) -> float:
    return float(np.clip(FEW_ANCHORS / max(anchors, 1), 0.12, 1))


def name_anchors(scene: Scene, ax: Axes, remarks: dict[str, str]) -> None:
    points = dict(zip(anchor_names(scene), anchor_points(scene), strict=True))
    labels = [
        Label(f"{scene.labels[name]}: {remark}", points[name], ALERT)
        for name, remark in list(remarks.items())[:FEW_ANCHORS]
    ]
    named = (
        points if len(points) <= FEW_ANCHORS else {fault.sensor for fault in scene.result.faults}
    )
    labels += [
        Label(scene.labels[n], at) for n, at in points.items() if n in named and n not in remarks
    ]
    in_the_way = anchor_points(scene) if len(points) <= FEW_ANCHORS else np.empty((0, 2))
    place_labels(ax, labels, in_the_way)


def draw_final_anchors(scene: Scene, ax: Axes) -> list[Entry]:
    """The anchors with the weight and the health that they ended with."""
    if not (names := anchor_names(scene)):
        return []
    marks, rings = add_anchors(scene, ax)
    weights = np.array([scene.reports.get(name, {}).get("weight", 0.0) for name in names])
    if weights.any():
        marks.set_sizes(anchor_areas(weights, weights.max()))
    remarks = {name: status for name in names if (status := scene.flagged(name))}
    if len(names) > FEW_ANCHORS:  # on a large site most are merely out of reach
        remarks = {name: status for name, status in remarks.items() if status != "silent"}
    rings.set_sizes(ring_areas([name in remarks for name in names]))
    name_anchors(scene, ax, remarks)
    return [anchor_entry(weighted=bool(weights.any()))]


def anchor_entry(weighted: bool) -> Entry:
    return symbol("^", MUTED, markersize=9), "anchor, sized by weight" if weighted else "anchor"
