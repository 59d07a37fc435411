"""The one place where a running node can be observed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from simnet.live.config import MAIN, Plan
from simnet.result import Table


class Rates(NamedTuple):
    """Per second, over the last few seconds."""

    messages: float = 0.0
    readings: float = 0.0
    estimates: float = 0.0


@dataclass(frozen=True)
class Report:
    summary: dict[str, Any]
    """What `--json` would print now: the main pipeline, with the others under `arrays`."""
    rates: Rates
    connected: bool


class Watcher:
    """Is called in the node's own thread, so it must return at once. `plan` names the pipeline."""

    def on_estimates(self, plan: Plan, table: Table) -> None:
        """New rows of the track or the fused series, before `every` thins them."""

    def on_lost(self, plan: Plan, targets: list[str]) -> None:
        """These targets have fallen silent, and are forgotten."""

    def on_report(self, report: Report) -> None:
        """Twice a second."""


def parts(summary: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each pipeline's own summary, by its name."""
    return {MAIN: summary, **summary.get("arrays", {})}
