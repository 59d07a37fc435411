"""Users' names and keys: the patterns that choose among them, and what a misspelt one meant."""

from collections.abc import Iterable
from difflib import get_close_matches
from fnmatch import fnmatchcase


def matches(name: str | None, patterns: Iterable[str]) -> bool:
    """Whether a name is one of the patterns, or fits one with `*` and `?`."""
    return name is not None and any(name == text or fnmatchcase(name, text) for text in patterns)


def suggest(word: str, choices: Iterable[str], otherwise: str, within: str = "") -> str:
    """A sentence that names the closest choice, if one is close."""
    close = get_close_matches(word, choices, n=1)
    return f"Did you mean {within + close[0]!r}?" if close else otherwise
