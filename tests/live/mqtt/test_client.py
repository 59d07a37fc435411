"""The shortcuts through paho's private methods do what its public ones do."""

import pytest

from simnet.live.mqtt.broker import Access, parse_url
from simnet.live.mqtt.client import Client
from simnet.live.mqtt.connection import Connection

# Their lengths take one, two and three bytes to write, and the last does not fit one write.
PAYLOADS = [b"", b"\0", b"x" * 200, b"y" * 20_000, b"z" * 8_000_000]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.parametrize("qos", [0, 1])
def test_messages_come_back_as_they_were_sent(probe, monkeypatch, protocol, qos):
    monkeypatch.setattr(Client, "_convert", lambda *_: pytest.fail("paho took its long way"))
    broker, topic = parse_url(probe.url, Access(protocol=protocol)), f"{probe.prefix}/Küche"
    with Connection(broker, [topic]) as connection:
        for payload in PAYLOADS:
            connection.publish(topic, payload, qos, retain=payload == b"\0")
        heard = []
        while len(heard) < len(PAYLOADS) and (more := connection.exchange(10, eager=True)):
            heard += more
    assert [message.payload for message in heard] == PAYLOADS
    assert {(m.topic, m.retained, m.packet > 0) for m in heard} == {(topic, False, qos > 0)}
    with Connection(broker, [topic]) as connection:
        (kept,) = connection.exchange(10, eager=True)
    assert (kept.payload, kept.retained) == (b"\0", True)
