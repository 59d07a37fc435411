"""Sensors that misbehave, and recover."""

import numpy as np
import pytest
from scipy.optimize import least_squares

import simnet
from tests.nodes.tracking.scenes import (
    ANCHORS,
    TARGET,
    anchor_table,
    circle,
    clock,
    distances,
    fuse,
    locate,
    positions,
    rms,
    sensor,
    spread,
    still,
    wide,
)

both_modes = pytest.mark.parametrize("online", [False, True])


def walk(epochs=600, seed=0):
    time = clock(epochs)
    noise = np.random.default_rng(seed).normal(0, 0.1, (epochs, 6))
    return time, circle(time), distances(circle(time)) + noise


def swell(epochs=600, seed=0):
    time = clock(epochs, 1.0)
    signal = 20 + 3 * np.sin(time / 40)
    return time, signal, signal[:, None] + np.random.default_rng(seed).normal(0, 0.2, (epochs, 5))


@both_modes
@pytest.mark.parametrize("epoch", [0, 1, 300, 599])
def test_one_wild_range_is_an_outlier_and_changes_nothing(online, epoch):
    time, _, ranges = walk()
    clean = locate(time, ranges, online=online)
    ranges[epoch, 2] += 32
    result = locate(time, ranges, online=online)
    assert result.summary["readings"]["outlier"] == clean.summary["readings"]["outlier"] + 1
    assert np.abs(positions(result) - positions(clean)).max() < 0.15
    assert sensor(result, 2)["weight"] == pytest.approx(sensor(clean, 2)["weight"], rel=0.2)


def test_a_wild_range_in_a_single_epoch_is_left_out():
    ranges = distances(still(clock(1)))
    ranges[0, 2] += 32
    result = locate(clock(1), ranges)
    assert positions(result)[0] == pytest.approx(TARGET, abs=1e-3)
    assert result.summary["readings"]["outlier"] == 1


def test_the_best_sensor_cannot_hide_its_own_spike():
    rng = np.random.default_rng(4)
    signal = rng.normal(0, 30, 500)
    values = signal[:, None] + rng.normal(size=(500, 5)) * [0.1, 1, 1, 1, 1]
    values[400, 0] += 25
    assert abs(fuse(clock(500), values, online=True).table["value"][400] - signal[400]) < 2


@both_modes
def test_a_sensor_that_stops_widens_the_std_and_is_used_when_it_returns(online):
    time, path, ranges = walk(900)
    ranges[:, 4] = distances(path)[:, 4] + (ranges[:, 4] - distances(path)[:, 4]) / 3
    whole = locate(time, ranges, online=online)
    ranges[300:600, 4] = np.nan
    result = locate(time, ranges, online=online)
    assert len(result.table["time"]) == 900
    assert rms(spread(result)[350:550]) > 1.1 * rms(spread(whole)[350:550])
    assert sensor(result, 4)["weight"] > 0.4
    meanwhile = sensor(locate(time[:550], ranges[:550], online=online), 4)
    assert (meanwhile["status"], meanwhile["weight"]) == ("silent", 0)


@both_modes
@pytest.mark.parametrize("kind", ["range", "array"])
def test_a_stuck_sensor_loses_its_weight_until_it_moves_again(online, kind):
    (time, truth, values), run = (walk(), locate) if kind == "range" else (swell(), fuse)
    values[200:400, 1] = values[199, 1]
    stuck = sensor(run(time[:400], values[:400], online=online), 1)
    assert (stuck["status"], stuck["weight"]) == ("stuck", 0)
    result = run(time, values, online=online)
    estimate = positions(result) if kind == "range" else result.table["value"]
    assert rms((estimate - truth)[200:400]) < 0.08
    assert sensor(result, 1)["status"] == "ok"
    assert sensor(result, 1)["weight"] > 0.1


