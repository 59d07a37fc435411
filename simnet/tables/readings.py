"""Tables of readings: long, with a row for each reading, or wide, with a column for each sensor."""

import logging
import shlex
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from nodes.errors import InputError
from nodes.limits import LARGEST
from nodes.messages import DEFAULT_TARGET, Codes, Floats, Progress
from simnet.tables.block import Block, Rejects
from simnet.tables.columns import (
    find_column,
    listed,
    may_name_targets,
    quoted,
    require_column,
)
from simnet.tables.format import METRES, PLAIN, Format, Role
from simnet.tables.names import NO_NAME, Names, refuse_respelt
from simnet.tables.numbers import Numbers, unreadable
from simnet.tables.record import Columns, Record, Runs
from simnet.tables.sensors import Sensors
from simnet.tables.sources import Sheet, Source, open_sheet
from simnet.tables.times import Times


def read_readings(
    source: Source,
    form: Format = PLAIN,
    *,
    sensors: Collection[str] | None = None,
    lengths: bool = False,
    on_disk: bool = False,
    progress: Progress | None = None,
) -> Record:
    """Read a table of readings. Bad entries are counted, and the first few are logged.

    With `sensors`, any other sensor is an error. With `lengths`, values are converted to metres.
    """
    with open_sheet(source, "readings", form) as sheet:
        reader, runs = _Reader(sheet, form, Sensors(sensors, form), lengths), Runs(on_disk)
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
    def __init__(self, sheet: Sheet, form: Format, sensors: Sensors, lengths: bool) -> None:
        self._sheet, self._form, self._lengths = sheet, form, lengths
        self._sensors, self._targets = sensors, Names(DEFAULT_TARGET)
        self._times, self._numbers, self._rejects = Times(sheet, form), Numbers(form), Rejects()
        self._unit: str | None = None

    def parse(self, block: Block) -> Columns:
        time = self._times.column(block)
        sensor, target = self._column(block, "sensor"), self._column(block, "target")
        if target:
            targets = self._targets.codes(block.frame[target])
        else:
            targets = np.full(len(block.frame), self._targets.code(""), np.int32)
        if sensor:
            value = require_column(block.label, block.frame.columns, "value", self._form)
            columns = self._long(block, targets, time, sensor, value)
        else:
            others = [name for name in block.frame.columns if name not in (time, target)]
            columns = self._wide(block, targets, time, self._sensors.candidates(block, others))
        if not target and "target" not in self._form.columns:
            self._refuse_mixed_targets(block, sensor)
        return columns

    def finish(self, runs: Runs) -> Record:
        label = self._sheet.label
        if not len(runs):
            raise self._rejects.nothing_usable(
                label, "reading", "time,sensor,value or of time and one number for each sensor"
            )
        refuse_respelt(label, "target", self._targets.written, self._form)
        self._rejects.warn(label)
        if left_out := self._sensors.left_out:
            logging.getLogger(__name__).warning(
                "%s: left out columns that are no sensor's: %s.", label, listed(left_out)
            )
        names = self._targets.names, self._sensors.names
        return Record(label, self._times.clock, self._rejects.count, *names, self._unit, runs)

    def _column(self, block: Block, role: Role) -> str | None:
        """An optional column, which must be there if the user named it."""
        find = require_column if self._form.columns.get(role) else find_column
        return find(block.label, block.frame.columns, role, self._form)

    def _refuse_mixed_targets(self, block: Block, sensor: str | None) -> None:
        """Targets under an unknown column name must not be fused into one."""
        spare = block.frame.columns if sensor else self._sensors.left_out
        for name in filter(may_name_targets, spare):
            if name not in block.frame.columns or name in self._form.columns.values():
                continue
            labels = Names().codes(block.frame[name])
            by = Names().codes(block.frame[sensor]) if sensor else np.zeros_like(labels)
            links = pl.DataFrame({"by": by, "label": labels}).filter(labels != NO_NAME)
            # A label that follows from the sensor is the sensor's, and one that is rare the row's.
            if links["by"].n_unique() < links.n_unique() <= len(links) / 2:
                option = shlex.quote(f"target={name}")
                raise InputError(
                    f"{block.label}: the column {quoted(name)} seems to name several targets. "
                    f"If so, add --column {option}. If there is only one, add --column target=."
                )

    def _long(self, block: Block, target: Codes, timed: str, named: str, valued: str) -> Columns:
        wanted = self._sensors.wanted_rows(block.frame[named])
        if not wanted.all():  # ignored sensors may have other units and other decimal marks
            kept = pl.when(pl.Series(wanted)).then(block.frame[valued]).alias(valued)
            block = replace(block, frame=block.frame.with_columns(kept))
        self._numbers.units.from_column(block, valued)
        value = self._values(block, self._numbers.parse(block, [valued], [timed])[0])
        time = self._times.parse(block, self._numbers, [valued])
        timeless, valueless = np.isnan(time), ~(np.abs(value) < LARGEST)
        good = wanted & block.sound() & ~timeless & ~valueless
        sensor = self._sensors.of_rows(block, named, good)
        good &= sensor != NO_NAME
        if good.all():
            return time, target, sensor, value
        lacking = {
            timed: (self._times.wanted, timeless),
            valued: ("a number", valueless),
            named: ("a name", sensor == NO_NAME),
        }
        self._rejects.add(
            block.without_empty(wanted & ~good), partial(block.fault, lacking=lacking)
        )
        return time[good], target[good], sensor[good], value[good]

    def _wide(self, block: Block, target: Codes, timed: str, candidates: list[str]) -> Columns:
        parsed = self._numbers.parse(block, candidates, [timed])
        time = self._times.parse(block, self._numbers, candidates)
        self._sensors.refuse_long(block, pl.DataFrame({"time": time, "target": target}), candidates)
        only = self._form.columns.get("value")
        names, codes, values, junk = [], [], [], []
        for numbers in [column for column in parsed if column.name == only] or parsed:
            words = unreadable(block.frame[numbers.name], numbers)
            code = self._sensors.of_column(numbers.name, numbers.count(), int(words.sum()))
            if code is not None:
                names.append(numbers.name)
                codes.append(code)
                values.append(self._values(block, numbers))
                junk.append(words)
        if not self._lengths:
            self._numbers.units.refuse_mixed(block, names)
        sensor = np.array(codes, np.int32)
        value = np.stack(values, axis=1) if values else np.empty((len(time), 0))
        good = (np.abs(value) < LARGEST) & (block.sound() & ~np.isnan(time))[:, None]
        if good.all():
            width = len(sensor)
            return (
                time.repeat(width),
                target.repeat(width),
                np.tile(sensor, len(time)),
                value.ravel(),
            )

        bad = ~good & (~np.isnan(value) | np.stack(junk, axis=1))
        bad[:, 0] |= ~block.sound() & ~bad.any(axis=1)

        def describe(row: int) -> str:
            column = int(bad[row].argmax())
            lacking = {timed: (self._times.wanted, np.isnan(time))}
            return block.fault(row, lacking | {names[column]: ("a number", bad[:, column])})

        self._rejects.add(np.flatnonzero(bad.any(axis=1)), describe, int(bad.sum()))
        rows, columns = np.nonzero(good)
        return time[rows], target[rows], sensor[columns], value[good]

    def _values(self, block: Block, numbers: pl.Series) -> Floats:
        if not self._lengths:
            return numbers.to_numpy()
        unit = self._form.unit or self._numbers.units.among(block, numbers.name, METRES)
        if unit is None:
            return numbers.to_numpy()
        self._unit = unit
        return (numbers * METRES[unit]).to_numpy()
