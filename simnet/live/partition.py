"""Which estimators are alive, and which of them takes each sensor.

Each estimator retains a claim: the sensors that it is willing to take. A sensor goes to the living
claimant that scores highest on a hash of both names, so all agree without talking, and when one
joins or dies no other sensor moves.
"""

import hashlib
from contextlib import suppress
from functools import lru_cache

import msgspec

from simnet.names import matches
from simnet.topics import ONLINE

Claim = dict[str, list[str]]
"""Patterns of sensor names, by channel."""

REMEMBERED_SENSORS = 4096  # more than a site has, so that each is hashed once


class Partition:
    def __init__(self, node: str, claim: Claim) -> None:
        self._node, self._claim = node, claim
        self._claims: dict[str, Claim] = {}
        self._online: set[str] = set()
        self.takes = lru_cache(REMEMBERED_SENSORS)(self._takes)

    def note_status(self, node: str, payload: bytes) -> None:
        (self._online.add if payload == ONLINE else self._online.discard)(node)
        self.takes.cache_clear()

    def note_claim(self, node: str, payload: bytes) -> bool:
        """Returns whether that changes anything."""
        before = self._claims.pop(node, None)
        with suppress(ValueError):  # an empty payload withdraws it
            self._claims[node] = msgspec.json.decode(payload, type=Claim)
        if changed := before != self._claims.get(node):
            self.takes.cache_clear()
        return changed

    def forget(self) -> None:
        """Start anew, as a broker does that has lost its retained messages."""
        self._claims.clear()
        self._online.clear()
        self.takes.cache_clear()

    def estimators(self, channel: str) -> list[str]:
        return sorted(node for node in self._online if channel in self._claims.get(node, ()))

    def _takes(self, channel: str, sensor: str) -> bool:
        """Whether this node takes the sensor. One that nobody claims is still counted by one."""
        living = self.estimators(channel)
        willing = [node for node in living if matches(sensor, self._claims[node][channel])]
        if not willing and matches(sensor, self._claim[channel]):
            return True
        return self._node == max(
            willing or living,
            key=lambda node: hashlib.sha256(f"{node}/{sensor}".encode()).digest(),
            default=self._node,
        )
