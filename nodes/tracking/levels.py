"""Signal strength, where a loud target far away looks much like a quiet one nearby.

Each target adds a level of its own to its readings. A track or a calibration that starts on the
wrong side of that likeness stays there, so both are checked against a fix made from the middle,
and tracks are drawn gently towards it.
"""

import numpy as np

from nodes.jit import entry, step
from nodes.messages import Floats
from nodes.models.base import Measure
from nodes.tracking import keyframes, motion
from nodes.tracking.fix import Fix, find_fix, linearise, misfit
from nodes.tracking.linalg import (
    ORIGIN,
    Vector,
    along,
    dot,
    plus,
    squared_distance,
    store,
    times,
    vector,
)
from nodes.tracking.records import NONE, Memory, Record, Records
from nodes.tracking.search import is_distinct, vague_prior

ROUNDS = 4  # of fixing the position and the level in turn
LEVEL_MEMORY = 0.95  # of a target's own level, for each keyframe
ASTRAY = 10.0  # the χ² by which the fix from the middle must be better for a track to move there


@step
def check_track(
    measure: Measure, site: Record, track: Record, pooled: Records, final: bool
) -> bool:
    """Learn a target's level from its open keyframe. Says if the track had to be moved."""
    here = keyframes.frame_position(site, track)
    cost = _cost(measure, site, track, pooled, here)
    known, usual = np.inf, track.level
    if site.level_variance and not site.pinned:
        known = track.level_precision + 1.0 / site.level_variance
        usual = track.level_sum / known
        cost += known * (track.level - usual) ** 2
    fix, change, precision = _loose_fix(
        measure, site, track.height, pooled, usual - track.level, known
    )
    track.level += change
    cost -= _cost(measure, site, track, pooled, fix.position)
    if known < np.inf:
        cost -= known * (track.level - usual) ** 2
        if final:
            track.level_sum = LEVEL_MEMORY * (known + precision) * track.level
            track.level_precision = LEVEL_MEMORY * (track.level_precision + precision)
    astray = cost > ASTRAY and is_distinct(fix.covariance, along(fix.position, here, -1.0))
    if astray and not site.static:
        motion.place(track, fix.position, fix.covariance)
        store(track.position, fix.position)
        track.released = False
    return bool(astray and not site.static)


@step
def homeward(site: Record, track: Record, fix: Fix, readings: float) -> Fix:
    """Add to a fix that the target is among its receivers, as often as the track is renewed."""
    if not site.levelled:
        return fix
    renewed = min(track.gain, 1.0) * readings / track.links
    weight = renewed * max(track.inflation, 1.0) / site.roaming
    x, y, _ = along(vector(track.home), fix.position, -1.0)
    information = plus(fix.information, (1.0, 0.0, 0.0, 1.0, 0.0, 0.0), weight)
    return Fix(fix.position, fix.covariance, information, along(fix.gradient, (x, y, 0.0), weight))


def start_over(measure: Measure, memory: Memory, room: Records) -> None:
    """Put every keyframe back near the middle, and set the levels that this implies."""
    site, tracks = memory.site[0], memory.tracks
    owners = memory.frames["track"][: site["frames"]]
    changes = np.empty(len(owners))
    _loosen_frames(measure, memory, room, changes)
    common = float(np.median(changes)) * (site["shared_usual"][0] > 0.0)
    site["shared"][0] += common
    if site["level_variance"] and not site["pinned"]:
        live = owners != NONE
        frames = np.bincount(owners[live], minlength=len(tracks))
        tracks["level"] += np.bincount(owners[live], changes[live] - common, len(tracks)) / (
            frames + 0.3
        )
        tracks["level_sum"] = tracks["level"] * (
            tracks["level_precision"] + 1 / site["level_variance"]
        )


@entry
def _loosen_frames(measure: Measure, memory: Memory, room: Records, changes: Floats) -> None:
    site = memory.site[0]
    for slot in range(len(changes)):
        frame, seen = memory.frames[slot], room[: keyframes.load(memory, slot, room)]
        fix, changes[slot], _ = _loose_fix(measure, site, frame.position[2], seen, 0.0, 0.0)
        store(frame.position, fix.position)


@step
def _loose_fix(
    measure: Measure, site: Record, height: float, seen: Records, usual: float, known: float
) -> tuple[Fix, float, float]:
    """A fix from the middle, with a level whose prior has this mean and precision.

    Takes the level off the observations, and returns it with the precision that they give it.
    """
    mean, prior = vague_prior(site, height, seen)
    linearise(measure, site, seen, mean)
    for one in seen:
        one.weight = 1.0 / (one.variance + one.crowd)
    fix, level, precision = Fix(mean, prior, prior, ORIGIN), 0.0, 0.0
    for attempt in range(ROUNDS):
        precision, total, coupling = 0.0, 0.0, ORIGIN
        for one in seen:
            precision, total = precision + one.weight, total + one.weight * one.residual
            coupling = along(coupling, vector(one.slope), one.weight)
        if attempt:  # the position will follow
            precision = max(
                precision - dot(coupling, times(fix.covariance, coupling)), 0.05 * precision
            )
        change = (total + known * (usual - level)) / (precision + known) if known < np.inf else 0.0
        level += change
        for one in seen:
            one.value -= change
        fix = find_fix(measure, site, seen, mean, prior, fix.position)
    return fix, level, precision


@step
def _cost(measure: Measure, site: Record, track: Record, seen: Records, position: Vector) -> float:
    middle = vague_prior(site, track.height, seen)[0]
    return float(
        misfit(measure, site, seen, position) + squared_distance(position, middle) / site.roaming
    )
