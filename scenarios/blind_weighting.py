"""Lopez and Riba, section 4: how near blind weights come to the best ones (Figures 1 and 2)."""

from pathlib import Path

import numpy as np
import typer

import nodes
from simnet.sweeps import Interval, draw_curves, figure, mean_interval, parallel, print_table

BETAS = {"GMSE": 0, "RGMSE β=1": 1, "RGMSE β=10": 10, "default": None}
RULES = ["naive", "blind oracle", "super oracle", *BETAS]
DIVERSITY = {"High": 16, "Low": 4}  # good sensors, of 20
LENGTHS = [10, 30, 50, 100, 200, 500]  # N, at α = 0.9
ALPHAS = [0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 1.0]  # at N = 100
GRID = [  # M, good sensors, N, D
    *[(20, 16, 100, 90), (20, 4, 100, 50), (20, 4, 100, 90), (20, 4, 100, 100)],
    *[(6, 3, 100, 90), (6, 3, 100, 100), (4, 2, 100, 100), (20, 4, 20, 18), (6, 3, 20, 18)],
    *[(6, 1, 100, 100), (3, 1, 100, 100)],
]


def efficiencies(sensors, good, length, rank, runs):
    """Each rule's i(f) of eq. 23. Good sensors have a variance of 1, and the others 100."""
    random = np.random.default_rng([sensors, good, length, rank])
    variances = np.where(np.arange(sensors) < good, 1.0, 100.0)
    basis = np.cos(np.pi / length * np.outer(np.arange(length) + 0.5, np.arange(rank)))
    fused = {rule: [] for rule in RULES}
    for _ in range(runs):
        noise = random.standard_normal((sensors, length)) * np.sqrt(variances)[:, None]
        readings = basis @ random.standard_normal(rank) + noise
        seen = noise @ noise.T / length  # the oracles see the noise without the signal
        weights = {rule: nodes.rgmse(readings, basis, beta).weights for rule, beta in BETAS.items()}
        weights["naive"] = np.ones(sensors)
        weights["blind oracle"] = np.linalg.pinv(seen, hermitian=True).sum(axis=1)
        weights["super oracle"] = 1 / np.diag(seen)
        for rule, f in weights.items():
            fused[rule].append(f**2 @ variances / f.sum() ** 2)
    best = 1 / np.sum(1 / variances)
    spans = {rule: np.maximum(mean_interval(fused[rule]), best) for rule in RULES}
    return {rule: Interval(*best / spans[rule][[0, 2, 1]]) for rule in RULES}


def main(full: bool = False, out: Path = Path("figures"), runs: int = 400):
    """Print the tables and save the figure. --full takes the paper's 1,000 runs."""
    panels = {}
    for name, good in DIVERSITY.items():
        title = f"{name} diversity: {good} good of 20"
        panels[title, "N, at α = 0.9"] = {n: (20, good, n, round(0.9 * n)) for n in LENGTHS}
        panels[title, "α, at N = 100"] = {a: (20, good, 100, round(100 * a)) for a in ALPHAS}
    cells = list({*GRID, *(cell for panel in panels.values() for cell in panel.values())})
    jobs = [(*cell, 1000 if full else runs) for cell in cells]
    found = dict(zip(cells, parallel(efficiencies, jobs), strict=True))

    with figure(out / "blind_weighting", rows=2, columns=2) as grid:
        for axes, ((title, xlabel), panel) in zip(grid, panels.items(), strict=True):
            curves = {rule: [found[cell][rule] for cell in panel.values()] for rule in RULES}
            rows = [[rule, *curve] for rule, curve in curves.items()]
            print_table(f"{title}. Efficiency by {xlabel}", ["rule", *panel], rows)
            scale = "log" if xlabel.startswith("N") else "linear"
            labels = {"title": title, "xlabel": xlabel, "ylabel": "efficiency"}
            draw_curves(axes, list(panel), curves, xscale=scale, ylim=(0, 1.03), **labels)
    rows = [[*cell, *found[cell].values()] for cell in GRID]
    print_table("Efficiency of other arrays", ["M", "good", "N", "D", *RULES], rows)
    print(f"The figure is in {out}")


if __name__ == "__main__":
    typer.run(main)
