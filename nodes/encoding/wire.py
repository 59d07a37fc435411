"""A partial as bytes: a four-byte mark that ends in the version, then MessagePack."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nodes.encoding.packing import pack, unpack
from nodes.errors import InputError
from nodes.limits import LARGEST
from nodes.messages import Partial, PartialEstimates, Summaries
from nodes.summaries.bases import unsummarised

_MARK, _VERSION = b"SNP", b"\x01"
_NOTHING = np.empty(0)


def encode(partial: Partial) -> bytes:
    rows = partial.summaries
    if not rows.spare.any() and np.all(rows.count == 1):  # plain readings: half the bytes
        rows = replace(rows, count=_NOTHING, scatter=_NOTHING, spare=_NOTHING)
    return _MARK + _VERSION + pack(replace(partial, summaries=rows))


def decode(data: bytes) -> Partial:
    """Raises InputError unless `data` is a partial that a fusion node can safely take."""
    if data[:3] != _MARK:
        raise InputError("This is not a partial. Keep other publishers off the partials topic.")
    if data[3:4] != _VERSION:
        raise InputError("This partial is from another release. Run one release on all nodes.")
    try:
        partial = unpack(memoryview(data)[4:], Partial)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"This partial is damaged: {error}") from error
    if not len(partial.summaries.count):
        partial = replace(partial, summaries=unsummarised(partial.summaries))
    if not _is_sound(partial):
        raise InputError("This partial is damaged: its columns do not fit together.")
    return partial


def _is_sound(partial: Partial) -> bool:
    counts = (*msgspec.structs.astuple(partial.counts), partial.missing)
    return (
        partial.since <= partial.until
        and abs(partial.run) < LARGEST
        and min(counts) >= 0
        and _are_summaries(partial.summaries, partial.since, partial.until)
        and (partial.own is None or _are_estimates(partial.own, partial.summaries.targets))
    )


def _are_summaries(rows: Summaries, since: float, until: float) -> bool:
    size = len(rows.time)
    numbers = (rows.time, rows.value, rows.count, rows.spare, rows.scatter)
    if not all(column.shape == (size,) and column.dtype == float for column in numbers):
        return False
    if not (
        _are_codes(rows.target, rows.targets, size) and _are_codes(rows.sensor, rows.sensors, size)
    ):
        return False
    if size == 0:
        return True
    table = np.array(numbers)
    low, high = table.min(axis=1).tolist(), table.max(axis=1).tolist()
    return bool(
        since <= low[0] <= high[0] < until
        and all(abs(number) < LARGEST for number in low[:4] + high[:4])
        and low[2] > 0
        and low[3] >= 0
        and 0 <= low[4] <= high[4] < LARGEST**3
        and np.all(rows.time[1:] >= rows.time[:-1])
    )


def _are_estimates(own: PartialEstimates, targets: tuple[str, ...]) -> bool:
    size, dims = len(own.time), own.mean.shape[-1]
    numbers = (own.time, own.mean, own.covariance)
    return (
        [column.shape for column in numbers] == [(size,), (size, dims), (size, dims, dims)]
        and 1 <= dims <= 3
        and own.targets == targets
        and _are_codes(own.target, own.targets, size)
        and all(c.dtype == float and np.all(np.abs(c) < LARGEST**2) for c in numbers)
        and bool(np.all(np.linalg.eigvalsh(own.covariance) > 0))
    )


def _are_codes(codes: NDArray[Any], names: tuple[str, ...], size: int) -> bool:
    if codes.shape != (size,) or codes.dtype != np.int32:
        return False
    in_range = size == 0 or codes.view(np.uint32).max() < len(names)
    return bool(in_range) and all(map(str.__lt__, names, names[1:]))
