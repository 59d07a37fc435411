"""How targets move. `at` maps n rising times to n × d positions.

`area` is the lowest and highest corner of the anchors' box, in the axes along which targets move.
"""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta, field
from numpy.random import Generator

from nodes.errors import InputError
from nodes.messages import Floats
from nodes.settings import NonNegative, Positive
from simnet.sim.scenario.spec import Count, Point, Variant, call_plugin


class Trajectory(Variant, frozen=True, kw_only=True):
    """The keys that every target takes."""

    count: Count = 1
    """That many targets, each at its own place along the path."""
    height: float | None = None
    """The z of a path that is given in x and y."""
    level: float = 0.0
    """Added to all of this target's readings, as a stronger transmitter does to RSSI."""

    def _head_start(self, rng: Generator) -> float:
        """How far round a closed path the target starts, as a share."""
        return rng.random() if self.count > 1 else 0.0


class Still(Trajectory, frozen=True):
    position: Point | None = None
    """By default, a random place among the anchors."""

    def at(self, times: Floats, rng: Generator, area: Floats) -> Floats:
        return np.tile(self.position or rng.uniform(*area), (len(times), 1))


class Waypoints(Trajectory, frozen=True):
    """Straight legs at a steady speed, with instant turns, stops and starts."""

    points: Annotated[list[Point], Meta(min_length=2)]
    speed: Positive = 1.0
    pause: NonNegative | list[NonNegative] = 0.0
    """Seconds spent at each point."""
    loop: bool = True
    """Whether to return to the first point and go round again, or to stay at the last."""

    def __post_init__(self) -> None:
        if len({len(point) for point in self.points}) > 1:
            raise ValueError("give every point a z, or none")
        if isinstance(self.pause, list) and len(self.pause) != len(self.points):
            raise ValueError(f"give one pause for all points, or a list of {len(self.points)}")

    def at(self, times: Floats, rng: Generator, area: Floats) -> Floats:
        points = np.array(self.points + self.points[:1] * self.loop)
        legs = np.linalg.norm(np.diff(points, axis=0), axis=1) / self.speed
        pauses = np.broadcast_to(self.pause, len(self.points))[: len(legs)]
        knots = np.r_[0.0, np.column_stack([pauses, legs]).cumsum()]  # arrive, leave, arrive, …
        places = points.repeat(2, axis=0)[:-1]
        times = times + knots[-1] * self._head_start(rng)
        if self.loop and knots[-1]:
            times = times % knots[-1]
        return np.column_stack([np.interp(times, knots, axis) for axis in places.T])


class Circle(Trajectory, frozen=True):
    centre: Point = field(default_factory=lambda: [0.0, 0.0])
    radius: Positive = 5.0
    speed: float = 1.0
    """Anticlockwise when positive."""

    def at(self, times: Floats, rng: Generator, area: Floats) -> Floats:
        angle = times * (self.speed / self.radius) + 2 * np.pi * self._head_start(rng)
        path = np.tile(self.centre, (len(times), 1))
        path[:, 0] += self.radius * np.cos(angle)
        path[:, 1] += self.radius * np.sin(angle)
        return path


class Random(Trajectory, frozen=True):
    """White acceleration: the motion that a constant-velocity Kalman filter assumes."""

    position: Point | None = None
    """Where it starts, at rest. By default, a random place among the anchors."""
    density: Positive = 0.05
    """Of the acceleration along each axis, in m²/s³."""
    bounce: bool = True
    """Whether it is reflected at the sides of the anchors' box, which it would else soon leave."""

    def at(self, times: Floats, rng: Generator, area: Floats) -> Floats:
        start = np.array(self.position or rng.uniform(*area))
        step = np.diff(times, prepend=0.0)[:, None]
        kick, wobble = rng.standard_normal((2, len(times), len(start))) * np.sqrt(
            self.density * step
        )
        # The exact integral over a step: the mean of the two velocities, and a Brownian bridge.
        path: Floats = start + ((kick.cumsum(axis=0) - kick / 2 + wobble / 12**0.5) * step).cumsum(
            axis=0
        )
        if self.bounce:
            for axis, low, high, first in zip(path.T, *area, start, strict=False):
                axis[:] = _reflected(axis, min(low, first), max(high, first))
        return path


def _reflected(values: Floats, low: float, high: float) -> Floats | float:
    width = high - low
    return high - np.abs((values - low) % (2 * width) - width) if width else low


class Plugin(Trajectory, frozen=True):
    """A user's own function, which a scenario names as `kind = "file.py:Name"`."""

    name: str
    options: dict[str, Any] = {}

    def at(self, times: Floats, rng: Generator, area: Floats) -> Floats:
        path = np.asarray(call_plugin(self.name, self.options, times.copy(), rng), np.float64)
        if path.shape not in ((len(times), 2), (len(times), 3)) or not np.isfinite(path).all():
            raise InputError(f"{self.name} must return a finite row of x, y[, z] for each time.")
        return path


AnyTrajectory = Still | Waypoints | Circle | Random | Plugin
