"""Posterior moments on a grid that is halved, wherever there may be mass, until it is fine enough.

Shares use one grid together, so that h is found once for all of them.
"""

import math
from itertools import product

import numpy as np
from numpy.typing import NDArray

from nodes.jit import kernel, step
from nodes.messages import Floats
from nodes.posterior.shares import Moments, Shares

Mask = NDArray[np.bool_]

FIRST_CELLS = 2304  # 48² or about 13³
FINE_ENOUGH = 1.6  # cell side in standard deviations: the midpoint rule errs by under 0.001 of one
NEGLIGIBLE = 14.0  # a cell whose density is under e⁻¹⁴ of the peak's is dropped
NARROWEST = 1e-3  # of a cell: no posterior is reported as narrower
MAX_CELLS = 2**18  # of one share; a thin shell in 3-D would take any number
BLOCK = 2**19  # shares × cells at once: many shares split the cost of a grid


def quadrature(shares: Shares) -> Moments:
    """The diagnostic is the final side of a cell, in standard deviations."""
    low, high = shares.box[:, : shares.dims]
    count = round(FIRST_CELLS ** (1 / shares.dims))
    side = (high - low) / count
    cells = low + side * (np.indices([count] * shares.dims).reshape(shares.dims, -1).T + 0.5)
    return _integrate(shares, cells, side)


def _integrate(shares: Shares, cells: Floats, side: Floats) -> Moments:
    h, gradients = shares.predict(cells)
    change = np.square(gradients) @ np.square(side)  # of each h across each cell, squared
    grid = tuple(map(np.ascontiguousarray, (cells, h.T, change.T)))
    moments = Moments.empty(shares)
    rows = max(1, BLOCK // len(cells))
    for start in range(0, len(shares), rows):
        block = np.arange(start, min(start + rows, len(shares)))
        readings = shares.values[block], shares.precisions[block]
        mean, covariance, coarseness, wanted = _weigh(*grid, *map(np.ascontiguousarray, readings))
        moments.put(block, mean, covariance + np.diag(np.square(side * NARROWEST)), coarseness)

        if (coarse := coarseness > FINE_ENOUGH).any():
            block, wanted = block[coarse], wanted[coarse]
            for group in _groups(wanted):
                finer = _halve(cells[wanted[group].any(axis=0)], side)
                moments.put(block[group], *_integrate(shares[block[group]], finer, side / 2))
    return moments


@kernel
def _weigh(
    cells: Floats, h: Floats, change: Floats, values: Floats, precisions: Floats
) -> tuple[Floats, Floats, Floats, Mask]:
    """The moments and coarseness of L shares (L×M) on a grid (M×P), and the cells to halve."""
    count, (size, dims) = len(values), cells.shape
    mean, covariance = np.zeros((count, dims)), np.zeros((count, dims, dims))
    coarseness, wanted = np.empty(count), np.empty((count, size), np.bool_)
    cost, fall = np.empty(size), np.empty(size)
    for i in range(count):
        best = _costs(h, change, values[i], precisions[i], cost, fall)
        coarseness[i] = _moments(cells, cost, fall, best, mean[i], covariance[i])
        if coarseness[i] > FINE_ENOUGH:
            _may_hold_mass(cost, fall, cost[best], dims, wanted[i])
    return mean, covariance, coarseness, wanted


@step
def _costs(
    h: Floats, change: Floats, values: Floats, precisions: Floats, cost: Floats, fall: Floats
) -> int:
    """Each cell's cost, and the square of how far √(2·cost) can fall across it. Gives the best."""
    cost[:] = fall[:] = 0.0
    for m in range(len(values)):
        value, precision = values[m], precisions[m]
        if precision > 0:
            for p in range(len(cost)):
                cost[p] += 0.5 * precision * (value - h[m, p]) * (value - h[m, p])
                fall[p] += precision * change[m, p]
    best, least = 0, math.inf
    for p in range(len(cost)):
        if cost[p] < least:
            best, least = p, cost[p]
    return best


@step
def _moments(
    cells: Floats, cost: Floats, fall: Floats, best: int, mean: Floats, covariance: Floats
) -> float:
    """Sums about the best cell, since squares of far coordinates would cancel. Gives RMS fall."""
    dims, least = len(mean), cost[best]
    total = steepness = 0.0
    for p in range(len(cost)):
        if cost[p] < least + 2 * NEGLIGIBLE:
            mass = math.exp(least - cost[p])
            total, steepness = total + mass, steepness + mass * fall[p]
            for a in range(dims):
                moment = mass * (cells[p, a] - cells[best, a])
                mean[a] += moment
                for b in range(dims):
                    covariance[a, b] += moment * (cells[p, b] - cells[best, b])
    for a in range(dims):
        for b in range(a + 1):
            central = (covariance[a, b] - mean[a] * mean[b] / total) / total
            covariance[a, b] = covariance[b, a] = central
    for a in range(dims):
        mean[a] = cells[best, a] + mean[a] / total
    return math.sqrt(steepness / total)


@step
def _may_hold_mass(cost: Floats, fall: Floats, least: float, dims: int, wanted: Mask) -> None:
    """Which cells may come near the least cost, somewhere within them."""
    near = math.sqrt(2 * (least + NEGLIGIBLE))
    for p in range(len(cost)):
        wanted[p] = math.sqrt(2 * cost[p]) - 0.5 * math.sqrt(dims * fall[p]) < near


def _groups(wanted: Mask, first: int = 0) -> list[slice]:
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
