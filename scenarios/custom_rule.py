"""A fusion rule of one's own, beside LMSE and covariance intersection, as packets are lost.

It also runs from the command line, as `--set fusion.rule=scenarios/custom_rule.py:Remember`.
"""

import os
from pathlib import Path

import numpy as np
import typer

import nodes
import simnet

TOP_SPEED = 1.5  # m/s


class Remember:
    """LMSE that counts its last result as one more partial, widened by how far a target can move.

    One is made for each target, and is called with that target's shares of each window. A share
    has the `node`, `time`, `mean`, `covariance` and per-sensor `summaries` of one partial.
    """

    def __init__(self):
        self.time = self.fused = None

    def __call__(self, shares):
        time = max(share.time for share in shares)
        parts = [(share.mean, share.covariance) for share in shares]
        if self.fused is not None:
            mean, covariance = self.fused
            reach = TOP_SPEED * (time - self.time)
            parts.append((mean, covariance + reach**2 * np.eye(len(mean))))
        self.time, self.fused = time, nodes.combine(*zip(*parts, strict=True), rule="lmse")
        return self.fused


def main(full: bool = False, out: Path = Path("figures"), runs: int = 10):
    """Print the table and save the sweep. --full takes 200 runs."""
    result = simnet.sweep(
        "tracking",
        runs=200 if full else runs,
        vary={
            "fusion.rule": ["lmse", "ci", f"{os.path.relpath(__file__)}:Remember", "refined"],
            "network.loss": [0, 0.2, 0.4],
        },
        overrides={
            "duration": 20,
            "tick": 0.1,
            "sensors.rate": 30,
            "sensors.noise": [0.2, 0.2, 0.4, 0.4, 1, 1],
            "estimators.count": 3,
        },
        out=out / "custom_rule",
    )
    result.show()
    print(f"The tables and the figure are in {out / 'custom_rule'}")


if __name__ == "__main__":
    typer.run(main)
