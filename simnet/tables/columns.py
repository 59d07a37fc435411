"""Which column holds what, however the header spells it."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from nodes.errors import InputError
from simnet.tables.format import METRES, NANOSECONDS, Format, Role

# Each role's own name first. Home Assistant writes entity_id, state and last_changed.
SPELLINGS: dict[Role, list[str]] = {
    "time": [
        *("time", "timestamp", "datetime", "lastchanged", "lastupdated"),
        *("epoch", "seconds", "t", "ts", "date"),
    ],
    "sensor": ["sensor", "sensorid", "sensorname", "entityid", "anchor", "anchorid", "receiver"],
    "value": ["value", "state", "reading", "measurement", "range", "distance", "rssi"],
    "target": ["target", "targetid", "tag", "tagid", "beacon"],
    "x": ["x"],
    "y": ["y"],
    "z": ["z", "height"],
}
# Names of a column that may tell targets apart, but may as well describe the sensor or the row.
_IDENTITY = re.compile(
    r"(target|tag|beacon|device|asset|badge|ble|bt)?(mac)?(address|addr|uuid|name)?"
    r"|(device|asset|badge)id"
)
# Names of a row or a column that a spreadsheet has worked out from the others.
_AGGREGATE = re.compile(r"(sub|grand)?totals?|sum|summe|gesamt|mean|average|avg|median|count")
_UNIT = re.compile(r"(?:\s*[(\[](.*)[)\]]|[_ /](m|cm|mm|ft|s|ms|us|ns|dbm|utc))$")
UNIT_WORDS = {
    "µs": "us",
    "μs": "us",
    "sec": "s",
    "minutes": "min",
    "hours": "h",
    "inch": "in",
    "feet": "ft",
}


@lru_cache(maxsize=4096)
def spelling(name: str) -> str:
    """A column's name without its case, unit and punctuation: `Time stamp (s)` is `timestamp`."""
    return re.sub(r"[\W_]", "", _UNIT.sub("", name.strip().casefold()))


def stated_unit(name: str) -> str | None:
    """The unit of length or time in a column's name, as in `range [mm]` or `time_ms`."""
    found = _UNIT.search(name.strip().casefold())
    unit = (found[1] or found[2] or "").strip() if found else ""
    unit = UNIT_WORDS.get(unit, unit)
    return unit if unit in METRES or unit in NANOSECONDS else None


def may_name_targets(name: str) -> bool:
    return bool(spelling(name) and _IDENTITY.fullmatch(spelling(name)))


def is_aggregate(name: str) -> bool:
    return bool(_AGGREGATE.fullmatch(spelling(name)))


def roles_among(names: Iterable[str], form: Format) -> set[Role]:
    """The roles that these names could fill."""
    spelt = set(map(spelling, names))
    mapped = {role for role, name in form.columns.items() if name and spelling(name) in spelt}
    return mapped | {role for role, known in SPELLINGS.items() if spelt.intersection(known)}


def find_column(label: str, names: Sequence[str], role: Role, form: Format) -> str | None:
    """The column in a role: the one that the user named, else the one spelt like it."""
    given = form.columns.get(role)
    if given == "":
        return None
    if given in names:
        return given
    taken = {spelling(name) for other, name in form.columns.items() if other != role}
    own, *others = SPELLINGS[role]
    # Any two names for a time are the same time, but a range and an RSSI are not the same value.
    tiers = [[name] for name in others] if role == "time" else [others]
    for tier in ([spelling(given)] if given else [], [own], *tiers):
        found = [name for name in names if spelling(name) in set(tier) - taken]
        if role == "sensor" and len(found) > 1 and all(map(_UNIT.search, found)):
            return None  # a wide table's "Sensor (1)" and "Sensor (2)"
        if len(found) > 1:
            raise InputError(
                f"{label}: any of the columns {listed(found)} could hold the {role}. "
                f"Choose one with --column {role}=NAME."
            )
        if found:
            return found[0]
    return None


def require_column(label: str, names: Sequence[str], role: Role, form: Format) -> str:
    if (found := find_column(label, names, role, form)) is None:
        raise InputError(
            f"{label} has no {form.columns.get(role) or role} column, only {listed(names)}. "
            f"Give it a header line, or name the column with --column {role}=NAME."
        )
    return found


def listed(names: Sequence[str], most: int = 8) -> str:
    """A few names, for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def quoted(cell: object, most: int = 40) -> str:
    text = "" if cell is None else str(cell)
    return repr(text if len(text) <= most else text[:most] + "…")
