"""The summary of a run: a dict that is valid JSON, and its readable form."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from nodes.messages import Counts, SensorReport

if TYPE_CHECKING:
    from rich.console import RenderableType

MOST_ROWS = 24  # of a readable table: about a screen
NEGLIGIBLE = 1e-6  # of the noise, or of a gain: it would take a trillion readings to learn

# The readable tables' columns, in order, by key. Any other key is for `--json` only.
TARGET_COLUMNS = {
    "rows": "rows",
    "rmse": "RMSE",
    "bound": "bound",
    "rmse_equal_weights": "equal weights",
    "rms_std": "claimed",
    "coverage": "coverage",
    "availability": "available",
}
SENSOR_COLUMNS = {
    "noise_std": "noise",
    "true_noise_std": "true noise",
    "weight": "weight",
    "offset": "offset",
    "gain": "gain",
    "status": "status",
}
SHARES = {"coverage", "availability", "weight"}


def summarise(
    counts: Counts,
    sensors: Mapping[str, SensorReport | Mapping[str, Any]],
    targets: Mapping[str, Mapping[str, Any]],
    notes: Iterable[str] = (),
    **sections: Any,
) -> dict[str, Any]:
    """The summary, with any further sections, such as `network`, or `arrays` of summaries."""
    tallies = msgspec.structs.asdict(counts)
    summary = {
        "readings": {"received": sum(tallies.values()), **tallies},
        "sensors": {name: _tidied(plain(report)) for name, report in sensors.items()},
        "targets": targets,
        "notes": list(notes),
        **sections,
    }
    return dict(plain(summary))


def _tidied(report: dict[str, Any]) -> dict[str, Any]:
    """A sensor that was found to need no calibration shows none, and not a solver's 1e-11."""
    noise = report.get("noise_std") or 0.0
    for key, neutral, scale in (("offset", 0.0, noise), ("gain", 1.0, 1.0)):
        if report.get(key) is not None and abs(report[key] - neutral) < NEGLIGIBLE * scale:
            report[key] = neutral
    return report


def plain(value: Any) -> Any:
    """The same in JSON's own types. A number that is not finite becomes None."""
    if isinstance(value, msgspec.Struct):
        value = msgspec.structs.asdict(value)
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def readable(summary: Mapping[str, Any]) -> "RenderableType":
    """The summary as a few short tables, for Rich to print."""
    from rich.console import Group

    return Group(*_parts(summary))


def _parts(summary: Mapping[str, Any]) -> Iterator["RenderableType"]:
    from rich.text import Text

    for section in ("readings", "network", "posterior"):
        tallies = summary.get(section, {})
        said = [
            f"{cell(key, value)} {key.replace('_', ' ')}"
            for key, value in tallies.items()
            if value and isinstance(value, int | float)
        ]
        if said:
            yield Text.assemble((f"{section.capitalize()}: ", "bold"), ", ".join(said))
    sensors = summary.get("sensors", {})
    troubled_first = dict(sorted(sensors.items(), key=lambda item: item[1].get("status") == "ok"))
    yield from _table("target", summary.get("targets", {}), TARGET_COLUMNS)
    yield from _table(
        "sensor", sensors if len(sensors) <= MOST_ROWS else troubled_first, SENSOR_COLUMNS
    )
    remarks = [
        f"{name}: {report['reason']}"
        for name, report in islice(troubled_first.items(), MOST_ROWS)
        if report.get("status") != "ok" and report.get("reason")
    ]
    if remarks := remarks + summary.get("notes", []):
        yield Text("\n" + "\n".join(map(printable, remarks)))
    for name, array in summary.get("arrays", {}).items():
        yield Text(f"\nArray {printable(name)}", style="bold underline")
        yield from _parts(array)


def _table(
    kind: str, rows: Mapping[str, Mapping[str, Any]], columns: Mapping[str, str]
) -> Iterator["RenderableType"]:
    from rich.table import Table
    from rich.text import Text

    keys = [key for key in columns if any(key in row for row in rows.values())]
    if not keys:
        return
    table = Table(box=None, pad_edge=False)
    table.add_column(kind, overflow="fold")
    for key in keys:
        table.add_column(columns[key], justify="left" if key == "status" else "right")
    for name, row in islice(rows.items(), MOST_ROWS):
        cells = (cell(key, row.get(key), row.get("noise_std")) for key in keys)
        table.add_row(Text(printable(name)), *cells)
    yield Text()
    yield table
    if len(rows) > MOST_ROWS:
        yield Text(f"and {len(rows) - MOST_ROWS:,} more, which --json lists")


def cell(key: str, value: Any, noise: float | None = None) -> str:
    """A figure for people to read. A sensor's offset gets no more decimals than its `noise`."""
    if value is None:
        return "-"
    if isinstance(value, str):
        return value
    if key in SHARES:
        return f"{value:.1%}"
    if key in ("gain", "max_rhat"):
        return f"{value:.3f}"
    if key == "offset" and noise and math.isfinite(noise):
        value = round(value, 2 - math.floor(math.log10(noise))) + 0.0  # the sum turns -0 into 0
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.3g}"


def printable(text: str) -> str:
    """Names come from outside, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
