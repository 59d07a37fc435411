"""Presets and mappings, with payloads in the devices' own shapes."""

import json
import math
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from simnet import InputError
from simnet.live.channel import Channel
from simnet.live.config import Config, make_device, make_plans, read_config
from simnet.live.devices.quantities import Stamps, convert
from simnet.live.devices.sources import Mapped, presets
from simnet.live.mqtt.client import Message
from simnet.live.mqtt.filters import disjoint
from simnet.live.router import Inputs, Router
from simnet.topics import Topics

EVENING = datetime(2027, 1, 4, 18, 20, 11, tzinfo=UTC).timestamp()
ROOMS = {"hall": (0, 0), "den": (6, 0), "bed": (0, 6), "bath": (6, 6)}


def read(keys, topic, payload, model="array", unit=None):
    source = Mapped(make_device(keys), Stamps("Europe/Berlin"), model, unit, "default")
    assert source.matches(topic)
    assert topic_matches_sub(source.filter, topic)
    heard = source.read(topic, json.dumps(payload).encode(), EVENING)
    return [(name, r.target, r.time, pytest.approx(r.value, nan_ok=True)) for name, r in heard]


@pytest.mark.parametrize(
    ("preset", "topic", "fields", "target"),
    [
        ("espresense", "espresense/devices/tile:a1/{}", {"id": "tile:a1"}, "tile:a1"),
        ("openmqttgateway", "home/{}/BTtoMQTT/D4E5", {"id": "D4:E5"}, "D4E5"),
        (
            "openmqttgateway",
            "home/{}/BTtoMQTT/D4E5",
            {"uuid": "0a", "major": 4, "minor": 0},
            "0a-4-0",
        ),
    ],
)
@pytest.mark.parametrize("model", [None, "range"])
def test_receivers_locate_a_beacon(probe, start, tmp_path, preset, topic, fields, target, model):
    anchors = tmp_path / "rooms.csv"
    anchors.write_text("sensor,x,y\n" + "".join(f"{n},{x},{y}\n" for n, (x, y) in ROOMS.items()))
    known = {"model": model} if model else {}
    node = start(probe, anchors=str(anchors), devices=[{"preset": preset}], fusion=known)
    for room, place in [*ROOMS.items()] * 10:
        distance = math.dist(place, (2, 1))
        values = {"rssi": -59 - 20 * math.log10(distance), "distance": distance}
        probe.publish(topic.format(room), fields | values, qos=0)
    probe.publish("espresense/devices/tile:a1/hall/report", {"rssi": 0})
    summary = node.stop()
    assert (summary["readings"]["received"], summary["readings"]["invalid"]) == (40, 0)
    assert node.service.channels[0].plan.settings.model == (model or "rssi")
    last = probe.estimates(summary["targets"][target]["rows"])[-1]
    assert math.dist((last["x"], last["y"]), (2, 1)) < 1


def test_three_makes_of_thermometer_form_one_array(probe, start):
    devices = [{"preset": name} for name in ("zigbee2mqtt", "tasmota", "esphome")]
    node = start(probe, devices=devices)
    probe.publish("zigbee2mqtt/cellar/north wall", {"temperature": 12.0, "humidity": 71.5})
    probe.publish("zigbee2mqtt/cellar/north wall/availability", {"state": "online"})
    probe.publish("zigbee2mqtt/cellar/north wall/set", {"temperature": 30})
    probe.publish("zigbee2mqtt/bridge/devices", [{"temperature": 40}])
    chips = {"DS18B20-1": {"Temperature": 53.6}, "AM2301": {"Temperature": None}}
    probe.publish("tele/shed/SENSOR", {"Time": "2027-01-04T19:20:11", **chips, "TempUnit": "F"})
    probe.publish("greenhouse/sensor/soil_temperature/state", "12.0")
    probe.publish("greenhouse/sensor/soil_temperature/state", "nan")
    probe.publish("greenhouse/sensor/wifi_signal/state", "-60")
    summary = node.stop()
    assert set(summary["sensors"]) == {
        "cellar/north wall",
        "shed/DS18B20-1",
        "greenhouse/soil_temperature",
    }
    assert (summary["readings"]["used"], summary["readings"]["invalid"]) == (3, 2)
    assert [row["value"] for row in probe.estimates(1)][-1] == pytest.approx(12)


