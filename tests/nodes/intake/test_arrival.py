"""However readings arrive, the result is that of the record, and it comes in good time."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from msgspec.structs import astuple

from nodes import Settings
from nodes.record import fuse_record

TEN_HERTZ = np.arange(200) / 10


def assert_as_recorded(site, outcome, rows, settings=None):
    settings = settings or Settings()
    anchors = None if settings.model == "array" else site.anchors
    record = fuse_record(site.readings(rows), settings, anchors, online=True)
    counts = outcome.fusion.counts
    assert (counts.used, counts.outlier) == (record.counts.used, record.counts.outlier), counts
    site.assert_same(outcome.estimates, record.estimates)


def batches(rows, period, phase=lambda sensor: 0.0):
    """Each sensor sends what it has gathered once a period."""
    groups = {}
    for row in rows:
        due = ((row[2] - phase(row[0])) // period + 1) * period + phase(row[0])
        groups.setdefault((due, row[0]), []).append(row)
    return [(due, group) for (due, _), group in groups.items()]


@pytest.mark.parametrize("offsets", [(0,) * 6, np.arange(6) / 61])
def test_estimates_follow_ten_hertz_readings_within_a_quarter_second(site, offsets):
    rows = site.rows(TEN_HERTZ, offsets=offsets)
    jitter = np.random.default_rng(0).uniform(0.001, 0.03, len(rows))
    outcome = site.run([(row[2] + delay, [row]) for row, delay in zip(rows, jitter, strict=True)])
    assert_as_recorded(site, outcome, rows)
    assert np.quantile(outcome.delay, 0.99) < 0.25
    assert outcome.delay.max() < 1.3


@pytest.mark.parametrize("model", ["range", "array"])
@pytest.mark.parametrize("stagger", [0.0, 0.3, 1.7])
def test_sensors_that_send_batches_are_waited_for(site, stagger, model):
    rows = site.rows(np.arange(500) / 10, offsets=np.arange(6) * stagger)
    messages = batches(rows, 10.0, lambda sensor: int(sensor[1]) * stagger - 0.05)
    jitter = np.random.default_rng(0).uniform(0, 0.2 * bool(stagger), len(messages))
    messages = [(at + delay, group) for (at, group), delay in zip(messages, jitter, strict=True)]
    outcome = site.run(messages, settings=Settings(model=model), tick=0.1, linger=20)
    assert_as_recorded(site, outcome, rows, Settings(model=model))
    assert outcome.delay.max() < 27


def test_a_sensor_that_sends_bursts_is_waited_for_once_it_is_known(site):
    rows = site.rows(np.arange(300) / 10)
    outcome = site.run([(r[2] // 4 * 4 + 4 if r[0] == "A3" else r[2], [r]) for r in rows], tick=0.1)
    assert 0 < outcome.fusion.counts.late <= 80


@pytest.mark.parametrize("speed", [0.2, 1.0, 30.0, 1e9])
@pytest.mark.parametrize("settings", [Settings(), Settings(window=1.0, coefficients=2)])
def test_a_replay_at_any_speed_equals_the_record(site, speed, settings):
    first, second = site.rows(np.arange(60) / 10, "a"), site.rows(np.arange(50, 90) / 10, "b")
    rows = sorted(first + [row for row in second if row[0] != "A5"], key=lambda row: row[2])
    outcome = site.run(site.singles(rows, speed), settings=settings, tick=0.05, linger=8)
    assert_as_recorded(site, outcome, rows, settings)
    assert max(outcome.released) < np.inf


@pytest.mark.parametrize("interval", [60.0, 3_600.0, 7 * 86_400.0])
def test_a_fast_replay_of_rare_readings_is_no_clock_error(site, interval):
    rows = site.rows(np.arange(40) * interval, offsets=np.arange(6) * interval / 7)
    outcome = site.run([(i / 100, [row]) for i, row in enumerate(rows)])
    assert_as_recorded(site, outcome, rows)


def test_a_publisher_may_pause_within_an_epoch(site):
    rows = site.rows(TEN_HERTZ)
    pauses = np.cumsum([0.6 if i % 97 == 3 else 1e-4 for i in range(len(rows))])
    assert_as_recorded(
        site, site.run([(at, [r]) for at, r in zip(pauses, rows, strict=True)]), rows
    )


@pytest.mark.parametrize("interval", [0.1, 7_200.0])
def test_two_estimators_at_different_paces_equal_the_record(site, interval):
    rows = site.rows(np.arange(200) * interval)
    fast = site.singles([row for row in rows if row[0] < "A3"], 1e9)
    slow = site.singles([row for row in rows if row[0] >= "A3"], 20 * interval)
    assert_as_recorded(site, site.run(fast, slow, []), rows)


@pytest.mark.parametrize("estimators", [1, 3])
def test_readings_once_a_minute_do_not_wait_for_each_other(site, estimators):
    rows = site.rows(np.arange(5) * 60, offsets=[0, 7, 19, 20, 41, 55])
    streams = [
        [(r[2], [r]) for r in rows if int(r[0][1]) % estimators == i] for i in range(estimators)
    ]
    outcome = site.run(*streams, tick=0.25, linger=5)
    assert_as_recorded(site, outcome, rows)
    assert outcome.delay.max() < 3


def test_a_dead_sensor_stalls_nothing_and_may_return(site):
    rows = [row for row in site.rows(TEN_HERTZ) if row[0] != "A2" or not 5 < row[2] < 15]
    outcome = site.run(site.singles(rows))
    assert_as_recorded(site, outcome, rows)
    assert outcome.delay.max() < 0.25


def test_a_dead_estimator_stalls_only_briefly_and_may_be_replaced(site):
    rows = site.rows(TEN_HERTZ)
    streams = [site.singles([row for row in rows if (row[0] < "A4") == side]) for side in (1, 0)]
    outcome = site.run(*streams, deaths={1: (5.0, 15.0)})
    assert outcome.estimates.time.tolist() == TEN_HERTZ.tolist()
    assert outcome.delay.max() < 3.5
    assert outcome.delay[90:].max() < 0.25
    assert 2 * 99 <= len(rows) - sum(astuple(outcome.fusion.counts)) <= 2 * 102


@examples(max_examples=8)
@given(st.integers(0, 10**6), st.integers(1, 3), st.booleans(), st.booleans())
def test_enough_lateness_undoes_a_bad_network(site, seed, estimators, batched, windowed):
    random, rows = np.random.default_rng(seed), site.rows(np.arange(100) / 10)

    def link(now):
        return now + random.uniform(0, 1.5, 1 + (random.random() < 0.2)) * (random.random() < 0.5)

    streams = [[] for _ in range(estimators)]
    for sent, group in batches(rows, 0.5) if batched else site.singles(rows):
        streams[int(group[0][0][1]) % estimators] += [(at, group) for at in link(sent)]
    settings = Settings(lateness=2.5, window=0.5, coefficients=2 if windowed else None)
    outcome = site.run(*streams, settings=settings, tick=0.1, link=link)
    assert_as_recorded(site, outcome, rows, settings)
    sent = sum(len(group) for stream in streams for _, group in stream)
    assert outcome.fusion.counts.duplicate == sent - len(rows)
    assert outcome.fusion.missing == 0


@examples(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0.01, 1.0, 100.0, 1e7]))
def test_every_reading_is_counted_once_whatever_its_time(site, seed, wildness):
    random = np.random.default_rng(seed)
    rows = site.rows(np.arange(40) / 4)
    messages = []
    for sensor, target, time, value in rows:
        stamp = time + wildness * random.standard_cauchy() * (random.random() < 0.2)
        value = value if random.random() < 0.95 else random.choice([np.nan, np.inf, 1e200])
        row = (sensor if random.random() < 0.95 else "stranger", target, stamp, float(value))
        messages.append((time, [row] * int(random.integers(1, 3))))
    outcome = site.run(messages[::2], messages[1::2], tick=0.1)
    assert sum(astuple(outcome.fusion.counts)) == sum(len(group) for _, group in messages)
    assert np.isfinite(outcome.estimates.mean).all()


def test_lost_partials_are_reported(site):
    rows = site.rows(TEN_HERTZ)
    outcome = site.run(site.singles(rows), link=lambda now: [] if 5 < now < 6 else [now])
    assert outcome.fusion.missing == len(rows) - sum(astuple(outcome.fusion.counts)) > 0


def test_shifting_the_clock_changes_only_the_times(site):
    rows = site.rows(np.arange(100) / 8)
    shifted = [
        (sensor, target, time + 1_799_086_811.125, value) for sensor, target, time, value in rows
    ]
    a, b = (site.run(site.singles(each)).estimates for each in (rows, shifted))
    assert np.allclose(a.mean, b.mean, rtol=0, atol=1e-9)


def test_a_publisher_may_pause_between_the_targets_of_one_time(site):
    rows = sorted(
        site.rows(TEN_HERTZ[:20], "a") + site.rows(TEN_HERTZ[:20], "b"), key=lambda r: r[2]
    )
    pauses = np.cumsum([0.6 if i % 36 == 18 else 1e-4 for i in range(len(rows))])
    assert_as_recorded(
        site, site.run([(at, [r]) for at, r in zip(pauses, rows, strict=True)]), rows
    )


def test_targets_are_not_lost_between_batches(site):
    pipeline, messages = (
        site.pair(Settings(), site.anchors),
        batches(site.rows(np.arange(120)), 30.0),
    )
    for now in np.arange(0, 130, 0.5):
        for group in [group for due, group in messages if due == now]:
            site.send(pipeline, now, group)
        pipeline.poll(now)
        assert not pipeline.fusion.lost()


def test_jitter_is_learned(site):
    rows = site.rows(np.arange(600) / 10)
    jitter = np.random.default_rng(0).exponential(0.1, len(rows))
    outcome = site.run(
        [(r[2] + delay, [r]) for r, delay in zip(rows, jitter, strict=True)], tick=0.05
    )
    assert outcome.fusion.counts.late < 0.015 * len(rows)
    assert np.median(outcome.delay) < 1
