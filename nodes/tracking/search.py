"""Finding a target with no guess to go on, and telling when its mirror image fits as well."""

import math

from nodes.jit import step
from nodes.models.base import Measure
from nodes.tracking.fix import Fix, find_fix, misfit
from nodes.tracking.linalg import (
    ORIGIN,
    ZERO,
    Matrix,
    Vector,
    along,
    dot,
    inverse,
    longest_axis,
    plus,
    plus_outer,
    quadratic,
    squared_distance,
    trace,
    vector,
)
from nodes.tracking.records import Record, Records

FLAT = 0.1  # anchors whose variance across a plane is below this share of the total lie in it
ROOM = 0.25  # a target's height is within about this share of the site's size of the anchors'
POLISH = 3  # further fixes from the best, so that it does not depend on its start
TIE = 1.0  # fits whose misfits differ by less are equally good, and the first is kept


@step
def vague_prior(site: Record, height: float, seen: Records) -> tuple[Vector, Matrix]:
    """What can be said of a target from no more than who hears it."""
    if not site.spatial:
        return (_median(seen), 0.0, 0.0), (1e8 * site.noise, 0.0, 0.0, 0.0, 0.0, 0.0)
    x, y, z = _centroid(seen)
    wide = site.roaming
    if site.dims == 2:
        return (x, y, height), (wide, 0.0, 0.0, wide, 0.0, 0.0)
    return (x, y, z), (wide, 0.0, 0.0, wide, 0.0, (ROOM * site.span) ** 2)


@step
def search(measure: Measure, site: Record, track: Record, seen: Records) -> Fix:
    """The best of the fixes from several starts about the anchors.

    The starts follow the anchors' own axes, so the answer turns with the site. They lie below the
    anchors, which settles a tie between a target and its image above a flat ceiling.
    """
    mean, prior = vague_prior(site, track.height, seen)
    best, lowest = mean, math.inf
    if site.spatial:
        toward = along(ORIGIN, mean, -1.0)  # the middle of the site
        scatter = _scatter(seen, mean, 2)
        if not trace(scatter):
            scatter = plus_outer((1e-9, 0.0, 0.0, 0.0, 0.0, 0.0), (-toward[1], toward[0], 0.0), 1.0)
        x, y, _ = longest_axis(scatter)
        side = 1.0 if toward[1] * x - toward[0] * y >= -1e-6 * site.span else -1.0
        down = -0.5 * ROOM if site.dims == 3 else 0.0
        for ahead, across in ((0.0, 0.1), (0.0, 1.0), (0.0, -1.0), (1.0, 0.1), (-1.0, 0.1)):
            way = (ahead * x - side * across * y, ahead * y + side * across * x, down)
            start = along(mean, way, min(site.span, math.sqrt(site.roaming)))
            position = find_fix(measure, site, seen, mean, prior, start).position
            cost = misfit(measure, site, seen, position) + trespass(site, position)
            cost += squared_distance(position, mean) / site.roaming
            if cost < lowest - TIE:
                best, lowest = position, cost
    fix = find_fix(measure, site, seen, mean, prior, best)
    for _ in range(POLISH * site.spatial):
        fix = find_fix(measure, site, seen, mean, prior, fix.position)
    if not site.spatial:
        return fix
    # Along a direction that no sensor sees, the target is still on the circle that they measure.
    sphere = (1.0, 0.0, 0.0, 1.0, 0.0, site.dims - 2.0)
    precision = plus(inverse(fix.covariance), sphere, 1.0 / reach(site, seen, fix.position))
    return Fix(fix.position, inverse(precision), fix.information, fix.gradient)


@step
def reach(site: Record, seen: Records, position: Vector) -> float:
    """The mean squared distance to the sensors."""
    total = 1e-4 * site.span**2
    for one in seen:
        total += squared_distance(position, vector(one.anchor)) / len(seen)
    return float(total)


@step
def mirror_image(site: Record, seen: Records, position: Vector) -> Vector:
    """The position reflected in the line or plane that the anchors lie near, if there is one."""
    centre = _centroid(seen)
    scatter = _scatter(seen, centre, site.dims)
    sphere = (1.0, 0.0, 0.0, 1.0, 0.0, 1.0 if site.dims == 3 else 0.0)
    normal = longest_axis(inverse(plus(scatter, sphere, 1e-9 * site.span**2)))
    if quadratic(scatter, normal) > FLAT * trace(scatter):
        return position
    return along(position, normal, -2.0 * dot(along(position, centre, -1.0), normal))


@step
def trespass(site: Record, position: Vector) -> float:
    """A misfit for standing outside the site's bounds: 1 at a hundredth of its size."""
    outside = along(position, confine(site, position), -1.0)
    return float(dot(outside, outside) / (0.01 * site.span) ** 2)


@step
def confine(site: Record, position: Vector) -> Vector:
    return (
        min(max(position[0], site.low[0]), site.high[0]),
        min(max(position[1], site.low[1]), site.high[1]),
        min(max(position[2], site.low[2]), site.high[2]),
    )


@step
def is_distinct(covariance: Matrix, gap: Vector) -> bool:
    """Whether two positions differ by more than the error bars already allow."""
    return quadratic(inverse(covariance), gap) > 9.0


@step
def _centroid(seen: Records) -> Vector:
    centre = ORIGIN
    for one in seen:
        centre = along(centre, vector(one.anchor), 1.0 / len(seen))
    return centre


@step
def _scatter(seen: Records, centre: Vector, dims: int) -> Matrix:
    scatter = ZERO
    for one in seen:
        x, y, z = along(vector(one.anchor), centre, -1.0)
        scatter = plus_outer(scatter, (x, y, z if dims == 3 else 0.0), 1.0)
    return scatter


@step
def _median(seen: Records) -> float:
    """By bisection, which needs no room to sort in."""
    low, high = math.inf, -math.inf
    for one in seen:
        low, high = min(low, one.value / one.gain), max(high, one.value / one.gain)
    for _ in range(40):
        middle, balance = 0.5 * (low + high), 0
        for one in seen:
            balance += 1 if one.value / one.gain > middle else -1
        if balance == 0:
            break
        low, high = (middle, high) if balance > 0 else (low, middle)
    return middle
