"""Offsets and gains, fitted to the keyframes with every frame's position integrated out.

Only geometry informs this fit. No motion model takes part, so none can shrink the track to suit
itself and inflate the gain to match. The parameters are each sensor's own offset and gain, and an
offset and a gain that all share.
"""

import numpy as np

from nodes.jit import entry
from nodes.messages import Floats
from nodes.models import SensorModel
from nodes.models.base import Measure
from nodes.tracking.fix import GATE, find_fix
from nodes.tracking.linalg import dot, store, times, vector
from nodes.tracking.links import observe
from nodes.tracking.priors import learn_variances
from nodes.tracking.records import Memory, Records
from nodes.tracking.search import vague_prior

# The variances that a group of parameters may have, over its usual one, and their chances.
_STEPS = 10.0 ** np.arange(-4.0, 9.0)
OFFSET_SPREADS = np.r_[0.0, _STEPS]  # over the noise variance
OFFSET_CHANCES = np.r_[2.0, np.minimum(1.0, _STEPS**-1.2) * np.minimum(1.0, _STEPS * 100)]
GAIN_SPREADS, GAIN_CHANCES = np.array([0.0, 0.1, 1.0, 10.0]), np.array([2.0, 1.0, 1.0, 0.02])
SHARED_SPREADS, SHARED_CHANCES = np.array([0.0, 1.0, 100.0]), np.array([1.0, 1.0, 0.001])

PLACES = 30.0
FLAWED_ODDS = 1.0
SETTLED = 0.1  # iterations end once a step gains less than this χ² for each parameter
MOST_STEPS = 12
GROWTH = 0.3  # a young site is calibrated again whenever its readings have grown by this share
LONGEST_WAIT = 2000.0  # and a mature one after this many readings of each sensor


class Calibration:
    """The learned parameters. The sensors' records hold their sum."""

    def __init__(self, model: SensorModel, offset: float, gain: float, shared: bool) -> None:
        self.model = model
        self.usual = np.array([offset, gain])
        spreads = np.array([model.offset_spread, model.gain_spread])
        self.shared_variance = spreads**2 if shared else np.zeros(2)
        self.shared, self.shared_prior = np.zeros(2), self.shared_variance.copy()
        self.own, self.own_prior = np.zeros((2, 0)), np.zeros((2, 0))
        self.given = np.zeros((2, 0))
        """Offsets and gains that the user gave, and NaN for the rest."""
        self.learned = np.zeros((2, 0), bool)
        self.pivot = np.zeros(1)
        """The h at which a sensor's own gain changes nothing."""

    def add_sensors(self, given: Floats, learned: np.ndarray) -> None:
        self.given = np.c_[self.given, given]
        self.learned = np.c_[self.learned, learned]
        self.own = np.c_[self.own, np.zeros_like(given)]
        self.own_prior = np.c_[self.own_prior, np.full_like(given, np.nan)]

    def apply(self, memory: Memory) -> None:
        offset, gain = self.own + (self.usual + self.shared)[:, None]
        values = np.array([offset - self.pivot * self.own[1], gain])
        values = np.where(np.isnan(self.given), values, self.given)
        size = values.shape[1]
        memory.sensors["offset"][:size] = values[0]
        memory.sensors["gain"][:size] = np.maximum(values[1], 0.1 * self.usual[1])

    def fit(self, measure: Measure, memory: Memory, room: Records) -> None:
        """Gauss–Newton from the last values, learning the priors and τ² along the way."""
        site, size = memory.site[0], self.own.shape[1]
        wait = min(GROWTH * site["readings"], LONGEST_WAIT * size + size**3 / 20)
        site["due"] = site["readings"] + max(wait, size**3 / 2000, 1.0)
        sensors = memory.sensors[:size]
        heard = sensors["variance"][sensors["variance"] > 0]
        if not len(heard):
            return
        noise = float(np.median(heard))
        for _ in range(MOST_STEPS):
            normal, totals = np.zeros((2, size, 2, size + 1)), np.zeros(8)
            _normal_equations(measure, memory, room[0], normal, totals)
            if self._step(memory, normal, totals, noise) < SETTLED * size:
                break

    def _step(self, memory: Memory, normal: Floats, totals: Floats, noise: float) -> float:
        site, size = memory.site[0], self.own.shape[1]
        energy, expected, curvature, freedom, h_sum, entries, white_curvature, tempered = totals
        normal *= tempered / expected if expected > 0 else 1.0
        if entries:
            self.own[0] += (h_sum / entries - self.pivot) * self.own[1]
            self.pivot[0] = h_sum / entries
        design = self._design()
        information = design.T @ normal[..., :size].reshape(2 * size, 2 * size) @ design
        old = np.r_[self.own.ravel(), self.shared]
        evidence = design.T @ normal[:, :, 0, size].ravel() + information @ old

        first = np.array([[noise], [self.model.own_gain_spread**2]])
        own_prior = np.where(np.isnan(self.own_prior), first, self.own_prior) * self.learned
        prior = np.r_[own_prior.ravel(), self.shared_prior]
        slab = np.r_[(first * self.learned).ravel(), self.shared_variance]
        root = np.sqrt(slab)
        inner = np.eye(len(prior)) + root[:, None] * information * root
        log_odds = 0.5 * (root * evidence @ np.linalg.solve(inner, root * evidence) - np.linalg.slogdet(inner)[1])
        flawed = 1.0 / (1.0 + np.exp(min(-log_odds, 30.0)) / FLAWED_ODDS)
        for last in (False, False, True):
            root = np.sqrt(prior * (flawed if last else 1.0))
            scaled = np.linalg.inv(np.eye(len(prior)) + root[:, None] * information * root)
            covariance = root[:, None] * scaled * root
            values = covariance @ evidence
            if not last and entries:
                prior = self._priors(information, evidence, covariance, values, prior, noise)
        self.own, self.shared = values[:-2].reshape(2, size), values[-2:]
        self.own_prior, self.shared_prior = prior[:-2].reshape(2, size), prior[-2:]
        if not self.model.spatial and self.learned[0].all():
            self.own -= np.median(self.own, axis=1, keepdims=True)
        self.apply(memory)
        total = (design @ covariance @ design.T).reshape(2, size, 2, size)
        memory.calibration_cov[:, :size, :, :size] = total

        change = values - old
        gained = float(change @ information @ change)
        if freedom > 0.5:
            spare = max(1.0 - (len(prior) - np.trace(scaled)) / freedom, 0.0)
            before = site["link_variance"]
            excess = energy * max(1.0 - gained / max(freedom, gained), 0.0) ** 0 - expected * spare
            site["link_variance"] = max(before + excess / curvature, 0.3 * before)
            site["link_doubt"] = max(site["link_variance"] - 2 * np.sqrt(2 / white_curvature), 0)
            gained += (site["link_variance"] - before) ** 2 * curvature / 2
        return gained

    def _design(self) -> Floats:
        """From the parameters to each sensor's offset and gain: 2M × (2M + 2)."""
        size = self.own.shape[1]
        free = np.isnan(self.given)
        design = np.eye(2 * size, 2 * size + 2)
        design[:size, size:-2] = -self.pivot * np.eye(size)
        design[:size, -2] = design[size:, -1] = 1.0
        return np.asarray(design * free.reshape(-1, 1))

    def _priors(self, information, evidence, covariance, values, prior, noise):
        size = self.own.shape[1]
        # What the data say of each parameter when its own prior is taken away.
        explained = np.einsum("ij,ji->i", information @ covariance, information)
        sharp = np.maximum(np.diag(information) - explained, 1e-12 * abs(np.diag(information))) + 1e-100
        mean = (evidence - information @ values) / sharp
        variance = np.maximum(1.0 / sharp - prior, 1e-6 / sharp)
        result = np.zeros_like(prior)
        groups = [
            (0, noise * OFFSET_SPREADS, OFFSET_CHANCES),
            (1, self.model.own_gain_spread**2 * GAIN_SPREADS, GAIN_CHANCES),
        ]
        for row, spreads, chances in groups:
            at = row * size + np.flatnonzero(self.learned[row])
            if len(at):
                result[at] = learn_variances(mean[at], variance[at], spreads, chances, True)
            if self.shared_variance[row]:
                at = np.array([2 * size + row])
                spreads = self.shared_variance[row] * SHARED_SPREADS
                result[at] = learn_variances(mean[at], variance[at], spreads, SHARED_CHANCES, False)
        return result


