"""A small site, and drivers that feed its readings to the nodes in any manner."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from nodes import Anchors, FusionNode, PartialEstimator, Settings
from nodes.columns import encode, join
from nodes.encoding import wire
from nodes.messages import Readings

POSITIONS = np.array([(1, -8), (8, 10), (-15, -7), (-8, 1), (10, 0), (0, 10)], float)


@dataclass
class Outcome:
    fusion: FusionNode
    estimators: list
    parts: list = field(default_factory=list)
    released: list = field(default_factory=list)
    """When each row came out, or infinity if it took a flush."""

    def add(self, estimates, now):
        if estimates is not None:
            self.parts.append(estimates)
            self.released += [now] * len(estimates.time)

    @property
    def estimates(self):
        return join(self.parts)

    @property
    def delay(self):
        return np.array(self.released) - self.estimates.time


class Pair:
    """One estimator wired to one fusion node."""

    def __init__(self, settings, anchors):
        self.estimator = PartialEstimator("E", settings, anchors)
        self.fusion = FusionNode(settings, anchors)
        self.receive, self.receive_one = self.estimator.receive, self.estimator.receive_one
        self.now = 0.0

    def poll(self, now):
        self.now = now
        if partial := self.estimator.poll(now):
            self.fusion.receive(partial, now)
        return self.fusion.poll(now)

    def flush(self):
        self.fusion.receive(self.estimator.flush(), self.now)
        return self.fusion.flush()

    def state(self):
        return self.estimator.state() | self.fusion.state()

    def restore(self, state):
        self.estimator.restore(state)
        self.fusion.restore(state)


class Site:
    """Rows are (sensor, target, time, value), and messages (arrival, rows[, seq])."""

    anchors = Anchors(tuple(f"A{i}" for i in range(6)), POSITIONS)
    pair = Pair

    def rows(self, times, target="tag", offsets=(0,) * 6, noise=0.1, speed=0.3, seed=0):
        random, rows = np.random.default_rng(seed), []
        noise = np.broadcast_to(noise, 6)
        for time in times:
            for i, name in enumerate(self.anchors.names):
                at = float(time + offsets[i])
                place = np.array([2 + np.sin(speed * at), 2 + np.cos(speed * at)])
                value = np.linalg.norm(place - POSITIONS[i]) + noise[i] * random.normal()
                rows.append((name, target, at, float(value)))
        return sorted(rows, key=lambda row: row[2])

    @staticmethod
    def readings(rows):
        sensor, target, time, value = zip(*rows, strict=True)
        (sensor, sensors), (target, targets) = encode(sensor), encode(target)
        return Readings(np.array(time, float), target, sensor, np.array(value), targets, sensors)

    @staticmethod
    def singles(rows, speed=1.0, start=0.0):
        return [(start + (row[2] - rows[0][2]) / speed, [row]) for row in rows]

    def send(self, node, now, rows, seq=None):
        if len(rows) == 1:
            node.receive_one(*rows[0], now, seq)
        else:
            node.receive(self.readings(rows), now, seq)

    def run(self, *streams, settings=None, tick=0.02, linger=3.0, deaths=None, link=None):
        """One estimator for each stream. `link(now)` gives the arrival times of a partial."""
        settings = settings or Settings()
        anchors = None if settings.model == "array" else self.anchors
        nodes = [PartialEstimator(f"E{i}", settings, anchors) for i in range(len(streams))]
        outcome = Outcome(FusionNode(settings, anchors), nodes)
        queues = [sorted(stream, key=lambda message: message[0])[::-1] for stream in streams]
        end, under_way = max(queue[0][0] for queue in queues if queue) + linger, []
        for node in nodes:
            outcome.fusion.expect(node.name, 0.0)
        for now in np.arange(0, end, tick).tolist():
            for i, (node, queue) in enumerate(zip(nodes, queues, strict=True)):
                start, stop = (deaths or {}).get(i, (end, end))
                while queue and queue[-1][0] <= now:
                    message = queue.pop()
                    if not start <= now < stop:
                        self.send(node, *message)
                if start <= now < stop:
                    nodes[i] = PartialEstimator(node.name, settings, anchors)
                elif partial := node.poll(now):
                    under_way += [
                        (at, wire.encode(partial)) for at in (link(now) if link else [now])
                    ]
            under_way.sort(key=lambda entry: entry[0])
            while under_way and under_way[0][0] <= now:
                outcome.fusion.receive(wire.decode(under_way.pop(0)[1]), now)
            outcome.add(outcome.fusion.poll(now), now)
        for partial in [wire.decode(data) for _, data in under_way] + [n.flush() for n in nodes]:
            outcome.fusion.receive(partial, end)
        outcome.add(outcome.fusion.flush(), np.inf)
        return outcome

    @staticmethod
    def assert_same(a, b):
        assert np.array_equal(a.time, b.time)
        assert [a.targets[code] for code in a.target] == [b.targets[code] for code in b.target]
        assert np.array_equal(a.mean, b.mean)
        assert np.array_equal(a.covariance, b.covariance, equal_nan=True)


@pytest.fixture(scope="session")
def site():
    return Site()
