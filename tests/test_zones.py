import json
from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path

from nodes import Anchors, InputError, Settings
from nodes.messages import Estimates
from simnet.zones import Zones, read_zones


def box(x0, y0, x1, y1, **more):
    return {"polygon": [[x0, y0], [x1, y0], [x1, y1], [x0, y1]], **more}


ROOMS = {"kitchen": box(0, 0, 4, 4), "hall": box(4, 0, 9, 4)}
FLOORS = {"down": box(0, 0, 9, 4, height=[0, 3]), "up": box(0, 0, 9, 4, height=[3, 6])}


def estimates(points, std, start=0, target=None):
    mean = np.array(points, float)
    rows, dims = mean.shape
    target = np.zeros(rows, np.int32) if target is None else np.array(target, np.int32)
    covariance = np.tile(np.eye(dims) * std**2, (rows, 1, 1))
    names = tuple(map(str, range(target.max(initial=0) + 1)))
    time = (start + np.arange(rows)) / 10
    return Estimates(time, target, mean, covariance, 0 * mean, np.zeros(rows), names, None)


def labels(zones, *arguments, **keywords):
    return Zones(read_zones(zones)).label(estimates(*arguments, **keywords)).tolist()


def visits(column):
    return [name for name, _ in groupby(column)]


def test_a_concave_polygon_agrees_with_matplotlib():
    corners = [[0, 0], [5, 1], [2, 2], [4, 5], [0, 4], [1, 2]]
    points = np.random.default_rng(0).uniform(-1, 6, (500, 2))
    found = labels({"a": {"polygon": corners}}, points, 0.1, target=range(500))
    assert [name == "a" for name in found] == Path(corners).contains_points(points).tolist()


@pytest.mark.parametrize("std", [0.02, 0.1, 0.5])
@pytest.mark.parametrize("spot", [(4, 2), (0, 2)])
def test_standing_on_a_border_does_not_flicker(std, spot):
    points = np.random.default_rng(1).normal(spot, std, (1000, 2))
    assert len(visits(labels(ROOMS, points, std))) <= 2


def test_a_walk_changes_zone_just_past_each_border():
    x = np.arange(1, 11, 0.1)
    found = labels(ROOMS, np.c_[x, 2 + 0 * x], 0.05)
    assert visits(found) == ["kitchen", "hall", ""]
    assert 4 < x[found.index("hall")] < 4.4


def test_a_coarse_estimate_changes_zone_once_it_stays():
    found = labels(ROOMS, [(2, 2)] * 10 + [(6.5, 2)] * 50, 2.0)
    assert visits(found) == ["kitchen", "hall"]
    assert found.index("hall") == 40


def test_the_smallest_zone_wins_and_heights_tell_floors_apart():
    zones = FLOORS | {"desk": box(1, 1, 2, 2, height=[0, 3])}
    walk = [(5, 2, 1), (1.5, 1.5, 1), (5, 2, 3.1), (5, 2, 2.9), (5, 2, 1), (5, 2, 8)]
    assert labels(zones, walk, 0.05) == ["down", "desk", "up", "up", "down", ""]


@given(st.lists(st.integers(0, 400), max_size=6))
def test_streamed_through_restarts_is_the_same_as_whole(cuts):
    random = np.random.default_rng(2)
    points = (4, 2) + 2 * np.sin(np.arange(400) / 30)[:, None] + random.normal(0, 0.2, (400, 2))
    target = random.integers(0, 3, 400)
    edges, streamed, state = [0, *sorted(cuts), 400], [], {}
    for a, b in pairwise(edges):
        zones = Zones(read_zones(ROOMS))
        zones.restore(json.loads(json.dumps(state)))
        streamed += zones.label(estimates(points[a:b], 0.6, a, target[a:b])).tolist()
        state = zones.state()
    assert streamed == labels(ROOMS, points, 0.6, target=target)
    assert {"kitchen", "hall"} <= set(streamed)


def test_only_a_site_in_three_dimensions_is_confined():
    anchors = Anchors(("a", "b"), np.array([[-1.0, 1, 2.5], [5, 2, 2.5]]))
    floors = Zones(read_zones(FLOORS))
    assert floors.confine(Settings(), anchors).bounds == ((-1, 0, 0), (9, 4, 6))
    assert floors.confine(Settings(height=1.0), anchors).bounds is None
    assert Zones(read_zones(ROOMS)).confine(Settings(), anchors).bounds is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no zones"),
        ("[zones.a", "TOML"),
        ("[zones.a]\npolygon = [[0,0],[1,1]]", "length >= 3"),
        ("[zones.a]\npolygon = [[0,0],[1,1],[2,2]]", "encloses nothing"),
        ("[zones.a]\npolygon = [[0,0],[1,1],[2,0]]\nheight = [3,1]", "lowest, highest"),
        ("[zones.a]\npolygon = [[0,0],[1,1],[2,0]]\nhight = [1,3]", "hight"),
    ],
)
def test_bad_zones_name_the_cause(tmp_path, text, cause):
    (tmp_path / "zones.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_zones(tmp_path / "zones.toml")
