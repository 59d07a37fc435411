"""The tracker's loop: each epoch is predicted, fixed, learned from and reported."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodes.jit import kernel, step
from nodes.messages import Codes, Floats
from nodes.models.base import Measure
from nodes.tracking import hindsight, keyframes, motion, noise
from nodes.tracking.fix import Fix, WORST, find_fix, linearise, misfit
from nodes.tracking.linalg import (
    ORIGIN,
    ZERO,
    along,
    dot,
    matrix,
    plus,
    plus_outer,
    quadratic,
    store,
    trace,
    vector,
)
from nodes.tracking.links import FRESH, STALE, attach, gather, observe_latest, prune
from nodes.tracking.records import NONE, Memory, Record, Records
from nodes.tracking.review import review
from nodes.tracking.search import confine, search, vague_prior
from nodes.tracking.twins import compare_pairs

LOST = 6.0  # the excess of χ², beyond two deviations, at which the target is looked for afresh
FOUND = 16.0  # the misfit that a new position must save to be believed
GAP = 5.0  # cycles of silence, after which a track starts afresh
ADRIFT = 10.0  # if its variance has grown to this many keyframes
TOGETHER = 0.2  # readings within this share of a cycle are compared as possible twins
PAIRING_CYCLES = 16.0  # between such comparisons on a mature track


class Rows(NamedTuple):
    """The summaries that go in, and how each fitted."""

    time: Floats
    target: Codes
    sensor: Codes
    value: Floats
    count: Floats
    scatter: Floats
    spare: Floats
    residual: Floats
    weight: Floats


class Epochs(NamedTuple):
    """The estimates that come out."""

    mean: Floats
    covariance: Floats
    velocity: Floats
    status: NDArray[np.int8]
    beliefs: Floats
    """For smoothing, the opposite pass's predictions, which this pass's replace. Else no columns."""


@kernel
def advance(
    measure: Measure,
    memory: Memory,
    rows: Rows,
    epochs: Epochs,
    room: Records,
    beliefs: Floats,
    first: int,
    epoch: int,
) -> tuple[int, int]:
    """Go on from a row and its epoch, until the end, a due calibration or a want of links."""
    site = memory.site[0]
    while first < len(rows.time) and site.readings < site.due:
        end, time, target = first + 1, rows.time[first], rows.target[first]
        while end < len(rows.time) and rows.time[end] == time and rows.target[end] == target:
            end += 1
        if site.spare_links < end - first or room.shape[1] < end - first:
            break
        _take_epoch(measure, memory, rows, first, end, room, beliefs, epochs.beliefs[epoch])
        _report(site, memory.tracks[target], beliefs, epochs, epoch)
        first, epoch = end, epoch + 1
    return first, epoch


@step
def _take_epoch(
    measure: Measure,
    memory: Memory,
    rows: Rows,
    first: int,
    end: int,
    room: Records,
    beliefs: Floats,
    opposite: Floats,
) -> None:
    site, target = memory.site[0], rows.target[first]
    track, belief, seen = memory.tracks[target], beliefs[3], room[0, : end - first]
    size, dt = 2 * site.dims, rows.time[first] - track.heard
    site.clock = track.heard = rows.time[first]
    if track.released and not site.static:
        motion.blend(site, track, belief)
        motion.predict(site, track, dt, belief)
    motion.blend(site, track, belief)
    if track.released and site.spatial and dt > GAP * track.cycle:
        if trace(motion.position_of(belief)[1]) > ADRIFT * track.frame_radius:
            keyframes.close(memory, track)
            prune(memory, target, math.inf)
            track.placed = track.released = False
            track.cycle *= 1.5
    links = track.links
    site.pinned -= site.pinned > 0 and not track.readings
    count, repeated = _hear(memory, rows, first, track, seen)
    smoothing = len(opposite) > 0

    # Until a sensor repeats there is no time scale, and too few sensors leave no linear guess.
    if site.spatial and links <= site.dims and links < track.links:
        track.placed = track.released = False
    afresh = not (track.placed and (repeated or track.released))
    foreseen = afresh and smoothing and opposite[size] > 0.0 and track.cycle > 0.0
    if foreseen:
        fix = _adopt(measure, site, track, seen, opposite)
    elif afresh:
        fix = _place(measure, memory, track, room[1])
        _follow(measure, site, seen, fix)
    else:
        if not track.released and not site.static:
            motion.release(site, track, matrix(track.covariance))
            motion.blend(site, track, belief)
            motion.predict(site, track, dt, belief)
            motion.blend(site, track, belief)
        track.released = True
        merged = smoothing and hindsight.merge(size, belief, opposite, beliefs)
        mean, prior = motion.position_of(beliefs[0] if merged else belief)
        fix = find_fix(measure, site, seen, mean, prior, mean)
        if smoothing:
            hindsight.remember(size, belief, track.prediction)
        if _is_lost(track, seen) and not merged:
            fix = _look_again(measure, memory, track, room[1], seen, fix)
        if not site.static:
            motion.correct(site, track, fix, max(track.inflation, 1.0) ** DILUTE)

    _learn(memory, rows, first, track, seen, fix, afresh)
    if site.static and track.placed:
        _refine(measure, memory, track, room[1])
    motion.blend(site, track, belief)
    position, covariance = motion.position_of(belief)
    if smoothing:
        if hindsight.merge(size, belief, opposite, beliefs):
            belief = beliefs[0]
            position, covariance = motion.position_of(belief)
        for i in range(len(opposite)):
            opposite[i] = 0.0 if afresh else track.prediction[i]
    store(track.position, position)
    store(track.covariance, covariance)
    store(track.velocity, (belief[6, 1], belief[6, 3], belief[6, 5]))

    site.readings += count
    track.readings += count
    if track.placed:
        keyframes.add_position(track, fix.position, count)
        moved_on = keyframes.is_over(site, track, position) and not afresh
        if (afresh and not foreseen) or moved_on or track.readings >= track.review:
            review(measure, memory, target, room[1], moved_on)
        if track.readings >= track.pairing and not afresh:
            _pair(measure, memory, track, room[1], fix)


@step
def _hear(memory: Memory, rows: Rows, first: int, track: Record, seen: Records) -> tuple[float, bool]:
    """Note the epoch's rows on their links, and make them ready for a fix."""
    site, target, count, repeated = memory.site[0], rows.target[first], 0.0, False
    for i in range(len(seen)):
        row = first + i
        sensor, index = memory.sensors[rows.sensor[row]], memory.link_of[target, rows.sensor[row]]
        if index == NONE:
            index = attach(memory, target, rows.sensor[row])
        link = memory.links[index]
        if not sensor.variance:
            noise.meet(site, sensor)
        noise.hear(sensor, link, rows.time[row], rows.value[row], rows.count[row])
        if link.interval:
            repeated = True
            track.cycle += 0.05 * (link.interval - track.cycle) if track.cycle else link.interval
        observe_latest(seen[i], sensor, link, track)
        seen[i].link = index
        count += rows.count[row]
    return count, repeated


