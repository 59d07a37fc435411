"""A partial estimator's own estimates, each from its share of one target's readings."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from nodes.bases import window_of
from nodes.columns import Indices, arrange, changes
from nodes.messages import Codes, Floats, PartialEstimates, SensorReport, Summaries
from nodes.models import find_model
from nodes.posterior import Posterior
from nodes.settings import Anchors, Settings

_PRIOR_READINGS = 4.0  # how much a model's typical noise counts beside a share's own scatter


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


class ShareEstimator:
    """Hands each share to the posterior, with the best noise and calibration known so far."""

    def __init__(self, settings: Settings, anchors: Anchors | None) -> None:
        self.settings, self.anchors = settings, anchors
        self.model = find_model(settings.model)
        self.posterior = Posterior(settings, anchors)

    def estimate(
        self, rows: Summaries, reports: Mapping[str, SensorReport]
    ) -> PartialEstimates | None:
        settings = self.settings
        names = rows.sensors if self.anchors is None else self.anchors.names
        column_of = {name: column for column, name in enumerate(names)}
        column = np.array([column_of.get(name, 0) for name in rows.sensors])[rows.sensor]
        shares = pool(rows, period_of(rows.time, settings), column, len(names))
        noise, offset, gain = self.describe(names, reports)
        guess = _PRIOR_READINGS * (self.model.noise or 1.0) ** 2 + shares.scatter.sum(axis=0)
        variance = np.where(
            noise > 0, noise**2, guess / (_PRIOR_READINGS + shares.spare.sum(axis=0))
        )

        heights = [settings.heights.get(rows.targets[t], settings.height) for t in shares.target]
        if self.anchors is None or self.anchors.positions.shape[1] == 2:
            heights = [None] * len(heights)
        groups = {
            h: np.flatnonzero([h == height for height in heights]) for h in dict.fromkeys(heights)
        }
        parts = [
            self.posterior.estimate(
                shares.mean[at], shares.counts[at], variance, offset, gain, height
            )
            for height, at in groups.items()
        ]
        mean, covariance, fixed = map(np.concatenate, zip(*parts, strict=True))
        index = np.concatenate(list(groups.values()))
        # An exact posterior is right even when it is wide. Laplace's needs a peak to stand on.
        kept = np.flatnonzero(fixed | (self.model.spatial and settings.posterior != "laplace"))
        kept = kept[shares.time[index[kept]].argsort(kind="stable")]
        if not len(kept):
            return None
        labels = shares.time[index[kept]], shares.target[index[kept]]
        return PartialEstimates(*labels, mean[kept], covariance[kept], rows.targets)

    def describe(self, names: Iterable[str], reports: Mapping[str, SensorReport]) -> Floats:
        """3 × M: noise (zero if unknown), offset and gain, as given, else learned, else typical."""
        return np.array([self._describe(name, reports.get(name)) for name in names]).T

    def _describe(self, name: str, report: SensorReport | None) -> tuple[float, float, float]:
        settings, noise = self.settings, 0.0
        offset, gain = settings.path_loss or (self.model.offset, self.model.gain)
        if report is not None:
            noise, offset, gain = report.noise_std or 0.0, report.offset, report.gain
        noise = (
            settings.noise.get(name, noise) if isinstance(settings.noise, dict) else settings.noise
        )
        return noise, settings.offsets.get(name, offset), settings.gains.get(name, gain)
