"""`simnet locate` and `simnet fuse`, as a shell runs them."""

import json
import subprocess
import sys

import numpy as np
import pytest

import simnet
from simnet.tables import read_track, write_table

LOCATE = "locate readings.csv --anchors anchors.csv"


@pytest.fixture(autouse=True)
def folder(site, tmp_path, monkeypatch):
    for name, table in zip(("readings", "anchors", "truth"), site(), strict=True):
        write_table(table, tmp_path / f"{name}.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_standard_input_to_one_json_object_and_a_file(folder):
    line = "locate - --anchors anchors.csv --truth truth.csv --noise A0=0.1 --noise A1=0.2"
    done = subprocess.run(
        [sys.executable, "-m", "simnet", *line.split(), "--json", "-o", "track.csv"],
        input=(folder / "readings.csv").read_bytes() + b"20,A0,oops\n",
        capture_output=True,
        check=True,
    )
    with (folder / "readings.csv").open("a") as file:
        file.write("20,A0,oops\n")
    result = simnet.locate(
        "readings.csv", "anchors.csv", truth="truth.csv", noise={"A0": 0.1, "A1": 0.2}
    )
    assert json.loads(done.stdout) == result.summary
    assert result.summary["readings"]["invalid"] == 1
    assert b"standard input: skipped 1 bad entry: line 1202" in done.stderr
    np.testing.assert_equal(read_track("track.csv")[0], result.table)


def test_a_bad_clock_found_late_in_a_stream_repeats_no_row(command, site, monkeypatch):
    monkeypatch.setattr("simnet.tables.record.PART", 256)
    readings, _, truth = site()
    readings["time"][readings["sensor"] == "A3"] += 365 * 86_400
    write_table(readings, "readings.csv")
    status, out, err = command(f"{LOCATE} --online -o -")
    assert (status, out.count("\n")) == (0, 1 + len(truth["time"]))
    assert "A3" in err and "200 invalid" in err


def test_help_imports_nothing_heavy():
    line = [sys.executable, "-X", "importtime", "-m", "simnet", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "numba", "polars", "matplotlib"}
    assert "locate" in done.stdout


def test_a_fused_series_on_standard_output_keeps_names_as_text(command, folder):
    rows = (f"2024-03-21T14:05:{s:02}Z;=1+1;20,{s};20,{s % 3}\n" for s in range(9))
    (folder / "wide.csv").write_text("time;target;[bold]a;Küche\n" + "".join(rows))
    status, out, err = command("fuse wide.csv -o -")
    assert status == 0
    assert out.startswith("time,target,value,std,status\n2024-03-21T14:05:00Z,'=1+1,20.")
    assert "18 received" in err and "[bold]a" in err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("locate nowhere.csv --anchors anchors.csv", "nowhere.csv: No such file"),
        ("locate empty.csv --anchors anchors.csv", "empty.csv holds no usable reading"),
        ("locate readings.csv --anchors two.csv", "line 4: sensor 'A2' is not among the anchors"),
        ("locate - --anchors -", "Only one table"),
        ("fuse .", "Is a directory"),
        (f"{LOCATE} --noise -1", "noise cannot be -1"),
        (f"{LOCATE} --offset A0", "--offset takes SENSOR=OFFSET"),
        (f"{LOCATE} --model rssi", "--model range"),
        (f"{LOCATE} --zones anchors.csv", "TOML"),
        (f"{LOCATE} --truth anchors.csv", "no time column"),
        (f"{LOCATE} -o ./readings.csv", "also an input"),
        (f"{LOCATE} -o nowhere/track.csv", "no folder"),
        (f"{LOCATE} -o - --json", "both use standard output"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_overwrites_nothing(command, folder, line, cause):
    (folder / "empty.csv").write_text("time,sensor,value\n")
    (folder / "two.csv").write_text("sensor,x,y\nA0,0,0\nA1,1,1\n")
    (folder / "old.csv").write_text("precious")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    status, out, err = command(line if " -o " in line else f"{line} -o old.csv")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_version(command):
    assert command("--version") == (0, f"simnet {simnet.__version__}\n", "")


def test_a_missing_argument_is_named(command):
    status, _, err = command("locate readings.csv")
    assert status == 2 and "--anchors" in err
