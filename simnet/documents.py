"""Users' TOML files: scenarios, configs and zones."""

import tomllib
from pathlib import Path
from typing import Any

from nodes.errors import InputError

LARGEST_FILE = 10_000_000  # bytes: a hundred times a site with a thousand anchors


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