@entry
def _normal_equations(
    measure: Measure, memory: Memory, room: Records, normal: Floats, totals: Floats
) -> None:
    """Sum the frames' information on each sensor's offset and gain, with the gradient beside it.

    A frame's position is integrated out by the projection W − W·H·P·Hᵀ·W, which is the paper's W·R.
    `totals` gathers the score of τ² and its curvature, the degrees of freedom, and the sum of h.
    """
    site, gradient = memory.site[0], normal.shape[1]
    frames = min(site.frames, len(memory.frames))
    for slot in range(frames):
        frame = memory.frames[slot]
        seen, track = room[: frame.size], memory.tracks[max(frame.track, 0)]
        level = track.level if frame.track >= 0 else frame.level
        for i in range(frame.size):
            entry = memory.entries[slot, i]
            observe(seen[i], memory.sensors[entry.sensor], entry.value - level, entry.variance)
            seen[i].sensor, seen[i].crowd = entry.sensor, site.link_variance
        start = vector(frame.position)
        mean, prior = vague_prior(site, start[2], seen)
        fix = find_fix(measure, site, seen, mean, prior, start)
        store(frame.position, fix.position)
        for a in seen:
            reach = times(fix.covariance, vector(a.slope))
            for b in seen:
                cell = -a.weight * b.weight * dot(reach, vector(b.slope))
                cell += a.weight if a.sensor == b.sensor else 0.0
                normal[0, a.sensor, 0, b.sensor] += cell
                normal[0, a.sensor, 1, b.sensor] += cell * b.h
                normal[1, a.sensor, 0, b.sensor] += cell * a.h
                normal[1, a.sensor, 1, b.sensor] += cell * a.h * b.h
            normal[0, a.sensor, 0, gradient] += a.weight * a.residual
            normal[1, a.sensor, 0, gradient] += a.weight * a.residual * a.h
            nominal, freedom = 1.0 / (a.variance + a.crowd), 1.0 - a.weight * a.spread
            totals[0] += nominal * min(nominal * a.residual**2, 0.3 * GATE * freedom)
            totals[1] += nominal * freedom
            totals[2] += nominal**2 * freedom
            totals[3] += freedom
            totals[4] += a.h
            totals[5] += 1.0
            totals[6] += freedom / a.variance**2
            totals[7] += freedom / (a.variance + a.crowd + site.link_doubt * frames / PLACES)
