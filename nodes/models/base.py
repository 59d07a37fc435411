"""The one shape of every sensor model: reading = gain · h(target − sensor) + offset + noise."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numba
import numpy as np

from nodes.jit import callback, kernel
from nodes.messages import Floats

Measure = Callable[[float, float, float], tuple[float, float, float, float]]
"""From the target's x, y, z relative to the sensor, to h and its three derivatives."""

_SIGNATURE = numba.types.UniTuple(numba.float64, 4)(numba.float64, numba.float64, numba.float64)


@dataclass(frozen=True)
class SensorModel:
    """A kind of sensor: its h, and what is plausible of such sensors before any reading.

    The spreads are standard deviations of priors, and zero fixes a value.
    """

    measure: Measure
    """Plain arithmetic that Numba can compile."""
    unit: str = ""
    spatial: bool = True
    """Whether the state is a position among anchors, rather than a signal."""
    noise: float = 0.0
    """A typical noise level, which the first few readings overrule. Zero if there is none."""
    offset: float = 0.0
    gain: float = 1.0
    offset_spread: float = 0.0
    """Of the offset that all sensors share."""
    gain_spread: float = 0.0
    """Of the gain that all sensors share."""
    own_gain_spread: float = 0.0
    """Of one sensor's gain about the shared one."""
    level_spread: float = 0.0
    """Of the offset that a target adds to all its readings."""
    roaming: float = 30.0
    """How far from its sensors a target may be, in sizes of the site."""
    blocked_sign: int = 0
    """Which way an obstacle moves a reading: +1, −1, or 0 for neither."""

    @cached_property
    def compiled(self) -> Any:
        """`measure` in the form that kernels take."""
        return callback(self.measure, _SIGNATURE)

    def evaluate(self, relative: Floats) -> tuple[Floats, Floats]:
        """h (shape …) and its gradient (…×d), at target-minus-sensor vectors of shape …×d."""
        *shape, dims = relative.shape
        padded = np.zeros((relative.size // dims, 3))
        padded[:, :dims] = relative.reshape(-1, dims)
        values, gradients = np.empty(len(padded)), np.empty_like(padded)
        _evaluate(self.compiled, padded, values, gradients)
        return values.reshape(shape), gradients[:, :dims].reshape(relative.shape)


@kernel
def _evaluate(measure: Measure, relative: Floats, values: Floats, gradients: Floats) -> None:
    for i in range(len(relative)):
        values[i], gradients[i, 0], gradients[i, 1], gradients[i, 2] = measure(
            relative[i, 0], relative[i, 1], relative[i, 2]
        )
