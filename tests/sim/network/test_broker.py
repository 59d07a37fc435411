import math
from functools import partial

import numpy as np
import pytest
import simpy

from simnet.sim.network.broker import Broker, Client
from simnet.sim.network.links import Tally, packet_size
from simnet.sim.randomness import random_stream
from simnet.sim.scenario.schema import Link, Network


def connect(broker, *patterns, **link):
    client = Client(broker, Link(**link), partial(random_stream, len(broker.clients)))
    for pattern in patterns:
        client.subscribe(pattern)
    return client


def new_broker(**network):
    return Broker(simpy.Environment(), Network(**network), horizon=1000)


def payloads(client):
    return [message.payload for _, message in client.read(math.inf)]


def carry(count=5000, qos=0, **link):
    """Send numbers 10 ms apart over a link. Gives the arrival times, the numbers and the tally."""
    broker, tally = new_broker(qos=qos), Tally()
    listener, publish = connect(broker, "t"), connect(broker, **link).publisher("t", tally)

    def send():
        for number in range(count):
            publish(b"%5d" % number)
            yield broker.env.timeout(0.01)

    broker.env.process(send())
    broker.settle()
    heard = [(time, int(message.payload)) for time, message in listener.read(math.inf)]
    return *np.array(heard).reshape(-1, 2).T, tally


@pytest.mark.parametrize(
    ("pattern", "wanted"),
    [("#", "a a/b a/b/c"), ("a/#", "a a/b a/b/c"), ("+/b", "a/b"), ("a", "a"), ("$x/+", "$x/b")],
)
def test_wildcards_match_live_and_retained_messages_as_mqtt_says(pattern, wanted):
    broker = new_broker()
    early, sender = connect(broker, pattern), connect(broker)
    for topic in ("a", "a/b", "a/b/c", "$x/b"):
        sender.publisher(topic, Tally(), retain=True)(topic.encode())
    assert payloads(early) == payloads(connect(broker, pattern)) == wanted.encode().split()


def test_a_late_subscriber_gets_only_the_last_retained_message():
    broker = new_broker()
    early, sender = connect(broker, "a/#"), connect(broker)
    for topic, payload, retain in [("a/1", b"old", 1), ("a/1", b"new", 1), ("a/1", b"brief", 0)]:
        sender.publisher(topic, Tally(), retain)(payload)
    [(_, kept)] = connect(broker, "a/+").read(math.inf)
    assert (kept.payload, kept.retain) == (b"new", True)
    assert [message.retain for _, message in early.read(math.inf)] == [False] * 3
    sender.publisher("a/1", Tally(), retain=True)(b"")
    assert payloads(connect(broker, "a/+")) == []


def test_a_group_shares_messages_until_a_member_is_found_dead():
    broker = new_broker(keepalive=2)
    first, second = (connect(broker, "$share/g/t") for _ in range(2))
    watcher, publish = connect(broker, "status"), connect(broker).publisher("t", Tally())
    second.die("status", Tally(), b"offline", math.inf)
    for _ in range(2):
        for key in range(4):
            publish(b"%d" % key, key)
        broker.settle()
    assert payloads(first) == [b"0", b"2", b"0", b"1", b"2", b"3"]
    assert [(time, message.payload) for time, message in watcher.read(math.inf)] == [
        (3, b"offline")
    ]


def test_a_message_cannot_be_read_before_it_arrives():
    broker = new_broker()
    listener = connect(broker, "t", latency=2)
    connect(broker, latency=1).publisher("t", Tally())(b"x")
    broker.settle()
    assert listener.read(2.9) == []
    assert len(listener.read(3)) == 1


def test_jitter_adds_to_the_latency_and_reorders():
    time, number, _ = carry(latency=0.1, jitter=0.05)
    delay = time - number / 100
    assert (delay.min(), delay.mean()) == pytest.approx((0.1, 0.15), abs=0.003)
    assert np.any(np.diff(number) < 0)


def test_qos_0_loses_and_counts():
    _, number, tally = carry(loss=0.2)
    assert len(set(number)) == len(number) == 5000 - tally.dropped
    assert tally.dropped == pytest.approx(1000, abs=100)


def test_qos_1_delivers_at_least_once():
    _, number, tally = carry(qos=1, loss=0.2)
    assert set(number) == set(range(5000)) and tally.dropped == 0
    # An attempt ends the exchange if it and its acknowledgement both get through.
    assert tally.resent == pytest.approx(5000 * (1 / 0.8**2 - 1), rel=0.08)
    assert len(number) == pytest.approx(5000 / 0.8, rel=0.02)


def test_a_link_that_loses_everything_is_given_up():
    _, number, tally = carry(count=3, qos=1, loss=1)
    assert (len(number), tally.dropped) == (0, 3)


def test_duplicates():
    assert len(carry(duplicate=0.1)[1]) == pytest.approx(5500, abs=80)


def test_bursts_take_runs_of_messages():
    gaps = np.diff(carry(count=20_000, burst_every=0.9, burst_length=0.1)[1]) - 1
    assert (gaps.sum() / 20_000, gaps[gaps > 0].mean()) == pytest.approx((0.1, 10.5), rel=0.25)


def test_an_outage_loses_qos_0_and_delays_qos_1():
    assert carry(outages=[(9.995, 19.995)])[1].tolist() == [*range(1000), *range(2000, 5000)]
    time, number, _ = carry(qos=1, outages=[(9.995, 19.995)])
    assert sorted(number) == list(range(5000))
    assert not np.any((time > 9.995) & (time < 19.995))


def test_a_narrow_link_queues_and_bytes_are_counted_on_each_hop():
    time, _, tally = carry(count=100, bandwidth=100)
    assert time[-1] == pytest.approx(10)  # of packets of 2 + (2 + 1) + 5 bytes
    assert (tally.messages, tally.packets, tally.bytes) == (100, 200, 2000)


@pytest.mark.parametrize(("rest", "header"), [(127, 2), (128, 3), (16_383, 3), (16_384, 4)])
def test_the_header_grows_as_in_the_standard(rest, header):
    assert packet_size(1, rest - 5, qos=1) == header + rest
