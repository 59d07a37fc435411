"""The experiments' cells against independent answers, and each script from end to end."""

import runpy
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import simnet
from simnet.sweeps import mean_interval, workers

SCENARIOS = Path(__file__).parents[2] / "scenarios"
BOUND = 0.005016


@cache
def script(name):
    return SimpleNamespace(**runpy.run_path(str(SCENARIOS / f"{name}.py")))


def agrees(found, expected, relative_error=0.0):
    """Within 3.5 standard errors, of the figure found and the one expected."""
    error = np.hypot((found.high - found.mean) / 2, relative_error * expected)
    return abs(found.mean - expected) < 3.5 * error


@pytest.mark.parametrize("size", [5, 20, 1000])
def test_gamma_equal_weights_have_their_closed_form(size):
    k, partials = 2 * size, 1000 // size  # a partial's estimate is inverse-Gamma
    bias, variance = 5 / (k - 1), 25 * k**2 / ((k - 1) ** 2 * (k - 2))
    errors = script("gamma_fusion").errors("improper", 1000, size, 1000)["ewf"]
    assert agrees(mean_interval(errors**2), bias**2 + variance / partials)


@pytest.mark.parametrize(
    ("size", "published"), [(5, (0.3086, 0.2058, 0.0027)), (10, (0.0695, 0.0566, 0.0003))]
)
def test_gamma_matches_the_published_table(size, published):
    errors = script("gamma_fusion").errors("improper", 10**5, size, 20)
    for own, expected in zip(errors.values(), published, strict=True):
        assert agrees(mean_interval(own**2), expected, 0.005)


@pytest.mark.parametrize(
    ("split", "size", "runs", "exact"),
    [
        ("even", 6, 6, (0.055, 0.027, 0.0058, 0.0067)),
        ("quality", 6, 6, (0.42, 0.31, 0.28, 0.33)),
        ("quality", 60, 30, (0.088, 0.019, 0.015, 0.0079)),
        ("random", 60, 30, (0.0062, 0.0058, 0.0059, 0.0055)),
    ],
)
def test_localization_rules_match_exact_posteriors(split, size, runs, exact):
    *linear, _ = script("localization_splits").squared_errors(6000, split, size, runs).values()
    for found, expected in zip(linear, exact, strict=True):
        assert agrees(found, expected, 0.1)


def test_refined_is_near_the_bound_whatever_the_split():
    squared_errors = script("localization_splits").squared_errors
    assert squared_errors(6000, "even", "N", 200)["refined"].mean < 1.25 * BOUND
    central = squared_errors(6000, "even", "N", 2)["refined"].mean
    for split in "even", "quality", "random":
        found = squared_errors(6000, split, 6, 2)["refined"].mean
        assert found == pytest.approx(central)


def test_blind_weights_beat_gmse_where_it_collapses():
    found = script("blind_weighting").efficiencies(6, 3, 100, 100, 100)
    assert found["naive"].mean == pytest.approx(36 / (3.03 * 303))
    assert found["GMSE"].mean == pytest.approx(0.33, abs=0.02)
    assert 0.95 < found["default"].mean < found["super oracle"].mean < 1


def test_the_weight_of_a_degrading_sensor_falls_and_returns():
    experiment = script("degrading_sensor")
    (before, _), _, (during, error), _, (after, _) = experiment.follow(experiment.LEARNED, 0)
    assert during < 0.02
    assert min(before, after) > 0.3
    assert error < experiment.follow(experiment.FIXED, 0)[2][1]


def test_the_example_rule_gains_from_its_memory():
    rules = ["lmse", f"{SCENARIOS / 'custom_rule.py'}:Remember"]
    overrides = {"duration": 10, "sensors.rate": 10, "sensors.noise": 0.5, "network.loss": 0.2}
    table = simnet.sweep(
        "tracking", 2, {"fusion.rule": rules}, overrides=overrides, workers=1
    ).table
    assert table["rmse"][1] < 0.8 * table["rmse"][0]


@pytest.mark.parametrize(
    ("name", "options", "plot"),
    [
        ("gamma_fusion", {"largest": 1000, "budget": 20}, "gamma_fusion"),
        ("localization_splits", {"largest": 6000, "budget": 200}, "localization_splits"),
        ("blind_weighting", {"runs": 2}, "blind_weighting"),
        ("degrading_sensor", {"runs": 1}, "degrading_sensor"),
        ("custom_rule", {"runs": 1}, "custom_rule/sweep"),
    ],
)
def test_a_script_prints_tables_and_saves_figures(
    name, options, plot, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(workers.loky, "cpu_count", lambda: 1)
    script(name).main(out=tmp_path, **options)
    assert "| ---" in capsys.readouterr().out
    assert min((tmp_path / f"{plot}.{kind}").stat().st_size for kind in ("png", "pdf")) > 5000