def test_a_config_holds_a_localization_with_zones_and_two_arrays(
    probe, start, anchors, tmp_path, wait_for
):
    config = tmp_path / "site.toml"
    config.write_text(
        f"""
        anchors = '{anchors}'
        zones.desk.polygon = [[0, 0], [5, 0], [5, 5], [0, 5]]
        [arrays.warmth]
        devices = [{{ preset = "zigbee2mqtt" }}]
        sensors = ["cellar/*"]
        [arrays.damp]
        devices = [{{ preset = "zigbee2mqtt", value = "humidity" }}]
        """
    )
    probe.client.subscribe(f"{probe.prefix}/arrays/+/estimates/+")
    node = start(probe, config=config)
    probe.send_epoch(0)
    probe.publish("zigbee2mqtt/cellar/a", {"temperature": 12, "humidity": 70})
    probe.publish("zigbee2mqtt/attic", {"temperature": 30, "humidity": 70})
    arrays = node.stop()["arrays"]
    assert {name: array["readings"]["used"] for name, array in arrays.items()} == {
        "warmth": 1,
        "damp": 2,
    }
    assert probe.estimates(1)[0]["zone"] == "desk"
    (warmth,) = wait_for(lambda: probe.under("arrays/warmth/estimates/warmth"))
    assert json.loads(warmth.payload)["value"] == pytest.approx(12)


def test_a_list_of_ranges_written_as_text():
    keys = {
        "topic": "uwb/{target}/links",
        "each": "links",
        "sensor": "{A}",
        "value": "R",
        "unit": "cm",
    }
    payload = {"links": [{"A": "17A1", "R": "260"}, {"A": 7, "R": "490"}]}
    assert read(keys, "uwb/tag1/links", payload) == [
        ("17A1", "tag1", None, 2.6),
        ("7", "tag1", None, 4.9),
    ]


def test_a_batch_of_tags_with_nested_anchors():
    keys = {"topic": "tags", "each": "data.anchorData", "sensor": "{anchorId}", "target": "{tagId}"}
    keys |= {"value": "rss", "time": "timestamp", "only": {"success": ["true"]}}
    tag = {
        "tagId": "9",
        "timestamp": EVENING,
        "data": {"anchorData": [{"anchorId": "3", "rss": -83}]},
    }
    payload = [tag | {"success": True}, tag | {"success": False}]
    assert read(keys, "tags", payload) == [("3", "9", EVENING, -83)]


def test_a_sensor_named_by_several_fields():
    keys = {"topic": "rtl_433/+/events", "sensor": "{model}-{id}", "value": "t.0", "time": "time"}
    payload = {"time": "2027-01-04 19:20:11", "model": "Nexus", "id": 143, "t": [3.9]}
    assert read(keys, "rtl_433/pi/events", payload) == [("Nexus-143", "default", EVENING, 3.9)]


@pytest.mark.parametrize(
    "stamp",
    [
        EVENING,
        EVENING * 1000,
        str(int(EVENING * 1e6)),
        "2027-01-04T18:20:11.000Z",
        "2027-01-04T20:20:11+02:00",
    ],
)
def test_ways_to_write_one_time(stamp):
    assert Stamps().seconds(stamp, 0.0) == EVENING


def test_the_hour_that_occurs_twice_is_told_by_the_arrival():
    for hour in (0, 1):
        meant = datetime(2026, 10, 25, hour, 30, tzinfo=UTC).timestamp()
        assert Stamps("Europe/Berlin").seconds("2026-10-25T02:30:00", meant + 2) == meant


