"""The rates, the counts and each sensor's health, on standard error."""

import logging
import sys
import time
from collections import defaultdict
from typing import Any, Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from simnet.live.watchers.watcher import Report, Watcher, parts
from simnet.summary import printable

log = logging.getLogger(__name__)

LOG_INTERVALS = (5.0, 600.0)  # seconds: a log gets a first line soon, then ever fewer, for months
MOST_NAMES = 8  # of one health, so that the line stays short


class StatusLine(Watcher):
    """Stays below the log in a terminal. Elsewhere it is a line of the log now and then."""

    def __enter__(self) -> Self:
        self._interval = LOG_INTERVALS[0]
        self._due = time.monotonic() + self._interval
        self._live = None
        if sys.stderr.isatty():
            console = Console(stderr=True)
            self._live = Live(
                console=console, auto_refresh=False, transient=True, redirect_stdout=False
            )
            self._live.start()
        return self

    def __exit__(self, *raised: object) -> None:
        if self._live:
            self._live.stop()

    def on_report(self, report: Report) -> None:
        if self._live:
            self._live.update(Text(describe(report)), refresh=True)
        elif time.monotonic() >= self._due:
            self._interval = min(2 * self._interval, LOG_INTERVALS[1])
            self._due = time.monotonic() + self._interval
            log.info("%s", describe(report))


def describe(report: Report) -> str:
    rates = report.rates
    pieces = [f"{rates.readings:,.1f} readings/s, {rates.estimates:,.1f} estimates/s"]
    if not report.connected:
        pieces = ["no connection"]
    for name, summary in parts(report.summary).items():
        counts = summary["readings"] | {"missing": summary.get("missing")}
        if said := ", ".join(f"{n:,} {kind}" for kind, n in counts.items() if n):
            pieces += [f"{name}: {said}" if name else said, *_health(summary["sensors"])]
    return printable(" | ".join(pieces))


def _health(sensors: dict[str, dict[str, Any]]) -> list[str]:
    by_status = defaultdict(list)
    for name, learned in sensors.items():
        by_status[learned["status"]].append(name)
    return [
        f"{status}: {' '.join(names) if len(names) <= MOST_NAMES else f'{len(names)} sensors'}"
        for status, names in by_status.items()
    ]
