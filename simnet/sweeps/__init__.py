"""Monte Carlo sweeps of scenarios, and the pieces of them that an experiment's own script needs."""

from simnet.sweeps.display import draw_curves, figure, print_table
from simnet.sweeps.intervals import Interval, mean_interval
from simnet.sweeps.report import Sweep
from simnet.sweeps.workers import parallel

__all__ = [
    "Interval",
    "Sweep",
    "draw_curves",
    "figure",
    "mean_interval",
    "parallel",
    "print_table",
]
