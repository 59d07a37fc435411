"""`--record`: the readings as they are heard, in a file that `locate` and `fuse` read."""

import csv
from pathlib import Path
from typing import Self

from nodes.errors import InputError
from simnet.live.router import Input
from simnet.tables.names import guard

HEADER = b"time,sensor,value,target\n"


class Recorder:
    """Appends, so that a restarted node goes on where it stopped."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> Self:
        path = self._path
        if path.suffix.lower() not in (".csv", ".txt", ""):
            raise InputError(f"{path}: a recording is written as CSV. Name a .csv file.")
        with path.open("ab+") as file:
            size = file.tell()
            file.seek(0)
            if not size:
                file.write(HEADER)
            elif file.readline(len(HEADER)) != HEADER:
                raise InputError(f"{path} exists and is not a recording. Name another file.")
            else:
                file.seek(size - 1)
                if file.read(1) != b"\n":  # a power cut tore the last row
                    file.write(b"\n")
        self._file = path.open("a", encoding="utf-8", newline="")
        self._writer = csv.writer(self._file, lineterminator="\n")
        return self

    def __exit__(self, *raised: object) -> None:
        self._file.close()

    def write(self, given: Input) -> None:
        for name, reading, _ in given.readings:
            sensor, target = guard(name), guard(reading.target)
            self._writer.writerows((time, sensor, value, target) for time, value in reading.pairs())
        self._file.flush()
