"""Sensors that read the distance to a target, such as UWB anchors."""

import math

from nodes.models.base import SensorModel


def distance(x: float, y: float, z: float) -> tuple[float, float, float, float]:
    length = math.sqrt(x * x + y * y + z * z + 1e-18)  # a target on an anchor has no direction
    return length, x / length, y / length, z / length


RANGE = SensorModel(
    distance,
    unit="m",
    noise=0.1,
    offset_spread=0.3,  # antenna delays
    gain_spread=0.03,
    own_gain_spread=0.01,
    blocked_sign=1,
)
