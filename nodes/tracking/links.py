"""Each target keeps links only to the sensors that hear it, so a large site costs no more."""

import math

from nodes.jit import step
from nodes.tracking.linalg import store, vector
from nodes.tracking.records import NONE, Memory, Record, Records

FRESH = 8.0  # a link is in use until it has missed about this many readings
STALE = 50.0  # and is given up after this many
STUCK_DISCOUNT = 1e6  # a stuck or copied reading keeps just enough weight to place a lone target


@step
def attach(memory: Memory, target: int, sensor: int) -> int:
    """Take a spare link for a sensor that has begun to hear a target."""
    site, track = memory.site[0], memory.tracks[target]
    index: int = site.spare_link
    link = memory.links[index]
    site.spare_link, link.next, track.link = link.next, track.link, index
    site.spare_links -= 1
    track.links += 1
    link.sensor, link.stuck = sensor, False
    link.count = link.interval = link.recent = link.jitter = link.repeats = 0.0
    link.residual = link.drift = link.roughness = 0.0
    clear_sums(link)
    memory.link_of[target, sensor] = index
    return index


@step
def prune(memory: Memory, target: int, now: float) -> None:
    """Give back the links that have long been silent."""
    site, track = memory.site[0], memory.tracks[target]
    before, index = NONE, track.link
    while index != NONE:
        link = memory.links[index]
        after = link.next
        if now - link.heard > STALE * max(link.interval, track.cycle):
            if before == NONE:
                track.link = after
            else:
                memory.links[before].next = after
            link.next, site.spare_link = site.spare_link, index
            site.spare_links += 1
            track.links -= 1
            memory.link_of[target, link.sensor] = NONE
        else:
            before = index
        index = after


@step
def clear_sums(link: Record) -> None:
    link.mass = link.mass_squared = link.value_sum = link.h_sum = 0.0


@step
def observe(one: Record, sensor: Record, value: float, variance: float) -> None:
    """Make a reading ready for a fix."""
    store(one.anchor, vector(sensor.anchor))
    one.gain, one.value = sensor.gain, value - sensor.offset
    one.variance, one.crowd = variance, 0.0


@step
def observe_latest(one: Record, sensor: Record, link: Record, track: Record) -> None:
    variance = link.variance * (STUCK_DISCOUNT if link.stuck or sensor.copy else 1.0)
    observe(one, sensor, link.value - track.level, variance / link.count)
    one.crowd = (sensor.shared + sensor.crowd) / link.count + track.lasting
    one.sensor, one.reading, one.count = link.sensor, link.value, link.count


@step
def gather(memory: Memory, track: Record, seen: Records, readings: float) -> int:
    """Fill in the latest observation of each link that has missed at most so many readings."""
    size, index = 0, track.link
    while index != NONE:
        link = memory.links[index]
        age = track.heard - link.heard
        if age <= readings * max(link.interval, track.cycle) or not track.cycle:
            link.variance = link.variance or memory.site[0].noise  # heard before there was a scale
            observe_latest(seen[size], memory.sensors[link.sensor], link, track)
            seen[size].link = index
            size += 1
        index = link.next
    return size


@step
def lower_median(seen: Records) -> float:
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
