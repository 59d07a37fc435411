"""The modes of a posterior, and the Gaussian that fits each one."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodes.jit import kernel, step
from nodes.messages import Floats
from nodes.models.base import Measure
from nodes.posterior.shares import Moments, Shares

MAX_STEPS = 60  # large residuals make Gauss–Newton converge only linearly
SETTLED = 1e-7  # a squared step, in standard deviations, too small to matter
SHORTEST_STEP = 1e-3  # of a full step: if even this goes uphill, the point is a minimum
START_RADIUS = 1.5  # in RMS radii of the anchors heard, so that starts surround them
FLAT = 1e-10  # anchors whose scatter has a relative determinant below this are in a line or plane

Point = tuple[float, float, float]
Symmetric = tuple[float, float, float, float, float, float]
"""The upper triangle of a 3×3 matrix: xx, xy, xz, yy, yz, zz."""


class Modes(NamedTuple):
    """Where each of K starts led, for L shares. Several starts may reach one mode."""

    point: Floats
    """L × K × d."""
    covariance: Floats
    """L × K × d × d."""
    cost: Floats
    """L × K."""
    fixed: NDArray[np.bool_]
    """L: whether the anchors heard span the space, so that no mirror image fits equally."""


def find_modes(shares: Shares, descend: bool = True) -> Modes:
    """Descend from the middle of the anchors heard, and from each corner around them.

    Without `descend` there are no starts, and only `fixed` is found.
    """
    dims = shares.dims
    shape = len(shares), 1 + 2**dims if descend else 0
    points, covariances = np.empty((*shape, 3)), np.empty((*shape, 3, 3))
    costs, fixed = np.empty(shape), np.empty(len(shares), np.bool_)
    _search(
        shares.model.compiled,
        shares.positions,
        shares.values,
        shares.precisions,
        shares.box,
        dims,
        np.empty((len(shares.positions), 5)),
        points,
        covariances,
        costs,
        fixed,
    )
    return Modes(points[..., :dims], covariances[..., :dims, :dims], costs, fixed)


def laplace(modes: Modes) -> Moments:
    """The highest mode. Its covariance also spans any rival mode, as far as that is likely."""
    rows, best = np.arange(len(modes.cost)), modes.cost.argmin(axis=1)
    mean, covariance = modes.point[rows, best], modes.covariance[rows, best]
    odds = np.exp(modes.cost[rows, best, None] - modes.cost)
    apart = modes.point - mean[:, None]
    rivals = np.einsum("lk,lki,lkj->lij", odds / odds.sum(axis=1, keepdims=True), apart, apart)
    return Moments(mean, covariance + rivals, np.zeros(len(mean)))


@kernel
def _search(
    measure: Measure,
    positions: Floats,
    values: Floats,
    precisions: Floats,
    box: Floats,
    dims: int,
    scratch: Floats,
    points: Floats,
    covariances: Floats,
    costs: Floats,
    fixed: NDArray[np.bool_],
) -> None:
    for i in range(len(values)):
        count = 0
        for m in range(len(positions)):
            if precisions[i, m] > 0:
                for axis in range(3):
                    scratch[count, axis] = positions[m, axis]
                scratch[count, 3], scratch[count, 4] = values[i, m], precisions[i, m]
                count += 1
        heard = scratch[:count]
        (x, y, z), radius, fixed[i] = _layout(heard, dims)
        for k in range(costs.shape[1]):
            # The bits of k pick a corner, and the last start is the middle.
            out = START_RADIUS * radius * (k < costs.shape[1] - 1)
            start = x + out * (k % 2 * 2 - 1), y + out * ((k & 2) - 1), z + out * (k // 4 * 2 - 1)
            point, costs[i, k], (xx, xy, xz, yy, yz, zz) = _descend(measure, heard, box, start)
            points[i, k, 0], points[i, k, 1], points[i, k, 2] = point
            c = covariances[i, k]
            c[0, 0], c[1, 1], c[2, 2] = xx, yy, zz
            c[0, 1] = c[1, 0] = xy
            c[0, 2] = c[2, 0] = xz
            c[1, 2] = c[2, 1] = yz


@step
def _layout(heard: Floats, dims: int) -> tuple[Point, float, bool]:
    """The middle of the anchors, their RMS radius, and whether they span `dims` dimensions."""
    count = len(heard) + 1e-300
    x = y = z = xx = xy = xz = yy = yz = zz = 0.0
    for m in range(len(heard)):
        x, y, z = x + heard[m, 0] / count, y + heard[m, 1] / count, z + heard[m, 2] / count
    for m in range(len(heard)):
        a, b, c = heard[m, 0] - x, heard[m, 1] - y, (heard[m, 2] - z) * (dims == 3)
        xx, xy, xz = xx + a * a, xy + a * b, xz + a * c
        yy, yz, zz = yy + b * b, yz + b * c, zz + c * c
    trace = xx + yy + zz
    _, determinant = _invert((xx, xy, xz, yy, yz, zz if dims == 3 else trace))
    radius = math.sqrt(trace / count) if trace > 0 else 1.0
    return (x, y, z), radius, determinant > FLAT * trace * trace * trace


@step
def _descend(
    measure: Measure, heard: Floats, box: Floats, start: Point
) -> tuple[Point, float, Symmetric]:
    """Gauss–Newton with step halving, inside the box: a minimum, its cost and its covariance."""
    x, y, z = start
    dx = dy = dz = 0.0
    length, cost = 1.0, math.inf
    information = (1.0, 0.0, 0.0, 1.0, 0.0, 1.0)
    for _ in range(MAX_STEPS):
        trial = (
            _clip(x + length * dx, box, 0),
            _clip(y + length * dy, box, 1),
            _clip(z + length * dz, box, 2),
        )
        trial_cost, (gx, gy, gz), curvature = _linearize(measure, heard, box, trial)
        if not trial_cost < cost:
            length *= 0.3
            if length < SHORTEST_STEP:
                break
            continue
        x, y, z = trial
        cost, information, length = trial_cost, curvature, 1.0
        # An axis that presses on a wall of the box stays there, and the others slide along it.
        fx, fy, fz = _free(x, gx, box, 0), _free(y, gy, box, 1), _free(z, gz, box, 2)
        gx, gy, gz = gx * fx, gy * fy, gz * fz
        xx, xy, xz, yy, yz, zz = information
        (xx, xy, xz, yy, yz, zz), _ = _invert(
            (xx, xy * fx * fy, xz * fx * fz, yy, yz * fy * fz, zz)
        )
        dx = xx * gx + xy * gy + xz * gz
        dy = xy * gx + yy * gy + yz * gz
        dz = xz * gx + yz * gy + zz * gz
        if dx * gx + dy * gy + dz * gz < SETTLED:
            break
    return (x, y, z), cost, _invert(information)[0]


@step
def _linearize(
    measure: Measure, heard: Floats, box: Floats, point: Point
) -> tuple[float, Point, Symmetric]:
    """The cost, its downhill gradient HᵀWe, and the information HᵀWH plus that of the box."""
    x, y, z = point
    depth = box[1, 2] - box[0, 2]
    cost = gx = gy = gz = xy = xz = yz = 0.0
    xx = 12.0 / ((box[1, 0] - box[0, 0]) * (box[1, 0] - box[0, 0]))
    yy = 12.0 / ((box[1, 1] - box[0, 1]) * (box[1, 1] - box[0, 1]))
    zz = 12.0 / (depth * depth) if depth > 0 else 1.0
    for m in range(len(heard)):
        h, a, b, c = measure(x - heard[m, 0], y - heard[m, 1], z - heard[m, 2])
        c *= depth > 0
        e, w = heard[m, 3] - h, heard[m, 4]
        cost += 0.5 * w * e * e
        gx, gy, gz = gx + w * e * a, gy + w * e * b, gz + w * e * c
        xx, xy, xz = xx + w * a * a, xy + w * a * b, xz + w * a * c
        yy, yz, zz = yy + w * b * b, yz + w * b * c, zz + w * c * c
    firmer = 1.0 + 1e-12  # keeps the matrix of one very precise sensor invertible
    return cost, (gx, gy, gz), (xx * firmer, xy, xz, yy * firmer, yz, zz * firmer)


@step
def _clip(value: float, box: Floats, axis: int) -> float:
    low, high = box[0, axis], box[1, axis]
    return float(low if value < low else high if value > high else value)


@step
def _free(value: float, pull: float, box: Floats, axis: int) -> float:
    return 0.0 if value == box[1 if pull > 0 else 0, axis] else 1.0


@step
def _invert(matrix: Symmetric) -> tuple[Symmetric, float]:
    """The inverse and the determinant, through LDLᵀ: cofactors would cancel when it is thin."""
    xx, xy, xz, yy, yz, zz = matrix
    a, b = xy / xx, xz / xx
    second = yy - a * xy
    c = (yz - a * xz) / second
    third = zz - b * xz - c * c * second
    e = a * c - b
    inverse = (
        1 / xx + a * a / second + e * e / third,
        -a / second - e * c / third,
        e / third,
        1 / second + c * c / third,
        -c / third,
        1 / third,
    )
    return inverse, xx * second * third
