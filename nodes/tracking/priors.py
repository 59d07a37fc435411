"""How large the calibration errors are, learned from the same evidence as the errors themselves.

Each group of parameters has an unknown spread, which may well be zero. So calibrated sensors lose
nothing to calibration, and one odd sensor does not loosen the rest.
"""

from typing import NamedTuple

import numpy as np

from nodes.messages import Floats


class Spread(NamedTuple):
    """The variances that a group may have, as multiples of its usual one, and their odds."""

    multiples: Floats
    odds: Floats
    oddity: Floats = np.array([1.0, 10.0, 300.0])
    """One member's variance over its group's: a heavy tail."""
    oddity_odds: Floats = np.array([0.9, 0.08, 0.02])


_DECADES = 10.0 ** np.arange(-2.0, 9.0)
OWN_OFFSETS = Spread(np.r_[0.0, _DECADES], np.r_[2.0, np.minimum(1.0, _DECADES**-1.2)])
"""Their usual variance is that of the noise, which is the only scale that an array has."""
OWN_GAINS = Spread(np.array([0.0, 0.1, 1.0, 10.0]), np.array([2.0, 1.0, 1.0, 0.02]))
SHARED = Spread(np.array([0.0, 1.0, 100.0]), np.array([1.0, 1.0, 1e-3]), np.ones(1), np.ones(1))


def learn_variances(mean: Floats, variance: Floats, usual: float, spread: Spread) -> Floats:
    """The prior variance of each parameter in a group, given the data.

    `mean` and `variance` (n) are what the data say of each when its own prior is taken away.
    """
    candidates = usual * spread.multiples[:, None] * spread.oddity  # groups × oddities
    total = candidates + variance[:, None, None]
    log_density = -0.5 * (np.log(total) + (mean * mean)[:, None, None] / total)
    log_density -= log_density.max(axis=(1, 2), keepdims=True)
    density = spread.oddity_odds * np.exp(log_density) + 1e-300
    marginal = density.sum(axis=2)
    log_group = np.log(marginal).sum(axis=0) + np.log(spread.odds)
    posterior = density * (np.exp(log_group - log_group.max()) / marginal)[:, :, None]
    # The Gaussian prior that shrinks a parameter as much as this mixture of priors does.
    lost = posterior / total
    return np.asarray((lost * candidates).sum(axis=(1, 2)) / lost.sum(axis=(1, 2)))


def chance_of_flaws(information: Floats, evidence: Floats, usual: Floats) -> float:
    """The chance that the sensors have errors of the usual size, against none, at even odds."""
    root = np.sqrt(usual)
    inner, scaled = np.eye(len(root)) + root[:, None] * information * root, root * evidence
    log_odds = 0.5 * (scaled @ np.linalg.solve(inner, scaled) - np.linalg.slogdet(inner)[1])
    return float(0.5 + 0.5 * np.tanh(0.5 * log_odds))
