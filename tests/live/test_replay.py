"""A recording through Mosquitto gives the track of `locate --online`, on one machine or three."""

import json
import time
from itertools import count
from threading import Thread

import numpy as np
import pytest

import simnet
from simnet.live import peers
from simnet.live.mqtt.broker import Access, parse_url
from simnet.live.replay import replay
from simnet.topics import Topics


@pytest.fixture(scope="module")
def trolley(recordings):
    folder = recordings / "uwb_cuhk_moving"
    readings, anchors = folder / "readings.csv", folder / "anchors.csv"
    return readings, anchors, simnet.locate(readings, anchors, height=0.97, online=True).table


def assert_same_track(rows, track):
    assert [row["time"] for row in rows] == track["time"].tolist()
    assert list(rows[0]) == list(track)
    for axis in "xy":
        assert np.abs([row[axis] for row in rows] - track[axis]).max() < 1e-3


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_one_process(probe, launch, trolley, tmp_path, protocol):
    readings, anchors, track = trolley
    site, record = ("--broker", probe.url, "--prefix", probe.prefix), tmp_path / "record.csv"
    model = ("--anchors", anchors, "--height", 0.97)
    node = launch("attach", *site, *model, "--protocol", protocol, "--record", record, "--json")
    probe.wait_online(1, node)
    assert launch("replay", readings, *site, "--speed", 0).wait() == 0
    assert_same_track(probe.estimates(len(track["time"])), track)
    assert node.stop()["readings"]["received"] == 10_791
    assert_same_track(
        probe.estimates(), simnet.locate(record, anchors, height=0.97, online=True).table
    )


def test_two_estimator_processes_and_a_fusion_process(probe, launch, trolley):
    readings, anchors, track = trolley
    site = ("--broker", probe.url, "--prefix", probe.prefix)
    model = ("--anchors", anchors, "--height", 0.97, "--json")
    nodes = [
        launch("attach", *site, *model, "--role", role, "--name", name)
        for role, name in [("estimator", "east"), ("estimator", "west"), ("fusion", "hub")]
    ]
    probe.wait_online(3, *nodes)
    assert launch("replay", readings, *site, "--speed", 0).wait() == 0
    assert_same_track(probe.estimates(len(track["time"])), track)
    east, west, hub = (node.stop()["readings"]["received"] for node in nodes)
    assert east + west == hub == 10_791
    assert min(east, west) > 0


def test_estimators_join_and_leave_mid_stream(probe, start, anchors):
    fusion = start(probe, role="fusion", name="hub", anchors=anchors)
    east = start(probe, role="estimator", name="east", anchors=anchors)

    def send(first):
        for tick in range(first, first + 10):
            probe.send_epoch(tick / 10)
        probe.estimates(first + 10)

    send(0)
    west = start(probe, role="estimator", name="west", anchors=anchors)
    send(10)
    east.stop()
    probe.sync()
    send(20)
    assert 60 < west.stop()["readings"]["received"] < 120
    counts = fusion.stop()["readings"]
    assert counts["received"] == counts["used"] + counts["outlier"] == 180, counts


def test_a_sensor_that_comes_back_to_an_estimator_has_missed_nothing(probe, start, anchors):
    fusion = start(probe, role="fusion", name="hub", anchors=anchors)
    east = start(probe, role="estimator", name="east", anchors=anchors)

    def send(tick):
        probe.send_epoch(tick / 10, seq=tick)
        probe.estimates(tick + 1)

    send(0)
    west = start(probe, role="estimator", name="west", anchors=anchors)
    send(1)
    assert west.stop()["readings"]["received"] > 0
    send(2)
    east.stop()
    summary = fusion.stop()
    assert (summary["readings"]["received"], summary["missing"]) == (18, 0)
    assert not any("went away" in note for note in summary["notes"])


