"""Messages that wait to be fused, within a bound on their memory."""

from collections import deque
from collections.abc import Iterator

from simnet.live.mqtt.client import Message

INBOX_BYTES = 32 << 20  # a few seconds of work at the greatest rate
STEP_BYTES = 1 << 20  # a fraction of a second of work, after which the socket is read again
MESSAGE_BYTES = 300  # what a message costs beyond its payload


class Inbox:
    """Under overload the oldest messages are shed, so that estimates stay fresh."""

    def __init__(self) -> None:
        self.taken = 0
        """How many messages have left it."""
        self._messages: deque[Message] = deque()
        self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, messages: list[Message]) -> None:
        self._messages += messages
        self._bytes += sum(len(message.payload) + MESSAGE_BYTES for message in messages)

    def take(self, busy: bool) -> Iterator[tuple[Message, bool]]:
        """One step's messages in order, each with whether it is shed. If `busy`, only those."""
        rest = INBOX_BYTES if busy else max(min(self._bytes, INBOX_BYTES) - STEP_BYTES, 0)
        while self._bytes > rest:
            message, shed = self._messages.popleft(), self._bytes > INBOX_BYTES
            self._bytes -= len(message.payload) + MESSAGE_BYTES
            self.taken += 1
            yield message, shed
