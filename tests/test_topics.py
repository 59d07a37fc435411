import json

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from simnet import InputError
from simnet.topics import Reading, Topics, decode_reading, encode, encode_estimates, name_in


@given(st.text())
@example("a/#")
@example("../x")
@example("100%2F")
def test_any_name_is_one_topic_level_and_comes_back(name):
    topic = Topics().readings(name)
    assert topic_matches_sub("simnet/readings/+", topic)
    assert not set(topic) & set("+#\0")
    assert name_in(topic) == name


def test_ordinary_names_are_left_as_they_are():
    assert Topics("site/hall").estimates("Küche 1") == "site/hall/estimates/Küche 1"


@pytest.mark.parametrize("prefix", ["", "a/#", "+", "$SYS"])
def test_a_prefix_that_cannot_be_published_to_is_refused(prefix):
    with pytest.raises(InputError, match="prefix"):
        Topics(prefix)


@pytest.mark.parametrize(
    ("payload", "reading"),
    [
        (b"3", Reading(3.0)),
        (b'{"value": 3.21, "battery": 80}', Reading(3.21)),
        (b'{"value": 1, "time": 12.5, "target": "tag1", "seq": 7}', Reading(1, 12.5, "tag1", 7)),
        (b'{"value": [1, 2], "time": [3, 4]}', Reading([1, 2], [3, 4])),
    ],
)
def test_readings_are_decoded(payload, reading):
    assert decode_reading(payload) == reading
    assert decode_reading(encode(reading)) == reading


@pytest.mark.parametrize(
    "payload",
    [b"", b"\xff", b"nan", b"1e999", b"{}", b'{"value": [1]}', b'{"value": 1, "time": [1]}'],
)
def test_junk_is_a_value_error(payload):
    with pytest.raises(ValueError):
        decode_reading(payload)


def test_an_unknown_number_in_an_estimate_is_null():
    table = {"time": np.array([1.5]), "target": np.array(["t"]), "std": np.array([np.nan])}
    [(target, payload)] = encode_estimates(table)
    assert (target, json.loads(payload)) == ("t", {"time": 1.5, "target": "t", "std": None})
