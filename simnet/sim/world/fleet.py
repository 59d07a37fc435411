"""A scenario's sensors, each with its own name, place and values."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nodes.errors import InputError
from nodes.messages import Floats
from nodes.models import SensorModel
from simnet.names import matches
from simnet.sim.scenario.faults import AnyFault, Twin
from simnet.sim.scenario.schema import AnchorSensors, Array, Sensors
from simnet.tables import read_anchors

DEFAULT_POSITIONS = [[1, -8], [8, 10], [-15, -7], [-8, 1], [10, 0], [0, 10]]  # Luengo et al.
PER_SENSOR = ("rate", "noise", "offset", "gain", "persistence", "resolution")
MOST_SENSORS = 100_000
SLOTS = 32  # a period of staggered sensors has no more, so that the truth stays short


@dataclass(frozen=True)
class Sensor:
    """One sensor as it truly is: reading = gain · h + offset + noise."""

    name: str
    position: Floats
    rate: float
    phase: float
    """When it first reads, as a share of its period."""
    noise: float
    offset: float
    gain: float
    persistence: float
    resolution: float
    faults: tuple[AnyFault, ...]


def anchor_sensors(spec: AnchorSensors, model: SensorModel) -> list[Sensor]:
    if isinstance(spec.positions, str):
        anchors = read_anchors(spec.positions)
        names, positions = list(anchors.names), anchors.positions
    else:
        listed: Sequence[Sequence[float]] = spec.positions or DEFAULT_POSITIONS
        if len({len(position) for position in listed}) > 1:
            raise InputError("sensors.positions: give every position a z, or none.")
        names, positions = [f"A{i}" for i in range(len(listed))], np.array(listed, np.float64)
    names = _names(spec, names, "sensors")
    if len(names) * spec.per_anchor > MOST_SENSORS:
        raise InputError(f"sensors: a site can have {MOST_SENSORS:,} at most. Use fewer.")
    if spec.per_anchor > 1:
        names = [f"{name}-{i}" for name in names for i in range(spec.per_anchor)]
    return _sensors(spec, names, positions.repeat(spec.per_anchor, axis=0), model, "sensors")


def array_sensors(spec: Array, model: SensorModel, key: str) -> list[Sensor]:
    lists = [v for field in ("names", *PER_SENSOR) if isinstance(v := getattr(spec, field), list)]
    count = spec.count or (lists and len(lists[0])) or len(DEFAULT_POSITIONS)
    names = _names(spec, [f"S{i}" for i in range(count)], key)
    return _sensors(spec, names, np.zeros((count, 1)), model, key)


def check_known(
    pattern: str, names: Sequence[str], key: str, kind: str = "sensor", exact: bool = False
) -> None:
    """Refuse a name or a pattern that fits none of the names."""
    if pattern not in names and (exact or not any(matches(name, [pattern]) for name in names)):
        close = difflib.get_close_matches(pattern, names, n=3, cutoff=0)
        raise InputError(f"{key}: there is no {kind} {pattern!r}. The closest: {', '.join(close)}.")


def _names(spec: Sensors, usual: list[str], key: str) -> list[str]:
    names = usual if spec.names is None else spec.names
    if not len(usual) == len(names) == len(set(names) - {""}):
        raise InputError(f"{key}.names must be {len(usual)} different names, one for each sensor.")
    return names


def _sensors(
    spec: Sensors, names: list[str], positions: Floats, model: SensorModel, key: str
) -> list[Sensor]:
    usual = Sensors(offset=model.offset, gain=model.gain)
    columns = {
        field: _each(getattr(spec, field), getattr(usual, field), names, f"{key}.{field}")
        for field in PER_SENSOR
    }
    for i, fault in enumerate(spec.faults):
        check_known(fault.sensor, names, f"{key}.faults.{i}.sensor")
        if isinstance(fault, Twin):
            check_known(fault.of, names, f"{key}.faults.{i}.of", exact=True)
    slots = min(len(names), SLOTS) if spec.timing == "staggered" else 1
    return [
        Sensor(
            name,
            positions[i],
            phase=i % slots / slots,
            faults=tuple(fault for fault in spec.faults if matches(name, [fault.sensor])),
            **{field: column[i] for field, column in columns.items()},
        )
        for i, name in enumerate(names)
    ]


def _each(given: Any, default: float, names: list[str], key: str) -> list[float]:
    """A value for each sensor, from one for all, a list, or a table in which later keys win."""
    if isinstance(given, list):
        if len(given) != len(names):
            raise InputError(
                f"{key} lists {len(given)} values for {len(names)} sensors. "
                "Give one for each, or a single number."
            )
        return given
    if not isinstance(given, dict):
        return [default if given is None else given] * len(names)
    values = dict.fromkeys(names, default)
    for pattern, value in given.items():
        check_known(pattern, names, key)
        values |= {name: value for name in names if matches(name, [pattern])}
    return list(values.values())
