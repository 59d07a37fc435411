"""Numbers, times and units as devices write them."""

import logging
import math
from datetime import datetime
from typing import Any

from simnet.tables.format import METRES, NANOSECONDS, time_zone

log = logging.getLogger(__name__)

# Each unit as (base, factor, zero): base value = factor · (value − zero).
UNITS = {
    **{name: ("m", metres, 0.0) for name, metres in METRES.items()},
    "C": ("C", 1.0, 0.0),
    "F": ("C", 5 / 9, 32.0),
    "K": ("C", 1.0, 273.15),
    "Pa": ("Pa", 1.0, 0.0),
    "hPa": ("Pa", 100.0, 0.0),
    "kPa": ("Pa", 1000.0, 0.0),
}
LAST_SECOND = 1e11  # the year 5138: a larger stamp counts thousandths, or thousandths of those


def number(found: Any) -> float:
    """A JSON number, or one written as text. Anything else is NaN."""
    try:
        return math.nan if isinstance(found, bool) else float(found)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def convert(value: float, unit: str, wanted: str | None) -> float:
    """The value in the wanted unit, or else in metres, °C or Pa. NaN if they do not compare."""
    unit = unit.lstrip("°")
    if not unit or (unit not in UNITS and wanted in (None, unit)):
        return value
    base, factor, zero = UNITS.get(unit, ("", 1.0, 0.0))
    wanted_base, wanted_factor, wanted_zero = UNITS.get((wanted or base).lstrip("°"), (None, 1, 0))
    if base != wanted_base:
        return math.nan
    return factor / wanted_factor * (value - zero) + wanted_zero


class Stamps:
    """Turns devices' time stamps into seconds."""

    def __init__(self, timezone: str | None = None) -> None:
        self._zone = time_zone(timezone) if timezone else None
        self._warned = False

    def seconds(self, stamp: Any, arrival: float, unit: str | None = None) -> float | None:
        """None for a stamp that is absent or has no zone, and NaN for one that is no time."""
        if stamp is None:
            return None
        if math.isfinite(count := number(stamp)):
            if unit:
                return count / (NANOSECONDS["s"] / NANOSECONDS[unit])
            while count > LAST_SECOND:
                count /= 1000
            return count
        try:
            date = datetime.fromisoformat(stamp)
            return date.timestamp() if date.tzinfo else self._local(date, arrival)
        except (TypeError, ValueError, OverflowError):
            return math.nan

    def _local(self, date: datetime, arrival: float) -> float | None:
        if self._zone:
            # When the clocks go back an hour occurs twice, and the nearer one is meant.
            both = (date.replace(tzinfo=self._zone, fold=fold).timestamp() for fold in (0, 1))
            return min(both, key=lambda seconds: abs(seconds - arrival))
        if not self._warned:
            self._warned = True
            log.warning(
                "A device sends local time with no time zone, so the time of arrival is used. "
                "To use its own, give --timezone, such as Europe/Oslo."
            )
        return None
