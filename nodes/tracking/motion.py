"""How a target moves: four Kalman filters that hand over to each other, an IMM.

The target stands still, walks at random, cruises, or turns hard. The process noise of the moving
modes is learned by recursive maximum likelihood. A belief is a mean and a covariance over
x, vx, y, vy, z, vz, of which the first `2 · dims` are in use.
"""

import math

from nodes.jit import step
from nodes.messages import Floats
from nodes.tracking.fix import Fix
from nodes.tracking.linalg import Matrix, Vector, along, as_readings, dot, inverse, trace
from nodes.tracking.records import MODES, Record

STILL, WALK, CRUISE, TURN = range(MODES)

SWITCH = 0.005  # the chance in each cycle of changing to one other mode
CERTAIN = 0.9  # the chance at which a mode counts as having taken over
PATIENCE = 30.0  # after this many cycles with no change of mode, each more makes one less likely
TURN_RATIO = 50.0  # a turn's process noise over a cruise's
CLIMB = 0.3  # targets move less up and down than sideways
FIRST_WALK = 0.1  # process noise to start from, as variance a cycle over that of one fix
FIRST_CRUISE = 0.003
FIRST_SPEED = 0.1  # and the variance of the first velocity, in the same unit
LEAST_PROCESS = 1e-9  # in the same unit again: below it, a mode is standing still
FIRST_EVIDENCE = 0.3  # the information on log(process noise) to start from, so first steps are bold
MOST_EVIDENCE = 30.0  # and its cap, which keeps the estimate within about ±15% and alert
FADE = 0.15  # the share of each epoch's evidence kept, as early steps were taken far from home
LEAP_CHANCE = (
    1e-3  # of a jump that the readings suggest, so that the other modes outlive a false one
)
LEAP_BOOST = 3.0  # each jump also suggests that the walk is this much too timid
DIGITS = 1e-10  # one update shrinks a variance no further than this, or rounding would undo it
LARGEST_STEP = 0.5  # of log(process noise) in one epoch


