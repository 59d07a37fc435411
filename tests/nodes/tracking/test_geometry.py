"""What the anchors' layout can and cannot tell."""

import numpy as np
import pytest

from tests.nodes.tracking.scenes import (
    ANCHORS,
    NOISE,
    TARGET,
    circle,
    clock,
    distances,
    locate,
    positions,
    rms,
    spread,
    still,
)

pytestmark = pytest.mark.parametrize("online", [False, True])


@pytest.mark.parametrize("epochs", [1, 2, 40])
def test_exact_ranges_give_the_exact_position(online, epochs):
    time = clock(epochs)
    result = locate(time, distances(still(time)).round(4), online=online)
    assert positions(result) == pytest.approx(still(time), abs=1e-3)
    assert set(result.table["status"]) == {"ok"}
    assert result.summary["readings"]["used"] == 6 * epochs


@pytest.mark.parametrize("epochs", [1, 50])
def test_anchors_in_a_line_leave_a_mirror_image(online, epochs):
    ranges = np.tile([5, 4.4721, 8.0623], (epochs, 1))
    result = locate(clock(epochs), ranges, [(0, 0), (5, 0), (10, 0)], online=online)
    assert np.abs(positions(result)) == pytest.approx(np.tile([3, 4], (epochs, 1)), abs=0.01)
    assert set(result.table["status"]) == {"ambiguous"}
    assert result.table["std_y"].min() > 2


@pytest.mark.parametrize("moving", [False, True])
def test_a_target_under_a_flat_ceiling_is_placed_below_it(online, moving):
    time = clock(400 if moving else 1)
    path = np.c_[circle(time) if moving else still(time), np.ones(len(time))]
    anchors = np.c_[ANCHORS, np.full(6, 3.0)]
    ranges = (
        distances(path, anchors)
        + moving * np.random.default_rng(0).normal(0, 0.05, (400, 6))[: len(time)]
    )
    free = locate(time, ranges, anchors, online=online)
    assert rms(positions(free) - path[:, :2]) < (0.08 if moving else 0.01)
    assert np.all(free.table["z"] <= 3.0)
    assert np.median(free.table["std_z"]) > 0.5
    settled = locate(time, ranges, anchors, online=online, height=1.0)
    assert rms(positions(settled) - path[:, :2]) < (0.05 if moving else 0.001)
    assert set(settled.table["status"]) == {"ok"}


@pytest.mark.parametrize("heard", [1, 2])
@pytest.mark.parametrize("epochs", [1, 200])
def test_too_few_anchors_say_how_little_is_known(online, heard, epochs):
    time = clock(epochs)
    ranges = distances(still(time)) + np.random.default_rng(1).normal(0, 0.05, (epochs, 6))
    result = locate(time, ranges[:, :heard], online=online)
    errors = np.linalg.norm(positions(result) - TARGET, axis=1)
    assert "ok" not in set(result.table["status"])
    assert np.all(spread(result) > np.maximum(errors / 3, 1.0))


def test_map_coordinates_change_only_the_frame(online):
    time, shift = clock(300), np.array([500_000, 5_000_000])
    ranges = distances(circle(time)) + np.random.default_rng(2).normal(size=(300, 6)) * NOISE + 0.2
    local, far = (locate(time, ranges, ANCHORS + by, online=online) for by in (0, shift))
    assert positions(far) - shift == pytest.approx(positions(local), abs=1e-3)


def test_anchors_at_several_heights_give_the_height(online):
    time = clock(400)
    path = np.c_[circle(time), 2 + np.sin(time / 4)]
    anchors = np.c_[ANCHORS, [0, 8, 7, 0.5, 1, 9]]
    ranges = distances(path, anchors) + np.random.default_rng(3).normal(0, 0.05, (400, 6))
    result = locate(time, ranges, anchors, online=online)
    assert rms((result.table["z"] - path[:, 2])[80:]) < 0.08
    assert np.mean(result.table["status"] == "ok") > 0.9


@pytest.mark.parametrize("place", [(0, -4), (4, 0), (-3, 3), (3, -3)])
def test_a_guess_from_the_first_two_anchors_is_not_ok(online, place):
    time, anchors = clock(12), ANCHORS / 8
    ranges = distances(np.array([place]), anchors) + np.random.default_rng(0).normal(
        0, 0.02, (12, 6)
    )
    ranges[:6, 2:] = ranges[0:6:2, 1] = ranges[1:6:2, 0] = np.nan
    time[2::2] -= 0.099  # each round takes a millisecond
    result = locate(time, ranges, anchors, online=online)
    wrong = np.linalg.norm(positions(result) - place, axis=1) > 1
    assert not any(wrong & (result.table["status"] == "ok"))
    assert not wrong[8:].any()
