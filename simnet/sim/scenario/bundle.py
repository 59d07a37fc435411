"""Scenario files: the bundled ones, and users' own."""

import os
from pathlib import Path

from nodes.errors import InputError

# A wheel carries the scenarios inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parents[2]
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