@step
def _place(measure: Measure, memory: Memory, track: Record, room: Records) -> Fix:
    """Find the target from its sensors' latest readings.

    The site's first target also sets the scale of the noise: it is raised until most readings fit.
    """
    site = memory.site[0]
    seen = room[: gather(memory, track, room, FRESH)]
    if not site.noise:
        _rescale(memory, seen, _smallest_gap(memory, seen) ** 2)
    if not site.noise:  # every reading so far is the same
        fix = Fix((seen[0].value / seen[0].gain, 0.0, 0.0), ZERO, ZERO, ORIGIN)
    else:
        fix = search(measure, site, track, seen)
        for _ in range(0 if site.scaled or len(seen) <= site.dims else 40):
            fitting = 0
            for one in seen:
                fitting += one.residual**2 < 4.0 * one.variance
            if fitting >= min(max(site.dims + 2, 0.6 * len(seen)), len(seen) - (len(seen) > 3)):
                break
            _rescale(memory, seen, 4.0 * site.noise)
            fix = search(measure, site, track, seen)
        track.placed = True
    motion.place(track, fix.position, fix.covariance)
    return fix


@step
def _adopt(measure: Measure, site: Record, track: Record, seen: Records, opposite: Floats) -> Fix:
    """Start where the opposite pass saw the target, but so vaguely that nothing counts twice."""
    mean, prior = hindsight.position_in(2 * site.dims, opposite, track.height)
    fix = find_fix(measure, site, seen, mean, prior, mean)
    motion.place(track, fix.position, plus(ZERO, fix.covariance, BORROWED))
    if not site.static:
        motion.release(site, track, fix.covariance)
    track.placed = track.released = True
    track.review = track.readings + 4.0 * (site.dims + 1)
    return fix


