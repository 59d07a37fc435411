"""The examples in the manual run as they stand."""

import re
import shlex
import tomllib
from pathlib import Path

from typer.testing import CliRunner

from simnet.cli.app import app
from simnet.zones import read_zones

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    found = re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert found
    return "".join(found)


def test_the_python_examples():
    exec(examples("python.md", "python"), names := {})
    assert names["track"].table["y"].round(1).tolist() == [3, 3]
    assert names["mean"].round(6).tolist() == [0.25, 0.25]


def test_the_commands_and_the_zones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in examples("files.md", "sh").splitlines():
        assert CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False).exit_code == 0
    assert {"track.csv", "fused.csv"} < {path.name for path in tmp_path.iterdir()}
    assert list(read_zones(tomllib.loads(examples("files.md", "toml"))["zones"])) == [
        "kitchen",
        "hall",
    ]
