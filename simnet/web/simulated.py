"""Feeds the live page from a simulated run."""

import time

from nodes.fusion import FusionNode
from nodes.messages import Estimates
from simnet.result import Wall
from simnet.sim.scenario.schema import Site
from simnet.summary import summarise
from simnet.tables import estimates_table
from simnet.web.server import LivePage
from simnet.web.view import TICK, View


class RunWatcher:
    """The simulator's `watch`. Each pipeline gets a section with its first estimates."""

    def __init__(self, page: LivePage, site: Site) -> None:
        self._page, self._walls = page, [Wall(wall.start, wall.end) for wall in site.walls]
        self._views: dict[str | None, View] = {}
        self._reported: dict[str | None, float] = {}

    def __call__(self, name: str | None, node: FusionNode, estimates: Estimates) -> None:
        if name not in self._views:
            view = View(name or "", node.settings, node.anchors, self._walls)
            self._views[name] = self._page.add(view)
        self._views[name].show(estimates_table(estimates))
        if (now := time.monotonic()) > self._reported.get(name, 0.0) + TICK:
            self._reported[name] = now
            self._views[name].report(summarise(node.counts, node.sensors(), {}, node.notes()))
