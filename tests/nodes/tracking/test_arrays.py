"""Blind weighting of arrays, at its edges."""

import numpy as np
import pytest

from nodes.settings import Settings
from nodes.tracking import Tracker
from tests.nodes.tracking.scenes import clock, fuse, lasting_noise, rms, sensor, summaries

both_modes = pytest.mark.parametrize("online", [False, True])


def test_three_sensors_always_get_positive_finite_variances():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        values = rng.normal(size=(100, 1)) + rng.normal(size=(100, 3)) * [0.1, 0.5, 0.5]
        tracker = Tracker(Settings(model="array", calibration="none"), None)
        tracker.update(summaries(clock(100), values))
        variances = np.square([report.noise_std for report in tracker.sensors().values()])
        assert np.all(np.isfinite(variances) & (variances > 0))


@both_modes
@pytest.mark.parametrize("noise", [(1, 1, 1, 3, 5, 10), (0.1, 0.5, 0.5), (1, 1, 10, 10)])
def test_a_white_signal_is_not_smoothed_and_is_weighted_nearly_at_best(online, noise):
    rng, noise = np.random.default_rng(1), np.array(noise, float)
    signal = rng.normal(0, 10, 3000)
    values = signal[:, None] + rng.normal(size=(3000, len(noise))) * noise
    best = np.average(values, axis=1, weights=noise**-2.0)
    fused = fuse(clock(3000), values, online=online).table["value"]
    assert rms((fused - signal)[600:]) < 1.15 * rms((best - signal)[600:])


@both_modes
@pytest.mark.parametrize("columns", [[0], [0, 1], [0, 0]])
def test_one_or_two_sensors_give_a_sensible_result_and_say_what_is_unknown(online, columns):
    time = clock(500, 1.0)
    signal = 10 + 5 * np.sin(time / 30)
    values = (signal[:, None] + np.random.default_rng(2).normal(0, 0.5, (500, 2)))[:, columns]
    result = fuse(time, values, online=online)
    error = rms((result.table["value"] - signal)[100:])
    assert error < 0.4
    assert 0.4 < error / rms(result.table["std"][100:]) < 2.5
    for index in range(len(columns)):
        assert 0.3 < sensor(result, index)["noise_std"] < 0.7
        assert sensor(result, index)["weight"] == pytest.approx(1 / len(columns), abs=0.15)
    expected = "Two sensors" if columns == [0, 1] else "A lone sensor"
    assert expected in " ".join(result.summary["notes"])


@both_modes
def test_a_high_level_changes_no_weight(online):
    rng = np.random.default_rng(3)
    values = np.sin(clock(400))[:, None] / 10 + rng.normal(size=(400, 4)) * [0.01, 0.01, 0.02, 0.05]
    low, high = (fuse(clock(400), values + level, online=online) for level in (0, 101_325))
    for index in range(4):
        assert sensor(high, index)["weight"] == pytest.approx(
            sensor(low, index)["weight"], rel=1e-4
        )


@both_modes
@pytest.mark.parametrize("correlation", [0.9, 1.0])
def test_twins_count_about_once(online, correlation):
    rng = np.random.default_rng(4)
    signal, noise = rng.normal(0, 10, 2000), rng.normal(size=(2000, 5))
    noise[:, 1] = correlation * noise[:, 0] + np.sqrt(1 - correlation**2) * noise[:, 1]
    result = fuse(clock(2000), signal[:, None] + noise, online=online)
    errors = (result.table["value"] - signal)[400:]
    assert sensor(result, 0)["weight"] + sensor(result, 1)["weight"] < 0.35
    assert sensor(result, 1)["status"] == "twin"
    assert rms(errors) < 0.56  # four independent sensors give 0.5
    assert 0.92 < np.mean(np.abs(errors) < 1.96 * result.table["std"][400:]) < 0.98


@both_modes
def test_error_bars_allow_for_errors_that_last(online):
    rng, inside = np.random.default_rng(5), []
    for _ in range(6):
        result = fuse(clock(1500), 7 + lasting_noise(rng, (1500, 6), 0.95), online=online)
        inside.append(np.abs(result.table["value"] - 7)[300:] < 1.96 * result.table["std"][300:])
    assert np.mean(inside) > 0.88
