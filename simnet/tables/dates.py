"""Dates and times of day, as loggers and spreadsheets write them."""

import re
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from nodes.errors import InputError
from simnet.tables.block import Block
from simnet.tables.format import Format
from simnet.tables.sources import Sheet

YEARS = (1900, 2190)  # a span that 64 bits of nanoseconds can hold
MOST_LAYOUTS = 50  # of dates in one block. More is junk, and would take long to try.

_MONTH = "[A-Za-z]{3,9}"
_DATES = {
    r"\d{4}([-/.])\d\d?[-/.]\d\d?": "%Y{0}%m{0}%d",
    r"\d\d?([-/.])\d\d?[-/.]\d{4}": "{first}{0}{second}{0}%Y",
    r"\d\d?([/.])\d\d?[/.]\d\d": "{first}{0}{second}{0}%y",
    rf"\d\d?([- ]){_MONTH}[- ]\d{{4}}": "%d{0}%B{0}%Y",
    rf"{_MONTH} \d\d?(,?) \d{{4}}": "%B %d{0} %Y",
    r"(?:19|20)\d{6}()(?=[T ]\d\d:)": "%Y%m%d",
}
_TIME_OF_DAY = re.compile(
    r"(?:(?P<gap>T|,? +)\d\d?:\d\d(?P<second>:\d\d(?:(?P<mark>[.,])(?P<fraction>\d+))?)?"
    r"(?P<half>\s?[AaPp][Mm])?(?P<zone> ?(?:Z|UTC|GMT|(?P<hours>[-+]\d\d):?(?P<minutes>\d\d)?))?)?"
)


class Layout(NamedTuple):
    """One way to write a date: its `strptime` pattern, and its seconds east of UTC if it says."""

    pattern: str
    offset: int | None
    has_nanoseconds: bool


def looks_like_date(cell: str) -> bool:
    return _layout(cell.strip()) is not None


def _layout(cell: str) -> Layout | None:
    for shape, date in _DATES.items():
        if (day := re.match(shape, cell)) and (time := _TIME_OF_DAY.fullmatch(cell, day.end())):
            # Dots are written only where the day comes first.
            first, second = ("%d", "%m") if day[1] == "." else ("{0}", "{1}")
            pattern = date.format(day[1], first=first, second=second)
            break
    else:
        return None
    digits = len(time["fraction"] or "")
    if time["gap"]:
        pattern += time["gap"] + ("%I:%M" if time["half"] else "%H:%M")
        pattern += ":%S" if time["second"] else ""
        pattern += f"{time['mark']}%{digits}f" if digits in (3, 6, 9) else "%.f" if digits else ""
        pattern += f"{time['half'][:-2]}%p" if time["half"] else ""
    # The zone is matched as it stands, which is several times faster than parsing it.
    hours, offset = time["hours"] or "+0", None
    if time["zone"]:
        offset = int(hours) * 3600 + int(hours[0] + (time["minutes"] or "0")) * 60
    return Layout(pattern + (time["zone"] or ""), offset, digits > 6)


def _first(text: pl.Series) -> pl.Series:
    return text.head(1)


def _one_of_each_shape(text: pl.Series) -> pl.Series:
    zones = text.str.extract(r":\d\d[.,\d]* ?([-+][\d:]+)$").fill_null("")
    return text.filter((text.str.replace_all(r"\d", "0") + zones).is_first_distinct())


class Dates:
    """Parses the dates of one table to nanoseconds since 1970."""

    def __init__(self, sheet: Sheet, form: Format, cells: Callable[[Block], pl.Series]) -> None:
        self._sheet, self._form, self._cells = sheet, form, cells
        self._order: str | None = form.date_order
        self._offsets: set[int | None] = set()
        self._named_zone = form.timezone
        self.separator = "T"

    @property
    def zone(self) -> str | int | None:
        """The zone to write dates back in."""
        if self._named_zone or len(self._offsets) != 1:
            return self._named_zone or 0
        return next(iter(self._offsets))

    def parse(self, block: Block) -> pl.Series:
        """Null where a cell is not a date."""
        cells = self._cells(block)
        if cells.dtype != pl.String:
            return self._typed(cells)
        runs = cells.rle().struct.unnest()  # the readings of one epoch share their stamp
        text = runs["value"].str.strip_chars()
        parsed = pl.repeat(None, len(text), dtype=pl.Int64, eager=True)
        rows = text.is_not_null().arg_true()
        for pick in (_first, _one_of_each_shape):
            if rows.is_empty():
                break
            layouts = dict.fromkeys(filter(None, map(_layout, pick(text[rows]))))
            for layout in islice(layouts, MOST_LAYOUTS):
                instants = self._instants(block, text[rows], layout)
                parsed.scatter(rows, instants)
                rows = rows.filter(instants.is_null())
        if len(runs) == len(cells):
            return parsed
        return parsed.gather(np.repeat(np.arange(len(runs)), runs["len"].to_numpy()))

    def _instants(self, block: Block, text: pl.Series, layout: Layout) -> pl.Series:
        pattern = layout.pattern
        if "{0}" in pattern:
            self._order = self._order or self._find_order(block)
            pattern = pattern.format(*(("%d", "%m") if self._order == "dmy" else ("%m", "%d")))
        stamps = text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False)
        held = stamps.dt.year().is_between(*YEARS).fill_null(False)
        if not held.any():
            return stamps.clear(len(stamps)).cast(pl.Int64)
        if layout.has_nanoseconds:
            stamps = text.str.to_datetime(pattern, time_unit="ns", strict=False, cache=False)
        if not self._offsets and "T%" not in pattern:
            self.separator = " "
        self._offsets.add(layout.offset)
        if None in self._offsets and len(self._offsets) > 1 and not self._form.timezone:
            raise InputError(
                f"{block.label}: some times name their zone and some do not. "
                "Give the zone of those that do not with --timezone."
            )
        stamps = stamps.set(~held, None)
        if layout.offset is None:
            return self._localised(stamps)
        return stamps.dt.epoch("ns") - layout.offset * 10**9

    def _typed(self, cells: pl.Series) -> pl.Series:
        stamps = cells.cast(pl.Datetime("us")) if cells.dtype == pl.Date else cells
        stamps = stamps.set(~stamps.dt.year().is_between(*YEARS).fill_null(False), None)
        if zone := getattr(stamps.dtype, "time_zone", None):
            self._named_zone = zone
            return stamps.dt.epoch("ns")
        self._offsets.add(None)
        return self._localised(stamps)

    def _localised(self, stamps: pl.Series) -> pl.Series:
        """A time that a change of summer time repeats or skips is no time."""
        if zone := self._form.timezone:
            stamps = stamps.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        return stamps.dt.epoch("ns")

    def _find_order(self, block: Block) -> str:
        """Day or month first, as the first number above 12 anywhere in the table shows."""
        pattern = r"^\s*(\d\d?)[-/](\d\d?)[-/]"
        for other in self._sheet.blocks():
            parts = self._cells(other).str.extract_groups(pattern).struct.unnest()
            first, second = ((part.cast(pl.Int8, strict=False) > 12).sum() for part in parts)
            if first != second:
                return "dmy" if first > second else "mdy"
        cells = self._cells(block)
        row = cells.str.contains(pattern).arg_true()[0]
        raise InputError(
            f"{block.label}, {block.place(row)}: {cells[row]!r} may have the day or the month "
            "first. Say which with --date-order dmy or --date-order mdy."
        )
