"""The two kinds of node, each wired to a client of the virtual broker."""

from collections.abc import Mapping
from functools import cache, lru_cache

import numpy as np

from nodes.columns import take
from nodes.encoding import wire
from nodes.estimator import PartialEstimator
from nodes.fusion import FusionNode
from nodes.messages import Estimates, PartialEstimates
from simnet import topics
from simnet.sim.network.broker import Client
from simnet.sim.network.links import Tally
from simnet.sim.world import World
from simnet.tables import estimates_table

_name_in = lru_cache(maxsize=4096)(topics.name_in)


class EstimatorHost:
    """Hears readings and weights, and publishes partials and its status."""

    def __init__(
        self,
        name: str,
        world: World,
        client: Client,
        filters: list[str],
        tallies: Mapping[str, Tally],
    ) -> None:
        own = world.estimators.own_estimates
        self.node = PartialEstimator(name, world.settings, world.anchors, own_estimates=own)
        self.client, self._weights = client, world.topics.weights()
        # A member of a shared subscription sees gaps in `seq` by design.
        self._sees_all = world.estimators.count == 1 or world.estimators.split == "sensor"
        self._publish = client.publisher(world.topics.partials(name), tallies["partials"])
        self._status = world.topics.status(name), tallies["status"]
        for pattern in (*filters, self._weights):
            client.subscribe(pattern)

    def announce(self) -> None:
        self.client.publisher(*self._status, retain=True, qos=1)(topics.ONLINE)

    def die(self, downtime: float) -> None:
        self.client.die(*self._status, topics.OFFLINE, downtime)

    def wake(self, now: float, last: bool = False) -> None:
        node, decode = self.node, topics.decode_reading
        for arrival, message in self.client.read(now):
            if message.topic == self._weights:
                node.receive_weights(topics.decode_weights(message.payload))
                continue
            reading = decode(message.payload)
            if not self._sees_all:
                reading.seq = None
            reading.hand_to(node, _name_in(message.topic), arrival)
        if (partial := node.flush() if last else node.poll(now)) is not None:
            self._publish(wire.encode(partial))


class FusionHost:
    """Hears partials and statuses, publishes estimates and weights, and keeps a record."""

    def __init__(
        self, world: World, client: Client, tallies: Mapping[str, Tally], every_row: bool
    ) -> None:
        self._every_row = every_row
        self.node = FusionNode(world.settings, world.anchors)
        self.client = client
        self.estimates: list[Estimates] = []
        self.partials: list[tuple[str, PartialEstimates]] = []
        """The estimators' own estimates, each with its node."""
        self._weights = client.publisher(world.topics.weights(), tallies["weights"], retain=True)
        self._publisher = cache(
            lambda target: client.publisher(world.topics.estimates(target), tallies["estimates"])
        )
        client.subscribe(world.topics.partials())
        client.subscribe(world.topics.status(), qos=1)

    def publish_weights(self) -> None:
        self._weights(topics.encode(self.node.sensors()))

    def wake(self, now: float, last: bool = False) -> Estimates | None:
        node = self.node
        for arrival, message in self.client.read(now):
            if message.payload == topics.ONLINE:
                node.expect(_name_in(message.topic), arrival)
            elif message.payload == topics.OFFLINE:
                node.drop(_name_in(message.topic))
            else:
                node.receive(partial := wire.decode(message.payload), arrival)
                if partial.own is not None:
                    self.partials.append((partial.node, partial.own))
        if (estimates := node.flush() if last else node.poll(now)) is not None:
            self.estimates.append(estimates)
            self._publish(estimates)
        return estimates

    def _publish(self, estimates: Estimates) -> None:
        """Rows that come out together would at once replace one another at a subscriber."""
        if not self._every_row:
            newest = dict(zip(estimates.target.tolist(), range(len(estimates.time)), strict=True))
            estimates = take(estimates, np.array(list(newest.values())))
        for target, payload in topics.encode_estimates(estimates_table(estimates)):
            self._publisher(target)(payload)
