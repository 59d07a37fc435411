"""One pipeline's nodes, or those of them that this process runs."""

from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nodes import FusionNode, PartialEstimator
from nodes.encoding import wire
from nodes.encoding.packing import State, load, save
from nodes.limits import MAX_TARGETS
from nodes.messages import Counts, Estimates, Partial
from simnet.live.config import Plan, Role
from simnet.live.mqtt.client import Outgoing
from simnet.live.router import Input
from simnet.result import Table
from simnet.summary import summarise
from simnet.tables import estimates_table
from simnet.topics import decode_weights, encode, encode_estimates
from simnet.zones import Zones

LISTED_TARGETS = 1000  # in a running report; past this many, lost ones leave the summary too
STEP_READINGS = 50_000  # fused in one step, whose estimates then take some 30 MB
MOMENT = 0.05  # seconds that a round of readings without time stamps may take to arrive
ROUNDING = 1e-6  # seconds by which `every` may be missed, since 0.3 − 0.2 < 0.1

MISSING = "{:,} messages never arrived. If the broker dropped them, raise its max_queued_messages."


class Output(NamedTuple):
    messages: list[Outgoing]
    table: Table | None = None
    lost: list[str] = []  # noqa: RUF012


class Memory(msgspec.Struct):
    """What a checkpoint holds of a channel, besides its nodes."""

    taken: int = 0
    refused: dict[str, int] = {}
    rows: dict[str, int] = {}
    published: dict[str, float] = {}
    """The time of each target's last row that `every` let through."""
    estimators: list[str] = []
    zones: dict[str, tuple[str, float, float]] = {}


class Channel:
    def __init__(self, plan: Plan, role: Role, node: str, qos: int = 0) -> None:
        self.plan, self.memory = plan, Memory()
        settings, anchors = plan.settings, plan.anchors
        self.estimator = None if role == "fusion" else PartialEstimator(node, settings, anchors)
        self.fusion = None if role == "estimator" else FusionNode(settings, anchors)
        self._zones = Zones(plan.zones) if plan.zones else None
        self._node, self._qos = node, qos

    @property
    def behind(self) -> bool:
        """Whether more was due than the last step could fuse."""
        return self.estimator is not None and self.estimator.behind

    def step(
        self, given: Input, now: float, last: bool = False, most: int = STEP_READINGS
    ) -> Output:
        """Take one step's input and return what is due. The `last` ones wait for nothing."""
        partial = self._estimate(given, now, last, most) if self.estimator else None
        if not self.fusion:
            topic = self.plan.topics.partials(self._node)
            return Output([Outgoing(topic, wire.encode(partial), 1)] if partial else [])
        estimates, messages, table = self._fuse(given, partial, now, last), [], None
        if estimates is not None and len(estimates.time):
            table = estimates_table(estimates)
            if self._zones:
                table["zone"] = self._zones.label(estimates)
            messages = self._messages(table)
        lost = self.fusion.lost()
        if len(self.memory.rows) > 2 * MAX_TARGETS:  # in a flood the node cannot name them all
            lost = list({*lost, *self.memory.rows.keys() - set(self.fusion.tracker.targets)})
        return Output(messages + [self._forget(target) for target in lost], table, lost)

    def summary(self, most_targets: int | None = None) -> dict[str, Any]:
        memory, fusion = self.memory, self.fusion
        if not fusion:  # only the fusion node learns what became of the readings
            invalid = sum(memory.refused.values())
            counts = Counts(used=memory.taken, invalid=invalid)
            return summarise(counts, {}, {}, refused=memory.refused)
        targets = {
            target: {"rows": rows} for target, rows in islice(memory.rows.items(), most_targets)
        }
        sections: dict[str, Any] = {"refused": memory.refused, "missing": fusion.missing}
        notes = fusion.notes() + [MISSING.format(fusion.missing)] * bool(fusion.missing)
        return summarise(fusion.counts, fusion.sensors(), targets, notes, **sections)

    def _estimate(self, given: Input, now: float, last: bool, most: int) -> Partial | None:
        estimator, memory = self.estimator, self.memory
        assert estimator
        if given.weights:
            with suppress(ValueError):
                estimator.receive_weights(decode_weights(given.weights))
        if given.estimators is not None:
            estimator.expect_gaps()
        for reason, count in given.refused.items():
            memory.refused[reason] = memory.refused.get(reason, 0) + count
            estimator.reject(count)
        for sensor, reading, stamped in given.readings:
            reading.hand_to(estimator, sensor, now, stamped)
            memory.taken += reading.size
        return estimator.flush(most) if last else estimator.poll(now, most)

    def _fuse(
        self, given: Input, local: Partial | None, now: float, last: bool
    ) -> Estimates | None:
        fusion, before = self.fusion, self.memory.estimators
        assert fusion
        living = self.memory.estimators = before if given.estimators is None else given.estimators
        for node in set(living).difference(before):
            fusion.expect(node, now)
        if local:
            fusion.receive(local, now)
            if self.estimator and local.own:  # in one process the weights need no topic
                self.estimator.receive_weights(fusion.sensors())
        for payload in given.partials:
            try:
                fusion.receive(wire.decode(payload), now)
            except ValueError:
                self.memory.refused["partial"] = self.memory.refused.get("partial", 0) + 1
        for node in set(before).difference(living):  # after its last partials
            fusion.drop(node)
        return fusion.flush() if last else fusion.poll(now)

    def _messages(self, table: Table) -> list[Outgoing]:
        rows = self.memory.rows
        topics = {}
        for target, count in Counter(table["target"].tolist()).items():
            rows[target] = rows.get(target, 0) + count
            topics[target] = self.plan.topics.estimates(target)
        if every := self.plan.section.every:
            table = self._thin(table, every)
        return [Outgoing(topics[name], row, self._qos) for name, row in encode_estimates(table)]

    def _thin(self, table: Table, every: float) -> Table:
        """Of rows that come at almost one time the last is kept, as it rests on all of them."""
        published, kept = self.memory.published, []
        rows = list(zip(table["target"].tolist(), table["time"].tolist(), strict=True))
        newest, moment = dict(rows), min(MOMENT, every / 2)
        for row, (target, time) in enumerate(rows):
            if 0 < newest[target] - time < moment:
                continue
            if abs(time - published.get(target, np.inf)) >= every - ROUNDING:
                published[target] = time
                kept.append(row)
        return {key: column[kept] for key, column in table.items()}

    def _forget(self, target: str) -> Outgoing:
        self.memory.published.pop(target, None)
        if len(self.memory.rows) > LISTED_TARGETS:
            self.memory.rows.pop(target, None)
        if self._zones:
            self._zones.forget([target])
        return Outgoing(self.plan.topics.lost(target), encode({"target": target}), self._qos)

    def state(self) -> State:
        self.memory.zones = self._zones.state() if self._zones else {}
        arrays = {"memory": save(self.memory)}
        for kind, node in (("estimator", self.estimator), ("fusion", self.fusion)):
            arrays |= {
                f"{kind}/{key}": array for key, array in (node.state() if node else {}).items()
            }
        return arrays

    def restore(self, arrays: State) -> None:
        self.memory = load(arrays, "memory", Memory)
        if self._zones:
            self._zones.restore(self.memory.zones)
        for kind, node in (("estimator", self.estimator), ("fusion", self.fusion)):
            if node:
                node.restore(within(arrays, kind))


def within(arrays: State, folder: str) -> State:
    start = f"{folder}/"
    return {
        key.removeprefix(start): array for key, array in arrays.items() if key.startswith(start)
    }
