"""A robust position from a few observations and a Gaussian prior.

Every position comes from here: an epoch's, a new target's, a static target's and a keyframe's.
"""

import math
from typing import NamedTuple

from nodes.jit import inlined, step
from nodes.models.base import Measure
from nodes.tracking.linalg import (
    ORIGIN,
    ZERO,
    Matrix,
    Vector,
    along,
    dot,
    inverse,
    plus,
    plus_outer,
    quadratic,
    squared_distance,
    store,
    times,
    trace,
    vector,
)
from nodes.tracking.records import Record, Records

GATE = 20.0  # z² of an outlier: Gaussian noise passes it once in 100,000 readings
CORE = 7.0  # z² at which the Gaussian core gives way to the tail of a Student t
BLOCKED_CORE = 3.0  # the same, on the side to which an obstacle moves a reading
LOPSIDED = 6.0  # and how fast that falls on a site whose errors are skewed to that side
WORST = 12.0  # the most that one reading can count against a position
STRAIGHT = 0.05  # h counts as linear while its curvature adds less than this share of the variance
WIDEST = 0.05  # of distance²: curvature counts up to this doubt, so a vague track still listens
NEWTON_STEPS = 20


class Fix(NamedTuple):
    """The posterior, and what the observations alone say: exp(gradientᵀ·δ − ½·δᵀ·information·δ)."""

    position: Vector
    covariance: Matrix
    information: Matrix
    gradient: Vector
    """At `position`."""


@step
def find_fix(
    measure: Measure, site: Record, seen: Records, mean: Vector, prior: Matrix, start: Vector
) -> Fix:
    """Gauss–Newton from `start`, under the prior N(mean, prior). Fills in each observation."""
    precision = inverse(prior)
    position, covariance = start, prior if trace(prior) < site.span**2 else ZERO
    for attempt in range(NEWTON_STEPS):
        linearise(measure, site, seen, position)
        pull = times(precision, along(mean, position, -1.0))
        for one in seen:
            if attempt == 0:
                one.spread = quadratic(prior, vector(one.slope))
                one.rejected = one.residual**2 > GATE * (one.variance + one.crowd + one.spread)
            one.bend = _bend(site, one, position, covariance)
            one.weight = 1.0 / (one.residual**2 if one.rejected else _nominal(one))
        fix = _robust_step(site, seen, precision, pull)
        shift, covariance = fix.position, fix.covariance
        bent, reach = _strain(site, seen, position, shift, covariance)
        position = along(position, shift, reach)
        if not bent:
            break
    for one in seen:
        change = dot(vector(one.slope), shift)
        one.residual -= change
        one.h += change / one.gain
    return Fix(position, covariance, fix.information, fix.gradient)


@step
def linearise(measure: Measure, site: Record, seen: Records, position: Vector) -> None:
    for one in seen:
        x, y, z = along(position, vector(one.anchor), -1.0)
        one.h, dx, dy, dz = measure(x, y, z)
        one.residual = one.value - one.gain * one.h
        store(one.slope, along(ORIGIN, (dx, dy, dz if site.dims == 3 else 0.0), one.gain))


@step
def misfit(measure: Measure, site: Record, seen: Records, position: Vector) -> float:
    """χ², in which no reading counts for more than `WORST`."""
    linearise(measure, site, seen, position)
    total = 0.0
    for one in seen:
        total += min(one.residual**2 / (one.variance + one.crowd), WORST)
    return total


@step
def left_out(one: Record) -> tuple[float, float]:
    """A fitted observation's residual from the fix of all the others, and that fix's variance."""
    scale = 1.0 / max(1.0 - one.weight * one.spread, 1e-9)
    return one.residual * scale, one.spread * scale


@step
def _nominal(one: Record) -> float:
    return float(one.variance + one.crowd + one.bend)


@inlined
def _robust_step(site: Record, seen: Records, precision: Matrix, pull: Vector) -> Fix:
    """One linear step, whose `position` is the shift.

    Each observation is judged against all the others, so that a trusted sensor cannot hide its own
    spike. Outliers go worst first, and then the tails of the rest are discounted.
    """
    weighed, blocked_core = False, BLOCKED_CORE / (1.0 + LOPSIDED * site.skew)
    while True:
        information, gradient = ZERO, ORIGIN
        for one in seen:
            information = plus_outer(information, vector(one.slope), one.weight)
            gradient = along(gradient, vector(one.slope), one.weight * one.residual)
        covariance = inverse(plus(precision, information, 1.0))
        shift = times(covariance, along(gradient, pull, 1.0))
        worst = 0.0
        for one in seen:
            one.spread = quadratic(covariance, vector(one.slope))
            if not (weighed or one.rejected):
                worst = max(worst, _surprise(one, shift)[1])
        if weighed:
            gradient = along(gradient, times(information, shift), -1.0)
            return Fix(shift, covariance, information, gradient)
        weighed = not worst > GATE
        for one in seen:
            error, z2 = _surprise(one, shift)
            if weighed:
                one.rejected = z2 > GATE
                core = blocked_core if error * site.blocked_sign > 0.0 else CORE
                tails = math.sqrt(1.0 + (z2 / core) ** 2)
                one.weight = 1.0 / (error**2 if one.rejected else _nominal(one) * tails)
            elif z2 > 0.99 * worst:  # equals go together, so that their order does not matter
                one.rejected, one.weight = True, 1.0 / error**2


@step
def _surprise(one: Record, shift: Vector) -> tuple[float, float]:
    """The left-out residual after a shift, and its z²."""
    scale = 1.0 / max(1.0 - one.weight * one.spread, 1e-9)
    error = (one.residual - dot(vector(one.slope), shift)) * scale
    return error, error**2 / (_nominal(one) + one.spread * scale)


@step
def _bend(site: Record, one: Record, position: Vector, covariance: Matrix) -> float:
    """The variance of h's second-order term, for an h that depends on distance."""
    if not site.spatial:
        return 0.0
    slope = vector(one.slope)
    reach = squared_distance(position, vector(one.anchor)) + 1e-4 * site.span**2
    across = trace(covariance) - quadratic(covariance, slope) / (dot(slope, slope) + 1e-300)
    return float(0.5 * dot(slope, slope) * min(across, WIDEST * reach) ** 2 / reach)


@step
def _strain(
    site: Record, seen: Records, position: Vector, shift: Vector, covariance: Matrix
) -> tuple[bool, float]:
    """Whether h should be linearised again, and how much of the shift to trust."""
    if not site.spatial:
        return False, 1.0
    length = dot(shift, shift)
    bent, farthest = False, 0.0
    for one in seen:
        reach = squared_distance(position, vector(one.anchor))
        farthest = max(farthest, reach)
        curved = 0.25 * dot(vector(one.slope), vector(one.slope)) * length**2 / (reach + length)
        bent |= curved * one.weight > STRAIGHT
        if one.bend * one.weight > STRAIGHT:
            bent |= _bend(site, one, position, covariance) < 0.5 * one.bend
    return bent, min(1.0, math.sqrt(0.25 * farthest / length)) if bent and length > 0.0 else 1.0
