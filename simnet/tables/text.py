"""Delimited text and JSON Lines, a block at a time, with each row's line number."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import IO, Any

import chardet
import msgspec
import numpy as np
import polars as pl

from nodes.errors import InputError
from simnet.tables.block import Block
from simnet.tables.columns import roles_among
from simnet.tables.format import Format
from simnet.tables.names import clean_name

BLOCK_SIZE = 1 << 21  # characters: about 100,000 readings, which hides the cost of a call
LONGEST_LINE = 1 << 22  # characters: far beyond a row of ten thousand sensors
MOST_COLUMNS = 20_000
HEADER_SEARCH = 100  # lines of title and notes that may stand above the header
QUOTED_LINES = 100  # that one quoted cell may span
SEPARATORS = ",;\t|"
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")

_STAMP = re.compile(r"\d+[-/.]\d+[-/.]\d+|\d:\d\d")


def text_blocks(file: IO[bytes], label: str, form: Format) -> Iterator[Block]:
    stream = io.TextIOWrapper(file, _encoding(file))
    try:
        pieces = _pieces(stream, label)
        first = next(pieces, "")
        if re.match(r"\s*(\[\s*)?\{", first):
            yield from _json_blocks(chain([first], pieces), label)
        elif first.strip():
            yield from _delimited_blocks(first, pieces, label, form)
    except UnicodeError:
        raise InputError(f"{label} is not text in any one encoding. Save it as UTF-8.") from None
    finally:
        if not file.closed:
            stream.detach()


def _encoding(file: IO[bytes]) -> str:
    """Judged from the first stretch that is not plain ASCII, which may come late in a file."""
    stretches = iter(lambda: file.read(BLOCK_SIZE), b"")
    sample = next((part for part in stretches if not part.isascii() or b"\0" in part), b"")
    file.seek(0)
    if not sample:
        return "utf-8"
    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=ENCODINGS)
    return found["encoding"] or "utf-8"


def _pieces(stream: io.TextIOWrapper, label: str) -> Iterator[str]:
    """Whole lines, ending outside quotes."""
    while piece := stream.read(BLOCK_SIZE):
        quotes = piece.count('"') if '"' in piece else 0
        for _ in range(QUOTED_LINES):
            line = stream.readline(LONGEST_LINE)
            if len(line) == LONGEST_LINE:
                raise InputError(f"{label} has a line of over {LONGEST_LINE:,} characters.")
            piece, quotes = piece + line, quotes + line.count('"')
            if quotes % 2 == 0:
                break
        yield piece if piece.endswith("\n") else piece + "\n"


def _delimited_blocks(first: str, rest: Iterator[str], label: str, form: Format) -> Iterator[Block]:
    *head, tail = first.split("\n", HEADER_SEARCH)
    at, separator, header = _find_header(head, form)
    names = _column_names(header, f"{label}, line {at + 1}")
    line = at + 2
    for piece in chain(["\n".join([*head[at + 1 :], tail])], rest):
        count = piece.count("\n")
        # One column more than the header has shows which rows overflow it.
        frame, offsets = _split(piece, count, separator, len(names) + 1, label, line)
        spill = frame.to_series(-1)
        long: list[int] = []
        if spill.count():
            long = (spill.str.strip_chars() != "").arg_true().to_list()
        yield Block(
            frame.select(pl.nth(i).alias(name) for i, name in enumerate(names) if name),
            label,
            range(line, line + count) if offsets is None else line + np.array(offsets, np.int64),
            is_text=True,
            separator=separator,
            malformed=dict.fromkeys(long, f"more cells than the header's {len(names)}"),
        )
        line += count


def _find_header(lines: list[str], form: Format) -> tuple[int, str, list[str]]:
    """The line, separator and cells that look most like a header."""

    def merit(candidate: tuple[int, str, list[str]]) -> tuple[int, int]:
        cells = [cell for cell in candidate[2] if cell.strip()]
        roles = roles_among((cell for cell in cells[:MOST_COLUMNS] if not cell[0].isdigit()), form)
        is_note = len(cells) < 2 or (len(cells) == 2 and _STAMP.search(cells[1]))  # Date,1.3.2024
        names_rows = bool(roles & {"time", "x", "y"}) and not is_note
        return len(roles) + 1 if names_rows else 0, len(cells)

    candidates = []
    for at, line in enumerate(lines):
        for separator in filter(line.__contains__, SEPARATORS):
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                candidates.append((at, separator, cells))
    return max(candidates, key=merit, default=(0, ",", lines[:1]))


def _column_names(header: list[str], place: str) -> list[str]:
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{place} has over {MOST_COLUMNS:,} columns. Use time,sensor,value rows.")
    names = list(map(clean_name, header))
    for name, count in Counter(filter(None, names)).most_common(1):
        if count > 1:
            raise InputError(f"{place}: {count} columns are named {name!r}. Rename or remove one.")
    return names


def _split(
    piece: str, count: int, separator: str, width: int, label: str, line: int
) -> tuple[pl.DataFrame, list[int] | None]:
    """The cells of `count` lines, and each row's line among them unless rows and lines agree."""
    names = list(map(str, range(width)))
    with suppress(pl.exceptions.ComputeError):
        frame = pl.read_csv(
            f"{separator.join(names)}\n{piece}".encode(),
            separator=separator,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        if len(frame) == count:
            return frame, None
    # Polars tells no line numbers, and stumbles on a quote within a cell, as in 5" pipe.
    reader = csv.reader(io.StringIO(piece), delimiter=separator, strict=True)
    rows, offsets = [], [0]
    try:
        for cells in reader:
            rows.append([cell or None for cell in cells[:width]] + [None] * (width - len(cells)))
            offsets.append(reader.line_num)
    except csv.Error:
        raise InputError(
            f"{label}, line {line + offsets[-1]}: a quoted cell is not closed. Mend its quotes."
        ) from None
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row"), offsets[:-1]


def _json_blocks(pieces: Iterator[str], label: str) -> Iterator[Block]:
    line = 1
    for piece in pieces:
        count, frame = piece.count("\n"), _json_frame(piece.encode())
        malformed: dict[int, str] = {}
        if frame is None or len(frame) != count:
            frame, malformed = _json_rows(piece.split("\n")[:-1])
        if not frame.width or (line == 1 and piece.lstrip().startswith("[")):
            raise InputError(f"{label}, line {line}: JSON is read as one flat object on each line.")
        yield Block(frame, label, range(line, line + count), is_text=True, malformed=malformed)
        line += count


def _json_frame(lines: bytes) -> pl.DataFrame | None:
    """Types from the first rows are several times faster, and right if no key was passed over."""
    with suppress(pl.exceptions.PolarsError):
        frame = pl.read_ndjson(lines)
        if sum(frame.count().row(0)) == lines.count(b'":') > 0 and b'" :' not in lines:
            return frame
    with suppress(pl.exceptions.PolarsError):
        return pl.read_ndjson(lines, infer_schema_length=None)
    return None


def _json_rows(lines: list[str]) -> tuple[pl.DataFrame, dict[int, str]]:
    """A row for every line, even one that is empty or broken."""
    rows, malformed = [], {}
    for at, line in enumerate(lines):
        try:
            row = msgspec.json.decode(line.strip() or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            row, malformed[at] = {}, "not a JSON object"
        rows.append({key: None if cell is None else str(cell) for key, cell in row.items()})
    schema = dict.fromkeys(chain.from_iterable(rows), pl.String)
    return pl.DataFrame(rows, schema) if schema else pl.DataFrame(), malformed
