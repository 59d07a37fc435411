import json
import re

import jinja2
import pytest

from simnet.live.state.ledger import Ledger
from simnet.live.state.store import Store


def test_discovery_leads_to_the_estimate_the_zone_and_the_health(probe, start, anchors, wait_for):
    home = f"{probe.prefix}/home"
    probe.client.subscribe(
        [(f"{probe.prefix}/{kind}/#", 0) for kind in ("home", "presence", "health")]
    )
    zones = {"desk": {"polygon": [[0, 0], [5, 0], [5, 5], [0, 5]]}}
    node = start(probe, anchors=anchors, zones=zones, home_assistant=home)
    probe.send_epoch(0, target="{{ 7*7 }}/#")
    wait_for(lambda: len(probe.under("health")) == 6)
    latest = {message.topic: message.payload.decode() for message in list(probe.heard)}
    states = {}
    for message in probe.under("home/sensor"):
        assert re.fullmatch(f"{home}/sensor/[a-zA-Z0-9_-]+/config", message.topic)
        entity = json.loads(message.payload)
        state = latest[entity["state_topic"]]
        if template := entity.get("value_template"):
            state = jinja2.Template(template).render(value_json=json.loads(state))
        states[entity["name"]] = state
        checks = entity.get("availability") or [{"topic": entity["availability_topic"]}]
        assert all(latest[check["topic"]] == "online" for check in checks)
    assert (float(states["x"]), float(states["y"])) == pytest.approx((2, 3), abs=1e-3)
    assert (states["zone"], states["A0 health"], len(states)) == ("desk", "ok", 9)

    probe.publish(f"{home}/status", "online")
    wait_for(lambda: len(probe.under("home/sensor")) == 18)

    for second in range(1, 30):
        probe.send_epoch(second, target="{{ 7*7 }}/#" if second < 3 else "other")
    wait_for(lambda: any(message.payload == b"offline" for message in probe.under("presence")))
    node.stop()


def test_a_target_is_unavailable_after_a_restart_until_it_is_heard(
    probe, start, tmp_path, wait_for
):
    probe.client.subscribe(f"{probe.prefix}/presence/+")
    for time in (0, 1):
        with Store(tmp_path) as held:
            ledger = Ledger(held, "node", "all")
            node = start(probe, ledger=ledger, home_assistant=f"{probe.prefix}/home")
            probe.send("a", {"value": 1, "time": time})
            probe.estimates(time + 1)
            node.stop()
    wait_for(lambda: len(probe.under("presence")) >= 3)
    assert [m.payload for m in probe.under("presence")] == [b"online", b"offline", b"online"]
