"""Sensors that are fused must read one quantity, and a home's export holds many.

Names and levels are both only hints. One of them gives a warning, and both an error.
"""

import logging
import re

import numpy as np

from nodes.errors import InputError
from nodes.messages import Floats, Readings
from simnet.tables.columns import listed

# The words for each quantity, as they stand in sensors' names.
QUANTITIES = (
    *("temp|temperature", "hum|humidity|rh", "dew|dewpoint", "pressure", "co2|dioxide"),
    *("illuminance|lux", "battery", "voltage", "power", "energy", "rssi|linkquality|lqi"),
)
USUAL = (0.1, 0.9)  # quantiles between which a sensor reads, spikes aside
APART = 0.25  # of the level: a wider gap between two sensors' usual readings is hardly an offset

_QUANTITY = re.compile(f"(?<![a-z])(?:{'|'.join(map('({})'.format, QUANTITIES))})(?![a-z])")


def check_likeness(label: str, sample: Readings) -> None:
    names, usual = _usual_readings(sample)
    middle = int(np.argsort(usual.mean(axis=1))[(len(names) - 1) // 2])
    gaps = np.maximum(usual[:, 0] - usual[middle, 1], usual[middle, 0] - usual[:, 1])
    apart = gaps > APART * np.abs(usual[middle]).max()
    kinds = list(map(_quantity, names))
    unlike = np.array([kind != kinds[middle] for kind in kinds])
    suspects = apart | (unlike & (len(set(kinds) - {None}) > 1))
    if not suspects.any():
        return
    first = int(np.argmax(suspects.astype(int) + (apart & unlike)))
    examples = ", but ".join(
        f"{names[i]!r} reads {usual[i, 0]:.4g} to {usual[i, 1]:.4g}" for i in (middle, first)
    )
    said = (
        f"{label}: {listed(np.compress(suspects, names).tolist())} may not read the same quantity "
        f"as the rest: {examples}. Leave sensors out with --ignore NAME, where * matches, or give "
        "a known offset with --offset."
    )
    if (apart & unlike).any():
        raise InputError(said)
    logging.getLogger(__name__).warning("%s", said)


def _quantity(name: str) -> int | None:
    """The last that a name mentions, since `temperature_humidity_1_battery` is a battery's."""
    found = [match.lastindex for match in _QUANTITY.finditer(name.casefold())]
    return found[-1] if found else None


def _usual_readings(sample: Readings) -> tuple[list[str], Floats]:
    """The M sensors that were heard, and the ends of each one's usual readings (M×2)."""
    codes, counts = np.unique(sample.sensor, return_counts=True)
    ordered = sample.value[np.lexsort((sample.value, sample.sensor))]
    places = (counts.cumsum() - counts)[:, None] + np.outer(counts, USUAL).astype(int)
    return [sample.sensors[code] for code in codes], ordered[places]
