"""A result to draw, from the files that an earlier command left."""

from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
from msgspec.structs import replace

from nodes.errors import InputError
from simnet.result import Result, Table
from simnet.saved.folder import load_run
from simnet.scoring import scored_columns
from simnet.tables import (
    Format,
    read_anchors,
    read_readings,
    read_track,
    read_truth,
    readings_table,
)
from simnet.tables.record import SAMPLE_SIZE

UNDRAWN = {"z", "std_z", "vx", "vy", "status", "zone"}


def load_result(source: Path, anchors: Path | None, truth: Path | None, form: Format) -> Result:
    """A run's folder, a track or a fused series. Anchors and a truth replace a folder's own."""
    if source.is_dir():
        result = load_run(source, _read_lightly)
    else:
        table, clock = read_track(source, replace(form, anchor_unit=None), skip=UNDRAWN)
        result = Result(table, summary={}, clock=clock)
    if anchors:
        result.anchors = read_anchors(anchors, form)
    if truth:
        result.truth = read_truth(truth, form, result.clock)
        if scored_columns(result.truth) != (needed := scored_columns(result.table)):
            raise InputError(
                f"{truth} is no truth for {source}. It needs the columns time,{','.join(needed)}."
            )
    return result


def _read_lightly(path: Path) -> Table:
    """As much of a run's table as a picture needs, so that a long run fits in little memory."""
    if path.suffix == ".parquet":
        return _sample(path)
    if path.name != "readings.csv":
        return read_track(path, skip=UNDRAWN)[0]
    if path.with_name("anchors.csv").exists():
        return {"time": np.empty(0)}  # a map shows no readings
    record = read_readings(path, Format(names="exact"), on_disk=True)
    with closing(record.runs):
        return readings_table(record.sample)


def _sample(path: Path) -> Table:
    """Rows taken at random, a slice of the file at a time."""
    scan, random = pl.scan_parquet(path, glob=False), np.random.default_rng(0)
    count = scan.select(pl.len()).collect().item()
    parts = []
    for start in range(0, max(count, 1), SAMPLE_SIZE):
        part = scan.slice(start, SAMPLE_SIZE).collect()
        parts.append(part.filter(random.random(len(part)) * count < SAMPLE_SIZE))
    return {column.name: column.to_numpy() for column in pl.concat(parts)}
