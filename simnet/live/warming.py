"""Having the kernels ready before anyone waits for them."""

import multiprocessing
import signal

from numba.core import event

from simnet.live.channel import Channel
from simnet.live.config import Plan
from simnet.live.router import Input
from simnet.topics import Reading


def warm_up(plan: Plan) -> None:
    """Load the kernels. Another process compiles any that lack, as that takes 200 MB for good."""
    try:
        with event.install_listener("numba:compile", _Refusal()):
            _rehearse(plan)
    except _NotCompiledError:
        compiler = multiprocessing.get_context("spawn").Process(target=_compile, args=[plan])
        compiler.start()
        compiler.join()
        _rehearse(plan)


def _compile(plan: Plan) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the node to answer
    _rehearse(plan)


def _rehearse(plan: Plan) -> None:
    """Run nodes that are thrown away."""
    channel = Channel(plan, "all", "warm-up")
    sensors = plan.anchors.names if plan.anchors else ("a", "b", "c")
    heard = [(sensor, Reading(1.0, time), True) for time in (0.0, 1.0) for sensor in sensors]
    channel.step(Input(heard), 0.0, last=True)
    channel.summary()


class _NotCompiledError(Exception):
    pass


class _Refusal(event.Listener):  # type: ignore[misc]
    def on_start(self, started: object) -> None:
        raise _NotCompiledError

    def on_end(self, ended: object) -> None:
        pass
