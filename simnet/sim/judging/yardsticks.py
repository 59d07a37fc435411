"""What a run's error is held against: the best possible, and equal weights.

Both come from the readings that the sensors made, with h linearised at the truth, and know nothing
of the network. They leave out the rows at which the readings do not fix the state.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from nodes.columns import Indices
from nodes.messages import Floats
from simnet.sim.judging import steady
from simnet.sim.scenario import signals, trajectories
from simnet.sim.world import World

POINTS = 1000  # of a target's rows stand for all: the equal-weights error is then good to 2%
PERIODS = 3  # of the slowest sensor, over which a moving target's information is averaged
SINGULAR = 1e-7  # of the strongest direction: running sums leave about this much rounding error
EARLY = 10_000  # readings, after which any moving target's bound has settled
PERFECT = 1e-24  # the variance that stands for no noise at all
INSTANT = 5e-10  # seconds: half the step of the sensors' times


class Yardsticks(NamedTuple):
    """One target's squared errors at some of its rows' times, and how many rows each stands for."""

    time: Floats
    rows: Indices
    bound: Floats
    equal: Floats
    kind: str
    """Which bound it is."""

    def rms(self, squares: Floats) -> float | None:
        known = np.isfinite(squares)
        if not known.any():
            return None
        return float(np.sqrt(np.average(squares[known], weights=self.rows[known])))


class _Evidence(NamedTuple):
    """One target's n readings, in time order."""

    time: Floats
    gradient: Floats
    """n × d, in the axes that are unknown."""
    precision: Floats
    misfit: Floats
    """The reading less its true value, in units of h."""

    def after(self, time: Floats) -> Indices:
        return np.searchsorted(self.time, time + INSTANT)


def measure(world: World, row_times: Mapping[str, Floats]) -> Iterator[tuple[str, Yardsticks]]:
    """The yardsticks of each target that has rows, at those rows' times."""
    settings, period = world.settings, 1 / min(sensor.rate for sensor in world.sensors)
    for code, (name, evidence) in enumerate(_evidence(world)):
        if name not in row_times or not len(evidence.time):
            continue
        time, rows = _representatives(row_times[name])
        # A row that summarises a window has had all of that window's readings.
        ends = (time // settings.window + 1) * settings.window - 2 * INSTANT
        stop = evidence.after(ends if settings.coefficients else time).clip(1)
        until = evidence.time[stop - 1]

        motion = world.scene.motions[name]
        if (unchanged := _unchanged_since(motion, until)) is not None:
            start = evidence.after(unchanged - 2 * INSTANT)
            strengths, directions = _information(evidence, start, stop)
            variances, kind = 1 / strengths, "static"
        else:
            start = evidence.after(until - period)
            recent = evidence.after(until - PERIODS * period)
            strengths, directions = _information(evidence, recent, stop)
            epochs = np.r_[0, np.diff(evidence.time, prepend=-1.0) > 0].cumsum()
            count = (epochs[stop] - epochs[recent])[:, None]
            path = world.scene.times, world.scene.states[:, code, : strengths.shape[1]]
            step = PERIODS * period / count
            variances, kind = steady.variances(motion, path, strengths / count, step)
        bound = _horizontal(variances, directions)
        if kind != "static":  # before it settles, it is at least that of standing still
            early = np.flatnonzero(stop <= EARLY)
            strengths, directions = _information(evidence, 0 * stop[early], stop[early])
            bound[early] = np.maximum(bound[early], _horizontal(1 / strengths, directions))
        yield name, Yardsticks(time, rows, bound, _equal_weights(evidence, start, stop), kind)


def _evidence(world: World) -> Iterator[tuple[str, _Evidence]]:
    sensed, readings, settings = world.sensed, world.readings, world.settings
    gains, offsets = np.array([(sensor.gain, sensor.offset) for sensor in world.sensors]).T
    precision = (gains**2)[readings.sensor] / np.maximum(sensed.variance, PERFECT)
    # Equal weights are told the anchors' median calibration. An array's are its plain mean.
    gain, offset = (np.median(gains), np.median(offsets)) if world.anchors else (1.0, 0.0)
    misfit = (readings.value - offset) / gain - sensed.ideal

    groups: list[Any] = [slice(None)]
    if len(readings.targets) > 1:
        counts = np.bincount(readings.target, minlength=len(readings.targets))
        groups = np.split(np.argsort(readings.target, kind="stable"), counts.cumsum()[:-1])
    for name, level, own in zip(readings.targets, world.scene.levels, groups, strict=True):
        axes = 2 if settings.height is not None or name in settings.heights else None
        gradient = sensed.gradient[own, :axes]
        yield (
            name,
            _Evidence(sensed.made[own], gradient, precision[own], misfit[own] - level / gain),
        )


def _representatives(times: Floats) -> tuple[Floats, Indices]:
    """The middles and sizes of blocks of rows. Early ones are short, as errors fall fast there."""
    count = len(times)
    edges = np.r_[np.linspace(0, count, POINTS + 1), np.geomspace(1, count, POINTS // 10)]
    edges = np.unique(edges.round().astype(np.intp))
    return np.sort(times)[(edges[:-1] + edges[1:]) // 2], np.diff(edges)


def _unchanged_since(motion: object, until: Floats) -> Floats | None:
    """Since when the state has been what it is, or None if it moves all the time."""
    match motion:
        case trajectories.Still() | signals.Constant():
            return np.zeros_like(until)
        case signals.Steps(period=period):
            return until // period * period
        case signals.White():
            return until
    return None


def _horizontal(variances: Floats, directions: Floats) -> Floats:
    """The variance in x and y, from those along each row's eigenvectors."""
    return np.asarray((variances * (directions[:, :2] ** 2).sum(axis=1)).sum(axis=1))


def _information(evidence: _Evidence, start: Indices, stop: Indices) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of Σ precision · ∇h ∇hᵀ over each span of readings."""
    weighted = evidence.gradient * evidence.precision[:, None]
    return _decomposed(_products(weighted, evidence.gradient, start, stop))


def _equal_weights(evidence: _Evidence, start: Indices, stop: Indices) -> Floats:
    """The squared error of plain least squares on each span of readings: (HᵀH)⁻¹Hᵀ · misfit."""
    gradient = evidence.gradient
    strengths, directions = _decomposed(_products(gradient, gradient, start, stop))
    pull = _products(gradient, evidence.misfit[:, None], start, stop)
    error = directions @ (directions.mT @ pull / strengths[..., None])
    return np.asarray((error[:, :2, 0] ** 2).sum(axis=1))


def _products(left: Floats, right: Floats, start: Indices, stop: Indices) -> Floats:
    """Σ left rightᵀ over the rows of each span: spans × a × b, from n × a and n × b."""
    cuts, place = np.unique(np.r_[0, start, stop], return_inverse=True)
    running = np.zeros((len(cuts), left.shape[1], right.shape[1]))
    for i, j in np.ndindex(running.shape[1:]):
        terms = left[: cuts[-1], i] * right[: cuts[-1], j]
        running[1:, i, j] = np.add.reduceat(terms, cuts[:-1]).cumsum()
    return np.asarray(running[place[1 + len(start) :]] - running[place[1 : 1 + len(start)]])


def _decomposed(matrices: Floats) -> tuple[Floats, Floats]:
    """Eigenvalues, NaN where they are as good as zero, and eigenvectors."""
    strengths, directions = np.linalg.eigh(matrices)
    return np.where(strengths > SINGULAR * strengths[:, -1:], strengths, np.nan), directions
