"""How far estimates lie from the truth.

Errors are horizontal for a track, and in the signal's unit for a fused series.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodes.messages import DEFAULT_TARGET, Floats
from simnet.result import Table

# The squared Mahalanobis radius of the 95% region: χ² quantiles, by number of dimensions.
REGION_95 = {1: 3.841458820694124, 2: -2 * math.log(0.05)}
SPREAD_COLUMNS = "std_x", "std_y", "cov_xy"


def scored_columns(table: Table) -> tuple[str, ...]:
    return ("x", "y") if "x" in table else ("value",)


def rows_by_target(table: Table) -> Iterator[tuple[str, NDArray[np.intp]]]:
    """Each target's name and row numbers, in order of first appearance."""
    if "target" not in table:
        yield DEFAULT_TARGET, np.arange(len(table["time"]))
        return
    column = table["target"].tolist()
    codes = {name: code for code, name in enumerate(dict.fromkeys(column))}
    coded = np.fromiter(map(codes.__getitem__, column), np.intp, len(column))
    groups = np.split(np.argsort(coded, kind="stable"), np.cumsum(np.bincount(coded))[:-1])
    yield from zip(codes, groups, strict=False)


class Scorer:
    """Scores a table against the truth, whole or a part at a time.

    Times are numbers or dates, alike in both. A truth with no `target` column serves every target.
    """

    def __init__(self, truth: Table) -> None:
        self._columns = scored_columns(truth)
        self._shared = "target" not in truth
        self._origin = truth["time"][:1]  # differences keep the digits that dates as floats lose
        time = self._elapsed(truth["time"])
        self._paths = {}
        for name, rows in rows_by_target(truth):
            rows = rows[np.argsort(time[rows], kind="stable")]
            self._paths[name] = time[rows], [truth[column][rows] for column in self._columns]
        self._sums: dict[str, Floats] = defaultdict(lambda: np.zeros(5))

    def errors(self, table: Table) -> Floats:
        """Estimate minus interpolated truth, rows × (2 or 1). NaN outside the truth's time span."""
        errors = np.full((len(table["time"]), len(self._columns)), np.nan)
        for _, rows, own in self._errors_by_target(table):
            errors[rows] = own
        return errors

    def add(self, table: Table) -> None:
        for name, rows, errors in self._errors_by_target(table):
            inside = ~np.isnan(errors[:, 0])
            errors = errors[inside]
            distance, variance = mahalanobis(errors, table, rows[inside])
            known = ~np.isnan(variance)
            covered = distance <= REGION_95[len(self._columns)]
            sums = len(errors), (errors**2).sum(), known.sum(), covered.sum(), variance[known].sum()
            self._sums[name] += sums

    def scores(self) -> dict[str, dict[str, float]]:
        """Each target's `rmse`, `coverage` and `rms_std` (the claimed error), where known."""
        scores: dict[str, dict[str, float]] = {}
        for name, sums in self._sums.items():
            rows, squares, known, covered, variance = sums.tolist()
            if rows:
                scores[name] = {"rmse": math.sqrt(squares / rows), "scored_rows": int(rows)}
            if known:
                scores[name] |= {"coverage": covered / known, "rms_std": (variance / known) ** 0.5}
        return scores

    def _errors_by_target(self, table: Table) -> Iterator[tuple[str, NDArray[np.intp], Floats]]:
        if not len(self._origin):
            return
        time = self._elapsed(table["time"])
        for name, rows in rows_by_target(table):
            if path := self._paths.get(DEFAULT_TARGET if self._shared else name):
                errors = [
                    table[column][rows] - np.interp(time[rows], path[0], true, np.nan, np.nan)
                    for column, true in zip(self._columns, path[1], strict=True)
                ]
                yield name, rows, np.column_stack(errors)

    def _elapsed(self, time: NDArray[Any]) -> Floats:
        elapsed = time - self._origin
        seconds = elapsed / np.timedelta64(1, "s") if elapsed.dtype.kind == "m" else elapsed
        return np.asarray(seconds, np.float64)


def mahalanobis(errors: Floats, table: Table, rows: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """eᵀP⁻¹e and the trace of P for each row, both NaN where the table claims no P."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if "std" in table:
            variance = table["std"][rows] ** 2
            return errors[:, 0] ** 2 / variance, variance
        if "std_x" in table:
            xx, yy = table["std_x"][rows] ** 2, table["std_y"][rows] ** 2
            xy, (x, y) = table["cov_xy"][rows], errors.T
            return (yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy), xx + yy
    unknown = np.full(len(rows), np.nan)
    return unknown, unknown


def regions(table: Table, rows: NDArray[np.intp]) -> Floats:
    """The 95% ellipses of a track's rows, n×3: both semi-axes, and the major's angle in degrees.

    All are zero where the covariance is not known.
    """
    x, y, xy = (table[key][rows] if key in table else 0.0 * rows for key in SPREAD_COLUMNS)
    covariances = np.stack([x * x, xy, xy, y * y], axis=-1).reshape(-1, 2, 2)
    variances, axes = np.linalg.eigh(np.nan_to_num(covariances, posinf=0, neginf=0))
    radii = np.sqrt(REGION_95[2] * variances.clip(0))
    angle = np.degrees(np.arctan2(axes[:, 1, 1], axes[:, 0, 1]))
    return np.column_stack([radii[:, 1], radii[:, 0], angle])


def score(table: Table, truth: Table) -> dict[str, dict[str, float]]:
    """`Scorer.scores` for one whole table."""
    scorer = Scorer(truth)
    scorer.add(table)
    return scorer.scores()
