"""How close estimates could be: the Fisher information, and the Cramér–Rao bound."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from nodes.messages import Floats

if TYPE_CHECKING:
    from nodes.models import SensorModel

# Information this much weaker than that of the best direction is rounding error.
SINGULAR = 1e-12


def fisher_information(
    model: "SensorModel", anchors: Floats, points: Floats, precision: ArrayLike
) -> Floats:
    """Σ precision · ∇h ∇hᵀ at each point: …×d×d, for anchors M×d and points …×d.

    `precision` (M or …×M) is readings · gain² / variance, and zero for a link that is not heard.
    """
    _, gradients = model.evaluate(points[..., None, :] - anchors)
    weighted = gradients * np.asarray(precision, np.float64)[..., None]
    return np.swapaxes(weighted, -1, -2) @ gradients


def rms_bound(information: Floats) -> Floats:
    """The Cramér–Rao bound on the horizontal error, as an RMS, from information of shape …×d×d.

    It is infinite where x or y is not fixed. For a known height pass `information[..., :2, :2]`.
    """
    strengths, directions = np.linalg.eigh(information)
    horizontal = (directions[..., :2, :] ** 2).sum(axis=-2)
    fixed = strengths > SINGULAR * strengths[..., -1:]
    variances = np.where(horizontal > SINGULAR, np.inf, 0.0)
    np.divide(horizontal, strengths, out=variances, where=fixed)
    return np.asarray(np.sqrt(variances.sum(axis=-1)))
