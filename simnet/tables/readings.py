"""Tables of readings: long, with a row for each reading, or wide, with a column for each sensor."""

import difflib
import logging
import re
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from nodes.errors import InputError
from nodes.limits import LARGEST
from nodes.messages import DEFAULT_TARGET, Codes, Floats
from simnet.tables.block import Block, Mask, Rejects
from simnet.tables.columns import (
    find_column,
    listed,
    quoted,
    require_column,
    spelling,
    stated_unit,
)
from simnet.tables.format import METRES, PLAIN, Format
from simnet.tables.names import NO_NAME, Names, clean_name
from simnet.tables.numbers import Numbers, as_numeric_or_text, unreadable
from simnet.tables.record import Columns, Record, Runs
from simnet.tables.sources import Sheet, Source, open_sheet
from simnet.tables.times import Times

# Columns of a wide table that count or date its rows.
BOOKKEEPING = re.compile(r"(unnamed\d+|index|row|seq|sequence|id|date|datetime|timestamp|epoch)?")
TEXT_SHARE = 0.9  # of a column's cells: with more words than this it holds remarks, not readings
SURVEY = 5000  # rows that show whether a table that seems wide is really long


def read_readings(
    source: Source,
    form: Format = PLAIN,
    *,
    sensors: Collection[str] | None = None,
    lengths: bool = False,
    on_disk: bool = False,
    progress: Callable[[float], None] | None = None,
) -> Record:
    """Read a table of readings. Bad entries are counted, and the first few are logged.

    With `sensors`, any other sensor is an error. With `lengths`, values are converted to metres.
    """
    with open_sheet(source, "readings", form) as sheet:
        reader, runs = _Reader(sheet, form, sensors, lengths), Runs(on_disk)
        try:
            for block in sheet.blocks():
                runs.add(reader.parse(block))
                if progress:
                    progress(block.share)
            return reader.finish(runs)
        except BaseException:
            runs.close()
            raise


