"""The fusion node, and what it keeps of its estimators and targets."""

from nodes.fusion.node import FusionNode

__all__ = ["FusionNode"]
