"""One estimator wired to one fusion node, in one process."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from nodes.encoding.packing import State
from nodes.estimator import PartialEstimator
from nodes.fusion import FusionNode
from nodes.messages import Estimates, Partial
from nodes.settings import Anchors, Settings


class Pipeline:
    """Receives as an estimator does, and is polled as a fusion node is."""

    def __init__(self, settings: Settings, anchors: Anchors | None = None) -> None:
        self.fusion = FusionNode(settings, anchors)
        self.estimator = PartialEstimator("local", settings, anchors)
        self.receive = self.estimator.receive
        self.receive_one = self.estimator.receive_one
        self.reject = self.estimator.reject
        self.expect_repeats = self.estimator.expect_repeats
        self._now = 0.0

    def poll(self, now: float) -> Estimates | None:
        self._now = now
        if partial := self.estimator.poll(now):
            self._hand_over(partial)
        return self.fusion.poll(now)

    def flush(self) -> Estimates | None:
        self._hand_over(self.estimator.flush())
        return self.fusion.flush()

    def state(self) -> State:
        return self.estimator.state() | self.fusion.state()

    def restore(self, state: Mapping[str, NDArray[Any]]) -> None:
        self.estimator.restore(state)
        self.fusion.restore(state)

    def _hand_over(self, partial: Partial) -> None:
        self.fusion.receive(partial, self._now)
        if partial.own is not None:
            self.estimator.receive_weights(self.fusion.sensors())
