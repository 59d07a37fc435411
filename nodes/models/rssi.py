"""Receivers that read signal strength: the offset is P0 at 1 m, and the gain is the exponent n."""

import math

from nodes.models.base import SensorModel


def attenuation(x: float, y: float, z: float) -> tuple[float, float, float, float]:
    """−10·log10(distance), kept finite at the antenna."""
    squared = x * x + y * y + z * z + 1e-6
    slope = -10.0 / (math.log(10.0) * squared)
    return -5.0 * math.log10(squared), slope * x, slope * y, slope * z


RSSI = SensorModel(
    attenuation,
    unit="dBm",
    noise=5.0,
    offset=-59.0,  # a common Bluetooth beacon in free space
    gain=2.0,
    offset_spread=10.0,
    gain_spread=0.5,
    own_gain_spread=0.2,
    level_spread=4.0,
    roaming=0.25,  # or a far, loud target would fit as well as a near, quiet one
    blocked_sign=-1,
)
