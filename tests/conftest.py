import logging
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import simnet
from simnet.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# The commands that tests start must find this same package, from any folder.
os.environ["PYTHONPATH"] = str(Path(simnet.__file__).parents[1])

RECORDINGS = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def recordings():
    """The folder of real recordings, which is not part of the project."""
    if not RECORDINGS.is_dir():
        pytest.skip("the real recordings are not beside this checkout, in ../shared/data")
    return RECORDINGS


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs the programs that tests drive, so there a skip for want of one is a failure."""
    report = yield
    reason = report.longrepr[2] if report.skipped and isinstance(report.longrepr, tuple) else ""
    if os.environ.get("CI") and re.search("mosquitto|chromium|ffmpeg", reason, re.IGNORECASE):
        report.outcome, report.longrepr = "failed", reason
    return report


@pytest.fixture(scope="module")  # no longer, as it keeps an event loop running
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not on PATH: install it, as with apt-get install chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def tab(chromium):
    """A tab of a real, headless browser. An error in a page's script fails the test."""
    page, errors = chromium.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs in this process, which saves a second of imports."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["simnet", *line.split()])
        for name in ("simnet", "nodes"):
            monkeypatch.setattr(logging.getLogger(name), "handlers", [])
            monkeypatch.setattr(logging.getLogger(name), "level", logging.NOTSET)
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
