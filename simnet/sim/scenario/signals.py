"""What arrays measure. `at` maps n rising times to n values."""

from typing import Any

import numpy as np
from numpy.random import Generator

from nodes.errors import InputError
from nodes.messages import Floats
from nodes.settings import NonNegative, Positive
from simnet.sim.scenario.spec import Variant, call_plugin

# A smooth signal's tones, as multiples of its base frequency. Their ratios are irrational, so it
# never repeats, and their amplitudes fall as 1/frequency².
TONES = np.array([1.0, 1.618, 2.718, 4.236])


class Signal(Variant, frozen=True, kw_only=True):
    """The key that every signal takes."""

    level: float = 0.0


class Constant(Signal, frozen=True):
    def at(self, times: Floats, rng: Generator) -> Floats:
        return np.full(len(times), self.level)


class Smooth(Signal, frozen=True):
    """A few slow waves of random phase."""

    spread: NonNegative = 1.0
    """The standard deviation about the level."""
    period: Positive = 60.0
    """Of the slowest wave, in seconds."""

    def at(self, times: Floats, rng: Generator) -> Floats:
        amplitudes = TONES**-2.0 * self.spread / np.sqrt((TONES**-4.0).sum() / 2)
        turns = np.outer(times / self.period, TONES) + rng.random(len(TONES))
        return np.asarray(self.level + np.sin(2 * np.pi * turns) @ amplitudes)


class Walk(Signal, frozen=True):
    """A random walk from the level."""

    density: Positive = 0.01
    """The variance that it gains each second."""

    def at(self, times: Floats, rng: Generator) -> Floats:
        spread = np.sqrt(self.density * np.diff(times, prepend=0.0))
        return np.asarray(self.level + rng.normal(0.0, spread).cumsum())


class Steps(Signal, frozen=True):
    """Holds a value, and jumps to a new one each period."""

    spread: NonNegative = 1.0
    period: Positive = 20.0

    def at(self, times: Floats, rng: Generator) -> Floats:
        held, which = np.unique(times // self.period, return_inverse=True)
        return rng.normal(self.level, self.spread, len(held))[which]


class White(Signal, frozen=True):
    """A new value at every reading, so that smoothing cannot help."""

    spread: NonNegative = 1.0

    def at(self, times: Floats, rng: Generator) -> Floats:
        return rng.normal(self.level, self.spread, len(times))


class Plugin(Signal, frozen=True):
    """A user's own function, which a scenario names as `kind = "file.py:Name"`."""

    name: str
    options: dict[str, Any] = {}

    def at(self, times: Floats, rng: Generator) -> Floats:
        values = np.asarray(call_plugin(self.name, self.options, times.copy(), rng), np.float64)
        if values.shape != times.shape or not np.isfinite(values).all():
            raise InputError(f"{self.name} must return one finite value for each time.")
        return self.level + values


AnySignal = Constant | Smooth | Walk | Steps | White | Plugin
