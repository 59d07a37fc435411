"""The best sensor degrades mid-run while the network loses packets, and the weights follow."""

from pathlib import Path

import numpy as np
import typer

import simnet
from simnet.pictures import plot_error, plot_weights
from simnet.sweeps import figure, mean_interval, parallel, print_table

NOISE = [0.05, 0.1, 0.1, 0.2, 0.2, 0.3]
START, END = 30, 60  # seconds in which the noise of A0 is twenty times its own
LEARNED = {
    "duration": 90,
    "sensors.rate": 10,
    "sensors.noise": NOISE,
    "sensors.faults": [{"sensor": "A0", "kind": "noisy", "start": START, "end": END, "factor": 20}],
    "network.loss": 0.1,
    "network.burst_every": 20,
    "estimators.count": 2,
}
FIXED = LEARNED | {"fusion.noise": {f"A{i}": noise for i, noise in enumerate(NOISE)}}
SPANS = [(10, START), (START, START + 3), (START + 3, END), (END, END + 10), (END + 10, 90)]


def follow(overrides, seed):
    """A0's share of the weight, and the mean squared error, in each span of one run."""
    result = simnet.run("tracking", seed=seed, overrides=overrides)
    track, truth, residuals = result.table, result.truth, result.residuals
    true = {axis: np.interp(track["time"], truth["time"], truth[axis]) for axis in "xy"}
    squares = sum((track[axis] - true[axis]) ** 2 for axis in "xy")
    own = residuals.sensor == residuals.sensors.index("A0")
    figures = []
    for start, end in SPANS:
        weights = residuals.weight * ((start <= residuals.time) & (residuals.time < end))
        rows = (start <= track["time"]) & (track["time"] < end)
        figures.append((weights[own].sum() / weights.sum(), squares[rows].mean()))
    return figures


def main(full: bool = False, out: Path = Path("figures"), runs: int = 40):
    """Print the table and save the figure of one run. --full takes 1,000 runs."""
    rows = []
    for name, overrides in ("learned", LEARNED), ("told the noise at the start", FIXED):
        found = parallel(follow, [(overrides, seed) for seed in range(1000 if full else runs)])
        weights, squares = np.transpose(found)
        rows.append([name, "weight of A0", *map(mean_interval, weights)])
        rows.append([name, "RMSE (m)", *np.sqrt(squares.mean(axis=1))])
    title = f"A0 is twenty times noisier from {START} to {END} s"
    print_table(title, ["weights", "", *(f"{start}–{end} s" for start, end in SPANS)], rows)

    result = simnet.run("tracking", overrides=LEARNED)
    with figure(out / "degrading_sensor", columns=2) as (left, right):
        plot_weights(result, left)
        plot_error(result, right)
    print(f"The figure is in {out}")


if __name__ == "__main__":
    typer.run(main)
