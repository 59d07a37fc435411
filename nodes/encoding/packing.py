"""Typed values, arrays among them, as MessagePack: for the wire and for checkpoints."""

from collections.abc import Mapping
from functools import cache
from typing import Any, TypeVar, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from nodes.errors import InputError

Value = TypeVar("Value")
State = dict[str, NDArray[Any]]
"""What a node has learned and what it still holds. `numpy.savez` stores it with no pickle."""

_STATE_VERSION = 1
_DTYPES = {"f": "<f8", "i": "<i4", "u": "<u8"}


def pack(value: object) -> bytes:
    return _ENCODER.encode(value)


def unpack(data: bytes | memoryview, kind: type[Value]) -> Value:
    """Raises msgspec.DecodeError unless `data` is a packed `kind`."""
    return cast(Value, _decoder(cast(Any, kind)).decode(data))


def save(value: object) -> NDArray[np.uint8]:
    """A value as one entry of a `State`."""
    return np.frombuffer(bytes([_STATE_VERSION]) + pack(value), np.uint8)


def load(state: Mapping[str, NDArray[Any]], key: str, kind: type[Value]) -> Value:
    data = state[key].tobytes() if key in state else b""
    if data[:1] != bytes([_STATE_VERSION]):
        raise InputError(f"The saved state has no {key} that this release can read.")
    try:
        return unpack(data[1:], kind)
    except msgspec.DecodeError as error:
        raise InputError(f"The saved state of the {key} is damaged: {error}") from error


def _pack_array(array: Any) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    kind = array.dtype.kind
    return kind, array.shape[1:], array.astype(_DTYPES[kind], copy=False).tobytes()


def _unpack_array(_: type, packed: Any) -> NDArray[Any]:
    kind, shape, data = packed
    if kind not in _DTYPES:
        raise ValueError("unknown kind of array")
    array = np.frombuffer(data, _DTYPES[kind]).copy()  # kernels are compiled for writable arrays
    return array.reshape(-1, *shape) if shape else array


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_pack_array)


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_unpack_array)
