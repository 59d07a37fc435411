"""What `run`, `locate` and `fuse` return, and what the pictures are drawn from."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from numpy.typing import NDArray

from nodes.messages import Residuals
from nodes.settings import Anchors, Settings
from simnet.clock import SECONDS, Clock

Table = dict[str, NDArray[Any]]
"""Columns of equal length, named as in the files."""


class FaultSpan(NamedTuple):
    """When the simulator made a sensor misbehave, in seconds."""

    sensor: str
    kind: str
    start: float
    end: float


class Wall(NamedTuple):
    """A wall seen from above. It blocks the links that cross it, or adds `excess` to them."""

    start: tuple[float, float]
    end: tuple[float, float]
    excess: float | None = None


@dataclass
class Result:
    """The estimates and their summary, with whatever else is known of the run."""

    table: Table
    """The track, or else the fused series."""
    summary: dict[str, Any]
    name: str | None = field(default=None, repr=False)
    """Of a simulated array."""
    settings: Settings = field(default_factory=Settings, repr=False)
    clock: Clock = field(default=SECONDS, repr=False)
    """Turns the tables' `time` columns into the seconds of `residuals`, and back."""
    anchors: Anchors | None = field(default=None, repr=False)
    truth: Table | None = field(default=None, repr=False)
    readings: Table | None = field(default=None, repr=False)
    """Long form: time, sensor, value, target. Thinned when a file is very long."""
    residuals: Residuals | None = field(default=None, repr=False)
    """Each reading's residual and weight, over time. Thinned likewise."""
    partials: Table | None = field(default=None, repr=False)
    """The partial estimators' own estimates: time, target, node, and x, y[, z] or value."""
    bound: Table | None = field(default=None, repr=False)
    """The bound of a simulated run, as an RMS, over time: time, target, bound."""
    faults: tuple[FaultSpan, ...] = field(default=(), repr=False)
    walls: tuple[Wall, ...] = field(default=(), repr=False)
    reach: float | None = field(default=None, repr=False)
    arrays: dict[str, "Result"] = field(default_factory=dict, repr=False)
    """The sensor arrays of a simulated site, by name."""
