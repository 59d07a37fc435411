"""`--state`: every reading counts exactly once, however the process ends.

A step's input is journalled before its output is published, and is on the disk before its messages
are acknowledged. A message that the broker sends again in between is known by its packet id.
"""

import logging
import time
import zlib
from collections import deque

import msgspec
import numpy as np

from nodes.encoding.packing import load, save
from simnet.live.channel import Channel, within
from simnet.live.config import Plan, Role
from simnet.live.mqtt.client import Message, Outgoing
from simnet.live.mqtt.connection import Connection, new_client_id
from simnet.live.router import Input
from simnet.live.state.store import Store

log = logging.getLogger(__name__)

SYNC_INTERVAL = 10.0  # seconds that an acknowledgement may wait, to spare an SD card
MOST_HELD = 200  # messages: after a crash they take up room in the broker's queue of 1,000
SMALLEST_WINDOW = 10  # messages that any broker keeps in flight; Mosquitto's 20 rules MQTT 3.1.1
STALL = 0.2  # seconds of silence which suggest that the broker waits for acknowledgements
MOST_RESENT = 100_000  # messages that recovery publishes again


class Header(msgspec.Struct):
    node: str
    role: str
    session: str
    now: float = 0.0
    filters: list[str] = []
    channels: list[tuple[str, str]] = []
    """The name of each, and what its learning depends on."""


class Entry(msgspec.Struct, omit_defaults=True):
    """One step, in the journal."""

    now: float = 0.0
    inputs: dict[str, Input] = {}
    packets: list[tuple[int, int]] = []
    """The id and the checksum of each message that is to be acknowledged."""
    delivered: bool = False
    """No step, but a mark: the broker has the output of all before it."""


class Ledger:
    def __init__(self, store: Store, node: str, role: Role) -> None:
        """`node` names a new node. One that has run before keeps its name."""
        self._store, self._saved = store, store.load()
        self.header = Header(node, role, new_client_id())
        self._checksums = np.zeros(1 << 16, np.uint32)  # of the last message with each packet id
        if self._saved is not None:
            try:
                self.header = load(self._saved, "header", Header)
                self._checksums[:] = self._saved["checksums"]
            except (KeyError, ValueError):
                raise store.unusable("is damaged") from None
            if self.header.role != role:
                raise store.unusable(f"belongs to a node with --role {self.header.role}")
        self._packets: list[tuple[int, int]] = []
        self._undelivered = False
        self._held, self._window = 0, MOST_HELD
        self._first_held = self._last_held = 0.0

    def recover(self, channels: list[Channel]) -> list[Outgoing]:
        """Bring the channels to where they were. Returns what may not have been published."""
        saved, self._saved = self._saved, None
        if saved is None:
            return []
        by_name = {channel.plan.name: channel for channel in channels}
        for place, (name, basis) in enumerate(self.header.channels):
            if name not in by_name or basis != _basis(by_name[name].plan):
                raise self._store.unusable("was learned with other anchors, arrays or settings")
            try:
                by_name[name].restore(within(saved, str(place)))
            except (KeyError, ValueError) as error:
                raise self._store.unusable(f"does not fit this node ({error})") from None
        unsent: deque[Outgoing] = deque(maxlen=MOST_RESENT)
        for entry in map(msgspec.msgpack.Decoder(Entry).decode, self._store.entries()):
            if entry.delivered:
                unsent.clear()
                continue
            self.header.now = entry.now
            for packet, checksum in entry.packets:
                self._checksums[packet] = checksum
            for name, channel in by_name.items():
                unsent += channel.step(entry.inputs.get(name, Input()), entry.now).messages
        log.info("Resumed from %s.", self._store.checkpoint)
        return list(unsent)

    def is_repeat(self, message: Message) -> bool:
        """Whether this QoS 1 message was taken before. Either way, it awaits acknowledgement."""
        self._last_held = message.arrival
        if not self._held:
            self._first_held = message.arrival
        self._held += 1
        checksum = zlib.crc32(message.payload, zlib.crc32(message.topic.encode()))
        if message.resent and self._checksums[message.packet] == checksum:
            return True
        self._checksums[message.packet] = checksum
        self._packets.append((message.packet, checksum))
        return False

    def write(self, now: float, inputs: dict[str, Input], has_output: bool) -> None:
        self.header.now = now
        if inputs or has_output or self._packets:
            self._store.append(msgspec.msgpack.encode(Entry(now, inputs, self._packets)))
            self._packets = []
            self._undelivered |= has_output

    def settle(self, connection: Connection, taken: int, channels: list[Channel]) -> None:
        """Acknowledge the first `taken` messages, and checkpoint, if either is due."""
        if self._undelivered and not connection.backlog:
            self._store.append(msgspec.msgpack.encode(Entry(delivered=True)))
            self._undelivered = False
        now = time.monotonic()
        if not connection.modern:
            self._window = SMALLEST_WINDOW
        elif self._held >= SMALLEST_WINDOW and now - self._last_held > STALL:
            self._window = min(self._window, self._held)
        if self._held >= self._window or (self._held and now - self._first_held > SYNC_INTERVAL):
            self._store.sync()
            connection.acknowledge(taken)
            self._held = 0
        if self._store.due:
            self.checkpoint(channels)

    def checkpoint(self, channels: list[Channel]) -> None:
        self.header.channels = [(each.plan.name, _basis(each.plan)) for each in channels]
        arrays = {"header": save(self.header), "checksums": self._checksums}
        for place, channel in enumerate(channels):
            arrays |= {f"{place}/{key}": array for key, array in channel.state().items()}
        self._store.save(arrays)
        self._window = MOST_HELD  # a mere pause may have passed for a stall


def _basis(plan: Plan) -> str:
    """What would make a saved calibration wrong if it changed."""
    anchors = plan.anchors
    places = sorted(zip(anchors.names, anchors.positions.tolist(), strict=True)) if anchors else []
    return msgspec.json.encode([plan.settings.model, plan.section.unit, places]).decode()