def test_an_estimator_that_stops_mid_stream_hands_every_reading_over(probe, start, anchors):
    fusion = start(probe, role="fusion", name="hub", anchors=anchors)
    east, west = (start(probe, role="estimator", name=n, anchors=anchors) for n in ("east", "west"))
    leaving, ticks = Thread(target=east.abandon), count()
    leaving.start()
    while leaving.is_alive():
        probe.send_epoch(next(ticks) / 100).wait_for_publish()
        time.sleep(0.005)
    west.stop()
    assert fusion.stop()["readings"]["received"] == 6 * next(ticks)


def test_the_share_of_an_estimator_that_left_no_will_moves(
    probe, start, anchors, monkeypatch, wait_for
):
    """After a power cut, a broker with persistence still has its `online` and its claim."""
    monkeypatch.setattr(peers, "RENEWAL", 0.0)
    monkeypatch.setattr(peers, "LEASE", 2.0)
    claims = f"{probe.prefix}/claims"
    probe.publish(f"{claims}/west", {"": ["*"]}, retain=True)
    probe.publish(f"{probe.prefix}/status/west", "online", retain=True)
    probe.client.subscribe(f"{claims}/+")
    probe.wait_online()
    east = start(probe, role="estimator", name="east", anchors=anchors)
    withdrawn = wait_for(lambda: [m.topic for m in probe.under("claims") if not m.payload])
    assert withdrawn == [f"{claims}/west"]
    probe.send_epoch(0)
    assert east.stop()["readings"]["received"] == 6


def test_estimators_take_the_sensors_that_they_are_given(probe, start, anchors):
    start(probe, role="fusion", name="hub", anchors=anchors)
    shares = {"east": ["A0"], "west": ["A[1-5]"]}
    nodes = [
        start(probe, role="estimator", name=n, anchors=anchors, sensors=s)
        for n, s in shares.items()
    ]
    probe.send_epoch(0)
    assert probe.estimates(1)[0]["x"] == pytest.approx(2, abs=1e-3)
    assert [node.stop()["readings"]["received"] for node in nodes] == [1, 5]


def test_all_of_a_short_replay_arrives(port, connect, launch, tmp_path, wait_for):
    path = tmp_path / "readings.csv"
    path.write_text("time,sensor,value\n" + "".join(f"{i},a/#,{i}\n" for i in range(500)))
    probe = connect(port)
    probe.client.subscribe(probe.prefix + "/readings/+", 1)
    probe.sync()
    sender = launch("replay", path, "--broker", probe.url, "--prefix", probe.prefix, "--speed", 0)
    assert sender.wait() == 0
    wait_for(lambda: len(probe.under("readings")) >= 500)
    assert [json.loads(m.payload)["value"] for m in probe.under("readings")] == list(range(500))


def test_a_length_in_the_header_is_sent_in_metres(probe, launch, tmp_path, wait_for):
    path = tmp_path / "readings.csv"
    path.write_text("time,sensor,value (mm)\n0,a,2500\n")
    probe.client.subscribe(probe.prefix + "/readings/+", 1)
    probe.sync()
    sender = launch("replay", path, "--broker", probe.url, "--prefix", probe.prefix)
    assert sender.wait() == 0
    (message,) = wait_for(lambda: probe.under("readings"))
    assert json.loads(message.payload)["value"] == 2.5
    assert "in metres" in sender.log


def test_a_replay_that_no_node_hears_says_so(probe, start, caplog):
    caplog.set_level("INFO")
    message = [(0.0, f"{probe.prefix}/readings/a", b"1")]
    start(probe)
    for prefix, unheard in ((probe.prefix, False), (probe.prefix + "-other", True)):
        replay(message, parse_url(probe.url, Access()), Topics(prefix), speed=0)
        assert ("No node answered" in caplog.text) == unheard


def test_speed_sets_the_pace(probe):
    broker, began = parse_url(probe.url, Access()), time.monotonic()
    messages = [(when, f"{probe.prefix}/readings/a", b"1") for when in (100.0, 103.0)]
    assert replay(messages, broker, Topics(probe.prefix), speed=10) == 2
    assert time.monotonic() - began >= 0.3
