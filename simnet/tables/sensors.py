"""Which sensors a table of readings holds, and which of a wide table's columns are theirs."""

import difflib
import re
import shlex
from collections.abc import Collection

import numpy as np
import polars as pl

from nodes.errors import InputError
from nodes.messages import Codes
from simnet.names import matches
from simnet.tables.block import Block, Mask
from simnet.tables.columns import is_aggregate, listed, quoted, require_column, spelling
from simnet.tables.format import Format
from simnet.tables.names import Names, clean_name, refuse_respelt
from simnet.tables.numbers import as_numeric_or_text
from simnet.tables.units import UNIT

# Columns of a wide table that count or date its rows.
BOOKKEEPING = re.compile(r"unnamed\d+|index|row|seq|sequence|id|date|datetime|timestamp|epoch")
TEXT_SHARE = 0.9  # of a column's cells: with more words than this it holds remarks, not readings
SURVEY = 5000  # rows that show whether a table that seems wide is really long
SHARED_TIMES = 0.6  # distinct times for each row: a long table of two sensors has 0.5


class Sensors:
    """Numbers the sensors of one table. With `anchors`, any other sensor is an error."""

    def __init__(self, anchors: Collection[str] | None, form: Format) -> None:
        self._anchors, self._form = None if anchors is None else set(anchors), form
        self._names = Names()
        self._left_out: dict[str, None] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return self._names.names

    @property
    def left_out(self) -> list[str]:
        """The columns that turned out to be no sensor's."""
        return [column for column in self._left_out if column not in self._names]

    def wanted_rows(self, cells: pl.Series) -> Mask:
        """Where a long table names a sensor that is not to be ignored."""
        if not self._form.ignore:
            return np.ones(len(cells), bool)
        names = Names()
        codes = names.codes(cells)
        return np.array([*(not self._ignores(name) for name in names.names), True]).take(codes)

    def of_rows(self, block: Block, column: str, rows: Mask) -> Codes:
        """Each row's sensor. Only `rows` count, so that a footer names none."""
        seen, cells = len(self.names), block.frame[column]
        if rows.all():
            codes = self._names.codes(cells)
        else:
            codes = np.zeros(len(rows), np.int32)
            codes[rows] = self._names.codes(cells.filter(rows))
        for code, name in enumerate(self.names[seen:], seen):
            if self._anchors is not None and name not in self._anchors:
                row = int(np.argmax(rows & (codes == code)))
                raise self._stranger(block.cell(row, column), name)
        if self._anchors is None and len(self.names) > seen:
            refuse_respelt(block.label, "sensor", self.names, self._form)
        return codes

    def candidates(self, block: Block, columns: list[str]) -> list[str]:
        """The columns of a wide table that may be sensors, to judge by their names."""
        columns = [name for name in columns if name.strip() and not self._ignores(clean_name(name))]
        if self._anchors is None:
            columns = [name for name in columns if not BOOKKEEPING.fullmatch(spelling(name))]
            if not all(map(is_aggregate, columns)) and "value" not in self._form.columns:
                self._left_out |= dict.fromkeys(filter(is_aggregate, columns))
            return [
                name for name in columns if not is_aggregate(name) or name not in self._left_out
            ]
        found = {name: self._sensor_in(name) for name in columns}
        unheard = self._anchors - set(found.values())
        if unheard == self._anchors:
            require_column(block.label, block.frame.columns, "sensor", self._form)
        for column, name in found.items():
            if name not in self._anchors and column not in self._left_out:
                self._leave_out(block, column, bool(unheard))
        return [column for column in columns if column not in self._left_out]

    def of_column(self, column: str, numbers: int, words: int) -> int | None:
        """A candidate's sensor, given how many cells hold what. None if it is empty or remarks."""
        name = self._sensor_in(column)
        vouched = self._anchors is not None or name in self._names
        if not vouched and words > TEXT_SHARE * (words + numbers):
            self._left_out[column] = None
            return None
        return self._names.code(name) if numbers or words else None

    def refuse_long(self, block: Block, epochs: pl.DataFrame, columns: list[str]) -> None:
        """A long table whose sensor column has an unknown name must not pass for a wide one."""
        if self._anchors or self.names or len(columns) < 2 or "sensor" in self._form.columns:
            return
        epochs = epochs.head(SURVEY)
        has_value = self._form.columns.get("value") or "value" in map(spelling, columns)
        shares_times = epochs.n_unique() <= SHARED_TIMES * len(epochs)
        for name in columns if has_value or shares_times or len(columns) == 2 else ():
            cells = _text(block.frame[name].head(SURVEY))
            if cells.has_nulls() or not 1 < cells.n_unique() <= len(cells) / 2:
                continue
            is_text = not _has_numbers(cells)
            is_label = is_text or not cells.str.contains("[.,]").any()
            tells_apart = shares_times and epochs.with_columns(by=cells).n_unique() == len(epochs)
            if is_label and (has_value or tells_apart or (is_text and len(columns) == 2)):
                option = shlex.quote(f"sensor={name}")
                raise InputError(
                    f"{block.label}: the column {quoted(name)} seems to name the sensors. If so, "
                    f"add --column {option}. If each column is a sensor, add --column sensor=."
                )

    def _ignores(self, name: str) -> bool:
        return matches(name, self._form.ignore)

    def _sensor_in(self, column: str) -> str:
        """The sensor that a column is named for, as `A0` in `a0 (mm)`."""
        name = clean_name(column)
        if self._anchors is None or name in self._anchors:
            return name
        alike = [anchor for anchor in self._anchors if spelling(anchor) == spelling(name)]
        return alike[0] if len(alike) == 1 else name

    def _leave_out(self, block: Block, column: str, some_unheard: bool) -> None:
        """Numbers are an extra column only if they cannot be an anchor, misnamed or unlisted."""
        unlisted = _pattern(column) in map(_pattern, self._anchors or ())
        misnamed = some_unheard and not BOOKKEEPING.fullmatch(spelling(column))
        if (unlisted or misnamed) and _has_numbers(_text(block.frame[column])):
            raise self._stranger(f"{block.label}: the column {quoted(column)}", clean_name(column))
        self._left_out[column] = None

    def _stranger(self, subject: str, name: str) -> InputError:
        anchors, bare = sorted(self._anchors or ()), spelling(name).lstrip("0")
        close = [anchor for anchor in anchors if spelling(anchor).lstrip("0") == bare]
        close = close or difflib.get_close_matches(name, anchors, n=1, cutoff=0.75)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        return InputError(
            f"{subject} is not among the anchors ({listed(anchors)}). {hint}"
            f"Add it to them, or leave it out with --ignore {quoted(name)}."
        )


def _pattern(name: str) -> str:
    """What `A1` and `A12` share."""
    return re.sub(r"\d+", "0", spelling(name))


def _text(cells: pl.Series) -> pl.Series:
    return as_numeric_or_text(cells).cast(pl.String)


def _has_numbers(cells: pl.Series) -> bool:
    return bool(cells.str.contains(rf"^\s*[-+]?\d[\d.,eE+-]*\s*({UNIT})?\s*$").any())
