"""What the nodes tell each other. Messages are columns, so one call serves a row or a million.

Sensors and targets are small integers that index the message's own tuples of names.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int32]
Progress = Callable[[float], None]
"""Is told the share of some long work that is done."""

DEFAULT_TARGET = "default"


@dataclass(frozen=True, slots=True)
class Readings:
    """Raw readings, in any order."""

    time: Floats
    target: Codes
    sensor: Codes
    value: Floats
    targets: tuple[str, ...]
    sensors: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Summaries:
    """Each sensor's readings projected on a temporal basis, one coefficient a row.

    A row acts as one reading at `time` whose noise variance is the sensor's over `count`. With one
    reading a bin it is that reading, with a count of 1 and nothing left over. Rows are ordered by
    time, then target name, sensor name and value. Those of one time and target form an epoch.
    """

    time: Floats
    target: Codes
    sensor: Codes
    value: Floats
    count: Floats
    scatter: Floats
    """The row's share of the energy outside the basis, which feeds Q₀."""
    spare: Floats
    """The degrees of freedom of `scatter`: the row's share of N − D."""
    targets: tuple[str, ...]
    sensors: tuple[str, ...]


class Status(IntEnum):
    """How far an estimate is pinned down."""

    OK = 0
    AMBIGUOUS = 1
    UNDERDETERMINED = 2


@dataclass(frozen=True, slots=True)
class Residuals:
    """How each summary row fitted, in the sensor's own unit."""

    time: Floats
    sensor: Codes
    residual: Floats
    weight: Floats
    """The precision that the row was given: 1 / variance, after every discount."""
    sensors: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Estimates:
    """One row for each epoch, in time order. d is 1 for an array, else that of the anchors."""

    time: Floats
    target: Codes
    mean: Floats
    """Rows × d."""
    covariance: Floats
    """Rows × d × d. Zero along a known height, and NaN while it cannot be known."""
    velocity: Floats
    """Rows × d."""
    status: NDArray[np.int8]
    targets: tuple[str, ...]
    residuals: Residuals


Health = Literal["ok", "noisy", "spiky", "blocked", "drifting", "stuck", "twin", "silent"]


class SensorReport(Struct, frozen=True):
    """What has been learned of one sensor: reading = gain · h + offset + noise."""

    noise_std: float | None
    weight: float
    """Its share of the total precision now."""
    offset: float
    gain: float
    status: Health
    reason: str
    """Why it is trusted or not, in a few plain words."""


class Counts(Struct):
    """What became of the readings. Each is counted once, so these add up to those received."""

    used: int = 0
    outlier: int = 0
    late: int = 0
    duplicate: int = 0
    invalid: int = 0


@dataclass(frozen=True, slots=True)
class PartialEstimates:
    """An estimator's own estimates, each from its share of one target's readings in one window."""

    time: Floats
    """That of the share's last row."""
    target: Codes
    mean: Floats
    """Rows × d. With a `height` for all targets, d is 2."""
    covariance: Floats
    targets: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Partial:
    """All that one estimator has to say of the times from `since` up to, but not at, `until`.

    The spans of a run join end to end, and its counts are running totals, so the fusion node can
    put up with partials that are lost, repeated or out of order.
    """

    node: str
    run: float
    """Changes when the estimator starts afresh, or its sensors' clocks go back."""
    since: float
    until: float
    summaries: Summaries
    own: PartialEstimates | None
    counts: Counts
    """Here, `used` counts the readings that were summarised."""
    missing: int
    """Messages that never arrived, going by their `seq`."""
    idle: bool
    """Whether the estimator neither holds nor expects any reading."""
    notes: tuple[str, ...]
