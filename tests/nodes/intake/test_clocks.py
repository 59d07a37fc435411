"""Wrong clocks, clocks that step, and readings that come late or twice."""

import numpy as np
import pytest
from msgspec.structs import astuple

from nodes import PartialEstimator, Settings
from nodes.messages import Counts
from nodes.record import fuse_record

EPOCH, YEAR = 1.8e9, 365 * 86_400.0
ARRAY = Settings(model="array")


def restamp(rows, **clocks):
    return [(s, target, clocks.get(s, float)(time), value) for s, target, time, value in rows]


def named(notes):
    return sorted(
        name for note in notes for name in ("A0", "A1", "A2", "A3", "A4", "A5") if name in note
    )


def assert_others_go_on(site, estimates, counts, notes, rows, bad):
    good = [row for row in rows if row[0] not in bad]
    record = fuse_record(site.readings(good), Settings(), site.anchors, online=True)
    site.assert_same(estimates, record.estimates)
    assert counts.invalid + counts.late + counts.duplicate == len(rows) - len(good)
    assert named(notes) == sorted(bad)


@pytest.mark.parametrize("zero, ahead", [("A0", "A1"), ("A1", "A0"), ("A5", "A2")])
@pytest.mark.parametrize("speed", [1.0, 1e9])
def test_wrong_clocks_are_named_and_the_others_go_on(site, caplog, zero, ahead, speed):
    true = site.rows(EPOCH + np.arange(60) / 10)
    rows = restamp(true, **{zero: lambda _: 0.0, ahead: lambda time: time + YEAR})
    outcome = site.run(
        [(at, [row]) for (at, _), row in zip(site.singles(true, speed), rows, strict=True)],
        linger=5,
    )
    assert named(caplog.messages) == sorted([zero, ahead])
    fusion = outcome.fusion
    assert_others_go_on(site, outcome.estimates, fusion.counts, fusion.notes(), rows, [zero, ahead])
    assert max(outcome.released) < np.inf


@pytest.mark.parametrize("error", [-YEAR, -7_200.0, -100.0, 100.0, 7_200.0, YEAR])
def test_a_clock_that_goes_wrong_and_recovers(site, error):
    true = site.rows(EPOCH + np.arange(150) / 10)
    rows = restamp(true, A2=lambda time: time + error * (5 <= time - EPOCH < 10))
    outcome = site.run([(t[2] - EPOCH, [row]) for t, row in zip(true, rows, strict=True)])
    counts = outcome.fusion.counts
    assert counts.invalid + counts.late == 50
    assert len(outcome.estimates.time) == 150
    assert named(outcome.fusion.notes()) == ["A2"]


@pytest.mark.parametrize("bad", ["A0", "A3"])
def test_a_wrong_clock_among_sensors_that_report_once_a_minute(site, bad):
    true = site.rows(EPOCH + np.arange(6) * 60, offsets=np.arange(6) * 10)
    rows = restamp(true, **{bad: lambda time: time + YEAR})
    outcome = site.run([(t[2] - EPOCH, [r]) for t, r in zip(true, rows, strict=True)], tick=0.5)
    good = {row[2] for row in rows if row[0] != bad}
    assert good <= set(outcome.estimates.time)
    assert len(outcome.estimates.time) <= len(good) + 1  # the very first has nobody to dispute it
    assert named(outcome.fusion.notes()) == [bad]


@pytest.mark.parametrize("clock", [lambda time: time + YEAR, lambda time: time - EPOCH])
def test_an_estimator_whose_only_sensor_has_a_wrong_clock(site, clock):
    true = site.rows(EPOCH + np.arange(150) / 10)
    messages = [(t[2] - EPOCH, [row]) for t, row in zip(true, restamp(true, A5=clock), strict=True)]
    outcome = site.run(*([m for m in messages if (m[1][0][0] == "A5") == side] for side in (0, 1)))
    assert set(outcome.estimates.time) == {row[2] for row in true}
    assert outcome.fusion.counts.invalid + outcome.fusion.counts.late == 150
    assert sum("E1" in note for note in outcome.fusion.notes()) == 1
    assert max(outcome.released) < np.inf


def test_a_clock_that_stays_at_zero_in_a_replay_from_zero(site):
    true = site.rows(np.arange(100) / 10)
    rows = restamp(true, A1=lambda _: 0.0)
    outcome = site.run([(t[2], [row]) for t, row in zip(true, rows, strict=True)])
    assert len(outcome.estimates.time) == 100
    assert outcome.delay.max() < 1.5
    assert named(outcome.fusion.notes()) == ["A1"]


