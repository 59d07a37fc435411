"""Units that a table states: in a column's name, after its numbers, or in a column of units."""

from collections.abc import Collection

import polars as pl

from nodes.errors import InputError
from simnet.tables.block import Block
from simnet.tables.columns import UNIT_WORDS, quoted, spelling, stated_unit

# Only these are taken for units, so that `12b` stays a name and `3x` a bad cell.
UNIT = (
    r"[mck]?m|ft|feet|in|inch|[muµμn]?s|sec|min|h|°\s?[CF]?|[℃℉CFK]|%(?: ?RH)?|dBm?"
    r"|[hk]?Pa|m?bar|psi|pp[mb]|[muµμ]g/m[³3]|bpm|lx|lux|m?V|mA|k?W|k?g|k?Hz|m/s|km/h"
)
UNIT_COLUMNS = ("unit", "units", "unitofmeasurement")
_WITH_UNIT = rf"^(\s*[-+−]?[\d.,][\d\s.,'’]*?(?:[eE][-+]?\d+)?)\s*({UNIT})\s*$"


class Units:
    """The units of one table's columns. Each column may have one."""

    def __init__(self) -> None:
        self._in_cells: dict[str, str] = {}

    def strip(self, block: Block, cells: pl.Series, odd: pl.Series, plain: int) -> pl.Series | None:
        """The bare cells, given those that are `odd` and how many are `plain` numbers.

        None if the column has no unit. A unit on a few cells among bare ones makes those bad.
        """
        marked = odd.str.contains(_WITH_UNIT).sum()
        if not marked or (cells.name not in self._in_cells and marked < plain):
            return None
        numbers, units = cells.str.extract_groups(_WITH_UNIT).struct.unnest()
        self._note(block, cells.name, units)
        return numbers.zip_with(numbers.is_not_null(), cells).alias(cells.name)

    def from_column(self, block: Block, valued: str) -> None:
        """Take the values' unit from a column beside them, unless that holds anything else."""
        for column in block.frame:
            if column.dtype == pl.String and spelling(column.name) in UNIT_COLUMNS:
                units = column.str.strip_chars().set(block.frame[valued].is_null(), None)
                named = units.drop_nulls().unique()
                if len(named) and named.str.contains(f"^({UNIT})$").all():
                    self._note(block, valued, units)

    def among(self, block: Block, column: str, known: Collection[str]) -> str | None:
        """The unit of a column's cells, which must be a known one, or else that in its name."""
        unit = self._in_cells.get(column)
        if unit and unit not in known:
            remedy = "For signal strengths, add --model rssi" if "dB" in unit else "Convert it"
            raise InputError(
                f"{block.label}: the column {quoted(column)} is in {unit}, which is none of "
                f"{', '.join(known)}. {remedy}."
            )
        unit = unit or stated_unit(column)
        return unit if unit in known else None

    def refuse_mixed(self, block: Block, columns: list[str]) -> None:
        """Columns that are fused as they stand must be in one unit."""
        by_unit = {self._in_cells[name]: name for name in columns if name in self._in_cells}
        if len(by_unit) > 1:
            said = " and ".join(f"{quoted(name)} is in {unit}" for unit, name in by_unit.items())
            raise InputError(
                f"{block.label}: {said}. Use one unit, or leave sensors out with --ignore."
            )

    def _note(self, block: Block, column: str, units: pl.Series) -> None:
        units = units.replace(UNIT_WORDS)
        unit = self._in_cells.setdefault(column, units.drop_nulls()[0])
        for row in (units != unit).arg_true().head(1):
            raise InputError(
                f"{block.cell(row, column)} is in {units[row]}, and those above it in {unit}. Use "
                "one unit throughout, or leave out sensors of another kind with --ignore."
            )
