"""paho's client, with a shortcut each way. Each doubles a rate, and rests on a private method."""

import time
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct
from paho.mqtt import client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.properties import VariableByteIntegers

_length = lru_cache(VariableByteIntegers.encode)
_RETAIN, _QOS, _DUP = 0b0001, 0b0110, 0b1000  # bits of a PUBLISH packet's first byte


class Message(Struct, gc=False):
    topic: str
    payload: bytes
    arrival: float = 0.0
    """On the monotonic clock."""
    retained: bool = False
    packet: int = 0
    """The id by which it is acknowledged, or 0 at QoS 0."""
    resent: bool = False


class Outgoing(NamedTuple):
    topic: str
    payload: bytes
    qos: int = 0
    retain: bool = False


class Client(mqtt.Client):
    """Hands each message to `deliver`, which must see to its acknowledgement."""

    def __init__(self, deliver: Callable[[Message], None], client_id: str, **options: Any) -> None:
        super().__init__(CallbackAPIVersion.VERSION2, client_id, manual_ack=True, **options)
        self._deliver, self._has_properties = deliver, self.protocol == mqtt.MQTTv5
        self.on_message = self._convert

    def publish_together(self, messages: Iterable[Outgoing]) -> None:
        """Publish at QoS 0 in one write, where paho would make a lock and a write for each."""
        packets, properties = bytearray(), b"\0" * self._has_properties
        for topic, payload, _, retain in messages:
            name = topic.encode()
            body = len(name).to_bytes(2) + name + properties + payload
            packets.append(mqtt.PUBLISH | retain)
            packets += _length(len(body)) + body
        self._packet_queue(0, packets, 0, 0)  # as no kind of packet, so that paho only writes it

    def _convert(self, _: Any, __: Any, message: mqtt.MQTTMessage) -> None:
        try:
            topic = message.topic
        except UnicodeError:  # a broker should not have passed it on
            topic = ""
        payload, packet = bytes(message.payload), message.mid if message.qos else 0
        self._deliver(
            Message(topic, payload, time.monotonic(), message.retain, packet, message.dup)
        )

    def _handle_publish(self) -> MQTTErrorCode:
        """Read a message that has no properties, and leave any other to paho.

        For each message paho builds a lock and, on MQTT 5, a table of all properties. Those cost
        more than decoding and fusing the reading.
        """
        flags, body = self._in_packet["command"], bytes(self._in_packet["packet"])
        topic_end = 2 + int.from_bytes(body[:2])
        id_end = topic_end + (2 if flags & _QOS else 0)
        if self._has_properties and body[id_end : id_end + 1] != b"\0":
            return super()._handle_publish()
        topic, payload = (
            body[2:topic_end].decode(errors="replace"),
            body[id_end + self._has_properties :],
        )
        packet, now = int.from_bytes(body[topic_end:id_end]), time.monotonic()
        self._deliver(Message(topic, payload, now, flags & _RETAIN > 0, packet, flags & _DUP > 0))
        return MQTTErrorCode.MQTT_ERR_SUCCESS
