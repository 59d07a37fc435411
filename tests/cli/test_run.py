"""`simnet run` and `simnet scenarios`, and their page of the manual."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import simnet
from nodes.settings import Settings
from simnet.sim.scenario.spec import Spec, Variant
from tests.manual import examples, page


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_default_run_writes_a_folder_that_locate_and_fuse_read():
    line = [sys.executable, "-m", "simnet", "run", "--set", "duration=20", "--out", "run", "--json"]
    summary = json.loads(subprocess.check_output(line))
    assert summary == json.loads(Path("run/summary.json").read_text())
    assert summary == simnet.run(overrides={"duration": 20}).summary
    assert all(
        Path("run", name).exists() for name in ("track.csv", "report.html", "dust/fused.csv")
    )
    located = simnet.locate("run/readings.csv", "run/anchors.csv", truth="run/truth.csv")
    fused = simnet.fuse("run/dust/readings.csv", truth="run/dust/truth.csv")
    assert located.summary["readings"]["received"] == summary["network"]["readings_sent"]
    assert located.summary["targets"]["default"]["rmse"] < 0.15
    assert fused.summary["targets"]["default"]["rmse"] < 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.toml", "missing.toml"),
        ("--set sensors.noise=-1", "sensors.noise cannot be -1"),
        ("--set sensors.faults.0.sensor=B9", "'B9'"),
        ("--set fusion.noise.B9=1", "'B9'"),
        ("--set arrays.dust.fusion.noise.B9=1", "'B9'"),
        ("--set fusion.heights.cart=1", "'cart'"),
        ("--set sensors.positions=empty.csv", "empty.csv"),
        ("--set fusion.rule=own.py:Rule", "no file own.py"),
        ("--set fusion.path_loss=[-59,2]", "RSSI"),
        ("--set duration", "KEY=VALUE"),
        ('--set arrays.""={}', "array needs a name"),
        ("--seed -1", "seed cannot be -1"),
        ("--out empty.csv", "is a file"),
    ],
)
def test_bad_input_is_one_message_and_overwrites_nothing(command, arguments, message):
    Path("empty.csv").touch()
    Path("run").mkdir()
    Path("run/summary.json").write_text("old")
    code, output, errors = command(f"run --json --out run {arguments}")
    assert (code, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert [path.read_text() for path in Path("run").iterdir()] == ["old"]


def test_the_manuals_examples_run(command):
    Path("own.py").write_text(*examples("scenarios.md", "python"))
    Path("own.toml").write_text(*examples("scenarios.md", "toml"))
    outputs = []
    for line in "".join(examples("scenarios.md", "sh")).splitlines():
        arguments, _, file = line.removeprefix("simnet ").partition(" > ")
        code, output, _ = command(arguments)
        assert code == 0
        outputs.append(output)
        if file:
            Path(file).write_text(output)
    assert outputs[0].split()[0] == "array"
    assert all(heading in outputs[2] for heading in ("bound", "equal weights", "true noise"))
    assert re.search(r"^A2 .* stuck", outputs[3], re.MULTILINE)


def test_the_manual_names_every_key_and_kind():
    structs, words = [Spec, Settings], set()
    for struct in structs:
        structs += struct.__subclasses__()
        if struct.__name__ != "Plugin":
            words |= set(struct.__struct_fields__)
            if issubclass(struct, Variant) and not struct.__subclasses__():
                words.add(struct.__struct_config__.tag)
    code = " ".join(re.findall("`([^`\n]+)`", page("scenarios.md")))
    assert words - set(re.findall(r"\w+", code)) == set()
