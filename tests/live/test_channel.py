"""One pipeline's nodes, stepped without a broker."""

import numpy as np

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
