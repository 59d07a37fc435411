"""Readings in the wrong unit or of the wrong kind are refused, and honest ones never are."""

import numpy as np
import pytest

from nodes import InputError, Settings
from simnet.files.plausibility import check_readings
from simnet.tables import Format, read_anchors, read_readings, readings_table

SQUARE = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
SITES = {
    "a hall": {},
    "a 2 m table": {"places": SQUARE, "centre": (0, 0), "radius": 0.8},
    "a 500 m field": {"places": 250 * SQUARE, "centre": (0, 0), "radius": 200, "noise": 3},
    "standing at the centre": {"places": 3 * SQUARE, "centre": (0, 0), "radius": 0},
    "UTM": {"places": (5e5, 5e6) + 9 * SQUARE, "centre": (5e5, 5e6)},
}
HARD_SITES = {
    "far outside": {"places": 1.5 * SQUARE, "centre": (28, 0), "noise": 0.3},
    "noise as large as the site": {"places": SQUARE, "centre": (0, 0), "radius": 0.5, "noise": 2},
    "on an anchor": {"places": SQUARE[:2] / 5, "centre": (0.2, -0.2), "radius": 0},
    "between two anchors": {"places": 9 * SQUARE[:2], "centre": (0, -9), "radius": 0},
    "one anchor": {"places": SQUARE[:1]},
    "one epoch": {"epochs": 1},
}


def check(readings, anchors, model="range", **form):
    form = Format(**form)
    record = read_readings(readings, form, lengths=model == "range")
    check_readings(record, Settings(model=model), read_anchors(anchors, form), form)
    return record


@pytest.mark.parametrize("name", SITES | HARD_SITES)
def test_honest_ranges_pass_even_with_spikes_offsets_and_slow_polling(site, name):
    readings, anchors, _ = site(**(SITES | HARD_SITES)[name])
    readings["value"] -= 0.3
    readings["value"][::19] += 1e4
    assert len(check(readings, anchors).runs) == len(readings["value"])
    polled = {key: column[::49] for key, column in readings.items()}
    assert len(check(polled, anchors).runs) == len(polled["value"])


@pytest.mark.parametrize(("unit", "scale"), [("mm", 1000), ("cm", 100), ("in", 1 / 0.0254)])
@pytest.mark.parametrize("name", SITES)
def test_another_unit_is_refused_until_it_is_named(site, name, unit, scale):
    readings, anchors, _ = site(**SITES[name])
    scaled = readings | {"value": readings["value"] * scale}
    with pytest.raises(InputError, match="--unit"):
        check(scaled, anchors)
    np.testing.assert_allclose(
        check(scaled, anchors, unit=unit).readings.value, readings["value"], atol=1e-9
    )
    plan = anchors | {axis: (anchors[axis] - anchors[axis][0]) * scale for axis in "xy"}
    with pytest.raises(InputError, match="--anchor-unit"):
        check(readings, plan)
    check(readings, plan, anchor_unit=unit)


@pytest.mark.parametrize("name", ["a hall", "a 500 m field", "standing at the centre", "UTM"])
def test_feet_are_told_from_metres(site, name):
    readings, anchors, _ = site(**SITES[name])
    with pytest.raises(InputError, match="--unit mm, cm, ft"):
        check(readings | {"value": readings["value"] / 0.3048}, anchors)
    with pytest.raises(InputError, match="--anchor-unit mm, cm, ft"):
        check(readings, anchors | {axis: anchors[axis] / 0.3048 for axis in "xy"})


def test_feet_are_noticed_where_ranges_are_short_beside_the_site(site):
    corridor = np.c_[np.arange(12) * 8, np.arange(12) % 2 * 3]
    readings, anchors, _ = site(corridor, centre=(12, 1.5), radius=1)
    near = {key: column[readings["value"] < 15] for key, column in readings.items()}
    check(near, anchors)
    with pytest.raises(InputError, match="--unit mm, cm, ft"):
        check(near | {"value": near["value"] / 0.3048}, anchors)


def test_a_height_among_flat_anchors_gives_a_warning(site, caplog):
    readings, anchors, _ = site()
    check_readings(read_readings(readings), Settings(height=1.2), read_anchors(anchors), Format())
    assert "height is not used" in caplog.text


def test_the_wrong_model_is_refused(site):
    readings, anchors, _ = site()
    rssi = -59 - 20 * np.log10(readings["value"])
    with pytest.raises(InputError, match="--model rssi"):
        check(readings | {"value": rssi}, anchors)
    with pytest.raises(InputError, match="--model rssi"):
        check(readings | {"value": -rssi.round()}, anchors)
    with pytest.raises(InputError, match="--model range"):
        check(readings, anchors, "rssi")
    check(readings | {"value": rssi}, anchors, "rssi")


def test_real_ranges_pass_only_in_metres(recordings):
    for folder in recordings.glob("uwb_*"):
        record = check(folder / "readings.csv", folder / "anchors.csv")
        table = readings_table(record.readings)
        for unit in (0.01, 0.3048):
            with pytest.raises(InputError, match="--unit"):
                check(table | {"value": table["value"] / unit}, folder / "anchors.csv")
