"""A case is one scenario of a sweep, packed with the files that it names so that it can travel."""

import hashlib
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

import nodes
from nodes.errors import InputError
from nodes.plugins import forget_plugins, is_plugin
from simnet.sim.running import simulate
from simnet.sim.scenario.schema import Scenario
from simnet.sweeps.metrics import Scores, measure

_ONE_RUN = threading.Lock()  # a Dask worker's threads would share the state of a user's plug-in


@dataclass(frozen=True)
class Case:
    values: dict[str, Any]
    """Of the keys that the sweep varies."""
    scenario: Scenario
    files: dict[str, bytes]
    code: str
    digest: str
    """Of all that decides a run but its seed: the scenario, its files' content, and the code."""

    @classmethod
    def pack(cls, values: dict[str, Any], scenario: Scenario) -> "Case":
        files: dict[str, bytes] = {}

        def collect(path: str) -> str:
            if not Path(path).is_file():
                raise InputError(f"There is no file {path}, which the scenario names. Check it.")
            files[path] = Path(path).read_bytes()
            return _digest(files[path])

        essence = _map_files(replace(scenario, seed=0, description=""), collect)
        # MessagePack, because JSON has one spelling for infinity and for nothing.
        digest = _digest(code_digest().encode() + msgspec.msgpack.encode(essence))
        return cls(values, scenario, files, code_digest(), digest)

    def run(self, seed: int) -> Scores:
        """One run, on a worker. What a plug-in's file keeps from another run is forgotten first."""
        with _ONE_RUN:
            forget_plugins()
            try:
                return measure(simulate(self.unpack(seed)))
            except Exception as error:
                error.add_note(f"The run was that of {self.values | {'seed': seed}}.")
                raise

    def unpack(self, seed: int) -> Scenario:
        """The scenario to run here. A file that is absent or has changed is replaced by a copy."""
        if self.code != code_digest():
            raise InputError(
                "A worker's simnet differs from this one, so its runs would not be comparable. "
                "Install the same release on every worker, and restart them."
            )

        def locate(path: str) -> str:
            here, content = Path(path), self.files[path]
            if here.is_file() and here.read_bytes() == content:
                return path
            return str(Path(_copy(here.name, content).name, here.name))

        scenario: Scenario = _map_files(replace(self.scenario, seed=seed), locate)
        return scenario


@cache
def code_digest() -> str:
    """A version number would miss the edits of someone who works on the package itself."""
    folders = Path(nodes.__file__).parent, Path(__file__).parents[1]
    sources = sorted(path.read_text("utf-8") for top in folders for path in top.rglob("*.py"))
    return _digest("".join(sources).encode())


def _map_files(value: Any, change: Callable[[str], str], key: str = "") -> Any:
    """A copy of a scenario, or of a part of it, with the path of each file changed."""
    if isinstance(value, msgspec.Struct):
        return replace(value, **_map_files(asdict(value), change))
    if isinstance(value, dict):
        return {name: _map_files(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_map_files(item, change) for item in value]
    if isinstance(value, str) and key in ("rule", "model", "name") and is_plugin(value):
        path, _, attribute = value.rpartition(":")
        return f"{change(path)}:{attribute}"
    if isinstance(value, str) and key == "positions":
        return change(value)
    return value


@cache
def _copy(name: str, content: bytes) -> TemporaryDirectory[str]:
    """A folder that holds the file for as long as the worker lives."""
    folder = TemporaryDirectory(prefix="simnet-")
    Path(folder.name, name).write_bytes(content)
    return folder


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
