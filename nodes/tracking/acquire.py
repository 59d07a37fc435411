"""Starting a track, and starting it again: after a gap, after a jump, or from another pass."""

import math

from nodes.jit import inlined, step
from nodes.messages import Floats
from nodes.models.base import Measure
from nodes.tracking import hindsight, keyframes, motion, noise
from nodes.tracking.fix import GATE, WORST, Fix, find_fix, linearise, misfit
from nodes.tracking.linalg import (
    ORIGIN,
    ZERO,
    Vector,
    along,
    dot,
    plus,
    plus_outer,
    quadratic,
    trace,
    vector,
)
from nodes.tracking.links import FRESH, gather, lower_median, prune
from nodes.tracking.records import WALK, Memory, Record, Records
from nodes.tracking.search import search, vague_prior

GAP = 5.0  # cycles of silence, after which a track starts afresh
ADRIFT = 10.0  # if its variance has also grown to this many keyframes
LOST = 6.0  # the excess of χ², beyond two deviations, at which the target is looked for again
FOUND = 20.0  # the χ² that a new place must save: more than one reading can, or chance would
ELSEWHERE = 9.0  # and that a far place must save over the best one nearby
FAR = 4.0  # z² of a reading that votes against the fix
SCATTER = 4.0  # the variance of disagreeing sensors, over their median squared deviation
FALSE_PACE = (
    2e-4  # an interval this far below the first, more than in any burst, shows it was a gap
)
BORROWED = 30.0  # a start borrowed from the opposite pass has its variance multiplied by this


@inlined
def drop_if_adrift(memory: Memory, target: int, dt: float, belief: Floats) -> None:
    """After a long gap the prediction is no guide, and h is far from linear across it."""
    track = memory.tracks[target]
    spread = trace(motion.position_of(belief)[1])
    if dt > GAP * track.cycle and spread > ADRIFT * track.frame_radius:
        keyframes.close(memory, track)
        prune(memory, target, math.inf)
        track.placed = track.released = False
        track.cycle *= 1.5  # or readings that come in bursts would never reveal their true cycle


@step
def drop_false_pace(track: Record, link: Record, interval: float) -> None:
    """Start the time scale again if it was taken from a gap, as when a clock is first set."""
    if 0.0 < interval < FALSE_PACE * link.interval:
        link.interval = 0.0
    if 0.0 < interval < FALSE_PACE * track.cycle:
        track.cycle = track.alert = track.process[WALK] = 0.0
        track.placed = track.released = False


@step
def place(measure: Measure, memory: Memory, track: Record, room: Records, seen: Records) -> Fix:
    """Find the target from all its sensors' latest readings, of which `seen` are this epoch's.

    The site's first target also sets the scale of the noise, raising it until most readings fit.
    """
    site = memory.site[0]
    latest = room[: gather(memory, track, room, FRESH)]
    if not site.noise:
        _rescale(memory, latest, _finest_difference(memory, latest) ** 2)
    fix = Fix((latest[0].value / latest[0].gain, 0.0, 0.0), ZERO, ZERO, ORIGIN)
    track.placed = site.noise > 0.0  # otherwise every reading so far is the same
    for _ in range(60 if track.placed else 0):
        fix = search(measure, site, track, latest)
        if site.scaled or _mostly_fit(memory, latest):
            break
        _rescale(memory, latest, 4.0 * site.noise)
    motion.place(track, fix.position, fix.covariance)
    linearise(measure, site, seen, fix.position)
    for one in seen:
        link = memory.links[one.link]
        variance = link.variance / one.count
        one.spread = quadratic(fix.covariance, vector(one.slope))
        one.rejected = track.placed and one.residual**2 > GATE * (variance + one.spread)
        one.weight = 1.0 / (one.residual**2 if one.rejected else variance) if variance else 0.0
    return fix


@step
def borrow(measure: Measure, site: Record, track: Record, seen: Records, opposite: Floats) -> Fix:
    """Start where the opposite pass saw the target, but so vaguely that nothing counts twice."""
    mean, prior = hindsight.position_in(2 * site.dims, opposite, track.height)
    fix = find_fix(measure, site, seen, mean, prior, mean)
    motion.place(track, fix.position, plus(ZERO, fix.covariance, BORROWED))
    if not site.static:
        motion.release(site, track, fix.covariance)
    track.placed = track.released = True
    track.review = track.readings + 4.0 * (site.dims + 1)  # until then, too few links to judge by
    return fix


@step
def is_lost(track: Record, seen: Records) -> bool:
    """Whether about the last cycle of readings fitted much worse than chance allows."""
    fresh = min(len(seen) / track.links, 1.0)
    track.surprise *= 1.0 - fresh
    track.case *= 1.0 - 0.3 * fresh
    for one in seen:
        track.surprise += min(one.residual**2 / (one.variance + one.crowd), WORST) - 1.0
    return bool(track.surprise > LOST + 2.0 * math.sqrt(2.0 * track.links))


