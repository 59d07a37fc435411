"""A finished record through the same nodes, in one process."""

from nodes.record.fuser import Fused, NeedsWholeRecord, RecordFuser, fuse_record

__all__ = ["Fused", "NeedsWholeRecord", "RecordFuser", "fuse_record"]
