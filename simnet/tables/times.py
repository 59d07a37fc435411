"""The time column of one table: which kind it is, and its cells as seconds."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nodes.errors import InputError
from nodes.messages import Floats
from simnet.clock import BILLION, Clock
from simnet.tables.block import Block
from simnet.tables.columns import require_column, spelling
from simnet.tables.dates import Dates, looks_like_date
from simnet.tables.format import NANOSECONDS, Format
from simnet.tables.numbers import Numbers, as_numeric_or_text
from simnet.tables.sources import Sheet

DAY = 86_400
SAMPLE = 101  # cells that vote on whether a column holds dates
SURVEY = 10_000  # times that show what is typical
LARGEST_SECONDS = 1e11  # three thousand years: a larger number counts something finer
LARGEST_TICKS = 2.0**63
EPOCH_SECONDS = (3e8, 5e9)  # 1979 to 2128
SPREADSHEET_DAYS = (36_000, 60_000)  # 1998 to 2064, counted from 1900
LAST_OF_DAY = 240_000  # as hhmmss, the largest number that may be a time of day
TIMES_OF_DAY = ("%H:%M:%S%.f", "%I:%M:%S%.f %p", "%I:%M %p")  # a bare 14:03 may be minutes


class Times:
    """Parses the time column a block at a time. The first block with any time sets the clock."""

    def __init__(self, sheet: Sheet, form: Format) -> None:
        self._form, self._name = form, ""
        self._dates = Dates(sheet, form, self._cells)
        self._clock: Clock | None = None
        self._latest = np.nan
        """The time of day in the last row."""

    @property
    def clock(self) -> Clock:
        """Final once every block is parsed."""
        clock = self._clock or Clock()
        if clock.dates:
            return replace(clock, zone=self._dates.zone, separator=self._dates.separator)
        return clock

    @property
    def wanted(self) -> str:
        """What a cell should be, for messages."""
        if self._form.timezone:
            return f"one moment in {self._form.timezone}"
        if self.clock.of_day:
            return "a time of day"
        return "a date and time" if self.clock.dates else "seconds, a date and time, or hh:mm:ss"

    def column(self, block: Block) -> str:
        """The name of the time column."""
        if self._name not in block.frame.columns:
            self._name = require_column(block.label, block.frame.columns, "time", self._form)
        return self._name

    def parse(self, block: Block, numbers: Numbers, beside: list[str]) -> Floats:
        """Seconds, NaN where a cell is no time. The columns `beside` hint at the decimal mark."""
        cells = self._cells(block)
        if self._clock.dates if self._clock else _holds_dates(cells):
            return self._from_dates(self._dates.parse(block))
        if self._clock.of_day if self._clock else _holds_times_of_day(cells):
            return self._from_times_of_day(block, _since_midnight(cells))
        if cells.dtype == pl.Duration:
            return np.asarray(cells.dt.total_nanoseconds().to_numpy() / BILLION)
        floats = numbers.parse(block, [self._name], beside)[0]
        ticks = floats.to_numpy()
        self._refuse_restarts(block, ticks)
        known = np.abs(ticks) < LARGEST_TICKS
        if self._clock is None and known.any():
            unit = self._form.time_unit or numbers.units.among(block, self._name, NANOSECONDS)
            self._clock = self._numeric_clock(block, ticks, np.flatnonzero(known), unit)
        if (clock := self._clock) is None:
            return np.full(len(ticks), np.nan)
        seconds = clock.seconds(ticks if known.all() else np.where(known, ticks, np.nan))
        if clock.tick == 1:  # a float holds too few digits of epoch nanoseconds
            text = cells.str.strip_chars() if cells.dtype == pl.String else cells
            exact = text.cast(pl.Int64, strict=False)
            rows = (exact == floats).fill_null(False).to_numpy()
            seconds[rows] = clock.seconds(exact.filter(rows).to_numpy())
        if clock.whole and (known & (ticks != np.rint(ticks))).any():
            self._clock = replace(clock, whole=False)
        usable = np.abs(seconds) < (EPOCH_SECONDS[1] if clock.origin else LARGEST_SECONDS)
        return seconds if usable.all() else np.where(usable, seconds, np.nan)

    def _cells(self, block: Block) -> pl.Series:
        """The column, after the `date` column where a logger has split the two."""
        cells = block.frame[self.column(block)]
        if cells.dtype in (pl.Categorical, pl.Enum, pl.Time):
            cells = cells.cast(pl.String)
        if (day := self._day_column(block)) is None or cells.dtype != pl.String:
            return cells
        if not cells.head(SAMPLE).str.contains(r"^\s*\d\d?:\d\d").any():
            return cells
        return block.frame[day].cast(pl.String).str.strip_chars() + " " + cells.str.strip_chars()

    def _day_column(self, block: Block) -> str | None:
        others = (name for name in block.frame.columns if name != self._name)
        return next((name for name in others if spelling(name) == "date"), None)

    def _refuse_restarts(self, block: Block, ticks: Floats) -> None:
        """Numbers such as 1405, or seconds since midnight, would lay the days over each other."""
        day = self._day_column(block)
        if day is None or "time" in self._form.columns or (ticks > LAST_OF_DAY).any():
            return
        days = as_numeric_or_text(block.frame[day])
        turns = (days != days.shift()).arg_true().to_numpy()
        falls = np.flatnonzero(ticks[1:] < ticks[:-1]) + 1
        if len(turns) and np.isin(turns, falls).all() and (ticks[1:] > ticks[:-1]).any():
            raise InputError(
                f"{block.cell(int(turns[0]), self._name)} starts again on a new date. Write the "
                f"times as hh:mm:ss, or use them without the dates with --column time={self._name}."
            )

    def _from_dates(self, instants: pl.Series) -> Floats:
        known = instants.drop_nulls().to_numpy()
        if not len(known):
            return np.full(len(instants), np.nan)
        clock = self._clock or Clock(_midnight(_typical(known) / BILLION), dates=True, digits=0)
        self._clock = _with_digits(clock, known)
        return np.asarray((instants - clock.origin * BILLION).to_numpy() / BILLION)

    def _from_times_of_day(self, block: Block, instants: pl.Series) -> Floats:
        """Without dates, rows that pass midnight look just like rows out of order."""
        clock = self._clock or Clock(of_day=True, digits=0)
        self._clock = _with_digits(clock, instants.drop_nulls().to_numpy())
        seconds = np.asarray(instants.to_numpy() / BILLION)
        rows = np.flatnonzero(~np.isnan(seconds))
        known = np.r_[self._latest, seconds[rows]]
        for row in rows[np.abs(np.diff(known)) > DAY / 2][:1].tolist():
            raise InputError(
                f"{block.cell(row, self._name)} is over 12 hours from the time before it, so it "
                "may be of another day. Add a date column."
            )
        self._latest = known[-1]
        return seconds

    def _numeric_clock(
        self, block: Block, ticks: Floats, rows: NDArray[np.intp], unit: str | None
    ) -> Clock:
        typical = _typical(ticks[rows])
        example = block.cell(int(rows[len(rows) // 2]), self._name)
        if unit is None and _looks_like_days(ticks[rows[:SURVEY]]):
            raise InputError(
                f"{example} looks like a spreadsheet's count of days. "
                "Say what it counts with --time-unit days or --time-unit s."
            )
        if unit is None and abs(typical) < LARGEST_SECONDS:
            unit = "s"
        for name in [unit] if unit else ["ms", "us", "ns"]:
            tick = NANOSECONDS[name]
            seconds = typical * tick / BILLION
            if tick < BILLION and EPOCH_SECONDS[0] < seconds < EPOCH_SECONDS[1]:
                return Clock(_midnight(seconds), tick, whole=True)
        if unit is None:
            raise InputError(f"{example} is no epoch time. Give its unit with --time-unit.")
        return Clock(0, NANOSECONDS[unit], whole=True)


def _holds_dates(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype in (pl.Datetime, pl.Date)
    return _outnumber_numbers(cells, lambda sample: sum(map(looks_like_date, sample)))


def _holds_times_of_day(cells: pl.Series) -> bool:
    return cells.dtype == pl.String and _outnumber_numbers(
        cells, lambda sample: _since_midnight(sample).count()
    )


def _outnumber_numbers(cells: pl.Series, count: Callable[[pl.Series], int]) -> bool:
    sample = cells.drop_nulls().gather_every(len(cells) // SAMPLE + 1).str.strip_chars()
    return count(sample) > sample.cast(pl.Float64, strict=False).count()


def _since_midnight(cells: pl.Series) -> pl.Series:
    """In nanoseconds, and null where a cell is no time of day."""
    text = pl.lit(cells.cast(pl.String)).str.strip_chars().str.replace(",", ".", literal=True)
    times = (text.str.to_time(pattern, strict=False) for pattern in TIMES_OF_DAY)
    return pl.select(pl.coalesce(times).cast(pl.Int64)).to_series()


def _with_digits(clock: Clock, nanoseconds: NDArray[np.int64]) -> Clock:
    """The clock, with enough decimals for these times."""
    while (nanoseconds // (step := 10 ** (9 - clock.digits)) * step != nanoseconds).any():
        clock = replace(clock, digits=clock.digits + 3)
    return clock


def _looks_like_days(times: Floats) -> bool:
    """Seconds since midnight have the same size, but neither such steps nor so many decimals."""
    steps = np.diff(np.unique(times))
    if not len(steps) or not SPREADSHEET_DAYS[0] < _typical(times) < SPREADSHEET_DAYS[1]:
        return False
    on_seconds = np.abs(times * DAY - np.rint(times * DAY)) < 0.01
    decimals = (times != times.round(3)) & (times == times.round(10))  # a spreadsheet's 15 digits
    return bool(_typical(steps) < 2 / DAY or (on_seconds & decimals).mean() > 0.5)


def _typical(values: NDArray[Any]) -> float:
    return float(np.median(values[:: len(values) // SURVEY + 1]))


def _midnight(seconds: float) -> int:
    return int(seconds // DAY) * DAY
