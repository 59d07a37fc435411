"""Posterior moments by importance sampling, with deterministic-mixture weights."""

import numpy as np

from nodes.messages import Floats
from nodes.posterior.laplace import Modes
from nodes.posterior.shares import Moments, Shares

FREEDOM = 4  # of the Student-t proposals, whose tails must be heavier than the posterior's
UNIFORM_SHARE = 0.25  # drawn from the whole box, which bounds the weights whatever was missed


def importance(shares: Shares, modes: Modes, samples: int) -> Moments:
    """The diagnostic is the effective sample size, 1 / Σw²."""
    moments = Moments.empty(shares)
    for i in range(len(shares)):
        share = shares[i]
        points, proposed = _propose(share, modes.point[i], modes.covariance[i], samples)
        h, _ = share.predict(points)
        log_weights = -0.5 * np.square(share.values - h) @ share.precisions[0] - np.log(proposed)
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        size = 1 / (weights @ weights)
        # The second term keeps a posterior that one sample dominates from looking certain.
        covariance = np.cov(points.T, aweights=weights, ddof=0)
        covariance += modes.covariance[i, modes.cost[i].argmin()] / size
        moments.put(i, weights @ points, covariance, size)
    return moments


def _propose(
    share: Shares, centres: Floats, covariances: Floats, samples: int
) -> tuple[Floats, Floats]:
    """Points inside the box, from a t at each mode and a uniform, with the mixture's density."""
    from scipy.stats import multivariate_t  # slow to import, and only this method needs it

    random = share.generator()
    low, high = share.box[:, : share.dims]
    each = int(samples * (1 - UNIFORM_SHARE)) // len(centres)
    rest = samples - each * len(centres)
    parts = [
        multivariate_t(centre, covariance, df=FREEDOM, allow_singular=True)
        for centre, covariance in zip(centres, covariances, strict=True)
    ]
    points = np.vstack(
        [random.uniform(low, high, (rest, share.dims))]
        + [part.rvs(each, random_state=random) for part in parts]
    )
    points = points[np.all((low <= points) & (points <= high), axis=1)]
    return points, rest / np.prod(high - low) + each * sum(part.pdf(points) for part in parts)
