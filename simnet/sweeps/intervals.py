"""Means over runs, with their 95% confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from simnet.result import Table

CONFIDENCE = 0.95
PARTS = ("", "_low", "_high")
"""What a figure's name ends in, in the three columns of a table that hold its interval."""


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def interval_in(table: Table, name: str, row: int | None) -> Interval:
    return Interval(*(math.nan if row is None else table[name + part][row] for part in PARTS))


def mean_interval(samples: ArrayLike, most: float = math.inf) -> Interval:
    """Student's interval for the mean of a figure between 0 and `most`. NaNs are left out."""
    values = np.asarray(samples, float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return Interval(float(values[0]) if len(values) else math.nan, math.nan, math.nan)
    mean, error = float(values.mean()), values.std(ddof=1) / math.sqrt(len(values))
    reach = float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * error)
    return Interval(mean, max(mean - reach, 0.0), min(mean + reach, most))
