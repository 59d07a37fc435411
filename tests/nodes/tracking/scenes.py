"""Small synthetic recordings, and a filter that is told the truth, apart from the product."""

import numpy as np
from scipy.signal import lfilter

import simnet
from nodes.messages import Summaries

ANCHORS = np.array([(1, -8), (8, 10), (-15, -7), (-8, 1), (10, 0), (0, 10)], float)
TARGET = np.array([2.0, 3.0])
NOISE = np.array([0.05, 0.05, 0.1, 0.1, 0.2, 0.4])


def clock(epochs, step=0.1):
    return np.arange(epochs) * step


def still(time):
    return np.tile(TARGET, (len(time), 1))


def circle(time):
    return 5 * np.c_[np.cos(time / 5), np.sin(time / 5)]


def wander(time, rng, density):
    """White acceleration, with a weak pull home that keeps the target among the anchors."""
    step, pull = time[1] - time[0], (density / 100) ** (1 / 3)
    position, velocity, path = np.zeros(2), np.zeros(2), []
    for kick in rng.normal(size=(len(time), 2, 2)) * np.sqrt(density * step):
        position = position + step * (velocity + kick[0] / 2 + kick[1] / np.sqrt(12))
        velocity = velocity + kick[0] - step * (pull**2 * position + 1.4 * pull * velocity)
        path.append(position)
    return np.array(path)


def distances(path, anchors=ANCHORS):
    return np.linalg.norm(path[:, None] - anchors, axis=2)


def lasting_noise(rng, shape, correlation):
    white = rng.normal(size=shape)
    return lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], white, axis=0)


def wide(time, values):
    return {"time": time} | {f"S{i}": column for i, column in enumerate(values.T)}


def summaries(time, values, targets=("default",), target=None):
    epoch, sensor = np.nonzero(np.isfinite(values))
    target = np.zeros(len(time), np.int32) if target is None else target.astype(np.int32)
    ones, zeros = np.ones(len(epoch)), np.zeros(len(epoch))
    columns = time[epoch], target[epoch], sensor.astype(np.int32), values[epoch, sensor]
    return Summaries(
        *columns, ones, zeros, zeros, targets, tuple(f"S{i}" for i in range(values.shape[1]))
    )


def anchor_table(anchors):
    names = [f"S{i}" for i in range(len(anchors))]
    return {"sensor": names} | dict(zip("xyz", np.transpose(anchors), strict=False))


def locate(time, values, anchors=ANCHORS, **options):
    return simnet.locate(wide(time, values), anchor_table(anchors), **options)


def fuse(time, values, **options):
    return simnet.fuse(wide(time, values), **options)


def positions(result):
    return np.c_[result.table["x"], result.table["y"]]


def spread(result):
    return np.hypot(result.table["std_x"], result.table["std_y"])


def rms(errors):
    return np.sqrt(np.mean(np.sum(np.reshape(errors, (len(errors), -1)) ** 2, axis=1)))


def sensor(result, index):
    return result.summary["sensors"][f"S{index}"]


def covered(result, path):
    """Whether each row's 95% ellipse holds the truth."""
    table, (x, y) = result.table, (positions(result) - path).T
    xx, yy, xy = table["std_x"] ** 2, table["std_y"] ** 2, table["cov_xy"]
    return (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy**2) < 5.991


def oracle_track(ranges, start, step, density, noise=NOISE, anchors=ANCHORS):
    """An extended Kalman filter that knows the noise, the motion and where the target starts."""
    move = np.kron([[1, step], [0, 1]], np.eye(2))
    process = density * np.kron([[step**3 / 3, step**2 / 2], [step**2 / 2, step]], np.eye(2))
    state, cov, track = np.r_[start, 0, 0], np.diag([1.0, 1.0, density, density]), []
    for values in ranges:
        state, cov = move @ state, move @ cov @ move.T + process
        gaps = state[:2] - anchors
        lengths = np.linalg.norm(gaps, axis=1)
        slopes = np.c_[gaps / lengths[:, None], np.zeros_like(gaps)]
        gain = cov @ slopes.T @ np.linalg.inv(slopes @ cov @ slopes.T + np.diag(noise**2))
        state, cov = state + gain @ (values - lengths), cov - gain @ slopes @ cov
        track.append(state[:2])
    return np.array(track)
