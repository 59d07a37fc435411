import numpy as np
import pytest

from simnet.scoring import Scorer, score


def test_the_error_is_horizontal_against_the_interpolated_truth_within_its_span():
    truth = {"time": np.array([2.0, 0]), "x": np.array([2.0, 0]), "y": np.zeros(2), "z": np.ones(2)}
    track = {"time": np.array([-1.0, 1, 2]), "x": np.array([9.0, 4, 2]), "y": np.array([9.0, 4, 0])}
    assert score(track, truth) == {"default": {"rmse": np.sqrt(25 / 2), "scored_rows": 2}}
    np.testing.assert_equal(Scorer(truth).errors(track), [[np.nan, np.nan], [3, 4], [0, 0]])


def test_each_target_meets_its_own_truth():
    time, names = np.array(["2024-01-01"] * 3, "M8[us]"), np.array(["a", "b", "c"], object)
    truth = {"time": time[:2], "target": names[:2], "value": np.array([1.0, 2])}
    scores = score({"time": time, "target": names[::-1], "value": np.full(3, 5.0)}, truth)
    assert {name: row["rmse"] for name, row in scores.items()} == {"a": 4, "b": 3}


def test_an_honest_covariance_covers_95_percent():
    size = 40_000
    x, y = np.random.default_rng(0).multivariate_normal([0, 0], [[4, 1.8], [1.8, 1]], size).T
    time, one = np.arange(size) * 1.0, np.ones(size)
    track = {"time": time, "x": x, "y": y, "std_x": 2 * one, "std_y": one, "cov_xy": 1.8 * one}
    flat = score(track, {"time": time, "x": 0 * one, "y": 0 * one})["default"]
    line = score({"time": time, "value": x, "std": 2 * one}, {"time": time, "value": 0 * one})
    assert [flat["coverage"], line["default"]["coverage"]] == pytest.approx([0.95, 0.95], abs=0.004)
    assert flat["rms_std"] == pytest.approx(flat["rmse"], rel=0.02)
