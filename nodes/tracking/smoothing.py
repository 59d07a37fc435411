"""Whole-file mode: the online tracker, run to and fro over a finished record."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nodes.messages import Estimates, Summaries
from nodes.settings import Anchors, Settings
from nodes.tracking.tracker import Tracker, epoch_starts

HISTORY = 4
ROUNDS = 2


def smooth(
    summaries: Summaries,
    settings: Settings,
    anchors: Anchors | None,
    progress: Callable[[float], None] | None = None,
) -> tuple[Estimates, Tracker]:
    tracker = Tracker(settings, anchors, HISTORY)
    size = 2 * int(tracker.memory.site[0]["dims"])
    beliefs = np.zeros((len(epoch_starts(summaries)), size + size * (size + 1) // 2))
    columns = ("target", "sensor", "value", "count", "scatter", "spare")
    backward = replace(
        summaries, time=-summaries.time[::-1], **{c: getattr(summaries, c)[::-1] for c in columns}
    )
    estimates = tracker.update(summaries)
    for _ in range(int(ROUNDS)):
        for rows in (backward, summaries):
            tracker.turn_round()
            estimates = tracker.update(rows, beliefs)
            beliefs = beliefs[::-1].copy()
    return estimates, tracker
