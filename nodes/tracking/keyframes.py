"""Keyframes: what the calibration is learned from.

While a target stays in one place, its readings are averaged into one epoch. However long it stays,
that is one look at the sensors, so errors that belong to the place cannot pass for calibration.
"""

from nodes.jit import step
from nodes.models.base import Measure
from nodes.tracking.fix import linearise
from nodes.tracking.linalg import ORIGIN, Vector, along, squared_distance, store, vector
from nodes.tracking.links import clear_sums, observe
from nodes.tracking.records import NONE, Memory, Record, Records

FRAME_CYCLES = 16.0  # a signal has no places, so its frames are this many readings long
FRAME_MEMORY = 1000.0  # readings of one link, after which a resting target's frame starts to fade


@step
def add_reading(site: Record, track: Record, link: Record, one: Record) -> None:
    """Add a fitted reading to its link's sums, with the discount that the fix gave it."""
    weight = 0.0 if link.stuck else one.weight
    if not site.static:
        keep = 1.0 - min(one.count / FRAME_MEMORY, 1.0)
        link.mass, link.mass_squared = keep * link.mass, keep * keep * link.mass_squared
        link.value_sum, link.h_sum = keep * link.value_sum, keep * link.h_sum
    track.frame_readings += one.count
    link.mass += weight
    link.mass_squared += weight * weight / one.count
    link.value_sum += weight * one.reading
    link.h_sum += weight * one.h


@step
def add_position(track: Record, position: Vector) -> None:
    if not track.frame_epochs:
        store(track.frame_origin, position)
    store(track.frame_sum, along(vector(track.frame_sum), position, 1.0))
    track.frame_epochs += 1.0


@step
def is_over(site: Record, track: Record) -> bool:
    """Whether the target has left the place of its open frame."""
    if site.static or not track.frame_epochs:
        return False
    if not site.spatial:
        return bool(track.frame_readings >= FRAME_CYCLES * track.links)
    moved = squared_distance(vector(track.position), vector(track.frame_origin))
    return bool(moved > track.frame_radius)


@step
def frame_position(site: Record, track: Record) -> Vector:
    if site.static or not track.frame_epochs:
        return vector(track.position)
    return along(ORIGIN, vector(track.frame_sum), 1.0 / track.frame_epochs)


@step
def pool(measure: Measure, memory: Memory, track: Record, room: Records) -> int:
    """The open frame as one observation for each link, made at `frame_position`."""
    site = memory.site[0]
    size, index = 0, track.link
    while index != NONE:
        link = memory.links[index]
        sensor = memory.sensors[link.sensor]
        if link.mass_squared > 0.0 and not sensor.copy:
            # A sensor's variance includes its lasting errors, which are what a frame is to show.
            white = sensor.known or min(sensor.variance + sensor.shared, 3.0 * link.jitter)
            variance = max(white, 1e-4 * sensor.variance) * link.mass_squared / link.mass**2
            observe(room[size], sensor, link.value_sum / link.mass - track.level, variance)
            room[size].sensor, room[size].link = link.sensor, index
            room[size].crowd = site.link_variance
            size += 1
        index = link.next
    seen = room[:size]
    if not site.static:
        linearise(measure, site, seen, frame_position(site, track))
        for one in seen:
            link = memory.links[one.link]
            one.value += one.gain * (one.h - link.h_sum / link.mass)
    return size


@step
def save(memory: Memory, target: int, seen: Records) -> None:
    """Write the pooled open frame to its place in the ring."""
    site, track = memory.site[0], memory.tracks[target]
    if track.frame == NONE or site.frames - track.frame > len(memory.frames):
        track.frame = site.frames
        site.frames += 1
    slot = track.frame % len(memory.frames)
    frame = memory.frames[slot]
    store(frame.position, frame_position(site, track))
    frame.track, frame.dims, frame.level = target, track.dims, track.level
    frame.size = min(len(seen), memory.entries.shape[1])
    for i in range(frame.size):
        one, entry = seen[i], memory.entries[slot, i]
        entry.sensor, entry.variance = one.sensor, one.variance
        entry.value = one.value + memory.sensors[one.sensor].offset + track.level


@step
def load(memory: Memory, slot: int, room: Records) -> int:
    """Make a saved frame ready for a fix, under today's calibration. Returns its size."""
    site, frame = memory.site[0], memory.frames[slot]
    site.dims = frame.dims
    level = frame.level if frame.track == NONE else memory.tracks[frame.track].level
    for i in range(frame.size):
        entry = memory.entries[slot, i]
        observe(room[i], memory.sensors[entry.sensor], entry.value - level, entry.variance)
        room[i].sensor, room[i].crowd = entry.sensor, site.link_variance
    return int(frame.size)


@step
def close(memory: Memory, track: Record) -> None:
    site = memory.site[0]
    if site.due_frames and site.frames >= site.due_frames:
        site.due = site.readings
    track.frame = NONE
    track.frame_epochs = track.frame_readings = 0.0
    store(track.frame_sum, ORIGIN)
    index = track.link
    while index != NONE:
        clear_sums(memory.links[index])
        index = memory.links[index].next
