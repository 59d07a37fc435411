from dataclasses import replace

import numpy as np
import pytest

from nodes.settings import Settings
from simnet.pictures import bound_map
from simnet.result import Wall


def at(floor, x, y):
    return floor.bound.flat[np.linalg.norm(floor.points - (x, y), axis=-1).argmin()]


def test_amid_a_square_of_anchors_the_bound_is_one_anchors_noise(walk):
    assert at(bound_map(walk()), 5, 5) == pytest.approx(0.1, rel=1e-3)


def test_anchors_above_a_known_height_tell_less(walk):
    raised = np.array([[0.0, 0, 6], [10, 0, 6], [10, 10, 6], [0, 10, 6]])
    floor = bound_map(replace(walk(positions=raised), settings=Settings(height=1)))
    assert at(floor, 5, 5) == pytest.approx(0.1 * np.sqrt(75 / 50), rel=1e-3)


def test_the_bound_of_signal_strength(walk):
    slope = 10 / np.log(10) / np.sqrt(50)  # dB a metre, at an exponent of 1
    floor = bound_map(replace(walk(), settings=Settings(model="rssi")))
    assert at(floor, 5, 5) == pytest.approx(0.1 / slope, rel=1e-2)


def test_reach_leaves_only_the_floor_that_two_anchors_hear(walk):
    floor = bound_map(replace(walk(), reach=6.0), tolerance=100)
    lens = 2 * 6**2 * np.arccos(5 / 6) - 5 * np.sqrt(12**2 - 10**2)
    assert floor.share() == pytest.approx(4 * lens / 2 / 100, abs=0.015)


def test_another_anchor_is_proposed_in_the_room_that_a_wall_cuts_off(walk):
    positions = np.array([[0.0, 0], [0, 10], [4, 4], [10, 10]])
    result = replace(walk(positions=positions), walls=(Wall((6, 0), (6, 10)),))
    floor = bound_map(result, tolerance=1)
    assert at(floor, 8, 5) == np.inf
    assert floor.share() == pytest.approx(0.6, abs=0.02)
    assert floor.spot[0] > 6
    assert floor.share(with_spot=True) > 0.85


def test_a_wall_that_lengthens_links_raises_the_bound(walk):
    floor = bound_map(replace(walk(), walls=(Wall((6, 0), (6, 10), excess=0.3),)))
    information = 1 / 0.1**2 + 1 / (0.1**2 + 0.3**2)  # along each diagonal
    assert at(floor, 5, 5) == pytest.approx(np.sqrt(2 / information), rel=0.02)
