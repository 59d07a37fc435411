"""Errors that last from one reading to the next: N such readings are worth far fewer than N."""

import math

from nodes.jit import step
from nodes.tracking.records import Memory, Record, Records

DRIFT_MEMORY = 100.0  # cycles over which persistence is measured
JITTER = 1.5  # a link's error is called lasting only beyond this many times its white part
SURGE = 3.0  # the typical link's variance over its calm level, when something upsets them all
CALM_RISE = 0.01  # the calm level may rise by this share at each review
SURGE_DOUBT = 1.0
SURGE_POOL = 1.0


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
def assess(memory: Memory, track: Record, seen: Records) -> None:
    """Set the track's inflation, and the variance of the lasting errors on its typical link.

    Lasting errors give too few independent samples to rank the sensors by, so that variance is
    added to every link. And when most of an array's sensors err far more than in calm times, they
    have a common cause, such as a delay, which moves their consensus by about as much.
    """
    site = memory.site[0]
    samples = max(len(seen) - site.dims, 1) * (1.0 + track.gain * DRIFT_MEMORY)
    chance = 1.0 + CHANCE * math.sqrt(2.0 / samples)
    track.inflation = max(track.drift_energy / (chance * track.drift_white + 1e-300), 1.0)
    track.dilution = 1.0 if site.static else track.inflation**DILUTE
    for one in seen:
        link = memory.links[one.link]
        one.spread = max(link.recent - JITTER * link.jitter, 0.0)
    track.lasting = _lower_median(seen) * POOLING
    if not site.spatial and len(seen) > 2:
        for one in seen:
            one.spread = memory.links[one.link].variance
        typical = _lower_median(seen)
        track.calm_noise = min(typical, track.calm_noise * (1.0 + CALM_RISE) or typical)
        surge = max(typical - SURGE * track.calm_noise, 0.0) * (track.lasting > 0.0)
        track.surge = SURGE_DOUBT * surge
        track.lasting += SURGE_POOL * surge


POOLING = 1.0
CHANCE = 2.0
DILUTE = 0.75


@step
def _lower_median(seen: Records) -> float:
    """Of the observations' `spread`, by narrowing in on it without moving them."""
    low, high, rank = -math.inf, math.inf, (len(seen) - 1) // 2
    for candidate in seen:
        if low < candidate.spread < high:
            below = 0
            for one in seen:
                below += one.spread < candidate.spread
            if below > rank:
                high = candidate.spread
            else:
                low = candidate.spread
    return low
