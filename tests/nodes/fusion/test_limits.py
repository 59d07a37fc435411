"""Targets that fall silent, and memory that stays bounded."""

import numpy as np
import pytest
from msgspec.structs import astuple

from nodes import Anchors, FusionNode, PartialEstimator, Settings
from nodes.limits import MAX_SENSORS, MAX_TARGETS
from nodes.messages import Readings

ARRAY = Settings(model="array")


@pytest.mark.parametrize("interval, patience", [(0.1, 10), (60.0, 180)])
def test_a_silent_target_is_announced_once_after_its_own_patience(site, interval, patience):
    pair = site.pair(Settings(), site.anchors)
    for row in site.rows(np.arange(5) * interval):
        pair.receive_one(*row, row[2])
        pair.poll(row[2])
        assert not pair.fusion.lost()
    lost = {}
    for second in range(1, 400):
        pair.poll(row[2] + second)
        lost |= {second: names} if (names := pair.fusion.lost()) else {}
    assert list(lost.values()) == [["tag"]]
    assert patience <= min(lost) <= patience + 2


def test_memory_is_flat_over_one_off_names_and_a_regular_target_stays(site):
    pair, sizes, regular = site.pair(ARRAY, None), [], 0
    for i in range(100_000):
        pair.receive_one("S", "regular" if i % 500 == 0 else f"phone {i}", i / 1e3, 1.0, i / 1e3)
        if i % 1000 == 999 and (estimates := pair.poll(i / 1e3)):
            assert len(estimates.targets) <= 1000
            assert "regular" in pair.fusion.tracker.targets
            sizes.append(len(pair.fusion.tracker.targets))
            regular += "regular" in pair.fusion.lost()
    assert max(sizes) < MAX_TARGETS + 17_000
    assert not regular
    pair.flush()
    assert sum(astuple(pair.fusion.counts)) == 100_000


def test_ten_thousand_targets_and_six_hundred_sensors(site):
    random = np.random.default_rng(0)
    grid = np.stack(np.meshgrid(np.arange(30), np.arange(20)), axis=2).reshape(-1, 2) * 10.0
    anchors = Anchors(tuple(f"A{i:03}" for i in range(600)), grid)
    places = random.uniform(0, (290, 190), (10_000, 2))
    corner = (places // 10).astype(np.int32) @ np.array([1, 30], np.int32)
    sensor = (corner[:, None] + np.array([0, 1, 30, 31], np.int32)).ravel()
    target, names = (
        np.arange(10_000, dtype=np.int32).repeat(4),
        tuple(f"T{i:05}" for i in range(10_000)),
    )
    ranges = np.linalg.norm(places[target] - grid[sensor], axis=1)
    pair = site.pair(Settings(calibration="none"), anchors)
    for now in (0.0, 1.0):
        value = ranges + random.normal(0, 0.05, len(ranges))
        pair.receive(
            Readings(np.full(len(value), now), target, sensor, value, names, anchors.names), now
        )
        pair.poll(now)
    errors = pair.flush().mean[-10_000:] - places
    assert len(pair.fusion.tracker.targets) == 10_000
    assert np.median(np.abs(errors)) < 0.05


def test_sensors_past_the_limit_are_counted(caplog):
    estimator = PartialEstimator("E", ARRAY)
    for i in range(MAX_SENSORS + 500):
        estimator.receive_one(f"S{i}", "t", 0.0, 1.0, 0.0)
    counts = estimator.flush().counts
    assert (counts.used, counts.invalid, len(caplog.messages)) == (MAX_SENSORS, 500, 1)


@pytest.mark.parametrize("flushed", [False, True])
def test_an_estimator_that_dies_with_readings_is_named(flushed):
    estimator, fusion = PartialEstimator("east", ARRAY), FusionNode(ARRAY)
    estimator.receive_one("a", "room", 0.0, 20.0, now=0.0)
    fusion.receive(estimator.flush() if flushed else estimator.poll(0.0), 0.0)
    fusion.drop("east")
    assert any("'east' went away" in note for note in fusion.notes()) != flushed


def test_a_backlog_comes_out_in_pieces_even_when_time_goes_back():
    def rows(most):
        estimator, sizes, times = PartialEstimator("east", ARRAY), [], []
        for first in (1000, 0):
            for time in range(first, first + 100):
                for sensor in "abc":
                    estimator.receive_one(sensor, "room", float(time), 20.0, now=0.0)
        for now in range(2, 100):
            if partial := estimator.poll(now, most):
                sizes.append(len(partial.summaries.time))
                times += partial.summaries.time.tolist()
        return max(sizes), times

    (largest, pieces), (_, whole) = rows(20), rows(np.inf)
    assert largest == 21  # an epoch is never split
    assert pieces == whole
    assert len(whole) == 600
