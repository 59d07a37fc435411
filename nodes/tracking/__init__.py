"""The estimator inside the fusion node. `docs/method.md` explains it."""

from nodes.tracking.smoothing import smooth
from nodes.tracking.tracker import Tracker

__all__ = ["Tracker", "smooth"]
