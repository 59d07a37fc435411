"""What the live page shows of one pipeline.

The node's thread only hands things over. All other work is done by the server's, once a tick.
"""

import math
import time
from collections import deque
from collections.abc import Iterable, Mapping
from itertools import chain, groupby, islice
from typing import Any, NamedTuple

import numpy as np

from nodes.messages import Counts
from nodes.models import find_model
from nodes.settings import Anchors, Settings
from simnet.palette import noise_unit, sensor_colours, short_names, target_colours
from simnet.result import Table, Wall
from simnet.scoring import REGION_95, regions
from simnet.summary import summarise
from simnet.zones import Zone

TICK = 0.2  # seconds between states: smooth enough to follow a walk, and cheap for a phone
MOST_TARGETS = 1000  # those heard last are shown; more would stall a phone's browser
MOST_SERIES = 6  # of an array's targets get a chart each
SERIES_ROWS = 600  # about one a pixel
ROWS_A_TICK = 20  # of a series: a fast one is thinned, so that its chart spans some seconds
RATE_SECONDS = 5.0  # that rates are averaged over
FRAME_SECONDS = 60.0  # that the map stays wide enough for a target that has strayed
MOST_WAITING = 10_000  # batches, should the server's thread fall behind

_UNHEARD = {"noise_std": None, "weight": 0.0, "status": "silent", "reason": "not heard yet"}


class Target(NamedTuple):
    mean: list[float]
    std: float
    ellipse: list[float]
    status: str
    zone: str
    heard: float


