"""Tables of where things are: anchors, the truth, and tracks."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nodes.errors import InputError
from nodes.messages import DEFAULT_TARGET, Floats
from nodes.settings import Anchors
from simnet.clock import Clock
from simnet.result import Table
from simnet.tables.block import Block, Rejects
from simnet.tables.columns import find_column, is_aggregate, require_column, spelling
from simnet.tables.convert import anchors_table, named
from simnet.tables.format import METRES, PLAIN, Format, Role
from simnet.tables.names import Names, refuse_respelt
from simnet.tables.numbers import Numbers, unreadable
from simnet.tables.sources import Source, open_sheet
from simnet.tables.times import Times

FARTHEST = 1e9  # metres: beyond the Moon
SITE_IN_DEGREES = 0.05  # 5 km. In metres, no site is as small as this and far from its origin.
TRACK_NUMBERS = ("std", "std_x", "std_y", "std_z", "cov_xy", "vx", "vy")
TRACK_WORDS = ("status", "zone")

_PROJECT = "Convert them to metres, such as UTM"


def read_anchors(source: Source, form: Format = PLAIN) -> Anchors:
    """The anchors, in metres, from `sensor,x,y[,z]`."""
    if isinstance(source, Anchors):
        source = anchors_table(source)
    places: dict[str, tuple[float, ...]] = {}
    names, numbers, rejects = Names(), Numbers(form), Rejects()
    with open_sheet(source, "anchors", form) as sheet:
        for block in sheet.blocks():
            columns, positions = _coordinates(block, numbers, form)
            sensor = _anchor_names(block, form)
            codes, absent = names.codes(block.frame[sensor]), np.isnan(positions)
            footer = np.array([*map(is_aggregate, names.names), False]).take(codes)
            lacking = {name: ("a number", absent[:, i]) for i, name in enumerate(columns)}
            lacking[sensor] = ("an anchor's name", (codes < 0) | footer)
            bad = ~block.sound() | absent.any(axis=1) | (codes < 0) | footer
            for row in np.flatnonzero(bad & ~absent.all(axis=1) & ~footer).tolist():
                raise InputError(f"{sheet.label}, {block.fault(row, lacking)}. Mend or remove it.")
            rejects.add(block.without_empty(bad), partial(block.fault, lacking=lacking))
            known = names.names
            for row in np.flatnonzero(~bad).tolist():
                place = tuple(positions[row].tolist())
                if places.setdefault(known[codes[row]], place) != place:
                    raise InputError(f"{block.cell(row, sensor)} has two positions. Remove one.")
    if not places:
        raise rejects.nothing_usable(sheet.label, "anchor", "sensor,x,y[,z]")
    if len(set(map(len, places.values()))) > 1:
        raise InputError(f"{sheet.label}: only some anchors have a z. Give it for all or none.")
    rejects.warn(sheet.label)
    anchors = Anchors(tuple(places), np.array(list(places.values())))
    if form.anchor_unit is None and _look_like_degrees(anchors.positions[:, :2]):
        raise InputError(
            f"{sheet.label}: x and y look like latitude and longitude. {_PROJECT}. "
            "If they are metres already, add --anchor-unit m."
        )
    return anchors


def read_truth(source: Source, form: Format = PLAIN, clock: Clock | None = None) -> Table:
    """`time,x,y[,z][,target]` or `time,value`, with its times in the kind of `clock` if given."""
    table, own = _read_timed(source, "truth", form)
    refuse_respelt("The truth", "target", dict.fromkeys(table.get("target", ())), form)
    if clock is None:
        return table | {"time": own.stamps(table["time"])}
    if own.dates and clock.dates and (own.zone is None) != (clock.zone is None):
        raise InputError(
            "Of the truth and the readings, only one has times with a zone. "
            "Give the zone of the other with --timezone."
        )
    return table | {"time": clock.stamps(table["time"] + (own.origin - clock.origin))}


def read_track(
    source: Source, form: Format = PLAIN, skip: Collection[str] = ()
) -> tuple[Table, Clock]:
    """A track or a fused series, with whichever of its optional columns it has, and its clock.

    Columns in `skip` are left out, to save memory.
    """
    table, clock = _read_timed(source, "track", form, skip)
    table.setdefault("target", np.full(len(table["time"]), DEFAULT_TARGET, object))
    return table | {"time": clock.stamps(table["time"])}, clock


def _read_timed(
    source: Source, kind: str, form: Format, skip: Collection[str] = ()
) -> tuple[Table, Clock]:
    """Positions or values in time order, with times in the clock's seconds."""
    numbers, rejects = Numbers(form), Rejects()
    with open_sheet(source, kind, form) as sheet:
        times = Times(sheet, form)
        parts = [_timed_rows(block, times, numbers, rejects, form) for block in sheet.blocks()]
    if not sum(len(part["time"]) for part in parts):
        raise rejects.nothing_usable(sheet.label, "row", "time,x,y or time,value")
    rejects.warn(sheet.label)
    keys = [key for key in parts[0] if all(key in part for part in parts)]
    order = np.argsort(np.concatenate([part["time"] for part in parts]), kind="stable")
    # Taking each column out of the parts frees it, which lowers the peak of memory.
    table = {key: np.concatenate([part.pop(key) for part in parts])[order] for key in keys}
    return table, times.clock


