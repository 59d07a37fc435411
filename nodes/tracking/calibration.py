"""Offsets and gains, fitted to the keyframes by Gauss–Newton.

Only geometry informs this fit. No motion model takes part, so none can shrink the track to suit
itself and inflate the gain to match. The parameters are each sensor's own offset, each one's own
gain, and then an offset and a gain that all share.
"""

import numpy as np
from numpy.typing import NDArray

from nodes.messages import Floats
from nodes.models import SensorModel
from nodes.tracking import levels, priors
from nodes.tracking.normal import Normal, Totals, normal_equations
from nodes.tracking.records import Memory, Records

SETTLED = 0.3  # iterations end once a step gains less than this χ² for each sensor
MOST_STEPS = 10
GROWTH = 0.3  # a young site is calibrated again whenever its readings have grown by this share,
FRAME_GROWTH = 0.2  # or its keyframes by this,
WAIT = 40.0  # and a mature one after this many readings for each link in its keyframes
MANY = 100  # sensors: past this, the fit's cubic cost spaces it out and rules out own gains
FEW_FRAMES = 100  # with more keyframes than this, a fit of signal strengths no longer starts over
FLAWLESS = 1e-3  # a chance of flaws below this leaves nothing to fit
SKEW_CHANCE = 1.0  # standard errors of a skewness that are put down to chance
SLIGHT = 0.1  # of the noise: with less τ² than this, leaning to one side would only add a bias
MEDIAN = 2.0  # a median's variance over a mean's is π/2, and clipping hides some more
LEAST_PRIOR = 1e-8  # of a parameter's usual variance, so that it can always grow again

Indices = NDArray[np.intp]


def calibrate(model: SensorModel, memory: Memory, room: Records) -> None:
    """Fit the sensors heard so far, from their last values, and say when to do it again."""
    site = memory.site[0]
    heard = np.flatnonzero(memory.sensors["readings"] * memory.sensors["variance"])
    size = len(heard)
    links = len(memory.frames) * max(int(memory.frames["size"].max()), 1)
    young = (GROWTH + size / MANY) * (site["readings"] - site["renewed"])
    site["due"] = site["readings"] + max(
        min(young, WAIT * links + size**3 / MANY), size**2 / MANY, 1.0
    )
    filling = model.spatial and site["frames"] < len(memory.frames) and size <= MANY
    site["due_frames"] = (1.0 + FRAME_GROWTH) * site["frames"] + 1.0 if filling else 0.0
    unknown = site["shared_usual"][0] or site["level_variance"]
    if site["levelled"] and unknown and 0 < site["frames"] < FEW_FRAMES:
        levels.start_over(model.compiled, memory, room)
        apply(memory)
    site["skew"] = 0.0  # or an offset yet to be learned would pass for it, and stay discounted
    for _ in range(MOST_STEPS if size else 0):
        normal = normal_equations(model.compiled, memory, room, heard)
        if (
            not np.isfinite(normal.information).all()
            or _improve(model, memory, heard, normal) < SETTLED * size
        ):
            break
    if size:
        slight = SLIGHT * np.median(memory.sensors["variance"][heard])
        clear = min(site["link_doubt"] / slight, 1.0)
        site["skew"] = clear * _skew(normal.totals, model.blocked_sign)


def apply(memory: Memory) -> None:
    """Set each sensor's offset and gain from the parameters, or to what the user gave."""
    site, sensors = memory.site[0], memory.sensors
    values = site["usual"] + site["shared"] + sensors["own"]
    values[:, 0] -= site["pivot"] * sensors["own"][:, 1]
    values[:, 1] = np.maximum(values[:, 1], 0.1 * site["usual"][1])
    given = sensors["given"].copy()
    given[:, 0] += (np.where(np.isnan(given[:, 1]), values[:, 1], given[:, 1]) - 1) * site["datum"]
    sensors["offset"], sensors["gain"] = np.where(np.isnan(given), values, given).T


