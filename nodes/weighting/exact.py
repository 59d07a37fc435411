"""RGMSE as the paper has it, a window at a time: one R on all of Q₁.

That needs the same H throughout, so it serves static targets and arrays. Columns from which a
sensor is missing go to a panel of their own.
"""

import math
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from nodes.errors import InputError
from nodes.messages import Estimates, Floats, SensorReport, Summaries
from nodes.posterior.own import ShareEstimator
from nodes.settings import Anchors, Settings
from nodes.summaries.pooling import Pooled, period_of, pool
from nodes.weighting.moments import Moments
from nodes.weighting.rgmse import learn_variances

_ENOUGH = 2.0  # degrees of freedom, below which a sensor keeps the tracker's running variance


class Learned(Struct):
    sensors: dict[str, int] = {}
    moments: Moments = field(default_factory=lambda: Moments.empty(0))
    variances: Floats = field(default_factory=lambda: np.empty(0))
    positions: dict[str, Floats] = {}
    """Where each target's h is made linear."""


class ExactWeighting:
    def __init__(self, settings: Settings, anchors: Anchors | None) -> None:
        if anchors is not None and settings.motion != "static":
            raise InputError(
                'Exact weighting needs targets that stand still: set motion = "static".'
            )
        self.settings, self.anchors = settings, anchors
        self.learned = Learned()
        self._shares = ShareEstimator(replace(settings, posterior="laplace"), anchors)
        self._meet(anchors.names if anchors else ())

    def update(
        self, rows: Summaries, reports: Callable[[], Mapping[str, SensorReport]]
    ) -> dict[str, float]:
        """Add one window to Q₀ and Q₁, and iterate from the last weights. Returns the variances."""
        learned, moments = self.learned, self.learned.moments
        self._meet(rows.sensors)
        column = np.array([learned.sensors[name] for name in rows.sensors])[rows.sensor]
        shares = pool(rows, period_of(rows.time, self.settings), column, len(learned.sensors))
        readings = shares.counts.sum(axis=0)
        moments.fade(math.exp(-readings[readings > 0].mean() / self.settings.memory))
        moments.add_outside(shares.scatter.sum(axis=0), shares.spare.sum(axis=0))

        known = reports() if self.settings.calibration == "auto" else {}
        _, offset, gain = self._shares.describe(learned.sensors, known)
        if self.anchors is None:
            self._add_signal(shares, offset, gain)
        else:
            self._locate_newcomers(rows, known)
            self._add_targets(shares, rows.targets, offset, gain)
        moments.trim(learned.variances)
        learned.variances = learn_variances(moments, learned.variances, self.settings.beta)
        energy, freedom = moments.residuals(learned.variances)
        # Readings that never differ show no noise, but have some: the tracker knows their step.
        sound = (
            (freedom >= _ENOUGH) & (energy > 0) if self.settings.beta is None else moments.count > 0
        )
        return {n: float(learned.variances[i]) for n, i in learned.sensors.items() if sound[i]}

    def follow(self, estimates: Estimates) -> None:
        if self.anchors is not None:
            for code, position in zip(estimates.target.tolist(), estimates.mean, strict=True):
                self.learned.positions[estimates.targets[code]] = position.copy()

    def forget(self, targets: Iterable[str]) -> None:
        for target in targets:
            self.learned.positions.pop(target, None)

    def _meet(self, names: Iterable[str]) -> None:
        learned = self.learned
        if new := [name for name in names if name not in learned.sensors]:
            learned.sensors |= {name: len(learned.sensors) + i for i, name in enumerate(new)}
            learned.moments.widen(len(new))
            typical = np.median(learned.variances) if len(learned.variances) else 1.0
            learned.variances = np.append(learned.variances, np.full(len(new), typical))

    def _add_signal(self, shares: Pooled, offset: Floats, gain: Floats) -> None:
        root, values = np.sqrt(shares.counts), (shares.mean - offset) / gain
        trusted = np.argmax(np.sign(root) / self.learned.variances, axis=1)
        coefficients = root * gain * (values - values[np.arange(len(values)), trusted, None])
        panels: dict[str, list[int]] = {}
        for share in np.flatnonzero(np.count_nonzero(root, axis=1) > 1).tolist():
            panels.setdefault(_pattern(root[share]), []).append(share)
        for key, members in panels.items():
            ones = root[members[0]] / root[members[0]].max() * gain
            self.learned.moments.add_inside(key, ones[:, None], coefficients[members].T)

    def _locate_newcomers(self, rows: Summaries, known: Mapping[str, SensorReport]) -> None:
        positions = self.learned.positions
        if not positions.keys() >= set(rows.targets) and (
            own := self._shares.estimate(rows, known)
        ):
            for code, position in zip(own.target.tolist(), own.mean, strict=True):
                positions.setdefault(own.targets[code], position)

    def _add_targets(
        self, shares: Pooled, targets: tuple[str, ...], offset: Floats, gain: Floats
    ) -> None:
        """The Jacobian takes the place of the column of ones."""
        assert self.anchors is not None
        anchors, settings = self.anchors.positions, self.settings
        for code, mean, root in zip(
            shares.target.tolist(), shares.mean, np.sqrt(shares.counts), strict=True
        ):
            target = targets[code]
            position = self.learned.positions.get(target)
            height = settings.height_of(target)
            dims = anchors.shape[1] if height is None else 2
            if position is None or np.count_nonzero(root) <= dims:
                continue
            if dims < anchors.shape[1]:
                position = np.append(position[:2], height or 0.0)
            h, slope = self._shares.model.evaluate(position - anchors)
            slope[:, dims:] = 0.0  # all panels are equally wide, whichever heights are known
            jacobian = gain[:, None] * slope
            if self._shares.model.level_spread and settings.calibration == "auto":
                jacobian = np.column_stack([jacobian, np.ones(len(h))])  # the target's own level
            coefficients = root * (mean - gain * h - offset)
            scaled = (root / root.max())[:, None] * jacobian
            self.learned.moments.add_inside(_pattern(root) + target, scaled, coefficients[:, None])


def _pattern(root: Floats) -> str:
    """Names the proportions of a column's counts, whatever sensors join later."""
    return bytes(np.round(root / root.max(), 6)).rstrip(b"\0").hex()
