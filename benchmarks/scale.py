"""What a reading costs as records grow longer and wider, in memory and in files.

Run `python benchmarks/scale.py [width] [files] [length]`. Times are CPU time on one core.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import one_core  # noqa: F401  # isort: skip

import numpy as np
import polars as pl
from measuring import best_time, chosen, header, measure, row
from records import array, ranges

import simnet
from simnet.tables import read_readings, write_table

READINGS = 1_200_000


def nanoseconds(work, size=READINGS):
    return round(best_time(work, repeats=2)[0] / size * 1e9)


def width(folder):
    header("Work", "Sensors", "Targets", "Online, ns a reading", "Whole file")
    for sensors, targets in ((6, 1), (6, 100), (6, 10_000), (60, 100), (600, 100), (600, 10_000)):
        locate = partial(simnet.locate, *ranges(READINGS, sensors, targets)[:2])
        row(
            "`locate`",
            sensors,
            targets,
            nanoseconds(partial(locate, online=True)),
            nanoseconds(locate),
        )
    for sensors in (6, 60, 600):
        fuse = partial(simnet.fuse, array(READINGS, sensors)[0])
        row("`fuse`", sensors, 1, nanoseconds(partial(fuse, online=True)), nanoseconds(fuse))


def files(folder):
    header("File", "Reading, ns a reading", "Writing", "Estimating online", "Whole file")
    readings, anchors, _ = ranges(READINGS)
    long = pl.DataFrame(readings)
    dates = pl.from_epoch((pl.col("time") * 1000 + 1.7e12).round().cast(pl.Int64), "ms")
    locate = partial(simnet.locate, anchors=anchors)
    values = array(READINGS, 600)[0]
    for name, file, frame, estimate in (
        ("long CSV", "in.csv", long, locate),
        ("long CSV with dates", "in.csv", long.with_columns(dates), locate),
        ("wide CSV", "in.csv", long.pivot("sensor", index="time"), locate),
        ("600 columns", "in.csv", pl.DataFrame(values).with_row_index("time"), simnet.fuse),
        ("Parquet", "in.parquet", long, locate),
    ):
        path = folder / file
        (frame.write_csv if path.suffix == ".csv" else frame.write_parquet)(path)
        result = estimate(frame, online=True)
        works = (
            partial(read_readings, path),
            partial(write_table, result.table, path.with_stem("out"), result.clock),
            partial(estimate, frame, online=True),
            partial(estimate, frame),
        )
        row(name, *map(nanoseconds, works))


def length(folder):
    header("`simnet locate`, readings", "Online, s", "MB", "Whole file, s", "MB")
    for size in 10 ** np.arange(3, 8):
        readings, anchors, _ = ranges(size)
        write_table(readings, folder / "readings.csv")
        write_table(anchors, folder / "anchors.csv")
        del readings
        command = [
            "-m",
            "simnet",
            "locate",
            folder / "readings.csv",
            "--anchors",
            folder / "anchors.csv",
        ]
        command += ["-o", folder / "track.csv"]
        costs = measure(*command, "--online"), measure(*command)
        row(f"{size:,}", *(f"{seconds:.2f} | {megabytes:.0f}" for seconds, megabytes in costs))


if __name__ == "__main__":
    simnet.locate(*ranges(1000)[:2])  # loads the kernels
    with TemporaryDirectory() as scratch:
        for part in chosen(width, files, length):
            part(Path(scratch))
