"""Checkpoints, the wire, records in chunks, and memory that stays bounded."""

import io
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from msgspec.structs import astuple

from nodes import Anchors, FusionNode, InputError, PartialEstimator, Settings
from nodes.columns import join, take
from nodes.encoding import wire
from nodes.limits import MAX_SENSORS, MAX_TARGETS
from nodes.messages import Readings
from nodes.record import NeedsWholeRecord, RecordFuser, fuse_record

ARRAY = Settings(model="array")
EXACT = Settings(motion="static", weighting="exact", window=0.5, coefficients=1)


def stored(state):
    np.savez(file := io.BytesIO(), **state)
    return dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("settings", [Settings(), ARRAY, EXACT])
def test_after_crashes_and_redelivery_each_reading_counts_once(site, seed, settings):
    random, rows = np.random.default_rng(seed), site.rows(np.arange(150) / 2)
    anchors = None if settings is ARRAY else site.anchors
    pipeline, parts, now, start = site.pair(settings, anchors), [], 0.0, 0
    for stop in [*np.sort(random.choice(len(rows), 6, replace=False)), len(rows)]:
        for row in rows[start:stop]:
            now += 0.004
            pipeline.receive_one(*row, now)
            parts.append(pipeline.poll(now) if random.random() < 0.3 else None)
        state, pipeline = stored(pipeline.state()), site.pair(settings, anchors)
        pipeline.restore(state)
        start = random.integers(0, stop + 1) * (random.random() < 0.8)  # never acknowledged
    record = fuse_record(site.readings(rows), settings, anchors, online=True)
    parts.append(pipeline.flush())
    assert astuple(pipeline.fusion.counts)[:3] == astuple(record.counts)[:3]
    site.assert_same(join(list(filter(None, parts))), record.estimates)


def test_an_estimator_that_goes_back_to_its_checkpoint_adds_nothing_twice(site):
    rows, fusion = site.rows(np.arange(60) / 10), FusionNode(Settings(), site.anchors)

    def feed(estimator, rows, every):
        for i, row in enumerate(rows):
            estimator.receive_one(*row, row[2])
            if i % every == 0 and (partial := estimator.poll(row[2])):
                fusion.receive(partial, row[2])
                fusion.poll(row[2])

    first, second = (PartialEstimator("E", Settings(), site.anchors) for _ in range(2))
    feed(first, rows[:100], 7)
    second.restore(first.state())
    feed(first, rows[100:250], 7)
    feed(second, rows[100:], 31)
    fusion.receive(second.flush(), 6.0)
    fusion.flush()
    assert sum(astuple(fusion.counts)[:2]) == sum(astuple(fusion.counts)) == len(rows)


def test_a_state_that_does_not_fit_is_refused(site):
    state = site.pair(Settings(), site.anchors).state()
    fewer = Anchors(site.anchors.names[:4], site.anchors.positions[:4])
    for node in (PartialEstimator("E", Settings(), fewer), FusionNode(Settings(), fewer)):
        with pytest.raises(InputError, match="anchors"):
            node.restore(state)
    for damaged in ({}, state | {"estimator": state["estimator"][:-9]}):
        with pytest.raises(InputError, match="saved state"):
            site.pair(Settings(), site.anchors).restore(damaged)


@pytest.fixture(scope="module")
def partial(site):
    estimator = PartialEstimator("E", Settings(rule="lmse", window=1, coefficients=2), site.anchors)
    estimator.receive(site.readings(site.rows(np.arange(10) / 10)), 0.0)
    return estimator.flush()


def test_a_partial_crosses_the_wire_unchanged(partial):
    assert repr(wire.decode(wire.encode(partial))) == repr(partial)


def test_unsound_partials_are_refused(partial):
    rows, data = partial.summaries, wire.encode(partial)
    changes = [
        *({"value": rows.value * np.nan}, {"count": -rows.count}, {"time": rows.time[::-1]}),
        *({"sensor": rows.sensor - 1}, {"sensors": ("A0",)}, {"spare": rows.spare[1:]}),
    ]
    unsound = [wire.encode(replace(partial, summaries=replace(rows, **c))) for c in changes]
    for payload in (b"", b"{}", data[:-5], data[:3] + b"\x02" + data[4:], *unsound):
        with pytest.raises(InputError):
            wire.decode(payload)


