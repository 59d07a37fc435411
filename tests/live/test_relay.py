"""`simnet run --broker`."""

import json

import pytest

import simnet
from simnet.live.mqtt.broker import Access, parse_url
from simnet.relay import relay
from simnet.sim.running import simulate
from simnet.sim.scenario.loading import load_scenario
from simnet.topics import Topics


def test_a_subscriber_sees_the_track_of_the_virtual_run(probe, wait_for):
    shorter = {"duration": 10.0, "estimators.count": 2}
    probe.client.subscribe([(f"{probe.prefix}/{kind}/+", 0) for kind in ("readings", "partials")])
    probe.sync()
    with relay(parse_url(probe.url, Access()), Topics(probe.prefix)) as make_broker:
        real = simulate(load_scenario("tracking", 1, shorter), make_broker=make_broker)
    track = simnet.run("tracking", 1, shorter).table
    assert real.table["x"] == pytest.approx(track["x"])
    assert [row["x"] for row in probe.estimates(len(track["x"]))] == pytest.approx(track["x"])
    assert len(probe.under("readings")) == real.summary["readings"]["received"]
    assert len({message.topic for message in probe.under("partials")}) == 2
    wait_for(lambda: len(probe.statuses(b"offline")) == 2)


def test_local_needs_no_broker_running(mosquitto, launch):
    run = launch("run", "array", "--broker", "local", "--set", "duration=5", "--json")
    assert run.wait() == 0, run.log
    virtual = simnet.run("array", overrides={"duration": 5}).summary
    assert json.loads(run.out)["readings"] == virtual["readings"]
