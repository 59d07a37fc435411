"""What the live page shows of one pipeline.

The node's thread only hands things over. All other work is done by the server's, once a tick.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from nodes.messages import Estimates, Floats
from nodes.models import find_model
from nodes.settings import Anchors, Settings
from simnet.palette import noise_unit, sensor_colours, target_colours
from simnet.result import Wall
from simnet.scoring import REGION_95, ellipses
from simnet.tables.convert import STATUSES
from simnet.zones import Zone

TICK = 0.2  # seconds between states: smooth enough to follow a walk, and cheap for a phone
MOST_TARGETS = 1000  # those heard last are shown; more would stall a phone's browser
MOST_SERIES = 6  # of an array's targets get a chart each
SERIES_ROWS = 600  # about one a pixel
ROWS_A_TICK = 20  # of a series: a fast one is thinned, so that its chart spans some seconds
RATE_SECONDS = 5.0  # that rates are averaged over
MOST_WAITING = 10_000  # batches, should the server's thread fall behind

_UNHEARD = {"noise_std": None, "weight": 0.0, "status": "silent", "reason": "not heard yet"}


class Target(NamedTuple):
    mean: list[float]
    std: float
    ellipse: list[float]
    status: str
    heard: float


class View:
    """One section of the page.

    `summary` gives the pipeline's summary so far. It is called on the node's own thread, at most
    once a tick.
    """

    def __init__(
        self,
        name: str,
        summary: Callable[[], Mapping[str, Any]],
        settings: Settings,
        anchors: Anchors | None = None,
        walls: Iterable[Wall] = (),
        zones: Mapping[str, Zone] | None = None,
    ) -> None:
        self._name, self._summarise = name, summary
        self._unit = noise_unit(find_model(settings.model).unit)
        self._walls = [(wall.start, wall.end) for wall in walls]
        self._anchors: dict[str, list[float]] = {}
        if anchors:
            self._anchors = dict(zip(anchors.names, anchors.positions[:, :2].tolist(), strict=True))
        self._zones = {name: zone.polygon for name, zone in (zones or {}).items()}
        self._corners = [*self._anchors.values(), *chain(*self._walls, *self._zones.values())]

        # Written by the node's thread.
        self._waiting: deque[Estimates | list[str]] = deque(maxlen=MOST_WAITING)
        self._summary: Mapping[str, Any] = summary()
        self._rows = 0
        # Written by the server's.
        self._targets: dict[str, Target] = {}
        self._series: dict[str, deque[list[float]]] = {}
        self._totals: deque[tuple[float, int, int]] = deque()
        # Raised by the server's, and lowered by the node's.
        self._due = True
        self._note_totals()

    def update(self, estimates: Estimates | None = None, lost: Iterable[str] = ()) -> None:
        """Hand over what is new. Call it often, also when there is nothing. It never blocks."""
        if estimates is not None:
            self._waiting.append(estimates)
            self._rows += len(estimates.time)
        if names := list(lost):
            self._waiting.append(names)
        if self._due:
            self._due = False
            self._summary = self._summarise()

    def digest(self) -> None:
        """Take in what was handed over, keeping only what the page can show."""
        newest: dict[str, tuple[Estimates, int]] = {}
        signals = []
        for _ in range(len(self._waiting)):
            news = self._waiting.popleft()
            if isinstance(news, list):
                for name in news:
                    for kept in (newest, self._targets, self._series):
                        kept.pop(name, None)
                continue
            last_rows = {code: row for row, code in enumerate(news.target.tolist())}
            newest.update((news.targets[code], (news, row)) for code, row in last_rows.items())
            if not self._anchors:
                signals.append(news)
        self._note_targets(newest)
        self._extend_series(signals, newest)
        self._note_totals()
        self._due = True

    def state(self) -> dict[str, Any]:
        """All that the page draws."""
        now, summary = time.monotonic(), self._summary
        reports = summary["sensors"]
        colours = target_colours(self._targets)
        return {
            "name": self._name,
            "unit": self._unit,
            "floor": self._floor() if self._anchors else None,
            "rates": self._rates(now),
            "counts": summary["readings"],
            "notes": summary["notes"],
            "sensors": [
                {"name": name, "colour": colour, "position": self._anchors.get(name)}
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

    def _note_targets(self, newest: Mapping[str, tuple[Estimates, int]]) -> None:
        if not newest:
            return
        kept = list(newest.items())[-MOST_TARGETS:]
        means = np.array([news.mean[row] for _, (news, row) in kept])
        covariances = np.array([news.covariance[row, :2, :2] for _, (news, row) in kept])
        stds = np.sqrt(np.trace(covariances, axis1=1, axis2=2))
        shapes = ellipses(covariances) if self._anchors else np.zeros((len(kept), 3))
        columns, now = (means.tolist(), stds.tolist(), shapes.tolist()), time.monotonic()
        for (name, (news, row)), mean, std, shape in zip(kept, *columns, strict=True):
            self._targets.pop(name, None)  # so that the order is that of being heard
            self._targets[name] = Target(mean, std, shape, STATUSES[news.status[row]], now)
        for name in list(islice(self._targets, max(len(self._targets) - MOST_TARGETS, 0))):
            del self._targets[name]
            self._series.pop(name, None)

    def _extend_series(self, batches: list[Estimates], heard: Iterable[str]) -> None:
        """Rows of time, value, and the 95% band's reach to either side."""
        for name in heard if batches else ():
            if name not in self._targets:
                continue
            if name not in self._series and len(self._series) == MOST_SERIES:
                continue
            rows = np.concatenate([_signal(news, name) for news in batches])
            rows[:, 2] = np.sqrt(REGION_95[1] * np.nan_to_num(rows[:, 2]))
            thinned = rows[:: -math.ceil(len(rows) / ROWS_A_TICK)][::-1]
            self._series.setdefault(name, deque(maxlen=SERIES_ROWS)).extend(thinned.tolist())

    def _note_totals(self) -> None:
        """Only changes are kept, and always two, so that a reading a minute has a rate too."""
        now, totals = time.monotonic(), (self._summary["readings"]["received"], self._rows)
        if not self._totals or self._totals[-1][1:] != totals:
            self._totals.append((now, *totals))
        while len(self._totals) > 2 and self._totals[0][0] < now - RATE_SECONDS:
            self._totals.popleft()

    def _rates(self, now: float) -> dict[str, float]:
        (since, *before), (_, *after) = self._totals[0], self._totals[-1]
        rates = (np.array(after) - before) / max(now - since, TICK)
        return dict(zip(("readings", "estimates"), rates.tolist(), strict=True))

    def _floor(self) -> dict[str, Any]:
        """The map only grows, and only for fixes that are sound, so that it keeps still."""
        sound = [target.mean[:2] for target in self._targets.values() if target.status == "ok"]
        points = np.array(self._corners + sound)
        self._corners = [points.min(axis=0).tolist(), points.max(axis=0).tolist()]
        return {"box": self._corners, "walls": self._walls, "zones": self._zones}


def _signal(estimates: Estimates, target: str) -> Floats:
    """Time, value and variance of one target's rows."""
    code = estimates.targets.index(target) if target in estimates.targets else -1
    columns = estimates.time, estimates.mean[:, 0], estimates.covariance[:, 0, 0]
    return np.column_stack(columns).compress(estimates.target == code, axis=0)
