"""Home Assistant's MQTT discovery, for the estimates, the zone and the sensors' health."""

import hashlib
import logging
import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from simnet.live.config import Plan
from simnet.live.mqtt.connection import Connection
from simnet.live.watchers.watcher import Report, Watcher, parts
from simnet.result import Table
from simnet.topics import OFFLINE, ONLINE, encode

log = logging.getLogger(__name__)

MOST_TARGETS = 50  # entities are for good, and passing phones would add them without end


class HomeAssistant(Watcher):
    """Announces each target and sensor when it is first heard. No template holds a user's text."""

    def __init__(self, prefix: str, plans: list[Plan], connection: Connection) -> None:
        self.birth = f"{prefix}/status"
        """Where Home Assistant says `online` when it has started, and wants to be told again."""
        self._prefix, self._plans = prefix, plans
        self._status, self._publish = connection.status, connection.publish
        self._retained: dict[str, bytes] = {}
        self._targets: set[tuple[str, str]] = set()
        self._full = False

    def announce_again(self) -> None:
        for topic, payload in self._retained.items():
            self._publish(topic, payload, qos=1, retain=True)

    def resume(self, plan: Plan, targets: Iterable[str]) -> None:
        """Targets from before a restart are unavailable until they are heard again."""
        for target in islice(targets, MOST_TARGETS):
            self._retained[plan.topics.presence(target)] = OFFLINE

    def on_estimates(self, plan: Plan, table: Table) -> None:
        for target in dict.fromkeys(table["target"].tolist()):
            if (plan.name, target) in self._targets or self._add_target(plan, target, table):
                self._retain(plan.topics.presence(target), ONLINE)

    def on_lost(self, plan: Plan, targets: list[str]) -> None:
        for target in targets:
            if (plan.name, target) in self._targets:
                self._retain(plan.topics.presence(target), OFFLINE)

    def on_report(self, report: Report) -> None:
        for plan in self._plans:
            part = parts(report.summary)[plan.name]
            for sensor, learned in part["sensors"].items() if part["readings"]["used"] else ():
                topic = plan.topics.health(sensor)
                if topic not in self._retained:
                    entity: dict[str, Any] = {"name": f"{sensor} health"}
                    entity |= {"entity_category": "diagnostic"}
                    entity |= {"state_topic": topic, "availability_topic": self._status}
                    self._announce(plan, None, f"{sensor} health", entity)
                self._retain(topic, learned["status"].encode())

    def _add_target(self, plan: Plan, target: str, table: Table) -> bool:
        if len(self._targets) >= MOST_TARGETS:
            if not self._full:
                log.warning(
                    "Home Assistant is told of no more than %d targets. Choose with --include.",
                    MOST_TARGETS,
                )
            self._full = True
            return False
        self._targets.add((plan.name, target))
        unit = "m" if plan.anchors else plan.section.unit
        for key in ("x", "y", "z", "value", "std", "zone"):
            if key not in table:
                continue
            entity: dict[str, Any] = {
                "name": key,
                "state_topic": plan.topics.estimates(target),
                "value_template": f"{{{{ value_json.{key} }}}}",
                "availability": [{"topic": self._status}, {"topic": plan.topics.presence(target)}],
                "availability_mode": "all",
            }
            if key != "zone":
                entity |= {"state_class": "measurement", "suggested_display_precision": 2}
                entity |= {"unit_of_measurement": unit} if unit else {}
            self._announce(plan, target, key, entity)
        return True

    def _announce(self, plan: Plan, target: str | None, key: str, entity: dict[str, Any]) -> None:
        """A target is a device of its own, and the sensors' health belongs to the pipeline's."""
        names = (plan.topics.prefix, target or "")
        unique = _identifier(*names, key)
        device = {"identifiers": [_identifier(*names)], "name": target or plan.topics.prefix}
        config = entity | {"unique_id": unique, "device": device}
        self._retain(f"{self._prefix}/sensor/{unique}/config", encode(config))

    def _retain(self, topic: str, payload: bytes) -> None:
        if self._retained.get(topic) != payload:
            self._retained[topic] = payload
            self._publish(topic, payload, qos=1, retain=True)


def _identifier(*names: str) -> str:
    """In the few characters that an id may hold. The digest keeps `a b` apart from `a_b`."""
    readable = re.sub("[^a-zA-Z0-9]+", "_", " ".join(names)).strip("_")
    return f"{readable[:80]}_{hashlib.sha256(encode(names)).hexdigest()[:8]}"
