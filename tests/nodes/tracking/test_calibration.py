"""Offsets and gains, learned from the readings alone."""

import numpy as np
import pytest

import simnet
from tests.nodes.tracking.scenes import (
    ANCHORS,
    TARGET,
    anchor_table,
    clock,
    distances,
    fuse,
    locate,
    positions,
    rms,
    sensor,
    spread,
    still,
)

both_modes = pytest.mark.parametrize("online", [False, True])


def tour(epochs):
    time = clock(epochs)
    return time, np.c_[8 * np.sin(time / 7), 1 + 7 * np.sin(time / 4.3)]


@both_modes
def test_range_offsets_and_a_shared_gain_are_found(online):
    rng, (time, path) = np.random.default_rng(0), tour(2000)
    offsets = np.array([0.3, 0.1, 0.25, 0.4, 0.2, 0.15])
    ranges = 1.05 * distances(path) + offsets + rng.normal(0, 0.05, (2000, 6))
    result = locate(time, ranges, online=online)
    assert [sensor(result, i)["offset"] for i in range(6)] == pytest.approx(offsets, abs=0.04)
    assert [sensor(result, i)["gain"] for i in range(6)] == pytest.approx([1.05] * 6, abs=0.004)
    assert rms((positions(result) - path)[400:]) < 0.05
    uncalibrated = locate(time, ranges, online=online, calibration="none")
    assert rms(positions(uncalibrated) - path) > 0.3


@both_modes
def test_an_odd_receiver_is_calibrated(online):
    rng, (time, path) = np.random.default_rng(1), tour(3000)
    levels, exponents = np.array([-59] * 5 + [-69]), np.array([2] * 5 + [3])
    rssi = levels - 10 * exponents * np.log10(distances(path)) + rng.normal(0, 2, (3000, 6))
    result = locate(time, rssi, model="rssi", online=online)
    odd = sensor(result, 5)
    assert odd["offset"] - 10 * odd["gain"] == pytest.approx(-99, abs=2)
    assert odd["gain"] == pytest.approx(3, abs=0.4)
    assert rms((positions(result) - path)[600:]) < 1.2


@both_modes
@pytest.mark.parametrize("seed", range(3))
def test_rssi_from_one_place_admits_what_it_cannot_calibrate(online, seed):
    rng, time = np.random.default_rng(seed), clock(600)
    rssi = (
        -66
        + rng.normal(0, 3, 6)
        - 26 * np.log10(distances(still(time)))
        + rng.normal(0, 3, (600, 6))
    )
    result = locate(time, rssi, model="rssi", online=online)
    assert "could not be calibrated" in " ".join(result.summary["notes"])
    assert np.all(np.isfinite(positions(result))) and np.all(np.isfinite(spread(result)))
    assert np.linalg.norm(positions(result)[-1] - TARGET) < 3 * spread(result)[-1]
    assert spread(result)[-1] > 0.5  # averaging alone would claim 0.15


@both_modes
def test_each_rssi_target_has_a_level_of_its_own(online):
    rng, (time, path) = np.random.default_rng(2), tour(1500)
    paths, levels = {"loud": path, "quiet": -path[::-1]}, {"loud": -55, "quiet": -65}
    rssi = [
        levels[k] - 20 * np.log10(distances(paths[k])) + rng.normal(0, 2, (1500, 6)) for k in paths
    ]
    readings = {
        "time": np.tile(np.repeat(time, 6), 2),
        "sensor": np.tile(anchor_table(ANCHORS)["sensor"], 3000),
        "value": np.ravel(rssi),
        "target": np.repeat(list(paths), 9000),
    }
    result = simnet.locate(readings, anchor_table(ANCHORS), model="rssi", online=online)
    for name, truth in paths.items():
        assert rms((positions(result)[result.table["target"] == name] - truth)[300:]) < 1.3


@both_modes
@pytest.mark.parametrize(("reference", "level"), [(None, 0.2), ("S4", 2.0)])
def test_an_array_takes_the_level_of_its_median_or_reference_sensor(online, reference, level):
    rng, time = np.random.default_rng(3), clock(800, 60.0)
    room, offsets = 21 + np.sin(time / 5000), np.array([-0.7, 0.0, 0.2, 0.5, 2.0])
    result = fuse(
        time,
        room[:, None] + offsets + rng.normal(0, 0.05, (800, 5)),
        online=online,
        reference=reference,
    )
    assert rms((result.table["value"] - room - level)[160:]) < 0.03
    assert [sensor(result, i)["noise_std"] for i in range(5)] == pytest.approx([0.05] * 5, rel=0.3)
    doubt = result.table["std"][-1]
    assert doubt < 0.03 if reference else doubt > 0.1


def test_given_offsets_and_gains_are_used_as_given():
    rng, (time, path) = np.random.default_rng(4), tour(300)
    ranges = distances(path) + rng.normal(0, 0.02, (300, 6))
    ranges[:, 0] = 1.1 * ranges[:, 0] + 3
    result = locate(time, ranges, offsets={"S0": 3.0}, gains={"S0": 1.1})
    assert (sensor(result, 0)["offset"], sensor(result, 0)["gain"]) == (3.0, 1.1)
    assert sensor(result, 0)["noise_std"] == pytest.approx(0.022, rel=0.3)


def test_an_unknown_height_does_not_soak_up_the_offsets():
    time = clock(1200)
    path = np.c_[6 + 3.6 * np.cos(time / 5), 4 + 2.4 * np.sin(time / 8), np.ones(1200)]
    anchors = np.array([(x, y, 2.6) for x in (0, 6, 12) for y in (0, 8)])
    ranges = distances(path, anchors) + np.random.default_rng(5).normal(0.2, 0.05, (1200, 6))
    result = locate(time, ranges, anchors)
    assert rms(positions(result) - path[:, :2]) < 0.03
    assert rms(result.table["z"] - 1) < 0.15


@pytest.mark.parametrize("sensors", [4, 10])
def test_the_std_of_an_array_is_that_of_its_median_offset(sensors):
    time, errors, stds = clock(200, 60.0), [], []
    for seed in range(60):
        rng, room = np.random.default_rng(seed), 21 + np.sin(time / 5000)
        offsets, noise = rng.normal(0, 0.5, sensors), rng.normal(0, 0.1, (200, sensors))
        table = fuse(time, room[:, None] + offsets + noise).table
        errors.append(table["value"][100] - room[100])
        stds.append(table["std"][100])
    assert rms(errors) / rms(stds) == pytest.approx(1, abs=0.3)


def test_one_odd_thermometer_casts_no_doubt_on_the_rest():
    time = clock(400, 60.0)
    values = 21 + np.random.default_rng(0).normal(0, 0.1, (400, 5)) + [0, 0, 0, 0, 5]
    assert fuse(time, values).table["std"].max() < 0.1
