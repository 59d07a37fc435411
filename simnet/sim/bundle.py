"""Scenario files: the bundled ones, and users' own."""

import os
import tomllib
from pathlib import Path
from typing import Any

from nodes.errors import InputError

LARGEST_FILE = 10_000_000  # bytes: a hundred times a site with a thousand anchors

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


def read_document(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
        if len(text) > LARGEST_FILE:
            raise ValueError(f"it is larger than {LARGEST_FILE:,} bytes")
        return tomllib.loads(text)
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}.") from None
