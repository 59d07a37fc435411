"""Errors that last from one reading to the next: N such readings are worth far fewer than N."""

import math

from nodes.jit import step
from nodes.tracking.linalg import ORIGIN, Matrix, along, quadratic, vector
from nodes.tracking.links import lower_median
from nodes.tracking.records import Memory, Record, Records

DRIFT_MEMORY = 100.0  # cycles over which persistence is measured
CHANCE = 2.0  # standard errors of that measure which are put down to chance
DILUTE = 0.75  # the power of the inflation that the motion modes are told, to follow less of it
JITTER = 1.5  # a link's error counts as lasting only beyond this many times its white part
POOLED = 5.0  # times the lasting variance is added to every link, where half the sensors are spare
STEADY = 0.2  # the share of it that a review renews, since a change of weights moves the position
SURGE = 3.0  # the typical link's variance over its calm level, when something upsets them all
CALM_RISE = 0.005  # the calm level may rise by this share at each review
SURGE_POOL = 8.0  # a surge adds this many times itself to every link, which levels their weights
UNSMOOTH = 1.5  # and the power of that rise which the motion modes are not told, so as not to lag


@step
def watch(site: Record, track: Record, seen: Records, links: Records) -> None:
    """Average each link's residuals as the filter does, and compare with what white noise leaves.

    The ratio is how much the filter understates its variance, whatever the errors' spectrum.
    """
    share, fresh = min(track.gain, 1.0), min(len(seen) / track.links, 1.0)
    energy, leverage = 0.0, 0.0
    for one in seen:
        link = links[one.link]
        link.drift += share * (one.residual * math.sqrt(one.weight) - link.drift)
        energy += link.drift**2
        leverage += one.spread * one.weight
    track.gain += 0.3 * (leverage / site.dims - fresh * track.gain)
    if track.links > site.dims:
        keep, spare = 1.0 - fresh / DRIFT_MEMORY, 1.0 - site.dims / track.links
        track.drift_energy = keep * track.drift_energy + energy
        track.drift_white = keep * track.drift_white + len(seen) * spare * share / (2.0 - share)


@step
def lag_share(memory: Memory, seen: Records, snapshot: Matrix) -> float:
    """The share of the averaged residuals that a shift of the position would remove."""
    gradient, energy = ORIGIN, 1e-300
    for one in seen:
        drift = memory.links[one.link].drift
        gradient = along(gradient, vector(one.slope), drift * math.sqrt(one.weight))
        energy += drift**2
    return quadratic(snapshot, gradient) / energy


@step
def assess(memory: Memory, track: Record, seen: Records) -> None:
    """Set the track's inflation, and the variance of the lasting errors on its typical link.

    Lasting errors give too few independent samples to rank the sensors by, so their variance is
    added to every link. With few sensors to spare, the fix hides most of it, and whose it is.
    """
    site = memory.site[0]
    samples = max(len(seen) - site.dims, 1) * (1.0 + track.gain * DRIFT_MEMORY)
    white = track.drift_white * (1.0 + CHANCE * math.sqrt(2.0 / samples))
    track.inflation = max(track.drift_energy / white, 1.0) if white > 0.0 else 1.0
    # Residuals also last while the track lags, and then smoothing harder would only add to them.
    track.dilution = 1.0 if site.static else track.inflation ** (DILUTE * (1.0 - track.lag))
    for one in seen:
        link = memory.links[one.link]
        one.spread = max(link.recent - JITTER * link.jitter, 0.0)
    pooled = POOLED * site.dims / max(len(seen) - site.dims, site.dims) * lower_median(seen)
    if site.spatial:
        track.lasting += STEADY * (pooled - track.lasting)
        return
    track.lasting, track.surge = pooled, 0.0
    if len(seen) > 2:
        _assess_surge(memory, track, seen)


@step
def _assess_surge(memory: Memory, track: Record, seen: Records) -> None:
    """When most of an array's sensors err far more than in calm times, they have a common cause.

    It may be a delay or a change of medium. Then agreement is no sign of being right, and the
    consensus is in doubt by about as much as the sensors differ.
    """
    for one in seen:
        one.spread = memory.links[one.link].variance
    typical = lower_median(seen)
    track.calm_noise = min(typical, track.calm_noise * (1.0 + CALM_RISE) or typical)
    if track.lasting and typical > SURGE * track.calm_noise:
        track.surge = typical - SURGE * track.calm_noise
        track.lasting += SURGE_POOL * track.surge
        track.dilution /= (1.0 + SURGE_POOL * track.surge / typical) ** UNSMOOTH
