"""One pipeline's nodes, stepped without a broker."""

import json

import numpy as np
import pytest

from simnet.live.channel import Channel
from simnet.live.config import Config, make_plans
from simnet.live.router import Input
from simnet.topics import Reading


def test_own_estimates_use_the_learned_weights_when_one_process_runs_both_nodes():
    (plan,) = make_plans(Config(fusion={"rule": "lmse", "calibration": "none"}))
    channel, random, fused = Channel(plan, "all", "node"), np.random.default_rng(0), []
    for step in range(300):
        values = random.normal(20, [0.02, 0.02, 0.02, 1, 1, 1]).tolist()
        heard = [(f"S{i}", Reading(value, step / 10), True) for i, value in enumerate(values)]
        if table := channel.step(Input(heard), step / 10).table:
            fused += table["value"].tolist()
    assert np.std(fused[150:]) < 0.05  # equal weights give 0.29


def test_every_keeps_the_row_that_rests_on_a_whole_round(anchors):
    (plan,) = make_plans(Config(anchors=anchors, every=1.0))
    ranges = [11.0454, 9.2195, 19.7231, 10.1980, 8.5440, 7.2801]
    heard = [(f"A{i}", Reading(value, 100 + i / 1000), False) for i, value in enumerate(ranges)]
    (message,) = Channel(plan, "all", "node").step(Input(heard), 0.0, last=True).messages
    row = json.loads(message.payload)
    assert (row["x"], row["y"]) == pytest.approx((2, 3), abs=0.01)
