"""Refuses readings that contradict the anchors or the model, before they give a wrong answer.

Each test asks about most of the readings, so spikes and blocked links never trip it.
"""

import logging
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nodes.columns import Indices, take
from nodes.errors import InputError
from nodes.messages import Floats, Readings
from nodes.record import fuse_record
from nodes.settings import Anchors, Settings
from simnet.files.likeness import check_likeness
from simnet.tables import Format, Record
from simnet.tables.columns import listed
from simnet.tables.format import METRES
from simnet.tables.record import STRETCH

CHECKED = 20_000  # readings: plenty for a majority
FEWEST = 5  # readings or pairs of them, so that one spike is never most of them
FEWEST_WHOLE = 20  # whole numbers in a row are counts of dB or of millimetres, and no accident
SLACK = 0.5  # metres by which an uncalibrated range may be off
LONGER, SHORTER = 1.2, 0.7  # how far past the triangle inequality two ranges must be

# Typical ranges, in diameters of the anchors' layout.
OUTSIDE = 0.9  # beyond the site
FAR = 5.0  # so far that blocked links cannot be the cause
HOPELESS = 200.0  # so far that no bearing could be found

TRIAL = 500  # readings that are fitted in each unit
POOR_FIT, GOOD_FIT = 0.1, 0.04  # residuals, as a share of the site
BETTER = 2.0  # times: blocked links and offsets hardly ever fit another unit so much better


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
    if anchors and anchors.positions.shape[1] == 2 and (settings.height or settings.heights):
        logging.getLogger(__name__).warning(
            "The height is not used, because the anchors have none. Give them a z column."
        )
    if anchors is None:
        check_likeness(record.label, _calibrated(_stretches(record.sample), settings))
    elif settings.model == "range":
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
    sample = _calibrated(_stretches(record.sample), settings)
    typical = float(np.median(sample.value))
    if typical < -2 * SLACK:
        raise InputError(
            f"{record.label}: the values are negative, typically {typical:.4g}, so they are not "
            "ranges. If they are signal strengths in dBm, add --model rssi."
        )
    diameter = _diameter(anchors.positions)
    if len(sample.value) < FEWEST or diameter == 0:
        return
    pairs = _pairs(sample, anchors)
    fits_if = partial(_fits_only_if_scaled, take(sample, slice(TRIAL)), anchors, settings)
    said = f"{record.label}: ranges are about {typical:.4g} m, the anchors span {diameter:.4g} m"
    if record.unit is None:
        whole = len(sample.value) > FEWEST_WHOLE and (sample.value % 1 == 0).all()
        units = ("ft", "in", "cm", "mm") if typical > OUTSIDE * diameter else ("ft",)
        if (
            typical > HOPELESS * diameter
            or (typical > FAR * diameter and _most(pairs.differ_too_much))
            or (whole and typical > 2 * diameter)
            or fits_if([METRES[unit] for unit in units])
        ):
            raise InputError(
                f"{said}, and they do not fit. Give the ranges' unit with --unit mm, cm, ft or m. "
                "Anchors cannot be in latitude and longitude, and RSSI needs --model rssi."
            )
    if form.anchor_unit is None and _most(pairs.reach < 1):
        too_short = pairs.reach < SHORTER - 2 * SLACK / pairs.apart
        if _most(too_short) or fits_if([1 / METRES["ft"]]):
            raise InputError(
                f"{said}, and they do not fit. Give the anchors' unit with --anchor-unit mm, cm, "
                "ft or m, and check --unit."
            )


def _most(flags: NDArray[np.bool_]) -> bool:
    return len(flags) >= FEWEST and bool(flags.mean() >= 0.5)


def _calibrated(sample: Readings, settings: Settings) -> Readings:
    offsets = np.array([settings.offsets.get(name, 0.0) for name in sample.sensors])
    gains = np.array([settings.gains.get(name, 1.0) for name in sample.sensors])
    return replace(sample, value=(sample.value - offsets[sample.sensor]) / gains[sample.sensor])


class _Pairs(NamedTuple):
    """Successive ranges to one target, which form triangles with their two anchors."""

    apart: Floats
    """The anchors' distance."""
    reach: Floats
    """The sum of the ranges over that distance: at least 1 in a triangle."""
    differ_too_much: NDArray[np.bool_]


def _pairs(sample: Readings, anchors: Anchors) -> _Pairs:
    positions = _places(sample, anchors)
    first, second = _neighbours(sample, sample.target)
    apart = np.linalg.norm(positions[first] - positions[second], axis=1)
    distinct = apart > 0
    one, other, apart = (
        sample.value[first[distinct]],
        sample.value[second[distinct]],
        apart[distinct],
    )
    # Noise and motion also part two ranges, as much as they part one sensor's next from its last.
    earlier, later = _neighbours(sample, sample.target.astype(np.int64) << 32 | sample.sensor)
    steps = np.abs(sample.value[later] - sample.value[earlier])
    wander = 2 * np.median(steps) if len(steps) else 0.0
    too_much = np.abs(one - other) > LONGER * apart + SLACK + wander
    return _Pairs(apart, (one + other) / apart, too_much)


def _fits_only_if_scaled(
    trial: Readings, anchors: Anchors, settings: Settings, scales: list[float]
) -> bool:
    """Feet are too like metres for triangles to tell, so a short run of the nodes settles it."""
    unknowns = anchors.positions.shape[1] if settings.height is None else 2
    heard = np.unique(_places(trial, anchors), axis=0)
    if len(heard) <= unknowns:
        return False  # so few ranges fit in any unit
    uncalibrated = Settings(calibration="none", height=settings.height, heights=settings.heights)

    def misfit(scale: float) -> tuple[float, float]:
        """As a share of the site, and in the readings' own unit, which no scale flatters."""
        ranges = trial.value * scale
        fused = fuse_record(replace(trial, value=ranges), uncalibrated, anchors, online=True)
        poor = np.quantile(np.abs(fused.estimates.residuals.residual), 0.75)
        return poor / min(_diameter(heard), np.median(np.abs(ranges)) + SLACK), poor / scale

    share, as_given = misfit(1)
    return share > POOR_FIT and any(
        other < GOOD_FIT or own < as_given / BETTER for other, own in map(misfit, scales)
    )


def _places(sample: Readings, anchors: Anchors) -> Floats:
    """Where each reading's sensor is."""
    place = dict(zip(anchors.names, anchors.positions, strict=True))
    return np.array([place[name] for name in sample.sensors]).take(sample.sensor, axis=0)


def _diameter(points: Floats) -> float:
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def _neighbours(sample: Readings, group: NDArray[np.integer]) -> tuple[Indices, Indices]:
    """Pairs of rows that follow each other within a group."""
    order = np.lexsort((sample.sensor, sample.time, group))
    same = group[order[1:]] == group[order[:-1]]
    return order[:-1][same], order[1:][same]


def _stretches(sample: Readings) -> Readings:
    """Stretches from all over the sample, of CHECKED readings in all."""
    rows = np.arange(len(sample.time))
    return take(sample, rows // STRETCH % (len(rows) // CHECKED + 1) == 0)