class _Reader:
    def __init__(
        self, sheet: Sheet, form: Format, known: Collection[str] | None, lengths: bool
    ) -> None:
        self._sheet, self._form, self._lengths = sheet, form, lengths
        self._known = None if known is None else set(known)
        self._numbers, self._rejects = Numbers(form), Rejects()
        self._times: Times | None = None
        self._sensors, self._targets = Names(), Names(DEFAULT_TARGET)
        self._left_out: dict[str, None] = {}
        self._unit: str | None = None

    def parse(self, block: Block) -> Columns:
        label, names, form = block.label, block.frame.columns, self._form
        time = require_column(label, names, "time", form)
        if self._times is None or time != self._times.name:
            self._times = Times(self._sheet, form, time)
        sensor, target = (find_column(label, names, role, form) for role in ("sensor", "target"))
        if form.columns.get("sensor"):
            sensor = require_column(label, names, "sensor", form)
        if form.columns.get("target"):
            target = require_column(label, names, "target", form)
        if target:
            targets = self._targets.codes(block.frame[target])
        else:
            targets = np.full(len(block.frame), self._targets.code(""), np.int32)
        if sensor:
            value = require_column(label, names, "value", form)
            return self._long(block, self._times, targets, sensor, value)
        return self._wide(
            block, self._times, targets, [n for n in names if n not in (time, target)]
        )

    def finish(self, runs: Runs) -> Record:
        label = self._sheet.label
        if not len(runs) or self._times is None:
            cause = f": {self._rejects}" if self._rejects.count else ""
            raise InputError(
                f"{label} holds no usable reading{cause}. It needs a header, then rows of "
                "time,sensor,value or of time and one number for each sensor."
            )
        self._rejects.warn(label)
        if left_out := [name for name in self._left_out if name not in self._sensors.names]:
            logging.getLogger(__name__).warning(
                "%s: left out columns that are no sensor's: %s.", label, listed(left_out)
            )
        names = self._targets.names, self._sensors.names
        return Record(label, self._times.clock, self._rejects.count, *names, self._unit, runs)

    def _long(self, block: Block, times: Times, target: Codes, named: str, valued: str) -> Columns:
        value = self._values(valued, self._numbers.parse(block, [valued], [times.name])[0])
        time = times.parse(block, self._numbers, [valued])
        lacking = {
            times.name: (times.wanted, np.isnan(time)),
            valued: ("a number", ~(np.abs(value) < LARGEST)),
        }
        good = block.sound() & ~lacking[times.name][1] & ~lacking[valued][1]
        sensor, bad = np.zeros(len(good), np.int32), ~good
        cells = block.frame[named]
        if self._form.ignore:
            names = Names(blank="?")
            codes = names.codes(cells)
            wanted = ~np.array([self._ignores(name) for name in names.names])[codes]
            good, bad = good & wanted, bad & wanted
        seen = len(self._sensors.names)
        if good.all():
            sensor = self._sensors.codes(cells)
        else:  # so that a footer or a row of units names no sensor
            sensor[good] = self._sensors.codes(cells.filter(good))
        for code, name in enumerate(self._sensors.names[seen:], seen):
            if self._known is not None and name not in self._known:
                row = int(np.argmax(good & (sensor == code)))
                raise self._stranger(block.cell(row, named), name)
        nameless = sensor == NO_NAME
        lacking[named] = ("a name", nameless)
        good, bad = good & ~nameless, bad | nameless
        self._rejects.add(block.without_empty(bad), lambda row: block.fault(row, lacking))
        columns = time, target, sensor, value
        return columns if good.all() else tuple(column[good] for column in columns)

    def _wide(self, block: Block, times: Times, target: Codes, names: list[str]) -> Columns:
        names = [name for name in names if self._may_be_sensor(block, name)]
        parsed = self._numbers.parse(block, names, [times.name])
        time = times.parse(block, self._numbers, names)
        if not len(self._sensors.names):
            self._refuse_long(block, time, target, names)
        values, faults = {}, {}
        for numbers in parsed:
            name = numbers.name
            bad = unreadable(block.frame[name], numbers)
            vouched = self._known is not None or clean_name(name) in self._sensors.names
            if not vouched and bad.sum() > TEXT_SHARE * (bad.sum() + numbers.count()):
                self._left_out[name] = None
            elif numbers.count() or bad.any():
                values[name], faults[name] = self._values(name, numbers), bad
        sensors = np.array([self._sensors.code(self._sensor_in(name)) for name in values], np.int32)
        value = np.stack(list(values.values()), axis=1) if values else np.empty((len(time), 0))
        timeless = np.isnan(time)
        good = (np.abs(value) < LARGEST) & (block.sound() & ~timeless)[:, None]
        if good.all():
            width = len(sensors)
            return (
                time.repeat(width),
                target.repeat(width),
                np.tile(sensors, len(time)),
                value.ravel(),
            )
        bad = ~good & (~np.isnan(value) | np.stack(list(faults.values()), axis=1))
        bad[:, 0] |= ~block.sound() & ~bad.any(axis=1)
        self._reject_cells(block, bad, list(values), {times.name: (times.wanted, timeless)})
        rows, columns = np.nonzero(good)
        return time[rows], target[rows], sensors[columns], value[good]

    def _reject_cells(
        self, block: Block, bad: Mask, names: list[str], lacking: dict[str, tuple[str, Mask]]
    ) -> None:
        def describe(cell: int) -> str:
            row, column = divmod(cell, len(names))
            return block.fault(row, lacking | {names[column]: ("a number", bad[:, column])})

        self._rejects.add(np.flatnonzero(bad), describe)

    def _values(self, name: str, numbers: pl.Series) -> Floats:
        stated = stated_unit(name)
        unit = self._form.unit or (stated if stated in METRES else None)
        if not self._lengths or unit is None:
            return numbers.to_numpy()
        self._unit = unit
        return (numbers * METRES[unit]).to_numpy()

    def _ignores(self, name: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for pattern in self._form.ignore)

    def _sensor_in(self, column: str) -> str:
        """The sensor that a column of a wide table is named for, as `A0` in `a0 (mm)`."""
        name = clean_name(column)
        if self._known is None or name in self._known:
            return name
        alike = [known for known in self._known if spelling(known) == spelling(name)]
        return alike[0] if len(alike) == 1 else name

    def _may_be_sensor(self, block: Block, column: str) -> bool:
        name = self._sensor_in(column)
        if self._ignores(name) or not name:
            return False
        if self._known is None:
            return not (spelling(name) and BOOKKEEPING.fullmatch(spelling(name)))
        if name in self._known:
            return True
        if column not in self._left_out:
            # Numbers are an extra column only if they cannot be an anchor, misnamed or lacking.
            pattern = re.sub(r"\d+", "0", spelling(name))
            alike = any(re.sub(r"\d+", "0", spelling(known)) == pattern for known in self._known)
            unheard = self._known - set(map(self._sensor_in, block.frame.columns))
            if unheard == self._known:
                require_column(block.label, block.frame.columns, "sensor", self._form)
            cells = as_numeric_or_text(block.frame[column]).cast(pl.String)
            suspect = alike or (unheard and not BOOKKEEPING.fullmatch(spelling(name)))
            if suspect and cells.str.contains(r"^\s*-?\d").any():
                raise self._stranger(f"{block.label}: the column {quoted(column)}", name)
        self._left_out[column] = None
        return False

    def _stranger(self, subject: str, name: str) -> InputError:
        known = sorted(self._known or ())
        close = [
            other for other in known if spelling(other).lstrip("0") == spelling(name).lstrip("0")
        ]
        close = close or difflib.get_close_matches(name, known, n=1, cutoff=0.75)
        hint = f"Did you mean {close[0]!r}? " if close else ""
        return InputError(
            f"{subject} is not among the anchors ({listed(known)}). {hint}"
            f"Add it to them, or leave it out with --ignore {quoted(name)}."
        )

    def _refuse_long(self, block: Block, time: Floats, target: Codes, names: list[str]) -> None:
        """A long table whose sensor column has an unknown name must not pass for a wide one."""
        if self._known is not None or len(names) < 2 or self._form.columns.get("sensor") == "":
            return
        rows = pl.DataFrame({"time": time[:SURVEY], "target": target[:SURVEY]})
        has_value = self._form.columns.get("value") or "value" in map(spelling, names)
        shares_times = rows.n_unique() <= 0.6 * len(rows)
        for name in names:
            cells = as_numeric_or_text(block.frame[name].head(SURVEY)).cast(pl.String)
            if cells.has_nulls() or not 1 < cells.n_unique() <= len(cells) / 2:
                continue
            is_text = not cells.str.contains(r"^\s*[-+]?[\d.,]+\s*$").any()
            is_label = is_text or not cells.str.contains("[.,]").any()
            tells_apart = shares_times and rows.with_columns(label=cells).n_unique() == len(rows)
            if is_label and (has_value or tells_apart or (is_text and len(names) == 2)):
                raise InputError(
                    f"{block.label}: the column {quoted(name)} seems to name the sensors. If so, "
                    f"add --column sensor={name}. If each column is a sensor, add --column sensor=."
                )
