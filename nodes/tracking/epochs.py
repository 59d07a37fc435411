"""The tracker's loop: each epoch is predicted, fixed, learned from, reviewed and reported."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodes.jit import entry, inlined
from nodes.messages import Codes, Floats
from nodes.models.base import Measure
from nodes.tracking import acquire, hindsight, keyframes, levels, motion, noise, persistence
from nodes.tracking.fix import Fix, find_fix
from nodes.tracking.linalg import along, matrix, plus, plus_outer, store, vector
from nodes.tracking.links import attach, observe_latest
from nodes.tracking.records import NONE, UNDERDETERMINED, Memory, Record, Records
from nodes.tracking.review import review
from nodes.tracking.search import confine
from nodes.tracking.twins import compare_pairs

LEARNED = 0.1  # weights and motion are learned, not known, which adds about this share of variance
YOUNG = 4.0  # cycles in which the first intervals may turn out to have been a gap


class Rows(NamedTuple):
    """The summaries that go in, and how each fitted."""

    time: Floats
    target: Codes
    sensor: Codes
    value: Floats
    counts: Floats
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
    opposite: Floats
    """To smooth: the opposite pass's predictions, which this pass's replace. Else no columns."""


@entry
def advance(
    measure: Measure,
    memory: Memory,
    rows: Rows,
    epochs: Epochs,
    room: Records,
    first: int,
    epoch: int,
) -> tuple[int, int]:
    """Go on from a row and its epoch, until the end, a due calibration or a want of room.

    `room` holds two lists of observations: the epoch's own, and one for any other use.
    """
    site = memory.site[0]
    while first < len(rows.time) and site.readings < site.due:
        end, time, target = first + 1, rows.time[first], rows.target[first]
        while end < len(rows.time) and rows.time[end] == time and rows.target[end] == target:
            end += 1
        if min(site.spare_links, room.shape[1]) < end - first:
            break
        track, seen, opposite = (
            memory.tracks[target],
            room[0, : end - first],
            epochs.opposite[epoch],
        )
        dt, links = time - track.heard, track.links
        site.clock = track.heard = time
        site.dims = track.dims
        if track.released and not site.static:
            motion.predict(site, track, dt)
            if site.spatial:
                acquire.drop_if_adrift(memory, target, dt, track.belief)
        repeated = _hear(memory, rows, first, track, seen)
        if site.spatial and links <= site.dims and links < track.links:
            track.placed = track.released = False  # so few sensors left no guess worth keeping

        # Until a sensor repeats there is no time scale, and so no motion.
        following, borrowed = track.placed and (track.released or repeated), False
        if following:
            fix = _follow(measure, memory, track, room[1], seen, dt, opposite)
            following = track.released = motion.is_sound(site, track)
        if following:
            site.scaled = True
            _learn(memory, rows, first, track, seen)
        elif borrowed := hindsight.holds(site, opposite) and track.cycle > 0.0:
            fix = acquire.borrow(measure, site, track, seen, opposite)
        if not (following or (borrowed and motion.is_sound(site, track))):
            track.released = False
            fix = acquire.place(measure, memory, track, room[1], seen)
            track.review = 0.0
        _account(memory, rows, first, track, seen)
        if site.static and track.placed:
            acquire.refine(measure, memory, track, room[1])
        _conclude(site, track, opposite, following)

        if track.placed:
            keyframes.add_position(track, fix.position)
            moved_on = following and keyframes.is_over(site, track)
            if moved_on or track.readings >= track.review:
                review(measure, memory, target, room[1], moved_on)
            if following and track.readings >= track.pairing:
                compare_pairs(measure, memory, track, room[1])
        _report(site, track, epochs, epoch)
        first, epoch = end, epoch + 1
    return first, epoch


@inlined
def _hear(memory: Memory, rows: Rows, first: int, track: Record, seen: Records) -> bool:
    """Note the epoch's rows on their links, ready for a fix. Says if a sensor has come again."""
    site, target, repeated = memory.site[0], rows.target[first], False
    site.pinned -= site.pinned > 0 and not track.readings
    for i in range(len(seen)):
        row = first + i
        sensor, index = memory.sensors[rows.sensor[row]], memory.link_of[target, rows.sensor[row]]
        if index == NONE:
            index = attach(memory, target, rows.sensor[row])
        link = memory.links[index]
        if not sensor.variance:
            noise.meet(site, sensor)
        if link.count and track.readings < YOUNG * track.links:
            acquire.drop_false_pace(track, link, rows.time[row] - link.heard)
        noise.hear(site, track, sensor, link, rows.time[row], rows.value[row], rows.counts[row])
        if link.interval:
            repeated = True
            change = 0.05 * (min(link.interval, 10.0 * track.cycle) - track.cycle)
            track.cycle += change if track.cycle else link.interval
        observe_latest(seen[i], sensor, link, track)
        seen[i].link = index
    return repeated