@examples(max_examples=300)
@given(st.data())
def test_a_damaged_partial_is_refused_or_harmless(site, partial, data):
    payload = bytearray(wire.encode(partial))
    payload[data.draw(st.integers(0, len(payload) - 1))] = data.draw(st.integers(0, 255))
    try:
        damaged = wire.decode(bytes(payload))
    except InputError:
        return
    fusion = FusionNode(Settings(rule="lmse", window=1, coefficients=2), site.anchors)
    fusion.receive(damaged, 0.0)
    estimates = fusion.flush()
    assert estimates is None or np.isfinite(estimates.mean).all()


@pytest.mark.parametrize("settings", [Settings(), Settings(window=1.0, coefficients=3)])
def test_a_record_is_the_same_shuffled_or_in_chunks(site, settings):
    rows = sorted(
        site.rows(np.arange(3000) / 10) + site.rows(np.arange(40) / 3, "b"), key=lambda r: r[2]
    )
    readings = site.readings([*rows[:50], rows[49], ("X", "b", 0.5, 1.0), *rows[50:]])
    whole = fuse_record(readings, settings, site.anchors, online=True)
    assert (whole.counts.duplicate, whole.counts.invalid) == (1, 1)
    assert sum(astuple(whole.counts)) == len(readings.time)
    shuffled = take(readings, np.random.default_rng(0).permutation(len(readings.time)))
    site.assert_same(fuse_record(shuffled, settings, site.anchors, True).estimates, whole.estimates)

    record = RecordFuser(settings, site.anchors)
    parts = [record.feed(take(readings, slice(i, i + 1001))) for i in range(0, 19_000, 1001)]
    site.assert_same(join([*filter(None, parts), record.finish().estimates]), whole.estimates)
    with pytest.raises(NeedsWholeRecord):
        record.feed(take(readings, slice(10)))


def test_a_record_with_nothing_usable_says_why(site):
    with pytest.raises(InputError, match="'X' is not among the anchors"):
        fuse_record(site.readings([("X", "t", 0.0, 1.0)]), Settings(), site.anchors)


@pytest.mark.parametrize("interval, patience", [(0.1, 10), (60.0, 180)])
def test_a_silent_target_is_announced_once_after_its_own_patience(site, interval, patience):
    pipeline = site.pair(Settings(), site.anchors)
    for row in site.rows(np.arange(5) * interval):
        pipeline.receive_one(*row, row[2])
        pipeline.poll(row[2])
        assert not pipeline.fusion.lost()
    lost = {}
    for second in range(1, 400):
        pipeline.poll(row[2] + second)
        lost |= {second: names} if (names := pipeline.fusion.lost()) else {}
    assert list(lost.values()) == [["tag"]]
    assert patience <= min(lost) <= patience + 2


def test_memory_is_flat_over_one_off_names_and_a_regular_target_stays(site):
    pipeline, sizes, regular = site.pair(ARRAY, None), [], 0
    for i in range(100_000):
        pipeline.receive_one(
            "S", "regular" if i % 500 == 0 else f"phone {i}", i / 1e3, 1.0, i / 1e3
        )
        if i % 1000 == 999 and (estimates := pipeline.poll(i / 1e3)):
            assert len(estimates.targets) <= 1000
            assert "regular" in pipeline.fusion.tracker.targets
            sizes.append(len(pipeline.fusion.tracker.targets))
            regular += "regular" in pipeline.fusion.lost()
    assert max(sizes) < MAX_TARGETS + 17_000
    assert not regular
    pipeline.flush()
    assert sum(astuple(pipeline.fusion.counts)) == 100_000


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
    pipeline = site.pair(Settings(calibration="none"), anchors)
    for now in (0.0, 1.0):
        value = ranges + random.normal(0, 0.05, len(ranges))
        pipeline.receive(
            Readings(np.full(len(value), now), target, sensor, value, names, anchors.names), now
        )
        pipeline.poll(now)
    errors = pipeline.flush().mean[-10_000:] - places
    assert len(pipeline.fusion.tracker.targets) == 10_000
    assert np.median(np.abs(errors)) < 0.05


def test_sensors_past_the_limit_are_counted(caplog):
    estimator = PartialEstimator("E", ARRAY)
    for i in range(MAX_SENSORS + 500):
        estimator.receive_one(f"S{i}", "t", 0.0, 1.0, 0.0)
    counts = estimator.flush().counts
    assert (counts.used, counts.invalid, len(caplog.messages)) == (MAX_SENSORS, 500, 1)
