"""`simnet sweep`: many runs of a scenario, to a table with confidence intervals."""

from pathlib import Path
from typing import Annotated, Any

import typer

from nodes.errors import InputError
from simnet.cli.options import Json
from simnet.cli.output import progress, show_summary


def sweep(
    scenario: Annotated[str, typer.Argument(help="A bundled scenario's name, or a TOML file.")],
    runs: Annotated[int, typer.Option(metavar="N", help="Seeds to run for each case.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="Values to try. Repeat for every combination."),
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key in all cases. Repeatable."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The first seed.")] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Local processes. By default one a core.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder for the tables and the plot.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run a scenario over many seeds and values of its keys. A stopped sweep resumes."""
    from simnet.sim.scenario.loading import parse_overrides
    from simnet.sweeps import running

    with progress("Sweeping") as report:
        result = running.sweep(
            scenario,
            runs,
            _parse_choices(vary or []),
            overrides=parse_overrides(assignments or []),
            seed=seed,
            out=out,
            workers=workers,
            scheduler=scheduler,
            progress=report,
        )
    if as_json:
        show_summary(result.summary, as_json)
    else:
        result.show()


def _parse_choices(options: list[str]) -> dict[str, list[Any]]:
    from simnet.sim.scenario.loading import parse_value

    choices = {}
    for option in options:
        key, _, text = map(str.strip, option.partition("="))
        if not key or not text:
            raise InputError(f"--vary takes KEY=A,B,C, as in fusion.rule=lmse,ci, not {option!r}.")
        if key in choices:
            raise InputError(f"--vary names {key} twice. List all its values once.")
        listed = parse_value(f"[{text}]")  # TOML values, which may hold commas; or else bare words
        choices[key] = listed if isinstance(listed, list) else [*map(parse_value, text.split(","))]
    return choices