@step
def look_again(
    measure: Measure, memory: Memory, track: Record, room: Records, seen: Records, fix: Fix
) -> Fix:
    """If the sensors' latest readings agree on another place, let the target have jumped there."""
    site = memory.site[0]
    latest = room[: gather(memory, track, room, 1.0)]
    if site.spatial and len(latest) <= site.dims < track.links:  # so few fit anywhere
        return fix
    linearise(measure, site, latest, fix.position)
    for one in latest:  # the target has moved since the older ones
        age = track.heard - memory.links[one.link].heard
        one.crowd += (age * dot(vector(one.slope), vector(track.velocity))) ** 2
    found, left = _best_place(measure, site, track, latest, fix.position)
    saved = misfit(measure, site, latest, fix.position) - left
    # A place that some readings do not fit may be one garbled message, so it must be seen twice.
    doubtful = site.spatial and left > WORST and track.case < 1.0
    if doubtful or saved + track.case < FOUND:
        track.case += max(saved, 0.0) * min(len(seen) / len(latest), 1.0)
        return fix
    return _leap(measure, site, track, seen, fix, found)


@step
def _best_place(
    measure: Measure, site: Record, track: Record, latest: Records, here: Vector
) -> tuple[Fix, float]:
    """Where the readings alone put the target, and their misfit there. Nearby is preferred."""
    mean, prior = vague_prior(site, track.height, latest)
    start = here if site.spatial else mean
    near = find_fix(measure, site, latest, mean, prior, start)
    left = misfit(measure, site, latest, near.position)
    if site.spatial and track.surprise > 0.3 * WORST * track.links and left > ELSEWHERE:
        far = search(measure, site, track, latest)
        cost = misfit(measure, site, latest, far.position)
        if cost < left - ELSEWHERE:
            return far, cost
    return near, left


@step
def is_outvoted(site: Record, seen: Records) -> bool:
    """Whether half of an array's readings lie far to one side of the fix."""
    above = below = 0
    for one in seen:
        far = one.residual**2 > FAR * (one.variance + one.crowd)
        above, below = above + (far and one.residual > 0.0), below + (far and one.residual < 0.0)
    return not site.spatial and max(above, below) >= max(0.5 * len(seen), 3)


@step
def follow_majority(measure: Measure, site: Record, track: Record, seen: Records, fix: Fix) -> Fix:
    """At a sudden change, sensors with unequal delays all move but no longer agree.

    Their scatter is then the noise. Otherwise the slowest few, which still agree with each other
    and with the past, would hold the signal back.
    """
    mean, prior = vague_prior(site, track.height, seen)
    for one in seen:
        one.spread = (one.value - one.gain * mean[0]) ** 2
    scatter = SCATTER * lower_median(seen)
    for one in seen:
        one.crowd += scatter
    return _leap(measure, site, track, seen, fix, find_fix(measure, site, seen, mean, prior, mean))


@step
def _leap(
    measure: Measure, site: Record, track: Record, seen: Records, fix: Fix, found: Fix
) -> Fix:
    track.surprise = track.case = 0.0
    jump = along(found.position, fix.position, -1.0)
    motion.leap(site, track, jump, plus_outer(found.covariance, jump, 1.0))
    prior = plus(ZERO, found.covariance, 4.0)
    return find_fix(measure, site, seen, found.position, prior, found.position)


@step
def refine(measure: Measure, memory: Memory, track: Record, room: Records) -> None:
    """A static target's position, by Newton steps on all its pooled readings."""
    site = memory.site[0]
    pooled = room[: keyframes.pool(measure, memory, track, room)]
    if not len(pooled):
        return
    if track.readings >= track.review:
        fix = search(measure, site, track, pooled)
    else:
        mean, prior = vague_prior(site, track.height, pooled)
        fix = find_fix(measure, site, pooled, mean, prior, vector(track.position))
    motion.place(track, fix.position, fix.covariance)


@step
def _mostly_fit(memory: Memory, seen: Records) -> bool:
    """Whether clearly more readings fit than any position could be made to."""
    site, fitting = memory.site[0], 0
    for one in seen:
        given = memory.sensors[one.sensor].known > 0.0  # then no other scale would fit it better
        fitting += given or one.residual**2 < 4.0 * one.variance
    needed = min(max(site.dims + 2, 0.6 * len(seen)), len(seen) - (len(seen) > site.dims + 1))
    return bool(len(seen) <= site.dims or fitting >= needed)


@step
def _finest_difference(memory: Memory, seen: Records) -> float:
    """The only scale that an array offers at first, or zero if it offers none."""
    finest = math.inf
    for one in seen:
        finest = min(finest, math.sqrt(one.variance) or math.inf)
        finest = min(finest, memory.sensors[one.sensor].step or math.inf)
        for other in seen:
            finest = min(finest, abs(one.value - other.value) or math.inf)
    return finest if finest < math.inf else 0.0


@step
def _rescale(memory: Memory, seen: Records, variance: float) -> None:
    site = memory.site[0]
    site.noise = variance
    for one in seen:
        sensor, link = memory.sensors[one.sensor], memory.links[one.link]
        noise.meet(site, sensor)
        link.variance = link.jitter = sensor.variance
        one.variance = link.variance / link.count