@pytest.mark.parametrize("error", [-3.0, 3.0])
def test_a_clock_that_is_a_little_off_costs_the_others_nothing(site, error):
    true = site.rows(np.arange(100) / 10)
    rows = restamp(true, A4=lambda time: time + error)
    counts = site.run([(t[2], [row]) for t, row in zip(true, rows, strict=True)]).fusion.counts
    assert counts.used + counts.outlier == len(rows)


@pytest.mark.parametrize("pause", [0.0, 0.3, 5.0])
@pytest.mark.parametrize("linger", [0.1, 3.0])
def test_times_42_17_45(site, pause, linger):
    messages = [(i * pause, [("S", "t", time, 1.0 + i)]) for i, time in enumerate((42, 17, 45))]
    outcome = site.run(messages, settings=ARRAY, linger=linger)
    assert outcome.estimates.time.tolist() == [42, 45]
    assert outcome.fusion.counts == Counts(used=2, late=1)


@pytest.mark.parametrize("estimators", [1, 2])
@pytest.mark.parametrize("speed", [4.0, 1e9])
def test_a_replay_may_begin_again(site, speed, estimators):
    rows = site.rows(np.arange(400) / 10)
    messages = site.singles(rows, speed) + site.singles(rows, speed, start=40 / speed + 2)
    streams = [
        [m for m in messages if int(m[1][0][0][1]) % estimators == i] for i in range(estimators)
    ]
    outcome = site.run(*streams, tick=0.05, linger=10)
    assert outcome.estimates.time.tolist() == 2 * sorted({row[2] for row in rows})
    assert sum(astuple(outcome.fusion.counts)) == len(messages)


@pytest.mark.parametrize("step", [-YEAR, -3_600.0, -20.0, 3_600.0, YEAR])
@pytest.mark.parametrize("interval", [0.1, 60.0])
def test_all_clocks_may_step(site, step, interval):
    true = site.rows(EPOCH + np.arange(30) * interval, offsets=np.arange(6) * interval / 6)
    late = EPOCH + 14.99 * interval
    rows = [(s, target, time + step * (time > late), value) for s, target, time, value in true]
    messages = [(t[2] - EPOCH, [row]) for t, row in zip(true, rows, strict=True)]
    counts = site.run(messages, tick=interval / 5, linger=3 + interval).fusion.counts
    assert counts.used + counts.outlier >= len(rows) - 2 * (step == -20)


def test_old_readings_sent_again_are_duplicates(site):
    rows = site.rows(np.arange(100) / 2)
    messages = site.singles(rows[:480], 1e9) + site.singles(rows[:120], 1e9, start=2)
    counts = site.run(messages + site.singles(rows[480:], 1e9, start=4)).fusion.counts
    assert (counts.used + counts.outlier, counts.duplicate) == (600, 120)


def test_a_late_reading_is_late_once_and_then_a_duplicate(site):
    rows = site.rows(np.arange(30) / 10)
    straggler = [("A0", "tag", 0.05, 11.0)]
    counts = site.run([*site.singles(rows), (2.0, straggler), (2.5, straggler)]).fusion.counts
    assert (counts.late, counts.duplicate) == (1, 1)


def test_seq_finds_repeats_of_readings_that_have_no_time():
    estimator = PartialEstimator("E", ARRAY)
    for now, (seq, value) in enumerate([(1, 5.0), (2, 5.0), (2, 5.0), (3, 6.0), (1, 7.0)]):
        estimator.receive_one("S", "t", now, value, now, seq, stamped=False)
    assert estimator.flush().counts == Counts(used=4, duplicate=1)


@pytest.mark.parametrize(
    "numbers, missing",
    [
        ([1, 2, 5, 6], 2),
        ([1, 3, 2, 2], 0),
        ([3, 1, 4], 1),
        ([7, 8, 0, 1, 3], 1),
        ([1, 10**30, 10**9], 0),
    ],
)
def test_gaps_in_seq_are_counted_apart(numbers, missing):
    estimator, restart = PartialEstimator("E", ARRAY), 0
    for seq in numbers:
        restart += 10 * (seq == 0)
        estimator.receive_one("S", "t", (min(seq, 20) + restart) / 10, 1.0, 0.0, seq)
    estimator.restore(estimator.state())
    assert estimator.flush().missing == missing


