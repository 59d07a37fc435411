"""What must not change the result, and what must always hold of it."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import simnet

seeds, modes = st.integers(0, 1000), st.booleans()
few = settings(max_examples=8)
TRACK = ("x", "y", "std_x", "std_y", "cov_xy", "vx", "vy")


def assert_same(table, other, columns, tolerance):
    assert table["status"].tolist() == other["status"].tolist()
    for name in columns:
        np.testing.assert_allclose(table[name], other[name], rtol=0, atol=tolerance, err_msg=name)


@few
@given(seeds, modes)
def test_shuffling_rows_changes_nothing(site, seed, online):
    readings, anchors, _ = site(seed=seed)
    readings["target"] = np.where(readings["time"] % 1 < 0.5, "a", "b")
    random = np.random.default_rng(seed)
    rows, places = random.permutation(1200), random.permutation(6)
    result = simnet.locate(readings, anchors, online=online)
    shuffled = simnet.locate(
        {name: column[rows] for name, column in readings.items()},
        {name: column[places] for name, column in anchors.items()},
        online=online,
    )
    assert_same(result.table, shuffled.table, ("time", *TRACK), 1e-6)
    assert result.summary["readings"] == shuffled.summary["readings"]


@few
@given(seeds, modes, st.permutations(["007", "7", "Küche", "=1+1", "a/#", "Z"]))
def test_renaming_sensors_changes_nothing(site, array, seed, online, names):
    readings, anchors, _ = site(seed=seed)
    track = simnet.locate(readings, anchors, online=online).table
    renamed = readings | {"sensor": names * 200}, anchors | {"sensor": names}
    assert_same(track, simnet.locate(*renamed, online=online).table, TRACK, 1e-4)

    values, _ = array(seed=seed)
    wide = {"time": np.arange(len(values)), **dict(zip(names, values.T, strict=False))}
    fused = (simnet.fuse(source, online).table for source in (values, wide))
    assert_same(*fused, ("value", "std"), 1e-4)


@few
@given(seeds, modes, st.sampled_from([-1000.0, 0.037, 86_400.25, 1.7e9]))
def test_shifting_the_clock_changes_only_the_times(site, seed, online, shift):
    readings, anchors, truth = site(seed=seed)
    track = simnet.locate(readings, anchors, online=online).table
    shifted = simnet.locate(readings | {"time": readings["time"] + shift}, anchors, online=online)
    assert shifted.table["time"].tolist() == (truth["time"] + shift).tolist()
    assert_same(track, shifted.table, TRACK, 1e-3)


@few
@given(seeds, modes, st.floats(0, 6.28), st.sampled_from([(0, 0), (-40, 7), (500_000, 5_000_000)]))
def test_moving_and_rotating_the_anchors_changes_only_the_frame(site, seed, online, angle, shift):
    readings, anchors, _ = site(seed=seed)

    def moved(table):
        place = (table["x"] + 1j * table["y"]) * np.exp(1j * angle) + complex(*shift)
        return table | {"x": place.real, "y": place.imag}

    track = simnet.locate(readings, anchors, online=online).table
    other = simnet.locate(readings, moved(anchors), online=online).table
    assert_same(moved(track), other, "xy", 1e-3)
    spread = [np.hypot(table["std_x"], table["std_y"]) for table in (track, other)]
    np.testing.assert_allclose(*spread, rtol=0.01)


@few
@given(seeds, modes, st.sampled_from([1e-6, 1.8, 1e6]))
def test_an_array_scales_with_its_unit(array, seed, online, scale):
    values, _ = array(seed=seed)
    fused, scaled = simnet.fuse(values, online), simnet.fuse(values * scale, online)
    for name in ("value", "std"):
        np.testing.assert_allclose(scaled.table[name] / scale, fused.table[name], rtol=1e-5)
    weights = [[s["weight"] for s in r.summary["sensors"].values()] for r in (fused, scaled)]
    np.testing.assert_allclose(*weights, atol=1e-5)


def spoil(readings, seed, kept):
    """Some of the readings, with gaps, spikes, repeats and junk."""
    random = np.random.default_rng(seed)
    rows = random.integers(0, len(readings["time"]), kept)
    spoilt = {name: column[rows] for name, column in readings.items()}
    spoilt["value"][3::17] += random.normal(0, 30, len(spoilt["value"][3::17]))
    spoilt["value"][5::11] = np.nan
    return spoilt


@given(seeds, modes, st.integers(1, 1500))
def test_a_spoilt_track_has_sound_covariances_and_counts_that_add_up(site, seed, online, kept):
    readings, anchors, _ = site(seed=seed)
    readings = spoil(readings, seed, kept)
    result = simnet.locate(readings, anchors, online=online, unit="m")
    track, (received, *fates) = result.table, result.summary["readings"].values()
    assert received == sum(fates) == kept
    assert set(track["time"]) == set(readings["time"][np.isfinite(readings["value"])])
    assert np.isfinite([track["x"], track["y"]]).all()
    assert (np.abs(track["cov_xy"]) < track["std_x"] * track["std_y"]).all()


@given(seeds, modes, st.integers(1, 1500))
def test_a_spoilt_array_has_positive_errors_and_counts_that_add_up(array, seed, online, kept):
    values, _ = array(seed=seed)
    time, sensor = np.indices(values.shape).reshape(2, -1)
    result = simnet.fuse(
        spoil({"time": time, "sensor": sensor, "value": values.ravel()}, seed, kept), online
    )
    received, *fates = result.summary["readings"].values()
    assert received == sum(fates) == kept
    assert np.isfinite(result.table["value"]).all()
    assert not (result.table["std"] <= 0).any()
