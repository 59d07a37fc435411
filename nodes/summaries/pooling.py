"""Merging the rows of a period in which a target's state is taken as fixed."""

from typing import NamedTuple

import numpy as np

from nodes.columns import Indices, arrange, changes
from nodes.messages import Codes, Floats, Summaries
from nodes.models import find_model
from nodes.settings import Settings
from nodes.summaries.bases import window_of


def period_of(time: Floats, settings: Settings) -> Floats:
    """Labels the times over which a state is taken as fixed: a window, or a signal's epoch."""
    if settings.motion != "static" and not find_model(settings.model).spatial:
        return time
    return window_of(time, settings.window)


class Pooled(NamedTuple):
    """L shares by M sensors. A sensor that was not heard has a count of zero."""

    time: Floats
    """L: that of each share's last row."""
    target: Codes
    mean: Floats
    counts: Floats
    scatter: Floats
    spare: Floats


def pool(rows: Summaries, period: Floats, column: Indices, width: int) -> Pooled:
    """Merge the rows of each period, target and sensor. `column` places each row's sensor."""
    order = np.lexsort((rows.target, period))
    starts = changes(period[order], rows.target[order])
    share = np.empty(len(order), np.intp)
    share[order] = starts.cumsum() - 1
    last = order[np.append(starts[1:], True)]
    cell = share * width + column

    def total(values: Floats) -> Floats:
        return np.bincount(cell, values, len(last) * width).astype(float).reshape(-1, width)

    count, level = total(rows.count), rows.value[0]
    mean = level + total(rows.count * (rows.value - level)) / np.where(count > 0, count, 1.0)
    scatter = total(rows.scatter + rows.count * (rows.value - mean.ravel()[cell]) ** 2)
    spare = total(rows.spare + 1.0) - (count > 0)
    return Pooled(rows.time[last], rows.target[last], mean, count, scatter, spare)


def merge_windows(rows: Summaries, window: float) -> Summaries:
    """One epoch for each window and static target, the same however its readings were dealt."""
    column = rows.sensor.astype(np.intp)
    shares = pool(rows, window_of(rows.time, window), column, len(rows.sensors))
    share, sensor = heard = np.nonzero(shares.counts)
    labels = shares.time[share], shares.target[share], sensor.astype(np.int32)
    sums = shares.mean[heard], shares.counts[heard], shares.scatter[heard], shares.spare[heard]
    return arrange(Summaries(*labels, *sums, rows.targets, rows.sensors))
