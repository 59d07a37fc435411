"""One MQTT client, driven from the caller's own thread, that reconnects by itself.

paho's callbacks only take notes here. Everything else happens in `exchange`, so nothing that is
slow or raises can kill a network thread, and there is none to contend with.
"""

import logging
import secrets
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import islice, takewhile
from typing import Any, Self

from paho.mqtt import client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from nodes.errors import InputError
from simnet.live.mqtt.broker import Broker, BrokerError
from simnet.live.mqtt.client import Client, Message, Outgoing
from simnet.live.mqtt.filters import disjoint
from simnet.topics import OFFLINE, ONLINE

log = logging.getLogger(__name__)

KEEPALIVE = 30  # seconds; a broker declares a silent client dead after one and a half times this
PATIENCE = 10.0  # seconds to wait for any one answer from the broker
RETRY_DELAYS = (0.1, 2.0)  # seconds before the first and, after doubling, each later attempt
SESSION_EXPIRY = 7 * 24 * 3600  # seconds that a broker keeps readings for a node that is down
RECEIVE_MAXIMUM = 65_535  # the most MQTT 5 allows; messages in flight escape the broker's queue
OUTBOX_BYTES = 32 << 20  # some 100,000 estimates, kept while the broker is away
INTAKE_BYTES = 4 << 20  # an exchange ends early with this much, since loopback brings 1 GB a second
BURST = 100  # packets handled between two looks at the clock


