"""Publishing recorded readings, no faster than the nodes take them.

A broker acknowledges every message and then drops what a slow subscriber has no room for. So the
publisher pings between its readings, and waits for the nodes' answers.
"""

import logging
import secrets
import time
from collections import Counter
from collections.abc import Iterable, Iterator

from nodes.errors import InputError
from nodes.messages import Progress
from simnet.live.mqtt.broker import Broker, BrokerError
from simnet.live.mqtt.connection import PATIENCE, Connection
from simnet.tables import Record
from simnet.topics import ONLINE, Reading, Topics, encode, name_in

log = logging.getLogger(__name__)

Timed = tuple[float, str, bytes]
"""A message: when it is due in the recording's seconds, its topic and its payload."""

STRIDE = 200  # messages between pings
LEAD = 3  # pings that may be unanswered: with STRIDE, well under Mosquitto's queue of 1,000
BLIND_RATE = 4000.0  # messages a second with no node to ask; a Python subscriber takes 30,000
ROLL_CALL = 2.0  # seconds for a node that is `online` to show that it is alive
GLANCE = 0.002  # seconds between looks at the answers


def messages_of(record: Record, topics: Topics, progress: Progress) -> Iterator[Timed]:
    """One message for each reading, in time order."""
    readings, origin = record.readings, record.clock.origin
    sent: Counter[int] = Counter()
    topic_of = [topics.readings(sensor) for sensor in readings.sensors]
    columns = (readings.time, readings.sensor, readings.target, readings.value)
    for start in range(0, len(readings.time), STRIDE):
        progress(start / len(readings.time))
        chunk = (column[start : start + STRIDE].tolist() for column in columns)
        for when, sensor, target, value in zip(*chunk, strict=True):
            reading = Reading(value, origin + when, readings.targets[target], sent[sensor])
            sent[sensor] += 1
            yield when, topic_of[sensor], encode(reading)


def replay(messages: Iterable[Timed], broker: Broker, topics: Topics, speed: float) -> int:
    """Publish at `speed` times real time, or 0 for no waiting. Returns how many were published."""
    if not 0 <= speed < float("inf"):
        raise InputError("--speed must be positive, or 0 for as fast as the nodes accept.")
    count = 0
    with Connection(broker, optional=[topics.status(), topics.pong()]) as connection:
        pace = _Pace(connection, topics)
        zero = None
        for count, (when, topic, payload) in enumerate(messages, 1):
            if speed:
                zero = time.monotonic() - when / speed if zero is None else zero
                pace.wait_until(zero + when / speed)
            connection.publish(topic, payload, qos=1)
            if count % STRIDE == 0:
                pace.ping(LEAD)
        pace.ping(0)
        if not pace.nodes:
            log.info("No node answered under %s/. `simnet attach` starts one.", topics.prefix)
    return count


class _Pace:
    def __init__(self, connection: Connection, topics: Topics) -> None:
        self._connection, self._topics = connection, topics
        self._token = secrets.token_hex(4).encode()
        self._pings, self._pinged_at = 0, 0.0
        self._answered: dict[str, int] = {}  # the last ping that each living node has answered
        self.ping(0, ROLL_CALL)

    @property
    def nodes(self) -> int:
        return len(self._answered)

    def wait_until(self, moment: float) -> None:
        while (left := moment - time.monotonic()) > 0:
            self._listen(min(left, 1.0))

    def ping(self, lead: int, patience: float = PATIENCE) -> None:
        """Return once the broker has every message, and no node is over `lead` pings behind."""
        connection = self._connection
        self._pings += 1
        connection.publish(self._topics.ping(), b"%s %d" % (self._token, self._pings), qos=1)
        if not connection.flush():
            raise BrokerError(f"{connection.broker} has stopped taking readings.")
        if any(topic != self._topics.ping() for topic in connection.denied):
            raise InputError(f"{connection.broker} refuses the readings. Let this user write them.")
        self._listen(0)
        if not self._answered:
            self.wait_until(self._pinged_at + STRIDE / BLIND_RATE)
        self._pinged_at = time.monotonic()
        while behind := [node for node, n in self._answered.items() if n < self._pings - lead]:
            if time.monotonic() > self._pinged_at + patience:
                log.warning(
                    "No answer from %s, so it is not waited for.", ", ".join(map(repr, behind))
                )
                self._answered = {n: last for n, last in self._answered.items() if n not in behind}
            self._listen(GLANCE)

    def _listen(self, seconds: float) -> None:
        for message in self._connection.exchange(seconds):
            node = name_in(message.topic)
            token, _, number = message.payload.partition(b" ")
            if message.topic == self._topics.pong(node):
                if token == self._token and number.isdigit():
                    self._answered[node] = int(number)
            elif message.payload == ONLINE:
                self._answered.setdefault(node, self._pings - 1)
            else:
                self._answered.pop(node, None)
