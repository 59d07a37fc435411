"""Refuses readings that contradict the anchors or the model, before they give a wrong answer.

Each test asks about most of the readings, so spikes and blocked links never trip it.
"""

import numpy as np
from numpy.typing import NDArray

from nodes.columns import take
from nodes.errors import InputError
from nodes.messages import Readings
from nodes.settings import Anchors, Settings
from simnet.tables import Format, Record
from simnet.tables.columns import listed
from simnet.tables.record import STRETCH

Rows = NDArray[np.intp]

CHECKED = 20_000  # readings: plenty for a majority
FEWEST_PAIRS = 2  # of readings, so that one spike is never most of them
MOST = 0.5
SLACK = 0.5  # metres by which an uncalibrated range may be off
LONGER, SHORTER = 1.2, 0.7  # how far past the triangle inequality two ranges must be
# Typical ranges, in diameters of the anchors' layout.
OUTSIDE = 1.2  # beyond the site
FAR = 20.0  # so far that only the anchors' agreement tells a distant target from another unit
HOPELESS = 200.0  # so far that no bearing could be found


def check_readings(
    record: Record, settings: Settings, anchors: Anchors | None, form: Format
) -> None:
    _check_names(record, settings, anchors)
    value = record.sample.value[:: len(record.sample.value) // CHECKED + 1]
    if settings.model == "rssi" and settings.path_loss is None and (value > 0).mean() > 0.9:
        raise InputError(
            f"{record.label}: the values are positive, typically {np.median(value):.4g}, but RSSI "
            "is in dBm. For ranges use --model range. For RSSI on another scale give --path-loss."
        )
    if settings.model == "range" and anchors is not None:
        _check_ranges(record, settings, anchors, form)


def _check_names(record: Record, settings: Settings, anchors: Anchors | None) -> None:
    """A misspelt name would silently lose what the user knows."""
    sensors = anchors.names if anchors else record.sensors
    for option, names, known in (
        ("reference", [settings.reference] if settings.reference else [], sensors),
        ("noise", settings.noise if isinstance(settings.noise, dict) else [], sensors),
        ("offsets", settings.offsets, sensors),
        ("gains", settings.gains, sensors),
        ("heights", settings.heights, record.targets),
    ):
        for name in sorted(set(names) - set(known)):
            raise InputError(f"{option} names {name!r}, which is not one of {listed(known)}.")


def _check_ranges(record: Record, settings: Settings, anchors: Anchors, form: Format) -> None:
    sample = _stretches(record.sample)
    offsets = np.array([settings.offsets.get(name, 0.0) for name in sample.sensors])
    gains = np.array([settings.gains.get(name, 1.0) for name in sample.sensors])
    ranges = (sample.value - offsets[sample.sensor]) / gains[sample.sensor]
    typical = float(np.median(ranges))
    if typical < -2 * SLACK:
        raise InputError(
            f"{record.label}: the values are negative, typically {typical:.4g}, so they are not "
            "ranges. If they are signal strengths in dBm, add --model rssi."
        )
    place = dict(zip(anchors.names, anchors.positions, strict=True))
    positions = np.array([place[name] for name in sample.sensors])[sample.sensor]
    diameter = float(np.linalg.norm(np.ptp(anchors.positions, axis=0)))

    first, second = _neighbours(sample, sample.target)
    apart = np.linalg.norm(positions[first] - positions[second], axis=1)
    first, second, apart = first[apart > 0], second[apart > 0], apart[apart > 0]
    if len(apart) < FEWEST_PAIRS:
        return
    # Two ranges to one target differ by at most the anchors' distance, and add up to at least it.
    earlier, later = _neighbours(sample, sample.target.astype(np.int64) << 32 | sample.sensor)
    wander = np.median(np.abs(ranges[later] - ranges[earlier])) if len(later) else 0.0
    allowed = LONGER * apart + SLACK + (2 * wander if typical < FAR * diameter else 0)
    too_long = (np.abs(ranges[first] - ranges[second]) > allowed).mean() >= MOST
    too_short = (ranges[first] + ranges[second] < SHORTER * apart - 2 * SLACK).mean() >= MOST

    said = f"{record.label}: ranges are about {typical:.4g} m, the anchors span {diameter:.4g} m"
    far = typical > HOPELESS * diameter or (typical > OUTSIDE * diameter and too_long)
    if far and record.unit is None:
        raise InputError(
            f"{said}, and no position fits. Give the ranges' unit with --unit mm, cm, ft or m. "
            "Anchors cannot be in latitude and longitude, and RSSI needs --model rssi."
        )
    if too_short and typical < diameter / 2 and form.anchor_unit is None:
        raise InputError(
            f"{said}, and no position fits. Give the anchors' unit with --anchor-unit mm, cm, ft "
            "or m, and check --unit."
        )


def _neighbours(sample: Readings, group: NDArray[np.integer]) -> tuple[Rows, Rows]:
    """Pairs of rows that follow each other within a group."""
    order = np.lexsort((sample.sensor, sample.time, group))
    same = group[order[1:]] == group[order[:-1]]
    return order[:-1][same], order[1:][same]


def _stretches(sample: Readings) -> Readings:
    """Stretches from all over the sample, of CHECKED readings in all."""
    rows = np.arange(len(sample.time))
    return take(sample, rows // STRETCH % (len(rows) // CHECKED + 1) == 0)
