"""Sensors of another quantity are never fused without a word."""

import numpy as np
import pytest

import simnet


def home(array, names, last):
    """Thermometers near 20 °C, of which the last reads `last` times as much."""
    values = array()[0][:, -len(names) :] * [*[1] * (len(names) - 1), last]
    return {"time": np.arange(len(values)), **dict(zip(names, values.T, strict=True))}


@pytest.mark.parametrize(
    "names",
    [
        ["sensor.hall_temperature", "sensor.desk_temperature", "sensor.hall_humidity"],
        ["sensor.hall", "sensor.desk", "sensor.hall_humidity"],
        ["temp_hum_1_temperature", "temp_hum_1_battery"],
        ["Temp1", "Temp2", "RH"],
    ],
)
def test_another_name_at_another_level_is_refused_until_it_is_left_out(array, names, caplog):
    readings = home(array, names, 2.5)
    with pytest.raises(simnet.InputError, match=f"'{names[-1]}' may not.*--ignore"):
        simnet.fuse(readings)
    fused = simnet.fuse(readings, ignore=names[-1:]).table["value"]
    assert np.abs(fused - array()[1]).mean() < 0.3
    assert "quantity" not in caplog.text


@pytest.mark.parametrize(
    ("names", "last"), [(["a", "b", "c"], 2.5), (["a_temp", "b_temp", "battery_room"], 1)]
)
def test_a_name_or_a_level_alone_gives_a_warning(array, names, last, caplog):
    assert len(simnet.fuse(home(array, names, last)).summary["sensors"]) == 3
    assert "may not read the same quantity" in caplog.text


def test_offsets_and_real_arrays_give_no_warning(array, recordings, caplog):
    simnet.fuse(home(array, ["hall_temperature", "desk", "humber"], 1.2))
    simnet.fuse(home(array, ["temp", "other"], 2.5), gains={"other": 2.5})
    for folder in recordings.glob("array_*"):
        simnet.fuse(folder / "readings.csv")
    assert "quantity" not in caplog.text