@pytest.mark.parametrize(
    ("value", "unit", "wanted", "right"),
    [
        (212, "F", None, 100),
        (100, "°C", "°F", 212),
        (10, "ft", None, 3.048),
        (5, "%", "%", 5),
        (5, "%", "°C", math.nan),
        (5, "cm", "°C", math.nan),
    ],
)
def test_units(value, unit, wanted, right):
    assert convert(value, unit, wanted) == pytest.approx(right, nan_ok=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("anchor = 'a.csv'", "Did you mean 'anchors'"),
        ("every = -1", "every cannot be -1"),
        ("timezone = 'Mars'", "not a time zone"),
        ("prefix = 'a/#'", "topic prefix"),
        ("devices = [{preset = 'shelly'}]", "no preset 'shelly'"),
        ("devices = [{value = 'x'}]", "preset or a topic"),
        ("devices = [{topic = 'a/{sensor}', valeu = 'x'}]", "Did you mean 'value'"),
        ("devices = [{topic = '{sensor...}/a'}]", "not a topic pattern"),
        ("devices = [{preset = 'espresense'}]", "Give --anchors"),
        ("fusion.model = 'rssi'", "Give --anchors"),
        ("[arrays.a]\nsensor = ['x']", "Did you mean 'arrays.a.sensors'"),
        ("[arrays.a]\nfusion.window = 0", r"\[arrays.a\].*window"),
        ("[broker]\npassword = 'hunter2'", "SIMNET_PASSWORD"),
        ("broker = 'mqtt://me:hunter2@host'", "--broker"),
        ("prefix = ", "site.toml"),
    ],
)
def test_a_mistake_in_a_config_is_named(tmp_path, text, message):
    path = tmp_path / "site.toml"
    path.write_text(text)
    with pytest.raises(InputError, match=message) as refusal:
        make_plans(read_config(path, {}))
    assert "hunter2" not in str(refusal.value)


KEYS = st.sampled_from(
    [
        "value",
        "time",
        "target",
        "seq",
        "temperature",
        "Temperature",
        "TempUnit",
        "Time",
        "last_seen",
    ]
)
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())
LEAVES |= st.sampled_from(
    [10**400, "\ud800", "0001-01-01T00:00:00", "9999-12-31T23:59:59-23:00", 1, 2.5]
)
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8
)
PAYLOADS = (
    st.binary() | JSON.map(lambda found: json.dumps(found).encode()) | st.just(b"[" * 100_000)
)
TOPICS = [
    "simnet/readings/a",
    "simnet/readings/",
    "zigbee2mqtt/a",
    "tele/a/SENSOR",
    "a/sensor/temperature/state",
]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(TOPICS), PAYLOADS), max_size=4))
def test_no_payload_crashes_the_node(messages):
    devices = [{"preset": name} for name in presets() if isinstance(presets()[name]["value"], str)]
    (plan,) = make_plans(Config(devices=devices, timezone="Asia/Tokyo"))
    router, inputs = Router(Topics(), [plan]), Inputs()
    for topic, payload in messages:
        assert router.route(Message(topic, payload), inputs)
    for sent in Channel(plan, "all", "node").step(inputs[""], 0.0, last=True).messages:
        assert math.isfinite(json.loads(sent.payload).get("value", 0))


LEVELS = st.lists(st.sampled_from("ab+"), min_size=1, max_size=3)
FILTERS = st.builds(lambda levels, rest: "/".join(levels + ["#"] * rest), LEVELS, st.booleans())


@settings(max_examples=200)
@given(st.lists(FILTERS, max_size=5), st.lists(st.sampled_from("abc"), min_size=1, max_size=4))
def test_filters_keep_their_topics_and_match_none_twice(filters, levels):
    topic = "/".join(levels)
    matching = sum(topic_matches_sub(text, topic) for text in disjoint(filters))
    assert any(topic_matches_sub(text, topic) for text in filters) <= matching <= 1


def test_list_shows_what_is_heard_and_which_preset_reads_it(probe, launch, anchors):
    arguments = ("--broker", probe.url, "--prefix", probe.prefix, "--anchors", anchors)
    lister = launch("attach", *arguments, "--list", "--duration", 100, "--json")
    probe.wait_online(1, lister)
    probe.send("A0", {"value": 3, "target": "tag"})
    probe.send("stranger", "junk")
    probe.publish("espresense/devices/keys/hall", {"rssi": -70})
    probe.sync()
    native = f"{probe.prefix}/readings/#"
    assert [tuple(link.values()) for link in lister.stop()["heard"]] == [
        ("--preset espresense", "hall", "keys", "", 1, -70),
        (native, "A0", "tag", "", 1, 3),
        (native, "stranger", "default", "unknown sensor", 1, None),
    ]
