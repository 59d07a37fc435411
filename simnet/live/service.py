"""The loop of a live node: read the broker, step the pipelines, publish what they give."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from simnet.live.channel import LISTED_TARGETS, STEP_READINGS, Channel, Output
from simnet.live.config import MAIN, Config, Plan, Role
from simnet.live.inbox import Inbox
from simnet.live.mqtt.broker import Broker
from simnet.live.mqtt.connection import Connection
from simnet.live.peers import Peers
from simnet.live.recorder import Recorder
from simnet.live.router import Input, Inputs, Router
from simnet.live.state.ledger import Ledger
from simnet.live.watchers.home_assistant import HomeAssistant
from simnet.live.watchers.watcher import Rates, Report, Watcher, parts
from simnet.topics import ONLINE, Topics, encode

log = logging.getLogger(__name__)

TICK = 0.02  # seconds that messages gather, so that each call to the nodes has work to do
LONGEST_STEP = 0.1  # seconds on the nodes' clock: a stall of ours is not the sensors' silence
REPORT_INTERVAL = 0.5  # seconds
RATE_REPORTS = 10  # reports that a rate is averaged over
SILENCE = 10.0  # seconds after the start without a reading, before the user is told
LAST_CALL = 1.0  # seconds at most, after a signal, for taking what the broker has already sent
QUIET = 0.06  # seconds without a message that end the last call; Nagle's algorithm can hold 0.04


class Service:
    """A node in one of the three roles, with all of a config's pipelines."""

    def __init__(
        self,
        broker: Broker,
        config: Config,
        plans: list[Plan],
        role: Role,
        node: str,
        *,
        ledger: Ledger | None = None,
        recorders: Mapping[str, Recorder] | None = None,
        watchers: Iterable[Watcher] = (),
    ) -> None:
        topics = Topics(config.prefix)
        self.channels = [Channel(plan, role, node, config.qos) for plan in plans]
        self._watchers, self._ledger, self._recorders = list(watchers), ledger, recorders or {}
        self._peers = peers = Peers(topics, plans, role, node)
        takes = peers.partition.takes if role == "estimator" else None
        self._router = Router(topics, [] if role == "fusion" else plans, takes)
        self.connection = connection = Connection(
            broker,
            self._router.filters + peers.filters,
            optional=peers.optional,
            status=topics.status(node),
            greeting=peers.greeting,
            session=ledger.header.session if ledger else None,
        )
        self._assistant = None
        if config.discovery_prefix and role != "estimator":
            self._assistant = HomeAssistant(config.discovery_prefix, plans, connection)
            self._watchers.append(self._assistant)
            connection.optional.append(self._assistant.birth)
        self._inbox = Inbox()
        self._now = 0.0  # the nodes' clock, which stands still while they cannot hear
        self._connections = self._estimates = 0
        self._weights: dict[str, bytes] = {}
        self._tallies: deque[tuple[float, ...]] = deque(maxlen=RATE_REPORTS)
        self._checked = False

    def run(self, stopped: Callable[[], bool]) -> dict[str, Any]:
        """Serve until `stopped()`, then flush. Returns the summary."""
        connection, stale = self.connection, self._recover()
        with connection:
            connection.unsubscribe(stale)
            log.info(
                "Connected to %s, listening on %s", connection.broker, " ".join(connection.filters)
            )
            self._started = self._stepped = self._reported = time.monotonic()
            while not stopped():
                has_work = bool(self._inbox or self._behind) and not connection.congested
                self._inbox.add(connection.read(TICK) if has_work else connection.exchange(TICK))
                self._step()
            for claim in self._peers.hand_over():
                connection.publish(*claim)
            deadline = time.monotonic() + LAST_CALL
            while time.monotonic() < deadline and (arrived := connection.exchange(QUIET)):
                self._inbox.add(arrived)
                self._step()
            while self._inbox or self._behind:
                connection.exchange(TICK)  # only to send: what comes now is too late
                self._step()
            self._finish()
        return self.summary()

    def summary(self, most_targets: int | None = None) -> dict[str, Any]:
        arrays = {channel.plan.name: channel.summary(most_targets) for channel in self.channels}
        summary = arrays.pop(MAIN, None) or _totals(arrays.values())
        broker = {"messages": self._inbox.taken, "unsent": self.connection.dropped}
        return summary | {"broker": broker} | ({"arrays": arrays} if arrays else {})

    @property
    def _behind(self) -> bool:
        return any(channel.behind for channel in self.channels)

    def _recover(self) -> list[str]:
        """Restore what was saved. Returns the session's filters that are no longer wanted."""
        if not (ledger := self._ledger):
            return []
        for message in ledger.recover(self.channels):
            self.connection.publish(*message)
        if self._assistant:
            for channel in self.channels:
                self._assistant.resume(channel.plan, channel.memory.rows)
        self._now = ledger.header.now
        filters = self.connection.filters
        stale = [text for text in ledger.header.filters if text not in filters]
        ledger.header.filters = filters + stale
        ledger.checkpoint(self.channels)
        return stale

    def _step(self) -> None:
        connection, ledger = self.connection, self._ledger
        if connection.connections > self._connections:
            self._on_connect()
        moment, congested = time.monotonic(), connection.congested
        busy = congested or self._behind
        if connection.ready and not busy:
            self._now += min(moment - self._stepped, LONGEST_STEP)
        self._stepped = moment

        inputs, most = self._take(busy), 0 if congested else STEP_READINGS
        outputs = [
            each.step(inputs.get(each.plan.name, Input()), self._now, most=most)
            for each in self.channels
        ]
        if ledger:
            ledger.write(self._now, inputs, any(out.messages or out.table for out in outputs))
        for name in self._recorders.keys() & inputs.keys():
            self._recorders[name].write(inputs[name])
        self._publish(outputs)
        if ledger:
            ledger.settle(connection, self._inbox.taken, self.channels)
        if moment - self._reported >= REPORT_INTERVAL:
            self._report()

    def _take(self, busy: bool) -> Inputs:
        inputs, ledger, assistant = Inputs(), self._ledger, self._assistant
        for message, shed in self._inbox.take(busy):
            if ledger and message.packet and ledger.is_repeat(message):
                continue
            if self._router.route(message, inputs, shed):
                continue
            self._peers.route(message, inputs)
            if assistant and message.topic == assistant.birth and message.payload == ONLINE:
                assistant.announce_again()
        return inputs

    def _publish(self, outputs: list[Output]) -> None:
        publish, answers = self.connection.publish, self._peers.answers
        for channel, (messages, table, lost) in zip(self.channels, outputs, strict=True):
            for message in messages:
                publish(*message)
            if table:
                self._estimates += len(table["time"])
                for watcher in self._watchers:
                    watcher.on_estimates(channel.plan, table)
            for watcher in self._watchers if lost else ():
                watcher.on_lost(channel.plan, lost)
        while answers:
            publish(*answers.pop(0))
        self.connection.send()

    def _on_connect(self) -> None:
        """The broker may have restarted, without its retained messages."""
        self._connections = self.connection.connections
        self._weights.clear()
        if not self.connection.resumed:
            self._peers.partition.forget()
        if self._assistant:
            self._assistant.announce_again()
        for channel in self.channels:
            if channel.estimator and self._connections > 1:
                channel.estimator.expect_repeats()

    def _report(self) -> None:
        self._reported = time.monotonic()
        self._router.set_clock()
        if self.connection.ready:
            self._peers.keep_up(self._now)
        summary = self.summary(LISTED_TARGETS)
        own = [parts(summary)[channel.plan.name] for channel in self.channels]
        for channel, part in zip(self.channels, own, strict=True):
            name, weights = channel.plan.name, encode(part["sensors"])
            learned = part["sensors"] and part["readings"]["used"]
            if learned and self.connection.ready and weights != self._weights.get(name):
                self._weights[name] = weights
                self.connection.publish(channel.plan.topics.weights(), weights, 1, retain=True)
        received = sum(part["readings"]["received"] for part in own)
        self._tallies.append((self._reported, self._inbox.taken, received, self._estimates))
        span, *counts = (b - a for a, b in zip(self._tallies[0], self._tallies[-1], strict=True))
        rates = Rates(*(count / span for count in counts)) if span else Rates()
        for watcher in self._watchers:
            watcher.on_report(Report(summary, rates, self.connection.ready))
        if not self._checked and self._reported - self._started > SILENCE and self.connection.ready:
            self._check_start(heard=self._router.heard or self._estimates > 0)

    def _check_start(self, heard: bool) -> None:
        """A broker's access list denies in silence, so silence has to be remarked on."""
        self._checked = True
        if not self._peers.listed:
            log.warning(
                "The broker did not pass this node's status back, so its estimates may not get "
                "through either. Allow this user to read and write under the topic prefix."
            )
        if not heard:
            log.warning(
                "No readings after %.0f s. If the sensors should have reported by now, check their "
                "topics with --list, and that this user may read them.",
                SILENCE,
            )

    def _finish(self) -> None:
        """Publish what open windows hold. A checkpoint keeps them open, for readings under way."""
        ledger, connection = self._ledger, self.connection
        fuses = any(channel.fusion for channel in self.channels)
        if ledger and fuses:
            ledger.checkpoint(self.channels)
        while True:
            self._publish([each.step(Input(), self._now, last=True) for each in self.channels])
            if not self._behind:
                break
            while connection.congested:
                connection.exchange(TICK)
        if ledger and not fuses:  # a partial, unlike an estimate, must not be sent twice
            ledger.checkpoint(self.channels)
        connection.acknowledge(self._inbox.taken)
        self._report()
        for claim in self._peers.greeting:
            connection.publish(*claim._replace(payload=b""))


def _totals(summaries: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """The top of a summary that has only named arrays."""
    counts = [summary["readings"] for summary in summaries]
    readings = {key: sum(each[key] for each in counts) for key in counts[0]}
    return {"readings": readings, "sensors": {}, "targets": {}}
