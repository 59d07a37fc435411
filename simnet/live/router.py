"""From messages to each pipeline's readings: whose they are, and which are refused."""

import logging
import math
import time
from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

from simnet.live.config import Plan
from simnet.live.devices.sources import Source
from simnet.live.mqtt.client import Message
from simnet.live.plausibility import FirstReadings
from simnet.names import matches
from simnet.topics import Reading, Topics

log = logging.getLogger(__name__)

PAYLOAD_BYTES = 1 << 20  # a batch of some 30,000 readings
NAME_LENGTH = 200  # characters; a UUID with its major and minor has 48
REMEMBERED_NAMES = 4096  # more than are in use at once, so that each is judged once

# Why a reading is refused before it reaches the nodes, and what users are told the first time.
REFUSALS = {
    "unreadable": "hold no number, or no time that can be read (a batch needs one for each value)",
    "oversize": f"exceed {PAYLOAD_BYTES >> 20} MB, or have a name of over {NAME_LENGTH} letters",
    "unknown_sensor": "come from a sensor that is not among the anchors (--list shows which)",
    "retained": "were retained by the broker, and so are old",
    "shed": "come faster than they can be fused",
}


class Input(Struct, omit_defaults=True):
    """What one step brings to one pipeline. It holds no device's payload, so it may be stored."""

    readings: list[tuple[str, Reading, bool]] = []
    """With the sensor, and whether the time is its own and not that of arrival."""
    refused: dict[str, int] = {}
    partials: list[bytes] = []
    weights: bytes | None = None
    estimators: list[str] | None = None
    """Those that are alive, if they or their shares have changed."""


class Inputs(dict[str, Input]):
    """One step's input, by the pipeline's name."""

    def __missing__(self, name: str) -> Input:
        return self.setdefault(name, Input())


class Router:
    """`takes(pipeline, sensor)` says whether a sensor is this node's, among several estimators."""

    def __init__(
        self, topics: Topics, plans: list[Plan], takes: Callable[[str, str], bool] | None = None
    ) -> None:
        self.filters = [source.filter for plan in plans for source in plan.sources]
        self.heard = False
        """Whether any message of readings has come, other than a retained one."""
        self._topics, self._plans, self._takes = topics, plans, takes
        self._routes = lru_cache(REMEMBERED_NAMES)(self._find_routes)
        self._verdict = lru_cache(REMEMBERED_NAMES)(self._judge_names)
        self._warned: set[tuple[str, str]] = set()
        self._first = [FirstReadings(plan) for plan in plans]
        self._epoch = 0.0
        self.set_clock()

    def set_clock(self) -> None:
        """Follow the wall clock, but never backwards, which would make every reading late."""
        self._epoch = max(self._epoch, time.time() - time.monotonic())

    def route(self, message: Message, inputs: Inputs, shed: bool = False) -> bool:
        """Add a message's readings to `inputs`. False if its topic is not one of readings."""
        topic, payload, takes = message.topic, message.payload, self._takes
        if not (routes := self._routes(topic)):
            return False
        self.heard |= not message.retained
        if oversize := len(payload) > PAYLOAD_BYTES:
            payload = b""
        arrival = self._epoch + message.arrival
        for place, name, source in routes:
            for sensor, reading in source.read(topic, payload, arrival):
                if not (stamped := reading.time is not None):
                    reading.time = arrival
                # A name is cut short, lest the cache keep whole payloads.
                refusal = self._verdict(place, sensor, reading.target[: NAME_LENGTH + 1])
                if takes and not takes(name, sensor):
                    continue
                if not _readable(reading):
                    if sensor and not matches(sensor, self._plans[place].section.sensors):
                        continue
                    refusal = "oversize" if oversize else "unreadable"
                elif not refusal and (shed or message.retained):
                    refusal = "shed" if shed else "retained"
                if not refusal:
                    inputs[name].readings.append((sensor, reading, stamped))
                    if self._first[place].wanted:
                        self._first[place].add(reading)
                elif refusal != "excluded":
                    self._refuse(inputs[name], source, refusal, reading.size)
        return True

    def _find_routes(self, topic: str) -> list[tuple[int, str, Source]]:
        """The sources that match. However wide a device's pattern, simnet's topics are not its."""
        return [
            (place, plan.name, source)
            for place, plan in enumerate(self._plans)
            for source in (plan.sources[:1] if self._topics.owns(topic) else plan.sources[1:])
            if source.matches(topic)
        ]

    def _judge_names(self, place: int, sensor: str, target: str) -> str | None:
        return judge_names(self._plans[place], sensor, target)

    def _refuse(self, given: Input, source: Source, reason: str, count: int) -> None:
        given.refused[reason] = given.refused.get(reason, 0) + count
        # Neither the topic nor the payload is shown, since either may hold a phone's key.
        if (source.filter, reason) not in self._warned:
            self._warned.add((source.filter, reason))
            why = REFUSALS[reason]
            log.warning("Some readings on %s %s. They count as invalid.", source.filter, why)


def _readable(reading: Reading) -> bool:
    """The holes of a batch are left to the nodes, which count them."""
    value, stamp = reading.value, reading.time
    if isinstance(value, list):
        return not value or any(map(math.isfinite, value))
    return not isinstance(stamp, float) or math.isfinite(value + stamp)


def judge_names(plan: Plan, sensor: str, target: str) -> str | None:
    """Why the pipeline does not take this sensor's readings of this target, if it does not."""
    section = plan.section
    if not (sensor and target):
        return "unreadable"
    wanted = matches(sensor, section.sensors) and matches(target, section.include)
    if not wanted or matches(target, section.exclude):
        return "excluded"
    if max(len(sensor), len(target)) > NAME_LENGTH:
        return "oversize"
    return "unknown_sensor" if plan.anchors and sensor not in plan.anchors.names else None
