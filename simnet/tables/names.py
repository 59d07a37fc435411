"""The names of sensors and targets: text throughout, even `007` and `=1+1`."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import polars as pl

from nodes.errors import InputError
from nodes.messages import Codes
from simnet.tables.columns import quoted
from simnet.tables.format import Format, Role
from simnet.tables.numbers import as_numeric_or_text

NO_NAME = -1

# What a spreadsheet would run as a formula. Names that already look guarded get a guard too, so
# that taking one off is always right.
FORMULA = re.compile(r"^'*[=+\-@\t\r]")


def guard(name: str) -> str:
    """The name as it is written to a CSV file."""
    return f"'{name}" if FORMULA.match(name) else name


def unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def clean_name(cell: str) -> str:
    """The name in a cell, without the padding and the variant accents that nobody can see."""
    name = unicodedata.normalize("NFC", cell).strip()
    if cell.startswith(" ") and len(name) > 1 and name[0] == name[-1] == '"':
        name = name[1:-1]  # quotes after a separator and a space
    return unguard(name)


def refuse_respelt(label: str, role: Role, names: Iterable[str], form: Format) -> None:
    """`Tag` beside `tag` may be a slip that splits a track, or two names in base 64."""
    if form.names == "exact":
        return
    spelt: dict[str, str] = {}
    for name in filter(None, names):
        first = spelt.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if first != name:
            raise InputError(
                f"{label}: {quoted(first)} and {quoted(name)} seem to be one {role}. "
                "If so, spell them alike. If they are two, add --names exact."
            )


class Names:
    """Numbers the sensors or the targets of one table, in order of appearance."""

    def __init__(self, blank: str | None = None) -> None:
        self._blank = blank
        self._codes: dict[str, int] = {}
        self._by_cell: dict[str, int] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self._codes)

    @property
    def written(self) -> Iterable[str]:
        """The names as the cells have them, so a blank is still blank."""
        return map(clean_name, self._by_cell)

    def __contains__(self, name: str) -> bool:
        return name in self._codes

    def code(self, cell: str) -> int:
        """A cell's number. That of an empty one is NO_NAME, unless there is a name for blanks."""
        if (code := self._by_cell.get(cell)) is None:
            name = clean_name(cell) or self._blank
            code = NO_NAME if name is None else self._codes.setdefault(name, len(self._codes))
            self._by_cell[cell] = code
        return code

    def codes(self, column: pl.Series) -> Codes:
        if column.is_empty():
            return np.empty(0, np.int32)
        cells, present = _enumerated(column)
        places = present.to_physical().to_numpy()
        codes = np.zeros(int(places.max()) + 1, np.int32)
        codes[places] = [self.code(text) for text in present.to_list()]
        return codes.take(cells.to_physical().to_numpy())


def _enumerated(column: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Any column, and its distinct cells, as Enums of text. The number 7.0 is the name "7"."""
    if column.dtype == pl.Enum and not column.has_nulls():
        return column, column.unique(maintain_order=True)
    cells = as_numeric_or_text(column)
    if cells.dtype.is_float():
        cells = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    cells = cells.cast(pl.String).fill_null("")
    present = cells.unique(maintain_order=True)
    return cells.cast(kind := pl.Enum(present)), present.cast(kind)
