"""The server and its views, fed by hand."""

import json
import socket
import time
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import simnet
from nodes.messages import Counts, Estimates
from nodes.settings import Anchors, Settings
from simnet.summary import summarise
from simnet.tables import estimates_table
from simnet.web import LivePage, View
from simnet.web.view import MOST_TARGETS

ANCHORS = Anchors(("A", "B"), np.array([[0.0, 0], [10, 10]]))


def estimates(names, mean, variance=0.04, time=0.0):
    count, dims = len(names), len(mean)
    means, covariances = np.tile(mean, (count, 1)), np.tile(variance * np.eye(dims), (count, 1, 1))
    codes, times = np.arange(count, dtype=np.int32), np.full(count, time)
    rows = Estimates(times, codes, means, covariances, means, 0 * codes, tuple(names), None)
    return estimates_table(rows)


def view(name="Hall", anchors=ANCHORS):
    made = View(name, Settings(model="range" if anchors else "array"), anchors)
    made.report(summarise(Counts(used=7), {}, {}))
    return made


def ask(page, path="/state.json", method="GET", **headers):
    connection = HTTPConnection(urlsplit(page.url).netloc, timeout=10)
    connection.request(method, path, headers=headers)
    response = connection.getresponse()
    answer = response.status, response.read()
    connection.close()
    return answer


@pytest.fixture(scope="module")
def page():
    with LivePage(0) as page:
        page.add(view())
        yield page


def test_it_listens_on_loopback_and_only_reads(page):
    assert urlsplit(page.url).hostname == "127.0.0.1"
    assert json.loads(ask(page)[1])[0]["counts"]["received"] == 7
    assert ask(page, method="POST")[0] == 405
    assert ask(page, "/view.py")[0] == 404


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8000", 200),
        ("[::1]:8000", 200),
        (socket.gethostname(), 200),
        ("site.example", 403),
        ("localhost.site.example:8000", 403),
        ("[", 403),
    ],
)
def test_only_the_machines_own_names_are_answered(page, host, status):
    assert ask(page, Host=host)[0] == status


def test_a_bad_or_taken_port_is_explained(page):
    with pytest.raises(simnet.InputError, match="another port"):
        LivePage(urlsplit(page.url).port)
    with pytest.raises(simnet.InputError, match="such as 8000"):
        LivePage("70000")


def test_a_browser_that_never_reads_holds_up_nobody():
    with LivePage(0) as page, socket.socket() as stalled:
        hall = page.add(view())
        hall.show(estimates([f"tag{number}" for number in range(900)], [1.0, 2]))
        time.sleep(0.3)
        stalled.connect(("127.0.0.1", urlsplit(page.url).port))
        stalled.sendall(b"GET /state.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
        hall.show(estimates(["late"], [3.0, 4]))
        deadline = time.monotonic() + 120  # only a failure waits this long
        while b'"late"' not in ask(page)[1]:
            assert time.monotonic() < deadline


def test_a_view_keeps_the_latest_targets_and_drops_lost_ones():
    hall = view()
    for batch in range(30):
        hall.show(estimates([f"{batch}-{number}" for number in range(100)], [1.0, 2]))
        hall.digest()
    hall.show(estimates(["29-0"], [3.0, 4]))
    hall.forget(["29-1"])
    hall.digest()
    targets = {target["name"]: target for target in hall.state()["targets"]}
    assert len(targets) == MOST_TARGETS - 1
    assert "29-1" not in targets
    assert targets["29-0"]["mean"] == [3, 4]
    assert targets["29-0"]["ellipse"][:2] == pytest.approx([0.2 * 2.4477] * 2, rel=1e-4)


@pytest.mark.parametrize("period", [0.5, 60])
def test_the_rate_is_steady_and_falls_away_in_silence(monkeypatch, period):
    def rate(at):
        monkeypatch.setattr("simnet.web.view.time", SimpleNamespace(monotonic=lambda: at))
        return hall.state()["rates"]["readings"]

    hall = View("Hall", Settings(), ANCHORS)
    for count in range(30):
        rate(count * period)
        hall.report(summarise(Counts(used=count), {}, {}))
    assert rate(29.9 * period) == pytest.approx(1 / period)
    assert rate(60 * period) < 0.05 / period


def test_the_page_fits_a_phone_and_finds_a_restarted_node(tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    with LivePage(0) as page:
        page.add(view()).show(estimates(["x" * 90, *map(str, range(300))], [1.0, 2], np.nan))
        air = page.add(view("<b>air</b>", None))
        for second in range(3):
            air.show(estimates(["default"], [20.0 + second], time=second))
        tab.goto(page.url)
        expect(tab.locator("h2")).to_have_text(["Hall", "<b>air</b>"])
        expect(tab.locator("circle.target")).to_have_count(301)
        expect(tab.locator(".targets").last).to_contain_text("22.00 ± 0.20")
        assert tab.evaluate("document.documentElement.scrollWidth") == 360
    expect(tab.get_by_role("status")).to_contain_text("No answer")
    with LivePage(urlsplit(page.url).port) as again:
        again.add(view("Yard"))
        expect(tab.locator("h2")).to_have_text(["Yard"])
        expect(tab.get_by_role("status")).to_have_text("Live")
