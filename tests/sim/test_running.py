import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import simnet

BOUND = 0.005016  # on the MSE in `localization`
ROUGH = {"latency": 0.05, "jitter": 0.2, "loss": 0.2, "duplicate": 0.1, "outages": [[4, 7]]}


def short(name="site", **overrides):
    """Twenty seconds of a scenario. A double underscore in a keyword stands for a dot."""
    changes = {key.replace("__", "."): value for key, value in overrides.items()}
    return simnet.run(name, 1, {"duration": 20} | changes)


def scores(result):
    return result.summary["targets"]["default"]


def test_localization_reaches_the_bound_without_being_told_the_noise():
    tables = [simnet.run("localization", seed).table for seed in range(400)]
    errors = [(table["x"][-1] - 3.5) ** 2 + (table["y"][-1] - 3.5) ** 2 for table in tables]
    assert 0.7 * BOUND < np.mean(errors) < 1.25 * BOUND


@pytest.mark.parametrize("split", ["even", "quality", "random"])
def test_each_partial_holds_its_share_and_refined_does_not_care(split, tmp_path):
    (tmp_path / "spy.py").write_text(
        "import json\n"
        "def spy(shares):\n"
        "    rows = [share.summaries for share in shares]\n"
        "    held = [{r.sensors[s]: n for s, n in zip(r.sensor, r.count)} for r in rows]\n"
        "    open(__file__ + '.json', 'w').write(json.dumps(held))\n"
    )
    dealt = {"estimators.count": 50, "estimators.split": split}
    simnet.run("localization", 3, dealt | {"fusion.rule": f"{tmp_path}/spy.py:spy"})
    held = json.loads((tmp_path / "spy.py.json").read_text())
    assert [sum(counts.values()) for counts in held] == [120] * 50
    kinds = {tuple(counts.items()) for counts in held}
    if split == "random":
        assert len(kinds) == 50
    else:
        groups = ["012345"] if split == "even" else ["012", "345"]
        assert kinds == {tuple((f"A{i}", 120 / len(each)) for i in each) for each in groups}

    whole = simnet.run("localization", 3, {"estimators.count": 1})
    parts = simnet.run("localization", 3, dealt | {"estimators.count": 1000})
    assert parts.summary["readings"]["used"] == 6000
    assert_allclose(*([each.table[k][-1] for k in "xy"] for each in (parts, whole)), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "overrides"),
    [("site", {}), ("site", {"sensors__batch": 7}), ("array", {"estimators__count": 3})],
)
def test_with_qos_1_and_patience_a_rough_network_changes_no_estimate(name, overrides):
    perfect, rough = (
        short(name, network={"qos": 1, **link, "nodes": link}, fusion__lateness=15, **overrides)
        for link in ({}, ROUGH)
    )
    for expected, got in zip(*([r, *r.arrays.values()] for r in (perfect, rough)), strict=True):
        for column, values in expected.table.items():
            assert_array_equal(got.table[column], values)
        assert got.summary["sensors"] == expected.summary["sensors"]
        assert got.summary["readings"]["late"] == 0 < got.summary["readings"]["duplicate"]


def test_without_patience_stragglers_are_counted_as_late():
    summary = short("tracking", network={"jitter": 0.3}).summary
    assert summary["readings"]["late"] > 0
    assert summary["readings"]["received"] == summary["network"]["readings_sent"] == 6000


def test_the_sensors_losses_do_not_depend_on_the_nodes():
    results = [
        short("tracking", network__loss=0.3, **nodes)
        for nodes in ({}, {"estimators__count": 4}, {"fusion__rule": "ci"})
    ]
    dropped = results[0].summary["network"]["dropped"]
    assert dropped == pytest.approx(1800, abs=150)
    assert {result.summary["readings"]["received"] for result in results} == {6000 - dropped}


def test_a_simulation_gives_the_track_of_its_readings_as_a_file():
    result = simnet.run("tracking", overrides={"estimators.count": 2})
    located = simnet.locate(result.readings, result.anchors, online=True)
    assert result.summary["readings"]["received"] == 36_000
    assert_allclose(result.table["x"], located.table["x"], atol=1e-9)
    assert scores(result)["bound"] < scores(result)["rmse"] < scores(result)["rmse_equal_weights"]


