"""Tables to CSV, TSV, JSON Lines or Parquet, by the file's suffix."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nodes.errors import InputError
from simnet.clock import BILLION, SECONDS, Clock
from simnet.result import Table
from simnet.tables.atomic import FilePath, atomic_path, check_output
from simnet.tables.names import FORMULA, guard

JSON_LINES = (".jsonl", ".ndjson")
UNWRITTEN = (".xlsx", ".xls", ".ods", ".json", ".zip")  # CSV under these names would not open
PART = 1 << 16  # rows converted at a time, so that a long table is never held twice
GZIP_LEVEL = 1  # digits barely shrink further, and the default is five times slower


def write_table(table: Table, path: FilePath, clock: Clock = SECONDS) -> None:
    """Write a table atomically. A number that is not finite becomes an empty cell."""
    with table_writer(path, clock) as write:
        write(table)


@contextmanager
def table_writer(path: FilePath, clock: Clock = SECONDS) -> Iterator[Callable[[Table], None]]:
    """Gives a function that appends rows. The file appears when the block succeeds.

    The path `-` is standard output. Times are written in the way that `clock` read them.
    """
    suffix = _suffix(path)
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(stack.enter_context(atomic_path(path)).open("wb"))
        if str(path).lower().endswith(".gz"):
            packed = gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0)
            file = cast(IO[bytes], stack.enter_context(packed))
        if suffix == ".parquet":
            write, timed = stack.enter_context(_parquet_writer(file)), _zoned
        elif suffix in JSON_LINES:
            write, timed = (lambda frame: frame.write_ndjson(file)), _stamped
        else:
            write, timed = _csv_writer(file, "\t" if suffix == ".tsv" else ","), _stamped

        def append(table: Table) -> None:
            for start in range(0, max(1, *map(len, table.values())), PART):
                part = {name: column[start : start + PART] for name, column in table.items()}
                write(timed(_frame(part), clock))

        yield append


def check_table_output(path: FilePath, *inputs: object) -> None:
    """Refuse at once what `table_writer` would refuse after the work, and any of the inputs."""
    if path != "-":
        _suffix(path)
        check_output(path, *inputs)


def _suffix(path: FilePath) -> str:
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    if suffix in UNWRITTEN:
        raise InputError(f"{path}: tables are written as .csv, .tsv, .jsonl or .parquet. Use one.")
    return suffix


def _csv_writer(file: IO[bytes], separator: str) -> Callable[[pl.DataFrame], None]:
    first = True

    def write(frame: pl.DataFrame) -> None:
        nonlocal first
        for column in frame.select(pl.col(pl.String)):
            if column.name != "time" and column.unique().str.contains(FORMULA.pattern).any():
                frame = frame.with_columns(column.str.replace(FORMULA.pattern, "'$0"))
        frame.rename(guard).write_csv(file, separator=separator, include_header=first)
        first = False

    return write


@contextmanager
def _parquet_writer(file: IO[bytes]) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Parquet cannot be appended to, so the parts wait on disk."""
    with TemporaryDirectory(prefix="simnet-") as folder:
        parts: list[Path] = []

        def write(frame: pl.DataFrame) -> None:
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            frame.write_ipc(parts[-1], compression="lz4")

        yield write
        pl.scan_ipc(parts).sink_parquet(file)


def _zoned(frame: pl.DataFrame, clock: Clock) -> pl.DataFrame:
    if clock.zone is None:
        return frame
    zone = clock.zone if isinstance(clock.zone, str) else "UTC"
    return frame.with_columns(pl.col(pl.Datetime).dt.convert_time_zone(zone))


def _stamped(frame: pl.DataFrame, clock: Clock) -> pl.DataFrame:
    """Whole seconds without a point, and dates as ISO 8601 text."""
    time = pl.col("time")
    pattern = "%H:%M:%S" + (f".%{clock.digits}f" if clock.digits else "")
    if clock.of_day:
        of_day = (time * BILLION).round().cast(pl.Int64).cast(pl.Time)
        return frame.with_columns(of_day.dt.to_string(pattern))
    if not clock.dates:
        return frame.with_columns(time.cast(pl.Int64)) if clock.whole else frame
    pattern = f"%Y-%m-%d{clock.separator}{pattern}"
    if clock.zone in (0, "UTC"):
        pattern += "Z"
    elif isinstance(clock.zone, int):
        hours, minutes = divmod(abs(clock.zone) // 60, 60)
        time = time.dt.offset_by(f"{clock.zone}s")
        pattern += f"{'-' if clock.zone < 0 else '+'}{hours:02}:{minutes:02}"
    elif clock.zone:
        frame, pattern = _zoned(frame, clock), pattern + "%:z"
    return frame.with_columns(time.dt.to_string(pattern))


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
