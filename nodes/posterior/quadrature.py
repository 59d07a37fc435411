"""Posterior moments on a grid that is halved, wherever there may be mass, until it is fine enough.

Shares use one grid together, so their costs are a single matrix product.
"""

from itertools import product

import numpy as np

from nodes.messages import Floats
from nodes.posterior.shares import Moments, Shares

FIRST_CELLS = 2304  # 48² or about 13³
FINE_ENOUGH = 1.6  # cell side in standard deviations: the midpoint rule errs by under 0.001 of one
NEGLIGIBLE = 14.0  # a cell whose density is under e⁻¹⁴ of the peak's is dropped
MAX_CELLS = 2**18  # of one share; a thin shell in 3-D would take any number
BLOCK = 2**19  # shares × cells at once: many shares split the cost of a grid, in a few megabytes


def quadrature(shares: Shares) -> Moments:
    """The diagnostic is the final side of a cell, in standard deviations."""
    low, high = shares.box[:, : shares.dims]
    count = round(FIRST_CELLS ** (1 / shares.dims))
    side = (high - low) / count
    cells = low + side * (np.indices([count] * shares.dims).reshape(shares.dims, -1).T + 0.5)
    return _integrate(shares, cells, side)


def _integrate(shares: Shares, cells: Floats, side: Floats) -> Moments:
    h, gradients = shares.predict(cells)
    terms = np.hstack([h, -0.5 * h * h]).T
    change = np.square(gradients) @ np.square(side)  # of each h across each cell, squared
    moments = Moments.empty(shares)
    rows = max(1, BLOCK // len(cells))
    for start in range(0, len(shares), rows):
        block = np.arange(start, min(start + rows, len(shares)))
        values, precisions = shares.values[block], shares.precisions[block]
        fit = np.hstack([precisions * values, precisions]) @ terms  # a constant less the cost
        peak = fit.max(axis=1, keepdims=True)
        fit -= peak
        mass = np.exp(np.maximum(fit, -50.0))  # exp is slow where it underflows
        mass /= mass.sum(axis=1, keepdims=True)
        coarseness = np.sqrt(np.sum(precisions * (mass @ change), axis=1))
        moments.put(block, *_weigh(cells, side, mass), coarseness)

        coarse = coarseness > FINE_ENOUGH
        if coarse.any():
            least = 0.5 * np.sum(precisions * values**2, axis=1, keepdims=True) - peak
            wanted = _may_hold_mass((least - fit)[coarse], precisions[coarse] @ change.T, len(side))
            for group in _groups(wanted):
                finer = _halve(cells[wanted[group].any(axis=0)], side)
                which = block[coarse][group]
                moments.put(which, *_integrate(shares[which], finer, side / 2))
    return moments


def _weigh(cells: Floats, side: Floats, mass: Floats) -> tuple[Floats, Floats]:
    """Means and covariances. No posterior is reported as much narrower than a cell."""
    origin = cells[mass[0].argmax()]  # squares of far coordinates would cancel
    local = cells - origin
    mean = mass @ local
    squares = mass @ (local[:, :, None] * local[:, None]).reshape(len(cells), -1)
    covariance = squares.reshape(-1, len(side), len(side)) - mean[:, :, None] * mean[:, None]
    return origin + mean, covariance + np.diag(np.square(side * 1e-3))


def _may_hold_mass(cost: Floats, change: Floats, dims: int) -> np.ndarray:
    """Which cells may come near the least cost, given how fast the norm √(2·cost) can fall."""
    lowest = np.sqrt(2 * np.maximum(cost, 0)) - 0.5 * np.sqrt(dims * change)
    return np.asarray(lowest < np.sqrt(2 * (cost.min(axis=1, keepdims=True) + NEGLIGIBLE)))


def _groups(wanted: np.ndarray, first: int = 0) -> list[slice]:
    """Runs of shares that want much the same cells, leaving out any that wants too many."""
    union = np.count_nonzero(wanted.any(axis=0))
    if len(wanted) == 1:
        return [slice(first, first + 1)] if union <= MAX_CELLS // 4 else []
    if union <= FIRST_CELLS:
        return [slice(first, first + len(wanted))]
    half = len(wanted) // 2
    return _groups(wanted[:half], first) + _groups(wanted[half:], first + half)


def _halve(cells: Floats, side: Floats) -> Floats:
    corners = np.array(list(product((-0.25, 0.25), repeat=len(side))))
    return np.reshape(cells[:, None] + corners * side, (-1, len(side)))
