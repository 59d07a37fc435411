import numpy as np
import pytest

HALL = np.array([(1, -8), (8, 10), (-15, -7), (-8, 1), (10, 0), (0, 10)], float)


def _site(places=HALL, centre=(2, 3), radius=3.0, noise=0.1, epochs=200, seed=0):
    """Readings, anchors and truth of a target that circles once in 20 s."""
    places, time = np.asarray(places, float), np.arange(epochs) / 10
    path = centre + radius * np.c_[np.cos(time * np.pi / 10), np.sin(time * np.pi / 10)]
    ranges = np.linalg.norm(path[:, None] - places, axis=2)
    ranges += np.random.default_rng(seed).normal(0, noise, ranges.shape)
    names = np.array([f"A{i}" for i in range(len(places))])
    return (
        {
            "time": time.repeat(len(names)),
            "sensor": np.tile(names, epochs),
            "value": ranges.ravel(),
        },
        {"sensor": names, "x": places[:, 0], "y": places[:, 1]},
        {"time": time, "x": path[:, 0], "y": path[:, 1]},
    )


def _array(samples=300, seed=0):
    """Four sensors of one slow signal, one column each, and the signal."""
    signal = 20 + 3 * np.sin(np.arange(samples) / 30)
    noise = np.random.default_rng(seed).normal(0, [0.1, 0.2, 0.3, 1.0], (samples, 4))
    return signal[:, None] + noise, signal


@pytest.fixture(scope="session")
def site():
    return _site


@pytest.fixture(scope="session")
def array():
    return _array
