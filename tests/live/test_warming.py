"""A node's own process compiles nothing, since that would cost it the memory for good."""

import numba

from simnet.live import warming
from simnet.live.config import Config, make_plans


def test_another_process_runs_before_anything_is_compiled_here(monkeypatch):
    kernel, compiled_at_start = numba.njit(lambda: 1), []
    process = warming.multiprocessing.get_context("spawn").Process
    start = process.start

    def watched(child):
        compiled_at_start.append(len(kernel.signatures))
        start(child)
        child.join()
        assert child.exitcode == 0

    monkeypatch.setattr(warming, "_rehearse", lambda plan: kernel())
    monkeypatch.setattr(process, "start", watched)
    (plan,) = make_plans(Config(devices=[{"preset": "tasmota"}], timezone="Europe/Oslo"))
    for _ in range(2):
        warming.warm_up(plan)
    assert compiled_at_start == [0]
