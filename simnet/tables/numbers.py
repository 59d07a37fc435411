"""Numbers as people and spreadsheets write them."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nodes.errors import InputError
from simnet.tables.block import Block, Mask
from simnet.tables.format import Format
from simnet.tables.units import Units

ABSENT = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unavailable", "unknown")
MARKS = {"point": ".", "comma": ","}
EVIDENCE = 2000  # cells of a column that are searched for its decimal mark

_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 is a little over one, or over a thousand
_NUMBER = {
    ".": r"^[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?([eE][-+]?\d+)?$",
    ",": r"^[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?([eE][-+]?\d+)?$",
}


class Numbers:
    """Parses the numeric columns of one table, and remembers each one's decimal mark and unit."""

    def __init__(self, form: Format) -> None:
        self._given = MARKS.get(form.decimal or "")
        self._marks: dict[str, str] = {}
        self.units = Units()

    def parse(
        self, block: Block, names: Sequence[str], beside: Sequence[str] = ()
    ) -> list[pl.Series]:
        """The columns as floats, null where a cell holds no number.

        The numeric columns `beside` them may settle a doubtful mark.
        """
        cells = [as_numeric_or_text(block.frame[name]) for name in names]
        columns = pl.DataFrame(cells).cast(pl.Float64, strict=False).get_columns()
        odd = {
            i: cells[i].filter(column.is_null()).drop_nulls()
            for i, column in enumerate(columns)
            if column.null_count() > cells[i].null_count()
        }
        for i in odd:
            if (bare := self.units.strip(block, cells[i], odd[i], columns[i].count())) is not None:
                cells[i], odd[i] = bare, bare.drop_nulls()
        unmarked = [c for c in cells if c.dtype == pl.String and c.name not in self._marks]
        if self._given:
            self._marks |= {column.name: self._given for column in unmarked}
        elif "," in self._marks.values() or any(map(_has_comma_number, odd.values())):
            self._find_marks(block, unmarked, beside)
        for i, column in enumerate(cells):
            mark = self._marks.get(column.name, ".")
            if column.dtype == pl.String and (i in odd or mark == ","):
                columns[i] = _parse(column, mark).alias(column.name)
        return columns

    def _find_marks(self, block: Block, columns: list[pl.Series], beside: Sequence[str]) -> None:
        others = [block.frame[name] for name in beside if name not in self._marks]
        samples = [
            _tidy(column.filter(column.str.contains_any([".", ","])).head(EVIDENCE))
            for column in columns + others
            if column.dtype == pl.String
        ]
        self._marks |= {s.name: mark for s in samples if (mark := _evident_mark(s))}
        # Semicolons are what spreadsheets use where the comma is taken.
        usual = set(self._marks.values()) or ({","} if block.separator == ";" else set())
        for column, sample in zip(columns, samples, strict=False):
            doubtful = sample.filter(sample.str.contains(_EITHER))
            if column.name in self._marks or doubtful.is_empty():
                continue
            # Thousands are believed only in a column whose smaller numbers stand bare.
            plausible = doubtful[0][-4] in usual or column.str.contains(r"^\s*-?\d+\s*$").any()
            if len(usual) != 1 or not plausible:
                row = _tidy(column).str.contains(_EITHER).arg_true()[0]
                raise InputError(
                    f"{block.cell(row, column.name)} has either a decimal mark or a thousands "
                    "mark. Name the decimal one with --decimal point or --decimal comma."
                )
            self._marks[column.name] = next(iter(usual))


def as_numeric_or_text(column: pl.Series) -> pl.Series:
    """Flags, dates and nested cells become text or nothing, so that they never pass for numbers."""
    if column.dtype.is_numeric() or column.dtype == pl.String:
        return column
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.repeat(None, len(column), dtype=pl.String, eager=True).alias(column.name)
    return column.cast(pl.String)


def unreadable(cells: pl.Series, numbers: pl.Series) -> Mask:
    """Where a cell holds something, but neither a finite number nor a word for "no reading"."""
    bad = np.isinf(numbers.to_numpy())
    if numbers.null_count() > cells.null_count():
        rows = numbers.is_null().arg_true()
        words = as_numeric_or_text(cells[rows]).str.strip_chars().str.to_lowercase()
        bad[rows.to_numpy()] = ~words.is_in(ABSENT).fill_null(True).to_numpy()
    return np.asarray(bad)


def _has_comma_number(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"^[\s\d.+−-]*,[\d,.]+([eE][-+]?\d+)?\s*$").any())


def _evident_mark(cells: pl.Series) -> str | None:
    """The mark of most cells that can be read in only one way."""
    point, comma = (cells.str.contains(pattern) for pattern in _NUMBER.values())
    lead = int((point & ~comma).sum()) - int((comma & ~point).sum())
    return "." if lead > 0 else "," if lead < 0 else None


def _parse(cells: pl.Series, mark: str) -> pl.Series:
    plain = cells.str.strip_chars()
    if mark == ",":
        plain = plain.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    rows = (numbers.is_null() & cells.is_not_null()).arg_true()
    if rows.is_empty():
        return numbers
    text = _tidy(cells[rows]).to_frame("cell")
    cell, thousands = pl.col("cell"), "," if mark == "." else "."
    ungrouped = cell.str.replace_all(thousands, "", literal=True)
    # A cell that makes no sense with its column's mark, such as 12,5 among points, has the other.
    chosen = pl.when(cell.str.contains(_NUMBER[mark])).then(ungrouped).otherwise(cell)
    parsed = text.select(chosen.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    return numbers.scatter(rows, parsed.to_series())


def _tidy(cells: pl.Series) -> pl.Series:
    """Without typographic forms, and without spaces or apostrophes between thousands."""
    plain = cells.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
    return plain.str.replace_all(r"[ '’](\d{3})", "${1}")
