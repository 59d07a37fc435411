"""Judging whole estimators' clocks, since one that hears a single sensor cannot judge it."""

from math import inf

from msgspec import Struct

from nodes.intake.clocks import GRACE
from nodes.intake.dispute import TIMEOUT
from nodes.messages import Summaries

APART = 600.0  # seconds between two estimators' clocks that no delay explains
_HASTE = 60.0  # seconds that a clock must gain on the arrival clock to be a fast replay's


class Skew(Struct, array_like=True):
    """An estimator's time, less the arrival time."""

    now: float
    steady: float
    """What it was when it last `moved`."""
    heard: float
    moved: float = -inf
    sensors: int = 0
    astray: bool = False


class Skews(Struct):
    """In real time all skews are alike. In a fast replay they mean nothing, and are not judged."""

    nodes: dict[str, Skew] = {}
    doubted: float = inf
    """Since when some have been apart."""

    def hear(self, node: str, rows: Summaries, now: float) -> None:
        first, last = float(rows.time[0]) - now, float(rows.time[-1]) - now
        skew = self.nodes.get(node) or self.nodes.setdefault(node, Skew(first, first, now))
        skew.now, skew.heard, skew.sensors = last, now, max(skew.sensors, len(rows.sensors))
        if abs(last - skew.steady) > _HASTE:
            skew.steady, skew.moved = last, now

    def astray(self, now: float) -> dict[str, float] | None:
        """The nodes whose clocks are wrong, and by how much. None while that is in doubt."""
        if len(self.nodes) < 2:
            return {}
        recent = [skew for skew in self.nodes.values() if now - skew.heard < TIMEOUT]
        usual = _median(recent) if recent else None
        errors = {}
        for node, skew in self.nodes.items():
            if usual and now - usual.moved > TIMEOUT and abs(skew.now - usual.now) > APART:
                if skew.astray or now - skew.heard < TIMEOUT:
                    errors[node] = skew.now - usual.now
            else:
                skew.astray = False
        if usual is not None and not all(self.nodes[node].astray for node in errors):
            # The others may be about to step too, so hear them once more.
            self.doubted = min(self.doubted, now)
            if usual.heard < self.doubted + GRACE and now < self.doubted + TIMEOUT:
                return None
        for node in errors:
            self.nodes[node].astray = True
        self.doubted = inf
        return errors


def _median(skews: list[Skew]) -> Skew:
    """That of the middle sensor, and of two the later."""
    remaining = sum(skew.sensors for skew in skews) / 2
    for skew in sorted(skews, key=lambda skew: skew.now):
        remaining -= skew.sensors
        if remaining < 0:
            break
    return skew
