import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import simnet
from simnet.sweeps import Interval, draw_curves, figure, mean_interval, running

LOSSES = {"network.loss": [0, 0.3]}


@pytest.fixture
def counted(monkeypatch):
    """The seeds of the runs that were really made."""
    seeds, run = [], running.Case.run
    monkeypatch.setattr(running.Case, "run", lambda case, s: seeds.append(s) or run(case, s))
    return seeds


def interrupt_at(stop):
    def progress(share):
        if share >= stop:
            raise KeyboardInterrupt

    return progress


def test_the_table_holds_the_means_and_intervals_of_single_runs(scenario):
    result = simnet.sweep(scenario, 4, LOSSES, overrides={"fusion.rule": "lmse"}, seed=7, workers=1)
    overrides = {"fusion.rule": "lmse", "network.loss": 0.3}
    singles = [simnet.run(scenario, seed=seed, overrides=overrides) for seed in range(7, 11)]
    scores = [single.summary["targets"]["default"] for single in singles]
    squares = [score["rmse"] ** 2 for score in scores]
    last = [
        sum(
            (s.table[k][-1] - np.interp(s.table["time"][-1], s.truth["time"], s.truth[k])) ** 2
            for k in "xy"
        )
        for s in singles
    ]

    row = result.summary["table"][1]
    assert (row["network.loss"], row["target"], row["runs"]) == (0.3, "default", 4)
    assert row["rmse"] ** 2 == pytest.approx(np.mean(squares))
    assert row["rmse_high"] ** 2 == pytest.approx(
        stats.ttest_1samp(squares, 0).confidence_interval().high
    )
    assert row["final_mse"] == pytest.approx(np.mean(last))
    for name in "coverage", "availability":
        assert row[name] == pytest.approx(np.mean([score[name] for score in scores]))
    assert row["bytes"] == pytest.approx(np.mean([s.summary["network"]["bytes"] for s in singles]))
    assert result.runs["seed"].tolist() == [7, 8, 9, 10] * 2


def test_intervals_hold_the_true_mean_95_times_in_100():
    spans = [mean_interval(x) for x in np.random.default_rng(0).normal(10, 1, (2000, 5))]
    assert np.mean([low < 10 < high for _, low, high in spans]) == pytest.approx(0.95, abs=0.015)
    assert mean_interval([0.9, 1, np.nan], most=1) == pytest.approx((0.95, 0.3147, 1), abs=1e-4)
    assert np.isnan(mean_interval([3]).low)


def test_compared_rules_see_the_same_noise_and_losses(scenario):
    lossy = {"network.loss": 0.3, "network.nodes.loss": 0.2}
    first, second = (
        simnet.run(scenario, seed=1, overrides=lossy | {"fusion.rule": rule})
        for rule in ("refined", "ci")
    )
    assert first.residuals.time.tolist() == second.residuals.time.tolist()
    assert first.residuals.residual == pytest.approx(second.residuals.residual, nan_ok=True)


def test_arrays_have_rows_of_their_own():
    result = simnet.sweep("site", 1, overrides={"duration": 5}, workers=1)
    assert result.table["target"].tolist() == ["default", "arrays.temperature", "arrays.dust"]
    assert np.isfinite(result.table["rmse"]).all()
    assert result.summary["table"][0]["rmse_low"] is None


def test_runs_without_an_estimate_are_counted(scenario, tmp_path, capsys):
    result = simnet.sweep(scenario, 2, {"network.loss": [0, 1]}, workers=1, out=tmp_path / "out")
    assert result.table["runs"].tolist() == [2, 2]
    assert result.table["scored_runs"].tolist() == [2, 0]
    assert result.table["availability"][1] == 0
    result.show()
    assert "Some runs gave no estimate" in capsys.readouterr().out

    out = tmp_path / "out"
    assert pl.read_csv(out / "sweep.csv")["rmse"].to_list() == [result.table["rmse"][0], None]
    assert json.loads((out / "sweep.json").read_text()) == result.summary
    assert len(pl.read_csv(out / "runs.csv")) == 4
    assert (out / "sweep.png").read_bytes().startswith(b"\x89PNG")
    assert (out / "sweep.pdf").read_bytes().startswith(b"%PDF")


