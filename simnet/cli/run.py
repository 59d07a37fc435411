"""`simnet run` and `simnet scenarios`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from simnet.cli.options import ACCESS_OPTIONS, BROKER_HELP, PREFIX_OPTION, Json, with_options
from simnet.cli.output import progress, show_summary
from simnet.cli.showing import Tolerance, Web


@with_options(site={"prefix": PREFIX_OPTION}, access=ACCESS_OPTIONS)
def run(
    site: dict[str, Any],
    access: dict[str, Any],
    scenario: Annotated[
        str, typer.Argument(metavar="SCENARIO", help="A bundled name, or a TOML file.")
    ] = "site",
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="Replaces the scenario's own seed.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as fusion.rule=lmse."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the tables and a report here.")
    ] = None,
    broker: Annotated[
        str | None, typer.Option(metavar="URL", help=f"Use a real broker: {BROKER_HELP}")
    ] = None,
    tolerance: Tolerance = None,
    web: Web = None,
    speed: Annotated[
        float | None,
        typer.Option(metavar="X", min=0, help="Times real time, or 0. With --web or a URL, 1."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Simulate a scenario, and compare the estimates with the truth."""
    from simnet.sim.running import simulate
    from simnet.sim.scenario.loading import load_scenario, parse_overrides

    loaded = load_scenario(scenario, seed, parse_overrides(assignments or []))
    if out:  # only then is Matplotlib loaded
        from simnet.saved.folder import check_folder, save_run

        check_folder(out, loaded.sensors.positions)
    with ExitStack() as stack:
        watch = None
        if web is not None:
            from simnet.web import LivePage
            from simnet.web.simulated import RunWatcher

            watch = RunWatcher(stack.enter_context(LivePage(web)), loaded.site)
        if speed is None and (web is not None or broker not in (None, "local")):
            speed = 1.0  # someone may be watching
        real = [_relay(stack, broker, site, access)] if broker else []
        result = simulate(loaded, stack.enter_context(progress("Simulating")), watch, speed, *real)
    if out:
        save_run(result, out, f"simnet run {Path(scenario).stem}, seed {loaded.seed}", tolerance)
    show_summary(result.summary, as_json)
    if out:
        typer.echo(f"Wrote {out}. Open {out / 'report.html'} to see the run.", err=True)


def _relay(stack: ExitStack, url: str, site: dict[str, Any], access: dict[str, Any]) -> Any:
    from simnet.known import validated
    from simnet.live.mqtt.broker import Access, find_broker
    from simnet.relay import relay
    from simnet.topics import Topics

    broker = stack.enter_context(find_broker(url, validated(Access, access)))
    typer.echo(f"Running through {broker}.", err=True)
    return stack.enter_context(relay(broker, Topics(**site)))


def scenarios(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Print this one, to start from.")
    ] = None,
) -> None:
    """List the bundled scenarios, or print one's TOML."""
    from simnet.documents import read_document
    from simnet.sim.scenario.bundle import bundled_scenarios, find_scenario

    if name is not None:
        typer.echo(find_scenario(name).read_bytes(), nl=False)
        return
    for each, path in bundled_scenarios().items():
        typer.echo(f"{each:<14}{read_document(path)['description']}")
