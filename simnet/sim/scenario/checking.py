"""A scenario's tables as structs, with each mistake named by its dotted key."""

from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin

import msgspec
from msgspec.structs import replace

from nodes.errors import InputError
from nodes.plugins import is_plugin
from nodes.rules.linear import RULES
from simnet.known import validated
from simnet.names import suggest
from simnet.sim.scenario.schema import Array, Link, Scenario

# What speaks of the anchors and their targets, and so does not carry over to arrays beside them.
SITE_ONLY = {"height", "heights", "bounds", "path_loss", "motion", "reference", "failures"}
SITE_ONLY |= {"noise", "offsets", "gains"}


def check_scenario(document: dict[str, Any]) -> Scenario:
    """The scenario that a document describes, with what its tables inherit filled in."""
    if isinstance(version := document.get("version"), int) and version > 1:
        raise InputError(f"This release reads version 1, not {version!r}. Upgrade simnet.")
    scenario: Scenario = _build(Scenario, document, "")
    if not scenario.targets and not scenario.arrays:
        raise InputError("There is nothing to simulate. Add [targets.NAME] or [arrays.NAME].")
    if "" in scenario.arrays:
        raise InputError("An array needs a name, as in [arrays.dust].")
    for key in ("sensors", "site", "zones"):
        if key in document and not scenario.targets:
            raise InputError(
                f"[{key}] serves to locate targets, and there are none. "
                "Add [targets.NAME], or set an array's keys under [arrays.NAME]."
            )
    _check_rule(scenario.fusion.rule, "fusion.rule")
    for pattern, keys in scenario.network.links.items():
        _build(Link, keys, f"network.links.{pattern}")
    # The sensors and the nodes share a model, unless the scenario names one for each.
    real, assumed = (document.get(key, {}).get("model") for key in ("sensors", "fusion"))
    return replace(
        scenario,
        sensors=replace(scenario.sensors, model=real or scenario.fusion.model),
        fusion=replace(scenario.fusion, model=assumed or scenario.sensors.model),
        arrays={name: _whole_array(name, scenario, document) for name in scenario.arrays},
    )


def _check_rule(rule: str, key: str) -> None:
    if rule not in (rules := ["refined", *RULES]) and not is_plugin(rule):
        raise InputError(f"{key} cannot be {rule!r}. {_remedy(rule, rules, plugins=True)}")


def _remedy(word: str, choices: list[str], plugins: bool) -> str:
    listed = ", ".join(choices + ["file.py:Name"] * plugins)
    return suggest(word, choices, f"Use {listed}.")


def _whole_array(name: str, scenario: Scenario, document: dict[str, Any]) -> Array:
    """An array takes the scenario's [fusion] and [estimators], under its own."""
    table = dict(document["arrays"][name])
    withheld = SITE_ONLY if scenario.targets else set()
    for key in ("fusion", "estimators"):
        usual = {field: v for field, v in document.get(key, {}).items() if field not in withheld}
        table[key] = usual | table.get(key, {})
    table["fusion"]["model"] = "array"
    array: Array = _build(Array, table, f"arrays.{name}")
    _check_rule(array.fusion.rule, f"arrays.{name}.fusion.rule")
    return array


def _build(kind: Any, value: Any, key: str) -> Any:
    """Build the innermost tables first, so that an error can name the whole of its key."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is list and isinstance(value, list):
        return [_build(parts[0], item, f"{key}.{i}") for i, item in enumerate(value)]
    if origin is dict and isinstance(value, Mapping):
        return {name: _build(parts[1], item, f"{key}.{name}") for name, item in value.items()}
    if origin is UnionType and all(map(_is_table, parts)) and isinstance(value, Mapping):
        kind, value = _variant(parts, dict(value), key)
    if not _is_table(kind) or not isinstance(value, Mapping):
        return value
    within, types = f"{key}." if key else "", _field_types(kind)
    fields = {name: _build(types.get(name), item, within + name) for name, item in value.items()}
    try:
        return validated(kind, fields, within)
    except InputError:
        raise
    except (TypeError, ValueError) as error:  # a missing key, or keys that do not agree
        raise InputError(f"{key}: {str(error).replace('argument', 'key')}.") from None


def _variant(kinds: tuple[Any, ...], table: dict[str, Any], key: str) -> tuple[Any, dict[str, Any]]:
    """The struct that a table's `kind` names, and the keys for it."""
    by_name = {kind.__struct_config__.tag: kind for kind in kinds}
    plugin, name = by_name.pop("plugin", None), str(table.pop("kind", ""))
    if plugin and is_plugin(name):
        shared = _field_types(plugin).keys() - {"name", "options"}
        options = {field: table.pop(field) for field in list(table) if field not in shared}
        return plugin, table | {"name": name, "options": options}
    if name not in by_name:
        fault = f"{key}.kind cannot be {name!r}" if name else f"{key} needs a kind"
        raise InputError(f"{fault}. {_remedy(name, list(by_name), plugins=bool(plugin))}")
    return by_name[name], table


def _is_table(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, msgspec.Struct)


@cache
def _field_types(kind: type[msgspec.Struct]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(kind)}
