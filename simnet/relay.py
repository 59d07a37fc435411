"""`run --broker`: a scenario whose every message travels through a real broker."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import simpy

from simnet.live.mqtt.broker import Broker, BrokerError
from simnet.live.mqtt.connection import PATIENCE, Connection
from simnet.sim.network import broker as virtual
from simnet.sim.network.links import Message
from simnet.sim.scenario.schema import Network
from simnet.topics import OFFLINE, ONLINE, Topics

MOST_AWAY = 500  # messages: half of Mosquitto's queue


class Relay(virtual.Broker):
    """Hands a message to its subscribers only when it has come back from the real broker.

    Simulated time waits for that, so no speed loses a message, and the scenario's links, failures
    and dealing of readings to estimators all still apply.
    """

    is_public = True

    def __init__(
        self,
        connection: Connection,
        prefix: str,
        living: set[str],
        env: simpy.Environment,
        network: Network,
        horizon: float,
    ) -> None:
        super().__init__(env, network, horizon)
        self._connection, self._prefix, self._living = connection, prefix, living
        self._away: deque[tuple[str, Message]] = deque()

    def route(self, message: Message) -> None:
        topic = self._prefix + message.topic.removeprefix(Topics().prefix)
        if message.payload == ONLINE:
            self._living.add(topic)
        self._connection.publish(topic, message.payload, message.qos, message.retain)
        self._away.append((topic, message))
        if len(self._away) == 1:  # once all that is sent at this moment has been
            self.env.timeout(0).callbacks.append(self._collect)
        elif len(self._away) >= MOST_AWAY:
            self._collect()

    def _collect(self, _: object = None) -> None:
        away, deadline = self._away, time.monotonic() + PATIENCE
        while away:
            if time.monotonic() > deadline:
                raise BrokerError(
                    f"{self._connection.broker} did not deliver a message to {away[0][0]!r}. "
                    "Check that it is running, and that this user may read and write that topic."
                )
            for echo in self._connection.exchange(PATIENCE, eager=True):
                # Other clients may publish under the same prefix.
                if away and (echo.topic, echo.payload) == (away[0][0], away[0][1].payload):
                    super().route(away.popleft()[1])


@contextmanager
def relay(broker: Broker, topics: Topics) -> Iterator[Callable[..., virtual.Broker]]:
    """Gives what `simulate` takes to make its broker. At the end, the nodes go offline."""
    living: set[str] = set()
    with Connection(broker, [f"{topics.prefix}/#"]) as connection:
        try:
            yield partial(Relay, connection, topics.prefix, living)
        finally:
            for status in living:
                connection.publish(status, OFFLINE, qos=1, retain=True)