@pytest.mark.parametrize("online", [True, False])
@pytest.mark.parametrize(
    "start, zero", [(EPOCH, lambda _: 0.0), (EPOCH, lambda t: t - EPOCH), (0, lambda _: 0.0)]
)
def test_wrong_clocks_in_a_record(site, online, start, zero):
    rows = restamp(site.rows(start + np.arange(60) / 10), A1=zero, A4=lambda time: time + YEAR)
    fused = fuse_record(site.readings(rows), Settings(), site.anchors, online)
    assert (fused.counts.invalid, named(fused.notes)) == (120, ["A1", "A4"])
    if online:
        assert_others_go_on(site, fused.estimates, fused.counts, fused.notes, rows, ["A1", "A4"])


def test_a_record_keeps_what_is_merely_far_apart(site):
    times = np.arange(20) / 10
    cases = {
        "late joiners": [
            r for r in site.rows(np.arange(200) * 60) if r[0] == "A0" or r[2] > 11_000
        ],
        "two sessions": site.rows(times) + site.rows(times + YEAR),
        "another target": site.rows(times)
        + [r for r in site.rows(times + YEAR, "b") if r[0] < "A2"],
        "one round": site.rows([0.0], offsets=np.arange(6) * 100),
        "a round and a bit": site.rows([0.0, 3_600.0], offsets=np.arange(6) * 600)[:8],
    }
    for name, rows in cases.items():
        assert not fuse_record(
            site.readings(rows), Settings(), site.anchors, True
        ).counts.invalid, name


@pytest.mark.parametrize(
    "clock, alone, most_lost",
    [
        (lambda sensor, time: time - YEAR * (time > EPOCH + 7_000), 0, 3),
        (lambda sensor, time: time + YEAR * (sensor == "A0"), 1, 2),
        (lambda sensor, time: time + 7_200 * (sensor == "A3"), 1, 3),
        (lambda sensor, time: time * (sensor != "A2"), 1, 0),
    ],
)
def test_hourly_sensors_outvote_a_clock_although_they_never_speak_together(
    site, clock, alone, most_lost
):
    true = site.rows(EPOCH + np.arange(6) * 3_600, offsets=np.arange(6) * 600)
    rows = [(sensor, target, clock(sensor, time), value) for sensor, target, time, value in true]
    outcome = site.run(
        [(t[2] - EPOCH, [r]) for t, r in zip(true, rows, strict=True)], tick=30, linger=400
    )
    wanted = {row[2] for row, t in zip(rows, true, strict=True) if row == t or not alone}
    assert len(wanted - set(outcome.estimates.time)) <= most_lost


@pytest.mark.parametrize("polls", [0, 1])
def test_a_stream_may_end_just_as_its_time_goes_back(polls):
    estimator = PartialEstimator("E", ARRAY)
    for i, time in enumerate([42, 43, 17, 18, 19]):
        estimator.receive_one("S", "t", time, 1.0, i / 10)
        if i == 1 and polls:
            estimator.poll(0.19)
    assert estimator.flush().counts == Counts(used=2, late=3)


@pytest.mark.parametrize("wild", [0.0, 1.8e12, 1e20])
@pytest.mark.parametrize("size", [2, 10])
def test_one_wild_time_in_a_batch_costs_only_itself(site, wild, size):
    rows = site.rows(1.8e9 + np.arange(20 * size) / 10)
    messages = []
    for turn in range(20):
        for sensor in site.anchors.names:
            batch = [row for row in rows if row[0] == sensor][turn * size : (turn + 1) * size]
            if (turn, sensor) == (5, "A0"):
                batch[-1] = (sensor, "tag", wild, 9.0)
            pause = 60 * (turn > 5)  # in which all that waits is released
            messages.append((turn * size / 10 + pause, batch))
    outcome = site.run(messages, tick=0.1)
    counts = outcome.fusion.counts
    assert (counts.used + counts.outlier, counts.invalid) == (len(rows) - 1, 1)
    assert len(outcome.estimates.time) == 20 * size


def test_a_target_whose_clock_is_behind_gets_a_warning(site):
    times = np.arange(100) / 10
    behind = site.singles(site.rows(times - 2, "slow"))
    (note,) = site.run(site.singles(site.rows(times)) + behind).fusion.notes()[:1]
    assert "lateness" in note
