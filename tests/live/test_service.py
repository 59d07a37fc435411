"""Small inputs that break products like this one, each against a real Mosquitto."""

import csv
import json
import math
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from paho.mqtt import client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from nodes.limits import MAX_TARGETS
from simnet.live import inbox, service
from simnet.live.mqtt import connection
from simnet.live.mqtt.mosquitto import free_port
from simnet.live.router import PAYLOAD_BYTES
from simnet.live.watchers.status_line import describe
from simnet.live.watchers.watcher import Rates, Report


def counted(summary):
    """The counts that are not zero, after checking that they add up."""
    counts = dict(summary["readings"])
    assert counts.pop("received") == sum(counts.values())
    return {kind: count for kind, count in counts.items() if count}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_exact_ranges_give_the_position_with_no_further_input(
    probe, start, anchors, wait_for, protocol
):
    node = start(probe, anchors=anchors, broker={"protocol": protocol})
    probe.send_epoch(12.5, target="tag1")
    (row,) = probe.estimates(1)
    assert (row["time"], row["target"], row["status"]) == (12.5, "tag1", "ok")
    assert (row["x"], row["y"]) == pytest.approx((2, 3), abs=1e-3)
    weights = json.loads(wait_for(lambda: probe.under("weights"))[-1].payload)
    summary = node.stop()
    assert weights == summary["sensors"]
    assert counted(summary) == {"used": 6}
    assert node.service.connection.modern == (protocol == "5")
    assert wait_for(lambda: probe.statuses(b"offline")) == probe.statuses()


def test_estimates_resume_after_the_broker_restarts(mosquitto, connect, start, anchors, caplog):
    port = free_port()
    with mosquitto(port=port):
        before = connect(port)
        node = start(before, anchors=anchors)
        before.send_epoch(0)
        before.estimates(1)
        before.close()
    with mosquitto(port=port):
        after = connect(port, before.prefix)
        after.wait_online()
        after.send_epoch(1)
        assert after.estimates(1)[0]["time"] == 1
        fresh = connect(port, before.prefix)
        fresh.wait_online()
        assert fresh.under("status")[0].retain
        assert counted(node.stop()) == {"used": 12}
    assert "may be missing" in caplog.text


def test_binary_junk_is_counted_and_the_next_reading_is_fused(probe, start):
    node = start(probe)
    probe.send("a", bytes(range(256)))
    probe.send("a", "21.5")
    (row,) = probe.estimates(1)
    assert row["value"] == pytest.approx(21.5)
    assert row["time"] == pytest.approx(time.time(), abs=120)
    assert counted(node.stop()) == {"used": 1, "invalid": 1}


def test_a_thousand_non_numbers_leave_a_finite_state_and_a_short_log(probe, start, caplog):
    node = start(probe)
    for payload in ["nan", "null", "unavailable", "", '{"value": NaN}'] * 200:
        probe.send("a", payload)
    probe.send("a", 7)
    assert probe.estimates(1)[0]["value"] == pytest.approx(7)
    summary = node.stop()
    assert counted(summary) == {"used": 1, "invalid": 1000}
    assert all(math.isfinite(sensor["weight"]) for sensor in summary["sensors"].values())
    assert len(caplog.records) == 1


def test_what_cannot_be_used_is_counted_by_its_reason(probe, start, anchors):
    node = start(probe, anchors=anchors)
    probe.send("A0", {"time": 0, "battery": 90})
    probe.send("A0", " " * PAYLOAD_BYTES + "1")
    probe.send("A0", {"value": 1, "target": "x" * 70_000})
    probe.send("stranger", {"value": [1, 2], "time": [0, 1]})
    probe.send_epoch(0)
    summary = node.stop()
    assert counted(summary) == {"used": 6, "invalid": 5}
    assert summary["refused"] == {"unreadable": 1, "oversize": 2, "unknown_sensor": 2}


def test_a_hole_in_a_batch_costs_only_itself(probe, start):
    node = start(probe)
    probe.send("a", '{"value": [1, null, NaN, "1.1"], "time": [0, 0.1, 0.2, 0.3]}')
    assert [row["time"] for row in probe.estimates(2)] == [0, 0.3]
    assert counted(node.stop()) == {"used": 2, "invalid": 2}


def test_a_batch_without_its_times_is_explained(probe, start, caplog):
    node = start(probe)
    probe.send("a", {"value": [1, 2], "time": [0]})
    assert node.stop()["refused"] == {"unreadable": 2}
    assert "a batch needs" in caplog.text


