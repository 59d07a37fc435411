"""What reach and walls do to the links between a sensor and points on a site."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from nodes.messages import Floats
from simnet.result import Wall


def sight(
    sensor: Floats, points: Floats, walls: Iterable[Wall], reach: float | None
) -> tuple[NDArray[np.bool_], Floats]:
    """Whether each of the …×d points is heard, and the excess of the walls on the way."""
    heard, excess = np.ones(points.shape[:-1], bool), np.zeros(points.shape[:-1])
    if reach is not None:
        heard = ((points - sensor) ** 2).sum(axis=-1) <= reach**2
    for wall in walls:
        start, end = np.array(wall.start), np.array(wall.end)
        crossed = (_side(start, end, sensor) * _side(start, end, points) < 0) & (
            _side(sensor, points, start) * _side(sensor, points, end) <= 0
        )
        if wall.excess is None:
            heard &= ~crossed
        else:
            excess += wall.excess * crossed
    return heard, excess


def _side(start: Floats, end: Floats, point: Floats) -> Floats:
    """Positive where the point lies left of the line, seen from above."""
    along, out = end[..., :2] - start[..., :2], point[..., :2] - start[..., :2]
    return along[..., 0] * out[..., 1] - along[..., 1] * out[..., 0]
