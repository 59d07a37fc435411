"""Whole-file mode: the online tracker, run to and fro over a finished record.

A first pass learns the sensors. A backward pass then leaves its predictions for the last, forward
one, which judges every reading and makes every estimate with both the past and the future in hand.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nodes.columns import changes, take
from nodes.messages import Estimates, Floats, Residuals, Summaries
from nodes.settings import Anchors, Settings
from nodes.tracking.tracker import Tracker

HISTORY = 4  # times the keyframes of a live tracker, to hold most records whole
CHUNK = 1 << 15  # rows: passes work in pieces, which stay in the cache and bound the memory
FIRST_PASS = 2  # chunks at the record's end: the backward pass goes on learning from all the rest


def smooth(
    summaries: Summaries,
    settings: Settings,
    anchors: Anchors | None,
    progress: Callable[[float], None] | None = None,
) -> tuple[Estimates, Tracker]:
    tracker = Tracker(settings, anchors, HISTORY)
    time = summaries.time
    cuts = np.unique([0, *time.searchsorted(time[CHUNK::CHUNK]), len(time)]).tolist()
    chunks = [take(summaries, slice(*ends)) for ends in pairwise(cuts)]
    sizes = [int(changes(chunk.time, chunk.target).sum()) for chunk in chunks]
    if not chunks:
        return tracker.update(summaries), tracker
    # Single precision resolves a site to microns, but not every signal to its noise.
    kind = np.float32 if tracker.model.spatial else np.float64
    beliefs = {i: np.zeros((size, tracker.belief_size), kind) for i, size in enumerate(sizes)}
    forward = range(len(chunks))
    steps, done = 2 * len(chunks) + len(forward[-FIRST_PASS:]), 0

    def sweep(order: range, keep: bool = True) -> Iterator[Estimates]:
        nonlocal done
        for index in order:
            rows = chunks[index] if order.step > 0 else _reversed(chunks[index])
            opposite: Floats = beliefs.pop(index)[:: order.step].astype(float)
            yield tracker.update(rows, opposite)
            if keep:
                beliefs[index] = opposite[:: order.step].astype(kind)
            done += 1
            if progress:
                progress(done / steps)

    for order in (forward[-FIRST_PASS:], forward[::-1]):
        for _ in sweep(order):
            pass
        tracker.turn_round(saw_all=len(order) == len(chunks))
    return _collect(sweep(forward, keep=False), summaries, sum(sizes), len(tracker.origin)), tracker


def _reversed(rows: Summaries) -> Summaries:
    backward = take(rows, slice(None, None, -1))
    return replace(backward, time=-backward.time)


def _collect(parts: Iterator[Estimates], rows: Summaries, epochs: int, dims: int) -> Estimates:
    """Join the parts as they come, so that none is held twice."""
    size = len(rows.time)
    whole = Estimates(
        *(np.empty(epochs), np.empty(epochs, np.int32), np.empty((epochs, dims))),
        *(np.empty((epochs, dims, dims)), np.empty((epochs, dims)), np.empty(epochs, np.int8)),
        rows.targets,
        Residuals(rows.time, rows.sensor, np.empty(size), np.empty(size), rows.sensors),
    )
    epoch = row = 0
    for part in parts:
        for field in ("time", "target", "mean", "covariance", "velocity", "status"):
            getattr(whole, field)[epoch : epoch + len(part.time)] = getattr(part, field)
        at = slice(row, row + len(part.residuals.time))
        whole.residuals.residual[at] = part.residuals.residual
        whole.residuals.weight[at] = part.residuals.weight
        epoch, row = epoch + len(part.time), at.stop
    return whole
