"""The estimators: state machines with no I/O, which every driver shares."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nodes.errors import InputError as InputError
    from nodes.estimator import PartialEstimator as PartialEstimator
    from nodes.fusion import FusionNode as FusionNode
    from nodes.models import SensorModel as SensorModel
    from nodes.rules.linear import combine as combine
    from nodes.settings import Anchors as Anchors
    from nodes.settings import Settings as Settings
    from nodes.weighting.rgmse import rgmse as rgmse

# Names load on first use, because Numba is slow to import and `simnet --help` needs none of it.
_HOMES = {
    "Anchors": "settings",
    "FusionNode": "fusion",
    "InputError": "errors",
    "PartialEstimator": "estimator",
    "SensorModel": "models",
    "Settings": "settings",
    "combine": "rules.linear",
    "rgmse": "weighting.rgmse",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nodes' has no attribute {name!r}")
    return getattr(import_module(f"nodes.{_HOMES[name]}"), name)
