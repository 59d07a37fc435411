"""The state folder: a checkpoint of all that was learned, and a journal of what came after it.

A whole checkpoint for each acknowledgement would wear out an SD card, so checkpoints are rare, and
in between each step's input is appended to the journal.
"""

import logging
import os
import shutil
import struct
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import filelock
import numpy as np

from nodes.encoding.packing import State
from nodes.errors import InputError
from simnet.tables.atomic import atomic_path

log = logging.getLogger(__name__)

VERSION = 1
CHECKPOINT_INTERVAL = 600.0  # seconds; the journal loses nothing meanwhile, so this can be long
JOURNAL_BYTES = 16 << 20  # keeps recovery to a few seconds
_FRAME = struct.Struct("<QII")  # an entry's serial number, length and CRC-32


class Store:
    """One node's hold on a state folder."""

    def __init__(self, folder: Path) -> None:
        self.checkpoint, self._journal_path = folder / "checkpoint.npz", folder / "journal"
        self._folder = folder
        self._lock = filelock.FileLock(folder / "lock", timeout=0)
        self._serial = self._saved_serial = 0
        self._saved_at = time.monotonic()

    def __enter__(self) -> Self:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._lock.acquire()
            self._journal = self._journal_path.open("ab")
        except filelock.Timeout:
            raise InputError(
                f"Another node is using {self._folder}. Stop it, or give each its own --state."
            ) from None
        except OSError as error:
            raise InputError(
                f"{self._folder} cannot hold the state: {error.strerror}. Name a writable folder."
            ) from None
        for unfinished in self._folder.glob(".simnet-*.npz"):
            unfinished.unlink()
        return self

    def __exit__(self, *raised: object) -> None:
        self._journal.close()
        self._lock.release()

    def load(self) -> State | None:
        """The arrays that were last saved, or None in a new folder."""
        if not self.checkpoint.exists() and not self._journal.tell():
            return None
        try:
            with self.checkpoint.open("rb") as file:
                arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
            version, self._serial = int(arrays.pop("version")), int(arrays.pop("serial"))
        except (
            OSError,
            EOFError,
            KeyError,
            ValueError,
            RuntimeError,
            zipfile.BadZipFile,
            zlib.error,
        ):
            raise self.unusable("is damaged or missing") from None
        if version > VERSION:
            raise self.unusable(f"has format {version}, from a newer simnet")
        return arrays

    def unusable(self, reason: str) -> InputError:
        return InputError(
            f"The checkpoint {self.checkpoint} {reason}. It was left as it is. "
            "To learn afresh, move its folder away or name another with --state."
        )

    def entries(self) -> Iterator[bytes]:
        """What was appended since the loaded checkpoint."""
        journal, start = self._journal_path.read_bytes(), 0
        while start + _FRAME.size <= len(journal):
            serial, size, checksum = _FRAME.unpack_from(journal, start)
            end = start + _FRAME.size + size
            entry = journal[end - size : end]
            if not size or zlib.crc32(entry) != checksum or serial > self._serial + 1:
                break
            start = end
            if serial > self._serial:  # else the node died between saving and emptying
                self._serial = serial
                yield entry
        if start < len(journal):
            kept = shutil.copy(self._journal_path, f"{self._journal_path}.damaged-{time.time_ns()}")
            log.warning(
                "The last %d bytes of the journal are damaged, as after a power cut. "
                "The rest was used, and a copy is kept as %s.",
                *(len(journal) - start, kept),
            )

    def append(self, entry: bytes) -> None:
        """From here on the entry outlives the process, and after `sync` also a power cut."""
        self._serial += 1
        self._journal.write(_FRAME.pack(self._serial, len(entry), zlib.crc32(entry)) + entry)
        self._journal.flush()

    def sync(self) -> None:
        os.fsync(self._journal.fileno())

    @property
    def due(self) -> bool:
        """Whether it is time for a checkpoint."""
        old = time.monotonic() - self._saved_at > CHECKPOINT_INTERVAL
        return (old and self._serial > self._saved_serial) or self._journal.tell() > JOURNAL_BYTES

    def save(self, arrays: Mapping[str, Any]) -> None:
        """Replace the checkpoint atomically, then empty the journal that it covers."""
        with atomic_path(self.checkpoint) as scratch:
            np.savez_compressed(scratch, version=VERSION, serial=self._serial, **arrays)
        if os.name == "posix":  # the new name must reach the disk before the journal leaves it
            folder = os.open(self._folder, os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
        self._journal.seek(0)
        self._journal.truncate()
        self._saved_at, self._saved_serial = time.monotonic(), self._serial
