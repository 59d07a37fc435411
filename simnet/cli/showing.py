"""The options that add a report or a live page to a command."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nodes.errors import InputError

if TYPE_CHECKING:
    from simnet.result import Result


def _check_tolerance(metres: float | None) -> float | None:
    if metres is not None and not 0 < metres < math.inf:
        raise InputError(f"--tolerance takes a length above zero, not {metres:g}.")
    return metres


Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report, as HTML.")]
Tolerance = Annotated[
    float | None,
    typer.Option(
        metavar="METRES",
        callback=_check_tolerance,
        help="The report gives the share of the floor whose bound is within this.",
    ),
]
Web = Annotated[
    str | None,
    typer.Option(metavar="[HOST:]PORT", help="Serve a live page, by default on loopback only."),
]


def reporter(
    path: Path | None, tolerance: float | None, output: str | None, *inputs: object
) -> Callable[["Result"], None]:
    """Check `--report` before the work is done. Gives what writes the report after it."""
    if path is None:
        if tolerance is not None:
            raise InputError("--tolerance is for the report. Add --report FILE.")
        return lambda result: None

    from simnet.pictures import write_report
    from simnet.tables import check_output

    check_output(path, *inputs)
    if output and Path(output).resolve() == path.resolve():
        raise InputError(f"--report and -o both name {path}. Give each its own file.")
    return lambda result: write_report(result, path, tolerance=tolerance)
