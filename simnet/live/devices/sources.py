"""From the messages that devices publish to readings, by rules that are data."""

import hashlib
import json
import math
import re
import tomllib
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Literal, Protocol
from urllib.parse import unquote

from msgspec import Struct

from nodes.errors import InputError
from nodes.messages import DEFAULT_TARGET
from simnet.live.devices.quantities import Stamps, convert, number
from simnet.names import matches
from simnet.topics import Reading, Topics, decode_reading

Heard = list[tuple[str, Reading]]
"""Readings by sensor. A value or time that could not be read is NaN."""

_FIELD = re.compile(r"\{([^{}]+)\}")
_WHOLE_PAYLOAD = ""


class Device(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Where a kind of device puts things: one `[[devices]]` entry of a config.

    A field is a name from `topic`, or a path into the JSON such as `data.0.range`. A template is
    text with fields in braces; of several, the first whose fields are all there is used.
    """

    topic: str
    """`{name}` stands for one level, and a last `{name...}` for all the rest."""
    value: str | dict[str, str] = "value"
    """A field, or one for each sensor model. Empty for a payload that is a bare number."""
    sensor: str | list[str] = "{sensor}"
    target: str | list[str] | None = None
    """By default `{target}`, or else the one target of the pipeline."""
    time: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] | None = None
    unit: str | list[str] = ""
    """A template for the value's unit."""
    scale: float = 1.0
    each: str | None = None
    """A list or an object that holds one reading an item, or `*` for the payload's own items."""
    only: dict[str, list[str]] = {}
    """Patterns by field, one of which a reading must match."""
    skip: dict[str, list[str]] = {}
    hide: Sequence[str] = ("irk:*",)
    """Patterns of target names to replace by a digest. ESPresense names phones by their key."""

    def public_name(self, target: str) -> str:
        """The name that a target goes by. One of the `hide` patterns stands for all it hides."""
        if not matches(target, self.hide):
            return target
        digest = hashlib.sha256(target.encode()).hexdigest()[:12]
        return f"hidden-{'*' if target in self.hide and '*' in target else digest}"


@cache
def presets() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("presets.toml").read_text("utf-8"))


class Source(Protocol):
    """One form in which readings arrive."""

    filter: str

    def matches(self, topic: str) -> bool: ...

    def read(self, topic: str, payload: bytes, arrival: float) -> Heard:
        """The readings in a message. One that makes no sense gives a reading of NaN."""


class Native:
    """Simnet's own `readings/<sensor>` topics."""

    def __init__(self, topics: Topics, stamps: Stamps, target: str = DEFAULT_TARGET) -> None:
        self._start = topics.readings("")
        self.filter = f"{self._start}#"  # a sender may not know to escape a / in a sensor's name
        self._stamps, self._target = stamps, target

    def matches(self, topic: str) -> bool:
        return topic.startswith(self._start)

    def read(self, topic: str, payload: bytes, arrival: float) -> Heard:
        try:
            reading = decode_reading(payload)
        except (ValueError, RecursionError):
            reading = self._read_loosely(_parse(payload), arrival)
        if reading.seq is not None and not 0 <= reading.seq < 1 << 63:
            reading.seq = None
        if reading.target == DEFAULT_TARGET:
            reading.target = self._target
        return [(unquote(topic.removeprefix(self._start)), reading)]

    def _read_loosely(self, found: Any, arrival: float) -> Reading:
        """Numbers as text, dates, and batches with a hole, whose other readings still count."""
        if not isinstance(found, dict):
            return Reading(number(found))
        value, time, seq = found.get("value"), found.get("time"), found.get("seq")
        target = DEFAULT_TARGET if found.get("target") is None else _text(found["target"])
        seq = seq if isinstance(seq, int) else None
        if target is None:
            return Reading(math.nan)
        if not isinstance(value, list):
            return Reading(number(value), self._stamps.seconds(time, arrival, "s"), target, seq)
        if not isinstance(time, list) or len(time) != len(value):
            return Reading([math.nan] * len(value), [math.nan] * len(value), target, seq)
        times = [number(self._stamps.seconds(stamp, arrival, "s")) for stamp in time]
        return Reading([number(item) for item in value], times, target, seq)


