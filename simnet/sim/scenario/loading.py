"""From a bundled name, a TOML file or a dict, with overrides, to a validated `Scenario`."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from nodes.errors import InputError
from nodes.plugins import is_plugin
from simnet.documents import read_document
from simnet.names import suggest
from simnet.sim.scenario.bundle import find_scenario
from simnet.sim.scenario.checking import check_scenario
from simnet.sim.scenario.schema import Scenario

Source = str | os.PathLike[str] | Mapping[str, Any]

KEPT_ACROSS_KINDS = {"count", "height", "level", "sensor", "start", "end"}


def load_scenario(
    source: Source = "site", seed: int | None = None, overrides: Mapping[str, Any] | None = None
) -> Scenario:
    """A validated scenario. `overrides` go by dotted key, and None restores a key's default."""
    if isinstance(source, Mapping):
        label, document = "scenario", _located(source, Path())
    else:
        path = find_scenario(source)
        label, document = os.fspath(source), _located(read_document(path), path.parent)
    try:
        # A table, and then its kind, go before its other keys, which they would undo.
        changes = sorted((overrides or {}).items(), key=lambda item: _rank(item[0]))
        for key, value in changes:
            _override(document, key, value)
        return check_scenario(document if seed is None else document | {"seed": seed})
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


def parse_value(text: str) -> Any:
    """A value as it is typed on the command line: TOML, or else a bare word."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):
        return text.strip()


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Overrides from the `KEY=VALUE` of `--set`."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, as in fusion.rule=lmse, not {assignment!r}.")
        overrides[key.strip()] = parse_value(text)
    return overrides


def _located(value: Any, folder: Path, key: str = "") -> Any:
    """A copy in which the files that a scenario names are found from its own folder."""
    if isinstance(value, Mapping):
        return {str(name): _located(item, folder, name) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_located(item, folder) for item in value]
    if isinstance(value, str) and (
        key == "positions" or (key in ("kind", "model", "rule") and is_plugin(value))
    ):
        return str(folder / value)
    return value


def _rank(key: str) -> int:
    return 2 * key.count(".") - key.endswith(".kind")


def _override(document: dict[str, Any], key: str, value: Any) -> None:
    parts = [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^."]+)', key)] or [key]
    if parts[0] == "arrays" and len(parts) > 2:
        _check_array_exists(parts[1], document.get("arrays", {}))
    holder: Any = document
    for depth, part in enumerate(parts[:-1]):
        place = _place(holder, part, ".".join(parts[:depth]))
        holder = holder.setdefault(place, {}) if isinstance(holder, dict) else holder[place]
    place = _place(holder, parts[-1], ".".join(parts[:-1]))
    if place == "kind" and holder.get("kind", value) != value:
        for own in holder.keys() - KEPT_ACROSS_KINDS:
            del holder[own]  # the old kind's keys mean nothing to the new one
    if value is None and isinstance(holder, dict):
        holder.pop(place, None)
    else:
        holder[place] = _located(value, Path())


def _check_array_exists(name: str, arrays: Mapping[str, Any]) -> None:
    """Every key of an array has a default, so a misspelt name would quietly add one."""
    if name not in arrays:
        remedy = suggest(name, arrays, f"Add it with arrays.{name}={{}}.")
        raise InputError(f"There is no array {name!r}. {remedy}")


def _place(holder: Any, part: str, within: str) -> str | int:
    if isinstance(holder, dict):
        return part
    if not isinstance(holder, list):
        raise InputError(f"{within} is one value, and has no {part!r}. Set {within} as a whole.")
    if not part.isdecimal() or int(part) >= len(holder):
        raise InputError(
            f"{within} is a list of {len(holder)}, and has no {part!r}. "
            f"Count from 0, as in {within}.0, or set it as a whole."
        )
    return int(part)