@pytest.mark.parametrize(
    "failure", [{"start": 5}, {"start": 5, "end": 5.5}, {"start": 5, "end": 12}]
)
def test_a_dead_estimator_does_not_stall_the_fusion_node(failure):
    estimators = {"count": 2, "split": "sensor", "failures": [{"node": 1} | failure]}
    result = short("tracking", estimators=estimators, stale_after=3)
    assert scores(result)["availability"] == 1
    heard = 3 * 50 * (20 + 20 - (failure.get("end", 20) - 5))
    assert heard - 3 * 50 <= result.summary["readings"]["received"] <= heard


def test_an_outage_hides_in_the_rows_and_shows_on_the_clock():
    usual, cut = (short("tracking", stale_after=1, network__outages=gap) for gap in ([], [[5, 15]]))
    assert scores(usual)["availability"] == 1
    assert scores(cut)["availability"] == pytest.approx(0.5, abs=0.05)
    assert scores(cut)["rmse"] < 0.1 < 3 < scores(cut)["rmse_all_times"]


def test_batching_saves_bytes_and_costs_time():
    single, batched = (short("tracking", sensors__batch=size, tick=0.1) for size in (1, 100))
    assert_array_equal(single.table["x"], batched.table["x"])
    one, hundred = (r.summary["network"]["topics"]["readings"] for r in (single, batched))
    assert (one["messages"], hundred["messages"]) == (6000, 60)
    assert hundred["bytes"] < one["bytes"] / 2
    assert scores(batched)["rmse_all_times"] > 2 * scores(single)["rmse_all_times"]


def test_one_link_can_differ_and_a_network_that_carries_nothing_is_a_result():
    result = short("tracking", network={"loss": 1, "links": {"A[0-3]": {"loss": 0}}})
    assert result.summary["readings"]["received"] == 4000
    silent = short("tracking", network__loss=1)
    assert (len(silent.table["x"]), scores(silent)["availability"]) == (0, 0)


def test_one_link_can_have_both_outages_and_bursts():
    link = {"outages": [[0, 10]], "burst_every": 1, "burst_length": 1e-9}
    assert short("tracking", network__links__A0=link).summary["readings"]["received"] == 5500


def test_several_targets_in_three_dimensions_with_zones():
    corners = [[0, 0, 0], [9, 0, 3], [9, 9, 0], [0, 9, 3], [4, 4, 6], [4, -3, 5]]
    still = {"kind": "still", "position": [2, 2, 1]}
    circle = {"kind": "circle", "centre": [6, 6], "radius": 1, "height": 2, "count": 2}
    desk = {"polygon": [[0, 0], [4, 0], [4, 4], [0, 4]]}
    result = short(
        "tracking", sensors__positions=corners, targets={"a": still, "b": circle}, zones__desk=desk
    )
    assert all(target["rmse"] < 0.15 for target in result.summary["targets"].values())
    assert_allclose(result.table["z"][-3:], [1, 2, 2], atol=0.3)
    assert result.table["zone"][-3:].tolist() == ["desk", "", ""]


def test_a_users_sensor_model_serves_the_world_and_the_nodes(tmp_path):
    (tmp_path / "own.py").write_text(
        "from nodes import SensorModel\n"
        "def squared(x, y, z): return x * x + y * y + z * z, 2 * x, 2 * y, 2 * z\n"
        "SQUARED = SensorModel(squared, noise=1.0)\n"
    )
    result = short("tracking", sensors__model=f"{tmp_path}/own.py:SQUARED", sensors__noise=1)
    assert result.readings["value"][0] == pytest.approx(4**2 + 9**2, abs=5)
    assert scores(result)["rmse"] < 0.05


def test_a_seed_repeats_and_another_differs():
    first, again, other = (simnet.run("site", seed, {"duration": 10}) for seed in (1, 1, 2))
    assert json.dumps(first.summary, allow_nan=False) == json.dumps(again.summary)
    assert scores(first) != scores(other)


def test_a_day_of_slow_sensors_does_not_wake_the_nodes_twice_a_second():
    result = simnet.run({"duration": 86_400, "arrays": {"room": {"rate": 1 / 60}}})
    assert result.summary["tick"] == pytest.approx(600)
    assert (result.summary["readings"]["received"], scores(result)["availability"]) == (8640, 1)


def test_a_tick_that_would_never_finish_is_refused():
    with pytest.raises(simnet.InputError, match="longer tick"):
        short(tick=1e-9)
