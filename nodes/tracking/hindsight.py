"""Smoothing, as a second opinion: what the same filter believed when it ran the other way in time.

The two beliefs rest on different readings, so they combine as independent Gaussians.
"""

from nodes.jit import step
from nodes.messages import Floats
from nodes.tracking.linalg import Matrix, Vector
from nodes.tracking.records import Record

CONFLICT = 30.0  # χ² past which the two disagree, as across a jump, and the other is set aside


@step
def holds(site: Record, cells: Floats) -> bool:
    """Whether there is a packed belief here, going by its first variance."""
    return bool(len(cells) and cells[2 * site.dims] > 0.0)


@step
def remember(site: Record, track: Record) -> None:
    """Pack a prediction for the opposite pass, to which every velocity has the other sign."""
    size, belief, cells = 2 * site.dims, track.belief, site.prediction
    cell = size
    for i in range(size):
        cells[i] = -belief[6, i] if i % 2 else belief[6, i]
        for j in range(i + 1):
            cells[cell] = -belief[i, j] if (i + j) % 2 else belief[i, j]
            cell += 1
        cells[cell - 1] *= 1.0 + 1e-6  # so that it stays positive definite in single precision


@step
def position_in(size: int, cells: Floats, height: float) -> tuple[Vector, Matrix]:
    """The position and its covariance in a packed belief."""
    xx = cells[size]
    if size == 2:
        return (cells[0], 0.0, 0.0), (xx, 0.0, 0.0, 0.0, 0.0, 0.0)
    xy, yy = cells[size + 3], cells[size + 5]
    if size == 4:
        return (cells[0], cells[2], height), (xx, xy, 0.0, yy, 0.0, 0.0)
    return (cells[0], cells[2], cells[4]), (xx, xy, cells[16], yy, cells[18], cells[20])


@step
def merge(site: Record, track: Record, cells: Floats) -> bool:
    """Combine a belief with a packed one, if there is one and they agree, into `site.merged`.

    This is a Kalman update, done by Gaussian elimination. `total` holds the sum of the two
    covariances, with the gap between the means below it.
    """
    if not holds(site, cells):
        return False
    size, belief = 2 * site.dims, track.belief
    result, total, cross = site.merged, site.elimination[0], site.elimination[1]
    cell = size
    for i in range(7):
        for j in range(6):
            result[i, j] = belief[i, j]
    for i in range(size):
        total[6, i] = cells[i] - belief[6, i]
        for j in range(i + 1):
            total[i, j] = total[j, i] = belief[i, j] + cells[cell]
            cross[i, j] = cross[j, i] = belief[i, j]
            cell += 1
    conflict = 0.0
    for k in range(size):
        if total[k, k] > 1e-12 * belief[k, k]:
            precision = 1.0 / total[k, k]
            conflict += total[6, k] ** 2 * precision
            for i in range(size):
                gain = cross[k, i] * precision
                result[6, i] += gain * total[6, k]
                for j in range(size):
                    result[i, j] -= gain * cross[k, j]
            for i in range(k + 1, size):
                gain = total[k, i] * precision
                total[6, i] -= gain * total[6, k]
                for j in range(size):
                    total[i, j] -= gain * total[k, j]
                    cross[i, j] -= gain * cross[k, j]
    sound = True
    for i in range(size):
        sound &= result[i, i] >= 1e-9 * belief[i, i]  # or it is mostly rounding error
    return sound and conflict < CONFLICT
