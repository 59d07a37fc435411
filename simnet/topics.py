"""Topic names and payloads, the same on the virtual broker and on a real one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import msgspec
import numpy as np
from numpy.typing import NDArray

from nodes.errors import InputError
from nodes.messages import DEFAULT_TARGET, Readings, SensorReport

if TYPE_CHECKING:
    from nodes.estimator import PartialEstimator

ONLINE, OFFLINE = b"online", b"offline"

_KINDS = {"readings", "partials", "estimates", "status", "weights", "lost", "claims", "arrays"}
_KINDS |= {"ping", "pong", "presence", "health"}

# MQTT's separator and wildcards, the escape itself, and the code points that a broker may refuse.
_NONCHARACTERS = "".join(chr(plane << 16 | end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_UNSAFE = re.compile(f"[/+#%\x00-\x1f\x7f-\x9f\ufdd0-\ufdef{_NONCHARACTERS}]")


def escape(name: str) -> str:
    """A user's name as one topic level: `a/#` becomes `a%2F%23`, and `Küche` stays."""
    return _UNSAFE.sub(lambda unsafe: quote(unsafe[0], safe=""), name)


def name_in(topic: str) -> str:
    """The sensor, node or target that a topic's last level names."""
    return unquote(topic.rpartition("/")[2])


@dataclass(frozen=True)
class Topics:
    """The topics of one pipeline. Without a name, each method gives the filter for all of them."""

    prefix: str = "simnet"

    def __post_init__(self) -> None:
        if (
            not self.prefix
            or self.prefix[0] == "$"
            or _UNSAFE.search(re.sub("[/%]", "", self.prefix))
        ):
            raise InputError(
                f"{self.prefix!r} cannot be a topic prefix. "
                "Use a name such as site/hall, with no + or # and no leading $."
            )

    def readings(self, sensor: str | None = None) -> str:
        return self._topic("readings", sensor)

    def partials(self, node: str | None = None) -> str:
        return self._topic("partials", node)

    def estimates(self, target: str | None = None) -> str:
        return self._topic("estimates", target)

    def status(self, node: str | None = None) -> str:
        return self._topic("status", node)

    def weights(self) -> str:
        return f"{self.prefix}/weights"

    def lost(self, target: str | None = None) -> str:
        return self._topic("lost", target)

    def claims(self, node: str | None = None) -> str:
        return self._topic("claims", node)

    def ping(self) -> str:
        """A publisher asks here how far the nodes have got, and each answers on `pong`."""
        return f"{self.prefix}/ping"

    def pong(self, node: str | None = None) -> str:
        return self._topic("pong", node)

    def presence(self, target: str) -> str:
        return self._topic("presence", target)

    def health(self, sensor: str) -> str:
        return self._topic("health", sensor)

    def array(self, name: str) -> "Topics":
        """The topics of a named array at the same site."""
        return Topics(self._topic("arrays", name))

    def owns(self, topic: str) -> bool:
        """Whether a topic is one of these, or of a named array's."""
        start = f"{self.prefix}/"
        return topic.startswith(start) and topic.removeprefix(start).partition("/")[0] in _KINDS

    def _topic(self, kind: str, name: str | None) -> str:
        return f"{self.prefix}/{kind}/{'+' if name is None else escape(name)}"


class Reading(msgspec.Struct, omit_defaults=True, gc=False):
    """One reading, or a batch of one sensor's readings of one target."""

    value: float | list[float]
    time: float | list[float] | None = None
    target: str = DEFAULT_TARGET
    seq: int | None = None
    """Counts the sensor's messages, so that gaps and repeats show."""

    def pairs(self) -> list[tuple[Any, float]]:
        """The time and value of each reading."""
        times, values = self.time, self.value
        if isinstance(times, list) and isinstance(values, list):
            return list(zip(times, values, strict=True))
        return [(times, value) for value in (values if isinstance(values, list) else [values])]

    def hand_to(
        self, estimator: "PartialEstimator", sensor: str, now: float, stamped: bool = True
    ) -> None:
        """Deliver it, singly or as a batch. It must have a time by now."""
        time: Any = self.time
        if not isinstance(self.value, list):
            estimator.receive_one(sensor, self.target, time, self.value, now, self.seq, stamped)
            return
        times, values = (np.fromiter(cells, np.float64, len(time)) for cells in (time, self.value))
        codes = np.zeros(len(time), np.int32)
        batch = Readings(times, codes, codes, values, (self.target,), (sensor,))
        estimator.receive(batch, now, self.seq)

    @property
    def size(self) -> int:
        return len(self.value) if isinstance(self.value, list) else 1


encode = msgspec.json.Encoder().encode
"""The payload of a `Reading`, of a row, or of the sensors' reports. NaN is written as null."""

_decode_reading = msgspec.json.Decoder(Reading | float).decode
decode_weights = msgspec.json.Decoder(dict[str, SensorReport]).decode


def decode_reading(payload: bytes) -> Reading:
    """The reading in a payload, which may be a bare number. Raises ValueError if there is none."""
    reading: Reading | float = _decode_reading(payload)
    if not isinstance(reading, Reading):
        return Reading(reading)
    value, time = reading.value, reading.time
    if isinstance(value, list):
        if not isinstance(time, list) or len(time) != len(value):
            raise ValueError("a batch needs one time for each value")
    elif isinstance(time, list):
        raise ValueError("a single value needs a single time")
    return reading


def encode_estimates(table: Mapping[str, NDArray[Any]]) -> Iterator[tuple[str, bytes]]:
    """The target and the payload of each row of a track or a fused series."""
    keys = list(table)
    for cells in zip(*(column.tolist() for column in table.values()), strict=True):
        row = dict(zip(keys, cells, strict=True))
        yield row["target"], encode(row)
