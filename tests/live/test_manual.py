"""The examples in docs/broker.md work as they are printed."""

import pytest

from tests.manual import examples


def test_the_config_with_the_anchors(probe, start, tmp_path):
    (tmp_path / "anchors.csv").write_text(examples("broker.md", "csv")[0])
    (tmp_path / "site.toml").write_text(examples("broker.md", "toml")[0])
    node = start(probe, config=tmp_path / "site.toml", home_assistant=False)
    ranges = {"hall": 412, "kitchen": 224, "study": 566, "bedroom": 447}
    links = [{"A": room, "R": str(centimetres)} for room, centimetres in ranges.items()]
    for target in ("phone:1", "tag1"):
        probe.publish(f"uwb/{target}/links", {"links": links})
    probe.publish("zigbee2mqtt/cellar/north", {"temperature": 12, "humidity": 70})
    (row,) = probe.estimates(1)
    assert (row["x"], row["y"]) == pytest.approx((4, 1), abs=0.02)
    assert (row["target"], row["zone"]) == ("tag1", "kitchen")
    assert node.stop()["arrays"]["cellar"]["readings"]["used"] == 1
