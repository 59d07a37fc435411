"""Plots, animations and the report, all drawn from a `Result` in one style.

Each `plot_…` function takes a result and an optional Matplotlib `Axes`, and returns the axes.
"""

from simnet.pictures.animation import animate
from simnet.pictures.bounds import BoundMap, bound_map, plot_bound
from simnet.pictures.maps import FloorPlan, plot_track
from simnet.pictures.report import write_report
from simnet.pictures.sensors import plot_residuals, plot_weights
from simnet.pictures.series import plot_coverage, plot_error, plot_series

__all__ = [
    "BoundMap",
    "FloorPlan",
    "animate",
    "bound_map",
    "plot_bound",
    "plot_coverage",
    "plot_error",
    "plot_residuals",
    "plot_series",
    "plot_track",
    "plot_weights",
    "write_report",
]
