import numpy as np
import pytest
from scipy.linalg import solve_discrete_are

from simnet.sim.judging import steady
from simnet.sim.judging.yardsticks import measure
from simnet.sim.scenario.loading import load_scenario
from simnet.sim.world import make_world


def yardsticks(source, seed=0, last=False, **overrides):
    world = make_world(load_scenario(source, seed, overrides))
    times = np.unique(world.readings.time)
    return world, dict(measure(world, {"default": times[-1:] if last else times}))["default"]


def kalman_variances(world, density):
    """The trace of the position's covariance at each epoch, by the Riccati recursion itself."""
    step, covariance, traces = world.scene.times[1], np.eye(4) * 1e4, []
    motion = np.kron([[1, step], [0, 1]], np.eye(2))
    noise = density * np.kron([[step**3 / 3, step**2 / 2], [step**2 / 2, step]], np.eye(2))
    for position in world.scene.states[:, 0]:
        offsets = position - world.anchors.positions
        rows = (
            offsets / np.linalg.norm(offsets, axis=1)[:, None] / [[s.noise] for s in world.sensors]
        )
        information = np.linalg.inv(motion @ covariance @ motion.T + noise)
        information[:2, :2] += rows.T @ rows
        covariance = np.linalg.inv(information)
        traces.append(covariance[0, 0] + covariance[1, 1])
    return np.array(traces)


def test_the_static_figures_are_those_known_for_the_papers_set_up():
    found = [yardsticks("localization", seed, last=True)[1] for seed in range(300)]
    assert found[0].bound == pytest.approx([0.005016], rel=1e-3)
    assert np.mean([each.equal for each in found]) == pytest.approx(0.008844, rel=0.15)


@pytest.mark.parametrize("density", [1e-6, 0.1, 1e5])
def test_the_closed_forms_solve_the_riccati_equation(density):
    step, information = np.array(0.3), np.array(7.0)

    def filtered(motion, noise):
        seen = np.eye(len(motion))[:, :1]
        predicted = solve_discrete_are(np.transpose(motion), seen, noise, [[1 / information]])
        return 1 / (1 / predicted[0, 0] + information)

    noise = density * np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
    expected = filtered([[1, step], [0, 1]], noise), filtered([[1]], [[density * step]])
    forms = steady.white_acceleration, steady.random_walk
    assert [form(density, information, step) for form in forms] == pytest.approx(expected, rel=1e-6)


def test_the_moving_bound_follows_the_whole_recursion():
    world, found = yardsticks("tracking", duration=40, **{"targets.default.kind": "random"})
    assert found.kind == "posterior"
    assert found.rms(found.bound) ** 2 == pytest.approx(
        kalman_variances(world, 0.05).mean(), rel=0.08
    )


def test_the_fitted_density_of_white_acceleration_is_its_own():
    target = {"kind": "random", "density": 0.3, "bounce": False}
    world, _ = yardsticks("tracking", **{"targets.default": target})
    path = world.scene.times, world.scene.states[:, 0]
    assert steady.fitted_density(path, rate=1e4, step=0.02) == pytest.approx(0.3, rel=0.15)


def test_an_arrays_figures_are_those_of_the_best_weights_and_the_plain_mean():
    array = {"noise": [1, 2, 4], "signal": {"kind": "white"}}
    world, found = yardsticks({"duration": 50, "arrays": {"a": array}})
    errors = world.readings.value.reshape(-1, 3).mean(axis=1) - world.truth["value"]
    assert found.rms(found.bound) == pytest.approx((1 + 1 / 4 + 1 / 16) ** -0.5)
    assert found.rms(found.equal) == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_one_anchor_has_no_bound():
    _, found = yardsticks("localization", sensors={"model": "rssi", "positions": [[0, 0]]})
    assert found.rms(found.bound) is None
