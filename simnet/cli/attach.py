"""`simnet attach`."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from simnet.cli.options import (
    ACCESS_OPTIONS,
    LENGTH_OPTIONS,
    MODEL_OPTIONS,
    PREFIX_OPTION,
    TABLE_OPTIONS,
    BrokerUrl,
    Json,
    Option,
    with_options,
)
from simnet.cli.output import show_summary
from simnet.cli.showing import Web


def _patterns(items: list[str]) -> list[str]:
    return [pattern.strip() for item in items for pattern in item.split(",")]


CONFIG_OPTIONS = {
    "anchors": Option("--anchors", "FILE", "The sensors' places. Without them, an array is fused."),
    "devices": Option(
        "--preset",
        "NAME",
        "Also read espresense, openmqttgateway, zigbee2mqtt, tasmota or esphome. Repeatable.",
        lambda names: [{"preset": name} for name in names],
        repeats=True,
    ),
    "every": Option("--every", "SECONDS", "Publish a target's estimate at most this often.", float),
    "sensors": Option("--sensors", "PATTERN,...", "Use only these sensors.", _patterns, True),
    "include": Option("--include", "PATTERN,...", "Follow only these targets.", _patterns, True),
    "exclude": Option("--exclude", "PATTERN,...", "Ignore these targets.", _patterns, True),
    "name": Option("--name", "NAME", "This node's name in topics. By default a new one."),
    "prefix": PREFIX_OPTION,
    "timezone": TABLE_OPTIONS["timezone"],
}
"""The keys are those of a config file."""


@with_options(
    options=CONFIG_OPTIONS,
    known=MODEL_OPTIONS,
    form={"anchor_unit": LENGTH_OPTIONS["anchor_unit"]},
    access=ACCESS_OPTIONS,
)
def attach(
    broker: BrokerUrl,
    options: dict[str, Any],
    known: dict[str, Any],
    form: dict[str, Any],
    access: dict[str, Any],
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Devices, zones and arrays, in TOML.")
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep all that is learned in this folder.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Append the readings to this CSV file.")
    ] = None,
    role: Annotated[
        Literal["all", "estimator", "fusion"], typer.Option(help="Run both kinds of node, or one.")
    ] = "all",
    home_assistant: Annotated[
        bool, typer.Option("--home-assistant", help="Announce the estimates to Home Assistant.")
    ] = False,
    listing: Annotated[
        bool, typer.Option("--list", help="Show which sensors and targets are heard, and exit.")
    ] = False,
    duration: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", min=0, help="How long --list listens: 10 by default."),
    ] = None,
    web: Web = None,
    as_json: Json = False,
) -> None:
    """Fuse the readings on an MQTT broker, and publish estimates."""
    from nodes.errors import InputError
    from simnet.known import validated
    from simnet.live.config import make_plans, read_config
    from simnet.tables import Format

    if duration is not None and not listing:
        raise InputError("--duration goes with --list. A node runs until SIGINT or SIGTERM.")
    if web is not None and (listing or role == "estimator"):
        raise InputError("--web shows estimates, which --list and --role estimator do not make.")
    options |= {"fusion": known, "broker": access}
    if home_assistant:
        options["home_assistant"] = True
    settings = read_config(config, options)
    plans = make_plans(settings, validated(Format, form))
    if listing:
        _list(broker, settings, plans, 10.0 if duration is None else duration, as_json)
        return

    from simnet.live.attach import attach

    with ExitStack() as stack:
        watchers = []
        if web is not None:
            from simnet.web import LivePage
            from simnet.web.attached import PageWatcher

            watchers.append(PageWatcher(stack.enter_context(LivePage(web)), plans))
        summary = attach(broker, settings, plans, role, state, record, watchers)
    show_summary(summary, as_json)


def _list(url: str, config: Any, plans: Any, seconds: float, as_json: bool) -> None:
    from rich.console import Console

    from simnet.live.attach import stop_signals
    from simnet.live.listing import listen, readable
    from simnet.live.mqtt.broker import find_broker
    from simnet.summary import plain

    with stop_signals() as stopped, find_broker(url, config.broker) as broker:
        links = listen(broker, config, plans, seconds, stopped)
    if as_json:
        print(json.dumps({"heard": plain(links)}, indent=2))
    else:
        console = Console(highlight=False)
        # A name that is to be copied into a config must not be folded to fit a guessed width.
        console.width = console.width if console.is_terminal else 1000
        console.print(readable(links))
