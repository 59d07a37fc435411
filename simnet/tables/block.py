"""A run of rows as they stand in their source, and the account of those that cannot be used."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nodes.errors import InputError
from simnet.tables.columns import quoted

Mask = NDArray[np.bool_]

NAMED_ROWS = 5  # enough to see what the bad rows have in common


@dataclass(frozen=True)
class Block:
    """Cells that are not yet parsed. A long table comes as many blocks."""

    frame: pl.DataFrame
    label: str
    """The file, or the argument, that messages name."""
    lines: NDArray[np.int64] | range
    """Each row's line in a text file, or its position in any other table."""
    is_text: bool = False
    separator: str = ""
    malformed: dict[int, str] = field(default_factory=dict)
    """Rows that could not be split into cells, and why."""
    share: float = 1.0
    """How much of the source has been read."""

    def place(self, row: int) -> str:
        return f"{'line' if self.is_text else 'row'} {self.lines[row]}"

    def cell(self, row: int, column: str) -> str:
        """A cell as a message names it."""
        return f"{self.label}, {self.place(row)}: {column} {quoted(self.frame[row, column])}"

    def sound(self) -> Mask:
        sound = np.ones(len(self.frame), bool)
        sound[list(self.malformed)] = False
        return sound

    def without_empty(self, rows: Mask) -> NDArray[np.intp]:
        """The numbers of those rows that hold anything at all."""
        numbers = np.flatnonzero(rows)
        if not len(numbers):
            return numbers
        frame = self.frame[numbers]
        filled = ~self.sound()[numbers]
        for column in frame:
            holds = (
                column.str.strip_chars() != ""
                if column.dtype == pl.String
                else column.is_not_null()
            )
            filled |= holds.fill_null(False).to_numpy()
        return numbers[filled]

    def fault(self, row: int, lacking: dict[str, tuple[str, Mask]]) -> str:
        """Why a row is bad, given for each column what it should hold and where it does not."""
        if row in self.malformed:
            return f"{self.place(row)}: {self.malformed[row]}"
        column, wanted = next((name, kind) for name, (kind, bad) in lacking.items() if bad[row])
        cell = self.frame[row, column]
        said = "is empty" if quoted(cell) == quoted("") else f"{quoted(cell)} is not {wanted}"
        return f"{self.place(row)}: {column} {said}"


class Rejects:
    """Counts the bad rows of one table, and remembers what is wrong with the first few."""

    def __init__(self) -> None:
        self.count = 0
        self.first: list[str] = []

    def add(self, rows: NDArray[np.intp], describe: Callable[[int], str], cells: int = 0) -> None:
        """The rows of a wide table count as many as their bad `cells`."""
        self.count += cells or len(rows)
        self.first += map(describe, rows[: NAMED_ROWS - len(self.first)].tolist())

    def __str__(self) -> str:
        more = self.count - len(self.first)
        return "; ".join(self.first) + (f"; and {more:,} more" if more else "")

    def nothing_usable(self, label: str, thing: str, columns: str) -> InputError:
        cause = f": {self}" if self.count else ""
        return InputError(
            f"{label} holds no usable {thing}{cause}. It needs a header, then rows of {columns}."
        )

    def warn(self, label: str) -> None:
        if self.count:
            things = "entry" if self.count == 1 else "entries"
            logging.getLogger(__name__).warning(
                "%s: skipped %s bad %s: %s.", label, f"{self.count:,}", things, self
            )