class Mapped:
    """The topics of one `Device`, read for a pipeline with the given model and unit."""

    def __init__(
        self, device: Device, stamps: Stamps, model: str, unit: str | None, target: str
    ) -> None:
        self.filter, self._pattern, self._names = _compile_topic(device.topic)
        if isinstance(device.value, dict) and model not in device.value:
            raise InputError(
                f"The devices on {device.topic} suit the model {' or '.join(device.value)}, not "
                f'{model}. Give --anchors and such a --model, or name the field as value = "…".'
            )
        self._value = device.value[model] if isinstance(device.value, dict) else device.value
        self._device, self._stamps, self._unit, self._target = device, stamps, unit, target

    def matches(self, topic: str) -> bool:
        return self._pattern.fullmatch(topic) is not None

    def read(self, topic: str, payload: bytes, arrival: float) -> Heard:
        match = self._pattern.fullmatch(topic)
        levels = dict(zip(self._names, match.groups() if match else (), strict=True))
        if not self._wanted(levels, certain=False):
            return []
        items = list(self._items(levels, _parse(payload))) or [levels]
        return [self._reading(item, arrival) for item in items if self._wanted(item, certain=True)]

    def _items(self, levels: dict[str, Any], found: Any) -> Iterator[Mapping[str, Any]]:
        """The fields of each reading: the topic's, then its own, then those around it."""
        each = self._device.each
        for message in found if isinstance(found, list) else [found]:
            fields = _fields(message)
            if each is None:
                yield ChainMap(levels, fields)
                continue
            held = message if each == "*" else _find(fields, each)
            if isinstance(held, list):
                held = dict(enumerate(held))
            for key, item in held.items() if isinstance(held, dict) else ():
                if isinstance(item, dict) or self._value == _WHOLE_PAYLOAD:
                    yield ChainMap(levels, {"key": key}, _fields(item), fields)

    def _wanted(self, fields: Mapping[str, Any], certain: bool) -> bool:
        """Whether `only` and `skip` let it pass. Unless `certain`, more fields may follow."""
        for path, patterns in self._device.only.items():
            if (certain or path in fields) and not matches(_text(_find(fields, path)), patterns):
                return False
        skipped = self._device.skip.items()
        return not any(matches(_text(_find(fields, path)), patterns) for path, patterns in skipped)

    def _reading(self, fields: Mapping[str, Any], arrival: float) -> tuple[str, Reading]:
        device = self._device
        sensor, unit = _fill(device.sensor, fields), _fill(device.unit, fields)
        target = _fill(device.target or "{target}", fields)
        if target is None and device.target is None:
            target = self._target
        if sensor is None or target is None or unit is None:
            return sensor or "", Reading(math.nan, None, target or self._target)
        target = device.public_name(target)
        value = convert(number(_find(fields, self._value)) * device.scale, unit, self._unit)
        stamp = _find(fields, device.time) if device.time else None
        return sensor, Reading(
            value, self._stamps.seconds(stamp, arrival, device.time_unit), target
        )


def _compile_topic(template: str) -> tuple[str, re.Pattern[str], list[str]]:
    """The filter to subscribe to, a pattern for its topics, and the names of the groups."""
    levels = template.split("/")
    wildcards, parts, names = [], [], []
    for place, level in enumerate(levels, 1):
        level = {"+": "{+}", "#": "{#...}"}.get(level, level)
        pieces = _FIELD.split(level)  # text, name, text, …
        rest = len(pieces) == 3 and level == f"{{{pieces[1]}}}" and level.endswith("...}")
        if (
            not template
            or re.search("[+#{}\0]", "".join(pieces[::2]))
            or (rest and place < len(levels))
        ):
            raise InputError(
                f"{template!r} is not a topic pattern. Write {{name}} for one level, "
                "and {name...} only as the last."
            )
        names += [name.removesuffix("...") for name in pieces[1::2]]
        wildcards.append("#" if rest else "+" if len(pieces) > 1 else level)
        parts.append("(.+)" if rest else "([^/]+)".join(map(re.escape, pieces[::2])))
    return "/".join(wildcards), re.compile("/".join(parts)), names


def _parse(payload: bytes) -> Any:
    # The standard parser, unlike msgspec, takes the NaN that firmware prints for a failed read.
    try:
        return json.loads(payload)
    except (ValueError, RecursionError):
        return number(payload)  # such as +5.0 or 007


def _fields(found: Any) -> dict[str, Any]:
    return found if isinstance(found, dict) else {_WHOLE_PAYLOAD: found}


def _find(fields: Any, path: str) -> Any:
    """What a dotted path leads to, or None. A key may itself hold dots."""
    if isinstance(fields, list):
        fields = {str(place): item for place, item in enumerate(fields)}
    if not isinstance(fields, Mapping):
        return None
    if path in fields:
        return fields[path]
    first, dot, rest = path.partition(".")
    return _find(fields.get(first), rest) if dot else None


def _text(found: Any) -> str | None:
    if isinstance(found, str):
        return found.encode(errors="replace").decode()  # JSON allows halves of a character
    return json.dumps(found) if isinstance(found, int | float) else None


def _fill(templates: str | list[str], fields: Mapping[str, Any]) -> str | None:
    for template in [templates] if isinstance(templates, str) else templates:
        pieces: list[Any] = _FIELD.split(template)
        pieces[1::2] = [_text(_find(fields, path)) for path in pieces[1::2]]
        if None not in pieces:
            return "".join(pieces)
    return None