BORROWED = 30.0


@step
def _smallest_gap(memory: Memory, seen: Records) -> float:
    """The finest difference yet seen between two readings: the only scale that an array offers."""
    smallest = math.inf
    for one in seen:
        smallest = min(smallest, math.sqrt(one.variance) or math.inf)
        smallest = min(smallest, memory.sensors[one.sensor].step or math.inf)
        for other in seen:
            smallest = min(smallest, abs(one.value - other.value) or math.inf)
    return smallest if smallest < math.inf else 0.0


@step
def _rescale(memory: Memory, seen: Records, variance: float) -> None:
    site = memory.site[0]
    site.noise = variance
    for one in seen:
        sensor, link = memory.sensors[one.sensor], memory.links[one.link]
        noise.meet(site, sensor)
        link.variance = sensor.variance
        one.variance = link.variance / link.count


@step
def _follow(measure: Measure, site: Record, seen: Records, fix: Fix) -> None:
    """Fill in an epoch's observations from a fix that has used them already."""
    linearise(measure, site, seen, fix.position)
    for one in seen:
        one.spread, one.bend = quadratic(fix.covariance, vector(one.slope)), 0.0


@step
def _is_lost(track: Record, seen: Records) -> bool:
    """Whether about the last cycle of readings fitted much worse than chance allows."""
    fresh = min(len(seen) / track.links, 1.0)
    track.surprise *= 1.0 - fresh
    track.case *= 1.0 - 0.5 * fresh
    for one in seen:
        track.surprise += min(one.residual**2 / (one.variance + one.crowd), WORST) - 1.0
    return bool(track.surprise > LOST + 2.0 * math.sqrt(2.0 * track.links))


@step
def _look_again(
    measure: Measure, memory: Memory, track: Record, room: Records, seen: Records, fix: Fix
) -> Fix:
    """If the sensors' latest readings agree on another place, allow the target to have jumped."""
    site = memory.site[0]
    latest = room[: gather(memory, track, room, 1.0)]
    linearise(measure, site, latest, fix.position)
    for one in latest:  # the target has moved since the older ones
        age = track.heard - memory.links[one.link].heard
        one.crowd += (age * dot(vector(one.slope), vector(track.velocity))) ** 2
    if track.surprise > 0.3 * WORST * track.links or not site.spatial:
        found = search(measure, site, track, latest)
    else:
        mean, prior = vague_prior(site, track.height, latest)
        found = find_fix(measure, site, latest, mean, prior, fix.position)
    saved = misfit(measure, site, latest, fix.position)
    saved -= misfit(measure, site, latest, found.position)
    if saved + track.case < FOUND:
        track.case += max(saved, 0.0) * min(len(seen) / len(latest), 1.0)
        return fix
    track.surprise = track.case = 0.0
    jump = plus_outer(found.covariance, along(found.position, fix.position, -1.0), 1.0)
    motion.leap(site, track, fix.position, found.position, jump)
    prior = plus(found.covariance, found.covariance, 3.0)
    return find_fix(measure, site, seen, found.position, prior, found.position)


@step
def _learn(
    memory: Memory, rows: Rows, first: int, track: Record, seen: Records, fix: Fix, afresh: bool
) -> None:
    """Let each fitted reading inform its sensor's noise and the keyframe, and count it."""
    site = memory.site[0]
    site.scaled |= not afresh
    for i in range(len(seen)):
        one, row = seen[i], first + i
        sensor, link = memory.sensors[one.sensor], memory.links[one.link]
        if afresh:
            variance = link.variance / link.count
            one.rejected = one.residual**2 > GATE_ * (variance + one.spread) and track.placed
            one.weight = 1.0 / (one.residual**2 if one.rejected else variance) if variance else 0.0
            link.jitter = link.variance
        else:
            noise.learn(site, sensor, link, one, rows.scatter[row], rows.spare[row])
            _watch_drift(site, track, link, one, fix)
        keyframes.add_reading(site, link, one)
        rows.residual[row], rows.weight[row] = one.residual, one.weight
        if one.rejected or link.stuck:
            site.outliers += link.count
        else:
            site.used += link.count


