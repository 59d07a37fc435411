"""Checkpoints of both nodes."""

import io

import numpy as np
import pytest
from msgspec.structs import astuple

from nodes import Anchors, FusionNode, InputError, PartialEstimator, Settings
from nodes.columns import join
from nodes.record import fuse_record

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
    pair, parts, now, start = site.pair(settings, anchors), [], 0.0, 0
    for stop in [*np.sort(random.choice(len(rows), 6, replace=False)), len(rows)]:
        for row in rows[start:stop]:
            now += 0.004
            pair.receive_one(*row, now)
            parts.append(pair.poll(now) if random.random() < 0.3 else None)
        state, pair = stored(pair.state()), site.pair(settings, anchors)
        pair.restore(state)
        start = random.integers(0, stop + 1) * (random.random() < 0.8)  # never acknowledged
    record = fuse_record(site.readings(rows), settings, anchors, online=True)
    parts.append(pair.flush())
    assert astuple(pair.fusion.counts)[:3] == astuple(record.counts)[:3]
    site.assert_same(join(list(filter(None, parts))), record.estimates)


def test_a_replay_into_a_restored_node_is_explained(site):
    rows, pair = site.rows(np.arange(150) / 2), site.pair(Settings(), site.anchors)
    for start in (0, 100):
        for i, row in enumerate(rows):
            pair.receive_one(*row, start + i / 1000)
        pair.flush()
        state, pair = stored(pair.state()), site.pair(Settings(), site.anchors)
        pair.restore(state)
    assert pair.fusion.counts.duplicate == len(rows)
    assert any("came again" in note for note in pair.fusion.notes())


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
