"""From runs to a tidy table with confidence intervals, and its files."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from simnet.result import Table
from simnet.summary import plain
from simnet.sweeps.display import print_table, shown
from simnet.sweeps.intervals import CONFIDENCE, PARTS, Interval, interval_in, mean_interval
from simnet.sweeps.metrics import METRICS, Scores
from simnet.sweeps.plotting import plot_sweep
from simnet.tables import atomic_path, write_table

Row = dict[str, Any]

HEADLINE = ("rmse", "coverage", "availability", "bytes")


@dataclass
class Sweep:
    """What `simnet.sweep` returns."""

    table: Table
    """A row for each case and target: each figure's mean, with `_low` and `_high`."""
    runs: Table = field(repr=False)
    """A row for each case, seed and target."""
    summary: dict[str, Any] = field(repr=False)
    """The table and what was asked for, as `--json` prints them."""

    @classmethod
    def gather(
        cls, cases: Sequence[Row], seeds: range, scores: Sequence[Sequence[Scores]]
    ) -> "Sweep":
        """From each case's values of the varied keys, and its scores for each seed."""
        rows, runs = [], []
        for values, case in zip(cases, scores, strict=True):
            # JSON and CSV would both leave an infinite value blank.
            values = {key: "inf" if value == math.inf else value for key, value in values.items()}
            by_target = defaultdict(list)
            for seed, run in zip(seeds, case, strict=True):
                for target, figures in run.items():
                    own = {name: figures.get(name, math.nan) for name in METRICS}
                    by_target[target].append(own)
                    runs.append(values | {"seed": seed, "target": target} | own)
            rows += [values | {"target": name} | _average(own) for name, own in by_target.items()]
        asked = {"runs": len(seeds), "seed": seeds[0], "keys": list(cases[0])}
        summary = plain({**asked, "confidence": CONFIDENCE, "table": rows})
        return cls(_columns(rows), _columns(runs), summary)

    def show(self) -> None:
        """Print the main figures."""
        keys = [*self.summary["keys"], "target"]
        rows = [
            [*(_text(self.table[key][i]) for key in keys)]
            + [_spanned(interval_in(self.table, name, i)) for name in HEADLINE]
            for i in range(len(self.table["target"]))
        ]
        title = f"Means of {self.summary['runs']} runs, with 95% confidence intervals"
        print_table(title, [*keys, *HEADLINE], rows)
        if np.any(self.table["scored_runs"] < self.table["runs"]):
            print("Some runs gave no estimate. The errors are those of the others (scored_runs).")

    def plot(self, path: str | Path, metrics: Sequence[str] = HEADLINE) -> None:
        """Draw figures of the table against the varied keys, to `path`.png and `path`.pdf."""
        plot_sweep(self.table, self.summary["keys"], metrics, path)

    def save(self, folder: str | Path) -> None:
        """Write sweep.csv, runs.csv, sweep.json, sweep.png and sweep.pdf."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        write_table(self.table, Path(folder, "sweep.csv"))
        write_table(self.runs, Path(folder, "runs.csv"))
        with atomic_path(Path(folder, "sweep.json")) as scratch:
            scratch.write_text(json.dumps(self.summary, indent=2) + "\n")
        self.plot(Path(folder, "sweep"))


def _average(runs: list[Row]) -> Row:
    row: Row = {"runs": len(runs), "scored_runs": sum(not math.isnan(run["rmse"]) for run in runs)}
    for name, metric in METRICS.items():
        power = 2 if metric.rms else 1
        span = mean_interval([run[name] ** power for run in runs], metric.most)
        row |= {name + part: value ** (1 / power) for part, value in zip(PARTS, span, strict=True)}
    return row


def _columns(rows: list[Row]) -> Table:
    """A key whose values are not all numbers becomes a column of text."""
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    return {
        name: np.array(values if {*map(type, values)} <= {int, float} else [*map(_text, values)])
        for name, values in columns.items()
    }


def _text(value: Any) -> str:
    return json.dumps(plain(value)) if isinstance(value, list | dict | bool | None) else str(value)


def _spanned(span: Interval) -> str:
    mean, low, high = map(shown, span)
    return f"{mean} ({low} to {high})" if low and low != high else mean
