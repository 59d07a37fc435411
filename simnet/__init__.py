"""A streaming sensor-network simulator with an online fusion node."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nodes.errors import InputError as InputError
    from simnet.files import fuse as fuse
    from simnet.files import locate as locate
    from simnet.result import Result as Result
    from simnet.sim.running import run as run
    from simnet.sweeps.running import sweep as sweep

__version__ = "0.1.0"

# Names load on first use, so that a command pays only for what it runs.
_HOMES = {
    "InputError": "nodes.errors",
    "Result": "simnet.result",
    "fuse": "simnet.files",
    "locate": "simnet.files",
    "run": "simnet.sim.running",
    "sweep": "simnet.sweeps.running",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simnet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
