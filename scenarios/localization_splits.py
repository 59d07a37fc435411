"""Luengo et al., section 5.2: locate a target from split data (Tables 3 and 4, Figures 4–7).

The paper's rules get exact posterior means and are told the noise. `refined` is not told it.
"""

from pathlib import Path

import numpy as np
import typer

import nodes
from nodes.messages import Summaries
from nodes.models import MODELS
from nodes.posterior import Posterior
from simnet.information import fisher_information, rms_bound
from simnet.sweeps import draw_curves, figure, mean_interval, parallel, print_table

PLACES = np.array([[1, -8], [8, 10], [-15, -7], [-8, 1], [10, 0], [0, 10]], float)
ANCHORS = nodes.Anchors(tuple("ABCDEF"), PLACES)
TARGET, VARIANCES = np.array([3.5, 3.5]), np.repeat([5.0**2, 20.0**2], 3)
GAIN = 4 * np.log(10)  # eq. 53's −20·ln(d²), as a path-loss exponent
SETTINGS = nodes.Settings(
    **{"model": "rssi", "path_loss": (0, GAIN), "calibration": "none", "motion": "static"},
    **{"memory": np.inf, "bounds": ((-32, -32), (36, 36)), "posterior": "quadrature"},
    **{"weighting": "exact", "coefficients": 1},
)
RULES = ["ewf", "scmse", "ilmse", "lmse"]
SIZES = [6, 12, 30, 60, 240, 600, 1200, 3000, "N"]
SPLITS = ["even", "quality", "random"]  # Sc1, Sc2 and Sc3
TOGETHER = 1_000_000  # readings whose partials are estimated at once


def deal(split, total, partials, random):
    """The partial that gets each reading: 6 sensors × N/6."""
    turns = np.arange(total // 6)
    if split == "random":
        return random.permutation(total).reshape(6, -1) % partials
    if split == "quality" and partials > 1:
        noisy = partials // 2
        return np.repeat([noisy + turns % (partials - noisy), turns % noisy], 3, axis=0)
    return np.tile(turns % partials, (6, 1))


def summaries(total, split, size, run):
    """The mean, count and scatter of each partial's readings of each sensor: 3 × partials × 6.

    A run has the same readings in every split.
    """
    partials = 1 if size == "N" else total // size
    random = np.random.default_rng([total, run])
    readings = random.standard_normal((6, total // 6)) * np.sqrt(VARIANCES)[:, None]
    readings -= 20 * np.log(np.sum((TARGET - PLACES) ** 2, axis=1, keepdims=True))
    cell = (6 * deal(split, total, partials, random) + np.arange(6)[:, None]).ravel()
    count = np.bincount(cell, minlength=6 * partials)
    mean = np.bincount(cell, readings.ravel(), len(count)) / np.maximum(count, 1)
    scatter = np.bincount(cell, (readings.ravel() - mean[cell]) ** 2, len(count))
    return np.reshape([mean, count, scatter], (3, partials, 6))


def partial_estimates(total, split, size, runs):
    """Each run's means and covariances. Many runs go together, to share the cost of the grids."""
    posterior = Posterior(SETTINGS, ANCHORS)
    for batch in np.array_split(range(runs), min(runs, 1 + runs * total // TOGETHER)):
        mean, count, _ = np.hstack([summaries(total, split, size, run) for run in batch])
        own = posterior.estimate(mean, count, VARIANCES, gains=GAIN)
        yield from zip(*(np.split(x, len(batch)) for x in (own.mean, own.covariance)), strict=True)


def squared_errors(total, split, size, runs, refined_runs=0):
    """Each rule's MSE. `refined` needs no partial posteriors, and so can take more runs."""
    own = list(partial_estimates(total, split, size, runs))
    fused = {rule: [nodes.combine(*moments, rule)[0] for moments in own] for rule in RULES}
    drawn = (summaries(total, split, size, run) for run in range(max(runs, refined_runs)))
    fused["refined"] = [refined(*run.reshape(3, -1)) for run in drawn]
    return {rule: mean_interval(np.sum((x - TARGET) ** 2, axis=1)) for rule, x in fused.items()}


def refined(mean, count, scatter):
    """The fusion node's default, from each partial's summary of each sensor that it heard."""
    heard = np.flatnonzero(count)
    sensor, zero = (heard % 6).astype(np.int32), np.zeros(len(heard), np.int32)
    columns = mean[heard], count[heard], scatter[heard], count[heard] - 1
    rows = Summaries(zero * 1.0, zero, sensor, *columns, ("target",), ANCHORS.names)
    return nodes.FusionNode(SETTINGS, ANCHORS).fuse(rows).mean[-1]


def run_count(total, size, budget):
    """Small partials cost the most and need the fewest runs, since their error is mostly bias."""
    budget = budget if total == 6000 else budget / 2
    cost = total * (0.002 + (0 if size == "N" else 1 / size))
    return int(np.clip(budget / cost, 1, max(budget / 100, 1)))


def main(
    full: bool = False, out: Path = Path("figures"), budget: int = 30_000, largest: int = 600_000
):
    """Print the tables and save the figure. --full takes at least the paper's 50 runs a cell.

    --largest is the largest N, and --budget about how many partial estimates a cell may cost.
    """
    groups = [(n, split) for n in (6000, 30_000, 600_000) if n <= largest for split in SPLITS]
    cells = [(*group, size) for group in groups for size in SIZES]
    runs = {cell: max(run_count(cell[0], cell[2], budget), 50 * full) for cell in cells}
    cheap = {cell: max(runs[cell], 60 * budget // cell[0]) for cell in cells}
    jobs = [(*cell, runs[cell], cheap[cell]) for cell in cells]
    found = dict(zip(cells, parallel(squared_errors, jobs), strict=True))

    with figure(out / "localization_splits", len(groups) // 3, 3) as grid:
        for axes, (total, split) in zip(grid, groups, strict=True):
            precision = total / 6 * GAIN**2 / VARIANCES
            bound = rms_bound(fisher_information(MODELS["rssi"], PLACES, TARGET, precision)) ** 2
            row = [(total, split, size) for size in SIZES]
            curves = {rule: [found[cell][rule] for cell in row] for rule in [*RULES, "refined"]}
            rows = [[rule, *curve] for rule, curve in curves.items()]
            title = f"N = {total:,}, {split}"
            print_table(
                f"{title}: MSE by readings a partial. The bound is {bound:.4g}",
                ["rule", *SIZES],
                [
                    *rows,
                    ["runs", *map(runs.get, row)],
                    ["runs of refined", *map(cheap.get, row)],
                ],
            )
            labels = {"title": title, "xlabel": "readings a partial", "ylabel": "MSE (m²)"}
            draw_curves(axes, [*SIZES[:-1], total], curves, xscale="log", yscale="log", **labels)
            axes.set_ylim(bound / 3, 1)
            axes.axhline(bound, color="black", linestyle="--", linewidth=1, label=" bound")
    print(f"The figure is in {out}")


if __name__ == "__main__":
    typer.run(main)
