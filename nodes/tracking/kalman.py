"""The steps of one mode's Kalman filter, on a mean and a covariance over x, vx, y, vy, z, vz.

`pull` goes along with them: it is ∂ mean / ∂ log(process noise), from which that noise is learned.
"""

from nodes.jit import step
from nodes.messages import Floats
from nodes.tracking.linalg import Matrix, Vector
from nodes.tracking.records import WALK, Record

CLIMB = 0.3  # targets move less up and down than sideways
DIGITS = 1e-10  # one update shrinks a variance no further than this, or rounding would undo it


@step
def widen(cov: Floats, first: int, extra: Matrix, scale: float) -> None:
    """Add to the positions' block of a covariance, or with first = 1 to the velocities'."""
    cell = 0
    for i in range(first, 6, 2):
        for j in range(i, 6, 2):
            cov[i, j] += scale * extra[cell]
            cov[j, i] = cov[i, j]
            cell += 1


@step
def hand_over(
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
def wander(size: int, mean: Floats, cov: Floats, pull: Floats, process: float, dt: float) -> None:
    """A random walk, with no velocity."""
    for x in range(0, size, 2):
        mean[x + 1] = pull[x + 1] = 0.0
        for j in range(size):
            cov[x + 1, j] = cov[j, x + 1] = 0.0
        cov[x, x] += process * dt * (CLIMB if x == 4 else 1.0)


@step
def coast(size: int, mean: Floats, cov: Floats, pull: Floats, process: float, dt: float) -> None:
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
def observe(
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
