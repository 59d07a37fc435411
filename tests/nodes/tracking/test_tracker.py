"""The tracker as a state machine."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nodes.columns import join, take
from nodes.settings import Anchors, Settings
from nodes.tracking import Tracker, smooth, smoothing
from tests.nodes.tracking.scenes import ANCHORS, circle, clock, distances, rms, summaries

NAMES = tuple(f"S{i}" for i in range(6))
SITES = {"range": Anchors(NAMES, ANCHORS), "rssi": Anchors(NAMES, ANCHORS), "array": None}


def unruly(model, seed, epochs=300):
    """Offsets, spikes, losses, a late joiner, a gap, and two targets."""
    rng, time = np.random.default_rng(seed), clock(epochs)
    time[200:] += rng.choice([0, 1e3])
    target = rng.integers(0, 2, epochs)
    ranges = distances(circle(time + 9 * target))
    exact = {"range": ranges, "rssi": -60 - 20 * np.log10(ranges), "array": ranges[:, :1]}[model]
    values = exact + rng.normal(0, 0.3, 6) + 0.2 * rng.standard_t(1.5, (epochs, 6))
    values[rng.random((epochs, 6)) < rng.choice([0, 0.3, 0.8])] = np.nan
    values[: rng.integers(150), rng.integers(6)] = np.nan
    return summaries(time, values, ("a", "b"), target)


@given(st.sampled_from(list(SITES)), st.integers(0, 10**6))
def test_cuts_and_checkpoints_change_nothing(model, seed):
    rows, settings = unruly(model, seed), Settings(model=model)
    whole = Tracker(settings, SITES[model]).update(rows)
    cuts = rows.time.searchsorted(np.random.default_rng(seed).choice(rows.time, 12))
    tracker, parts = Tracker(settings, SITES[model]), []
    for ends in pairwise(np.unique([0, *cuts, len(rows.time)])):
        parts.append(tracker.update(take(rows, slice(*ends))))
        state, tracker = tracker.state(), Tracker(settings, SITES[model])
        tracker.restore(state)
    np.testing.assert_array_equal(join(parts).mean, whole.mean)
    np.testing.assert_array_equal(join(parts).covariance, whole.covariance)


@given(st.sampled_from(list(SITES)), st.integers(0, 10**6), st.booleans())
@example("array", 142, True)  # a target is heard before the array has any scale
def test_estimates_stay_finite_and_covariances_positive(model, seed, online):
    rows, settings = unruly(model, seed), Settings(model=model)
    tracker = Tracker(settings, SITES[model])
    estimates, tracker = (
        (tracker.update(rows), tracker) if online else smooth(rows, settings, SITES[model])
    )
    assert np.isfinite(estimates.mean).all()
    assert np.linalg.eigvalsh(estimates.covariance[5:]).min() > 0
    assert tracker.counts.used + tracker.counts.outlier == len(rows.time)


def test_smoothing_in_pieces_is_as_good_as_in_one(monkeypatch):
    time = clock(3000)
    rows = summaries(
        time, distances(circle(time)) + np.random.default_rng(0).normal(0.2, 0.1, (3000, 6))
    )
    whole = rms(smooth(rows, Settings(), SITES["range"])[0].mean - circle(time))
    monkeypatch.setattr(smoothing, "CHUNK", 1000)
    pieces = rms(smooth(rows, Settings(), SITES["range"])[0].mean - circle(time))
    assert pieces == pytest.approx(whole, rel=0.15)


def test_a_forgotten_target_leaves_no_memory_behind():
    tracker, ranges = Tracker(Settings(), SITES["range"]), distances(circle(clock(3)))
    for index in range(300):
        tracker.update(summaries(clock(3) + index, ranges, (f"phone {index}",)))
        tracker.forget([f"phone {index}"])
    assert len(tracker.memory.tracks) == 1
    assert len(tracker.memory.links) < 30


def test_only_the_targets_with_no_given_height_are_solved_in_three_dimensions():
    time, anchors = clock(200), np.c_[ANCHORS, [0, 8, 7, 0.5, 1, 9]]
    target = np.arange(200) % 2
    path = np.c_[circle(time), 1.0 + 2 * target]
    ranges = distances(path, anchors) + np.random.default_rng(1).normal(0, 0.03, (200, 6))
    rows = summaries(time, ranges, ("cart", "drone"), target)
    estimates, _ = smooth(rows, Settings(heights={"cart": 1.0}), Anchors(NAMES, anchors))
    assert estimates.mean[::2, 2] == pytest.approx(1.0, abs=1e-9)
    assert not estimates.covariance[::2, 2, 2].any()
    assert rms(estimates.mean[1::2] - path[1::2]) < 0.06


@given(st.sampled_from(list(SITES)), st.integers(0, 10**6), st.sampled_from(["auto", 0.1]))
def test_steps_from_microseconds_to_hours_leave_every_number_finite(model, seed, motion):
    rng, settings = np.random.default_rng(seed), Settings(model=model, motion=motion)
    time = np.cumsum(rng.choice([1e-6, 1e-3, 0.1, 1e4], 200, p=rng.dirichlet([0.3] * 4)))
    values = distances(np.cumsum(rng.normal(size=(200, 2)), axis=0))
    rows = summaries(time, -60 - 20 * np.log10(values) if model == "rssi" else values)
    online = Tracker(settings, SITES[model]).update(rows)
    for estimates in (online, smooth(rows, settings, SITES[model])[0]):
        assert np.isfinite(estimates.mean).all()
        assert np.all(np.einsum("nii->ni", estimates.covariance) >= 0)
