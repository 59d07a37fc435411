"""The config file of `simnet attach`, and the pipelines that it asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from nodes.errors import InputError
from nodes.messages import DEFAULT_TARGET
from nodes.settings import Anchors, Positive, Settings
from simnet.documents import read_document
from simnet.known import Options, make_settings, validated
from simnet.live.devices.quantities import Stamps
from simnet.live.devices.sources import Device, Mapped, Native, Source, presets
from simnet.live.mqtt.broker import Access
from simnet.names import matches
from simnet.tables import Format, read_anchors
from simnet.topics import Topics
from simnet.zones import Zone, Zones

MAIN = ""
"""The name of the pipeline that is not one of the named arrays."""

Role = Literal["all", "estimator", "fusion"]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of one pipeline: those at the top of a config, or in an `[arrays.NAME]` table."""

    devices: list[dict[str, Any]] = []
    fusion: dict[str, Any] = {}
    sensors: Sequence[str] = ("*",)
    include: Sequence[str] = ("*",)
    exclude: list[str] = []
    unit: str | None = None
    every: Positive | None = None


class Config(Section, frozen=True, kw_only=True):
    version: Literal[1] = 1
    prefix: str = "simnet"
    name: str | None = None
    anchors: str | None = None
    timezone: str | None = None
    qos: Literal[0, 1] = 0
    home_assistant: bool | str = False
    """True, or Home Assistant's discovery prefix."""
    broker: Access = Access()
    zones: dict[str, Zone] = {}
    arrays: dict[str, Section] = {}

    @property
    def discovery_prefix(self) -> str | None:
        wanted = self.home_assistant
        return Topics("homeassistant" if wanted is True else wanted).prefix if wanted else None


@dataclass(frozen=True)
class Plan:
    """One pipeline, a localization or an array: what it listens to and what it is told."""

    name: str
    topics: Topics
    settings: Settings
    anchors: Anchors | None
    sources: list[Source]
    section: Section = field(default_factory=Section)
    zones: dict[str, Zone] = field(default_factory=dict)

    @property
    def claim(self) -> list[str]:
        """Patterns of the sensors that an estimator with this plan can take."""
        patterns = list(self.section.sensors)
        return [n for n in self.anchors.names if matches(n, patterns)] if self.anchors else patterns


def read_config(path: Path | None, options: Mapping[str, Any]) -> Config:
    """The config in a file, if any. Options from the command line win, or add to its lists."""
    given = Config() if path is None else _read_file(path)
    changes: dict[str, Any] = dict(options)
    changes["fusion"] = given.fusion | changes.get("fusion", {})
    changes["devices"] = given.devices + changes.get("devices", [])
    changes["broker"] = msgspec.to_builtins(given.broker) | changes.get("broker", {})
    checked = validated(Config, changes | {"fusion": {}})
    changes = {key: getattr(checked, key) for key in changes} | {"fusion": changes["fusion"]}
    return msgspec.structs.replace(given, **changes)


def _read_file(path: Path) -> Config:
    tables = read_document(path)
    try:
        config = validated(Config, tables | _inner_tables(tables))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None

    def beside(owner: Options, *keys: str) -> Options:
        named = {key: getattr(owner, key) for key in keys}
        found = {key: str(path.parent / name) for key, name in named.items() if name}
        return msgspec.structs.replace(owner, **found)

    broker = beside(config.broker, "ca", "certificate", "key")
    return msgspec.structs.replace(beside(config, "anchors"), broker=broker)


def _inner_tables(tables: dict[str, Any]) -> dict[str, Any]:
    """These are checked first, so that an error names its key and repeats no password."""
    broker, arrays = tables.get("broker", {}), tables.get("arrays", {})
    if not isinstance(broker, dict) or broker.keys() & {"url", "host", "user", "password"}:
        raise InputError("Give the broker's URL as --broker, and its password in SIMNET_PASSWORD.")
    if isinstance(arrays, dict) and all(isinstance(table, dict) for table in arrays.values()):
        arrays = {
            name: validated(Section, keys, f"arrays.{name}.") for name, keys in arrays.items()
        }
    return {"broker": validated(Access, broker, "broker."), "arrays": arrays}


def make_plans(config: Config, form: Format | None = None) -> list[Plan]:
    """The main pipeline, unless the config has only named arrays, and then those arrays."""
    topics, stamps = Topics(config.prefix), Stamps(config.timezone)
    anchors = read_anchors(config.anchors, form or Format()) if config.anchors else None
    if config.zones and not anchors:
        raise InputError("Zones need a localization. Give --anchors, or leave the zones out.")
    plans = []
    if anchors or config.devices or not config.arrays:
        plans.append(_plan(MAIN, config, topics, stamps, anchors, config.zones))
    for name, section in config.arrays.items():
        try:
            if name == MAIN:
                raise InputError("An array needs a name.")
            section = msgspec.structs.replace(section, every=section.every or config.every)
            plans.append(_plan(name, section, topics.array(name), stamps, None, {}))
        except InputError as error:
            raise InputError(f"[arrays.{name}]: {error}") from None
    return plans


def _plan(
    name: str,
    section: Section,
    topics: Topics,
    stamps: Stamps,
    anchors: Anchors | None,
    zones: dict[str, Zone],
) -> Plan:
    devices = [make_device(table) for table in section.devices]
    suited = [model for d in devices if isinstance(d.value, dict) for model in d.value]
    usual = next(iter(suited), "range") if anchors else "array"
    settings = make_settings({"model": usual} | section.fusion)
    if not anchors and settings.model in ("range", "rssi"):
        raise InputError(f"The model {settings.model} needs the sensors' places. Give --anchors.")
    if anchors and zones:
        settings = Zones(zones).confine(settings, anchors)
    target = name or DEFAULT_TARGET
    unit = None if anchors else section.unit
    sources: list[Source] = [Native(topics, stamps, target)]
    sources += [Mapped(device, stamps, settings.model, unit, target) for device in devices]
    for device in devices:  # a hidden target can be chosen by its own name too
        include, exclude = (
            list(dict.fromkeys([*names, *map(device.public_name, names)]))
            for names in (section.include, section.exclude)
        )
        section = msgspec.structs.replace(section, include=include, exclude=exclude)
    return Plan(name, topics, settings, anchors, sources, section, zones)


def make_device(table: Mapping[str, Any]) -> Device:
    """A `[[devices]]` entry, with the keys of its preset where it has none of its own."""
    keys = dict(table)
    if (preset := keys.pop("preset", None)) is not None:
        if str(preset).lower() not in presets():
            raise InputError(f"There is no preset {preset!r}. Use {', '.join(presets())}.")
        keys = presets()[preset.lower()] | keys
    if "topic" not in keys:
        raise InputError("Each [[devices]] entry needs a preset or a topic.")
    try:
        return validated(Device, keys)
    except InputError as error:
        raise InputError(f"[[devices]] on {keys['topic']}: {error}") from None