GATE_ = 20.0
DRIFT_MEMORY = 0.01


@step
def _watch_drift(site: Record, track: Record, link: Record, one: Record, fix: Fix) -> None:
    """Average a link's residuals as the filter does, and compare with what white noise leaves."""
    share = min(track.gain, 1.0)
    link.drift += share * (one.residual * math.sqrt(one.weight) - link.drift)
    keep = 1.0 - DRIFT_MEMORY / track.links
    spare = max(1.0 - site.dims / track.links, 0.0)
    track.drift_energy = keep * track.drift_energy + link.drift**2 * (spare > 0.0)
    track.drift_expected = keep * track.drift_expected + share / (2.0 - share) * spare
    track.gain += 0.3 / track.links * (
        GAIN_SCALE * one.spread * one.weight * track.links / site.dims - track.gain
    )
    if not site.spatial and track.links > 2:
        if not track.usual_scatter:
            track.scatter = track.usual_scatter = link.variance
        rate = 1.0 + SURGE_RATE / track.links
        track.scatter *= rate if one.residual**2 > track.scatter else 1.0 / rate
        track.scatter = max(track.scatter, 0.1 * track.usual_scatter)
        rate = 1.0 + max(0.01 / track.links, 3.0 / (10.0 + track.readings))
        track.usual_scatter *= rate if track.scatter > track.usual_scatter else 1.0 / rate
        track.usual_scatter = max(track.usual_scatter, 1e-3 * link.variance)
        track.surge = 2.2 * max(track.scatter - SURGE * track.usual_scatter, 0.0)
    lasting = link.recent - LASTING * link.jitter
    rate = LASTING_RATE / track.links
    track.lasting *= 1.0 + rate * (QUANTILE if lasting > track.lasting else QUANTILE - 1.0)
    track.lasting = max(track.lasting, 1e-3 * min(link.variance, lasting if lasting > 0.0 else 0.0))
    chance = CHANCE * math.sqrt(2.0 / (max(track.links - site.dims, 1) * (1.0 + share / DRIFT_MEMORY)))
    track.inflation = max(track.drift_energy / (track.drift_expected + 1e-300) / (1.0 + chance), 1.0)


SURGE_RATE = 1.5
SURGE = 9.0
SURGE_DOUBT = 1.0
GAIN_SCALE = 1.0
LASTING = 1.5
LASTING_RATE = 1.0
QUANTILE = 0.45
CHANCE = 1.0
DILUTE = 0.0


@step
def _refine(measure: Measure, memory: Memory, track: Record, room: Records) -> None:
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
def _pair(measure: Measure, memory: Memory, track: Record, room: Records, fix: Fix) -> None:
    site = memory.site[0]
    seen = room[: gather(memory, track, room, TOGETHER)]
    if len(seen) > site.dims + 1:
        compare_pairs(measure, memory, track, seen, fix.position)
    wait = min(site.readings / 100.0, max(PAIRING_CYCLES, len(seen)) * len(seen))
    track.pairing = track.readings + wait


@step
def _report(site: Record, track: Record, beliefs: Floats, epochs: Epochs, epoch: int) -> None:
    position = confine(site, along(vector(track.position), vector(track.hedge), 1.0))
    inflation = max(track.inflation, 1.0)
    covariance = plus(matrix(track.doubt), matrix(track.covariance), inflation ** INFLATE)
    covariance = plus_outer(covariance, (1.0, 0.0, 0.0), SURGE_DOUBT * track.surge)
    cell = 0
    for i in range(3):
        for j in range(i, 3):
            if j < epochs.mean.shape[1]:
                value = covariance[cell] if track.placed else math.nan
                epochs.covariance[epoch, i, j] = epochs.covariance[epoch, j, i] = value
            cell += 1
    for i in range(epochs.mean.shape[1]):
        epochs.mean[epoch, i], epochs.velocity[epoch, i] = position[i], track.velocity[i]
    epochs.status[epoch] = track.status if track.placed else 2


INFLATE = 1.0
