"""`simnet.locate` and `simnet.fuse`."""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from nodes.errors import InputError
from nodes.messages import Progress
from nodes.models import find_model
from nodes.record import Fused, NeedsWholeRecord, RecordFuser, fuse_record
from nodes.settings import Anchors, Settings
from simnet.files.outcome import Outcome, open_outcome
from simnet.files.plausibility import check_readings
from simnet.known import make_settings, refuse_unknown, validated
from simnet.result import Result, Table
from simnet.tables import Format, Record, read_anchors, read_readings, read_truth
from simnet.tables.atomic import FilePath
from simnet.tables.memory import with_columns
from simnet.tables.sources import Source
from simnet.tables.writing import check_table_output
from simnet.zones import Zone, Zones, read_zones

READING_SHARE = 0.2  # of the progress bar
PLACE_OPTIONS = ("height", "heights", "bounds", "path_loss", "unit", "anchor_unit")


def locate(
    readings: Source,
    anchors: Source,
    model: str = "range",
    online: bool = False,
    *,
    truth: Source | None = None,
    zones: FilePath | Mapping[str, Any] | None = None,
    output: FilePath | None = None,
    thin: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Track targets from ranges or signal strengths.

    Tables are paths, DataFrames or dicts of columns. By default the whole record calibrates the
    sensors and smooths the track; `online` uses only the past, as a live node does. `truth` only
    scores. `output` is a file for the track, and `thin` keeps only a sample of it in memory.
    `options` are fields of `nodes.Settings` and of `simnet.tables.Format`.
    """
    settings, form = _split({"model": model, **options})
    if not find_model(settings.model).spatial:
        raise InputError(f"The model {model!r} has no positions. Use range or rssi, or use fuse.")
    _check_files(output, readings, anchors, truth, zones)
    places = read_anchors(anchors, form)
    rooms = None if zones is None else read_zones(zones)
    if rooms:
        settings = Zones(rooms).confine(settings, places)
    return _Job(settings, form, places, rooms, online, truth, output, thin, progress).run(readings)


def fuse(
    readings: Source,
    online: bool = False,
    *,
    truth: Source | None = None,
    output: FilePath | None = None,
    thin: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Fuse sensors that read one signal. The arguments are those of `locate`.

    `readings` may also be an array, with one row a second and one column a sensor.
    """
    for key in (*PLACE_OPTIONS, "model"):
        if options.get(key) is not None:
            raise InputError(f"{key} describes a localization. Leave it out, or use locate.")
    settings, form = _split({**options, "model": "array"})
    _check_files(output, readings, truth)
    truth = None if truth is None else with_columns(truth, "value")
    job = _Job(settings, form, None, None, online, truth, output, thin, progress)
    return job.run(with_columns(readings))


def _split(options: dict[str, Any]) -> tuple[Settings, Format]:
    refuse_unknown(options, Settings.__struct_fields__ + Format.__struct_fields__)
    form = {key: options.pop(key) for key in Format.__struct_fields__ if key in options}
    return make_settings(options), validated(Format, form)


def _check_files(output: FilePath | None, *inputs: object) -> None:
    if sum(isinstance(source, str) and source == "-" for source in inputs) > 1:
        raise InputError("Only one table can come from standard input. Name files for the others.")
    if output is not None:
        check_table_output(output, *inputs)


@dataclass(frozen=True)
class _Job:
    settings: Settings
    form: Format
    anchors: Anchors | None
    zones: dict[str, Zone] | None
    online: bool
    truth: Source | None
    output: FilePath | None
    thin: bool
    progress: Progress | None

    @property
    def _streams(self) -> bool:
        return self.online and self.thin

    def run(self, readings: Source) -> Result:
        record = read_readings(
            readings,
            self.form,
            sensors=self.anchors.names if self.anchors else None,
            lengths=find_model(self.settings.model).unit == "m",
            on_disk=self._streams,
            progress=self._stage(0, READING_SHARE),
        )
        with closing(record.runs):
            check_readings(record, self.settings, self.anchors, self.form)
            truth = None if self.truth is None else read_truth(self.truth, self.form, record.clock)
            if truth and ("x" in truth) != bool(self.anchors):
                needed = "time,x,y" if self.anchors else "time,value"
                raise InputError(f"This truth is of another kind. It needs the columns {needed}.")
            return self._estimate(record, truth)

    def _estimate(self, record: Record, truth: Table | None) -> Result:
        begin = partial(open_outcome, record, truth, self.zones, self.output, self.thin)
        if self._streams:  # a bad clock shows only at the end, and means starting again
            with suppress(NeedsWholeRecord), begin() as outcome:
                return outcome.result(self._stream(record, outcome), self.settings, self.anchors)
        with begin() as outcome:
            progress = self._stage(READING_SHARE, 1)
            fused = fuse_record(record.readings, self.settings, self.anchors, self.online, progress)
            return outcome.result(fused, self.settings, self.anchors)

    def _stream(self, record: Record, outcome: Outcome) -> Fused:
        """A part at a time, so that memory does not grow with the record."""
        stream, progress = RecordFuser(self.settings, self.anchors), self._stage(READING_SHARE, 1)
        done = 0
        for part in record.parts():
            if (estimates := stream.feed(part)) is not None:
                outcome.add(estimates)
            done += len(part.time)
            progress(done / len(record.runs))
        return stream.finish()

    def _stage(self, start: float, end: float) -> Progress:
        report = self.progress or (lambda share: None)
        return lambda share: report(start + share * (end - start))
