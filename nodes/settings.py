"""What a user may tell the nodes. Nothing here is required: the defaults learn it."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

Positive = Annotated[float, Meta(gt=0)]
NonNegative = Annotated[float, Meta(ge=0)]


@dataclass(frozen=True)
class Anchors:
    """Where the sensors are: M names, and positions of shape M×2 or M×3 in metres."""

    names: tuple[str, ...]
    positions: NDArray[np.float64]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The settings of one pipeline, shared by its partial estimators and its fusion node."""

    model: str = "range"
    """`array`, `range`, `rssi`, or a user's own as `file.py:Name`."""

    # What is known of the targets.
    height: float | None = None
    """The z of every target. With it, a site whose anchors have a z is solved in x and y only."""
    heights: dict[str, float] = {}
    """The z of single targets, by name."""
    bounds: tuple[tuple[float, ...], tuple[float, ...]] | None = None
    """The lowest and highest corner of a box that no target leaves."""
    motion: Literal["auto", "static"] | Positive = "auto"
    """Learned, none at all, or the density of white acceleration in unit²/s³."""

    # What is known of the sensors.
    calibration: Literal["auto", "none"] = "auto"
    path_loss: tuple[float, Positive] | None = None
    """RSSI at 1 m in dBm, and the path-loss exponent."""
    reference: str | None = None
    """A sensor that is taken to have no offset and unit gain."""
    noise: dict[str, Positive] | Positive = {}
    """Known standard deviations: by sensor, or one for all."""
    offsets: dict[str, float] = {}
    gains: dict[str, Positive] = {}
    memory: Annotated[float, Meta(ge=10)] = 400.0
    """How many of a sensor's readings Q₀ and Q₁ remember. `inf` forgets nothing."""

    # Windows and their summaries.
    window: Positive = 0.1
    """Seconds. With one reading a bin it only sets how often estimates are released."""
    lateness: NonNegative = 0.05
    """Seconds that a window waits for readings still under way."""
    basis: Literal["bins", "polynomial", "cosine"] = "bins"
    coefficients: Annotated[int, Meta(ge=1)] | None = None
    """D, for each sensor and window. None keeps every reading, so that α = 1."""

    # The papers' choices.
    weighting: Literal["running", "exact"] = "running"
    """Apply R to each residual as it comes, or anew to all of Q₁ (static targets, full arrays)."""
    beta: NonNegative | None = None
    """The β of exact weighting as published. None is the corrected, scale-free rule."""
    rule: str = "refined"
    """`refined`, a rule of `combine`, or a user's own as `file.py:Name`."""
    posterior: Literal["laplace", "quadrature", "mcmc", "importance"] = "laplace"
    """How a partial estimator finds its own estimate."""
    chains: Annotated[int, Meta(ge=2, le=1000)] = 100
    steps: Annotated[int, Meta(ge=10, le=50_000)] = 5000
    """The size of `mcmc`, for each partial estimate. The defaults are the paper's."""
    samples: Annotated[int, Meta(ge=100, le=1_000_000)] = 20_000
    """The size of `importance`, for each partial estimate."""

    def height_of(self, target: str) -> float | None:
        return self.heights.get(target, self.height)

    @property
    def whole_windows(self) -> bool:
        """Whether results depend on the windows, so that none may be released in parts."""
        return self.coefficients is not None or self.weighting == "exact" or self.rule != "refined"
