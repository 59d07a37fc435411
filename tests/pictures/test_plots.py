from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.cbook import is_math_text
from matplotlib.collections import EllipseCollection
from matplotlib.colors import to_hex
from matplotlib.patches import StepPatch
from scipy.stats import chi2

import simnet
from nodes.settings import Anchors
from simnet import pictures
from simnet.clock import Clock
from simnet.pictures.scene import Scene
from simnet.pictures.sensors import weight_shares
from simnet.pictures.style import literal
from simnet.result import Result


def curve(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line.get_ydata()


def test_the_ellipse_is_the_95_percent_contour_of_the_covariance(walk, ax):
    pictures.plot_track(walk(), ax)
    (region,) = (item for item in ax.collections if isinstance(item, EllipseCollection))
    turn, angle = np.linspace(0, 6, 20), np.radians(region.get_angles()[0])
    rim = region.get_widths() / 2 * np.cos(turn) + 1j * region.get_heights() / 2 * np.sin(turn)
    rim *= np.exp(1j * angle)
    points = np.array([rim.real, rim.imag])
    distances = (points * np.linalg.solve([[0.25, 0.1], [0.1, 0.09]], points)).sum(axis=0)
    assert distances == pytest.approx(chi2.ppf(0.95, 2))
    assert region.get_offsets()[0].tolist() == pytest.approx([9.3, 5.4])
    assert (ax.get_aspect(), ax.get_xlabel(), ax.get_ylabel()) == (1, "x (m)", "y (m)")


def test_the_error_curves(walk, ax):
    pictures.plot_error(walk(), ax)
    assert curve(ax, "actual") == pytest.approx(0.5)
    assert curve(ax, "claimed") == pytest.approx(np.hypot(0.5, 0.3))


def test_one_spike_among_many_rows_is_not_thinned_away(walk, ax):
    result = walk(rows=100_000)
    result.table["x"][54_321] += 100
    assert curve(pictures.plot_error(result, ax), "actual").max() > 3


def test_honest_error_bars_follow_the_diagonal(walk, ax):
    result = walk(rows=20_000)
    errors = np.random.default_rng(0).multivariate_normal(
        [0, 0], [[0.25, 0.1], [0.1, 0.09]], 20_000
    )
    result.table |= {"x": result.truth["x"] + errors[:, 0], "y": result.truth["y"] + errors[:, 1]}
    claimed, held = pictures.plot_coverage(result, ax).lines[1].get_data()
    assert held == pytest.approx(claimed, abs=0.015)


def test_weights_are_shares_of_the_precision(walk):
    _, shares = weight_shares(Scene(walk()))
    assert shares["A"][[0, -1]] == pytest.approx([3 / 6, 1 / 4])
    assert sum(shares.values()) == pytest.approx(1)


def test_a_sensor_has_one_colour_whatever_the_order_of_the_anchors(walk, ax):
    result = walk()
    strips = pictures.plot_weights(result, ax.figure.add_subplot())
    colours = [to_hex(p.get_facecolor()) for p in strips.patches if isinstance(p, StepPatch)]
    result.anchors = Anchors(result.anchors.names[::-1], result.anchors.positions[::-1])
    marks = pictures.plot_track(result, ax).collections[-2]
    assert [to_hex(colour) for colour in marks.get_facecolor()] == colours[::-1]
    assert len(set(colours)) == 4


def test_of_many_sensors_the_troubled_one_gets_a_strip(walk, ax):
    names = [f"S{number}" for number in range(99, -1, -1)]
    pictures.plot_residuals(walk(names, np.random.default_rng(0).uniform(0, 10, (100, 2))), ax)
    assert "S99" in [label.get_text() for label in ax.get_yticklabels()]
    assert "20 of 100" in ax.get_title("left")


def test_names_of_close_anchors_neither_overlap_nor_leave_the_map(walk, ax):
    positions = np.array([[0, 0], [0.1, 0], [0, 0.2], [10, 10], [10, 9.9]])
    pictures.plot_track(walk(["hall", "kitchen", "stairs", "garage door", "shed"], positions), ax)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 5
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_long_names_keep_the_part_that_tells_them_apart(walk, ax):
    rooms = ["attic", "hall", "living_room", "porch"]
    pictures.plot_weights(walk([f"sensor.{room}_temperature" for room in rooms]), ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == rooms


@given(st.text(alphabet="$\\{}^_a \n\0", max_size=40))
def test_no_name_is_taken_for_mathematics(name):
    assert not is_math_text(literal(name))
    assert literal(name).isprintable()


def test_dates_count_from_a_whole_minute(walk, ax):
    result, clock = walk(), Clock(origin=1_700_000_000, dates=True, zone="UTC")
    dated = [
        table | {"time": clock.stamps(table["time"])} for table in (result.table, result.truth)
    ]
    pictures.plot_error(replace(result, table=dated[0], truth=dated[1], clock=clock), ax)
    assert ax.get_xlabel() == "time since 2023-11-14 22:13 UTC (s)"
    assert ax.get_xlim() == pytest.approx((20, 120))
    assert curve(ax, "actual") == pytest.approx(0.5)


def test_the_band_of_a_series(ax):
    table = {"time": np.arange(5.0), "value": np.full(5, 20.0), "std": np.full(5, 2.0)}
    band = pictures.plot_series(Result(table, {}), ax).collections[0].get_paths()[0].vertices
    assert np.unique(band[:, 1]) == pytest.approx([20 - 3.92, 20 + 3.92], abs=1e-3)


@pytest.mark.parametrize(
    ("plot", "lacking", "cause"),
    [
        (pictures.plot_series, {}, "Use plot_track"),
        (pictures.plot_coverage, {"truth": None}, "needs the truth"),
        (pictures.plot_weights, {"residuals": None}, "no residuals"),
        (pictures.plot_bound, {"anchors": None}, "needs anchors"),
        (pictures.plot_track, {"table": {"time": np.empty(0)}}, "no estimates"),
    ],
)
def test_a_plot_says_what_it_lacks(walk, ax, plot, lacking, cause):
    with pytest.raises(simnet.InputError, match=cause):
        plot(replace(walk(), **lacking), ax)
