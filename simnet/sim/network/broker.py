"""A virtual MQTT broker and its clients, in SimPy time.

It has wildcards, retained messages, shared subscriptions, last wills, and QoS 0 and 1. To keep a
message cheap, only its arrival at the broker is a SimPy event. At the far end it waits in the
client's inbox, as it would in a socket, until the client wakes and reads.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Any

import simpy
from msgspec.structs import replace
from paho.mqtt.matcher import MQTTMatcher

from simnet.sim.network.links import Link, Message, Packet, Tally, packet_size
from simnet.sim.randomness import Streams
from simnet.sim.scenario import schema

WILL_DELAY = 1.5  # keepalives of silence after which MQTT takes a client for dead

_arrival = itemgetter(0)


@dataclass
class _Subscription:
    """One client's, or a group's that takes each message once."""

    qos: int
    members: list["Client"] = field(default_factory=list)


class Broker:
    is_public = False
    """Whether clients outside the simulation can subscribe."""

    def __init__(self, env: simpy.Environment, network: schema.Network, horizon: float) -> None:
        """Nothing is sent again after the time `horizon`."""
        self.env, self.network, self.horizon = env, network, horizon
        self.clients: list[Client] = []
        self._subscriptions: dict[str, dict[object, _Subscription]] = defaultdict(dict)
        self._filters: Any = MQTTMatcher()  # type: ignore[no-untyped-call]
        self._routes: dict[str, list[_Subscription]] = {}  # by topic, until subscriptions change
        self._retained: dict[str, Message] = {}
        self._due: dict[float, list[Message]] = {}

    def subscribe(self, client: "Client", pattern: str, qos: int) -> None:
        """Takes effect at once. `$share/GROUP/FILTER` joins a group, and gets nothing retained."""
        owner: object = client
        if pattern.startswith("$share/"):
            _, owner, pattern = pattern.split("/", 2)
        subscription = self._subscriptions[pattern].setdefault(owner, _Subscription(qos))
        if owner is not client or not subscription.members:
            subscription.members.append(client)
        self._filters[pattern] = pattern
        self._routes.clear()
        if owner is client:
            for topic, message in self._retained.items():
                if pattern in self._filters.iter_match(topic):
                    client.downlink.send(self.env.now, replace(message, qos=min(qos, message.qos)))

    def disconnect(self, client: "Client") -> None:
        for subscriptions in self._subscriptions.values():
            for subscription in subscriptions.values():
                if client in subscription.members:
                    subscription.members.remove(client)
        self._routes.clear()

    def settle(self) -> None:
        """Run until the processes have ended, and every message has arrived or is given up."""
        self.env.run()
        last = max((arrival for client in self.clients for arrival, _ in client.inbox), default=0)
        if last > self.env.now:
            self.env.run(self.env.timeout(last - self.env.now + 1e-9))

    def expect(self, packet: Packet) -> None:
        """Take a message at its time of arrival. Those that arrive together share one event."""
        arrival, message = packet
        if arrival in self._due:
            self._due[arrival].append(message)
        elif (delay := arrival - self.env.now) > 0:
            self._due[arrival] = [message]
            simpy.Timeout(self.env, delay, arrival).callbacks.append(self._arrive)
        else:
            self.route(message)

    def _arrive(self, event: Any) -> None:
        for message in self._due.pop(event.value):
            self.route(message)

    def route(self, message: Message) -> None:
        """Pass on a message that has arrived."""
        if message.retain:
            self._retained[message.topic] = message
            if not message.payload:
                del self._retained[message.topic]
            message = replace(message, retain=False)  # the flag marks only what was kept
        try:
            route = self._routes[message.topic]
        except KeyError:
            route = self._routes[message.topic] = self._find_route(message.topic)
        for subscription in route:
            members = subscription.members
            sent = message if message.qos <= subscription.qos else replace(message, qos=0)
            members[message.key % len(members)].downlink.send(self.env.now, sent)

    def _find_route(self, topic: str) -> list[_Subscription]:
        found = (self._subscriptions[text].values() for text in self._filters.iter_match(topic))
        return [each for subscriptions in found for each in subscriptions if each.members]


class Client:
    """A connection with a clean session, over one link in each direction."""

    def __init__(self, broker: Broker, link: schema.Link, random: Streams) -> None:
        self._broker, self._env, self._qos = broker, broker.env, broker.network.qos
        self.inbox: list[Packet] = []
        broker.clients.append(self)
        common = broker.network.retry, broker.horizon
        up, down = partial(_way, random, "up"), partial(_way, random, "down")
        self.uplink = Link(self._env, link, up, broker.expect, *common)
        self.downlink = Link(self._env, link, down, self.inbox.append, *common)

    def subscribe(self, pattern: str, qos: int | None = None) -> None:
        self._broker.subscribe(self, pattern, self._qos if qos is None else qos)

    def publisher(
        self, topic: str, tally: Tally, retain: bool = False, qos: int | None = None
    ) -> Callable[..., None]:
        """A function of a payload, and optionally a `Message.key`, that publishes to the topic."""
        env, send = self._env, self.uplink.send
        topic_bytes, level = len(topic.encode()), self._qos if qos is None else qos

        def publish(payload: bytes, key: int = 0) -> None:
            tally.messages += 1
            size = packet_size(topic_bytes, len(payload), level)
            send(env.now, Message(topic, payload, size, tally, level, retain, key))

        return publish

    def read(self, until: float) -> list[Packet]:
        """The messages that have arrived by then, in order, each with its time of arrival."""
        self.inbox.sort(key=_arrival)
        count = bisect_right(self.inbox, until, key=_arrival)
        arrived = self.inbox[:count]
        del self.inbox[:count]
        return arrived

    def die(self, topic: str, tally: Tally, will: bytes, downtime: float) -> None:
        """Fall silent. The broker sends on until the keepalive runs out or a successor connects."""
        broker = self._broker

        def notice(_: object) -> None:
            broker.disconnect(self)
            size = packet_size(len(topic.encode()), len(will), 1)
            broker.route(Message(topic, will, size, tally, 1, True, 0))

        silence = min(WILL_DELAY * broker.network.keepalive, downtime)
        self._env.timeout(silence).callbacks.append(notice)


def _way(random: Streams, direction: str, purpose: str) -> Any:
    """Both directions fade together, and lose single packets apart."""
    return random(purpose) if purpose == "bursts" else random(purpose, direction)
