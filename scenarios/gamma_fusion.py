"""Luengo et al., section 5.1: fuse partial estimates of a Gamma rate (Table 2, Figures 1–3)."""

from pathlib import Path

import numpy as np
import typer

import nodes
from simnet.sweeps import draw_curves, figure, mean_interval, parallel, print_table

SHAPE, RATE = 2, 5
PRIORS = {"improper": (0, 0), "narrow": (2500, 500)}  # α₀ and β₀; the narrow one has ε = 0.01
TOTALS = [10**3, 10**4, 10**5, 10**6, 5 * 10**6]
SIZES = [1, 5, 10, 20, 50, 100, 200, 500, 1000, "N"]
RULES = ["ewf", "scmse", "average"]  # with one unknown, ILMSE and LMSE are SCMSE


def errors(prior, total, size, runs):
    """Each rule's error in each run, with `total` readings in partials of `size`."""
    size = total if size == "N" else size
    random = np.random.default_rng([total, size])
    shape = PRIORS[prior][0] + size * SHAPE  # eq. 51 and 52, corrected
    fused = {rule: [] for rule in RULES}
    for _ in range(runs):
        sums = random.gamma(size * SHAPE, 1 / RATE, (total // size, 1))  # all that a partial needs
        means = shape / (PRIORS[prior][1] + sums)
        variances = means[:, :, None] ** 2 / shape
        for rule in RULES:
            fused[rule].append(nodes.combine(means, variances, rule)[0][0])
    return {rule: np.subtract(fused[rule], RATE) for rule in RULES}


def run_count(total, size, full, budget):
    if full:
        return 1000 if total < 10**6 else 100
    # Many partials cost the most and need the fewest runs, since their error is nearly all bias.
    partials = 1 if size == "N" else total // size
    return int(np.clip(budget // partials, 4, 1000))


def main(
    full: bool = False,
    out: Path = Path("figures"),
    largest: int = TOTALS[-1],
    budget: int = 4_000_000,
):
    """Print the tables and save the figures. --full takes the paper's run counts.

    --largest is the largest N, and --budget about how many partial estimates a cell may cost.
    """
    totals = [total for total in TOTALS if total <= largest]
    cells = [(prior, total, size) for prior in PRIORS for total in totals for size in SIZES]
    jobs = [(*cell, run_count(*cell[1:], full, budget)) for cell in cells]
    found = dict(zip(cells, parallel(errors, jobs), strict=True))

    def mse(prior, total, rule):
        return [mean_interval(found[prior, total, size][rule] ** 2) for size in SIZES]

    def bias(prior, total, rule):
        return [found[prior, total, size][rule].mean() for size in SIZES]

    counts = [[n, *(run_count(n, size, full, budget) for size in SIZES)] for n in totals]
    print_table("Runs, by readings a partial", ["N", *SIZES], counts)
    for prior in PRIORS:
        for name, measure in ("MSE", mse), ("Bias", bias):
            rows = [[n, rule, *measure(prior, n, rule)] for n in totals for rule in RULES]
            print_table(
                f"{name}, {prior} prior, by readings a partial", ["N", "rule", *SIZES], rows
            )

    total = min(10**5, totals[-1])
    partials = [1 if size == "N" else total // size for size in SIZES]
    logs = {"xscale": "log", "yscale": "log", "xlabel": "partial estimators", "ylabel": "MSE"}
    with figure(out / "gamma_fusion", columns=3) as (first, second, third):
        for axes, prior, number in (first, "improper", 1), (third, "narrow", 3):
            curves = {rule: mse(prior, total, rule) for rule in RULES}
            title = f"Fig. {number}: {prior} prior, N = {total:,}"
            draw_curves(axes, partials, curves, title=title, **logs)
        for rule in RULES:
            second.hist(RATE + found["improper", total, 50][rule], 25, density=True, alpha=0.6)
        whole = RATE + found["improper", total, "N"]["ewf"]
        second.hist(whole, 25, density=True, histtype="step", color="black", label=" global")
        second.set(title="Fig. 2: 50 readings a partial", xlabel="estimate of β", ylabel="density")
    print(f"Figures are in {out}")


if __name__ == "__main__":
    typer.run(main)
