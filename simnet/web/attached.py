"""Feeds the live page from a node that is attached to a broker."""

from simnet.live.config import Plan
from simnet.live.watchers.watcher import Report, Watcher, parts
from simnet.result import Table
from simnet.web.server import LivePage
from simnet.web.view import View


class PageWatcher(Watcher):
    """Gives each of the node's pipelines a section of the page."""

    def __init__(self, page: LivePage, plans: list[Plan]) -> None:
        self._views = {
            plan.name: page.add(
                View(
                    plan.name, plan.settings, plan.anchors, zones=plan.zones, unit=plan.section.unit
                )
            )
            for plan in plans
        }

    def on_estimates(self, plan: Plan, table: Table) -> None:
        self._views[plan.name].show(table)

    def on_lost(self, plan: Plan, targets: list[str]) -> None:
        self._views[plan.name].forget(targets)

    def on_report(self, report: Report) -> None:
        trouble = "" if report.connected else "The node has lost its broker, and keeps trying."
        for name, view in self._views.items():
            view.report(parts(report.summary)[name], trouble)
