"""The options that add a report or a live page to other commands."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from nodes.errors import InputError
from simnet.cli.app import app


def simnet(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    simnet("run", "site", "--set", "duration=5", "--out", folder, "--tolerance", 7)
    return folder


def test_a_run_reports_on_every_pipeline_and_the_network(run):
    report = (run / "report.html").read_text()
    for expected in (
        "within 7 m on <strong>100%",
        "Array dust",
        "Array temperature",
        "<td>partials",
    ):
        assert expected in report


def test_locate_and_fuse_report_on_request(run, tmp_path):
    report = tmp_path / "report.html"
    simnet("locate", run / "readings.csv", "--anchors", run / "anchors.csv", "--report", report)
    assert "A single fix can be within" in report.read_text()
    simnet("fuse", run / "temperature" / "readings.csv", "--report", report)
    assert "ceiling" in report.read_text()


def test_a_report_replaces_neither_an_input_nor_the_output(run, tmp_path):
    readings, fused = run / "dust" / "readings.csv", tmp_path / "fused.csv"
    with pytest.raises(InputError, match="also an input"):
        simnet("fuse", readings, "--report", readings)
    with pytest.raises(InputError, match="its own file"):
        simnet("fuse", readings, "--report", fused, "-o", fused)
    assert not fused.exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--floor-plan", "plan.png"], "--floor-extent LEFT"),
        (["--floor-plan", "plan.png", "--floor-extent", "5,0,0,5"], "left below right"),
        (["--floor-plan", __file__, "--floor-extent", "-1,-1,5,5"], "PNG or JPEG"),
        (["--duration", "0"], "duration must be"),
    ],
)
def test_animate_explains_bad_options(run, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        simnet("animate", run, "-o", tmp_path / "a.gif", *options)
    assert not list(tmp_path.iterdir())


def test_a_simulated_run_can_be_watched(run, tab):
    command = [sys.executable, "-m", "simnet", "run", "site", "--web", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            tab.goto(next(filter(None, (re.search(r"http\S+", s) for s in process.stderr)))[0])
            expect(tab.locator("h2")).to_have_count(3, timeout=60_000)
            expect(tab.locator("circle.target")).to_have_count(1)
            expect(tab.locator(".sensors tbody tr")).to_have_count(6 + 5 + 8)
        finally:
            process.kill()
