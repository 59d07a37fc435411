"""From pooled readings to posterior moments, by the method that the settings choose."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nodes.errors import InputError
from nodes.messages import Floats
from nodes.models import find_model
from nodes.posterior.importance import importance
from nodes.posterior.laplace import Modes, find_modes, laplace
from nodes.posterior.mcmc import mcmc
from nodes.posterior.quadrature import quadrature
from nodes.posterior.shares import Moments, Shares
from nodes.settings import Anchors, Settings

# Each method's diagnostic: its name in a summary, and which end of its range is the worst.
_DIAGNOSTICS = {
    "quadrature": ("max_cell_size", max),
    "mcmc": ("max_rhat", max),
    "importance": ("min_effective_samples", min),
}


class OwnEstimates(NamedTuple):
    """The estimates of L shares. With a known height, d is 2."""

    mean: Floats
    """L × d."""
    covariance: Floats
    """L × d × d."""
    fixed: NDArray[np.bool_]
    """L: whether the share fixes the state. If not, the moments owe much to the prior's box."""


class Posterior:
    """Partial MMSE estimates (Luengo et al., eq. 10 and 23) under a flat prior on a box."""

    def __init__(self, settings: Settings, anchors: Anchors | None = None) -> None:
        self.settings = settings
        self.partials = 0
        self.worst: float | None = None
        """The worst diagnostic so far, among shares that fix the state."""
        self._model = find_model(settings.model)
        self._anchors = anchors
        if anchors is not None:
            self._positions = np.zeros((len(anchors.names), 3))
            self._positions[:, : anchors.positions.shape[1]] = anchors.positions
            self._box = _prior_box(settings, anchors)

    def estimate(
        self,
        means: ArrayLike,
        counts: ArrayLike,
        variances: ArrayLike,
        offsets: ArrayLike = 0.0,
        gains: ArrayLike = 1.0,
        height: float | None = None,
    ) -> OwnEstimates:
        """Estimate from each of L shares, given as the mean reading of each of M sensors (L×M).

        The rest broadcast to L×M: the number of readings in each mean (zero if none), the variance
        of one reading, and the calibration in reading = gain · h + offset.
        """
        values = np.array(np.subtract(means, offsets) / gains, float, order="C")
        precisions = np.empty_like(values)
        precisions[:] = np.multiply(counts, np.square(gains)) / variances
        unheard = ~(np.isfinite(values + precisions) & (precisions > 0))
        values[unheard] = precisions[unheard] = 0.0
        if self._anchors is None:
            return _weighted_mean(values, precisions)

        box, dims = self._box, self._anchors.positions.shape[1]
        if height is not None and dims == 3:
            box, dims = box.copy(), 2
            box[:, 2] = height
        shares = Shares(self._model, self._positions, values, precisions, box, dims)
        modes = find_modes(shares, descend=self.settings.posterior != "quadrature")
        moments = self._moments(shares, modes)
        self._record(moments.diagnostic[modes.fixed])
        return OwnEstimates(moments.mean, moments.covariance, modes.fixed)

    def _moments(self, shares: Shares, modes: Modes) -> Moments:
        match self.settings.posterior:
            case "laplace":
                return laplace(modes)
            case "quadrature":
                return quadrature(shares)
            case "mcmc":
                return mcmc(shares, modes, self.settings.chains, self.settings.steps)
            case "importance":
                return importance(shares, modes, self.settings.samples)

    def _record(self, diagnostics: Floats) -> None:
        self.partials += len(diagnostics)
        if self.settings.posterior in _DIAGNOSTICS:
            _, worst = _DIAGNOSTICS[self.settings.posterior]
            earlier = [] if self.worst is None else [self.worst]
            self.worst = worst(diagnostics.tolist() + earlier, default=None)


def diagnose(posteriors: Iterable[Posterior]) -> dict[str, Any]:
    """What a summary says of a pipeline's partial estimates. Empty if nothing was integrated."""
    used = [posterior for posterior in posteriors if posterior.worst is not None]
    if not used:
        return {}
    method = used[0].settings.posterior
    name, worst = _DIAGNOSTICS[method]
    return {
        "method": method,
        "partials": sum(posterior.partials for posterior in used),
        name: worst(posterior.worst for posterior in used if posterior.worst is not None),
    }


def _weighted_mean(values: Floats, precisions: Floats) -> OwnEstimates:
    """An array's posterior is Gaussian, so every method has this closed form."""
    total = precisions.sum(axis=1, keepdims=True)
    variance = 1 / np.where(total > 0, total, np.nan)
    mean = variance * np.sum(precisions * values, axis=1, keepdims=True)
    return OwnEstimates(mean, variance[:, :, None], total[:, 0] > 0)


def _prior_box(settings: Settings, anchors: Anchors) -> Floats:
    """The user's bounds, or else the anchors' own box, widened all round by its longest side."""
    dims = anchors.positions.shape[1]
    low, high = anchors.positions.min(axis=0), anchors.positions.max(axis=0)
    margin = np.max(high - low) or 1.0
    box = np.zeros((2, 3))
    box[:, :dims] = low - margin, high + margin
    if settings.bounds is not None:
        for corner, given in zip(box, settings.bounds, strict=True):
            corner[: min(dims, len(given))] = given[:dims]
    if np.any(box[0, :dims] >= box[1, :dims]):
        raise InputError("bounds: give the lowest corner first, below the highest on every axis.")
    return box
