"""Every kind of source as a sequence of blocks, which can be gone through more than once."""

import gzip
import os
import shutil
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, Any, NamedTuple, cast

import polars as pl

from nodes.errors import InputError
from simnet.tables.block import Block
from simnet.tables.format import Format
from simnet.tables.memory import as_frame
from simnet.tables.text import text_blocks

Source = Any
"""A path, `-` for standard input, an open file, a DataFrame, or a dict of columns."""

PARQUET_CELLS = 1 << 20  # in a block
GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Sheet(NamedTuple):
    label: str
    blocks: Callable[[], Iterator[Block]]


@contextmanager
def open_sheet(source: Source, kind: str, form: Format) -> Iterator[Sheet]:
    """`kind` is what messages call a table that has no file name."""
    is_path = isinstance(source, str | os.PathLike)
    if not is_path and not hasattr(source, "read"):
        frame = as_frame(source, kind, form)
        yield Sheet(kind, lambda: iter([Block(frame, kind, range(len(frame)))][: len(frame)]))
        return
    label = "standard input" if source == "-" else os.fspath(source) if is_path else kind
    with ExitStack() as stack:
        try:
            path = _rereadable(source, stack)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise InputError(f"{label}: {reason}. Check the path of the {kind}.") from None
        yield Sheet(label, lambda: _file_blocks(path, label, form))


def _rereadable(source: Source, stack: ExitStack) -> Path:
    """The file itself, or a scratch copy of what comes through a pipe."""
    if source == "-":
        source = sys.stdin.buffer
    elif not hasattr(source, "read"):
        path = Path(source).expanduser()
        source = stack.enter_context(path.open("rb"))
        if path.is_file():
            return path
    mode = {"mode": "w", "encoding": "utf-8", "newline": ""} if source.read(0) == "" else {}
    with NamedTemporaryFile(prefix="simnet-", delete=False, **mode) as copy:  # type: ignore[call-overload]
        stack.callback(Path(copy.name).unlink)
        shutil.copyfileobj(source, copy)
    return Path(copy.name)


def _file_blocks(path: Path, label: str, form: Format) -> Iterator[Block]:
    with path.open("rb") as raw:
        start = raw.peek(4)[:4]
        if start in WORKBOOKS:
            raise InputError(f"{label} is a workbook or an archive. Save its table as CSV.")
        try:
            if start == PARQUET:
                yield from _parquet_blocks(path, label)
                return
            file = cast(IO[bytes], gzip.GzipFile(fileobj=raw)) if start[:2] == GZIP else raw
            for block in text_blocks(file, label, form):
                yield replace(block, share=raw.tell() / path.stat().st_size)
        except (EOFError, OSError, zlib.error, pl.exceptions.PolarsError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"{label} is damaged or cut short ({reason}).") from None


def _parquet_blocks(path: Path, label: str) -> Iterator[Block]:
    scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    rows = scan.select(pl.len()).collect().item()
    size = max(PARQUET_CELLS // max(len(scan.collect_schema()), 1), 1)
    for start in range(0, rows, size):
        end = min(start + size, rows)
        frame = scan.slice(start, size).collect()
        yield Block(frame, label, range(start, end), share=end / rows)
