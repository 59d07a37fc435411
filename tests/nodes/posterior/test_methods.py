import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares

import simnet
from nodes import Anchors, InputError, Settings
from nodes.posterior import Posterior, diagnose
from nodes.posterior.mcmc import split_rhat

PLACES = np.array([[1, -8], [8, 10], [-15, -7], [-8, 1], [10, 0], [0, 10.0]])
ROOM = np.array([[0, 0, 0.2], [8, 0, 2.8], [8, 6, 0.4], [0, 6, 2.5], [4, -1, 1.5]])
VARIANCES = np.array([25, 25, 25, 400, 400, 400.0])
EXPONENT = 4 * np.log(10)  # of the paper's −20·ln(d²)
BOX = (-32, -32), (36, 36)
METHODS = ["laplace", "quadrature", "mcmc", "importance"]


def posterior(places=PLACES, **settings):
    anchors = Anchors(tuple(map(str, range(len(places)))), np.array(places, float))
    return Posterior(Settings(**{"chains": 20, "steps": 3000} | settings), anchors)


def ranges(point, places=PLACES):
    return np.linalg.norm(np.asarray(point)[..., None, :] - places, axis=-1)


def noisy_rssi(counts, shares, seed=0):
    noise = np.random.default_rng(seed).standard_normal((shares, 6))
    return -40 * np.log(ranges([3.5, 3.5])) + noise * np.sqrt(VARIANCES / np.maximum(counts, 1))


def brute_force(means, counts):
    axis = np.arange(-31.9, 36, 0.2)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    cost = 0.5 * (means + 40 * np.log(ranges(grid))) ** 2 @ (counts / VARIANCES)
    weights = np.exp(cost.min() - cost)
    return np.average(grid, 0, weights), np.cov(grid.T, aweights=weights, ddof=0)


@pytest.mark.parametrize(
    ("method", "tolerance"), [("quadrature", 0.002), ("mcmc", 0.1), ("importance", 0.1)]
)
@pytest.mark.parametrize(
    "counts", [[1] * 6, [2, 2, 2, 0, 0, 0], [0, 0, 0, 2, 2, 2], [10] * 6, [3, 0, 0, 0, 3, 0]]
)
def test_exact_methods_agree_with_a_dense_grid(method, tolerance, counts):
    means = noisy_rssi(counts, 3)
    own = posterior(model="rssi", posterior=method, bounds=BOX).estimate(
        means, counts, VARIANCES, gains=EXPONENT
    )
    for share, mean, covariance in zip(means, own.mean, own.covariance, strict=True):
        exact_mean, exact_covariance = brute_force(share, counts)
        spread = np.sqrt(np.diag(exact_covariance))
        assert np.abs((mean - exact_mean) / spread).max() < tolerance
        misfit = (covariance - exact_covariance) / np.outer(spread, spread)
        assert np.abs(misfit).max() < 2 * tolerance


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("places", "target", "height"),
    [
        (PLACES, [2, 3], None),
        (np.add(PLACES, [5e5, 5e6]), [500_002, 5_000_003], None),
        (ROOM, [2, 3, 1], None),
        (ROOM, [2, 3, 1], 1.0),
    ],
)
def test_precise_ranges_give_the_position_and_the_bound(method, places, target, height):
    offsets, gains = np.linspace(0, 0.4, len(places)), np.linspace(0.9, 1.1, len(places))
    means = gains * ranges(target, places) + offsets
    own = posterior(places, posterior=method).estimate([means], 4, 1e-4, offsets, gains, height)

    dims = len(target) - (height is not None)
    jacobian = ((target - places) * (gains / ranges(target, places))[:, None])[:, :dims]
    bound = np.linalg.inv(4e4 * jacobian.T @ jacobian)
    assert own.fixed.tolist() == [True]
    assert own.mean[0] == pytest.approx(target[:dims], abs=1e-3)
    assert own.covariance[0] == pytest.approx(bound, abs=0.1 * bound.max())


@given(st.integers(0, 10_000))
def test_laplace_finds_the_deepest_mode_beside_anchors_nearly_in_line(seed):
    random = np.random.default_rng(seed)
    places = random.uniform([0, -1], [20, 1], (4, 2))
    target = random.uniform([-3, -6], [23, 6])
    means = ranges(target, places) + random.normal(0, 0.05, 4)
    own = posterior(places, bounds=((-40, -40), (60, 40))).estimate([means], 1, 0.05**2)

    def misfit(point):
        return (ranges(point, places) - means) / 0.05

    deepest = min(least_squares(misfit, target * [1, side]).cost for side in (1, -1))
    assert 0.5 * np.sum(misfit(own.mean[0]) ** 2) < deepest + 0.01
    assert np.linalg.eigvalsh(own.covariance[0]).min() > 0


