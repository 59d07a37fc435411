"""Tables that are already in memory: DataFrames, dicts of columns, and arrays."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nodes.errors import InputError
from simnet.tables.columns import roles_among
from simnet.tables.format import Format
from simnet.tables.text import MOST_COLUMNS


def as_frame(table: Any, label: str, form: Format) -> pl.DataFrame:
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect()
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    elif hasattr(table, "reset_index") and hasattr(table, "columns"):
        table = _with_index(table, form)
    elif _is_rows(table):
        table = {key: [row.get(key) for row in table] for key in dict.fromkeys(chain(*table))}
    elif not isinstance(table, Mapping):
        raise InputError(
            f"{label} must be a path, a DataFrame or a dict of columns, not {type(table).__name__}."
        )
    try:
        return pl.DataFrame([series(str(name), column) for name, column in table.items()])
    except (pl.exceptions.PolarsError, ValueError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{label} needs flat columns of one length: {reason}") from None


def with_columns(source: Any, name: str | None = None) -> Any:
    """An array as a table with one row a second, and any other source as it is.

    Columns are named by their number, unless there is one and it has a `name`.
    """
    is_array = isinstance(source, np.ndarray) and not source.dtype.names
    if not is_array and (not isinstance(source, list | tuple) or _is_rows(source)):
        return source
    try:
        array = np.ma.filled(np.ma.asarray(source, np.float64), np.nan)
    except (TypeError, ValueError):
        array = np.empty(())
    if array.ndim not in (1, 2) or array.shape[1:] > (MOST_COLUMNS,):
        raise InputError("An array must hold numbers, one row a sample and one column a sensor.")
    columns = np.atleast_2d(array.T)
    names = [name] if name and len(columns) == 1 else map(str, range(len(columns)))
    return {"time": np.arange(len(array)), **dict(zip(names, columns, strict=True))}


def _is_rows(table: Any) -> bool:
    return isinstance(table, list) and all(isinstance(row, Mapping) for row in table)


def _with_index(frame: Any, form: Format) -> Any:
    """A pandas DataFrame, with its index as a column where that holds times or names."""
    roles = roles_among(map(str, frame.columns), form)
    if any(frame.index.names):
        return frame if set(frame.index.names) & set(frame.columns) else frame.reset_index()
    if frame.index.dtype.kind in "Mmf" and "time" not in roles:
        return frame.reset_index(names="time")
    if frame.index.dtype.kind == "O" and not roles & {"time", "sensor"} and "x" in roles:
        return frame.reset_index(names="name")
    return frame


def series(name: str, column: Any) -> pl.Series:
    """Any kind of column as a Polars one, without needing Arrow."""
    if isinstance(column, pl.Series):
        return column.alias(name)
    if zone := getattr(getattr(column, "dtype", None), "tz", None):
        instants = series(name, column.to_numpy("datetime64[ns]")).dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(getattr(zone, "key", "UTC"))
    if np.ma.isMaskedArray(column):
        return series(name, column.data).scatter(np.flatnonzero(column.mask), None)
    array = np.asarray(getattr(column, "array", column))  # pandas would copy its own text
    if array.ndim != 1:
        raise ValueError(f"{name} has {array.ndim} dimensions")
    if array.dtype.kind in "US":
        return _fixed_width_text(name, array)
    if array.dtype.kind in "OT":
        return _objects(name, array.astype(object, copy=False))
    if array.dtype.kind in "Mm" and np.datetime_data(array.dtype)[0] not in ("ms", "us", "ns"):
        array = array.astype(f"{array.dtype.kind}8[us]")
    return pl.Series(name, array.astype(array.dtype.newbyteorder("="), copy=False))


def _fixed_width_text(name: str, array: NDArray[Any]) -> pl.Series:
    """Converts each distinct text once, which is several times faster than converting each cell."""
    letter = np.uint32 if array.dtype.kind == "U" else np.uint8
    letters: NDArray[Any] = np.ascontiguousarray(array)[:, None].view(letter)
    weights: Any = np.random.default_rng(0).integers(2**64, size=letters.shape[1], dtype=np.uint64)
    hashes = np.einsum("ij,j->i", letters, weights)
    first = pl.Series(hashes).arg_unique().to_numpy()
    first = first[np.argsort(hashes[first])]
    texts = pl.Series(array[first].tolist()).cast(pl.String)
    return texts.cast(pl.Enum(texts)).gather(np.searchsorted(hashes[first], hashes)).alias(name)


def _objects(name: str, array: NDArray[Any]) -> pl.Series:
    if len(array) and isinstance(array[0], str):
        try:
            texts = pl.Series(name, array, pl.String)
            if texts.dtype == pl.String and not texts.has_nulls():
                return texts
        except (TypeError, pl.exceptions.PolarsError):
            pass  # not all are text
    absent = ("None", "nan", "<NA>", "NaT")
    cells = [c if isinstance(c, str) else None if str(c) in absent else str(c) for c in array]
    return pl.Series(name, cells, pl.String)
