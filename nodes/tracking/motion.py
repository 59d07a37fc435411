"""How a target moves: four Kalman filters that hand over to each other, an IMM.

The target stands still, walks at random, cruises, or turns hard. A belief is a mean and a
covariance over x, vx, y, vy, z, vz, of which the first `2 · dims` are in use.
"""

import math

from nodes.jit import step
from nodes.messages import Floats
from nodes.tracking import agility, kalman
from nodes.tracking.fix import Fix
from nodes.tracking.linalg import Matrix, Vector, along, as_readings, dot, inverse, trace
from nodes.tracking.records import CRUISE, MODES, TURN, WALK, Record

SWITCH = 0.005  # the chance in each cycle of changing to one other mode
CERTAIN = 0.9  # the chance at which a mode counts as having taken over
PATIENCE = 30.0  # after this many cycles with no change of mode, each more makes one less likely
FIRST_SPEED = 0.1  # the variance of the first step, over that of one fix
LEAP_CHANCE = 1e-3  # of a jump that the readings suggest, so the other modes outlive a false one


@step
def place(track: Record, position: Vector, covariance: Matrix) -> None:
    """Put every mode at a fix, at rest."""
    for mode in range(MODES):
        for i in range(6):
            track.mean[mode, i] = position[i // 2] if i % 2 == 0 else 0.0
            track.pull[mode, i] = 0.0
            for j in range(6):
                track.cov[mode, i, j] = 0.0
        kalman.widen(track.cov[mode], 0, covariance, 1.0)
        track.chance[mode] = 1.0 / MODES
    _blend(len(track.cross), track)
    track.calm = 0.0


@step
def release(site: Record, track: Record, covariance: Matrix) -> None:
    """Let a placed target move. The first fix and the sensors' cycle give the only known scale."""
    scale = site.dims / trace(inverse(covariance)) / track.cycle
    if track.process[WALK] == 0.0:
        agility.start(site, track, scale)
    for mode in (CRUISE, TURN):
        speed = FIRST_SPEED * scale / track.cycle + 10.0 * track.process[mode] * track.cycle
        for axis in range(site.dims):
            track.cov[mode, 2 * axis + 1, 2 * axis + 1] += speed * (
                kalman.CLIMB if axis == 2 else 1.0
            )
    if site.acceleration:
        for mode in range(MODES):
            track.chance[mode] = mode == CRUISE
    _blend(2 * site.dims, track)


@step
def leap(site: Record, track: Record, jump: Vector, doubt: Matrix) -> None:
    """Follow a jump of this covariance, and allow for the change of speed that it may betray."""
    sudden = CRUISE if site.acceleration else TURN
    for mode in range(MODES):
        if mode != sudden and (mode != WALK or site.acceleration):
            continue
        kalman.widen(track.cov[mode], 0, doubt, 1.0)
        for axis in range(3):
            track.mean[mode, 2 * axis] += jump[axis]
        for i in range(6):
            track.pull[mode, i] = 0.0
        track.chance[mode] = max(track.chance[mode], LEAP_CHANCE)
    kalman.widen(track.cov[sudden], 1, doubt, 1.0 / track.cycle**2)
    agility.shake(track)


@step
def reflect(track: Record, here: Vector, image: Vector) -> None:
    """Carry every mode over to the mirror image. The covariances stay, and soon adapt."""
    normal = along(image, here, -1.0)
    scale = 2.0 / max(dot(normal, normal), 1e-300)
    for mode in range(MODES):
        mean = track.mean[mode]
        outward = scale * dot(normal, (mean[1], mean[3], mean[5]))
        for axis in range(3):
            mean[2 * axis] += normal[axis]
            mean[2 * axis + 1] -= outward * normal[axis]
    _blend(len(track.cross), track)


@step
def predict(site: Record, track: Record, dt: float) -> None:
    """Let the modes hand over to each other, and carry each on by dt."""
    size, belief = 2 * site.dims, track.belief
    cycles = dt / track.cycle
    track.calm += cycles
    for mode in range(MODES):
        if track.chance[mode] > CERTAIN and mode != track.leader:
            track.leader, track.calm = mode, 0.0
    rate = 0.0 if site.acceleration else SWITCH * cycles * PATIENCE / max(track.calm, PATIENCE)
    rate /= 1.0 + MODES * rate
    for mode in range(MODES):
        chance = rate + (1.0 - MODES * rate) * track.chance[mode]
        track.chance[mode] = chance
        mean, cov, pull = track.mean[mode], track.cov[mode], track.pull[mode]
        kalman.hand_over(size, mean, cov, pull, belief, rate / chance if rate else 0.0)
        if mode >= CRUISE:
            kalman.coast(size, mean, cov, pull, track.process[mode], dt)
        else:
            kalman.wander(size, mean, cov, pull, track.process[mode], dt)
    if not site.spatial:  # a signal has no inertia, so its turn may as well be a burst
        track.cov[TURN, 0, 0] += agility.TURN_RATIO * track.process[WALK] * dt
    _blend(size, track)


@step
def correct(site: Record, track: Record, fix: Fix) -> None:
    """Update each mode with a fix's observations, then the modes' chances and process noise."""
    size = 2 * site.dims
    rows, shifts, variances = as_readings(fix.information, fix.gradient)
    for mode in range(MODES):
        misfit, volume, score, information = 0.0, 1.0, 0.0, 0.0
        for axis in range(site.dims):
            if variances[axis] > 0.0:
                value = dot(rows[axis], fix.position) + shifts[axis]
                z2, ratio, slope, curvature = kalman.observe(
                    size, track, mode, rows[axis], value, variances[axis] * (track.dilution or 1.0)
                )
                misfit, volume = misfit + z2, volume * ratio
                score, information = score + slope, information + curvature
        track.chance[mode] *= math.exp(-0.5 * min(misfit, 600.0)) / math.sqrt(volume)
        track.score[mode], track.information[mode] = score, information
    total = 0.0
    for mode in range(MODES):
        total += track.chance[mode]
    for mode in range(MODES):
        track.chance[mode] /= total
    _blend(size, track)
    if not site.acceleration:
        agility.learn(track, trace(fix.covariance))
        agility.stay_alert(site, track, trace(fix.information))


@step
def _blend(size: int, track: Record) -> None:
    """Set the track's belief to the moments of the modes' mixture."""
    chance, mean, belief = track.chance, track.mean, track.belief
    for i in range(6):
        total = 0.0
        for mode in range(MODES):
            total += chance[mode] * mean[mode, i]
        belief[6, i] = total
    for i in range(size):
        for j in range(i + 1):
            total = 0.0
            for mode in range(MODES):
                apart = (mean[mode, i] - belief[6, i]) * (mean[mode, j] - belief[6, j])
                total += chance[mode] * (track.cov[mode, i, j] + apart)
            belief[i, j] = belief[j, i] = total


@step
def is_sound(site: Record, track: Record) -> bool:
    """Whether rounding has spared the belief, as it may not across wildly unequal time steps."""
    sound = math.isfinite(track.belief[6, 0] + track.belief[6, 2] + track.belief[6, 4])
    for i in range(2 * site.dims):
        sound &= 0.0 <= track.belief[i, i] < math.inf
    return sound


@step
def position_of(belief: Floats) -> tuple[Vector, Matrix]:
    covariance = belief[0, 0], belief[0, 2], belief[0, 4], belief[2, 2], belief[2, 4], belief[4, 4]
    return (belief[6, 0], belief[6, 2], belief[6, 4]), covariance
