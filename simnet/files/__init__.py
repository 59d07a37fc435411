"""The driver for finished records: tables in, through the nodes, tables out."""

from simnet.files.estimate import fuse, locate

__all__ = ["fuse", "locate"]
