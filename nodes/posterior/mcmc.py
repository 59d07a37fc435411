"""Posterior moments from parallel Metropolis chains."""

import math

import numpy as np

from nodes.jit import kernel
from nodes.messages import Floats
from nodes.models.base import Measure
from nodes.posterior.laplace import Modes
from nodes.posterior.shares import Moments, Shares

BURN_IN = 0.1  # the share of each chain that is dropped; chains start near a mode
START_SPREAD = 3.0  # starts are wider than the posterior, or R-hat could not see a failure
STRIDES = (0.5, 1.0, 1.7, 1.7, 1.7, 3.0, 6.0)  # in s.d. of the highest mode; 1.7 suits a Gaussian
LEAP_EVERY = 8  # steps between attempts to leap from one mode to another


def mcmc(shares: Shares, modes: Modes, chains: int, steps: int) -> Moments:
    """The diagnostic is split R-hat, which is near 1 when the chains agree."""
    moments = Moments.empty(shares)
    for i in range(len(shares)):
        shape = np.linalg.cholesky(modes.covariance[i, modes.cost[i].argmin()])
        draws = _sample(shares[i], modes.point[i], shape, chains, steps)
        kept = draws[:, :, int(BURN_IN * steps) :]
        pooled = kept.reshape(shares.dims, -1)
        # The small term stands in for the spread of chains that never moved.
        covariance = np.cov(pooled) + shape @ shape.T / pooled.shape[1]
        moments.put(i, pooled.mean(axis=1), covariance, split_rhat(kept))
    return moments


def split_rhat(draws: Floats) -> float:
    """Gelman and Rubin's statistic over half chains: the worst of d × chains × steps draws."""
    length = draws.shape[2] // 2
    halves = draws[:, :, : 2 * length].reshape(len(draws), -1, length)
    within = halves.var(axis=2, ddof=1).mean(axis=1)
    between = halves.mean(axis=2).var(axis=1, ddof=1)
    return float(np.sqrt(1 - 1 / length + np.max(between / np.maximum(within, 1e-30))))


def _sample(share: Shares, modes: Floats, shape: Floats, chains: int, steps: int) -> Floats:
    """Draws of shape d × chains × steps. Moves are symmetric, and so can all be drawn first."""
    random, dims = share.generator(), share.dims
    starts = np.tile(share.box[0], (chains, 1))
    starts[:, :dims] = modes[np.arange(chains) % len(modes)]
    starts[:, :dims] += START_SPREAD * random.standard_normal((chains, dims)) @ shape.T

    moves = (shape @ random.standard_normal((dims, chains * steps))).reshape(dims, chains, steps)
    moves *= np.resize(STRIDES, steps)
    leaps = moves[:, :, ::LEAP_EVERY]
    origin, destination = random.integers(len(modes), size=(2, *leaps.shape[1:]))
    leaps += modes.T[:, destination] - modes.T[:, origin]

    _walk(
        share.model.compiled,
        np.column_stack([share.positions, share.values[0], share.precisions[0]]),
        share.box,
        np.clip(starts, share.box[0], share.box[1]),
        random.standard_exponential((chains, steps)),
        moves,
    )
    return moves


@kernel
def _walk(
    measure: Measure, heard: Floats, box: Floats, starts: Floats, slack: Floats, moves: Floats
) -> None:
    """Take each move that raises the cost by less than its slack, and leave the draw there."""
    solid = len(moves) == 3
    for chain in range(len(starts)):
        x, y, z = starts[chain, 0], starts[chain, 1], starts[chain, 2]
        cost = math.inf
        for t in range(slack.shape[1]):
            a, b = x + moves[0, chain, t], y + moves[1, chain, t]
            c = z + moves[2, chain, t] if solid else z
            inside = box[0, 0] <= a <= box[1, 0] and box[0, 1] <= b <= box[1, 1]
            if inside and box[0, 2] <= c <= box[1, 2]:
                trial, limit = 0.0, cost + slack[chain, t]
                for m in range(len(heard)):
                    e = heard[m, 3] - measure(a - heard[m, 0], b - heard[m, 1], c - heard[m, 2])[0]
                    trial += 0.5 * heard[m, 4] * e * e
                    if trial > limit:
                        break
                if trial <= limit:
                    x, y, z, cost = a, b, c, trial
            moves[0, chain, t], moves[1, chain, t] = x, y
            if solid:
                moves[2, chain, t] = z
