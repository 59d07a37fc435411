"""What the keyframes say of each sensor's offset and gain, whatever the targets' positions."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodes.jit import entry
from nodes.messages import Floats
from nodes.models.base import Measure
from nodes.tracking import keyframes
from nodes.tracking.fix import find_fix
from nodes.tracking.linalg import dot, store, times, vector
from nodes.tracking.records import Memory, Records
from nodes.tracking.search import ROOM, vague_prior

PLACES = 20.0  # errors that belong to a place recur, so all frames count as at most this many
OPEN_HEIGHT = 2.0  # keyframes' worth of belief that heights vary as widely as they might
LARGEST_Z = 4.0  # so that a few wild links do not pass for a skew
LARGEST_SHARE = 6.0  # of z² that one link adds to τ², so that a blocked link does not set it


class Totals(NamedTuple):
    """Sums over the frames' links. v is a link's white variance, and f its degrees of freedom."""

    links: float
    h: float
    freedom: float
    energy: float
    """Σ e² / (v + τ²)²."""
    expected: float
    """Σ f / (v + τ²), which `energy` matches when τ² is right."""
    curvature: float
    """Σ f / (v + τ²)²."""
    white_curvature: float
    """Σ f / v²."""
    tempered: float
    """`expected`, with τ² raised for the frames beyond `PLACES`."""
    z: float
    z2: float
    z3: float
    """The powers of the standardised residuals, clipped."""


class Normal(NamedTuple):
    """The normal equations for a change in the n offsets, and then the n gains, of some sensors."""

    information: Floats
    gradient: Floats
    totals: Totals


def normal_equations(
    measure: Measure, memory: Memory, room: Records, sensors: NDArray[np.intp]
) -> Normal:
    size = len(sensors)
    index = np.zeros(len(memory.sensors), np.intp)
    index[sensors] = np.arange(size)
    blocks, gradient = np.zeros((size, size, 4)), np.zeros((2, size))
    sums = np.zeros(len(Totals._fields))
    _accumulate(measure, memory, room, index, blocks, gradient, sums)
    totals = Totals(*sums.tolist())
    share = totals.tempered / totals.expected if totals.expected > 0.0 else 0.0
    information = blocks.reshape(size, size, 2, 2).transpose(2, 0, 3, 1).reshape(2 * size, -1)
    return Normal(share * information, share * gradient.ravel(), totals)


@entry
def _accumulate(
    measure: Measure,
    memory: Memory,
    room: Records,
    index: NDArray[np.intp],
    blocks: Floats,
    gradient: Floats,
    sums: Floats,
) -> None:
    """Fix each frame anew, and integrate its position out by W − W·H·P·Hᵀ·W, the paper's W·R."""
    site = memory.site[0]
    frames = min(site.frames, len(memory.frames))
    recurring = site.link_doubt * frames / PLACES
    heights = height_sum = height_energy = 0.0
    for slot in range(frames):
        frame, seen = memory.frames[slot], room[: keyframes.load(memory, slot, room)]
        for one in seen:
            one.sensor = index[one.sensor]
        start = vector(frame.position)
        mean, prior = vague_prior(site, start[2], seen)
        # Targets tend to keep to one height, which would otherwise soak up the anchors' offsets.
        if site.dims == 3 and site.height_variance:
            mean = mean[0], mean[1], site.height
            prior = prior[0], 0.0, 0.0, prior[3], 0.0, site.height_variance
        fix = find_fix(measure, site, seen, mean, prior, start)
        if site.dims == 3:
            heights, height_sum = heights + 1.0, height_sum + fix.position[2]
            height_energy += fix.position[2] ** 2 + fix.covariance[5]
        store(frame.position, fix.position)
        for a in seen:
            reach = times(fix.covariance, vector(a.slope))
            for b in seen:
                cell = a.weight * ((a.sensor == b.sensor) - b.weight * dot(reach, vector(b.slope)))
                blocks[a.sensor, b.sensor, 0] += cell
                blocks[a.sensor, b.sensor, 1] += cell * b.h
                blocks[a.sensor, b.sensor, 2] += cell * a.h
                blocks[a.sensor, b.sensor, 3] += cell * a.h * b.h
            gradient[0, a.sensor] += a.weight * a.residual
            gradient[1, a.sensor] += a.weight * a.residual * a.h
            nominal, freedom = 1.0 / (a.variance + a.crowd), max(1.0 - a.weight * a.spread, 0.0)
            z = min(max(a.residual * math.sqrt(nominal), -LARGEST_Z), LARGEST_Z)
            terms = (
                1.0,
                a.h,
                freedom,
                nominal * min(nominal * a.residual**2, LARGEST_SHARE * freedom),
                freedom * nominal,
                freedom * nominal**2,
                freedom / a.variance**2,
                freedom / (a.variance + a.crowd + recurring),
                z,
                z**2,
                z**3,
            )
            for i in range(len(terms)):
                sums[i] += terms[i]
    if heights:
        site.height = height_sum / heights
        scatter = height_energy - height_sum * site.height
        site.height_variance = (scatter + OPEN_HEIGHT * (ROOM * site.span) ** 2) / heights
