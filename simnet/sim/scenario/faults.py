"""What goes wrong with sensors, on a schedule. Each fault edits one sensor's `Trace`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.random import Generator
from numpy.typing import NDArray

from nodes.messages import Floats
from nodes.settings import NonNegative, Positive
from simnet.sim.scenario.spec import Share, Variant


@dataclass
class Trace:
    """One sensor's n readings of each of T targets, in parts: value = clean + spread · noise."""

    time: Floats
    stamp: Floats
    """The n times as the sensor's own clock gives them."""
    clean: Floats
    """n × T, with every error but the noise."""
    noise: Floats
    """n × T, of unit variance."""
    spread: Floats
    """n × 1."""
    heard: NDArray[np.bool_]
    """n × T."""
    shown: NDArray[np.intp]
    """Which of the n values each reading reports: its own, unless the sensor is stuck."""
    blocked_sign: int
    noise_of: Callable[[str], Floats]
    """Another sensor's unit noise, at this sensor's times."""


class Fault(Variant, frozen=True, kw_only=True):
    """The keys that every fault takes."""

    sensor: str
    start: NonNegative = 0.0
    end: Positive = math.inf

    def __post_init__(self) -> None:
        if self.end <= self.start:
            raise ValueError("the end must come after the start")

    def span(self, times: Floats) -> slice:
        return slice(*np.searchsorted(times, [self.start, self.end]).tolist())


class Spikes(Fault, frozen=True):
    size: Positive
    """Spikes go either way, by between a half and one and a half times this."""
    share: Share = 0.05

    def apply(self, trace: Trace, span: slice, rng: Generator) -> None:
        hit, height, way = rng.random((3, *trace.clean[span].shape))
        trace.clean[span] += (hit < self.share) * np.copysign(self.size * (height + 0.5), way - 0.5)


class Blocked(Fault, frozen=True):
    """No line of sight: ranges run long and signals weak, by a varying amount."""

    size: Positive
    """The mean excess, of which half is steady and half exponential."""

    def apply(self, trace: Trace, span: slice, rng: Generator) -> None:
        excess = self.size / 2 * (1 + rng.standard_exponential(trace.clean[span].shape))
        trace.clean[span] += trace.blocked_sign * excess


class Drift(Fault, frozen=True):
    rate: float
    """The offset gained each second. It is gone at the end."""

    def apply(self, trace: Trace, span: slice, rng: Generator) -> None:
        trace.clean[span] += self.rate * (trace.time[span, None] - self.start)


class Stuck(Fault, frozen=True):
    """Repeats its last value."""

    def apply(self, trace: Trace, span: slice, rng: Generator) -> None:
        trace.shown[span] = trace.shown[max(span.start - 1, 0)]


class Dropout(Fault, frozen=True):
    share: Share = 1.0
    """Of the readings that are not made."""

    def apply(self, trace: Trace, span: slice, rng: Generator) -> None:
        trace.heard[span] &= rng.random(trace.heard[span].shape) >= self.share


class Noisy(Fault, frozen=True):
    factor: Positive = 10.0
    ramp: NonNegative = 0.0
    """The seconds that the noise takes to grow by that factor."""

    def apply(self, trace: Trace, span: slice, rng: Generator) -> None:
        grown = np.minimum((trace.time[span, None] - self.start) / self.ramp, 1) if self.ramp else 1
        trace.spread[span] *= self.factor**grown


class Twin(Fault, frozen=True):
    """Shares its noise with another sensor."""

    of: str
    correlation: Annotated[float, Meta(ge=-1, le=1)] = 0.9

    def apply(self, trace: Trace, span: slice, rng: Generator) -> None:
        trace.noise[span] *= math.sqrt(1 - self.correlation**2)
        trace.noise[span] += self.correlation * trace.noise_of(self.of)[span]


class Clock(Fault, frozen=True):
    """Stamps its readings with the wrong time."""

    offset: float = 0.0
    rate: float = 0.0
    """The seconds that it gains each second."""

    def apply(self, trace: Trace, span: slice, rng: Generator) -> None:
        trace.stamp[span] += self.offset + self.rate * (trace.time[span] - self.start)


AnyFault = Spikes | Blocked | Drift | Stuck | Dropout | Noisy | Twin | Clock
