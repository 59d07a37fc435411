"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

import typer

from nodes.errors import InputError

Command = Callable[..., None]

Json = Annotated[bool, typer.Option("--json", help="Print the summary as one JSON object.")]
BROKER_HELP = "mqtt://[user@]host[:port], mqtts://..., or local. Password: SIMNET_PASSWORD."
BrokerUrl = Annotated[str, typer.Option("--broker", metavar="URL", help=BROKER_HELP)]
Speed = Annotated[
    float, typer.Option(metavar="X", help="Times real time, or 0 for as fast as it is accepted.")
]


class Option(NamedTuple):
    """An option that stands for a keyword of the Python interface, which validates it."""

    flag: str
    metavar: str
    help: str
    parse: Callable[[Any], Any] = str
    repeats: bool = False


def _number_or_word(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _pair(text: str) -> tuple[float, float]:
    first, second = text.split(",")
    return float(first), float(second)


def _texts_by_name(items: list[str]) -> dict[str, str]:
    return dict(item.rsplit("=", 1) for item in items)


def _by_name(items: list[str]) -> dict[str, float]:
    return {name: float(text) for name, text in _texts_by_name(items).items()}


def _one_or_by_name(items: list[str]) -> float | dict[str, float]:
    return float(items[0]) if len(items) == 1 and "=" not in items[0] else _by_name(items)


SENSOR_OPTIONS = {
    "calibration": Option(
        "--calibration", "auto|none", "Learn offsets and gains (the default), or not."
    ),
    "noise": Option(
        "--noise",
        "[SENSOR=]STD",
        "Known noise: one level for all, or repeated for single sensors.",
        _one_or_by_name,
        repeats=True,
    ),
    "offsets": Option("--offset", "SENSOR=OFFSET", "A known offset. Repeatable.", _by_name, True),
    "gains": Option("--gain", "SENSOR=GAIN", "A known gain. Repeatable.", _by_name, True),
    "reference": Option("--reference", "SENSOR", "A sensor that has no offset and unit gain."),
    "motion": Option(
        "--motion",
        "auto|static|Q",
        "Learned (the default), none, or white acceleration in unit^2/s^3.",
        _number_or_word,
    ),
}
"""What may be known of any sensors. The keys are fields of `nodes.Settings`."""

MODEL_OPTIONS = {
    "model": Option("--model", "range|rssi", "What the sensors read: metres (the default) or dBm."),
    "height": Option("--height", "Z", "The targets' height in metres.", float),
    "heights": Option(
        "--target-height", "TARGET=Z", "One target's own height. Repeatable.", _by_name, True
    ),
    "path_loss": Option("--path-loss", "P0,N", "Known RSSI at 1 m, and the exponent.", _pair),
    **SENSOR_OPTIONS,
}
"""What may be known of a localization. The keys are fields of `nodes.Settings`."""

TABLE_OPTIONS = {
    "columns": Option(
        "--column",
        "ROLE=NAME",
        "The column that holds time, sensor, value, target, x, y or z. Repeatable.",
        _texts_by_name,
        repeats=True,
    ),
    "ignore": Option(
        "--ignore", "SENSOR", "A sensor or column to leave out; * matches. Repeatable.", list, True
    ),
    "time_unit": Option(
        "--time-unit", "s|ms|us|ns|min|h|days", "The unit of times that are numbers."
    ),
    "date_order": Option("--date-order", "dmy|mdy", "Whether 01/02/2024 has the day first."),
    "timezone": Option("--timezone", "ZONE", "The zone of dates without one, as Europe/Oslo."),
    "decimal": Option("--decimal", "point|comma", "The decimal mark, where 1,234 could be either."),
    "names": Option("--names", "exact", "Take names such as Tag and tag to be different."),
}
"""How to read tables. The keys are fields of `simnet.tables.Format`."""

LENGTH_OPTIONS = {
    "unit": Option("--unit", "m|cm|mm|ft|in", "The unit of the ranges."),
    "anchor_unit": Option(
        "--anchor-unit", "m|cm|mm|ft|in", "The unit of the anchors' and the truth's x, y and z."
    ),
}
"""The units in a localization's tables. The keys are fields of `simnet.tables.Format`."""

PREFIX_OPTION = Option("--prefix", "PREFIX", "The site's topic prefix: simnet by default.")

ACCESS_OPTIONS = {
    "ca": Option("--ca", "FILE", "The authority that signed an mqtts:// broker's certificate."),
    "certificate": Option("--certificate", "FILE", "This client's certificate, in PEM."),
    "key": Option("--key", "FILE", "The certificate's private key."),
    "protocol": Option("--protocol", "5|3.1.1", "The MQTT version. By default 5 is tried first."),
}
"""How to get into a broker. The keys are fields of `simnet.live.mqtt.broker.Access`."""


def with_options(**groups: Mapping[str, Option]) -> Callable[[Command], Command]:
    """Add groups of options to a command.

    With `known=MODEL_OPTIONS`, its parameter `known` gets a dict of those that the user gave.
    """

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**arguments: Any) -> None:
            for name, group in groups.items():
                given = {key: arguments.pop(key) for key in group}
                arguments[name] = {
                    key: _parse(group[key], text)
                    for key, text in given.items()
                    if text not in (None, [])
                }
            command(**arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        added = [_parameter(*item) for group in groups.values() for item in group.items()]
        gathered.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        gathered.__annotations__ = {p.name: p.annotation for p in own + added}
        return gathered

    return decorate


def _parameter(key: str, option: Option) -> inspect.Parameter:
    declared = typer.Option(option.flag, metavar=option.metavar, help=option.help)
    kind = list[str] | None if option.repeats else str | None
    return inspect.Parameter(
        key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, declared]
    )


def _parse(option: Option, given: str | list[str]) -> Any:
    try:
        return option.parse(given)
    except ValueError:
        text = given if isinstance(given, str) else " ".join(given)
        raise InputError(f"{option.flag} takes {option.metavar}, not {text!r}.") from None
