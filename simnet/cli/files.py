"""`simnet locate` and `simnet fuse`."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nodes.errors import InputError
from simnet.cli.options import (
    LENGTH_OPTIONS,
    MODEL_OPTIONS,
    SENSOR_OPTIONS,
    TABLE_OPTIONS,
    Json,
    with_options,
)
from simnet.cli.output import progress, show_summary
from simnet.cli.showing import Report, Tolerance, reporter

if TYPE_CHECKING:
    from simnet.result import Result

Readings = Annotated[
    str,
    typer.Argument(
        metavar="READINGS",
        help="A table of time,sensor,value[,target], or of time and one column a sensor. "
        "- is standard input.",
    ),
]
Online = Annotated[bool, typer.Option("--online", help="Use only the past, as a live node does.")]
Truth = Annotated[str | None, typer.Option(metavar="FILE", help="The truth, which only scores.")]
Output = Annotated[
    str | None,
    typer.Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write the estimates as .csv, .tsv, .jsonl or .parquet. - is standard output.",
    ),
]


@with_options(options=MODEL_OPTIONS | LENGTH_OPTIONS | TABLE_OPTIONS)
def locate(
    readings: Readings,
    anchors: Annotated[str, typer.Option(metavar="FILE", help="A table of sensor,x,y[,z].")],
    options: dict[str, Any],
    output: Output = None,
    online: Online = False,
    truth: Truth = None,
    zones: Annotated[
        str | None, typer.Option(metavar="FILE", help="Named polygons, as TOML.")
    ] = None,
    report: Report = None,
    tolerance: Tolerance = None,
    as_json: Json = False,
) -> None:
    """Track targets from a file of ranges or signal strengths."""
    from simnet import files

    job = partial(files.locate, readings, anchors, online=online, zones=zones, **options)
    draw = reporter(report, tolerance, output, readings, anchors, truth, zones)
    _run("Locating", job, truth, output, draw, as_json)


@with_options(options=SENSOR_OPTIONS | TABLE_OPTIONS)
def fuse(
    readings: Readings,
    options: dict[str, Any],
    output: Output = None,
    online: Online = False,
    truth: Truth = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Fuse a file of sensors that read one signal."""
    from simnet import files

    draw = reporter(report, None, output, readings, truth)
    _run("Fusing", partial(files.fuse, readings, online, **options), truth, output, draw, as_json)


def _run(
    label: str,
    job: Callable[..., "Result"],
    truth: str | None,
    output: str | None,
    draw: Callable[["Result"], None],
    as_json: bool,
) -> None:
    if as_json and output == "-":
        raise InputError("--json and -o - both use standard output. Name a file for -o.")
    with progress(label) as report:
        result = job(truth=truth, output=output, thin=True, progress=report)
    draw(result)
    with redirect_stdout(sys.stderr if output == "-" else sys.stdout):
        show_summary(result.summary, as_json)
    if output is None and not as_json:
        print("\nAdd -o FILE to save the estimates.", file=sys.stderr)
