"""Three-dimensional vectors and symmetric matrices as tuples, which stay in registers.

A problem with fewer dimensions leaves the others at zero.
"""

import math
from typing import Any

from nodes.jit import step

Vector = tuple[float, float, float]
Matrix = tuple[float, float, float, float, float, float]
"""xx, xy, xz, yy, yz, zz."""
Rows = tuple[Vector, Vector, Vector]

ORIGIN: Vector = (0.0, 0.0, 0.0)
ZERO: Matrix = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)

SINGULAR = 1e-12  # a pivot this far below its diagonal entry is rounding error


@step
def vector(cells: Any) -> Vector:
    return cells[0], cells[1], cells[2]


@step
def matrix(cells: Any) -> Matrix:
    return cells[0], cells[1], cells[2], cells[3], cells[4], cells[5]


@step
def store(cells: Any, values: tuple[float, ...]) -> None:
    for i in range(len(values)):
        cells[i] = values[i]


@step
def along(a: Vector, b: Vector, scale: float) -> Vector:
    """a + scale · b."""
    return a[0] + scale * b[0], a[1] + scale * b[1], a[2] + scale * b[2]


@step
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@step
def squared_distance(a: Vector, b: Vector) -> float:
    gap = along(a, b, -1.0)
    return dot(gap, gap)


@step
def times(m: Matrix, v: Vector) -> Vector:
    return (
        m[0] * v[0] + m[1] * v[1] + m[2] * v[2],
        m[1] * v[0] + m[3] * v[1] + m[4] * v[2],
        m[2] * v[0] + m[4] * v[1] + m[5] * v[2],
    )


@step
def quadratic(m: Matrix, v: Vector) -> float:
    """vᵀ·m·v."""
    return dot(v, times(m, v))


@step
def trace(m: Matrix) -> float:
    return m[0] + m[3] + m[5]


@step
def plus(a: Matrix, b: Matrix, scale: float) -> Matrix:
    """a + scale · b."""
    return (
        a[0] + scale * b[0],
        a[1] + scale * b[1],
        a[2] + scale * b[2],
        a[3] + scale * b[3],
        a[4] + scale * b[4],
        a[5] + scale * b[5],
    )


@step
def plus_outer(m: Matrix, v: Vector, scale: float) -> Matrix:
    """m + scale · v·vᵀ."""
    x, y, z = scale * v[0], scale * v[1], scale * v[2]
    return (
        m[0] + x * v[0],
        m[1] + x * v[1],
        m[2] + x * v[2],
        m[3] + y * v[1],
        m[4] + y * v[2],
        m[5] + z * v[2],
    )


@step
def factor(m: Matrix) -> tuple[Vector, Vector]:
    """m = L·D·Lᵀ. Gives 1/D, with zero where m is singular, and L's entries yx, zx and zy."""
    first = 1.0 / m[0] if m[0] > 0.0 else 0.0
    yx, zx = m[1] * first, m[2] * first
    pivot = m[3] - yx * m[1]
    second = 1.0 / pivot if pivot > SINGULAR * m[3] else 0.0
    zy = (m[4] - zx * m[1]) * second
    last = m[5] - zx * m[2] - zy * zy * pivot
    third = 1.0 / last if last > SINGULAR * m[5] else 0.0
    return (first, second, third), (yx, zx, zy)


@step
def inverse(m: Matrix) -> Matrix:
    """The inverse on the dimensions that m spans."""
    (first, second, third), (yx, zx, zy) = factor(m)
    result = plus_outer((first, 0.0, 0.0, 0.0, 0.0, 0.0), (-yx, 1.0, 0.0), second)
    return plus_outer(result, (yx * zy - zx, -zy, 1.0), third)


@step
def longest_axis(m: Matrix) -> Vector:
    """The unit eigenvector of the largest eigenvalue, by power iteration."""
    axis = (0.48, 0.6, 0.64)  # along no wall, floor or diagonal of a site
    for _ in range(8):
        axis = times(m, axis)
        axis = along(ORIGIN, axis, 1.0 / math.sqrt(dot(axis, axis) + 1e-300))
    return axis


@step
def as_readings(information: Matrix, gradient: Vector) -> tuple[Rows, Vector, Vector]:
    """Independent scalar readings that hold this information: their rows, values and variances.

    A variance of zero marks one that is not needed. The rows start from the information's own
    horizontal axes, so they turn with the site.
    """
    half, xy = 0.5 * (information[0] - information[3]), information[1]
    radius = math.sqrt(half * half + xy * xy)
    c, s = (radius + half, xy) if half >= 0.0 else (xy, radius - half)
    length = math.sqrt(c * c + s * s)
    c, s = (c / length, s / length) if length > 0.0 else (1.0, 0.0)
    u, v = (c, s, 0.0), (-s, c, 0.0)
    mean = 0.5 * (information[0] + information[3])
    minor = mean - radius if mean - radius > SINGULAR * mean else 0.0
    tilt = information[2], information[4], 0.0
    turned = mean + radius, 0.0, dot(u, tilt), minor, dot(v, tilt), information[5]
    variances, (_, zu, zv) = factor(turned)
    gu, gv = dot(u, gradient), dot(v, gradient)
    values = gu * variances[0], gv * variances[1], (gradient[2] - zu * gu - zv * gv) * variances[2]
    return ((c, s, zu), (-s, c, zv), (0.0, 0.0, 1.0)), values, variances
