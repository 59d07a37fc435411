"""A run as a folder of files, and back. Each array has a folder of the same shape inside it."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal
from urllib.parse import quote

import msgspec
import polars as pl

from nodes.columns import encode
from nodes.errors import InputError
from nodes.messages import Residuals
from nodes.settings import Settings
from simnet import tables
from simnet.pictures.report import write_report
from simnet.result import FaultSpan, Result, Table, Wall
from simnet.tables.atomic import FilePath
from simnet.tables.convert import named
from simnet.tables.names import unguard

MANIFEST = "run.json"
RECORDINGS = ("readings.csv", "anchors.csv", "truth.csv")  # names that users' own data has too


class Manifest(msgspec.Struct, kw_only=True):
    """What the tables of a folder do not say."""

    version: Literal[1] = 1
    name: str | None = None
    settings: dict[str, Any] = {}
    faults: tuple[FaultSpan, ...] = ()
    walls: tuple[Wall, ...] = ()
    reach: float | None = None
    arrays: list[str] = []
    files: list[str] = []
    """Those of this folder, for a later run to replace."""


def check_folder(folder: FilePath, *inputs: object) -> None:
    """Refuse a folder that cannot be written, or in which a run would replace a user's data."""
    folder = Path(folder)
    existing = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not existing.is_dir():
        raise InputError(f"{existing} is a file. Name a folder for the run.")
    tables.check_output(existing / MANIFEST)
    for path in (folder / name for name in RECORDINGS if (folder / name).exists()):
        tables.check_output(path, *inputs)
        if not (folder / MANIFEST).exists():
            raise InputError(f"{path} is not from an earlier run. Name another folder.")


def save_run(
    result: Result, folder: FilePath, title: str = "simnet run", tolerance: float | None = None
) -> None:
    """Write a run's folder. Nothing in it changes until every file is ready."""
    folder = Path(folder)
    arrays = ({result.name: result} if result.name is not None else {}) | result.arrays
    if len({_folder_name(name).casefold() for name in arrays}) < len(arrays):
        raise InputError("Two arrays' names differ only in case, so they may share a folder.")
    for place in (folder, *(folder / _folder_name(name) for name in arrays)):
        check_folder(place)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".simnet-", dir=folder) as scratch:
        draft = Path(scratch)
        write_report(result, draft / "report.html", title=title, tolerance=tolerance)
        _write(result, draft, list(arrays), with_tables=result.name is None)
        for name, array in arrays.items():
            (place := draft / _folder_name(name)).mkdir()
            _write(array, place, [], with_tables=True)
        for stale in list(_files(folder)):
            if not (draft / stale.relative_to(folder)).exists():
                stale.unlink(missing_ok=True)
                with suppress(OSError):
                    stale.parent.rmdir()  # an array's folder, if that was its last file
        for file in _files(draft):
            (final := folder / file.relative_to(draft)).parent.mkdir(exist_ok=True)
            file.replace(final)


def load_run(folder: FilePath, read: Callable[[Path], Table] | None = None) -> Result:
    """The result that `save_run` wrote to a folder, or that of one array's folder.

    `read` reads each of its tables, by default whole and exactly.
    """
    folder, read = Path(folder), read or _read_exactly
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
        arrays = {name: load_run(folder / _folder_name(name), read) for name in manifest.arrays}
        result = (
            arrays.pop(manifest.name) if manifest.name in arrays else _read(folder, manifest, read)
        )
    except InputError:
        raise
    except (OSError, ValueError, KeyError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{folder} is not a run that this release can read ({error}). "
            "Make one with simnet run --out."
        ) from None
    result.arrays = arrays
    return result


def _folder_name(name: str) -> str:
    """Only letters, digits, - and _ stay, so that no name leaves the folder or takes a file's."""
    return re.sub(r"[^\w-]", lambda odd: quote(odd[0], safe="").replace(".", "%2E"), name)


def _files(folder: Path, nested: bool = False) -> Iterator[Path]:
    """The files of the run in a folder, if there is one."""
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except (OSError, ValueError):
        return
    yield folder / MANIFEST
    yield from (folder / Path(name).name for name in manifest.files)
    for name in [] if nested else manifest.arrays:
        yield from _files(folder / _folder_name(name), nested=True)


def _write(result: Result, folder: Path, arrays: list[str], with_tables: bool) -> None:
    for name, table in _tables(result).items() if with_tables else ():
        if table is not None:
            tables.write_table(table, folder / name)
    (folder / "summary.json").write_text(json.dumps(result.summary, indent=2) + "\n")
    settings = msgspec.to_builtins(result.settings)
    manifest = Manifest(
        name=result.name,
        settings={key: "inf" if value == math.inf else value for key, value in settings.items()},
        faults=result.faults,
        walls=result.walls,
        reach=result.reach,
        arrays=arrays,
        files=sorted(path.name for path in folder.iterdir()),
    )
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))


def _tables(result: Result) -> dict[str, Table | None]:
    truth, fits = result.truth, result.residuals
    if truth is not None and result.anchors is None:
        truth = {"time": truth["time"], "value": truth["value"]}
    files = {
        "track.csv" if result.anchors else "fused.csv": result.table,
        "readings.csv": result.readings,
        "truth.csv": truth,
        "anchors.csv": tables.anchors_table(result.anchors) if result.anchors else None,
        "partials.parquet": result.partials,
        "bound.parquet": result.bound,
    }
    if fits is not None:
        labels: Table = {"time": fits.time, "sensor": named(fits.sensor, fits.sensors)}
        files["residuals.parquet"] = labels | {"residual": fits.residual, "weight": fits.weight}
    return files


def _read(folder: Path, manifest: Manifest, read: Callable[[Path], Table]) -> Result:
    def table(name: str) -> Table | None:
        return read(folder / name) if name in manifest.files else None

    known = {
        key: value for key, value in manifest.settings.items() if key in Settings.__struct_fields__
    }
    fits = table("residuals.parquet")
    residuals = None
    if fits is not None:
        codes, sensors = encode(fits["sensor"].tolist())
        residuals = Residuals(fits["time"], codes, fits["residual"], fits["weight"], sensors)
    return Result(
        read(folder / ("track.csv" if manifest.name is None else "fused.csv")),
        json.loads((folder / "summary.json").read_bytes()),
        name=manifest.name,
        settings=msgspec.convert(known, Settings, strict=False),
        anchors=tables.read_anchors(folder / "anchors.csv") if manifest.name is None else None,
        truth=table("truth.csv"),
        readings=table("readings.csv"),
        residuals=residuals,
        partials=table("partials.parquet"),
        bound=table("bound.parquet"),
        faults=manifest.faults,
        walls=manifest.walls,
        reach=manifest.reach,
    )


def _read_exactly(path: Path) -> Table:
    """One of our own files, exactly: the readers of users' files sort, merge and drop rows."""
    if path.suffix == ".parquet":
        return {column.name: column.to_numpy() for column in pl.read_parquet(path, glob=False)}
    table: Table = {}
    for column in pl.read_csv(path, infer_schema=False, glob=False):
        if column.name in ("sensor", "target", "status", "zone"):
            names = column.fill_null("")
            table[column.name] = names.replace({n: unguard(n) for n in names.unique()}).to_numpy()
        else:
            table[column.name] = column.cast(pl.Float64).to_numpy(writable=True)
    return table
