"""What all parts of a scenario are made of."""

import inspect
from typing import Annotated, Any

from msgspec import Meta, Struct

from nodes.errors import InputError
from nodes.plugins import load_plugin

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1, le=100_000)]
Point = Annotated[list[float], Meta(min_length=2, max_length=3)]


class Spec(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a scenario."""


class Variant(Spec, frozen=True, tag_field="kind", tag=str.lower):
    """A table whose `kind` says which other keys it takes."""

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()


def call_plugin(name: str, options: dict[str, Any], *arguments: Any) -> Any:
    """Call a user's `file.py:Name`, with the other keys of its table as keywords."""
    function = load_plugin(name)
    try:
        inspect.signature(function).bind(*arguments, **options)
    except TypeError as error:
        raise InputError(f"{name} cannot be called as (times, rng, **keys): {error}.") from None
    return function(*arguments, **options)
