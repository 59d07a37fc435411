"""What becomes of estimates as they come: zones, scores, the output file, and the result."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import msgspec
import numpy as np

from nodes.messages import Estimates, Residuals
from nodes.models import find_model
from nodes.record import Fused
from nodes.settings import Anchors, Settings
from simnet.result import Result, Table
from simnet.scoring import Scorer
from simnet.summary import summarise
from simnet.tables import Record, estimates_table, readings_table, table_writer
from simnet.tables.atomic import FilePath
from simnet.tables.record import SAMPLE_SIZE
from simnet.zones import Zone, Zones


class Outcome:
    """Takes the estimates of one record, in as many parts as they come in."""

    def __init__(
        self,
        record: Record,
        truth: Table | None,
        zones: Zones | None,
        write: Callable[[Table], None] | None,
        thin: bool,
    ) -> None:
        self._record, self._truth, self._zones = record, truth, zones
        self._write, self._thin = write, thin
        self._scorer = None if truth is None else Scorer(truth)
        self._tables: list[Table] = []
        self._residuals: list[Table] = []
        self._sensors: dict[str, int] = {}
        self._rows: Counter[str] = Counter()
        self._random = np.random.default_rng(0)

    def add(self, estimates: Estimates) -> None:
        table = estimates_table(estimates) | {"time": self._record.clock.stamps(estimates.time)}
        if self._zones:
            table["zone"] = self._zones.label(estimates)
        if self._scorer:
            self._scorer.add(table)
        if self._write:
            self._write(table)
        self._tables.append(self._sampled(table) if self._thin else table)
        rows = np.bincount(estimates.target).tolist()
        self._rows.update(dict(zip(estimates.targets, rows, strict=False)))
        self._keep(estimates.residuals)

    def result(self, fused: Fused, settings: Settings, anchors: Anchors | None) -> Result:
        """The result, given the nodes' last word."""
        self.add(fused.estimates)
        record = self._record
        counts = msgspec.structs.replace(
            fused.counts, invalid=fused.counts.invalid + record.invalid
        )
        sample = readings_table(record.sample) | {"time": record.clock.stamps(record.sample.time)}
        levels = fused.levels if find_model(settings.model).level_spread else {}
        kept: dict[str, Any] = _joined(self._residuals)
        return Result(
            _joined(self._tables),
            summarise(counts, fused.sensors, self._targets(levels), fused.notes),
            settings=settings,
            clock=record.clock,
            anchors=anchors,
            truth=self._truth,
            readings=sample,
            residuals=Residuals(**kept, sensors=tuple(self._sensors)),
        )

    def _targets(self, levels: dict[str, float]) -> dict[str, dict[str, float]]:
        scores = self._scorer.scores() if self._scorer else {}
        if self._scorer and not scores:
            logging.getLogger(__name__).warning(
                "Nothing was scored: the truth shares no target and time span with the readings."
            )
        targets: dict[str, dict[str, float]] = {}
        for name, rows in sorted((+self._rows).items()):
            level = {"level": levels[name]} if name in levels else {}
            targets[name] = {"rows": rows, **scores.get(name, {}), **level}
        return targets

    def _keep(self, residuals: Residuals) -> None:
        columns = {key: getattr(residuals, key) for key in ("time", "sensor", "residual", "weight")}
        kept = self._sampled(columns)
        codes = [self._sensors.setdefault(name, len(self._sensors)) for name in residuals.sensors]
        self._residuals.append(kept | {"sensor": np.array(codes, np.int32)[kept["sensor"]]})

    def _sampled(self, table: Table) -> Table:
        """At random, because a fixed stride would keep meeting the same sensors and targets."""
        share, size = SAMPLE_SIZE / len(self._record.runs), len(table["time"])
        if share >= 1 or not size:
            return table
        gaps = self._random.geometric(share, math.ceil(1.1 * share * size) + 10)
        rows = np.cumsum(gaps) - gaps[0]
        return {key: column[rows[rows < size]] for key, column in table.items()}


@contextmanager
def open_outcome(
    record: Record,
    truth: Table | None,
    zones: dict[str, Zone] | None,
    output: FilePath | None,
    thin: bool,
) -> Iterator[Outcome]:
    """A fresh outcome, whose output appears when the block succeeds."""
    with nullcontext() if output is None else table_writer(output, record.clock) as write:
        yield Outcome(record, truth, Zones(zones) if zones else None, write, thin)


def _joined(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return {key: np.concatenate([table[key] for table in tables]) for key in tables[0]}
