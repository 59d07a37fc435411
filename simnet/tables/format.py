"""What a user may say about their tables, where the tables do not say it themselves."""

from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Struct

from nodes.errors import InputError

Role = Literal["time", "sensor", "value", "target", "x", "y", "z"]
LengthUnit = Literal["m", "cm", "mm", "ft", "in"]

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
NANOSECONDS = {
    **{"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1},
    **{"min": 60 * 10**9, "h": 3600 * 10**9, "days": 86_400 * 10**9},
}


class Format(Struct, frozen=True, kw_only=True):
    """How to read tables. A clean file needs none of this."""

    columns: dict[Role, str] = {}
    """The name of the column in each role, in the tables that have it. "" says there is none."""
    ignore: tuple[str, ...] = ()
    """Sensors, or columns of a wide table, to leave out. `*` and `?` are wildcards."""
    time_unit: Literal["s", "ms", "us", "ns", "min", "h", "days"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    timezone: str | None = None
    """The zone of dates that name none."""
    decimal: Literal["point", "comma"] | None = None
    names: Literal["exact"] | None = None
    """With "exact", `Tag` and `tag` are two names, and no slip."""
    unit: LengthUnit | None = None
    """Of ranges."""
    anchor_unit: LengthUnit | None = None
    """Of x, y and z, in the anchors and in the truth."""

    def __post_init__(self) -> None:
        time_zone(self.timezone or "UTC")


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"{name!r} is not a time zone. Use a name such as Europe/Oslo, or UTC."
        ) from None


PLAIN = Format()