def _improve(model: SensorModel, memory: Memory, heard: Indices, normal: Normal) -> float:
    """One step on the parameters, their priors and τ². Returns the χ² that it gains."""
    site, sensors, size = memory.site[0], memory.sensors, len(heard)
    if normal.totals.links:  # turn the own gains about the middle of the data
        pivot = normal.totals.h / normal.totals.links
        sensors["own"][:, 0] += (pivot - site["pivot"]) * sensors["own"][:, 1]
        site["pivot"] = pivot
    noise = np.sort(sensors["variance"][heard])[size // 2]
    own_usual = np.array([noise, model.own_gain_spread**2 * (size <= MANY)])
    usual = _flatten(sensors["learned"][heard] * own_usual, site["shared_usual"])
    free = np.flatnonzero(usual)
    lone = not model.spatial and size - sensors["copy"].sum() < 2
    if lone or not len(free):  # a lone sensor is its own reference
        memory.calibration_cov[:] = 0.0
        return _learn_link_variance(memory, normal, 0.0)

    design = _design(np.isnan(sensors["given"][heard]), site["pivot"])[:, free]
    values = _flatten(sensors["own"][heard], site["shared"])
    prior = _flatten(sensors["own_prior"][heard], site["shared_prior"])
    prior = np.where(prior > 0.0, prior, usual)
    information = design.T @ normal.information @ design
    information.flat[:: len(free) + 1] *= 1.0 + 1e-10  # rounding must not make it indefinite
    evidence = design.T @ normal.gradient + information @ values[free]
    flawed = priors.chance_of_flaws(information, evidence, usual[free])
    if flawed > FLAWLESS and normal.totals.links:
        for _ in range(2 if size <= MANY else 1):
            prior[free] = _learn_priors(information, evidence, prior[free], usual, free)
    # A few residuals cannot show that errors are small, so one pseudo-reading says they are usual.
    wary = prior[free] + usual[free] / (1.0 + normal.totals.freedom)
    covariance, kept = _posterior(information, wary)
    fitted = covariance @ evidence
    if size <= MANY:  # a shared error that may be absent is left out of the fit, but not the doubt
        covariance, _ = _posterior(information, np.maximum(wary, usual[free] * (free >= 2 * size)))
        gap = covariance @ evidence - fitted
        covariance += np.outer(gap, gap)
    # Average the two hypotheses: these errors, or none.
    change, kept = flawed * fitted - values[free], flawed * kept
    covariance = flawed * (covariance + (1.0 - flawed) * np.outer(fitted, fitted))
    values[free] += change

    own = values[:-2].reshape(2, size).T
    cov = (design @ covariance @ design.T).reshape(2, size, 2, size).transpose(1, 3, 0, 2)
    if len(reference := np.flatnonzero(sensors["reference"][heard])):
        own = own - own[reference]
        cov = cov - cov[reference]
        cov -= cov[:, reference]
    elif not model.spatial and sensors["learned"][heard].all():
        own = own - np.median(own, axis=0)  # with none named, the median sensor is the reference
        for errors, way in zip(own.T, ([1.0, 0.0], [-site["pivot"], 1.0]), strict=True):
            cov += np.outer(way, way) * _median_doubt(errors)
    sensors["own"][heard], site["shared"] = own, values[-2:]
    sensors["own_prior"][heard], site["shared_prior"] = prior[:-2].reshape(2, size).T, prior[-2:]
    memory.calibration_cov[heard[:, None], heard] = cov
    apply(memory)
    gained = float(change @ information @ change)
    return gained + _learn_link_variance(memory, normal, float(kept.sum()))


def _median_doubt(errors: Floats) -> float:
    """The variance of the median sensor's own error, from how the others scatter about it.

    The oddest fifth count as no worse than the next, so that one bad sensor casts no doubt on it.
    """
    size = len(errors)
    squares = np.sort(errors**2)
    clipped = np.minimum(squares, squares[-1 - (size + 2) // 5])
    return float(MEDIAN * clipped.mean() / (size - 1))


def _flatten(own: Floats, shared: Floats) -> Floats:
    return np.concatenate((own[:, 0], own[:, 1], shared))


def _design(unknown: NDArray[np.bool_], pivot: float) -> Floats:
    """From the parameters to the sensors' offsets and gains: 2n × (2n + 2)."""
    size = len(unknown)
    design = np.eye(2 * size, 2 * size + 2)
    np.fill_diagonal(design[:size, size:], -pivot)
    design[:size, -2] = design[size:, -1] = 1.0
    return np.asarray(design * unknown.T.reshape(-1, 1))


def _posterior(information: Floats, prior: Floats) -> tuple[Floats, Floats]:
    """The covariance, and the share of each parameter that the data decide."""
    root = np.sqrt(prior)
    scaled = root[:, None] * information * root
    inverse = np.linalg.inv(np.eye(len(root)) + scaled)
    return root[:, None] * inverse * root, np.einsum("ij,ij->i", inverse, scaled)


def _learn_priors(
    information: Floats, evidence: Floats, prior: Floats, usual: Floats, free: Indices
) -> Floats:
    covariance, kept = _posterior(information, prior)
    kept = np.clip(kept, 1e-15, 1.0 - 1e-12)
    mean, variance = covariance @ evidence / kept, prior * (1.0 - kept) / kept
    size = len(usual) // 2 - 1
    group = np.where(free < 2 * size, free // size, free - 2 * size + 2)
    learned = np.empty_like(prior)
    for index, spread in enumerate((priors.OWN_OFFSETS, priors.OWN_GAINS, *2 * [priors.SHARED])):
        if len(at := np.flatnonzero(group == index)):
            learned[at] = priors.learn_variances(mean[at], variance[at], usual[free[at[0]]], spread)
    return np.maximum(learned, LEAST_PRIOR * usual[free])


def _skew(totals: Totals, side: int) -> float:
    """The skewness of the lasting errors to that side, as far as it is beyond chance.

    A fix that has few sensors to spare shapes their residuals itself, so these count for less.
    """
    spare = 2.0 * totals.freedom - totals.links
    if spare <= 0.0:
        return 0.0
    mean, square, cube = np.array([totals.z, totals.z2, totals.z3]) / totals.links
    skew = (cube - 3.0 * mean * square + 2.0 * mean**3) / max(square - mean**2, 0.25) ** 1.5
    clear = max(side * skew - SKEW_CHANCE * np.sqrt(6.0 / totals.freedom), 0.0)
    return float(clear * spare / totals.links)


def _learn_link_variance(memory: Memory, normal: Normal, parameters: float) -> float:
    """A Newton step on τ², allowing for the parameters fitted. Returns the χ² that it gains."""
    site, totals = memory.site[0], normal.totals
    if totals.freedom < 0.5:
        return 0.0
    before = float(site["link_variance"])
    expected = totals.expected * max(1.0 - parameters / totals.freedom, 0.0)
    after = max(before + (totals.energy - expected) / totals.curvature, 0.3 * before)
    site["link_variance"] = after
    site["link_doubt"] = max(after - 2.0 * np.sqrt(2.0 / totals.white_curvature), 0.0)
    return (after - before) ** 2 * totals.curvature / 2.0
