"""One direction between a client and the virtual broker: delay, loss, and sending again."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

import simpy
from msgspec import Struct

from simnet.sim.randomness import Streams
from simnet.sim.scenario import schema

ACK_BYTES = 4  # a PUBACK
MOST_ATTEMPTS = 100  # of one message: on a link that loses half, one in 10³⁰ is given up
DRAWS = 256  # packets whose fates are drawn at once

Fate = tuple[float, bool, bool, float]
"""A packet's delay, whether it is lost, whether its acknowledgement is, and a copy's delay or 0."""


class Tally(Struct, gc=False):
    """What the links carried of one kind of topic. A message is a packet on each hop."""

    messages: int = 0
    packets: int = 0
    bytes: int = 0
    resent: int = 0
    dropped: int = 0
    """Messages that a link never delivered."""


class Message(Struct, gc=False):
    topic: str
    payload: bytes
    size: int
    """Of the PUBLISH packet."""
    tally: Tally
    qos: int
    retain: bool
    key: int
    """Picks the member of a shared subscription, so that a repeat follows its original."""


Packet = tuple[float, Message]
"""A message, after its time of arrival."""


class Link:
    """Hands each message that gets through to `deliver`, ahead of its arrival."""

    def __init__(
        self,
        env: simpy.Environment,
        spec: schema.Link,
        random: Streams,
        deliver: Callable[[Packet], object],
        retry: float,
        horizon: float,
    ) -> None:
        """Senders try again after `retry` seconds, but not past the time `horizon`."""
        self._env, self._deliver, self._retry, self._horizon = env, deliver, retry, horizon
        self._bandwidth, self._free_at = spec.bandwidth, 0.0
        self._fates = _fates(spec, random)
        outages = sorted((start, end) for start, end in spec.outages)
        self._gaps = heapq.merge(outages, _bursts(spec, random, horizon))
        self._gap_start = self._gap_end = -math.inf

    def send(self, now: float, message: Message, attempt: int = 1, arrived: bool = False) -> None:
        tally = message.tally
        tally.packets += 1
        tally.bytes += message.size
        delay, lost, ack_lost, copy = next(self._fates)
        leaves = now
        if self._bandwidth:
            leaves = self._free_at = max(now, self._free_at) + message.size / self._bandwidth
        down = leaves >= self._gap_start and self._is_down(leaves)
        if not (lost or down):
            arrived = True
            self._deliver((leaves + delay, message))
            if copy:
                self._deliver((leaves + delay + copy, message))
            if not message.qos:
                return
            tally.bytes += ACK_BYTES
            if not ack_lost:
                return
        again = max(leaves + self._retry, self._gap_end if down else 0.0)
        if message.qos and attempt < MOST_ATTEMPTS and again <= self._horizon:
            tally.resent += 1
            resend = partial(self.send, again, message, attempt + 1, arrived)
            self._env.timeout(max(again - self._env.now, 0)).callbacks.append(lambda _: resend())
        elif not arrived:
            tally.dropped += 1

    def _is_down(self, time: float) -> bool:
        while time >= self._gap_end:
            self._gap_start, self._gap_end = next(self._gaps, (math.inf, math.inf))
        return time >= self._gap_start


def packet_size(topic_bytes: int, payload_bytes: int, qos: int) -> int:
    """The bytes of an MQTT 3.1.1 PUBLISH: its type, its length in base 128, and the rest."""
    rest = 2 + topic_bytes + 2 * qos + payload_bytes
    return 1 + (rest.bit_length() + 6) // 7 + rest


def _fates(spec: schema.Link, random: Streams) -> Iterator[Fate]:
    if not (spec.jitter or spec.loss or spec.duplicate):
        return itertools.repeat((spec.latency, False, False, 0.0))
    rng = random("fates")

    def draw() -> Iterator[Fate]:
        delay, copy = spec.latency + spec.jitter * rng.standard_exponential((2, DRAWS))
        chance = rng.random((3, DRAWS))
        lost, ack_lost = (chance[:2] < spec.loss).tolist()
        copy = (chance[2] < spec.duplicate) * (copy + 1e-6)  # never 0, which means no copy
        return zip(delay.tolist(), lost, ack_lost, copy.tolist(), strict=True)

    return itertools.chain.from_iterable(iter(draw, None))


def _bursts(spec: schema.Link, random: Streams, until: float) -> Iterator[tuple[float, float]]:
    """Gilbert's two-state channel in continuous time: the spells in which nothing gets through."""
    if spec.burst_every is None:
        return
    rng, end = random("bursts"), 0.0
    while end < until:
        start = end + rng.exponential(spec.burst_every)
        end = start + rng.exponential(spec.burst_length)
        yield start, end
