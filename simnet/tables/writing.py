"""Tables to CSV, TSV, JSON Lines or Parquet, by the file's suffix."""

import gzip
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nodes.errors import InputError
from simnet.result import Table
from simnet.tables.atomic import FilePath, atomic_path
from simnet.tables.names import guard

JSON_LINES = (".jsonl", ".ndjson")
UNWRITTEN = (".xlsx", ".xls", ".ods", ".json", ".zip")  # CSV under these names would not open
GZIP_LEVEL = 1  # digits barely shrink further, and the default is five times slower


def write_table(table: Table, path: FilePath) -> None:
    """Write a table atomically. A number that is not finite becomes an empty cell."""
    with table_writer(path) as write:
        write(table)


@contextmanager
def table_writer(path: FilePath) -> Iterator[Callable[[Table], None]]:
    """Gives a function that appends rows. The file appears when the block succeeds.

    The path `-` is standard output.
    """
    name = Path(path).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix in UNWRITTEN:
        raise InputError(f"{path}: tables are written as .csv, .tsv, .jsonl or .parquet. Use one.")
    with ExitStack() as stack:
        file: IO[bytes] = sys.stdout.buffer if path == "-" else _create(path, stack)
        if name.endswith(".gz"):
            packed = gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0)
            file = cast(IO[bytes], stack.enter_context(packed))
        if suffix == ".parquet":
            yield stack.enter_context(_parquet_writer(file))
        elif suffix in JSON_LINES:
            yield lambda table: _frame(table).write_ndjson(file)
        else:
            yield _csv_writer(file, "\t" if suffix == ".tsv" else ",")


def _create(path: FilePath, stack: ExitStack) -> IO[bytes]:
    return stack.enter_context(stack.enter_context(atomic_path(path)).open("wb"))


def _csv_writer(file: IO[bytes], separator: str) -> Callable[[Table], None]:
    first = True

    def write(table: Table) -> None:
        nonlocal first
        frame = _frame(table)
        for column in frame.select(pl.col(pl.String)):
            names = column.unique().drop_nulls()
            if guarded := {name: guard(name) for name in names if guard(name) != name}:
                frame = frame.with_columns(column.replace(guarded))
        frame.rename(guard).write_csv(file, separator=separator, include_header=first)
        first = False

    return write


@contextmanager
def _parquet_writer(file: IO[bytes]) -> Iterator[Callable[[Table], None]]:
    """Parquet cannot be appended to, so the parts wait on disk."""
    with TemporaryDirectory(prefix="simnet-") as folder:
        parts: list[Path] = []

        def write(table: Table) -> None:
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            _frame(table).write_ipc(parts[-1], compression="lz4")

        yield write
        pl.scan_ipc(parts).sink_parquet(file)


def _frame(table: Table) -> pl.DataFrame:
    return pl.DataFrame([_series(name, np.asarray(column)) for name, column in table.items()])


def _series(name: str, column: NDArray[Any]) -> pl.Series:
    if column.dtype.kind == "f":
        return pl.Series(name, np.where(np.isfinite(column), column, np.nan), nan_to_null=True)
    if column.dtype.kind in "OUT":
        series = pl.Series(name, column.tolist(), dtype=None if len(column) else pl.String)
        if series.dtype in (pl.Null, pl.String):
            return series.cast(pl.String).replace("", None)
        return series
    return pl.Series(name, column)
