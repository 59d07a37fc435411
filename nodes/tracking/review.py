"""What is checked of a track every few epochs: its keyframe, its level, its status and doubt."""

from nodes.jit import step
from nodes.models.base import Measure
from nodes.tracking import keyframes, levels, motion, persistence
from nodes.tracking.fix import linearise, misfit
from nodes.tracking.linalg import (
    ORIGIN,
    ZERO,
    Matrix,
    Vector,
    along,
    inverse,
    matrix,
    plus,
    plus_outer,
    squared_distance,
    store,
    times,
    trace,
    vector,
)
from nodes.tracking.links import FRESH, gather, prune
from nodes.tracking.records import AMBIGUOUS, OK, UNDERDETERMINED, Memory, Record, Records
from nodes.tracking.search import is_distinct, mirror_image, reach, trespass, vague_prior

REVIEW_CYCLES = 8.0  # for each dimension, between reviews; a young track has them more often
PLACE = 0.15  # a keyframe spans this share of the distance to the anchors
MIRROR_MARGIN = 9.0  # misfit by which a position must beat its mirror image to be the only one
POOR = 1.0  # a fix whose deviation passes this share of the distance to the anchors is no fix


@step
def review(measure: Measure, memory: Memory, target: int, room: Records, moved_on: bool) -> None:
    site, track = memory.site[0], memory.tracks[target]
    if site.spatial and track.released and not site.static:
        prune(memory, target, track.heard)
    pooled = room[: keyframes.pool(measure, memory, track, room)]
    if len(pooled) > site.dims:
        keyframes.save(memory, target, pooled)
        if site.levelled and levels.check_track(measure, site, track, pooled, moved_on):
            pooled, moved_on = room[:0], True
    mirrored = site.spatial and _check_mirror(measure, site, track, pooled)
    if moved_on:
        keyframes.close(memory, track)
    seen = room[: gather(memory, track, room, 1e9 if site.static else FRESH)]
    _assess(measure, memory, track, seen, mirrored)
    persistence.assess(memory, track, seen)
    wait = min(0.2 * track.readings, REVIEW_CYCLES * site.dims * len(seen))
    track.review = track.readings + (wait if len(seen) > site.dims else 0.2 * wait - 2.0)


@step
def _check_mirror(measure: Measure, site: Record, track: Record, pooled: Records) -> bool:
    """Whether the target's mirror image fits as well. If it fits better, go there."""
    if len(pooled) < 2:  # a new frame, so the last verdict stands
        return bool(track.status != OK)
    here = keyframes.frame_position(site, track)
    image = mirror_image(site, pooled, here)
    if not squared_distance(here, image):
        return False
    margin = misfit(measure, site, pooled, image) + trespass(site, image)
    margin -= misfit(measure, site, pooled, here) + trespass(site, here)
    above = site.dims == 3 and (here[2] - image[2]) ** 2 > 0.9 * squared_distance(here, image)
    whole = len(pooled) == track.links
    if (whole and margin < -MIRROR_MARGIN) or (margin < 1.0 and above and here[2] > image[2]):
        _reflect(site, track, pooled)
    return bool(abs(margin) < MIRROR_MARGIN)


@step
def _reflect(site: Record, track: Record, pooled: Records) -> None:
    middle = keyframes.frame_position(site, track)
    store(track.frame_sum, along(ORIGIN, mirror_image(site, pooled, middle), track.frame_epochs))
    store(track.frame_origin, mirror_image(site, pooled, vector(track.frame_origin)))
    here = vector(track.position)
    image = mirror_image(site, pooled, here)
    store(track.position, image)
    motion.reflect(track, here, image)


@step
def _assess(measure: Measure, memory: Memory, track: Record, seen: Records, mirrored: bool) -> None:
    """Set the track's status, and the part of its covariance that more readings do not remove."""
    site, position = memory.site[0], vector(track.position)
    linearise(measure, site, seen, position)
    home, roaming = vague_prior(site, track.height, seen)
    information = inverse(roaming)
    store(track.home, home)
    distance2 = reach(site, seen, position)
    for one in seen:
        one.weight = 1.0 / (one.variance + one.crowd)
        information = plus_outer(information, vector(one.slope), one.weight)
    covariance = matrix(track.covariance)
    # A direction that these sensors cannot see is covered by the track's own covariance.
    snapshot = inverse(plus(information, inverse(covariance), 1e-3))
    track.lag = persistence.lag_share(memory, seen, snapshot) if site.spatial else 0.0
    doubt = _calibration_doubt(memory, track, seen, snapshot)

    track.status, track.frame_radius = OK, max(PLACE**2 * distance2, 9.0 * trace(covariance))
    hedge = ORIGIN
    if site.spatial:
        gap = along(mirror_image(site, seen, position), position, -1.0)
        if len(seen) < site.dims:
            track.status = UNDERDETERMINED
            hedge = along(vague_prior(site, track.height, seen)[0], position, -1.0)
            doubt = plus(doubt, (1.0, 0.0, 0.0, 1.0, 0.0, site.dims - 2.0), distance2)
        elif covariance[0] + covariance[3] > POOR**2 * distance2:
            track.status = UNDERDETERMINED
        elif mirrored and (len(seen) == site.dims or is_distinct(covariance, gap)):
            track.status = AMBIGUOUS if len(seen) > 2 else UNDERDETERMINED
            doubt = plus_outer(doubt, gap, 0.5)
            hedge = along(ORIGIN, gap, 0.5 * (len(seen) == 2))
    outside = position[0] ** 2 + position[1] ** 2 > 0.25 * site.span**2
    store(track.hedge, hedge if outside and track.readings < 4.0 * (site.dims + 1) else ORIGIN)
    store(track.doubt, doubt)


@step
def _calibration_doubt(memory: Memory, track: Record, seen: Records, snapshot: Matrix) -> Matrix:
    """G·Σ·Gᵀ, where G maps the sensors' lasting errors, of covariance Σ, to the position."""
    site, cov = memory.site[0], memory.calibration_cov
    lasting, common = (0.0 if site.static else site.link_doubt), ORIGIN
    for one in seen:  # each slope gives way to its column of G
        store(one.slope, along(ORIGIN, times(snapshot, vector(one.slope)), one.weight))
    doubt = ZERO
    for a in seen:
        total = along(ORIGIN, vector(a.slope), lasting)
        for b in seen:
            cell = cov[a.sensor, b.sensor]
            shared = cell[0, 0] + cell[0, 1] * b.h + a.h * (cell[1, 0] + cell[1, 1] * b.h)
            total = along(total, vector(b.slope), shared)
        doubt = plus(doubt, _symmetric_product(vector(a.slope), total), 1.0)
        common = along(common, vector(a.slope), 1.0)
    if site.level_variance and not site.pinned:
        doubt = plus_outer(doubt, common, 1.0 / (track.level_precision + 1.0 / site.level_variance))
    return doubt


@step
def _symmetric_product(a: Vector, b: Vector) -> Matrix:
    """The upper triangle of a·bᵀ, for terms of a sum that is symmetric."""
    return a[0] * b[0], a[0] * b[1], a[0] * b[2], a[1] * b[1], a[1] * b[2], a[2] * b[2]
