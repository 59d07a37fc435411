"""How large the calibration errors are, learned from the same evidence as the errors themselves.

Each group of parameters has an unknown spread, which may well be zero. So calibrated sensors lose
nothing to calibration, and one odd sensor does not loosen the rest.
"""

import numpy as np

from nodes.messages import Floats

# A parameter's variance over its group's, and how often that is so: a heavy-tailed prior.
_ODDITY = np.array([1.0, 10.0, 300.0])
_ODDITY_CHANCE = np.array([0.9, 0.08, 0.02])


def learn_variances(
    mean: Floats, variance: Floats, spreads: Floats, chances: Floats, heavy: bool
) -> Floats:
    """The prior variance that each parameter of a group has, given the data.

    `mean` and `variance` (n) are what the data alone say of each. `spreads` (s) are the variances
    that the group may have, with prior `chances` (s).
    """
    oddity, odds = (_ODDITY, _ODDITY_CHANCE) if heavy else (np.ones(1), np.ones(1))
    candidates = spreads[:, None] * oddity  # s × o
    total = candidates + variance[:, None, None]  # n × s × o
    log_density = -0.5 * (np.log(total) + (mean * mean)[:, None, None] / total)
    density = odds * np.exp(log_density - log_density.max(axis=(1, 2), keepdims=True)) + 1e-300
    marginal = density.sum(axis=2)
    log_group = np.log(marginal).sum(axis=0) + np.log(chances)
    group = np.exp(log_group - log_group.max())
    posterior = density * (group / (group.sum() * marginal))[:, :, None]
    # The Gaussian prior that shrinks the parameter as much as this mixture of priors does.
    kept = (posterior * candidates / total).sum(axis=(1, 2))
    lost = (posterior / total).sum(axis=(1, 2))
    return np.asarray(kept / lost)