def _timed_rows(
    block: Block, times: Times, numbers: Numbers, rejects: Rejects, form: Format
) -> Table:
    label, names, time = block.label, block.frame.columns, times.column(block)
    if any(find_column(label, names, axis, form) for axis in ("x", "y")) or _has_degrees(names):
        keys = ["x", "y", "z"]
        columns, state = _coordinates(block, numbers, form)
    else:
        if sensor := find_column(label, names, "sensor", form):
            _refuse_readings(block, sensor)
        others = [name for name in names if name != time]
        only = others[0] if len(others) == 1 else None
        keys, columns = ["value"], [only or require_column(label, names, "value", form)]
        state = numbers.parse(block, columns, [time])[0].to_numpy()[:, None]
    table: Table = {"time": times.parse(block, numbers, columns)}
    lacking = {time: (times.wanted, np.isnan(table["time"]))}
    lacking |= {name: ("a number", ~np.isfinite(state[:, i])) for i, name in enumerate(columns[:2])}
    bad = np.any([~block.sound(), *(absent for _, absent in lacking.values())], axis=0)
    rejects.add(block.without_empty(bad), partial(block.fault, lacking=lacking))

    if target := find_column(label, names, "target", form):
        table["target"] = _words(block.frame[target], DEFAULT_TARGET)
    table |= dict(zip(keys, state.T, strict=False))
    extra = [name for name in names if name in TRACK_NUMBERS]
    table |= {column.name: column.to_numpy() for column in numbers.parse(block, extra)}
    table |= {name: _words(block.frame[name], "") for name in names if name in TRACK_WORDS}
    return {key: column[~bad] for key, column in table.items()}


def _refuse_readings(block: Block, sensor: str) -> None:
    if len(block.frame.columns) > 2 and block.frame[sensor].drop_nulls().n_unique() > 1:
        raise InputError(
            f"{block.label} holds the readings of several sensors, not one series. "
            "Make estimates of them with locate or fuse, or keep one sensor's rows."
        )


def _words(cells: pl.Series, blank: str) -> NDArray[Any]:
    names = Names()
    return named(names.codes(cells), (*names.names, blank))


def _anchor_names(block: Block, form: Format) -> str:
    names = block.frame.columns
    usual = [name for name in names if spelling(name) in ("name", "id", "label")]
    if usual and not find_column(block.label, names, "sensor", form):
        return usual[0]
    return require_column(block.label, names, "sensor", form)


def _coordinates(block: Block, numbers: Numbers, form: Format) -> tuple[list[str], Floats]:
    """The names of the x, y and z columns, and their cells in metres. An empty z is no z."""
    label, names = block.label, block.frame.columns
    if _has_degrees(names) and not find_column(label, names, "x", form):
        raise InputError(f"{label} holds latitudes and longitudes. {_PROJECT}, as x and y.")
    axes: tuple[Role, ...] = ("x", "y")
    columns = [require_column(label, names, axis, form) for axis in axes]
    columns += filter(None, [find_column(label, names, "z", form)])
    parsed = numbers.parse(block, columns)
    units = (form.anchor_unit or numbers.units.among(block, name, METRES) for name in columns)
    scales = [METRES[unit or "m"] for unit in units]
    positions = np.column_stack([column.to_numpy() for column in parsed]) * scales
    positions[~(np.abs(positions) < FARTHEST)] = np.nan
    has_z = any(z.count() or unreadable(block.frame[z.name], z).any() for z in parsed[2:])
    dims = 3 if has_z else 2
    return columns[:dims], positions[:, :dims]


def _has_degrees(names: list[str]) -> bool:
    return bool({"lat", "latitude"} & set(map(spelling, names)))


def _look_like_degrees(points: Floats) -> bool:
    extent, (near, far) = np.ptp(points, axis=0).max(), sorted(np.abs(points).max(axis=0))
    return bool(0 < extent < SITE_IN_DEGREES and near <= 90 and 1 < far <= 180)
