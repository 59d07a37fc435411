"""A partial estimator's own estimates, each from its share of one target's readings."""

from collections.abc import Iterable, Mapping

import numpy as np

from nodes.messages import Floats, PartialEstimates, SensorReport, Summaries
from nodes.models import find_model
from nodes.posterior.methods import OwnEstimates, Posterior
from nodes.settings import Anchors, Settings
from nodes.summaries.pooling import period_of, pool

_PRIOR_READINGS = 4.0  # how much a model's typical noise counts beside a share's own scatter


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

        heights = [settings.height_of(rows.targets[code]) for code in shares.target]
        if self.anchors is None or self.anchors.positions.shape[1] == 2:
            heights = [None] * len(heights)
        groups = {
            h: np.flatnonzero([h == height for height in heights]) for h in dict.fromkeys(heights)
        }
        parts = []
        for height, at in groups.items():
            known = variance, offset, gain, height
            part = self.posterior.estimate(shares.mean[at], shares.counts[at], *known)
            parts.append(
                part if height is None or settings.height is not None else _lift(part, height)
            )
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


def _lift(flat: OwnEstimates, height: float) -> OwnEstimates:
    """In x, y and z, to share columns with targets of unknown height. No rule reads this z."""
    covariance = np.pad(flat.covariance, ((0, 0), (0, 1), (0, 1)))
    covariance[:, 2, 2] = 1.0
    return OwnEstimates(np.insert(flat.mean, 2, height, axis=1), covariance, flat.fixed)
