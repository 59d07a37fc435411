"""One world's sensors and nodes, as SimPy processes that talk only through the broker."""

import math
from collections.abc import Callable, Generator, Iterator
from functools import partial

import simpy

from nodes.errors import InputError
from nodes.fusion import FusionNode
from nodes.messages import Estimates
from simnet.sim import dealing
from simnet.sim.hosts import EstimatorHost, FusionHost
from simnet.sim.network.broker import Broker, Client
from simnet.sim.network.links import Tally
from simnet.sim.scenario.schema import FUSION, Link
from simnet.sim.world import World
from simnet.sim.world.traffic import Traffic

Process = Generator[simpy.Event, None, None]
Watcher = Callable[[str | None, FusionNode, Estimates], None]
"""Is told a world's name, its fusion node, and that node's new estimates."""

KINDS = ("readings", "partials", "estimates", "weights", "status")
JITTERS = 3  # mean delays that the fusion node allows each hop: 95% of packets are in by then
WEIGHTS_TICKS = 5  # the fewest between messages of weights, which change slowly
MOST_WAKES = 10_000_000  # of a pipeline's nodes together: about an hour's work
MOMENT = 1e-6  # seconds that put one event after another

# A wake costs as much as dozens of messages, so by default the nodes let some gather.
ROUNDS = 10  # messages of the fastest sensor
SHORTEST_TICK = 0.5  # seconds
FEWEST_TICKS = 20  # in a run, so that a short one is still a stream


class Deployment:
    """Starts the processes, which end with the world's duration."""

    def __init__(
        self, world: World, broker: Broker, tick: float | None, watch: Watcher | None
    ) -> None:
        self.world = world
        self._rounds = ROUNDS * world.batch / max(sensor.rate for sensor in world.sensors)
        self.tick = tick or max(min(self._rounds, world.duration / FEWEST_TICKS), SHORTEST_TICK)
        if (world.estimators.count + 1) * world.duration / self.tick > MOST_WAKES:
            raise InputError(
                f"The nodes would wake over {MOST_WAKES:,} times. Choose a longer tick."
            )
        self._broker, self._env, self._watch = broker, broker.env, watch
        self.tallies = {kind: Tally() for kind in KINDS}
        self.subscriber = Client(broker, Link(), world.random)
        self.subscriber.subscribe(world.topics.estimates())
        self.fusion = FusionHost(
            world, self._client(FUSION, is_node=True), self.tallies, broker.is_public
        )
        self.estimators: list[EstimatorHost] = []
        """All that ever ran."""
        self._living: dict[int, EstimatorHost] = {}
        self._roles = list(zip(world.estimators.names, dealing.subscriptions(world), strict=True))
        for number in range(world.estimators.count):
            self.fusion.node.expect(self._start(number).node.name, 0.0)
            self._env.process(self._estimate(number))
        self._env.process(self._fuse())
        self._env.process(self._sense())

    def flush_estimators(self) -> None:
        for host in self._living.values():
            host.wake(self._env.now, last=True)

    def flush_fusion(self) -> None:
        self._wake_fusion(last=True)

    def _sense(self) -> Process:
        world, env, traffic = self.world, self._env, Traffic(self.world)
        publishers = [
            self._client(sensor.name, is_node=False).publisher(topic, self.tallies["readings"])
            for sensor, topic in zip(world.sensors, traffic.topics, strict=True)
        ]
        keys, previous = dealing.keys(world, traffic).tolist(), 0.0
        for (time, sensor, _, payload), key in zip(traffic, keys, strict=True):
            if time > previous:
                yield simpy.Timeout(env, max(time - env.now, 0.0))
                previous = time
            publishers[sensor](payload, key)

    def _estimate(self, number: int) -> Process:
        env, born = self._env, 0.0
        failures = [(f.start, f.end) for f in self.world.estimators.failures if f.node == number]
        for dies, returns in [*sorted(failures), (math.inf, math.inf)]:
            host = self._living[number]
            host.announce()
            for time in self._ticks(born, dies):
                yield self._at(time)
                host.wake(env.now)
            if dies >= self.world.duration:
                return
            yield self._at(dies)
            self._living.pop(number).die(downtime=max(returns - env.now - MOMENT, 0.0))
            if returns >= self.world.duration:
                return
            yield self._at(returns)
            born = env.now
            self._start(number)

    def _fuse(self) -> Process:
        """Wakes just after the estimators, when their partials should be in."""
        link = self._broker.network.nodes
        behind = 2 * (link.latency + JITTERS * link.jitter) + MOMENT
        every = max(round(self._rounds / self.tick), WEIGHTS_TICKS)
        for count, time in enumerate(self._ticks(0.0, math.inf), start=1):
            yield self._at(time + behind)
            self._wake_fusion()
            if count % every == 0:  # whatever came out, so that all rules meet the same losses
                self.fusion.publish_weights()

    def _wake_fusion(self, last: bool = False) -> None:
        estimates = self.fusion.wake(self._env.now, last)
        if estimates is not None and self._watch is not None:
            self._watch(self.world.name, self.fusion.node, estimates)

    def _start(self, number: int) -> EstimatorHost:
        name, filters = self._roles[number]
        host = EstimatorHost(name, self.world, self._client(name, True), filters, self.tallies)
        self._living[number] = host
        self.estimators.append(host)
        return host

    def _client(self, name: str, is_node: bool) -> Client:
        link = self._broker.network.link(name, is_node)
        return Client(self._broker, link, partial(self.world.random, "link", is_node, name))

    def _ticks(self, after: float, before: float) -> Iterator[float]:
        end = math.ceil(min(before, self.world.duration) / self.tick - MOMENT)
        return (count * self.tick for count in range(int(after / self.tick) + 1, end))

    def _at(self, time: float) -> simpy.Timeout:
        return self._env.timeout(max(time - self._env.now, 0.0))