@inlined
def _follow(
    measure: Measure,
    memory: Memory,
    track: Record,
    room: Records,
    seen: Records,
    dt: float,
    opposite: Floats,
) -> Fix:
    """Fix the epoch under the best prediction at hand, and correct the motion modes with it."""
    site = memory.site[0]
    if not (track.released or site.static):
        motion.release(site, track, matrix(track.covariance))
        motion.predict(site, track, dt)
    track.released = True
    if not site.spatial:
        noise.bound_by_roughness(track, seen, memory.links)
    confirmed = hindsight.merge(site, track, opposite)
    mean, prior = motion.position_of(site.merged if confirmed else track.belief)
    fix = find_fix(measure, site, seen, mean, prior, mean)
    if len(opposite):
        hindsight.remember(site, track)
    if acquire.is_outvoted(site, seen):
        fix = acquire.follow_majority(measure, site, track, seen, fix)
    elif acquire.is_lost(track, seen) and not confirmed:
        fix = acquire.look_again(measure, memory, track, room, seen, fix)
    if not site.static:
        passes = 2.0 if len(opposite) else 1.0  # which share a prior between them
        motion.correct(site, track, levels.homeward(site, track, fix, len(seen) / passes))
    return fix


@inlined
def _learn(memory: Memory, rows: Rows, first: int, track: Record, seen: Records) -> None:
    site = memory.site[0]
    for i in range(len(seen)):
        one, row = seen[i], first + i
        sensor, link = memory.sensors[one.sensor], memory.links[one.link]
        noise.learn(site, track, sensor, link, one, rows.scatter[row], rows.spare[row])
    persistence.watch(site, track, seen, memory.links)


@inlined
def _account(memory: Memory, rows: Rows, first: int, track: Record, seen: Records) -> None:
    """Add each fitted reading to the keyframe, and count it."""
    site = memory.site[0]
    for i in range(len(seen)):
        one, link = seen[i], memory.links[seen[i].link]
        keyframes.add_reading(site, track, link, one)
        rows.residual[first + i], rows.weight[first + i] = one.residual, one.weight
        site.readings += one.count
        track.readings += one.count
        site.counted += one.count
        site.outliers += one.count if one.rejected or link.stuck else 0.0


@inlined
def _conclude(site: Record, track: Record, opposite: Floats, following: bool) -> None:
    """The epoch's estimate, with the opposite pass's prediction if there is one."""
    belief = site.merged if hindsight.merge(site, track, opposite) else track.belief
    position, covariance = motion.position_of(belief)
    store(track.position, position)
    store(track.covariance, covariance)
    store(track.velocity, (belief[6, 1], belief[6, 3], belief[6, 5]))
    for i in range(len(opposite)):
        opposite[i] = site.prediction[i] if following else 0.0


@inlined
def _report(site: Record, track: Record, epochs: Epochs, epoch: int) -> None:
    position = confine(site, along(vector(track.position), vector(track.hedge), 1.0))
    scale = (
        (1.0 + LEARNED * (0.5 + min(track.gain, 1.0)))
        * max(track.inflation, 1.0)
        / (track.dilution or 1.0)
    )
    covariance = plus(matrix(track.doubt), matrix(track.covariance), scale)
    covariance = plus_outer(covariance, (1.0, 0.0, 0.0), track.surge)
    dims, cell = epochs.mean.shape[1], 0
    for i in range(dims):
        epochs.mean[epoch, i], epochs.velocity[epoch, i] = position[i], track.velocity[i]
        for j in range(i, 3):
            if j < dims:
                value = covariance[cell] if track.placed else math.nan
                epochs.covariance[epoch, i, j] = epochs.covariance[epoch, j, i] = value
            cell += 1
    epochs.status[epoch] = track.status if track.placed else UNDERDETERMINED
