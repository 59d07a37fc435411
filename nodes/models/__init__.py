"""Sensor models, one a file."""

from nodes.errors import InputError
from nodes.models.array import ARRAY
from nodes.models.base import SensorModel
from nodes.models.range import RANGE
from nodes.models.rssi import RSSI
from nodes.plugins import is_plugin, load_plugin

__all__ = ["MODELS", "SensorModel", "find_model"]

MODELS = {"array": ARRAY, "range": RANGE, "rssi": RSSI}


def find_model(name: str) -> SensorModel:
    """A bundled model by name, or a user's own as `file.py:Name`."""
    model = load_plugin(name) if is_plugin(name) else MODELS.get(name)
    if not isinstance(model, SensorModel):
        raise InputError(
            f"{name!r} is not a sensor model. "
            f"Use {', '.join(MODELS)}, or name a nodes.SensorModel as file.py:Name."
        )
    return model
