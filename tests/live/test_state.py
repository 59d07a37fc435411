"""`--state`: nothing is lost, counted twice or silently replaced."""

import random
import shutil
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import simnet
from simnet import InputError
from simnet.live.channel import Channel
from simnet.live.config import Config, make_plans
from simnet.live.mqtt.client import Message
from simnet.live.router import Input
from simnet.live.state import store
from simnet.live.state.ledger import Ledger
from simnet.live.state.store import Store
from simnet.tables import read_anchors
from simnet.topics import Reading

SAVED = Path(__file__).parent / "saved"
OFFSET = 0.3


def walk(anchors, epochs):
    """Time, sensor and range: a circle, read with noise and one offset."""
    places, rng = read_anchors(anchors), np.random.default_rng(1)
    for time in (np.arange(epochs) / 10).tolist():
        at = 6 * np.cos(time / 3), 6 * np.sin(time / 3)
        ranges = np.linalg.norm(places.positions - at, axis=1) + rng.normal(OFFSET, 0.05, 6)
        yield from zip([time] * 6, places.names, ranges.tolist(), strict=True)


@contextmanager
def opened(folder, anchors, role="all"):
    """A node's ledger and channel, recovered from the folder."""
    channels = [Channel(*make_plans(Config(anchors=str(anchors))), role, "node")]
    with Store(folder) as held:
        ledger = Ledger(held, "node", role)
        unsent = ledger.recover(channels)
        ledger.checkpoint(channels)
        yield ledger, channels[0], unsent


def learn(folder, anchors):
    """Leaves 500 epochs in the checkpoint, and 100 more in the journal."""
    readings = [(sensor, Reading(value, time), True) for time, sensor, value in walk(anchors, 600)]
    with opened(folder, anchors) as (ledger, channel, _):
        for step in range(12):
            given = Input(readings[300 * step : 300 * (step + 1)])
            channel.step(given, 5.0 * step)
            ledger.write(5.0 * step, {"": given}, has_output=True)
            if step == 9:
                ledger.checkpoint([channel])
    return channel


def finished(channel):
    channel.step(Input(), 60.0, last=True)
    return channel.summary()


