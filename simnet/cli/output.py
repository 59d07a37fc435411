"""What commands show: progress on standard error, and a summary on standard output."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

LOG_INTERVAL = 5.0  # seconds between lines of progress in a log: a sign of life, not a flood


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share done, from 0 to 1."""
    if not sys.stderr.isatty():
        yield _logged_progress(label)
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1.0)
        yield lambda share: bar.update(task, completed=share)


def _logged_progress(label: str) -> Callable[[float], None]:
    due = time.monotonic() + LOG_INTERVAL

    def report(share: float) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + LOG_INTERVAL
            logging.getLogger(__name__).info("%s: %.0f%%", label, 100 * share)

    return report


def show_summary(summary: dict[str, Any], as_json: bool) -> None:
    """Print a summary, as one JSON object or for people to read."""
    if as_json:
        print(json.dumps(summary, indent=2, allow_nan=False))
        return

    from rich.console import Console

    from simnet.summary import readable

    Console(highlight=False, markup=False, emoji=False).print(readable(summary))