def test_laplace_admits_to_a_mirror_image_that_fits_nearly_as_well():
    places = np.array([[0, 0], [5, 0.01], [10, 0]])
    own = posterior(places).estimate([ranges([3, 4], places)], 1, 0.1**2)
    assert own.mean[0] == pytest.approx([3, 4], abs=1e-3)
    assert np.sqrt(own.covariance[0, 1, 1]) > 4


@pytest.mark.parametrize("method", METHODS)
def test_shares_that_do_not_fix_the_state_are_marked_and_stay_finite(method):
    places = np.array([[0, 0], [5, 0], [10, 0], [0, 8]])
    counts = np.array([[0, 0, 0, 0], [1, 0, 0, 0], [1, 0, 0, 1], [1, 1, 1, 0], [1, 1, 0, 1]])
    means = np.where(counts, ranges([3, 4], places), np.nan)
    own = posterior(places, posterior=method).estimate(means, counts, 0.1**2)
    assert own.fixed.tolist() == [False, False, False, False, True]
    assert np.isfinite(own.mean).all()
    assert np.linalg.eigvalsh(own.covariance).min() > 0
    assert np.trace(own.covariance[:4], axis1=1, axis2=2).min() > 1


@pytest.mark.parametrize("method", METHODS)
def test_estimates_stay_inside_the_bounds(method):
    own = posterior(posterior=method, bounds=((-5, -5), (1, 9))).estimate([ranges([2, 3])], 1, 0.01)
    best = least_squares(lambda y: ranges([1, y[0]]) - ranges([2, 3]), [3]).x[0]
    assert own.mean[0, 0] <= 1
    assert own.mean[0] == pytest.approx([1, best], abs=0.02)


@pytest.mark.parametrize("method", METHODS)
def test_an_estimate_does_not_depend_on_its_batch(method):
    means = noisy_rssi(5, 3)
    solver = posterior(model="rssi", posterior=method)
    together = solver.estimate(means, 5, VARIANCES, gains=EXPONENT)
    alone = solver.estimate(means[2:], 5, VARIANCES, gains=EXPONENT)
    assert alone.mean[0] == pytest.approx(together.mean[2], abs=1e-4)


def test_an_array_has_the_closed_form():
    own = Posterior(Settings(model="array")).estimate([[1, 4], [0, 0]], [[2, 4], [0, 0]], [1, 4])
    assert own.mean[0] == pytest.approx([2])
    assert own.covariance[0, 0] == pytest.approx([1 / 3])
    assert own.fixed.tolist() == [True, False]


def test_diagnostics_tell_a_long_run_from_a_short_one():
    def diagnosed(**settings):
        solvers = [posterior(model="rssi", **settings) for _ in range(2)]
        for seed, solver in enumerate(solvers):
            solver.estimate(noisy_rssi(10, 2, seed), 10, VARIANCES, gains=EXPONENT)
        return diagnose(solvers)

    assert diagnosed() == {}
    assert diagnosed(posterior="mcmc") == {
        "method": "mcmc",
        "partials": 4,
        "max_rhat": pytest.approx(1, abs=0.02),
    }
    assert diagnosed(posterior="mcmc", steps=10)["max_rhat"] > 1.3
    assert 5000 < diagnosed(posterior="importance")["min_effective_samples"] < 20_000
    assert diagnosed(posterior="importance", samples=100)["min_effective_samples"] < 100


def test_a_run_reports_its_diagnostics_and_the_exact_methods_agree():
    keys = {"fusion.rule": "lmse", "fusion.chains": 20, "fusion.steps": 2000}
    grid, chains, samples = (
        simnet.run("localization", 1, keys | {"fusion.posterior": method}) for method in METHODS[1:]
    )
    assert 1 < chains.summary["posterior"]["max_rhat"] < 1.02
    assert samples.summary["posterior"]["min_effective_samples"] > 5000
    for result in chains, samples:
        for column in "x", "y", "std_x":
            assert result.table[column] == pytest.approx(grid.table[column], abs=0.004)


def test_rhat_sees_chains_that_disagree_or_drift():
    draws = np.random.default_rng(0).standard_normal((1, 40, 1000))
    assert split_rhat(draws) == pytest.approx(1, abs=0.002)
    assert split_rhat(draws + np.resize([1, -1], 40)[:, None]) == pytest.approx(2**0.5, abs=0.02)
    assert split_rhat(draws + np.repeat([1, -1], 500)) == pytest.approx(2**0.5, abs=0.02)


def test_bounds_in_the_wrong_order_are_refused():
    with pytest.raises(InputError, match="lowest corner first"):
        posterior(bounds=((5, 0), (1, 9)))


def test_the_default_does_not_compile_the_sampler():
    code = """
import numpy as np
from nodes import Anchors, Settings
from nodes.posterior import Posterior, mcmc
Posterior(Settings(), Anchors(("a", "b", "c"), np.eye(3, 2))).estimate([[1, 1, 1]], 1, 1)
assert not mcmc._walk.signatures
"""
    subprocess.run([sys.executable, "-c", code], check=True)
