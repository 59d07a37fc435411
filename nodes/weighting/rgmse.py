"""Blind weighting of an array: regularised geometric mean squared error (Lopez and Riba)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dpotrf, dtrtrs
from threadpoolctl import ThreadpoolController

from nodes.errors import InputError
from nodes.limits import LARGEST
from nodes.messages import Floats
from nodes.weighting.moments import Moments

PSEUDO_READINGS = 6.0  # enough to keep good sensors level when 20 samples cannot tell them apart
_FAINT = 0.02  # pseudo-readings that do no more than keep a variance off zero
_LEAD = 1.6  # a sensor with less than this times the precision of the next is no champion
_CLEAR = (2.4, 3.9)  # standard errors by which a champion must lead: of three sensors, of many
_DOUBT = 2.0  # a champion's variance counts only as far as it is this many standard errors
_UNSEEN = 0.1  # of a standard error: the variance of noise that is too small to show

# NumPy and SciPy each bring a BLAS. With threads, each waits milliseconds for the other's to rest.
_BLAS = ThreadpoolController()


@dataclass(frozen=True)
class Fit:
    weights: Floats
    """M: the fusion rule f, which sums to 1."""
    variances: Floats
    """M: each sensor's noise variance, the diagonal of W⁻¹."""
    signal: Floats
    """N: the fused series, projected on the basis (eq. 6)."""


def rgmse(Y: ArrayLike, basis: ArrayLike, beta: float | None = None) -> Fit:
    """Weigh M sensors that read one signal, knowing only that it lies in the span of `basis`.

    `Y` is M × N and `basis` N × D. A number for `beta` runs Algorithm 1 as published, to
    convergence, and 0 is GMSE. The default is a corrected rule that has no scale.
    """
    y, regressors = _checked(Y, basis, beta)
    with _BLAS.limit(limits=1):
        return _fit(y, regressors, beta)


def _fit(y: Floats, regressors: Floats, beta: float | None) -> Fit:
    (sensors, samples), vectors = y.shape, _orthonormal(regressors)
    coefficients = y @ vectors
    moments = Moments.empty(sensors)
    if spare := samples - vectors.shape[1]:
        residual = y - coefficients @ vectors.T
        moments.add_outside(np.einsum("mn,mn->m", residual, residual), spare)
    common = np.sort(coefficients, axis=0)[sensors // 2]
    moments.add_inside("", np.ones((sensors, 1)), coefficients - common)
    # Where nothing can be learned, as of one sensor with α = 1, all that varies counts as noise.
    start = np.full(sensors, float(y[0].var()) or 1.0) if sensors == 1 else np.ones(sensors)
    variances = learn_variances(moments, start, beta)
    weights = variances.min() / variances
    weights /= weights.sum()
    return Fit(weights, variances, vectors @ (weights @ coefficients))


def learn_variances(moments: Moments, start: Floats, beta: float | None) -> Floats:
    """RGMSE from the last variances."""
    if beta is not None:
        return moments.solve(start, beta=beta)
    variances = moments.solve(start, pseudo=PSEUDO_READINGS)
    heard = moments.count > 0
    ranked = np.sort(variances[heard])
    if len(ranked) > 1 and ranked[1] > _LEAD * ranked[0]:
        free = moments.solve(variances, pseudo=_FAINT)
        if (least := _champion(moments, np.sort(free[heard]), int(free[heard].argmin()))) > 0:
            free[free == free[heard].min()] = least
            return free
    return variances


def _champion(moments: Moments, ranked: Floats, best: int) -> float:
    """The best sensor's variance if it is clearly far below the rest, and otherwise zero.

    Pseudo-readings would then do harm. So would the raw estimate, since the noise of such a sensor
    drowns in that of the others: it is shrunk towards zero, by Breiman's garrote.
    """
    first, second = ranked[:2].tolist()
    # With a Jacobian, Q₁ says less than the hat would claim, so only Q₀ is counted.
    columns = sum(p.columns for p in moments.panels.values() if p.jacobian.shape[1] == 1)
    rest = 1 / float(np.sum(1 / ranked[2:])) if len(ranked) > 2 else math.inf
    spare = float(moments.spare[moments.count > 0][best])

    def error(own: float, rival: float) -> float:
        """The standard error of `own`, from Q₁ by the three-cornered hat and from Q₀."""
        information = columns / ((1 + rival / own) * (1 + rest / own) + 1) + spare / 2
        return own / math.sqrt(information) if information else math.inf

    tie = (first + second) / 2
    if second - first < np.interp(len(ranked), (3, 6), _CLEAR) * error(tie, tie):
        return 0.0
    doubt = error(first, second)
    return max(first * (1 - (_DOUBT * doubt / first) ** 2), min(first, _UNSEEN * doubt))


def _orthonormal(basis: Floats) -> Floats:
    """Orthonormal columns with the same span, so that P₁ is their outer product."""
    factor, failed = dpotrf(basis.T @ basis)
    if not failed:
        vectors: Floats = dtrtrs(factor, basis.T, trans=1)[0].T
        probe = np.cos(np.arange(basis.shape[1]))
        if np.abs(vectors.T @ (vectors @ probe) - probe).max() < 1e-11:
            return vectors
    # Cholesky is many times quicker, but squares the condition number.
    vectors, values, _ = np.linalg.svd(basis, full_matrices=False)
    return vectors[:, values > values[0] * 1e-15]


def _checked(Y: ArrayLike, basis: ArrayLike, beta: float | None) -> tuple[Floats, Floats]:
    try:
        y, regressors = np.asarray(Y, float), np.asarray(basis, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Y and the basis must be arrays of numbers: {error}") from error
    shapes = y.ndim == regressors.ndim == 2 and y.size and regressors.size
    if not (shapes and y.shape[1] == len(regressors) >= regressors.shape[1]):
        raise InputError(
            f"Y must be M×N and the basis N×D with D ≤ N, not {y.shape} and {regressors.shape}."
        )
    if not (np.abs(y).max() < LARGEST and 0 < np.abs(regressors).max() < LARGEST**4):
        raise InputError("Y and the basis must be finite. For gaps in readings, use simnet.fuse.")
    if beta is not None and not 0 <= beta < math.inf:
        raise InputError(f"beta must be zero or more, or None for the default, not {beta}.")
    return y, regressors
