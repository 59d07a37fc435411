"""Sensors that share their errors agree with each other, and would take all the weight.

The covariance of a pair is measured against the fix of all the other sensors. Where it is clear,
each twin's variance is raised so that the group counts about once.
"""

import math

from nodes.jit import step
from nodes.models.base import Measure
from nodes.tracking.fix import find_fix
from nodes.tracking.linalg import dot, squared_distance, times, vector
from nodes.tracking.links import gather
from nodes.tracking.records import NONE, Memory, Record, Records
from nodes.tracking.search import vague_prior

NEAR = 0.1  # of the size of the site: anchors farther apart see too different a view to agree
TOGETHER = 0.2  # readings within this share of a cycle are compared
PAIRING_CYCLES = 16.0  # between comparisons on a mature site
PAIR_YOUTH = 200.0  # a young one is compared whenever its readings have grown by one part in this
COPIES = 8.0  # changes in a row to the same value make a sensor the copy of another
PAIR_MEMORY = 200.0  # samples
FEWEST_SAMPLES = 12.0
SIGNIFICANT = 3.3  # standard errors
LEAST_CORRELATION = 0.5  # below it, treating a pair as independent costs little


@step
def compare_pairs(measure: Measure, memory: Memory, track: Record, room: Records) -> None:
    """Add one sample to each pair of the latest readings, and regroup their sensors.

    The fix has no motion model, whose lag would look like an error that all sensors share. Nor
    does it trust any two sensors above the third best: "those two are twins" and "this one is
    perfect" can explain the same readings.
    """
    site = memory.site[0]
    seen = room[: gather(memory, track, room, TOGETHER)]
    wait = min(site.readings / PAIR_YOUTH, max(PAIRING_CYCLES, len(seen)) * len(seen))
    track.pairing = track.readings + max(wait, len(seen) ** 2 / 16.0)  # the cost is in pairs
    track.copies = _find_copies(memory, seen)
    if len(seen) < site.dims + 2:
        return
    best = second = third = math.inf
    for one in seen:
        variance = one.variance + one.crowd
        third, second = min(third, max(second, variance)), min(second, max(best, variance))
        best = min(best, variance)
    for one in seen:
        one.variance = max(one.variance, third - one.crowd)
    mean, prior = vague_prior(site, track.height, seen)
    covariance = find_fix(measure, site, seen, mean, prior, vector(track.position)).covariance
    for one in seen:
        sensor = memory.sensors[one.sensor]
        sensor.shared = sensor.crowd = 0.0
        sensor.twin = sensor.twin if sensor.copy else NONE
    for i in range(len(seen)):
        a = seen[i]
        reach = times(covariance, vector(a.slope))
        for j in range(i):
            b = seen[j]
            copied = memory.sensors[a.sensor].copy or memory.sensors[b.sensor].copy
            if copied or not _are_near(site, a, b):
                continue
            pair = memory.pairs[max(a.sensor, b.sensor), min(a.sensor, b.sensor)]
            if not (a.rejected or b.rejected):
                _sample(pair, a, b, dot(reach, vector(b.slope)))
            shared = _shared_variance(pair)
            if shared > 0.0:
                _join(memory.sensors[a.sensor], b.sensor, shared)
                _join(memory.sensors[b.sensor], a.sensor, shared)


@step
def _find_copies(memory: Memory, seen: Records) -> int:
    """One sensor under two names would seem to have no noise at all, so only the first is used."""
    copies = 0
    for a in seen:
        sensor = memory.sensors[a.sensor]
        sensor.twin, sensor.copy = NONE if sensor.copy else sensor.twin, False
        for b in seen:
            if b.sensor < a.sensor and _are_near(memory.site[0], a, b):
                pair = memory.pairs[a.sensor, b.sensor]
                changed = not memory.links[a.link].repeats
                pair.same = pair.same + changed if a.reading == b.reading else 0.0
                if pair.same >= COPIES and not (sensor.copy and sensor.twin < b.sensor):
                    sensor.twin, sensor.copy = b.sensor, True
        copies += sensor.copy
    return copies


@step
def _are_near(site: Record, a: Record, b: Record) -> bool:
    return bool(squared_distance(vector(a.anchor), vector(b.anchor)) <= (NEAR * site.span) ** 2)


@step
def _sample(pair: Record, a: Record, b: Record, between: float) -> None:
    """Take both observations out of the fix, and compare what is left with their errors."""
    aa, ab = 1.0 - a.spread * a.weight, between * b.weight
    ba, bb = between * a.weight, 1.0 - b.spread * b.weight
    determinant = aa * bb - ab * ba
    if determinant < 1e-6:  # the others say nothing
        return
    scale = 1.0 / determinant
    error_a = (bb * a.residual + ab * b.residual) * scale
    error_b = (ba * a.residual + aa * b.residual) * scale
    doubt_a = (bb * a.spread + ab * between) * scale
    doubt_b = (ba * between + aa * b.spread) * scale
    doubt = (bb * between + ab * b.spread) * scale
    weight = 1.0 / math.sqrt((a.variance + a.crowd + doubt_a) * (b.variance + b.crowd + doubt_b))
    shared = weight * (error_a * error_b - doubt)
    apart = 0.5 * weight * ((error_a - error_b) ** 2 - doubt_a - doubt_b + 2.0 * doubt)
    keep = 1.0 - 1.0 / min(PAIR_MEMORY, FEWEST_SAMPLES + pair.samples)
    pair.samples += 1.0
    pair.mass = keep * pair.mass + weight
    pair.shared = keep * pair.shared + shared
    pair.shared_squared = keep * keep * pair.shared_squared + shared * shared
    pair.apart = keep * pair.apart + apart


@step
def _shared_variance(pair: Record) -> float:
    clear = pair.samples >= FEWEST_SAMPLES and pair.shared**2 > SIGNIFICANT**2 * pair.shared_squared
    if clear and pair.shared > LEAST_CORRELATION * (pair.shared + max(pair.apart, 0.0)):
        return float(pair.shared / pair.mass)
    return 0.0


@step
def _join(sensor: Record, twin: int, shared: float) -> None:
    sensor.crowd += shared
    if shared > sensor.shared:
        sensor.shared, sensor.twin = shared, twin
