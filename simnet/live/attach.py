"""`simnet attach`: put a node together, and serve until a signal comes."""

import secrets
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from nodes.errors import InputError
from simnet.live.config import MAIN, Config, Plan, Role
from simnet.live.mqtt.broker import find_broker
from simnet.live.recorder import Recorder
from simnet.live.service import Service
from simnet.live.state.ledger import Ledger
from simnet.live.state.store import Store
from simnet.live.warming import warm_up
from simnet.live.watchers.status_line import StatusLine
from simnet.live.watchers.watcher import Watcher


def attach(
    url: str,
    config: Config,
    plans: list[Plan],
    role: Role = "all",
    state: Path | None = None,
    record: Path | None = None,
    watchers: Iterable[Watcher] = (),
) -> dict[str, Any]:
    """Run a node until SIGINT or SIGTERM, and return its summary."""
    if record and role == "fusion":
        raise InputError("A fusion node hears no readings. Give --record to the estimators.")
    with ExitStack() as stack:
        stopped = stack.enter_context(stop_signals())
        broker = stack.enter_context(find_broker(url, config.broker))
        node, ledger = config.name or f"{role.replace('all', 'node')}-{secrets.token_hex(3)}", None
        if state:
            ledger = Ledger(stack.enter_context(Store(state)), node, role)
            node = ledger.header.node = config.name or ledger.header.node
        for plan in plans:
            warm_up(plan)
        recorders = {
            plan.name: stack.enter_context(Recorder(_recording(record, plan.name)))
            for plan in plans
            if record
        }
        watchers = [stack.enter_context(StatusLine()), *watchers]
        service = Service(
            broker, config, plans, role, node, ledger=ledger, recorders=recorders, watchers=watchers
        )
        return service.run(stopped)


def _recording(path: Path, name: str) -> Path:
    return path if name == MAIN else path.with_stem(f"{path.stem}-{quote(name, safe='')}")


@contextmanager
def stop_signals() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether SIGINT or SIGTERM has come."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM)
    usual = [signal.signal(number, lambda number, _: caught.append(number)) for number in numbers]
    try:
        yield lambda: bool(caught)
    finally:
        for number, handler in zip(numbers, usual, strict=True):
            signal.signal(number, handler)
