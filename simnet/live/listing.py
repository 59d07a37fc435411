"""`attach --list`: which sensors and targets can be heard, before anything is fused."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct
from rich.table import Table
from rich.text import Text

from simnet.live.config import Config, Plan, make_device
from simnet.live.devices.quantities import Stamps
from simnet.live.devices.sources import Mapped, Source, presets
from simnet.live.mqtt.broker import Broker
from simnet.live.mqtt.connection import Connection, new_client_id
from simnet.live.mqtt.filters import disjoint
from simnet.live.router import NAME_LENGTH, PAYLOAD_BYTES, judge_names
from simnet.live.service import QUIET
from simnet.summary import printable
from simnet.topics import Topics

MOST_LINKS = 10_000  # pairs of a sensor and a target; more could not be read anyway


class Link(Struct):
    source: str
    """The topic filter, or the preset that would read it."""
    sensor: str
    target: str
    note: str
    readings: int = 0
    value: float | None = None
    """The last one."""


def listen(
    broker: Broker, config: Config, plans: list[Plan], seconds: float, stopped: Callable[[], bool]
) -> list[Link]:
    """What is heard in so many seconds. A config without devices also tries every preset."""
    sources = list(_sources(config, plans))
    filters = disjoint(source.filter for _, source, _ in sources)
    status = Topics(config.prefix).status(f"list-{new_client_id()[-6:]}")
    links: dict[tuple[str, str, str], Link] = {}
    with Connection(broker, optional=filters, status=status) as connection:
        deadline = time.monotonic() + seconds
        last = False
        while not last:
            last = time.monotonic() >= deadline or stopped()
            for message in connection.exchange(QUIET):
                for label, source, plan in sources:
                    if source.matches(message.topic) and len(message.payload) <= PAYLOAD_BYTES:
                        heard = source.read(message.topic, message.payload, time.time())
                        _tally(links, label, heard, plan)
    return [links[key] for key in sorted(links)]


def _sources(config: Config, plans: list[Plan]) -> Iterator[tuple[str, Source, Plan | None]]:
    for plan in plans:
        yield from ((source.filter, source, plan) for source in plan.sources)
    if all(len(plan.sources) == 1 for plan in plans):
        stamps = Stamps(config.timezone or "UTC")  # times are not shown, so none is warned of
        for name in presets():
            source = Mapped(make_device({"preset": name}), stamps, "rssi", None, "default")
            yield f"--preset {name}", source, None


def _tally(links: dict[Any, Link], label: str, heard: Any, plan: Plan | None) -> None:
    for sensor, reading in heard:
        key = label, sensor[:NAME_LENGTH], reading.target[:NAME_LENGTH]
        values = [value for _, value in reading.pairs() if math.isfinite(value)]
        if (plan or values) and (key in links or len(links) < MOST_LINKS):
            verdict = judge_names(plan, sensor, reading.target) if plan else None
            link = links.setdefault(key, Link(*key, (verdict or "").replace("_", " ")))
            link.readings += reading.size
            link.value = values[-1] if values else link.value


def readable(links: list[Link]) -> Table | str:
    if not links:
        return "Nothing was heard. Check the topics, or listen for longer with --duration."
    table = Table(box=None, pad_edge=False)
    for heading in ("source", "sensor", "target", "readings", "last value", ""):
        table.add_column(heading, overflow="fold")
    for link in links:
        names = (Text(printable(name)) for name in (link.source, link.sensor, link.target))
        value = "unreadable" if link.value is None else f"{link.value:g}"
        table.add_row(*names, str(link.readings), value, link.note)
    return table
