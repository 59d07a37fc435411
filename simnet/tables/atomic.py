"""Output that appears whole or not at all, and never in place of an input."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

from nodes.errors import InputError

FilePath = str | os.PathLike[str]


def check_output(path: FilePath, *inputs: object) -> None:
    """Refuse, before any work is done, an output that cannot be written or is one of the inputs."""
    output = Path(path)
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name a file to write.")
    if not output.parent.is_dir():
        raise InputError(f"{output}: there is no folder {output.parent}. Create it first.")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise InputError(f"{output} is not writable. Name another file.")
    for source in inputs:
        if isinstance(source, str | os.PathLike) and _same_file(output, source):
            raise InputError(f"{output} is also an input. Name another file to write.")


def _same_file(output: Path, source: FilePath) -> bool:
    try:
        return os.path.samestat(
            output.stat(), os.fstat(0) if source == "-" else Path(source).stat()
        )
    except OSError:
        return False


@contextmanager
def atomic_path(path: FilePath) -> Iterator[Path]:
    """A scratch path with the same suffix, which becomes `path` if the block succeeds.

    The path `-` is standard output.
    """
    if path != "-":
        check_output(path)
    if path == "-" or (Path(path).exists() and not Path(path).is_file()):
        with _poured_into(path) as scratch:
            yield scratch
        return
    final = Path(path).resolve()
    scratch = final.with_name(f".simnet-{secrets.token_hex(6)}{Path(path).suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if final.exists():
            shutil.copymode(final, scratch)
        scratch.replace(final)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def _poured_into(path: FilePath) -> Iterator[Path]:
    """A pipe or a device, such as /dev/null, must be written to and not replaced."""
    with TemporaryDirectory(prefix="simnet-") as folder:
        yield (scratch := Path(folder, f"output{Path(path).suffix}"))
        sink = nullcontext(sys.stdout.buffer) if path == "-" else Path(path).open("wb")  # noqa: SIM115
        with sink as stream, scratch.open("rb") as written:
            shutil.copyfileobj(written, stream)
            stream.flush()