@pytest.mark.parametrize("kind", ["range", "array"])
@pytest.mark.parametrize("seed", range(3))
def test_a_degraded_sensor_loses_its_weight_within_30_readings_and_regains_it(kind, seed):
    (time, truth, values), run = (
        (walk(800, seed), locate) if kind == "range" else (swell(800, seed), fuse)
    )
    exact = distances(truth)[:, 0] if kind == "range" else truth
    values[300:600, 0] += 9 * (values[:, 0] - exact)[300:600]
    before, soon, later, after = (
        sensor(run(time[:end], values[:end], online=True), 0) for end in (300, 330, 590, 700)
    )
    assert soon["weight"] < 0.15 * before["weight"]
    assert soon["status"] == later["status"] == "noisy"
    assert after["weight"] > 0.6 * before["weight"]
    assert after["status"] == "ok"


@both_modes
def test_a_blocked_line_of_sight_is_named_and_discounted(online):
    time, path, ranges = walk(900)
    ranges[600:750, 3] += 1.5 + np.random.default_rng(5).exponential(0.2, 150)
    assert sensor(locate(time[:700], ranges[:700], online=online), 3)["status"] == "blocked"
    result = locate(time, ranges, online=online)
    assert rms((positions(result) - path)[600:]) < 0.08
    assert sensor(result, 3)["status"] == "ok"


@both_modes
def test_a_drifting_sensor_is_named_and_does_not_drag_the_signal(online):
    time, signal, values = swell(1000)
    values[500:, 2] += 0.01 * np.arange(500)
    result = fuse(time, values, online=online)
    assert sensor(result, 2)["status"] == "drifting"
    assert rms((result.table["value"] - signal)[500:]) < 0.08


@both_modes
@pytest.mark.parametrize("staggered", [False, True])
@pytest.mark.parametrize("gap", [0, 600])
def test_a_target_is_found_again_after_a_jump_or_a_gap(online, staggered, gap):
    time, path, _ = walk()
    path[300:] = -path[300:]
    time[300:] += gap
    ranges = distances(path) + np.random.default_rng(6).normal(0, 0.1, (600, 6))
    times = (time[:, None] + staggered * np.arange(6) / 100).ravel()
    readings = {
        "time": times,
        "sensor": np.tile(anchor_table(ANCHORS)["sensor"], 600),
        "value": ranges.ravel(),
    }
    result = simnet.locate(readings, anchor_table(ANCHORS), online=online)
    errors = np.linalg.norm(positions(result)[5 * staggered :: 1 + 5 * staggered] - path, axis=1)
    assert errors[303:].max() < 0.5
    assert errors[:298].max() < 0.5


@both_modes
def test_one_sensor_with_clock_zero_and_one_a_year_ahead_are_named(online):
    time, path, ranges = walk(200)
    times = 1.8e9 + np.tile(time[:, None], 6)
    times[:, 0], times[:, 1] = 0, times[:, 1] + 365 * 86400
    readings = {
        "time": times.ravel(),
        "sensor": np.tile(anchor_table(ANCHORS)["sensor"], 200),
        "value": ranges.ravel(),
    }
    result = simnet.locate(readings, anchor_table(ANCHORS), online=online)
    notes = " ".join(result.summary["notes"])
    assert "'S0'" in notes
    assert "'S1'" in notes
    assert rms(positions(result) - path) < 0.15


@both_modes
@pytest.mark.parametrize("seed", range(4))
def test_quiet_thermometers_are_neither_stuck_nor_dead_nor_perfect(online, seed):
    rng, minutes = np.random.default_rng(seed), np.arange(600)
    room = 20.5 + 1.5 * np.exp(-minutes / 40)
    readings = {"time": [], "sensor": [], "value": []}
    for index in range(5):
        shown = np.round(room + rng.normal(0, 0.2) + rng.normal(0, 0.015, 600), 1)
        last = -60
        for minute in minutes:
            if minute - last >= 60 or shown[minute] != shown[last]:
                last = minute
                readings["time"].append(60.0 * minute + 7 * index)
                readings["sensor"].append(f"S{index}")
                readings["value"].append(shown[minute])
    result = simnet.fuse(readings, online=online)
    for report in result.summary["sensors"].values():
        assert report["status"] not in ("stuck", "silent")
        assert report["noise_std"] > 0.01
    assert abs(result.table["value"][-1] - 20.5) < 0.3


