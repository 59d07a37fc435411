"""Learning the motion and the noise costs little, and the error bars hold."""

import numpy as np
import pytest

from tests.nodes.tracking.scenes import (
    ANCHORS,
    NOISE,
    clock,
    covered,
    distances,
    lasting_noise,
    locate,
    oracle_track,
    positions,
    rms,
    spread,
    still,
    wander,
)


@pytest.mark.parametrize(
    ("density", "size", "pace"),
    [(0.1, 1, 1), (10, 1, 1), (0.001, 1, 1), (0.1, 0.08, 0.1), (0.1, 20, 600)],
    ids=["walking", "darting", "creeping", "table at 100 Hz", "field once a minute"],
)
def test_learning_is_nearly_as_good_as_being_told(density, size, pace):
    ours, told, smoothed, inside = [], [], [], {True: [], False: []}
    for seed in range(3):
        rng, time = np.random.default_rng(seed), clock(2000)
        path = wander(time, rng, density)
        ranges = distances(path) + rng.normal(size=(2000, 6)) * NOISE
        told.append((oracle_track(ranges, path[0], 0.1, density) - path)[400:])
        for online, errors in ((True, ours), (False, smoothed)):
            result = locate(time * pace, ranges * size, ANCHORS * size, online=online)
            errors.append((positions(result) / size - path)[400:])
            inside[online].append(covered(result, path * size)[400:])
    assert rms(np.vstack(ours)) < 1.15 * rms(np.vstack(told))
    assert rms(np.vstack(smoothed)) < 0.85 * rms(np.vstack(told))
    assert 0.92 < np.mean(inside[True]) < 0.98
    assert 0.92 < np.mean(inside[False]) < 0.98


def test_a_target_at_rest_is_averaged_as_if_known_to_be():
    ours, told = [], []
    for seed in range(12):
        time = clock(1000)
        ranges = distances(still(time)) + np.random.default_rng(seed).normal(size=(1000, 6)) * NOISE
        told.append((oracle_track(ranges, still(time)[0], 0.1, 0.0) - still(time))[200:])
        ours.append((positions(locate(time, ranges, online=True)) - still(time))[200:])
    assert rms(np.vstack(ours)) < 1.15 * rms(np.vstack(told))


def test_stops_and_sharp_turns_beat_every_fixed_tuning():
    rng, time = np.random.default_rng(0), clock(2000)
    corners = np.repeat(rng.uniform(-6, 6, (11, 2)), 2, axis=0)
    path = np.c_[[np.interp(time, np.arange(22) * 10, axis) for axis in corners.T]].T
    ranges = distances(path) + rng.normal(size=(2000, 6)) * NOISE
    tuned = min(
        rms(oracle_track(ranges, path[0], 0.1, q) - path) for q in (0.003, 0.01, 0.03, 0.1, 0.3)
    )
    assert rms(positions(locate(time, ranges, online=True)) - path) < 0.9 * tuned


@pytest.mark.parametrize("online", [False, True])
def test_errors_that_never_average_out_keep_the_error_bars_open(online):
    rng, time = np.random.default_rng(1), clock(6000)
    ranges = (
        distances(still(time)) + rng.normal(0, 0.1, 6) + 0.03 * lasting_noise(rng, (6000, 6), 0.5)
    )
    result = locate(time, ranges, online=online)
    assert spread(result)[-1] > 0.5 * spread(result)[600]
    assert rms(positions(result) - still(time)) < 2.5 * rms(spread(result))


def test_clean_data_never_gets_a_wild_error_bar():
    rng, time = np.random.default_rng(2), clock(20_000)
    path = wander(time, rng, 0.1)
    result = locate(time, distances(path) + rng.normal(size=(20_000, 6)) * NOISE, online=True)
    assert spread(result)[100:].max() < 8 * np.median(spread(result))
    assert set(result.table["status"]) == {"ok"}


def test_a_slow_start_after_a_rest_is_not_taken_for_lasting_noise():
    time, anchors, worst = clock(400), ANCHORS[[0, 1, 2, 4]] / 8, []
    moving = np.maximum(time - 20, 0)
    path = np.c_[moving - 3 * np.tanh(moving / 3), np.full(400, -4.0)]
    for seed in range(8):
        rng = np.random.default_rng(seed)
        errors = 0.03 * lasting_noise(rng, (400, 4), 0.98) + rng.normal(0, 0.015, (400, 4))
        result = locate(time, distances(path, anchors) + errors, anchors, online=True)
        worst.append(np.linalg.norm(positions(result) - path, axis=1)[200:280].max())
    assert max(worst) < 0.6


def test_shadowed_rssi_tracks_stay_among_the_receivers():
    time, errors = clock(1000, 0.3), []
    path = np.c_[7 * np.sin(time / 17), 1 + 6 * np.sin(time / 11)]
    for seed in range(8):
        rng = np.random.default_rng(seed)
        fading = 2.5 * lasting_noise(rng, (1000, 6), 0.97) + rng.normal(0, 3, (1000, 6))
        rssi = -59 - 22 * np.log10(distances(path)) + fading
        errors.append(rms(positions(locate(time, rssi, model="rssi", online=True)) - path))
    assert np.mean(errors) < 2.8


def test_many_clean_anchors_are_not_taken_for_blocked_ones():
    angles, inside = np.arange(19) * 2 * np.pi / 19, []
    anchors, time = 12 * np.c_[np.cos(angles), np.sin(angles)], clock(19 * 500, 0.1 / 19)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        stops = rng.uniform(-25, 25, (5, 2)).repeat(2, axis=0)
        legs = np.cumsum([0, *[8, 2] * 4, 10])
        path = np.column_stack([np.interp(time, legs, axis) for axis in stops.T])
        ranges = distances(path, anchors) + rng.normal(0, 0.1, (len(time), 19))
        ranges[np.arange(len(time))[:, None] % 19 != np.arange(19)] = np.nan
        inside.append(covered(locate(time, ranges, anchors, online=True), path).mean())
    assert min(inside) > 0.9
