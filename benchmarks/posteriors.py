"""The partial estimators' methods beside SciPy's `least_squares`, on the paper's RSSI set-up.

Run `python benchmarks/posteriors.py`. Times are CPU time on one core, the best of three.
"""

from functools import partial

import one_core  # noqa: F401  # isort: skip

import numpy as np
from measuring import best_time
from scipy.optimize import least_squares

from nodes import Anchors, Settings
from nodes.posterior import Posterior
from simnet.sim.world.fleet import DEFAULT_POSITIONS

PLACES = np.array(DEFAULT_POSITIONS, float)
VARIANCES = np.repeat([25.0, 400.0], 3)
READINGS = 10  # of each sensor, in each partial
PARTIALS = {"laplace": 10_000, "quadrature": 2000, "importance": 20, "mcmc": 4}


def rssi(point):
    return -20 * np.log(np.sum((point - PLACES) ** 2, axis=1))


def peer(shares):
    for share in shares:
        least_squares(lambda x, y=share: (y - rssi(x)) / VARIANCES**0.5, (0, 0), method="lm")


def main():
    noise = np.random.default_rng(0).standard_normal((max(PARTIALS.values()), 6))
    shares = rssi(np.array([3.5, 3.5])) + noise * np.sqrt(VARIANCES / READINGS)
    theirs = best_time(partial(peer, shares[:200]))[0] / 200
    print(f"{'least_squares':14}{1e6 * theirs:10,.1f} µs a partial")
    for method, count in PARTIALS.items():
        posterior = Posterior(
            Settings(model="rssi", posterior=method), Anchors((*"ABCDEF",), PLACES)
        )
        work = partial(
            posterior.estimate, shares[:count], READINGS, VARIANCES, gains=4 * np.log(10)
        )
        ours = best_time(work)[0] / count
        print(f"{method:14}{1e6 * ours:10,.1f} µs a partial, {theirs / ours:.3g}× the peer's speed")


if __name__ == "__main__":
    main()
