"""The nodes wired together in one process, for a stream or for a finished record."""

from nodes.pipeline.record import Fused, NeedsWholeRecord, Progress, Record, fuse_record
from nodes.pipeline.stream import Pipeline

__all__ = ["Fused", "NeedsWholeRecord", "Pipeline", "Progress", "Record", "fuse_record"]