@pytest.mark.parametrize(
    ("model", "value", "remedy"),
    [
        ("range", -70, "--model rssi"),
        ("rssi", 5, "--model range"),
        ("range", 5000, "in metres"),
        ("range", 5, None),
        ("rssi", -70, None),
    ],
)
def test_readings_that_contradict_the_model_get_one_warning(
    probe, start, anchors, caplog, model, value, remedy
):
    node = start(probe, anchors=anchors, fusion={"model": model})
    for first in (0, 15, 30):
        probe.send("A0", {"value": [value] * 15, "time": list(range(first, first + 15))})
    node.stop()
    warnings = [message for message in caplog.messages if "typically" in message]
    assert [remedy in warning for warning in warnings] == ([True] if remedy else [])


def test_a_retained_reading_is_not_taken_as_fresh(probe, start):
    probe.send("a", 99, retain=True).wait_for_publish()
    node = start(probe)
    probe.send("a", 20, retain=True)
    assert node.stop()["refused"] == {"retained": 1}
    assert [row["value"] for row in probe.estimates(1)] == pytest.approx([20])


def test_a_time_that_goes_back_is_late(probe, start):
    node = start(probe)
    for stamp in (42, 17, 45):
        probe.send("a", {"value": 1.0, "time": stamp})
    assert [row["time"] for row in probe.estimates(2)] == [42, 45]
    assert counted(node.stop()) == {"used": 2, "late": 1}


def test_local_time_gets_the_configured_zone(probe, start, caplog):
    start(probe, timezone="Asia/Tokyo")
    probe.send("a", {"value": 1, "time": "2027-01-04T19:20:11"})
    meant = datetime(2027, 1, 4, 19, 20, 11, tzinfo=ZoneInfo("Asia/Tokyo"))
    assert probe.estimates(1)[0]["time"] == meant.timestamp()
    assert not caplog.records


def test_local_time_with_no_zone_gets_one_warning(probe, start, caplog):
    node = start(probe)
    for second in range(3):
        probe.send("a", {"value": 1, "time": f"2001-01-04T19:20:1{second}"})
    assert counted(node.stop()) == {"used": 3}
    assert probe.estimates(1)[0]["time"] == pytest.approx(time.time(), abs=120)
    (warning,) = caplog.messages
    assert "--timezone" in warning


def test_overload_is_shed_and_counted(probe, start, monkeypatch, catch_up):
    """A small inbox and small steps stand in for a fast publisher. The benchmark has a real one."""
    monkeypatch.setattr(inbox, "INBOX_BYTES", 20_000)
    monkeypatch.setattr(inbox, "STEP_BYTES", 1)
    node = start(probe, every=1000.0)
    for first in range(0, 50_000, 100):
        probe.send("a", {"value": [1.0] * 100, "time": list(range(first, first + 100))})
    summary = node.stop()
    assert summary["readings"]["received"] == 50_000
    assert summary["readings"]["invalid"] == summary["refused"]["shed"] > 0
    assert summary["readings"]["used"] > 0


@pytest.mark.parametrize("qos", [0, 1])
def test_a_burst_is_fused_in_pieces_so_that_no_estimate_is_dropped(probe, start, monkeypatch, qos):
    monkeypatch.setattr(service, "STEP_READINGS", 50)
    monkeypatch.setattr(connection, "OUTBOX_BYTES", 40_000)  # a third of the estimates
    node = start(probe, qos=qos)
    for sensor in "ab":
        probe.send(sensor, {"value": [1.0] * 900, "time": list(range(900))})
    probe.estimates(800)
    summary = node.stop()
    assert (counted(summary), summary["broker"]["unsent"]) == ({"used": 1800}, 0)
    assert [row["time"] for row in probe.estimates(900)] == list(range(900))


def test_a_message_with_properties_reads_like_any_other(probe, start):
    node = start(probe)
    properties = Properties(PacketTypes.PUBLISH)
    properties.ContentType = "text/plain"
    sender = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
    sender.connect("127.0.0.1", probe.port)
    sender.loop_start()
    sender.publish(f"{probe.prefix}/readings/Küche", "4.5", 1, False, properties).wait_for_publish()
    sender.disconnect()
    sender.loop_stop()
    assert probe.estimates(1)[0]["value"] == pytest.approx(4.5)
    assert list(node.stop()["sensors"]) == ["Küche"]


def test_gaps_in_seq_are_reported(probe, start):
    node = start(probe)
    for seq in (0, 1, 5):
        probe.send("a", {"value": 1, "time": seq, "seq": seq})
    summary = node.stop()
    assert summary["missing"] == 3
    assert "3 messages never arrived" in summary["notes"][-1]
    assert "3 missing" in describe(Report(summary, Rates(), connected=True))


