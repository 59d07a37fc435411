"""Real sensors with ground truth, under one set of defaults."""

import numpy as np
import pytest

import simnet
from simnet.scoring import Scorer
from simnet.tables import read_truth

# The options, and the largest RMSE for the whole file and online.
LIMITS = {
    "uwb_cuhk_moving": ({"height": 0.97}, 0.080, 0.10),
    "uwb_cuhk_static": ({"height": 0.96}, 0.095, 0.13),
    "uwb_labyrinth": ({}, 0.097, 0.13),
    "uwb_hanyang": ({"height": 1.0}, 0.27, 0.33),
    "rssi_ble_track": ({"model": "rssi", "height": 1.82}, 1.70, 2.24),
    "array_heart_rate": ({}, 3.8, 4.2),
    "array_pm25_chamber": ({}, 10.19, 10.5),
}


def error_and_std(folder, **options):
    files = [path for path in (folder / "readings.csv", folder / "anchors.csv") if path.exists()]
    table = (simnet.locate if len(files) == 2 else simnet.fuse)(*files, **options).table
    errors = Scorer(read_truth(folder / "truth.csv")).errors(table)
    variances = sum(table[key] ** 2 for key in ("std", "std_x", "std_y") if key in table)
    return np.sqrt(np.nanmean(np.sum(errors**2, axis=1))), np.sqrt(np.nanmean(variances))


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("name", LIMITS)
def test_the_error_is_low_and_the_std_is_near_it(recordings, name, online):
    options, *limits = LIMITS[name]
    error, std = error_and_std(recordings / name, online=online, **options)
    assert error < limits[online]
    assert 0.4 < error / std < 2.5


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("name", [name for name in LIMITS if "height" in LIMITS[name][0]])
def test_an_unknown_height_costs_little(recordings, name, online):
    options, *limits = LIMITS[name]
    error, _ = error_and_std(recordings / name, online=online, **(options | {"height": None}))
    assert error < 1.25 * limits[online]