class View:
    """One section of the page. The node calls `show`, `forget` and `report`, which never block."""

    def __init__(
        self,
        name: str,
        settings: Settings,
        anchors: Anchors | None = None,
        walls: Iterable[Wall] = (),
        zones: Mapping[str, Zone] | None = None,
        unit: str | None = None,
    ) -> None:
        self._name = name or ("Localization" if anchors else "Array")
        self._unit = noise_unit(find_model(settings.model).unit or unit or "")
        self._walls = [(wall.start, wall.end) for wall in walls]
        self._zones = {name: zone.polygon for name, zone in (zones or {}).items()}
        self._anchors: dict[str, list[float]] = {}
        if anchors:
            self._anchors = dict(zip(anchors.names, anchors.positions[:, :2].tolist(), strict=True))
        self._labels = short_names(self._anchors)
        self._corners = [*self._anchors.values(), *chain(*self._walls, *self._zones.values())]

        # Written by the node's thread.
        self._waiting: deque[Table | list[str]] = deque(maxlen=MOST_WAITING)
        self._report: tuple[Mapping[str, Any], str] = summarise(Counts(), {}, {}), ""
        self._rows = 0
        self._totals: list[tuple[float, int, int]] = []
        # Written by the server's.
        self._targets: dict[str, Target] = {}
        self._series: dict[str, deque[list[float]]] = {}
        self._boxes: deque[list[list[float]]] = deque(maxlen=round(FRAME_SECONDS / TICK))

    def show(self, table: Table) -> None:
        """New rows of the track or the fused series."""
        self._waiting.append(table)
        self._rows += len(table["time"])

    def forget(self, targets: Iterable[str]) -> None:
        self._waiting.append(list(targets))

    def report(self, summary: Mapping[str, Any], trouble: str = "") -> None:
        """The pipeline's summary so far, and anything that keeps it from working."""
        self._report = summary, trouble
        now, totals = time.monotonic(), (summary["readings"]["received"], self._rows)
        # Only changes are kept, and always two, so that a reading a minute has a rate too.
        if not self._totals or self._totals[-1][1:] != totals:
            recent = [entry for entry in self._totals if entry[0] > now - RATE_SECONDS]
            self._totals = [*(recent or self._totals[-1:]), (now, *totals)]

    def digest(self) -> None:
        """Take in what was handed over, keeping only what the page can show."""
        waiting = [self._waiting.popleft() for _ in range(len(self._waiting))]
        for kind, group in groupby(waiting, type):
            news: list[Any] = list(group)
            if kind is list:
                self._drop(chain(*news))
            else:
                self._take({key: np.concatenate([part[key] for part in news]) for key in news[0]})

    def state(self) -> dict[str, Any]:
        """All that the page draws."""
        now, (summary, trouble) = time.monotonic(), self._report
        reports = summary["sensors"]
        colours = target_colours(self._targets)
        return {
            "name": self._name,
            "trouble": trouble,
            "unit": self._unit,
            "floor": self._floor() if self._anchors else None,
            "rates": self._rates(now),
            "counts": summary["readings"],
            "notes": summary["notes"],
            "sensors": [
                {"name": name, "colour": colour, "position": self._anchors.get(name)}
                | {"label": self._labels.get(name)}
                | reports.get(name, _UNHEARD)
                for name, colour in sensor_colours([*self._anchors, *reports]).items()
            ],
            "targets": [
                {"name": name, "colour": colour, "age": now - self._targets[name].heard}
                | self._targets[name]._asdict()
                for name, colour in colours.items()
            ],
            "crowded": len(self._targets) == MOST_TARGETS,
            "series": [
                {"name": name, "colour": colour, "rows": list(self._series[name])}
                for name, colour in colours.items()
                if name in self._series
            ],
        }

    def _take(self, table: Table) -> None:
        last_rows = {name: row for row, name in enumerate(table["target"].tolist())}
        rows = np.array(sorted(last_rows.values())[-MOST_TARGETS:], np.intp)
        own = {key: column[rows] for key, column in table.items()}
        fields = (
            np.column_stack([own[key] for key in ("value", "x", "y", "z") if key in own]),
            np.hypot(own["std_x"], own["std_y"]) if self._anchors else own["std"],
            regions(table, rows),
            own["status"],
            own.get("zone", np.full(len(rows), "")),
            np.full(len(rows), time.monotonic()),
        )
        for name, *values in zip(own["target"], *(f.tolist() for f in fields), strict=True):
            self._targets.pop(name, None)  # so that the order is that of being heard
            self._targets[name] = Target(*values)
            if not self._anchors and (name in self._series or len(self._series) < MOST_SERIES):
                self._extend_series(name, table)
        self._drop(list(islice(self._targets, max(len(self._targets) - MOST_TARGETS, 0))))

    def _extend_series(self, target: str, table: Table) -> None:
        """Rows of time, value, and the 95% band's reach to either side."""
        rows = np.flatnonzero(table["target"] == target)
        rows = rows[:: -math.ceil(len(rows) / ROWS_A_TICK)][::-1]
        reach = math.sqrt(REGION_95[1]) * np.nan_to_num(table["std"][rows])
        series = self._series.setdefault(target, deque(maxlen=SERIES_ROWS))
        if series and series[-1][0] > table["time"][rows[-1]]:  # a replay has started over
            series.clear()
        series.extend(np.column_stack([table["time"][rows], table["value"][rows], reach]).tolist())

    def _drop(self, targets: Iterable[str]) -> None:
        for name in targets:
            self._targets.pop(name, None)
            self._series.pop(name, None)

    def _rates(self, now: float) -> dict[str, float]:
        """A second. They fall away once the totals stop changing."""
        totals = self._totals or [(now, 0, 0)]
        recent = [entry for entry in totals[:-2] if entry[0] > now - RATE_SECONDS] + totals[-2:]
        (since, *before), (last, *after) = recent[0], recent[-1]
        until = last if now - last < last - since else now
        rates = (np.array(after) - before) / max(until - since, TICK)
        return dict(zip(("readings", "estimates"), rates.tolist(), strict=True))

    def _floor(self) -> dict[str, Any]:
        """The map holds the site and all recent sound fixes, so that it seldom changes."""
        sound = [target.mean[:2] for target in self._targets.values() if target.status == "ok"]
        self._boxes.append(_box(self._corners + sound))
        return {"box": _box([*chain(*self._boxes)]), "walls": self._walls, "zones": self._zones}


def _box(points: list[Any]) -> list[list[float]]:
    return [np.min(points, axis=0).tolist(), np.max(points, axis=0).tolist()]
