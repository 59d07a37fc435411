"""Sensors that all read one signal. No spread has a unit, so results scale with the data."""

from nodes.models.base import SensorModel


def signal(x: float, y: float, z: float) -> tuple[float, float, float, float]:
    return x, 1.0, 0.0, 0.0


ARRAY = SensorModel(signal, spatial=False, own_gain_spread=0.05)
