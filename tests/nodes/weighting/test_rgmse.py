"""RGMSE against a direct transcription of the paper, and the corrected rule against its targets."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from threadpoolctl import threadpool_info, threadpool_limits

import nodes
from nodes import InputError, Settings
from nodes.messages import Readings
from nodes.record import fuse_record
from nodes.summaries.bases import summarise
from nodes.weighting.exact import ExactWeighting


def cosines(samples, size):
    return np.cos(np.pi * np.outer(np.arange(samples) + 0.5, np.arange(size)) / samples)


def draw(random, variances, basis):
    noise = np.sqrt(variances)[:, None] * random.normal(size=(len(variances), len(basis)))
    return basis @ random.normal(size=basis.shape[1]) + noise


def correlations(Y, B):
    """Eq. 9."""
    (N, D), P1 = B.shape, B @ np.linalg.pinv(B)
    return Y @ (np.eye(N) - P1) @ Y.T / max(N - D, 1), Y @ P1 @ Y.T / D


def algorithm_1(Y, B, beta):
    (M, N), alpha, (Q0, Q1) = Y.shape, B.shape[1] / len(B), correlations(Y, B)
    f = np.full(M, 1 / M)
    for _ in range(20_000):
        R = np.eye(M) - np.outer(np.ones(M), f)
        W = np.linalg.inv(
            beta / N * np.eye(M) + ((1 - alpha) * Q0 + alpha * R @ Q1 @ R.T) * np.eye(M)
        )
        last, f = f, W.sum(axis=1) / W.sum()
        if np.abs(f - last).max() < 1e-14 or f.max() > 1 - 1e-12:
            break
    return f, 1 / np.diag(W)


def as_readings(Y, time):
    names = tuple(f"S{i:02}" for i in range(len(Y)))
    sensor = np.tile(np.arange(len(Y), dtype=np.int32), len(time))
    return Readings(time.repeat(len(Y)), 0 * sensor, sensor, Y.T.ravel(), ("default",), names)


def exact(**more):
    return Settings(**{"model": "array", "weighting": "exact", "calibration": "none"} | more)


@pytest.mark.parametrize("beta", [0, 1, 10])
@pytest.mark.parametrize("M, N, D", [(20, 100, 90), (6, 100, 50), (6, 40, 40), (2, 20, 3)])
def test_a_given_beta_is_the_published_algorithm(M, N, D, beta):
    random = np.random.default_rng(M + D)
    B = random.normal(size=(N, D))
    Y = draw(random, np.where(np.arange(M) < 3, 1.0, 100.0), B)
    fit, (weights, variances) = nodes.rgmse(Y, B, beta), algorithm_1(Y, B, beta)
    assert np.allclose(fit.weights, weights, rtol=0, atol=1e-8)
    assert np.allclose(fit.variances, variances, rtol=1e-6, atol=1e-8)
    assert np.allclose(fit.signal, B @ np.linalg.pinv(B) @ Y.T @ weights)


def test_only_the_span_of_the_basis_matters():
    time = np.linspace(0, 1, 60)
    smooth = np.polynomial.legendre.legvander(2 * time - 1, 8)
    Y = draw(np.random.default_rng(0), np.array([1.0, 2, 9]), smooth)
    for basis in (np.vander(time, 9), np.column_stack([smooth, smooth[:, :2]])):
        assert np.allclose(nodes.rgmse(Y, basis).weights, nodes.rgmse(Y, smooth).weights)


@pytest.mark.parametrize(
    "M, good, N, D, target",
    [
        *[(20, 16, 100, 90, 0.96), (20, 4, 100, 50, 0.96), (20, 4, 100, 90, 0.96)],
        *[(20, 4, 100, 100, 0.96), (6, 3, 100, 90, 0.95), (6, 3, 100, 100, 0.95)],
        *[(4, 2, 100, 100, 0.95), (20, 4, 20, 18, 0.90), (6, 3, 20, 18, 0.90)],
        *[(6, 1, 100, 100, 0.90), (3, 1, 100, 100, 0.85)],
    ],
)
def test_the_default_is_efficient(M, good, N, D, target):
    random, B, q = np.random.default_rng(0), cosines(N, D), np.where(np.arange(M) < good, 1.0, 100)
    fused = [nodes.rgmse(draw(random, q, B), B).weights ** 2 @ q for _ in range(400)]
    assert 1 / np.sum(1 / q) / np.mean(fused) >= target


@pytest.mark.parametrize("scale, level", [(1e6, 0), (1e-6, 0), (0.01, 101_325)])
@pytest.mark.parametrize("q, D", [([1, 1, 4, 100], 90), ([1, 100, 100], 100), ([1, 2], 100)])
def test_the_default_has_no_scale_or_level(q, D, scale, level):
    B = cosines(100, D)
    Y = draw(np.random.default_rng(0), np.array(q, float), B)
    fit, moved = nodes.rgmse(Y, B), nodes.rgmse(scale * Y + level, B)
    assert np.allclose(moved.weights, fit.weights, rtol=0, atol=1e-7)
    assert np.allclose(moved.variances, scale**2 * fit.variances, rtol=1e-5, atol=0)


def test_variances_are_always_positive_and_finite():
    random, q = np.random.default_rng(0), np.array([0.1, 0.5, 0.5]) ** 2
    found = np.array(
        [nodes.rgmse(draw(random, q, np.eye(100)), np.eye(100)).variances for _ in range(2000)]
    )
    assert np.all((found > 1e-4) & (found < 1))


@pytest.mark.parametrize("beta", [None, 0, 1])
@pytest.mark.parametrize("D", [5, 50])
def test_arrays_that_teach_little(D, beta):
    B = cosines(50, D)
    y = draw(np.random.default_rng(0), np.ones(2), B)
    for Y in (y[:1], y[[0, 0]], np.zeros((3, 50)), np.full((2, 50), 7.0)):
        fit = nodes.rgmse(Y, B, beta)
        assert np.allclose(fit.weights, 1 / len(Y))
        assert np.all((fit.variances > 0) & np.isfinite(fit.variances))
        assert np.allclose(fit.signal, B @ np.linalg.lstsq(B, Y[0])[0])
    if D == 50 and beta is None:  # only the sum of two variances shows
        assert np.allclose(nodes.rgmse(y, B).variances, np.mean((y[0] - y[1]) ** 2) / 2)


@pytest.mark.parametrize(
    "Y, basis, beta",
    [
        (np.ones((2, 3)), np.eye(4), None),
        (np.ones(3), np.eye(3), None),
        (np.ones((2, 3)), np.ones((3, 4)), None),
        (np.ones((2, 3)), np.zeros((3, 1)), None),
        ([[1, np.nan]], np.eye(2), None),
        ([["a"]], [[1]], None),
        (np.ones((2, 3)), np.eye(3), -1),
    ],
)
def test_bad_input(Y, basis, beta):
    with pytest.raises(InputError):
        nodes.rgmse(Y, basis, beta)


@pytest.mark.parametrize("basis", ["bins", "polynomial", "cosine"])
@pytest.mark.parametrize("beta", [None, 2.0])
def test_windows_add_up_to_the_whole_record(basis, beta):
    time, phase = np.arange(120) / 12, np.arange(12) / 12
    block = {
        "bins": np.eye(4).repeat(3, axis=0),
        "polynomial": np.vander(phase, 4),
        "cosine": np.cos(np.pi * np.outer(phase, np.arange(4))),
    }[basis]
    B = block_diag(*[block] * 10)
    Y = 50 + draw(np.random.default_rng(0), np.array([1.0, 1, 4, 9, 100]), B)
    settings = exact(basis=basis, window=1.0, coefficients=4, memory=np.inf, beta=beta)
    weighting = ExactWeighting(settings, None)
    for rows in np.split(np.arange(120), 10):
        variances = weighting.update(summarise(as_readings(Y[:, rows], time[rows]), settings), dict)

    moments, (Q0, Q1) = weighting.learned.moments, correlations(Y, B)
    (panel,) = moments.panels.values()
    R = np.eye(5) - 1 / 5  # Q₁ is kept without the common signal, which every R removes
    assert np.allclose(moments.outside / moments.spare, np.diag(Q0), rtol=1e-9)
    assert np.allclose(R @ panel.inside @ R.T / panel.columns, R @ Q1 @ R.T, rtol=1e-9)
    assert np.allclose(list(variances.values()), nodes.rgmse(Y, B, beta).variances, rtol=1e-7)
    reports = fuse_record(as_readings(Y, time), settings).sensors.values()
    assert np.allclose([r.noise_std**2 for r in reports], list(variances.values()), rtol=1e-3)


@pytest.mark.parametrize("basis, coefficients", [("bins", None), ("bins", 5), ("polynomial", 3)])
def test_exact_weighting_bears_loss_and_sensors_that_come_and_go(basis, coefficients):
    random, time, noise = (
        np.random.default_rng(0),
        np.arange(1200) / 20,
        np.array([1, 1, 2, 2, 5, 5]),
    )
    Y = np.sin(time / 3) + noise[:, None] * random.normal(size=(6, 1200))
    Y[random.random(Y.shape) < 0.1] = Y[0, 600:] = Y[3, :300] = np.nan
    settings = exact(basis=basis, window=0.5, coefficients=coefficients)
    reports = fuse_record(as_readings(Y, time), settings).sensors.values()
    assert np.allclose(
        [r.noise_std for r in sorted(reports, key=lambda r: r.noise_std)], noise, rtol=0.2
    )


def test_exact_weighting_forgets():
    random, time = np.random.default_rng(0), np.arange(1000) / 20
    Y = random.normal(size=(4, 1000)) * np.where((np.arange(4) == 0)[:, None] & (time < 10), 10, 1)
    found = [
        fuse_record(as_readings(Y, time), exact(window=1.0, coefficients=4, memory=memory))
        for memory in (100, np.inf)
    ]
    assert [f.sensors["S00"].noise_std for f in found] == pytest.approx([1, 4.6], rel=0.2)


def test_exact_weighting_of_a_static_target_needs_no_energy_outside_the_basis(site):
    noise = np.array([0.05, 0.05, 0.1, 0.1, 0.3, 0.3])
    rows = site.rows(np.arange(400) / 10, noise=noise, speed=0)
    settings = exact(model="range", motion="static", memory=np.inf)
    reports = fuse_record(site.readings(rows), settings, site.anchors).sensors.values()
    assert np.allclose([report.noise_std for report in reports], noise, rtol=0.25)
    with pytest.raises(InputError, match="static"):
        nodes.FusionNode(exact(model="range"), site.anchors)


def test_a_fit_runs_on_one_thread_and_leaves_the_users_setting_alone(monkeypatch):
    def threads():
        return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]

    seen = []
    monkeypatch.setattr("nodes.weighting.rgmse._fit", lambda *_: seen.extend(threads()))
    with threadpool_limits(2):
        before = threads()
        nodes.rgmse(np.eye(3), np.eye(3))
        assert threads() == before
    assert set(seen) <= {1} and len(seen) == len(before)
