import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simnet import InputError
from simnet.sim.scenario.loading import load_scenario
from simnet.sim.world import make_world
from simnet.sim.world.traffic import Traffic
from simnet.topics import decode_reading

RANGES = [11.0454, 9.2195, 19.7231, 10.1980, 8.5440, 7.2801]  # of the default anchors, from (2, 3)
STILL = {"kind": "still", "position": [2, 3]}


def site(target=STILL, duration=100, tables=None, **sensors):
    document = {"duration": duration, "sensors": sensors, "targets": {"default": target}}
    return make_world(load_scenario(document | (tables or {})))


def array(duration=1000, **keys):
    keys = {"count": 2, "signal": {"kind": "constant"}} | keys
    return make_world(load_scenario({"duration": duration, "arrays": {"a": keys}}))


def series(world, sensor=0):
    own = world.readings.sensor == sensor
    return world.readings.time[own], world.readings.value[own]


def faulty(**fault):
    """The times of S0, and what a fault from 100 s to 600 s adds to its readings."""
    time, value = series(
        array(noise=1, faults=[{"sensor": "S0", "start": 100, "end": 600} | fault])
    )
    change, during = value - series(array(noise=1))[1], (time >= 100) & (time < 600)
    assert not change[~during].any()
    return time[during], change[during], value[during]


def test_ranges_have_their_gain_and_offset():
    world = site(noise=0, gain=1.5, offset={"A1": 2})
    assert_allclose(
        world.readings.value[:6], 1.5 * np.array(RANGES) + [0, 2, 0, 0, 0, 0], atol=1e-4
    )


def test_localization_is_the_papers_model():
    world = make_world(load_scenario("localization"))
    values = world.readings.value.reshape(1000, 6)
    expected = -20 * np.log(((world.anchors.positions - 3.5) ** 2).sum(axis=1))
    spread = np.array([5, 5, 5, 20, 20, 20])
    assert np.all(np.abs(values.mean(axis=0) - expected) < 4 * spread / 1000**0.5)
    assert_allclose(values.std(axis=0), spread, rtol=0.1)


def test_each_sensor_has_a_stream_of_its_own():
    changes = {"sensors.rate": {"*": 50, "A1": 7}, "estimators.count": 5, "network.loss": 0.5}
    usual, changed, reseeded = (
        series(make_world(load_scenario("tracking", seed, overrides)))[1]
        for seed, overrides in [(1, {}), (1, changes), (2, {})]
    )
    assert_array_equal(usual, changed)
    assert not np.any(usual == reseeded)


def test_noise_persists_and_keeps_its_size():
    value = series(array(duration=5000, noise=2, persistence=0.8))[1]
    correlations = [np.corrcoef(value[lag:], value[:-lag])[0, 1] for lag in (1, 5)]
    assert_allclose([value.std(), *correlations], [2, 0.8, 0.8**5], atol=0.05)


def test_rounding_is_part_of_the_true_noise():
    world = array(noise=0.3, resolution=0.5)
    assert not np.any(world.readings.value % 0.5)
    assert_allclose(world.readings.value.var(), world.sensed.variance[0], rtol=0.03)


def test_spikes():
    _, change, _ = faulty(kind="spikes", size=10, share=0.1)
    sizes = np.abs(change[change != 0])
    assert_allclose([len(sizes) / len(change), np.mean(change > 0)], [0.1, 0.05], atol=0.015)
    assert 5 <= sizes.min() < sizes.max() <= 15


@pytest.mark.parametrize(("model", "way"), [("range", 1), ("rssi", -1)])
def test_a_blocked_link_runs_long_or_weak(model, way):
    fault = {"sensor": "A0", "kind": "blocked", "size": 2}
    excess = way * (series(site(model=model, faults=[fault]))[1] - series(site(model=model))[1])
    assert excess.min() >= 1
    assert excess.mean() == pytest.approx(2, rel=0.05)


def test_drift():
    time, change, _ = faulty(kind="drift", rate=0.01)
    assert_allclose(change, 0.01 * (time - 100), atol=1e-12)


def test_sticking():
    assert set(faulty(kind="stuck")[2]) == {series(array(noise=1))[1][999]}


def test_growing_noisier():
    time, change, value = faulty(kind="noisy", factor=9, ramp=100)
    assert_allclose((value / (value - change))[np.isin(time, [100, 150, 200, 500])], [1, 3, 9, 9])


def test_dropping_out():
    time, _ = series(array(faults=[{"sensor": "S0", "kind": "dropout", "start": 10, "end": 990}]))
    assert_allclose(time, np.r_[0:100, 9900:10000] / 10)


def test_twins_share_their_noise():
    world = array(noise=[1, 3], faults=[{"sensor": "S1", "kind": "twin", "of": "S0"}])
    first, second = series(world, 0)[1], series(world, 1)[1]
    assert_allclose([np.corrcoef(first, second)[0, 1], second.std() / 3], [0.9, 1], atol=0.02)


def test_a_skewed_clock_changes_the_stamp_and_not_the_sending():
    world = array(faults=[{"sensor": "S0", "kind": "clock", "offset": 5, "rate": 0.01}])
    sent = [(time, decode_reading(load).time) for time, i, _, load in Traffic(world) if i == 0]
    assert_allclose(sent[-1], (999.9, 5 + 999.9 * 1.01))


