"""Finished runs, a line each, so that a sweep that is stopped or killed loses none."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import msgspec

from simnet.sweeps.metrics import Scores


class Run(msgspec.Struct):
    case: str
    """The digest of all that decides the result but the seed, so a stale run is never taken."""
    seed: int
    scores: Scores
    version: Literal[1] = 1


def read_journal(path: Path) -> dict[tuple[str, int], Scores]:
    """The scores by case and seed. A line that a kill cut short is passed over."""
    runs = {}
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError):
            run = msgspec.json.decode(line, type=Run)
            runs[run.case, run.seed] = run.scores
    return runs


@contextmanager
def journal_writer(path: Path) -> Iterator[Callable[[Run], object]]:
    with path.open("ab", buffering=0) as file:
        if file.tell():
            file.write(b"\n")  # ends a line that was cut short
        yield lambda run: file.write(msgspec.json.encode(run) + b"\n")


def temporary_journal(name: str) -> Path | None:
    """A place in the user's cache for a sweep that has no folder, unless that is read-only."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "simnet/sweeps").expanduser()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        return folder / f"{name}.jsonl"
    logging.getLogger(__name__).warning("%s is not writable: only --out can keep the runs.", folder)
    return None
