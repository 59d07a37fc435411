"""`simnet replay`."""

import json
import logging
from typing import Annotated, Any

import typer

from simnet.cli.options import (
    ACCESS_OPTIONS,
    LENGTH_OPTIONS,
    PREFIX_OPTION,
    TABLE_OPTIONS,
    BrokerUrl,
    Json,
    Speed,
    with_options,
)
from simnet.cli.output import progress

log = logging.getLogger(__name__)


@with_options(
    form=TABLE_OPTIONS | {"unit": LENGTH_OPTIONS["unit"]},
    site={"prefix": PREFIX_OPTION},
    access=ACCESS_OPTIONS,
)
def replay(
    readings: Annotated[
        str,
        typer.Argument(metavar="READINGS", help="A table of readings, or - for standard input."),
    ],
    broker: BrokerUrl,
    form: dict[str, Any],
    site: dict[str, Any],
    access: dict[str, Any],
    speed: Speed = 1.0,
    as_json: Json = False,
) -> None:
    """Publish a file of readings on an MQTT broker."""
    from simnet.known import validated
    from simnet.live.mqtt.broker import Access, find_broker
    from simnet.live.replay import messages_of, replay
    from simnet.tables import Format, read_readings
    from simnet.topics import Topics

    topics = Topics(**site)
    with find_broker(broker, validated(Access, access)) as found, progress("Replaying") as report:
        record = read_readings(readings, validated(Format, form), lengths=True)
        if record.unit not in (None, "m"):
            log.info("Values in %s are sent in metres. --unit m leaves them as is.", record.unit)
        count = replay(messages_of(record, topics, report), found, topics, speed)
    log.info("Published %s readings to %s.", f"{count:,}", found)
    if as_json:
        print(json.dumps({"published": count, "invalid": record.invalid}))
