"""From a bundled name, a TOML file or a dict, with overrides, to a validated `Scenario`."""

import difflib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from nodes.errors import InputError
from nodes.plugins import is_plugin
from simnet.sim.checking import check_scenario
from simnet.sim.scenario import Scenario

Source = str | os.PathLike[str] | Mapping[str, Any]

LARGEST_FILE = 10_000_000  # bytes: a hundred times a site with a thousand anchors
KEPT_ACROSS_KINDS = {"count", "height", "level", "sensor", "start", "end"}

# A wheel carries the scenarios inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parents[1]
_BUNDLE = (_PACKAGE if (_PACKAGE / "scenarios").is_dir() else _PACKAGE.parent) / "scenarios"


def bundled_scenarios() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUNDLE.glob("*.toml"))}


def find_scenario(name: str | os.PathLike[str]) -> Path:
    """The file of a bundled scenario, or the file of that name."""
    bundled = bundled_scenarios()
    path = bundled.get(name, Path(name)) if isinstance(name, str) else Path(name)
    if not path.exists() or path.is_dir():
        raise InputError(
            f"There is no scenario {os.fspath(name)!r}. "
            f"Name a TOML file, or one of {', '.join(bundled)}."
        )
    return path


def load_scenario(
    source: Source = "site", seed: int | None = None, overrides: Mapping[str, Any] | None = None
) -> Scenario:
    """A validated scenario. `overrides` go by dotted key, and None restores a key's default."""
    if isinstance(source, Mapping):
        label, document = "scenario", _located(source, Path())
    else:
        path = find_scenario(source)
        label, document = os.fspath(source), _located(_read(path), path.parent)
    try:
        for key, value in (overrides or {}).items():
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


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
        if len(text) > LARGEST_FILE:
            raise ValueError(f"it is larger than {LARGEST_FILE:,} bytes")
        return tomllib.loads(text)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as a TOML scenario: {error}.") from None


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
        close = difflib.get_close_matches(name, arrays, n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else f"Add it with arrays.{name}={{}}."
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