def test_walls_block_or_lengthen_and_the_reach_cuts():
    walls = [{"start": [5, -1], "end": [5, 3]}, {"start": [-1, 8], "end": [3, 8], "excess": 0.5}]
    world = site(noise=0, duration=0.1, tables={"site": {"walls": walls, "reach": 15}})
    assert world.readings.sensor.tolist() == [0, 1, 3, 5]
    assert_allclose(world.readings.value, [*RANGES[:2], RANGES[3], RANGES[5] + 0.5], atol=1e-4)


def test_waypoints_pause_turn_and_come_round():
    target = {"kind": "waypoints", "points": [[0, 0], [4, 0], [4, 3]], "pause": [1, 2, 0]}
    truth = site(target).truth
    at = np.searchsorted(truth["time"], [0.5, 3, 6, 8, 12.5, 18])
    expected = [[0, 0], [2, 0], [4, 0], [4, 1], [2, 1.5], [2, 0]]
    assert_allclose(np.c_[truth["x"], truth["y"]][at], expected, atol=1e-9)


def test_a_circle_has_its_speed():
    truth = site({"kind": "circle", "radius": 3, "speed": 2, "centre": [1, 1]}).truth
    assert_allclose(np.hypot(truth["x"] - 1, truth["y"] - 1), 3)
    assert_allclose(np.hypot(np.diff(truth["x"]), np.diff(truth["y"])), 0.2, rtol=1e-3)


def test_random_motion_is_white_acceleration():
    world = site({"kind": "random", "density": 2, "bounce": False}, duration=10_000, rate=2)
    assert np.diff(world.scene.states, n=2, axis=0).var() == pytest.approx(2 / 3 * 2 / 8, rel=0.03)


def test_many_targets_bounce_within_the_anchors_in_three_dimensions():
    corners = [[0, 0, 0], [9, 0, 3], [9, 9, 0], [0, 9, 3]]
    world = site({"kind": "random", "count": 3}, positions=corners, per_anchor=2)
    assert world.readings.targets == ("default-0", "default-1", "default-2")
    assert world.anchors.names[:3] == ("A0-0", "A0-1", "A1-0")
    assert_allclose(world.scene.states.min(axis=(0, 1)), 0, atol=0.1)
    assert_allclose(world.scene.states.max(axis=(0, 1)), [9, 9, 3], atol=0.1)


@pytest.mark.parametrize(
    ("signal", "lag_one"),
    [({"kind": "smooth"}, 1), ({"kind": "steps", "period": 0.4}, 0.75), ({"kind": "white"}, 0)],
)
def test_signals_have_their_level_spread_and_smoothness(signal, lag_one):
    value = array(signal=signal | {"level": 5, "spread": 2}).truth["value"]
    measured = value.mean(), value.std(), np.corrcoef(value[1:], value[:-1])[0, 1]
    assert_allclose(measured, [5, 2, lag_one], atol=0.1)


def test_a_random_walk_has_its_density():
    value = array(signal={"kind": "walk", "density": 3}).truth["value"]
    assert np.diff(value).var() == pytest.approx(0.3, rel=0.05)


def test_files_are_found_beside_the_scenario(tmp_path):
    (tmp_path / "anchors.csv").write_text("sensor,x,y\nhall,0,0\ndoor,0,3\n")
    (tmp_path / "own.py").write_text(
        "import numpy as np\ndef line(times, rng, speed): return np.c_[speed * times, 0 * times]"
    )
    (path := tmp_path / "own.toml").write_text(
        '[sensors]\npositions = "anchors.csv"\nnoise = 0\n'
        '[targets.cart]\nkind = "own.py:line"\nspeed = 2'
    )
    readings = make_world(load_scenario(path)).readings
    assert readings.sensors == ("hall", "door")
    assert_allclose(readings.value[readings.time == 2], [4, 5])
    with pytest.raises(InputError, match="'sped'"):
        make_world(load_scenario(path, overrides={"targets.cart.sped": 1}))


@pytest.mark.parametrize("batch", [1, 7])
def test_messages_carry_every_reading_once_and_never_early(batch):
    target, rates = {"kind": "circle", "count": 2}, [10, 3, 5, 1, 2, 4]
    world = site(target, duration=10, batch=batch, rate=rates, timing="staggered")
    carried, sent, numbers = [], [], {}
    for time, sensor, seq, payload in Traffic(world):
        message = decode_reading(payload)
        pairs = list(zip(np.atleast_1d(message.time), np.atleast_1d(message.value), strict=True))
        assert len(pairs) <= batch and pairs[-1][0] == time
        carried += [(sensor, message.target, *pair) for pair in pairs]
        sent.append(time)
        numbers.setdefault(sensor, []).append(seq)
    r = world.readings
    made = zip(r.sensor, np.take(r.targets, r.target), r.time, r.value, strict=True)
    assert sorted(carried) == sorted(made)
    assert sent == sorted(sent)
    assert all(own == list(range(len(own))) for own in numbers.values())