def test_names_are_plotted_as_they_are(scenario, tmp_path):
    vary = {"description": ["$x^$", "_b"], "fusion.rule": ["lmse", "ewf"]}
    simnet.sweep(scenario, 1, vary, workers=1).plot(tmp_path / "plot", ["final_mse"])
    assert (tmp_path / "plot.pdf").stat().st_size > 1000

    with figure(tmp_path / "plot") as (axes,):
        draw_curves(axes, ["lmse", "ci"], {"_b": [Interval(1, 0, 2)] * 2}, xscale="linear")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["lmse", "ci"]
    assert [text.get_text().strip() for text in axes.figure.legends[0].texts] == ["_b"]


def test_an_infinite_value_keeps_its_name(scenario):
    result = simnet.sweep(scenario, 1, {"fusion.memory": np.array([50, np.inf])}, workers=1)
    assert [row["fusion.memory"] for row in result.summary["table"]] == [50, "inf"]


def test_an_interrupted_sweep_resumes_without_a_folder(scenario, counted):
    with pytest.raises(KeyboardInterrupt):
        simnet.sweep(scenario, 4, workers=1, progress=interrupt_at(0.5))
    resumed = simnet.sweep(scenario, 4, workers=1)
    assert counted == [0, 1, 2, 3]
    assert resumed.summary == simnet.sweep(scenario, 4, workers=1).summary
    assert counted == [0, 1, 2, 3] * 2


def test_a_folder_keeps_runs_for_a_larger_sweep(scenario, tmp_path, counted, monkeypatch):
    monkeypatch.setattr(running.Sweep, "save", lambda *_: None)
    simnet.sweep(scenario, 2, {"network.loss": [0]}, workers=1, out=tmp_path)
    journal = tmp_path / "journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])  # as if killed while it wrote the second
    larger = simnet.sweep(scenario, 3, LOSSES, workers=1, out=tmp_path)
    assert counted == [0, 1, 0, 1, 1, 2, 2]
    assert simnet.sweep(scenario, 3, LOSSES, workers=1, out=tmp_path).summary == larger.summary
    assert len(counted) == 7


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("short.toml", "0.1", "0.2"), ("mine.py", "0.01", "0.02"), ("anchors.csv", "-15", "-25")],
)
def test_a_changed_scenario_is_not_mixed_with_old_runs(
    scenario, tmp_path, monkeypatch, file, old, new
):
    monkeypatch.setattr(running.Sweep, "save", lambda *_: None)
    before = simnet.sweep(scenario, 1, workers=1, out=tmp_path).summary
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    after = simnet.sweep(scenario, 1, workers=1, out=tmp_path).summary
    assert before != after == simnet.sweep(scenario, 1, workers=1).summary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runs": 0}, "runs cannot be 0"),
        ({"workers": -1}, "workers cannot be -1"),
        ({"runs": 10**9}, "at most"),
        ({"vary": {"fusion.rul": ["lmse"]}}, "Did you mean 'fusion.rule'"),
        ({"vary": {"fusion.rule": "lmse"}}, "list of values"),
        ({"vary": {"fusion.rule": []}}, "list of values"),
        ({"vary": {"fusion.rule": ["lmse", "lsme"]}}, "lsme"),
        ({"vary": {"fusion.rule": ["absent.py:Rule"]}}, "no file"),
        ({"vary": {"network.loss": [0, 2]}}, "network.loss cannot be 2"),
        ({"vary": {"seed": [1, 2]}}, "varies the seed itself"),
        ({"scheduler": "nowhere"}, "has no port"),
        ({"scheduler": "tcp://127.0.0.1:1", "workers": 2}, "its own workers"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(scenario, tmp_path, options, message):
    with pytest.raises(simnet.InputError, match=message):
        simnet.sweep(scenario, **{"runs": 2} | options, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
