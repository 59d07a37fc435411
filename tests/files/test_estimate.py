import numpy as np
import pytest

import simnet
from simnet.files import outcome
from simnet.tables import read_track, record, write_table

ROOMS = {
    "west": {"polygon": [[-9, -9], [2, -9], [2, 9], [-9, 9]]},
    "east": {"polygon": [[2, -9], [9, -9], [9, 9], [2, 9]]},
}


def test_a_track_has_its_columns_and_the_truth_only_scores(site):
    readings, anchors, truth = site()
    result = simnet.locate(readings, anchors, truth=truth)
    assert " ".join(result.table) == "time target x y std_x std_y cov_xy vx vy status"
    errors = np.hypot(result.table["x"] - truth["x"], result.table["y"] - truth["y"])
    assert result.summary["targets"]["default"]["rmse"] == pytest.approx(np.mean(errors**2) ** 0.5)
    assert errors.max() < 0.3
    misled = simnet.locate(readings, anchors, truth=truth | {"x": truth["x"] + 5})
    np.testing.assert_equal(misled.table, result.table)
    assert misled.summary["sensors"] == result.summary["sensors"]


def test_an_array_is_fused_better_than_its_best_sensor(array):
    values, signal = array()
    values[7, 1] = np.nan
    result = simnet.fuse(values, truth=signal)
    assert " ".join(result.table) == "time target value std status"
    assert result.summary["readings"]["received"] == values.size - 1
    assert result.summary["targets"]["default"]["rmse"] < 0.1


def test_dates_come_back_as_dates(site):
    readings, anchors, truth = site()
    dated = [
        table
        | {"time": np.datetime64("2024-03-21") + np.rint(table["time"] * 1e3).astype("m8[ms]")}
        for table in (readings, truth)
    ]
    result, plain = (simnet.locate(r, anchors, truth=t) for r, t in (dated, (readings, truth)))
    assert (result.table["time"] == dated[1]["time"]).all()
    assert result.summary["targets"]["default"] == pytest.approx(
        plain.summary["targets"]["default"]
    )


def test_a_streamed_file_equals_one_held_whole(site, tmp_path, monkeypatch):
    readings, anchors, truth = site(epochs=600)
    whole = simnet.locate(readings, anchors, online=True, truth=truth, zones=ROOMS)
    for name, size in {"PART": 256, "STRIDE": 16}.items():
        monkeypatch.setattr(record, name, size)
    monkeypatch.setattr(outcome, "SAMPLE_SIZE", 600)
    write_table({name: column[::-1] for name, column in readings.items()}, tmp_path / "in.csv")
    shares = []
    thinned = simnet.locate(
        *(tmp_path / "in.csv", anchors),
        **{"online": True, "truth": truth, "zones": ROOMS, "thin": True},
        output=tmp_path / "out.csv",
        progress=shares.append,
    )
    np.testing.assert_equal(read_track(tmp_path / "out.csv")[0], whole.table)
    assert set(whole.table["zone"]) == {"west", "east"}
    assert thinned.summary["targets"]["default"] == pytest.approx(
        whole.summary["targets"]["default"]
    )
    assert 50 < len(thinned.table["x"]) < 200
    assert shares == sorted(shares) and shares[-1] == pytest.approx(1)


def test_what_is_known_reaches_the_nodes(site):
    readings, anchors, _ = site()
    sensors = simnet.locate(
        readings, anchors, noise={"A0": np.float32(0.25)}, offsets={"A1": 0.5}, calibration="none"
    ).summary["sensors"]
    assert sensors["A0"]["noise_std"] == pytest.approx(0.25)
    assert (sensors["A1"]["offset"], sensors["A2"]["offset"]) == pytest.approx((0.5, 0))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"noise": -1}, "noise cannot be -1"),
        ({"noise": {"A9": 1}}, "'A9'"),
        ({"reference": "A9"}, "'A9'"),
        ({"height": float("nan")}, "finite"),
        ({"hieght": 1}, "Did you mean 'height'"),
        ({"model": "sonar"}, "not a sensor model"),
        ({"model": "array"}, "use fuse"),
        ({"path_loss": (-59, 2)}, "--model rssi"),
        ({"calibration": "yes"}, "auto, none"),
        ({"unit": "yards"}, "mm"),
        ({"timezone": "Mars/Olympus"}, "time zone"),
        ({"truth": {"time": [0], "value": [1]}}, "time,x,y"),
        ({"output": "track.xlsx"}, ".csv"),
    ],
)
def test_bad_options_name_the_cause(site, options, cause):
    with pytest.raises(simnet.InputError, match=cause):
        simnet.locate(*site(epochs=3)[:2], **options)


def test_real_recordings(recordings):
    folder = recordings / "uwb_cuhk_moving"
    track = simnet.locate(
        folder / "readings.csv", folder / "anchors.csv", truth=folder / "truth.csv"
    )
    assert track.summary["targets"]["default"]["rmse"] <= 0.19
    folder = recordings / "array_heart_rate"
    fused = simnet.fuse(folder / "readings.csv", truth=folder / "truth.csv")
    assert fused.summary["targets"]["default"]["rmse"] <= 5.0
