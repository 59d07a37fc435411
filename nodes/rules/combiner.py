"""The fusion node's use of a rule other than `refined`, on the partials' own estimates."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nodes.columns import Indices, changes, take
from nodes.errors import InputError
from nodes.messages import Estimates, Floats, Partial, Summaries
from nodes.plugins import is_plugin, load_plugin
from nodes.rules.linear import LINEAR, RULES, Gaussian, combine
from nodes.settings import Anchors, Settings
from nodes.summaries.pooling import period_of


@dataclass(frozen=True, slots=True)
class Share:
    """What a user's rule sees of one partial, for one target and window."""

    node: str
    time: float
    target: str
    mean: Floats
    covariance: Floats
    summaries: Summaries


class Combiner:
    """Where partials have estimates of their own, the rule's result replaces the tracker's.

    A static target's result rests on all its partials so far, and a moving one's on the window's.
    """

    def __init__(self, settings: Settings, anchors: Anchors | None) -> None:
        self.settings, self._static = settings, settings.motion == "static"
        self._dims = 1 if anchors is None else anchors.positions.shape[1]
        if settings.height is not None:
            self._dims = min(self._dims, 2)
        self.sums: dict[str, list[Floats]] = {}
        """By static target: the sums of a linear rule, or the last result of `ci`."""
        self._rules: dict[str, Callable[[list[Share]], Any]] = {}
        self._plugin = load_plugin(settings.rule) if is_plugin(settings.rule) else None
        if settings.rule not in RULES and not callable(self._plugin):
            raise InputError(
                f"{settings.rule!r} is not a fusion rule. "
                f"Use refined, {', '.join(RULES)}, or name a class or function as file.py:Name."
            )

    def apply(self, estimates: Estimates, partials: Sequence[Partial]) -> None:
        """Overwrite the rows of each window and target for which the rule has a result."""
        shares: dict[tuple[float, str], list[tuple[Partial, int]]] = {}
        for partial in sorted(partials, key=lambda partial: partial.node):
            if (own := partial.own) and own.mean.shape[1] == self._dims:
                periods = period_of(own.time, self.settings).tolist()
                for row, (period, code) in enumerate(
                    zip(periods, own.target.tolist(), strict=True)
                ):
                    shares.setdefault((period, own.targets[code]), []).append((partial, row))
        for period, target, rows in self._groups(estimates):
            if result := self._fuse(target, shares.get((period, target), [])):
                dims = self._unknowns(target)
                estimates.mean[rows, :dims], estimates.covariance[rows, :dims, :dims] = result

    def forget(self, targets: Iterable[str]) -> None:
        for target in targets:
            self.sums.pop(target, None)
            self._rules.pop(target, None)

    def _unknowns(self, target: str) -> int:
        return min(self._dims, 2) if target in self.settings.heights else self._dims

    def _own(self, target: str, partial: Partial, row: int) -> Gaussian:
        assert partial.own is not None
        dims = self._unknowns(target)
        return partial.own.mean[row, :dims], partial.own.covariance[row, :dims, :dims]

    def _groups(self, estimates: Estimates) -> Iterable[tuple[float, str, Indices]]:
        period = period_of(estimates.time, self.settings)
        order = np.lexsort((estimates.target, period))
        starts = np.flatnonzero(changes(period[order], estimates.target[order]))
        for rows in np.split(order, starts[1:]):
            yield period[rows[0]], estimates.targets[estimates.target[rows[0]]], rows

    def _fuse(self, target: str, found: list[tuple[Partial, int]]) -> Gaussian | None:
        if self._plugin is not None:
            return (
                self._ask_user(target, [self._share(*entry) for entry in found]) if found else None
            )
        rule, sums = LINEAR.get(self.settings.rule), self.sums.get(target)
        if found:
            x, c = map(np.array, zip(*(self._own(target, *entry) for entry in found), strict=True))
            if rule is None:
                if sums:
                    x, c = np.concatenate([x, sums[0]]), np.concatenate([c, sums[1]])
                sums = [part[None] for part in combine(x, c, "ci")]
            else:
                new = [term.sum(axis=0, keepdims=True) for term in rule.terms(x, c)]
                sums = list(map(np.add, sums, new)) if sums else new
        if sums is None:
            return None
        if self._static:
            self.sums[target] = sums
        mean, covariance = sums if rule is None else rule.result(*sums)
        return mean[0], covariance[0]

    def _share(self, partial: Partial, row: int) -> Share:
        own, rows = partial.own, partial.summaries
        assert own is not None
        target = own.targets[own.target[row]]
        same = period_of(rows.time, self.settings) == period_of(own.time[row], self.settings)
        rows = take(rows, same & (rows.target == rows.targets.index(target)))
        return Share(
            partial.node, float(own.time[row]), target, *self._own(target, partial, row), rows
        )

    def _ask_user(self, target: str, shares: list[Share]) -> Gaussian | None:
        """A class is made once for each target, so that its state is that target's."""
        if target not in self._rules:
            plugin: Any = self._plugin
            self._rules[target] = plugin() if isinstance(plugin, type) else plugin
        result = self._rules[target](shares)
        if result is None:
            return None
        dims = self._unknowns(target)
        try:
            mean, covariance = (np.asarray(part, float) for part in result)
            fused = mean.reshape(dims), covariance.reshape(dims, dims)
        except (TypeError, ValueError):
            fused = np.full(dims, np.nan), np.zeros((dims, dims))
        if not all(np.isfinite(part).all() for part in fused):
            raise InputError(
                f"{self.settings.rule} must return None, or a finite mean of {dims} numbers and "
                f"a {dims}×{dims} covariance."
            )
        return fused
