"""Users' own rules, sensor models and trajectories, named as `file.py:Name`."""

import runpy
from functools import lru_cache
from pathlib import Path
from typing import Any

from nodes.errors import InputError


def is_plugin(name: str) -> bool:
    return ".py:" in name


def load_plugin(name: str) -> Any:
    """The object that `file.py:Name` names. Its file is run once for each version of it."""
    file, _, attribute = name.rpartition(":")
    path = Path(file).resolve()
    if not path.is_file():
        raise InputError(f"{name}: there is no file {file}. Check the path.")
    names = _run(path, path.stat().st_mtime_ns)
    if attribute not in names:
        raise InputError(f"{name}: {file} defines no {attribute!r}. Check the name.")
    return names[attribute]


def forget_plugins() -> None:
    """Have each file run anew when it is next named, so that it starts without its old state."""
    _run.cache_clear()


@lru_cache(maxsize=32)
def _run(path: Path, modified: int) -> dict[str, Any]:
    return runpy.run_path(str(path), run_name=path.stem)
