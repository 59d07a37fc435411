"""`simnet.locate` and `simnet.fuse` beside FilterPy's filters, which are told the noise.

Run `python benchmarks/speed.py`. Times are CPU time on one core, the best of seven.
"""

from functools import partial

import one_core  # noqa: F401  # isort: skip

import numpy as np
from filterpy.common import Q_continuous_white_noise
from filterpy.kalman import ExtendedKalmanFilter, KalmanFilter
from measuring import best_times, header, row
from records import NOISE, STEP, array, ranges

import simnet

READINGS = 1_000_000
PEER_EPOCHS = 20_000  # a filter's cost per update is constant, so a part of the record shows it


def filterpy_track(readings, anchors, start):
    """A constant-velocity EKF, with six ranges an update."""
    places = np.c_[anchors["x"], anchors["y"]]
    heard = [list(anchors["sensor"]).index(name) for name in readings["sensor"][:6]]
    places = places[heard]

    def distances(state):
        return np.linalg.norm(state[:2] - places, axis=1)

    def jacobian(state):
        slopes = np.zeros((6, 4))
        slopes[:, :2] = (state[:2] - places) / distances(state)[:, None]
        return slopes

    ekf = ExtendedKalmanFilter(dim_x=4, dim_z=6)
    ekf.x, ekf.R = np.r_[start, 0, 0], np.diag(NOISE[heard] ** 2)
    ekf.F = np.eye(4) + STEP * np.eye(4, k=2)
    ekf.Q = Q_continuous_white_noise(2, STEP, 0.05, block_size=2, order_by_dim=False)
    track = np.empty((PEER_EPOCHS, 2))
    for i, epoch in enumerate(readings["value"].reshape(-1, 6)[:PEER_EPOCHS]):
        ekf.predict()
        ekf.update(epoch, jacobian, distances)
        track[i] = ekf.x[:2]
    return track


def filterpy_series(values):
    """A Kalman filter of a level and its slope, with six readings an update."""
    kf = KalmanFilter(dim_x=2, dim_z=6)
    kf.x, kf.R = np.array([values[0, 0], 0]), np.diag(NOISE**2)
    kf.F, kf.H = np.array([[1.0, 1], [0, 1]]), np.tile([1.0, 0], (6, 1))
    kf.Q = Q_continuous_white_noise(2, 1, 1e-5)
    series = np.empty((PEER_EPOCHS, 1))
    for i, epoch in enumerate(values[:PEER_EPOCHS]):
        kf.predict()
        kf.update(epoch)
        series[i] = kf.x[0]
    return series


def rmse(estimates, truth):
    return np.sqrt(((estimates - truth[: len(estimates)]) ** 2).sum(axis=1).mean())


def main():
    readings, anchors, paths = ranges(READINGS)
    values, signal = array(READINGS)
    path, series = paths[:, 0], signal[:, None]
    ekf = partial(filterpy_track, readings, anchors, path[0])
    locate = partial(simnet.locate, readings, anchors)
    header("Work", "Readings/s", "FilterPy", "Ratio", "RMSE", "FilterPy's RMSE")
    for name, work, peer, truth, columns in (
        ("`locate(online=True)`", partial(locate, online=True), ekf, path, ["x", "y"]),
        ("`locate`", locate, ekf, path, ["x", "y"]),
        (
            "`fuse`",
            partial(simnet.fuse, values),
            partial(filterpy_series, values),
            series,
            ["value"],
        ),
    ):
        (seconds, result), (peer_seconds, peer_estimates) = best_times(work, peer)
        rate, peer_rate = 6 * len(truth) / seconds, 6 * PEER_EPOCHS / peer_seconds
        estimates = np.column_stack([result.table[column] for column in columns])
        errors = (f"{rmse(each, truth):.3f}" for each in (estimates, peer_estimates))
        row(name, f"{rate:,.0f}", f"{peer_rate:,.0f}", f"{rate / peer_rate:.1f}×", *errors)


if __name__ == "__main__":
    main()
