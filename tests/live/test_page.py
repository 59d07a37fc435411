"""The live page in a real browser, against `simnet attach` on a real broker."""

import re

import numpy as np
from playwright.sync_api import expect

from simnet.topics import escape

ANCHORS = {"<b>x</b>": 0, "A1": 12, "A2": 12 + 9j, "A3": 9j, "A4": 6 - 2j, "A5": 6 + 11j}


def test_the_page_follows_a_target_and_flags_a_failing_sensor(
    probe, launch, tab, tmp_path, wait_for
):
    anchors = tmp_path / "anchors.csv"
    rows = (f"{name},{complex(at).real},{complex(at).imag}\n" for name, at in ANCHORS.items())
    anchors.write_text("sensor,x,y\n" + "".join(rows))
    options = "--broker", probe.url, "--prefix", probe.prefix, "--anchors", anchors
    node = launch("attach", *options, "--web", 0, "--json")
    probe.wait_online(1, node)
    tab.goto(re.search(r"http://127\.0\.0\.1:\d+/", node.log)[0])
    noise = np.random.default_rng(0)

    def walk(start, stuck=None):
        """Twenty seconds at 0.2 m/s. Gives the target's place on the screen at their end."""
        for time in start + np.arange(200) / 10:
            for name, at in ANCHORS.items():
                value = abs(2 + 0.2 * time + 4j - at) + noise.normal(0, 0.03)
                reading = {"time": time, "value": 7.0 if name == stuck else value}
                sent = probe.send(escape(name), reading)
            if time % 5 == 0:  # stay within the broker's queue
                sent.wait_for_publish()
        shown = tab.locator(".targets td").nth(1)
        wait_for(lambda: abs(float(shown.inner_text().split(",")[0]) - (2 + 0.2 * time)) < 0.2)
        return tab.evaluate("document.querySelector('circle.target').cx.baseVal.value")

    before = walk(0)
    odd = tab.locator(".sensors tr", has_text="<b>x</b>")
    expect(odd.locator(".badge")).to_have_text("ok")
    assert walk(20, stuck="<b>x</b>") > before + 100
    expect(odd).to_have_class("flagged")
    expect(tab.locator("svg text.flagged")).to_contain_text(["<b>x</b>: "])
    assert tab.locator("b").count() == 0
    assert node.stop()["readings"]["received"] == 2400
