"""What the nodes cost around the tracker, and RGMSE beside a plain Algorithm 1.

python benchmarks/streams.py
"""

import time
from unittest.mock import patch

import one_core  # noqa: F401  # isort: skip

import numpy as np
from measuring import best_time

import nodes
from nodes.messages import Readings
from nodes.record import fuse_record
from nodes.tracking import Tracker
from simnet.sim.world.fleet import DEFAULT_POSITIONS

ANCHORS = nodes.Anchors(tuple(f"A{i}" for i in range(6)), np.array(DEFAULT_POSITIONS, float))


def split_time(work):
    """The CPU time of `work` outside `Tracker.update`, and inside it."""
    inside, update = [], Tracker.update

    def timed(*arguments):
        start = time.process_time()
        estimates = update(*arguments)
        inside.append(time.process_time() - start)
        return estimates

    with patch.object(Tracker, "update", timed):
        total = best_time(work, repeats=1)[0]
    return total - sum(inside), sum(inside)


def algorithm_1(Y, basis, beta):
    (M, N), D = Y.shape, basis.shape[1]
    P1 = basis @ np.linalg.solve(basis.T @ basis, basis.T)
    Q0, Q1 = Y @ (np.eye(N) - P1) @ Y.T / (N - D), Y @ P1 @ Y.T / D
    f = np.full(M, 1 / M)
    for _ in range(1000):
        R = np.eye(M) - np.outer(np.ones(M), f)
        A = np.diag((1 - D / N) * Q0 + D / N * R @ Q1 @ R.T) + beta / N
        last, f = f, (1 / A) / np.sum(1 / A)
        if (f - last) ** 2 @ A < 1e-12 * (last**2 @ A):
            break
    return f


def weighting():
    random = np.random.default_rng(0)
    basis = np.linalg.qr(random.normal(size=(100, 90)))[0]
    noise = np.where(np.arange(20) < 4, 1.0, 10.0)[:, None]
    cases = [
        basis @ random.normal(size=90) + noise * random.normal(size=(20, 100)) for _ in range(50)
    ]
    for beta in (1.0, 10.0, None):
        peer = best_time(lambda beta=beta: [algorithm_1(Y, basis, beta or 1.0) for Y in cases])[0]
        ours = best_time(lambda beta=beta: [nodes.rgmse(Y, basis, beta) for Y in cases])[0]
        print(f"rgmse, β = {beta}: {ours / 50 * 1e6:.0f} µs, {peer / ours:.1f}× plain NumPy")


def walk(epochs, targets=1):
    seconds, target = np.arange(epochs) // targets / 10, np.arange(epochs, dtype=np.int32) % targets
    place = 3 * np.column_stack([np.sin(seconds / 5 + target), np.cos(seconds / 5 + target)])
    ranges = np.linalg.norm(place[:, None] - ANCHORS.positions, axis=2).ravel()
    ranges += np.random.default_rng(0).normal(0, 0.1, len(ranges))
    sensor, names = np.tile(np.arange(6, dtype=np.int32), epochs), tuple(map(str, range(targets)))
    return Readings(seconds.repeat(6), target.repeat(6), sensor, ranges, names, ANCHORS.names)


def records():
    fuse_record(walk(100), nodes.Settings(), ANCHORS, online=True)
    for targets in (1, 100, 10_000):
        readings = walk(166_667, targets)
        around, inside = split_time(
            lambda r=readings: fuse_record(r, nodes.Settings(), ANCHORS, True)
        )
        print(
            f"record, {targets:,} targets: {around:.3f} µs a reading, beside {inside:.3f} tracking"
        )


def stream(every):
    readings, settings = walk(20_000), nodes.Settings()
    estimator = nodes.PartialEstimator("E", settings, ANCHORS)
    fusion = nodes.FusionNode(settings, ANCHORS)
    columns = readings.sensor.tolist(), readings.time.tolist(), readings.value.tolist()
    rows = [(ANCHORS.names[s], "tag", at, value, at) for s, at, value in zip(*columns, strict=True)]

    def poll(now):
        if partial := estimator.poll(now):
            fusion.receive(partial, now)
        fusion.poll(now)

    def work():
        for start in range(0, len(rows), every):
            for row in rows[start : start + every]:
                estimator.receive_one(*row)
            poll(row[2])

    around, inside = (part / len(rows) * 1e6 for part in split_time(work))
    print(f"stream, a poll each {every}: {around:.2f} µs a reading, beside {inside:.2f} tracking")
    fusion.receive(estimator.flush(), rows[-1][2])
    fusion.flush()
    idle = best_time(lambda: [poll(rows[-1][2]) for _ in range(10_000)])[0] * 100
    queue = best_time(lambda: [estimator.receive_one(*row) for row in rows[:5_000]])[0] * 200
    print(f"  a poll with nothing due: {idle:.2f} µs; receive_one: {queue:.2f} µs")


if __name__ == "__main__":
    weighting()
    records()
    stream(6)
    stream(600)
