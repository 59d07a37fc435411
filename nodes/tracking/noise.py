"""RGMSE as it goes: each residual is taken after fusion and added to its sensor's Q₀ and Q₁.

With e the residual and P the fix's covariance, E[e²] = σ² − hᵀPh. So a residual counts for the
share 1 − hᵀPh/σ² of a degree of freedom, and a sensor cannot win weight by pulling the fix to
itself. A link whose last few residuals clearly disagree with the sensor's variance uses its own.
"""

import math

from nodes.jit import inlined, step
from nodes.tracking.fix import left_out
from nodes.tracking.links import lower_median
from nodes.tracking.records import Record, Records

FIRST_FREEDOM = 3.0  # pseudo-readings at the site's level: the scale-free form of the paper's β
YOUTH = 0.25  # a sensor remembers at most this share of its life, so that a poor start fades
LARGEST_Z2 = 6.0  # the most that a residual counts for, so that one spike changes little
CLIPPED = 0.974  # what that leaves of the variance of Gaussian noise
RECENT = 0.1  # a link's own variance follows about its last ten readings
CHANGE = 1.5  # of ratio + 1/ratio − 2: the link's variance takes over near 3 times or ⅓ the usual
REPORTED = 0.05  # health follows about the last twenty readings
MODESTY = 2.0  # in standard errors of a sensor's mean z², roughly
UNCHECKED = 0.3  # a lone sensor's variance is at least this share of the prediction's
ROUGH = 1.5  # times the typical sensor's squared change, which is all that the signal can explain
NEWCOMER = 100.0  # readings from an array's new sensor to the next calibration
SETTLED_READINGS = 100.0  # after which a sensor's variance may count as its best
FINEST = 1e-8  # no variance falls below this share of the site's first, so none reaches zero
STUCK_REPEATS = 4.0  # a value that has come again this often is stuck,
STUCK_Z2 = 9.0  # once the signal has moved on by three deviations and two steps


@step
def meet(site: Record, sensor: Record) -> None:
    """Start a sensor from the site's level."""
    sensor.variance = sensor.current = sensor.known or site.noise
    sensor.energy, sensor.freedom = FIRST_FREEDOM * sensor.variance, FIRST_FREEDOM


@step
def _variance_of(sensor: Record, link: Record) -> float:
    """The variance of one reading on this link."""
    if sensor.known or not sensor.variance:
        return float(sensor.known)
    ratio = link.recent / sensor.variance if link.recent else 1.0
    odds = ((ratio + 1.0 / ratio - 2.0) / CHANGE) ** 2
    return max(sensor.variance * (1.0 + odds * ratio) / (1.0 + odds), _rounding(sensor, link))


@inlined
def hear(
    site: Record,
    track: Record,
    sensor: Record,
    link: Record,
    time: float,
    value: float,
    count: float,
) -> None:
    """Note a reading's time and value, before it is judged."""
    if link.count:
        link.interval = _pace(link.interval, time - link.heard)
        change = abs(value - link.value)
        link.repeats = 0.0 if change else link.repeats + 1.0
        link.stuck &= not change
        track.changes += change > 0.0
        usual = LARGEST_Z2 * max(link.roughness, link.variance)
        link.roughness += RECENT * (min(change**2, usual) - link.roughness)
        if change and (change < sensor.step or not sensor.step):
            sensor.step, site.step = change, min(change, site.step or change)
    if sensor.readings:
        sensor.interval = _pace(sensor.interval, time - sensor.heard)
    elif not site.spatial and site.due < math.inf:  # a newcomer needs calibrating soon
        site.renewed, site.due = site.readings, min(site.due, site.readings + NEWCOMER)
    link.heard, link.value, link.count = time, value, count
    sensor.heard, sensor.value = time, value
    sensor.readings += count
    link.variance = _variance_of(sensor, link)
    link.jitter = link.jitter or link.variance


@step
def bound_by_roughness(track: Record, seen: Records, links: Records) -> None:
    """Of an array's sensors, one that jumps about far more than the rest is at least that noisy.

    Like Q₀, this needs no fix. So it also exposes a trusted sensor that has begun to drag the fix.
    """
    smoothest, roughest = math.inf, 0.0
    for one in seen:
        link = links[one.link]
        if not 0.5 * track.cycle < link.interval < 2.0 * track.cycle:
            return
        one.spread = link.roughness
        smoothest = min(smoothest, link.roughness)
        roughest = max(roughest, link.roughness - 2.0 * link.variance)
    if len(seen) > 2 and roughest > ROUGH * smoothest:
        signal = ROUGH * lower_median(seen)
        for one in seen:
            one.variance = max(one.variance, 0.5 * (one.spread - signal))