@both_modes
@pytest.mark.parametrize("gap", [1e4, 1.8e9])
@pytest.mark.parametrize("end", ["first", "last"])
def test_one_round_far_from_the_rest_changes_little(online, gap, end):
    time, signal, values = swell()
    clean = rms((fuse(time, values, online=online).table["value"] - signal)[20:-1])
    time[1 if end == "first" else -1 :] += gap
    result = fuse(time, values, online=online)
    assert rms((result.table["value"] - signal)[20:-1]) < 1.5 * clean


def test_wild_sensors_are_named_even_when_they_are_half_of_all():
    time, _, values = swell()
    values[:, 2:4] += np.random.default_rng(7).normal(0, 5, (600, 2))
    result = fuse(time, values[:, :4])
    assert [sensor(result, i)["status"] for i in range(4)] == ["ok", "ok", "noisy", "noisy"]


@both_modes
@pytest.mark.parametrize("kind", ["range", "array"])
def test_a_wild_first_epoch_leaves_no_trace(online, kind):
    (time, truth, values), run = (walk(), locate) if kind == "range" else (swell(), fuse)
    values[0, 0], values[0, 3:] = 65535, np.nan
    result = run(time, values, online=online)
    estimate = positions(result) if kind == "range" else result.table["value"]
    assert rms((estimate - truth)[300:]) < 0.08
    assert sensor(result, 4)["noise_std"] < 0.3


def test_a_given_noise_that_the_first_epoch_belies_does_no_harm():
    time, path, ranges = walk()
    ranges[0] += [1, 0, 0, np.nan, np.nan, np.nan]
    result = locate(time, ranges, noise=0.1, online=True)
    assert rms((positions(result) - path)[20:]) < 0.08


@both_modes
def test_sensors_switched_off_at_the_end_of_a_record_keep_their_weights(online):
    time, _, values = swell()
    values[-30:, 1:] = np.nan
    result = fuse(time, values, online=online)
    assert [sensor(result, i)["weight"] for i in range(5)] == pytest.approx([0.2] * 5, abs=0.08)


def test_one_garbled_message_is_not_a_jump():
    time, path, ranges = walk()
    ranges[300, :5] = distances(-path)[300, :5]
    ranges[300, 5] += 20
    errors = np.linalg.norm(positions(locate(time, ranges, online=True)) - path, axis=1)
    assert errors.max() < 0.5


@pytest.mark.parametrize("seed", range(3))
def test_two_readings_cannot_carry_a_target_to_their_mirror_image(seed):
    time, path, ranges = walk(seed=seed)
    ranges[295:305, [0, 1, 2, 3]] = np.nan
    ranges[300:305, [4, 5]] += 2
    result = locate(time, ranges, online=True)
    assert np.linalg.norm(positions(result) - path, axis=1).max() < 2


@both_modes
def test_a_hall_with_most_links_blocked_beats_robust_least_squares(online):
    rng = np.random.default_rng(0)
    anchors, places = rng.uniform(0, (25, 11), (19, 2)), rng.uniform(1, (24, 10), (30, 2))
    excess = rng.exponential(0.3, (30, 19)) * (rng.random((30, 19)) < 0.7)
    ranges = distances(places, anchors) + excess + rng.normal(0, 0.05, (30, 19))
    readings = wide(clock(1200), ranges.repeat(40, 0) + rng.normal(0, 0.03, (1200, 19)))
    readings["target"] = np.arange(30).repeat(40).astype(str)
    result = simnet.locate(readings, anchor_table(anchors), online=online)
    peer = [
        least_squares(
            lambda at, heard=heard: distances(at[None], anchors)[0] - heard,
            place,
            loss="soft_l1",
            f_scale=0.1,
        ).x
        for place, heard in zip(places, ranges, strict=True)
    ]
    assert rms(positions(result) - places.repeat(40, 0)) < 0.75 * rms(peer - places)
