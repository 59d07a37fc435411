"""What a user knows, as validated settings: one check for keywords, options and config files."""

import math
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np

from nodes.errors import InputError
from nodes.settings import Settings
from simnet.names import suggest

Options = TypeVar("Options", bound=msgspec.Struct)

# Msgspec's words for types, and ours.
_PLAIN_WORDS = {
    " | null": "",
    " | ": " or ",
    "`": "",
    "float": "a number",
    "object": "a dict",
    "array": "a list",
}


def make_settings(known: Mapping[str, Any]) -> Settings:
    """Settings from their fields by name. None stands for the default."""
    settings = validated(Settings, known)
    if settings.path_loss is not None and settings.model != "rssi":
        raise InputError("A path loss describes RSSI readings. Add --model rssi, or leave it out.")
    return settings


def validated(kind: type[Options], given: Mapping[str, Any], within: str = "") -> Options:
    """A struct from its fields by name, or an InputError that names the field at fault.

    `within` goes before each name, as "sensors." does for a table inside another.
    """
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    values = {}
    refuse_unknown(given, types, within)
    for key, value in given.items():
        if value is None:
            continue
        try:
            values[key] = msgspec.convert(_builtin(value, endless=key == "memory"), types[key])
        except ValueError as error:
            raise InputError(
                f"{within}{key} cannot be {value!r}: {_reworded(error, types[key])}."
            ) from None
    return kind(**values)


def refuse_unknown(keys: Iterable[str], known: Collection[str], within: str = "") -> None:
    for key in keys:
        if key not in known:
            remedy = suggest(key, known, f"Use {', '.join(known)}.", within)
            raise InputError(f"There is no option {within + key!r}. {remedy}")


def _builtin(value: Any, endless: bool) -> Any:
    """NumPy's values as Python's own. Numbers must be finite, unless `endless`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _builtin(item, endless) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin(item, endless) for item in value]
    if isinstance(value, float) and not (endless or math.isfinite(value)):
        raise ValueError("expected a finite number")
    return value


def _reworded(error: ValueError, kind: Any) -> str:
    reason = re.sub(r" - at `.*`$|, got `.*", "", str(error))
    if reason.startswith("Invalid enum value"):
        info = msgspec.inspect.type_info(kind)
        parts = getattr(info, "types", (info,))
        return "use " + ", ".join(str(v) for part in parts for v in getattr(part, "values", ()))
    for theirs, ours in _PLAIN_WORDS.items():
        reason = reason.replace(theirs, ours)
    return reason[0].lower() + reason[1:]
