"""The figures that a sweep takes from each run."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simnet.result import Result
from simnet.scoring import Scorer, rows_by_target

Scores = dict[str, dict[str, float]]
"""One run's figures, by target or array, then by name. Those that cannot be known are absent."""


class Metric(NamedTuple):
    label: str
    rms: bool = False
    """Whether runs are averaged as squares."""
    most: float = math.inf


METRICS = {
    "rmse": Metric("RMSE", rms=True),
    "rmse_all_times": Metric("RMSE at all times", rms=True),
    "final_mse": Metric("MSE of the last estimate"),
    "bound": Metric("bound", rms=True),
    "coverage": Metric("coverage of the 95% region", most=1.0),
    "availability": Metric("availability", most=1.0),
    "bytes": Metric("bytes sent"),
    "messages": Metric("messages sent"),
}


def measure(result: Result) -> Scores:
    return {
        target if part.anchors else f"arrays.{part.name}": figures
        for part in (result, *result.arrays.values())
        for target, figures in _targets(part)
    }


def _targets(result: Result) -> Iterator[tuple[str, dict[str, float]]]:
    assert result.truth is not None
    errors, last = Scorer(result.truth).errors(result.table), {}
    for name, rows in rows_by_target(result.table):
        squares = np.sum(errors[rows] ** 2, axis=1)
        if (scored := squares[~np.isnan(squares)]).size:
            last[name] = {"final_mse": float(scored[-1])}
    # Targets share their site's network, so each repeats its figures.
    traffic = {key: result.summary["network"][key] for key in ("bytes", "messages")}
    for name, summary in result.summary["targets"].items():
        known = {key: summary[key] for key in METRICS if summary.get(key) is not None}
        yield name, known | last.get(name, {}) | traffic
