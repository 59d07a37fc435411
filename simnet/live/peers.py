"""What a node hears from other nodes and from `replay`, as opposed to from sensors."""

from collections.abc import Callable

from simnet.live.config import Plan, Role
from simnet.live.mqtt.client import Message
from simnet.live.mqtt.connection import Outgoing
from simnet.live.partition import Partition
from simnet.live.router import Inputs
from simnet.topics import ONLINE, Topics, encode, name_in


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
        self._fused = [plan.name for plan in plans if role == "fusion"]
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

    def _on_status(self, message: Message, inputs: Inputs) -> None:
        node = name_in(message.topic)
        self.listed |= node == self._node and message.payload == ONLINE
        self.partition.note_status(node, message.payload)
        self._tell_fusion(inputs)

    def _on_claim(self, message: Message, inputs: Inputs) -> None:
        self.partition.note_claim(name_in(message.topic), message.payload)
        self._tell_fusion(inputs)

    def _tell_fusion(self, inputs: Inputs) -> None:
        for name in self._fused:
            inputs[name].estimators = self.partition.estimators(name)

    def _on_ping(self, message: Message, inputs: Inputs) -> None:
        self.answers.append(Outgoing(self._topics.pong(self._node), message.payload))

    def _on_partial(self, message: Message, inputs: Inputs) -> None:
        inputs[self._names[_filter_of(message)]].partials.append(message.payload)

    def _on_weights(self, message: Message, inputs: Inputs) -> None:
        inputs[self._names[message.topic]].weights = message.payload


def _filter_of(message: Message) -> str:
    return f"{message.topic.rpartition('/')[0]}/+"
