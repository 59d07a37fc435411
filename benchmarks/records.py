"""Simulated records for the benchmarks of `locate` and `fuse`."""

import numpy as np
from scipy.spatial import KDTree

STEP = 0.1  # seconds between a target's epochs
NOISE = np.array([0.05, 0.08, 0.1, 0.1, 0.2, 0.3])  # of each six sensors
HEARD = 6  # anchors that a target hears


def ranges(size, sensors=6, targets=1):
    """Readings, anchors and paths (epochs × targets × 2) of targets that circle among anchors."""
    random = np.random.default_rng(0)
    columns = int(np.ceil(np.sqrt(sensors)))
    places = 10.0 * np.c_[np.divmod(np.arange(sensors), columns)] + random.normal(
        0, 1, (sensors, 2)
    )
    centres = random.uniform(places.min(0) + 4, places.max(0) - 4, (targets, 2))
    heard = KDTree(places).query(centres, HEARD)[1]
    times = np.arange(max(size // (HEARD * targets), 1)) * STEP
    angles = 0.3 * times[:, None] + random.uniform(0, 6, targets)
    paths = centres + 3 * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    values = np.linalg.norm(paths[:, :, None] - places[heard], axis=-1)
    values += random.normal(0, NOISE[heard % len(NOISE)], values.shape)
    names = np.array([f"A{i}" for i in range(sensors)])
    readings = {
        "time": times.round(3).repeat(HEARD * targets),
        "sensor": np.tile(names[heard.ravel()], len(times)),
        "value": values.ravel().round(3),
    }
    if targets > 1:
        tags = np.array([f"tag{i}" for i in range(targets)])
        readings["target"] = np.tile(tags.repeat(HEARD), len(times))
    return readings, {"sensor": names, "x": places[:, 0], "y": places[:, 1]}, paths


def array(size, sensors=6):
    """Samples × sensors of one slow signal, and the signal."""
    signal = 20 + 3 * np.sin(np.arange(max(size // sensors, 1)) / 50)
    noise = np.random.default_rng(0).normal(0, np.resize(NOISE, sensors), (len(signal), sensors))
    return (signal[:, None] + noise).round(3), signal