class Connection:
    """Subscribes to `filters`, and keeps `online` or `offline` retained at `status`, if given.

    A `greeting` goes before each `online`, for a broker that has lost its retained messages.
    With a `session` id the broker keeps messages while the client is away, and until each is
    acknowledged with `acknowledge`.
    """

    def __init__(
        self,
        broker: Broker,
        filters: Iterable[str] = (),
        *,
        optional: Iterable[str] = (),
        status: str | None = None,
        greeting: Iterable[Outgoing] = (),
        session: str | None = None,
    ) -> None:
        self.broker = broker
        self.filters = disjoint(filters)
        self.optional = list(optional)
        """Further filters, which the broker may refuse."""
        self.status = status
        self.modern = True
        """Whether it speaks MQTT 5."""
        self.ready = False
        """Whether it is connected and subscribed."""
        self.connections = 0
        self.resumed = False
        """Whether the broker still had this client's session when it last connected."""
        self.dropped = 0
        """Messages that were never sent, because the outbox was full."""
        self.denied: set[str] = set()
        """The first few topics that the broker said it would not pass on."""
        self._durable = session is not None
        self._subscription: int | None = None  # the packet id of the request for `filters`
        self._greeting = list(greeting)
        self._id = session or new_client_id()
        self._arrived: list[Message] = []
        self._received = self._arrived_bytes = 0
        self._held: deque[tuple[int, int]] = deque()  # (place in the stream, packet id)
        self._outbox: deque[Outgoing] = deque()
        self._outbox_bytes = 0
        self._unconfirmed: dict[int, str] = {}  # topics, by packet id
        self._refusal: Exception | None = None
        self._retry_at, self._retry_delay = 0.0, RETRY_DELAYS[0]

    def __enter__(self) -> Self:
        protocol = self.broker.protocol
        if protocol != "3.1.1" and self._open(mqtt.MQTTv5):
            return self
        if protocol != "5" and self._open(mqtt.MQTTv311):
            return self
        hint = (
            "It may need a client certificate (--certificate, --key)."
            if self.broker.tls
            else "If that port uses TLS, write mqtts://."
        )
        raise self._refusal or BrokerError(f"{self.broker} did not answer as a broker. {hint}")

    def __exit__(self, *raised: object) -> None:
        # A clean disconnect neither fires the will nor waits for what is still under way.
        self._set_status(OFFLINE)
        if self.ready:
            self._refusal = None
            self.flush()
        self.ready = False
        self._client.disconnect()
        self._client.loop_write()

    @property
    def backlog(self) -> int:
        """How many published messages are not yet in the broker's hands."""
        return len(self._outbox) + len(self._unconfirmed) + self._client.want_write()

    @property
    def congested(self) -> bool:
        """Whether the broker takes messages more slowly than they are published."""
        return self.ready and self._outbox_bytes > OUTBOX_BYTES // 8

    def publish(self, topic: str, payload: bytes, qos: int = 0, retain: bool = False) -> None:
        """Queue a message. It leaves, in order, during the next `exchange` or `send`."""
        self._outbox.append(Outgoing(topic, payload, qos, retain))
        self._outbox_bytes += len(topic) + len(payload)
        while self._outbox_bytes > OUTBOX_BYTES:
            self._next_out()
            self.dropped += 1

    def exchange(self, seconds: float, eager: bool = False) -> list[Message]:
        """Run the network for `seconds`, or if `eager` until a message is there. Returns those."""
        deadline = time.monotonic() + seconds
        while self._turn(deadline - time.monotonic()) and time.monotonic() < deadline:
            if (eager and self._arrived) or self._full:
                break
        return self._hand_over()

    def read(self, seconds: float) -> list[Message]:
        """Like `exchange`, but only for as long as messages are waiting."""
        deadline, received = time.monotonic() + seconds, -1
        while received < self._received and time.monotonic() < deadline and not self._full:
            received = self._received
            self._turn(0.0)
        return self._hand_over()

    def acknowledge(self, count: int) -> None:
        """Let the broker forget the first `count` messages that were ever returned."""
        while self._held and self._held[0][0] <= count:
            self._client.ack(self._held.popleft()[1], 1)

    def unsubscribe(self, filters: list[str]) -> None:
        if filters:
            self._client.unsubscribe(filters)

    def flush(self) -> bool:
        """Wait until the broker has all that was published. False if it stops taking messages."""
        while backlog := self.backlog:
            if not self._wait(lambda: self.backlog < backlog):
                return False
        return True

    def send(self) -> None:
        """Write as much of the outbox as the socket takes."""
        client = self._client
        client.loop_write()
        while self._outbox and self.ready and not client.want_write():
            if self._outbox[0].qos:
                message = self._next_out()
                self._unconfirmed[client.publish(*message).mid] = message.topic
                if len(self._unconfirmed) >= BURST:
                    return
            else:
                run = list(takewhile(lambda each: not each.qos, islice(self._outbox, BURST)))
                client.publish_together(self._next_out() for _ in run)

    @property
    def _full(self) -> bool:
        return self._arrived_bytes > INTAKE_BYTES

    def _hand_over(self) -> list[Message]:
        arrived, self._arrived, self._arrived_bytes = self._arrived, [], 0
        return arrived

    def _next_out(self) -> Outgoing:
        message = self._outbox.popleft()
        self._outbox_bytes -= len(message.topic) + len(message.payload)
        return message

    def _set_status(self, word: bytes) -> None:
        if self.status:
            self.publish(self.status, word, qos=1, retain=True)

    def _open(self, version: Any) -> bool:
        """Connect for the first time. False if the broker may want another version of MQTT."""
        broker, options = self.broker, dict[str, Any]()
        modern = self.modern = version == mqtt.MQTTv5
        client = self._client = Client(
            self._on_message,
            self._id,
            clean_session=None if modern else not self._durable,
            protocol=version,
            reconnect_on_failure=False,
        )
        if modern:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.ReceiveMaximum = RECEIVE_MAXIMUM
            properties.SessionExpiryInterval = SESSION_EXPIRY if self._durable else 0
            options = {"clean_start": not self._durable, "properties": properties}
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set_context(broker.tls)
        if self.status:
            client.will_set(self.status, OFFLINE, qos=1, retain=True)
        client.on_socket_open = _send_without_delay
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_disconnect = self._on_disconnect
        try:
            client.connect(broker.host, broker.port, KEEPALIVE, **options)
        except OSError as error:
            raise _explain(error, broker) from None
        self._wait(lambda: self.ready or client.socket() is None)
        return self.ready

    def _wait(self, done: Callable[[], bool]) -> bool:
        deadline = time.monotonic() + PATIENCE
        while not done() and time.monotonic() < deadline:
            self._turn(0.05)
        return done()

    def _turn(self, timeout: float) -> bool:
        """Send, wait for the socket at most `timeout`, and read. False while disconnected."""
        client = self._client
        before = self.backlog
        if len(self._unconfirmed) < BURST:
            self.send()
        link: Any = client.socket()
        if link is None:
            self._reconnect(timeout)
            return False
        if hasattr(socket, "TCP_QUICKACK"):  # or a broker that uses Nagle's algorithm waits 40 ms
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        # TLS may hold decrypted bytes that select() cannot see.
        buffered = isinstance(link, ssl.SSLSocket) and link.pending()
        wait = 0.0 if buffered or self.backlog < before else max(timeout, 0.0)
        if select.select([link], [link] if client.want_write() else [], [], wait)[0] or buffered:
            # paho would build this callback's costly arguments for each QoS 0 message too.
            client.on_publish = self._on_publish
            for _ in range(BURST):
                received = self._received
                if client.loop_read() or self._received == received or self._full:
                    break
            client.on_publish = None
        if not self._durable:
            self.acknowledge(self._received)
        client.loop_misc()
        if self._refusal:
            raise self._refusal
        return True

    def _reconnect(self, timeout: float) -> None:
        if time.monotonic() < self._retry_at:
            time.sleep(max(timeout, 0.0))
            return
        try:
            self._client.reconnect()
        except OSError as error:
            log.debug("%s", _explain(error, self.broker))
        self._retry_at = time.monotonic() + self._retry_delay
        self._retry_delay = min(2 * self._retry_delay, RETRY_DELAYS[1])

    def _on_connect(self, _: Any, __: Any, flags: Any, reason: ReasonCode, limits: Any) -> None:
        if reason in ("Bad user name or password", "Not authorized"):
            who = f"user {self.broker.user!r}" if self.broker.user else "a client without a user"
            self._refusal = InputError(
                f"{self.broker} refused {who}: not authorized. Check the user name in "
                "mqtt://user@host, and the password in SIMNET_PASSWORD."
            )
        elif reason.is_failure:
            if reason != "Unsupported protocol version" and not self.connections:
                self._refusal = BrokerError(f"{self.broker} refused the connection: {reason}.")
        else:
            self.resumed = flags.session_present
            for text in self.optional:
                self._client.subscribe(text, 1)
            if self.filters:
                self._subscription = self._client.subscribe([(f, 1) for f in self.filters])[1]
            else:
                self._on_ready()

    def _on_subscribe(self, _: Any, __: Any, mid: int, reasons: Any, properties: Any) -> None:
        if mid != self._subscription:
            return
        answers = zip(self.filters, reasons, strict=False)
        if refused := [text for text, reason in answers if reason.is_failure]:
            self._refusal = InputError(
                f"{self.broker} refused the subscription to {', '.join(refused)}. "
                "Allow this user to read those topics."
            )
        else:
            self._on_ready()

    def _on_ready(self) -> None:
        if self.connections:
            gap = "" if self.resumed else " Readings sent in the meantime may be missing."
            log.warning("Connected to %s again.%s", self.broker, gap)
        self.ready = True
        self.connections += 1
        self._retry_delay = RETRY_DELAYS[0]
        for message in self._greeting:
            self.publish(*message)
        self._set_status(ONLINE)

    def _on_message(self, message: Message) -> None:
        self._arrived.append(message)
        self._received += 1
        self._arrived_bytes += len(message.payload)
        if message.packet:
            self._held.append((self._received, message.packet))

    def _on_publish(self, _: Any, __: Any, mid: int, reason: ReasonCode, properties: Any) -> None:
        topic = self._unconfirmed.pop(mid, None)
        if topic and reason.is_failure and len(self.denied) < 3 and topic not in self.denied:
            log.warning("%s refused a message to %r: %s.", self.broker, topic, reason)
            self.denied.add(topic)

    def _on_disconnect(self, *details: Any) -> None:
        if self.ready:
            log.warning("Lost the connection to %s. Trying again until it is back.", self.broker)
        self.ready = False
        self._held.clear()  # after a restart, the same packet ids stand for other messages


def new_client_id() -> str:
    """An id that no other client has, in the 23 letters and digits that every broker accepts."""
    return f"simnet{secrets.token_hex(8)}"


def _send_without_delay(client: Any, userdata: Any, link: Any) -> None:
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _explain(error: OSError, broker: Broker) -> Exception:
    match error:
        case ssl.SSLCertVerificationError():
            return InputError(
                f"The certificate of {broker} is not trusted: {error.verify_message.rstrip('.')}. "
                "Give its authority with --ca, and use the host name that it was issued for."
            )
        case ssl.SSLError() | ConnectionResetError() if broker.tls:
            return BrokerError(f"TLS with {broker} failed. If that port has none, write mqtt://.")
        case ConnectionRefusedError():
            return BrokerError(f"Nothing is listening at {broker}. Is the broker running?")
        case _:
            return BrokerError(f"Cannot reach {broker}: {error.strerror or error}.")
