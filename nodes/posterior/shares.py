"""What every method is given, and what it gives back."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nodes.messages import Floats
from nodes.models import SensorModel


@dataclass(frozen=True, slots=True)
class Shares:
    """L shares of the readings of M sensors, each with a posterior ∝ exp(−cost) inside a box.

    cost(x) = ½ Σₘ precisionₘ · (valueₘ − h(x − positionₘ))². Only the first `dims` of a point's
    three coordinates are unknown: along the others the box is flat.
    """

    model: SensorModel
    positions: Floats
    """M × 3."""
    values: Floats
    """L × M: each sensor's mean reading, with its offset and gain taken out."""
    precisions: Floats
    """L × M: those of `values`, and zero where a sensor was not heard."""
    box: Floats
    """2 × 3: the lowest and the highest corner."""
    dims: int

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, which: Any) -> "Shares":
        """Some of the shares, with only the sensors that they heard."""
        values, precisions = np.atleast_2d(self.values[which], self.precisions[which])
        heard = precisions.any(axis=0)
        return replace(
            self,
            positions=self.positions[heard],
            values=values[:, heard],
            precisions=precisions[:, heard],
        )

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """h (P×M) and its gradient (P×M×dims) at P×dims points."""
        whole = np.tile(self.box[0], (len(points), 1))
        whole[:, : self.dims] = points
        h, gradients = self.model.evaluate(whole[:, None] - self.positions)
        return h, gradients[..., : self.dims]

    def generator(self) -> np.random.Generator:
        """Random numbers seeded by the readings: no batching or restart can change an estimate."""
        return np.random.default_rng(np.append(self.values, self.precisions).view(np.uint32))


class Moments(NamedTuple):
    """The posteriors of L shares: means (L×d), covariances (L×d×d), and the method's diagnostic."""

    mean: Floats
    covariance: Floats
    diagnostic: Floats

    @classmethod
    def empty(cls, shares: Shares) -> "Moments":
        count, dims = len(shares), shares.dims
        return cls(np.empty((count, dims)), np.empty((count, dims, dims)), np.empty(count))

    def put(self, which: Any, mean: Floats, covariance: Floats, diagnostic: Floats | float) -> None:
        self.mean[which] = mean
        self.covariance[which] = covariance
        self.diagnostic[which] = diagnostic