@step
def place(track: Record, position: Vector, covariance: Matrix) -> None:
    """Put every mode at a fix, at rest."""
    for mode in range(MODES):
        for i in range(6):
            track.mean[mode, i] = position[i // 2] if i % 2 == 0 else 0.0
            track.pull[mode, i] = 0.0
            for j in range(6):
                track.cov[mode, i, j] = 0.0
        _widen(track.cov[mode], 0, covariance, 1.0)
        track.chance[mode] = 1.0 / MODES
    _blend(len(track.cross), track)
    track.calm = 0.0


@step
def release(site: Record, track: Record, covariance: Matrix) -> None:
    """Let a placed target move. The first fix and the sensors' cycle give the only known scale."""
    scale = site.dims / trace(inverse(covariance)) / track.cycle
    if track.process[WALK] == 0.0:
        track.process[WALK] = FIRST_WALK * scale
        track.process[CRUISE] = site.acceleration or FIRST_CRUISE * scale / track.cycle**2
        track.process[TURN] = TURN_RATIO * track.process[CRUISE]
        track.evidence[WALK] = track.evidence[CRUISE] = FIRST_EVIDENCE
    for mode in (CRUISE, TURN):
        speed = FIRST_SPEED * scale / track.cycle + 10.0 * track.process[mode] * track.cycle
        for axis in range(site.dims):
            track.cov[mode, 2 * axis + 1, 2 * axis + 1] += speed * (CLIMB if axis == 2 else 1.0)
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
        _widen(track.cov[mode], 0, doubt, 1.0)
        for axis in range(3):
            track.mean[mode, 2 * axis] += jump[axis]
        for i in range(6):
            track.pull[mode, i] = 0.0
        track.chance[mode] = max(track.chance[mode], LEAP_CHANCE)
    _widen(track.cov[sudden], 1, doubt, 1.0 / track.cycle**2)
    for mode in (WALK, CRUISE):
        track.evidence[mode] = 0.5 * (track.evidence[mode] + FIRST_EVIDENCE)
    track.process[WALK] *= LEAP_BOOST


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
        _hand_over(size, mean, cov, pull, belief, rate / chance if rate else 0.0)
        if mode >= CRUISE:
            _coast(size, mean, cov, pull, track.process[mode], dt)
        else:
            _wander(size, mean, cov, pull, track.process[mode], dt)
    if not site.spatial:  # a signal has no inertia, so its turn may as well be a burst
        track.cov[TURN, 0, 0] += TURN_RATIO * track.process[WALK] * dt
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
                z2, ratio, slope, curvature = _observe(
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
        _learn(track, trace(fix.covariance))
        _stay_alert(site, track, trace(fix.information))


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


@step
def _widen(cov: Floats, first: int, extra: Matrix, scale: float) -> None:
    """Add to the positions' block of a covariance, or with first = 1 to the velocities'."""
    cell = 0
    for i in range(first, 6, 2):
        for j in range(i, 6, 2):
            cov[i, j] += scale * extra[cell]
            cov[j, i] = cov[i, j]
            cell += 1


@step
def _hand_over(
    size: int, mean: Floats, cov: Floats, pull: Floats, belief: Floats, share: float
) -> None:
    """Mix a share of the joint belief into one mode."""
    keep = 1.0 - share
    for i in range(size):
        apart = share * keep * (belief[6, i] - mean[i])
        for j in range(size):
            cov[i, j] = keep * cov[i, j] + share * belief[i, j] + apart * (belief[6, j] - mean[j])
    for i in range(size):
        mean[i] += share * (belief[6, i] - mean[i])
        pull[i] *= keep


@step
def _wander(size: int, mean: Floats, cov: Floats, pull: Floats, process: float, dt: float) -> None:
    """A random walk, with no velocity."""
    for x in range(0, size, 2):
        mean[x + 1] = pull[x + 1] = 0.0
        for j in range(size):
            cov[x + 1, j] = cov[j, x + 1] = 0.0
        cov[x, x] += process * dt * (CLIMB if x == 4 else 1.0)


@step
def _coast(size: int, mean: Floats, cov: Floats, pull: Floats, process: float, dt: float) -> None:
    """Constant velocity under white acceleration."""
    for x in range(0, size, 2):
        mean[x] += dt * mean[x + 1]
        pull[x] += dt * pull[x + 1]
        for j in range(size):
            cov[x, j] += dt * cov[x + 1, j]
        for i in range(size):
            cov[i, x] += dt * cov[i, x + 1]
        noise = process * dt * (CLIMB if x == 4 else 1.0)
        cov[x, x] += noise * dt * dt / 3.0
        cov[x, x + 1] = cov[x + 1, x] = cov[x, x + 1] + noise * dt / 2.0
        cov[x + 1, x + 1] += noise


@step
def _observe(
    size: int, track: Record, mode: int, row: Vector, value: float, variance: float
) -> tuple[float, float, float, float]:
    """A scalar Kalman update of one mode.

    Returns z², the innovation's variance over the reading's, and the score and Fisher information
    for log(process noise). The last two take ∂cov/∂log(process noise) as a multiple of cov, which
    leaves the score unbiased and spares a second covariance.
    """
    mean, cov, pull, cross = track.mean[mode], track.cov[mode], track.pull[mode], track.cross
    for i in range(size):
        cross[i] = cov[i, 0] * row[0] + cov[i, 2] * row[1] + cov[i, 4] * row[2]
    predicted = cross[0] * row[0] + cross[2] * row[1] + cross[4] * row[2]
    floored = max(variance, DIGITS * predicted)
    precision = 1.0 / (predicted + floored)
    innovation = value - (mean[0] * row[0] + mean[2] * row[1] + mean[4] * row[2])
    pulled = pull[0] * row[0] + pull[2] * row[1] + pull[4] * row[2]
    z2, share = innovation**2 * precision, predicted * precision
    growth = 0.5 + 0.5 * share if mode == WALK else 0.25 + 0.75 * share**2
    for i in range(size):
        gain = cross[i] * precision
        mean[i] += gain * innovation
        pull[i] += gain * (growth * (1.0 - share) * innovation - pulled)
        for j in range(i + 1):
            cov[i, j] = cov[j, i] = cov[i, j] - gain * cross[j]
    score = innovation * pulled * precision + 0.5 * growth * share * (z2 - 1.0)
    information = pulled**2 * precision + 0.5 * (growth * share) ** 2
    return z2, (predicted + floored) / variance, score, information


@step
def _learn(track: Record, spread: float) -> None:
    """A Newton step on each process noise, from the epochs in which the target moves."""
    moving, turning = 1.0 - track.chance[STILL], track.chance[TURN]
    for mode in (WALK, CRUISE):
        turns = turning if mode == CRUISE else 0.0
        score = (moving - turns) * track.score[mode] + turns * track.score[TURN]
        gained = (moving - turns) * track.information[mode] + turns * track.information[TURN]
        evidence = track.evidence[mode]
        track.evidence[mode] = min(evidence + FADE * gained, MOST_EVIDENCE)
        change = min(max(score / (evidence + gained), -LARGEST_STEP), LARGEST_STEP)
        least = LEAST_PROCESS * spread / track.cycle ** (1 if mode == WALK else 3)
        track.process[mode] = max(track.process[mode] * (2.0 + change) / (2.0 - change), least)


@step
def _stay_alert(site: Record, track: Record, information: float) -> None:
    """However long a target rests, its turn stays as bold as a new track's cruise.

    Otherwise it would set off unnoticed, and its lag would be learned as the sensors' noise.
    """
    if information > 0.0:
        least = FIRST_CRUISE * site.dims / (information * track.cycle**3)
        track.alert += 0.1 * (min(least, 3.0 * track.alert or least) - track.alert)
    lifted = track.chance[TURN] ** 2 * track.alert / TURN_RATIO
    track.process[CRUISE] = max(track.process[CRUISE], lifted)
    track.process[TURN] = max(TURN_RATIO * track.process[CRUISE], track.alert)