def test_ten_kills_lose_no_reading_and_no_calibration(probe, launch, anchors, tmp_path, catch_up):
    readings = list(walk(anchors, 550))
    arguments = ["attach", "--broker", probe.url, "--prefix", probe.prefix, "--anchors", anchors]
    arguments += ["--state", tmp_path / "state", "--json"]
    chance = random.Random(1)
    for life in range(11):
        node = launch(*arguments, "--protocol", "5" if life < 6 else "3.1.1")
        probe.wait_online(life + 1, node)
        fatal = chance.randrange(100, 300)
        for place, (time, sensor, value) in enumerate(readings[300 * life : 300 * (life + 1)]):
            sent = probe.send(sensor, {"value": value, "time": time})
            if life < 10 and place == fatal:
                probe.estimates(50 * life + fatal // 12)  # so that it dies with work under way
                sent.wait_for_publish()
                node.kill()
    catch_up(probe)
    summary = node.stop()
    columns = dict(zip(("time", "sensor", "value"), zip(*readings, strict=True), strict=True))
    unbroken = simnet.locate(columns, anchors, online=True)
    assert summary["readings"] == unbroken.summary["readings"]
    assert summary["readings"]["received"] == len(readings)
    for name, learned in unbroken.summary["sensors"].items():
        assert summary["sensors"][name] == pytest.approx(learned)
    assert {row["time"] for row in probe.estimates(550)} == set(unbroken.table["time"])
    assert len(set(probe.statuses())) == 1


def test_a_stop_within_an_epoch_loses_nothing(probe, start, anchors, tmp_path):
    readings = list(walk(anchors, 10))
    for share in (readings[:33], readings[33:]):
        with Store(tmp_path) as held:
            node = start(probe, anchors=anchors, ledger=Ledger(held, "node", "all"))
            for time, sensor, value in share:
                probe.send(sensor, {"value": value, "time": time})
            counts = node.stop()["readings"]
    assert counts["received"] == counts["used"] + counts["outlier"] == 60


def test_the_journal_brings_back_what_the_checkpoint_lacks(anchors, tmp_path):
    before = learn(tmp_path, anchors)
    with opened(tmp_path, anchors) as (_, after, unsent):
        assert finished(after) == finished(before)
    assert len(unsent) == 100


def test_only_a_resent_message_is_a_repeat(anchors, tmp_path):
    with opened(tmp_path, anchors) as (ledger, *_):
        assert not ledger.is_repeat(Message("a", b"1", packet=7))
        ledger.write(0.0, {}, has_output=False)
    with opened(tmp_path, anchors) as (ledger, *_):
        assert ledger.is_repeat(Message("a", b"1", packet=7, resent=True))
        assert not ledger.is_repeat(Message("a", b"1", packet=7))
        assert not ledger.is_repeat(Message("a", b"2", packet=7, resent=True))


def test_a_death_between_checkpoint_and_emptying_counts_nothing_twice(anchors, tmp_path):
    learn(tmp_path, anchors)
    journal = (tmp_path / "journal").read_bytes()
    with opened(tmp_path, anchors):
        pass
    (tmp_path / "journal").write_bytes(journal)
    with opened(tmp_path, anchors) as (_, channel, _):
        assert finished(channel)["readings"]["received"] == 3600


def test_a_torn_journal_is_used_as_far_as_it_goes_and_kept(anchors, tmp_path, caplog):
    learn(tmp_path, anchors)
    torn = (tmp_path / "journal").read_bytes()[:-10]
    (tmp_path / "journal").write_bytes(torn)
    with opened(tmp_path, anchors) as (_, channel, _):
        assert finished(channel)["readings"]["received"] == 3300
    assert [path.read_bytes() for path in tmp_path.glob("journal.damaged-*")] == [torn]
    assert "damaged" in caplog.text


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: b"",
        lambda saved: saved[: len(saved) // 2],
        lambda saved: saved[:2000] + bytes(100) + saved[2100:],
    ],
)
def test_a_damaged_checkpoint_is_reported_and_kept(anchors, tmp_path, damage):
    learn(tmp_path, anchors)
    path = tmp_path / "checkpoint.npz"
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"checkpoint\.npz is damaged"), opened(tmp_path, anchors):
        pass
    assert path.read_bytes() == damaged


def test_a_folder_that_is_not_this_nodes_is_refused(anchors, tmp_path, monkeypatch):
    learn(tmp_path, anchors)
    moved = tmp_path / "moved.csv"
    moved.write_text(Path(anchors).read_text().replace("A0,1,", "A0,2,"))
    with pytest.raises(InputError, match="other anchors"), opened(tmp_path, moved):
        pass
    with pytest.raises(InputError, match="--role all"), opened(tmp_path, anchors, "fusion"):
        pass
    with Store(tmp_path), pytest.raises(InputError, match="Another node"), Store(tmp_path):
        pass
    monkeypatch.setattr(store, "VERSION", 0)
    with pytest.raises(InputError, match="newer"), opened(tmp_path, anchors):
        pass


@pytest.mark.parametrize("folder", sorted(SAVED.glob("format-*")), ids=lambda path: path.name)
def test_the_state_of_every_release_still_opens(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    with opened(tmp_path, SAVED / "anchors.csv") as (_, channel, _):
        summary = finished(channel)
    assert summary["readings"]["received"] == 3600
    offsets = [sensor["offset"] for sensor in summary["sensors"].values()]
    assert np.mean(offsets) == pytest.approx(OFFSET, abs=0.1)


def test_this_format_has_a_saved_state():
    assert (SAVED / f"format-{store.VERSION}" / "checkpoint.npz").exists()


if __name__ == "__main__":  # python -m tests.live.test_state saves one for a new format
    newest = SAVED / f"format-{store.VERSION}"
    shutil.rmtree(newest, ignore_errors=True)
    learn(newest, SAVED / "anchors.csv")
    (newest / "lock").unlink(missing_ok=True)
