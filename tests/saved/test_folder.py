import dataclasses

import numpy as np
import pytest

import simnet
from simnet.saved.folder import load_run, save_run
from simnet.tables.convert import named


@pytest.fixture(autouse=True)
def quick_report(monkeypatch):
    """Drawing takes seconds, and the command's test covers it."""
    monkeypatch.setattr("simnet.saved.folder.write_report", lambda _, path, **__: path.touch())


def short(name, **overrides):
    return simnet.run(name, 0, {"duration": 5} | overrides)


def contents(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def comparable(result):
    fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    fits = result.residuals
    return fields | {
        "truth": {key: column for key, column in result.truth.items() if key != "target"},
        "anchors": result.anchors and dataclasses.astuple(result.anchors),
        "residuals": [fits.time, named(fits.sensor, fits.sensors), fits.residual, fits.weight],
        "arrays": {name: comparable(array) for name, array in result.arrays.items()},
    }


@pytest.mark.parametrize("name", ["site", "localization", "array"])
def test_a_run_comes_back_from_its_folder(tmp_path, name):
    walls = {"site.walls": [{"start": [5, 0], "end": [5, 2], "excess": 0.1}], "site.reach": 40}
    odd = {"sensors.names": ["=1+1", "a/#", "007", "Küche", "<b>", "NA"], "sensors.faults": []}
    result = short(name, **({} if name == "array" else walls | odd))
    save_run(result, tmp_path / "new" / "run")
    np.testing.assert_equal(comparable(load_run(tmp_path / "new" / "run")), comparable(result))


def test_an_arrays_name_cannot_leave_the_folder_or_take_a_files_place(tmp_path):
    names = ["../x", "..", "summary.json", "~"]
    save_run(simnet.run({"duration": 2, "arrays": {name: {} for name in names}}), tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    assert len(list(tmp_path.glob("run/*/fused.csv"))) == 4
    assert list(load_run(tmp_path / "run").arrays) == names[1:]


def test_a_new_run_replaces_an_old_one_and_nothing_else(tmp_path):
    save_run(short("site"), tmp_path / "used")
    (tmp_path / "used" / "notes.txt").write_text("mine")
    for folder in ("used", "fresh"):
        save_run(short("array"), tmp_path / folder)
    assert contents(tmp_path / "used") == contents(tmp_path / "fresh") | {"notes.txt": b"mine"}
    assert not (tmp_path / "used" / "dust").exists()


def test_a_users_recording_is_not_replaced(tmp_path):
    (tmp_path / "readings.csv").write_text("mine")
    with pytest.raises(simnet.InputError, match="not from an earlier run"):
        save_run(short("tracking"), tmp_path)
    assert contents(tmp_path) == {"readings.csv": b"mine"}


def test_a_failure_while_writing_leaves_the_old_run(tmp_path):
    save_run(short("site"), tmp_path)
    before, broken = contents(tmp_path), short("site", duration=6)
    broken.arrays["dust"].summary = {"not JSON": object()}
    with pytest.raises(TypeError):
        save_run(broken, tmp_path)
    assert contents(tmp_path) == before


def test_a_folder_that_holds_no_run_is_named(tmp_path):
    with pytest.raises(simnet.InputError, match="simnet run --out"):
        load_run(tmp_path)
