"""From runs to a tidy table with confidence intervals, and from that to a plot and files."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from simnet.pictures.style import literal
from simnet.result import Table
from simnet.summary import plain
from simnet.sweeps.display import LONGEST_NAME, cell, draw_curves, figure, print_table
from simnet.sweeps.intervals import CONFIDENCE, Interval, mean_interval
from simnet.sweeps.metrics import METRICS, Scores
from simnet.tables import atomic_path, write_table

Row = dict[str, Any]

MOST_PLOTTED = 4  # targets, a row of panels each
LOG_SPAN = 30  # values that span more than this factor get a logarithmic axis


HEADLINE = ("rmse", "coverage", "availability", "bytes")
_PARTS = ("", "_low", "_high")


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
            + [_spanned(self._interval(name, i)) for name in HEADLINE]
            for i in range(len(self.table["target"]))
        ]
        title = f"Means of {self.summary['runs']} runs, with 95% confidence intervals"
        print_table(title, [*keys, *HEADLINE], rows)
        if np.any(self.table["scored_runs"] < self.table["runs"]):
            print("Some runs gave no estimate. The errors are those of the others (scored_runs).")

    def plot(self, path: str | Path, metrics: Sequence[str] = HEADLINE) -> None:
        """Draw figures of the table against the varied keys, to `path`.png and `path`.pdf."""
        keys = self.summary["keys"]
        numeric = [key for key in keys if self.table[key].dtype.kind in "if"]
        across = max(numeric or keys or ["target"], key=lambda key: len(set(self.table[key])))
        column = self.table[across].tolist()
        places = sorted(set(column)) if numeric else list(dict.fromkeys(column))
        targets = list(dict.fromkeys(self.table["target"]))[:MOST_PLOTTED]
        with figure(path, len(targets), len(metrics)) as grid:
            for panels, target in zip(grid.reshape(len(targets), -1), targets, strict=True):
                lines: dict[str, dict[Any, int]] = defaultdict(dict)
                for i in np.flatnonzero(self.table["target"] == target).tolist():
                    others = (f"{k} = {_text(self.table[k][i])}" for k in keys if k != across)
                    lines[", ".join(others)][column[i]] = i
                for axes, name in zip(panels, metrics, strict=True):
                    curves = {
                        label: [self._interval(name, rows.get(place)) for place in places]
                        for label, rows in lines.items()
                    }
                    draw_curves(
                        axes,
                        places if keys else [target],
                        curves,
                        title=literal(target) if len(targets) > 1 else "",
                        xlabel=literal(across, LONGEST_NAME),
                        ylabel=METRICS[name].label,
                        xscale=_scale(places) if numeric else "linear",
                        yscale=_scale([span.mean for line in curves.values() for span in line]),
                    )
                    if METRICS[name].most == 1:
                        axes.set_ylim(top=min(axes.get_ylim()[1], 1.005))

    def save(self, folder: str | Path) -> None:
        """Write sweep.csv, runs.csv, sweep.json, sweep.png and sweep.pdf."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        write_table(self.table, Path(folder, "sweep.csv"))
        write_table(self.runs, Path(folder, "runs.csv"))
        with atomic_path(Path(folder, "sweep.json")) as scratch:
            scratch.write_text(json.dumps(self.summary, indent=2) + "\n")
        self.plot(Path(folder, "sweep"))

    def _interval(self, name: str, row: int | None) -> Interval:
        return Interval(*(math.nan if row is None else self.table[name + p][row] for p in _PARTS))


def _average(runs: list[Row]) -> Row:
    row: Row = {"runs": len(runs), "scored_runs": sum(not math.isnan(run["rmse"]) for run in runs)}
    for name, metric in METRICS.items():
        power = 2 if metric.rms else 1
        span = mean_interval([run[name] ** power for run in runs], metric.most)
        row |= {name + part: value ** (1 / power) for part, value in zip(_PARTS, span, strict=True)}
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
    mean, low, high = map(cell, span)
    return f"{mean} ({low} to {high})" if low and low != high else mean


def _scale(values: Sequence[float]) -> str:
    known = [value for value in values if not math.isnan(value)]
    return "log" if known and 0 < LOG_SPAN * min(known) < max(known) else "linear"