def test_silence_gets_a_warning(probe, start, monkeypatch, caplog, wait_for):
    monkeypatch.setattr(service, "SILENCE", 0.1)
    node = start(probe)
    wait_for(lambda: "No readings" in caplog.text)
    node.stop()
    assert sum("--list" in message for message in caplog.messages) == 1


def test_targets_that_are_seen_once_expire(port, connect, start, catch_up):
    probe = connect(port)
    probe.client.unsubscribe([f"{probe.prefix}/estimates/#", f"{probe.prefix}/lost/#"])
    devices = [{"topic": f"{probe.prefix}/scan/{{sensor}}", "time": "time"}]
    node = start(probe, devices=devices, every=1.0)
    for first in range(0, 100_000, 1000):
        scan = [
            {"target": f"phone{i}", "value": -70, "time": i} for i in range(first, first + 1000)
        ]
        probe.publish(f"{probe.prefix}/scan/hall", scan)
    assert counted(node.stop()) == {"used": 100_000}
    (channel,) = node.service.channels
    assert len(channel.fusion.tracker.targets) < MAX_TARGETS
    assert max(len(channel.memory.rows), len(channel.memory.published)) <= 2 * MAX_TARGETS


def test_a_target_that_falls_silent_is_announced(probe, start, wait_for):
    start(probe)
    for second in range(30):
        for target in ("stays", "leaves")[: 2 if second < 3 else 1]:
            probe.send("a", {"value": 1, "time": second, "target": target})
    (message,) = wait_for(lambda: probe.under("lost"))
    assert message.topic == f"{probe.prefix}/lost/leaves"


def test_two_commands_with_defaults_share_a_broker_and_names_stay_text(
    mosquitto, connect, launch, cleanup, tmp_path, catch_up
):
    probe = connect(cleanup.enter_context(mosquitto()), "simnet")
    record = tmp_path / "record.csv"
    nodes = [
        launch("attach", "--broker", probe.url, "--json", *more)
        for more in ([], ["--record", record])
    ]
    probe.wait_online(2, *nodes)
    names = {"<b>x</b>": "<b>x<%2Fb>", "=1+1": "=1%2B1", "a/#": "a%2F%23", "../x": "..%2Fx"}
    for name, level in names.items():
        probe.send(level, {"value": 1, "time": 0, "target": name})
    assert {row["target"] for row in probe.estimates(8)} == set(names)
    assert {m.topic.removeprefix("simnet/estimates/") for m in probe.under("estimates")} == {
        *names.values()
    }
    assert not probe.statuses(b"offline")
    assert len(set(probe.statuses())) == len(probe.statuses()) == 2
    for node, number in zip(nodes, (2, 15), strict=True):  # SIGINT and SIGTERM
        assert set(node.stop(number)["sensors"]) == set(names)
    rows = list(csv.DictReader(record.read_text().splitlines()))
    assert [row["sensor"] for row in rows] == ["<b>x</b>", "'=1+1", "a/#", "../x"]


def test_every_thins_each_target(probe, start):
    node = start(probe, every=0.5)
    for target in "pq":
        times = [i / 10 for i in range(16)]
        probe.send(target, {"value": [1.0] * 16, "time": times, "target": target})
    assert node.stop()["targets"] == {"p": {"rows": 16}, "q": {"rows": 16}}
    for target in "pq":
        assert [r["time"] for r in probe.estimates(8) if r["target"] == target] == [0, 0.5, 1, 1.5]


def test_patterns_choose_targets(probe, start):
    node = start(probe, include=["tag*"], exclude=["tag2"])
    for target in ("tag1", "tag2", "phone"):
        probe.send("a", {"value": 1, "time": 0, "target": target})
    assert list(node.stop()["targets"]) == ["tag1"]


@pytest.mark.parametrize(
    ("patterns", "followed"),
    [
        ({"exclude": ["irk:*"]}, 1),
        ({"exclude": ["irk:11"]}, 2),
        ({"include": ["irk:*"]}, 2),
        ({"include": ["irk:11"]}, 1),
    ],
)
def test_patterns_choose_hidden_targets_by_their_own_names(probe, start, patterns, followed):
    node = start(probe, devices=[{"topic": probe.prefix + "/scan/{sensor}"}], **patterns)
    for target in ("irk:11", "irk:22", "keys"):
        probe.publish(f"{probe.prefix}/scan/hall", {"value": 1, "target": target})
    summary = node.stop()
    assert len(summary["targets"]) == followed
    assert "irk" not in json.dumps(summary)
