"""Independent random streams, so that changing one part of a scenario leaves the rest alone."""

import hashlib
from collections.abc import Callable

import numpy as np

Streams = Callable[..., np.random.Generator]
"""`random_stream` with the seed, and perhaps some first labels, filled in."""


def random_stream(seed: int, *labels: str | int) -> np.random.Generator:
    """The stream of one purpose, such as ("noise", "A0"). It depends on nothing else."""
    digest = hashlib.blake2b(repr((seed, *labels)).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))
