"""A partial estimator's own estimate: the posterior of the state, given only its share."""

from nodes.posterior.methods import OwnEstimates, Posterior, diagnose

__all__ = ["OwnEstimates", "Posterior", "diagnose"]
