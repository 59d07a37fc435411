import math

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simnet import InputError
from simnet.sim.scenario.bundle import bundled_scenarios
from simnet.sim.scenario.loading import load_scenario, parse_overrides
from simnet.sim.scenario.schema import Scenario
from simnet.sim.world import make_worlds


def test_four_scenarios_are_bundled():
    assert set(bundled_scenarios()) == {"site", "localization", "tracking", "array"}


@pytest.mark.parametrize("name", bundled_scenarios())
def test_a_scenario_survives_being_sent_to_a_worker(name):
    scenario = load_scenario(name)
    assert msgspec.convert(msgspec.to_builtins(scenario), Scenario) == scenario


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("duraton", 5, "'duraton'. Did you mean 'duration'"),
        ("fusion.rul", "lmse", "Did you mean 'fusion.rule'"),
        ("estimator.count", 2, "Did you mean 'estimators'"),
        ("targets.default.sped", 2, "Did you mean 'targets.default.speed'"),
        ("targets.default.kind", "circel", "Did you mean 'circle'"),
        ("arrays.dust.signal.densty", 1, "Did you mean 'arrays.dust.signal.density'"),
        ("arrays.dusty.rate", 1, "Did you mean 'dust'"),
        ("sensors.faults.0.sizes", 1, "Did you mean 'sensors.faults.0.size'"),
        ("network.links.A0.los", 0.1, "Did you mean 'network.links.A0.loss'"),
        ("network.links.B7.loss", 0.1, "no sensor or node 'B7'"),
        ("fusion.rule", "lsme", "fusion.rule cannot be 'lsme'. Did you mean 'lmse'"),
        ("sensors.noise", -0.1, "sensors.noise cannot be -0.1"),
        ("sensors.noise", [0.1, 0.2], "sensors.noise lists 2 values for 6 sensors"),
        ("sensors.noise", {"A9": 1}, "no sensor 'A9'"),
        ("sensors.noise.6", 1, "sensors.noise is a list of 6"),
        ("sensors.faults.0.sensor", "B1", "sensors.faults.0.sensor: there is no sensor 'B1'"),
        ("sensors.faults.0.size", None, "sensors.faults.0: Missing required key 'size'"),
        ("sensors.faults.1.end", 1, "sensors.faults.1: the end must come after the start"),
        ("sensors.positions", "nowhere.csv", "nowhere.csv"),
        ("sensors.names", ["a"] * 6, "6 different names"),
        ("estimators.split", "fair", "use even, quality, random, sensor"),
        ("estimators.failures", [{"node": 2, "start": 1}], "from 0 to 1"),
        ("duration", math.nan, "finite"),
        ("duration", 1e9, "too large"),
        ("duration.x", 1, "duration is one value"),
        ("targets.default.height", 1, "the anchors have none"),
        ("version", 2, "Upgrade"),
    ],
)
def test_a_mistake_is_named_by_its_key(key, value, message):
    with pytest.raises(InputError, match=message):
        make_worlds(load_scenario("site", overrides={key: value}))


def test_keys_that_would_have_no_effect_are_refused():
    with pytest.raises(InputError, match=r"under \[arrays.NAME\]"):
        load_scenario("array", overrides={"sensors.noise": 2})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "nothing to simulate"),
        (b"seed = 1\nduration = ", "line 2|end of document"),
        ("seed = 1".encode("utf-16"), "Save it as UTF-8"),
        (b"a = " + b"[" * 5000, "cannot be read"),
    ],
    ids=["empty", "syntax", "utf-16", "nesting"],
)
def test_an_unreadable_file_is_named(tmp_path, content, message):
    (path := tmp_path / "own.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"own.toml.*({message})"):
        load_scenario(path)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = bundled_scenarios()["site"].read_text("utf-8")
    (path := tmp_path / "own.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert load_scenario(path) == load_scenario("site")


def test_overrides_are_typed_as_toml_or_as_bare_words():
    typed = [
        "fusion.rule=lmse",
        "sensors.noise.2 = 3",
        "fusion.memory=inf",
        "network.outages=[[1,2]]",
    ]
    scenario = load_scenario("tracking", 7, parse_overrides(typed))
    assert (scenario.seed, scenario.fusion.rule, scenario.fusion.memory) == (7, "lmse", math.inf)
    assert scenario.sensors.noise == [0.05, 0.05, 3.0, 0.1, 0.3, 0.5]
    assert scenario.network.outages == [(1.0, 2.0)]


def test_a_new_kind_sheds_the_keys_of_the_old_one():
    overrides = {"targets.default.density": 2, "targets.default.kind": "random"}
    target = load_scenario("tracking", overrides=overrides).targets["default"]
    assert (target.kind, target.density) == ("random", 2)


def test_overrides_leave_the_callers_dict_alone():
    document = {"arrays": {"a": {"noise": [1, 2]}}}
    load_scenario(document, overrides={"arrays.a.noise.0": 5})
    assert document == {"arrays": {"a": {"noise": [1, 2]}}}


def test_arrays_inherit_the_fusion_keys_that_have_no_unit():
    overrides = {"fusion.lateness": 3, "fusion.noise": 0.1, "arrays.dust.fusion.lateness": 5}
    arrays = load_scenario("site", overrides=overrides).arrays
    assert [array.fusion.lateness for array in arrays.values()] == [3, 5]
    assert arrays["dust"].fusion.noise == {}
    assert load_scenario("array", overrides={"fusion.noise": 2}).arrays["array"].fusion.noise == 2


KEYS = [
    *("duration", "sensors", "sensors.rate", "sensors.positions", "sensors.faults", "targets"),
    *("targets.default", "targets.default.kind", "targets.default.points", "arrays", "arrays.dust"),
    *("arrays.dust.signal", "arrays.dust.noise", "arrays.dust.fusion", "network.links", "zones"),
    *("network.nodes", "fusion", "estimators", "site.walls", "sensors.faults.0", "", "."),
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 3) | st.sampled_from([0.5, math.inf, "", "x"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["kind", "x", "model"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(VALUES)
def test_no_value_is_worse_than_an_input_error(value):
    for key in KEYS:
        try:
            worlds = make_worlds(load_scenario("site", overrides={"duration": 1, key: value}))
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert all(len(world.readings.time) for world in worlds)