@inlined
def learn(
    site: Record,
    track: Record,
    sensor: Record,
    link: Record,
    one: Record,
    scatter: float,
    spare: float,
) -> None:
    """Learn from a fitted observation, and from the energy that its bin left outside the basis."""
    error, spread = left_out(one)
    _watch_repeats(site, track, sensor, link, one, spread)
    sensor.stuck = link.stuck
    if link.stuck or sensor.copy:
        return
    z2, freedom = _standardised(site, track, sensor, link, one, error, spread)
    energy = link.variance * z2 * freedom + scatter
    _learn_link(site, link, one, error, energy, freedom + spare)
    _learn_sensor(site, sensor, one, energy, freedom + spare, 1.0 if spare else CLIPPED)
    _note_health(sensor, link, one)


@inlined
def _standardised(
    site: Record,
    track: Record,
    sensor: Record,
    link: Record,
    one: Record,
    error: float,
    spread: float,
) -> tuple[float, float]:
    """A left-out residual's z² and degrees of freedom, had its reading got its nominal weight."""
    own, shared = link.variance / one.count + one.bend, sensor.shared / one.count
    freedom = (own + one.crowd) / (own + one.crowd + spread)
    z2 = (error * freedom) ** 2 / max(own + shared - spread * freedom, own * freedom)
    if link.repeats > 1.0:  # a repeated value hides its noise rather than showing none
        z2 = max(z2, 1.0)
    freedom *= link.variance / (one.count * own)
    # Few readings cannot show that one sensor outweighs all the others, so lean away from that.
    z2 += MODESTY * max(1.0 - 2.0 * freedom, 0.0) / math.sqrt(sensor.readings)
    if track.links - track.copies <= site.dims:  # unchecked, a reading could pass for exact
        z2 = max(z2, UNCHECKED * spread / own)
    return z2, freedom


@inlined
def _learn_link(
    site: Record, link: Record, one: Record, error: float, energy: float, freedom: float
) -> None:
    share = RECENT * freedom / (1.0 + RECENT * (freedom - 1.0))
    recent = link.recent or link.variance
    sample = min(energy / freedom, LARGEST_Z2 * max(link.variance, recent))
    link.recent = max(recent + share * (sample - recent), _floor(site))
    change = min(0.5 * (error - link.residual) ** 2 * one.count, LARGEST_Z2 * link.variance)
    link.jitter += RECENT * (change - link.jitter)
    link.residual = error


@inlined
def _learn_sensor(
    site: Record, sensor: Record, one: Record, energy: float, freedom: float, clipped: float
) -> None:
    """Add to Q₀ and Q₁, with forgetting."""
    memory = min(site.memory, FIRST_FREEDOM + YOUTH * sensor.readings)
    keep = memory / (memory + one.count)
    sensor.energy = keep * sensor.energy + min(energy, LARGEST_Z2 * freedom * sensor.variance)
    sensor.freedom = keep * sensor.freedom + freedom * clipped
    sensor.variance = sensor.known or max(sensor.energy / sensor.freedom, _floor(site))


@inlined
def _note_health(sensor: Record, link: Record, one: Record) -> None:
    share = max(REPORTED, one.count / (sensor.readings + one.count))
    changed = max(link.variance, sensor.current) > 3.0 * min(link.variance, sensor.current)
    sensor.current += max(share, 2.0 * RECENT * changed) * (link.variance - sensor.current)
    sensor.bias += share * ((0.0 if one.rejected else one.residual) - sensor.bias)
    sensor.spikes += 0.2 * REPORTED * (one.rejected - sensor.spikes)
    if sensor.readings > SETTLED_READINGS:
        sensor.best = min(sensor.variance, sensor.best or sensor.variance)


@step
def _watch_repeats(
    site: Record, track: Record, sensor: Record, link: Record, one: Record, spread: float
) -> None:
    """A repeated value is a fault only if the other sensors saw the signal move."""
    expected = one.reading - one.residual * (1.0 + one.weight * spread)
    if not link.repeats:
        link.held, link.changes = expected, track.changes
    elif min(link.repeats, track.changes - link.changes) >= STUCK_REPEATS:
        moved = abs(expected - link.held) - 2.0 * (sensor.step or site.step)
        link.stuck |= moved > 0.0 and moved**2 > STUCK_Z2 * 2.0 * spread + sensor.variance


@step
def _floor(site: Record) -> float:
    """The site's first scale may come from a wild reading, but its finest step cannot."""
    return float(FINEST * min(site.noise, 1e4 * site.step**2 or site.noise))


@step
def _rounding(sensor: Record, link: Record) -> float:
    return float(sensor.step**2 / 12.0 if link.repeats else 0.0)


@step
def _pace(interval: float, gap: float) -> float:
    """A running mean of the time between readings, which one outage does not upset."""
    if gap <= 0.0:
        return interval
    return interval + 0.1 * (min(gap, 10.0 * interval) - interval) if interval else gap
