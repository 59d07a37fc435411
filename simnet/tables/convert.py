"""The nodes' messages as tables with the columns of the files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodes.messages import Estimates, Readings, Status
from nodes.settings import Anchors
from simnet.result import Table

STATUSES = tuple(status.name.lower() for status in Status)


def named(codes: NDArray[np.integer], names: Sequence[str]) -> NDArray[Any]:
    """A column of text. As objects, a cell costs one pointer however long the name."""
    return np.array(names, dtype=object).take(codes)


def estimates_table(estimates: Estimates) -> Table:
    """The track, or the fused series of an array. What cannot be known is NaN."""
    mean, covariance = estimates.mean, estimates.covariance
    std = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    table: Table = {"time": estimates.time, "target": named(estimates.target, estimates.targets)}
    if mean.shape[1] == 1:
        table |= {"value": mean[:, 0], "std": std[:, 0]}
    else:
        axes = list(enumerate("xyz"[: mean.shape[1]]))
        table |= {axis: mean[:, i] for i, axis in axes}
        table |= {f"std_{axis}": std[:, i] for i, axis in axes}
        table["cov_xy"] = covariance[:, 0, 1]
        table |= {"vx": estimates.velocity[:, 0], "vy": estimates.velocity[:, 1]}
    return table | {"status": named(estimates.status, STATUSES)}


def readings_table(readings: Readings) -> Table:
    return {
        "time": readings.time,
        "sensor": named(readings.sensor, readings.sensors),
        "value": readings.value,
        "target": named(readings.target, readings.targets),
    }


def anchors_table(anchors: Anchors) -> Table:
    coordinates = dict(zip("xyz", anchors.positions.T, strict=False))
    return {"sensor": np.array(anchors.names, dtype=object), **coordinates}
