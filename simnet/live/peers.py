"""What a node hears from other nodes and from `replay`, as opposed to from sensors."""

import time
from collections.abc import Callable

from simnet.live.config import Plan, Role
from simnet.live.mqtt.client import Message, Outgoing
from simnet.live.partition import Partition
from simnet.live.router import Inputs
from simnet.topics import ONLINE, Topics, encode, name_in

RENEWAL = 5.0  # seconds between an estimator's claims
LEASE = 30.0  # seconds that a claim lasts: a broker that loses power keeps it, and fires no will


class Peers:
    def __init__(self, topics: Topics, plans: list[Plan], role: Role, node: str) -> None:
        claim = {plan.name: plan.claim for plan in plans}
        self.partition = Partition(node, claim)
        claimed = Outgoing(topics.claims(node), encode(claim), qos=1, retain=True)
        self.greeting = [claimed] if role == "estimator" else []
        self.listed = False
        """Whether the broker has passed this node's own `online` back."""
        self.answers: list[Outgoing] = []
        """To publish after the step's output, so that they vouch for it."""
        self._topics, self._node = topics, node
        self._shared = [plan.name for plan in plans if role != "all"]
        self._now, self._renewed = 0.0, time.monotonic()
        self._claimed: dict[str, float] = {}  # when each claim was last heard, by its topic
        self._names: dict[str, str] = {}  # of pipelines, by filter
        self._handlers: dict[str, Callable[[Message, Inputs], None]] = {
            topics.status(node if role == "all" else None): self._on_status,
            topics.ping(): self._on_ping,
        }
        if role != "all":
            self._handlers[topics.claims()] = self._on_claim
            for plan in plans:
                text = plan.topics.partials() if role == "fusion" else plan.topics.weights()
                self._handlers[text] = self._on_partial if role == "fusion" else self._on_weights
                self._names[text] = plan.name
        self.optional = list(self._handlers) if role == "all" else [topics.ping()]
        """The filters that the node can do without."""
        self.filters = [text for text in self._handlers if text not in self.optional]

    def route(self, message: Message, inputs: Inputs) -> None:
        if handler := self._handlers.get(message.topic) or self._handlers.get(_filter_of(message)):
            handler(message, inputs)

    def keep_up(self, now: float) -> None:
        """Renew this node's claim, and withdraw those that were not. `now` is the nodes' clock."""
        self._now = now
        if time.monotonic() - self._renewed >= RENEWAL:
            self._renewed = time.monotonic()
            self.answers += [claim._replace(qos=0) for claim in self.greeting]
        for topic, heard in list(self._claimed.items()):
            if now - heard > LEASE:
                del self._claimed[topic]
                self.answers.append(Outgoing(topic, b"", qos=1, retain=True))

    def hand_over(self) -> list[Outgoing]:
        """A claim to no sensors. Others take them, while the fusion node still waits for this."""
        nothing = encode({name: [] for name in self._shared})
        self.greeting = [claim._replace(payload=nothing) for claim in self.greeting]
        return self.greeting

    def _on_status(self, message: Message, inputs: Inputs) -> None:
        node = name_in(message.topic)
        self.listed |= node == self._node and message.payload == ONLINE
        self.partition.note_status(node, message.payload)
        self._tell_nodes(inputs)

    def _on_claim(self, message: Message, inputs: Inputs) -> None:
        if self.partition.note_claim(name_in(message.topic), message.payload):
            self._tell_nodes(inputs)
        if message.payload:
            self._claimed[message.topic] = self._now
        else:
            self._claimed.pop(message.topic, None)

    def _tell_nodes(self, inputs: Inputs) -> None:
        for name in self._shared:
            inputs[name].estimators = self.partition.estimators(name)

    def _on_ping(self, message: Message, inputs: Inputs) -> None:
        self.answers.append(Outgoing(self._topics.pong(self._node), message.payload))

    def _on_partial(self, message: Message, inputs: Inputs) -> None:
        inputs[self._names[_filter_of(message)]].partials.append(message.payload)

    def _on_weights(self, message: Message, inputs: Inputs) -> None:
        inputs[self._names[message.topic]].weights = message.payload


def _filter_of(message: Message) -> str:
    return f"{message.topic.rpartition('/')[0]}/+"
