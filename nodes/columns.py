"""Cutting, joining and ordering the messages, which are all dataclasses of equal columns."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nodes.messages import Codes, Estimates, PartialEstimates, Readings, Residuals, Summaries

Rows = TypeVar("Rows", Readings, Summaries, PartialEstimates, Estimates, Residuals)
Measured = TypeVar("Measured", Readings, Summaries)
Indices = NDArray[np.intp]

_NAMES = {"target": "targets", "sensor": "sensors"}
_FEW = 256  # rows: below this, a plain sort is quicker than finding out whether it is needed


def take(rows: Rows, index: slice | NDArray[Any]) -> Rows:
    """Some of the rows. A slice copies nothing."""
    columns = (getattr(rows, field) for field in rows.__slots__)
    return type(rows)(*[c[index] if isinstance(c, np.ndarray) else c for c in columns])  # type: ignore[arg-type]


def split(rows: Rows, time: float) -> tuple[Rows | None, Rows | None]:
    """Ordered rows as those before `time` and the rest, with None for an empty part."""
    cut = rows.time.searchsorted(time)
    if cut == len(rows.time):
        return rows if cut else None, None
    if cut == 0:
        return None, rows
    return take(rows, slice(cut)), take(rows, slice(cut, None))


def join(parts: Sequence[Rows]) -> Rows:
    """The rows of all the parts, one after another."""
    first = parts[0]
    if len(parts) == 1:
        return first
    joined: dict[str, Any] = {}
    for field in first.__slots__:
        columns = [getattr(part, field) for part in parts]
        if field in _NAMES:
            tables = [getattr(part, _NAMES[field]) for part in parts]
            joined[field], joined[_NAMES[field]] = _join_named(columns, tables)
        elif field not in _NAMES.values():
            joined[field] = join(columns) if field == "residuals" else np.concatenate(columns)
    return type(first)(**joined)


def _join_named(
    columns: list[Codes], tables: list[tuple[str, ...]]
) -> tuple[Codes, tuple[str, ...]]:
    codes = np.concatenate(columns)
    if all(table is tables[0] or table == tables[0] for table in tables):
        return codes, tables[0]
    recoded, names = encode(list(chain.from_iterable(tables)))
    starts = np.array([0, *accumulate(map(len, tables[:-1]))])
    return recoded[codes + starts.repeat([len(column) for column in columns])], names


def encode(column: Sequence[str]) -> tuple[Codes, tuple[str, ...]]:
    """Names as codes into their sorted table."""
    names = tuple(sorted(set(column)))
    if len(names) == 1:
        return np.zeros(len(column), np.int32), names
    code_of = {name: code for code, name in enumerate(names)}
    return np.array([code_of[name] for name in column], np.int32), names


def sort_names(rows: Measured) -> Measured:
    """The same rows with sorted tables, so that codes compare as their names do."""
    for field, table in _NAMES.items():
        names = getattr(rows, table)
        if any(map(str.__ge__, names, names[1:])):
            recoded, names = encode(names)
            rows = replace(rows, **{field: recoded[getattr(rows, field)], table: names})
    return rows


def drop_unused_names(rows: Measured) -> Measured:
    """Trim a table that is longer than the rows, so that names do not outlive their readings."""
    for field, table in _NAMES.items():
        names = getattr(rows, table)
        if len(names) > len(rows.time):
            used, codes = np.unique(getattr(rows, field), return_inverse=True)
            names = tuple([names[code] for code in used.tolist()])
            rows = replace(rows, **{field: codes.astype(np.int32), table: names})  # type: ignore[arg-type]
    return rows


def arrange(rows: Measured) -> Measured:
    """Order rows by time, target, sensor and value. Their tables must be sorted."""
    if len(rows.time) < _FEW:
        return take(rows, np.lexsort((rows.value, rows.sensor, rows.target, rows.time)))
    if np.any(rows.time[1:] < rows.time[:-1]):
        rows = take(rows, rows.time.argsort(kind="stable"))
    tied = rows.time[1:] == rows.time[:-1]
    link = rows.target.astype(np.int64) * len(rows.sensors) + rows.sensor
    if not np.any(tied & (link[1:] <= link[:-1])):
        return rows
    # One integer key sorts far faster than three, and is nearly in order already.
    link[1:] += np.cumsum(~tied) * (len(rows.targets) * len(rows.sensors))
    order = link.argsort(kind="stable")
    equal = np.flatnonzero(np.diff(link[order]) == 0)
    places = np.union1d(equal, equal + 1)
    rivals = order[places]
    order[places] = rivals[np.lexsort((rows.value[rivals], link[rivals]))]
    return take(rows, order)


def changes(*columns: NDArray[Any]) -> NDArray[np.bool_]:
    """Which rows differ from the one before, in any of the columns. The first row does."""
    differs = np.zeros(len(columns[0]), bool)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return differs


def drop_repeats(readings: Readings) -> Readings:
    """Ordered readings, with identical ones kept once."""
    if np.all(readings.value[1:] != readings.value[:-1]):
        return readings
    fresh = changes(readings.value, readings.sensor, readings.time, readings.target)
    return readings if fresh.all() else take(readings, fresh)


def no_readings() -> Readings:
    return Readings(np.empty(0), np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), (), ())
