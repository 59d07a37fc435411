"""A result to draw, from the files that an earlier command left."""

from pathlib import Path

from msgspec.structs import replace

from nodes.errors import InputError
from simnet.result import Result
from simnet.scoring import scored_columns
from simnet.sim.folder import load_run
from simnet.tables import Format, read_anchors, read_track, read_truth

UNDRAWN = {"z", "std_z", "vx", "vy", "status", "zone"}


def load_result(source: Path, anchors: Path | None, truth: Path | None, form: Format) -> Result:
    """A run's folder, a track or a fused series. Anchors and a truth replace a folder's own."""
    if source.is_dir():
        result = load_run(source)
    else:
        table, clock = read_track(source, replace(form, anchor_unit=None), skip=UNDRAWN)
        result = Result(table, summary={}, clock=clock)
    if anchors:
        result.anchors = read_anchors(anchors, form)
    if truth:
        result.truth = read_truth(truth, form, result.clock)
        if scored_columns(result.truth) != (needed := scored_columns(result.table)):
            raise InputError(
                f"{truth} is no truth for {source}. It needs the columns time,{','.join(needed)}."
            )
    return result
