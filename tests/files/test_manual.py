"""The examples in the manual run as they stand."""

import shlex
import tomllib

from typer.testing import CliRunner

import simnet
from simnet.cli.app import app
from simnet.zones import read_zones
from tests.manual import examples


def test_the_python_examples():
    exec("".join(examples("python.md", "python")), names := {})
    assert names["track"].table["y"].round(1).tolist() == [3, 3]
    assert names["mean"].round(6).tolist() == [0.25, 0.25]


def test_the_sensor_model_of_the_architecture_page(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "echo.py").write_text("".join(examples("architecture.md", "python")))
    readings, anchors, truth = site()
    readings["value"] *= 5.8
    result = simnet.locate(readings, anchors, "echo.py:ECHO", truth=truth)
    assert result.summary["targets"]["default"]["rmse"] < 0.05


def test_the_commands_and_the_zones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(examples("files.md", "sh")).splitlines():
        assert CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False).exit_code == 0
    assert {"track.csv", "fused.csv"} < {path.name for path in tmp_path.iterdir()}
    assert list(read_zones(tomllib.loads("".join(examples("files.md", "toml")))["zones"])) == [
        "kitchen",
        "hall",
    ]
