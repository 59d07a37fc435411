"""Linear fusion of partial estimates, after Luengo, Martino, Elvira and Bugallo.

Each of the paper's rules is a function of sums over the partials. So one definition serves a single
call, many windows at once, and a static target's whole history in constant memory.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nodes.errors import InputError
from nodes.messages import Floats

Gaussian = tuple[Floats, Floats]
"""Means …×d and covariances …×d×d."""
Terms = tuple[Floats, ...]


class LinearRule(NamedTuple):
    terms: Callable[[Floats, Floats], Terms]
    """From L means and covariances, to what each adds to the sums."""
    result: Callable[..., Gaussian]
    """From K sets of sums, to K fused means and covariances."""


def _diagonal_terms(weight: Floats, x: Floats, c: Floats) -> Terms:
    """For Λ = diag(weight), not yet normalised: Λ, Λx and ΛCΛᵀ (eq. 31 and 34)."""
    return weight, weight * x, weight[:, :, None] * c * weight[:, None, :]


def _diagonal_result(weight: Floats, x: Floats, c: Floats) -> Gaussian:
    return x / weight, c / (weight[:, :, None] * weight[:, None, :])


def _variances(c: Floats) -> Floats:
    return np.diagonal(c, axis1=1, axis2=2)


def _ewf_terms(x: Floats, c: Floats) -> Terms:
    """Equal weights."""
    return _diagonal_terms(np.ones((len(x), 1)), x, c)


def _scmse_terms(x: Floats, c: Floats) -> Terms:
    """Eq. 45: one weight a partial, the inverse of its trace."""
    return _diagonal_terms(1 / _variances(c).sum(axis=1, keepdims=True), x, c)


def _ilmse_terms(x: Floats, c: Floats) -> Terms:
    """Eq. 48: one weight a partial and coordinate, the inverse of its variance."""
    return _diagonal_terms(1 / _variances(c), x, c)


def _lmse_terms(x: Floats, c: Floats) -> Terms:
    information = np.linalg.inv(c).astype(float, copy=False)
    return information, information @ x[:, :, None]


def _lmse_result(information: Floats, weighted: Floats) -> Gaussian:
    """Eq. 19: the information adds up."""
    covariance = np.linalg.inv(information)
    return (covariance @ weighted)[:, :, 0], (covariance + covariance.mT) / 2


def _isotropic_terms(x: Floats, c: Floats) -> Terms:
    p = 1 / _variances(c)
    return p, np.einsum("li,la->lia", p, x), np.einsum("li,lj,lab->lijab", p, p, c)


def _isotropic_result(p: Floats, x: Floats, c: Floats) -> Gaussian:
    """Eq. 29: one weight a partial, the mean of its ILMSE weights."""
    share = 1 / (p * p.shape[1])
    return np.einsum("ki,kia->ka", share, x), np.einsum("ki,kj,kijab->kab", share, share, c)


def _average_result(*sums: Floats) -> Gaussian:
    """Halfway between EWF and LMSE. The covariance between those two is LMSE's own."""
    (equal, equal_cov), (best, best_cov) = _diagonal_result(*sums[:3]), _lmse_result(*sums[3:])
    return (equal + best) / 2, (equal_cov + 3 * best_cov) / 4


LINEAR = {
    "ewf": LinearRule(_ewf_terms, _diagonal_result),
    "scmse": LinearRule(_scmse_terms, _diagonal_result),
    "ilmse": LinearRule(_ilmse_terms, _diagonal_result),
    "lmse": LinearRule(_lmse_terms, _lmse_result),
    "isotropic": LinearRule(_isotropic_terms, _isotropic_result),
    "average": LinearRule(lambda x, c: _ewf_terms(x, c) + _lmse_terms(x, c), _average_result),
}
RULES = (*LINEAR, "ci")


def intersect(means: Floats, covariances: Floats) -> Gaussian:
    """Covariance intersection (Julier and Uhlmann), with the weights that give the least trace.

    It holds whatever the partials' errors have in common.
    """
    information, weighted = _lmse_terms(means, covariances)
    weights = _least_trace(information)
    mean, covariance = _lmse_result(
        *(np.tensordot(weights, t, 1)[None] for t in (information, weighted))
    )
    return mean[0], covariance[0]


def _least_trace(information: Floats) -> Floats:
    """Few partials get any weight, so solve for the best so far, and add the next most useful."""
    from scipy.optimize import minimize  # slow to import, and only this rule needs it

    def cost(weights: Floats, parts: Floats) -> tuple[float, Floats]:
        covariance = np.linalg.inv(np.tensordot(weights, parts, 1))
        trace = np.trace(covariance)
        return np.log(trace), -np.einsum("ab,lab->l", covariance @ covariance, parts) / trace

    traces = np.trace(np.linalg.inv(information), axis1=1, axis2=2)
    best = traces <= traces.min() * (1 + 1e-12)
    weights = best / best.sum()
    whole = {"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like}
    for _ in range(50):
        use = -cost(weights, information)[1]  # at the optimum, 1 for those with weight
        if use.max() < 1 + 1e-7:
            break
        chosen = np.union1d(np.flatnonzero(weights > 1e-12), [use.argmax()])
        found = minimize(  # type: ignore[call-overload]
            *(cost, weights[chosen], (information[chosen],), "SLSQP", True),
            bounds=[(1e-15, 1)] * len(chosen),
            constraints=whole,
            options={"ftol": 1e-16},
        )
        before, weights = weights, np.zeros(len(weights))
        weights[chosen] = found.x / found.x.sum()
        if np.allclose(before, weights, rtol=0, atol=1e-10):
            break
    return weights  # type: ignore[no-any-return]


def combine(means: ArrayLike, covariances: ArrayLike, rule: str = "lmse") -> Gaussian:
    """Fuse L independent estimates, L×d and L×d×d, into one mean and its covariance."""
    if rule not in RULES:
        raise InputError(f"{rule!r} is not a rule. Use {', '.join(RULES)}.")
    x, c = _checked(means, covariances)
    centre = x[0]  # or far-off coordinates would cost digits
    if rule == "ci":
        mean, covariance = intersect(x - centre, c)
        return centre + mean, covariance
    terms, result = LINEAR[rule]
    mean, covariance = result(*(term.sum(axis=0, keepdims=True) for term in terms(x - centre, c)))
    return centre + mean[0], covariance[0]


def _checked(means: ArrayLike, covariances: ArrayLike) -> Gaussian:
    try:
        x, c = np.asarray(means, float), np.asarray(covariances, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The means and covariances must be arrays of numbers: {error}") from error
    if x.ndim != 2 or not x.size or c.shape != (*x.shape, x.shape[1]):
        raise InputError(f"Give L×d means and L×d×d covariances, not {x.shape} and {c.shape}.")
    if not (np.isfinite(x).all() and np.isfinite(c).all()):
        raise InputError("The means and covariances must be finite.")
    scale = np.sqrt(np.abs(_variances(c)))
    symmetric = np.all(np.abs(c - c.mT) <= 1e-6 * scale[:, :, None] * scale[:, None, :])
    try:
        np.linalg.cholesky(c)
    except np.linalg.LinAlgError:
        symmetric = np.False_
    if not symmetric:
        raise InputError("Each covariance must be symmetric and positive definite.")
    return x, c
