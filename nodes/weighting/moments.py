"""Q₀ and Q₁ with forgetting, and the RGMSE iteration on them (Lopez and Riba).

They are kept as sums: `outside` is (N − D) · diag Q₀, and each panel's `inside` is D · Q₁.
"""

import math

import numpy as np
from msgspec import Struct

from nodes.jit import kernel, step
from nodes.messages import Floats

MAX_PANELS = 16  # sets of sensors whose Q₁ is kept whole
_MAX_STEPS = 100_000  # as published, the collapse onto one sensor can be this slow
_TOLERANCE = 1e-11  # of a variance's relative change in a step
_FINEST = 1e-20  # of the largest variance: none falls below this, so none reaches zero


class Panel(Struct):
    """Columns that the same sensors share in the same proportions, so that one R serves all."""

    jacobian: Floats
    """H, M × d: a column of ones for a complete array. An absent sensor's row is zero."""
    inside: Floats
    """M × M."""
    columns: float
    """D."""


class Moments(Struct):
    """All that RGMSE needs to know of M sensors."""

    outside: Floats
    """M: the energy outside the basis, and the residuals of panels that had to make room."""
    spare: Floats
    """M: the degrees of freedom of `outside`."""
    count: Floats
    """M: N, for each sensor."""
    panels: dict[str, Panel] = {}

    @classmethod
    def empty(cls, sensors: int) -> "Moments":
        return cls(np.zeros(sensors), np.zeros(sensors), np.zeros(sensors))

    def widen(self, extra: int) -> None:
        """Make room for more sensors."""
        sums = self.outside, self.spare, self.count
        self.outside, self.spare, self.count = (np.pad(column, (0, extra)) for column in sums)
        for panel in self.panels.values():
            panel.jacobian = np.pad(panel.jacobian, ((0, extra), (0, 0)))
            panel.inside = np.pad(panel.inside, (0, extra))

    def fade(self, keep: float) -> None:
        for sums in (self.outside, self.spare, self.count):
            sums *= keep
        for panel in self.panels.values():
            panel.inside *= keep
            panel.columns *= keep

    def add_outside(self, energy: Floats, spare: Floats | float) -> None:
        self.outside += energy
        self.spare += spare
        self.count += spare

    def add_inside(self, key: str, jacobian: Floats, coefficients: Floats) -> None:
        """Add M × D orthonormal coefficients. Subtract any common level first, to keep digits."""
        panel = Panel(jacobian, coefficients @ coefficients.T, float(coefficients.shape[1]))
        self.count += panel.columns * jacobian.any(axis=1)
        if earlier := self.panels.pop(key, None):
            panel.inside += earlier.inside
            panel.columns += earlier.columns
        self.panels[key] = panel

    def trim(self, variances: Floats) -> None:
        """Apply R for good to the panels that have gone longest unused."""
        while len(self.panels) > MAX_PANELS:
            oldest = Moments.empty(len(variances))
            oldest.panels[""] = self.panels.pop(next(iter(self.panels)))
            energy, freedom = oldest.residuals(variances)
            self.outside += energy
            self.spare += freedom

    def residuals(self, variances: Floats) -> tuple[Floats, Floats]:
        """Each sensor's energy after fusion with these variances, and its degrees of freedom."""
        return self._run(variances.copy(), 0.0, 0.0, 0)

    def solve(self, start: Floats, beta: float = 0.0, pseudo: float = 0.0) -> Floats:
        """The variances at which the iteration comes to rest: corrected if there are `pseudo`."""
        variances = start.copy()
        self._run(variances, float(beta), pseudo, _MAX_STEPS)
        return variances

    def _run(
        self, variances: Floats, beta: float, pseudo: float, steps: int
    ) -> tuple[Floats, Floats]:
        size, panels = len(variances), list(self.panels.values())
        dims = panels[0].jacobian.shape[1] if panels else 1
        jacobian = np.array([panel.jacobian.T for panel in panels]).reshape(-1, dims, size)
        inside = np.array([panel.inside for panel in panels]).reshape(-1, size, size)
        columns = np.array([panel.columns for panel in panels])
        sums, fitted = np.array([self.outside, self.spare, self.count]), np.empty((2, size))
        room = np.empty((3, dims, size))
        _iterate(sums, jacobian, inside, columns, variances, beta, pseudo, steps, fitted, room)
        return fitted[0], fitted[1]


@kernel
def _iterate(
    sums: Floats,
    jacobian: Floats,
    inside: Floats,
    columns: Floats,
    variances: Floats,
    beta: float,
    pseudo: float,
    steps: int,
    fitted: Floats,
    room: Floats,
) -> None:
    """Algorithm 1, with W⁻¹ = diag(variances). `fitted` gets N · A and its degrees of freedom."""
    energy, freedom = fitted[0], fitted[1]
    for taken in range(steps + 1):
        for i in range(len(variances)):
            energy[i], freedom[i] = sums[0, i], sums[1, i]
        for k in range(len(columns)):
            _orthonormalise(jacobian[k], variances, room[0], room[1])
            _add_residuals(inside[k], columns[k], jacobian[k], energy, freedom, room)
        if (
            taken == steps
            or _reweigh(energy, freedom, sums[2], beta, pseudo, variances) < _TOLERANCE
        ):
            return


@step
def _orthonormalise(jacobian: Floats, variances: Floats, u: Floats, wu: Floats) -> None:
    """U spans H, with UᵀWU = I. Then R = I − H(HᵀWH)⁻¹HᵀW is I − U(WU)ᵀ, whatever H's rank."""
    dims, size = jacobian.shape
    for a in range(dims):
        before = after = 0.0
        for i in range(size):
            u[a, i] = jacobian[a, i]
            before += u[a, i] ** 2 / variances[i]
        for b in range(a):
            overlap = _dot(u[a], wu[b])
            for i in range(size):
                u[a, i] -= overlap * u[b, i]
        for i in range(size):
            after += u[a, i] ** 2 / variances[i]
        scale = 1.0 / math.sqrt(after) if after > 1e-20 * before else 0.0
        for i in range(size):
            u[a, i] *= scale
            wu[a, i] = u[a, i] / variances[i]


@step
def _add_residuals(
    inside: Floats, columns: float, jacobian: Floats, energy: Floats, freedom: Floats, room: Floats
) -> None:
    """Add diag(R · inside · Rᵀ) to the energy, and D · diag(R) to its degrees of freedom."""
    u, wu, pulled = room[0], room[1], room[2]
    dims, size = u.shape
    for i in range(size):
        energy[i] += inside[i, i]
        freedom[i] += columns if _dot(jacobian[:, i], jacobian[:, i]) > 0.0 else 0.0
        for a in range(dims):
            pulled[a, i] = _dot(inside[i], wu[a])
            energy[i] -= 2.0 * u[a, i] * pulled[a, i]
            freedom[i] -= columns * u[a, i] * wu[a, i]
    for a in range(dims):
        for b in range(dims):
            fused = _dot(wu[a], pulled[b])
            for i in range(size):
                energy[i] += u[a, i] * fused * u[b, i]


@step
def _reweigh(
    energy: Floats, freedom: Floats, count: Floats, beta: float, pseudo: float, variances: Floats
) -> float:
    """One update of the variances, and its largest relative change.

    As published it is β/N + A, and a sensor that gains weight shrinks its own residual without end.
    Corrected, a residual counts only for the freedom that the fit left it, as in restricted maximum
    likelihood, and β gives way to `pseudo` readings at the level of the two best sensors.
    """
    best = second = math.inf
    worst = change = 0.0
    for i in range(len(variances)):
        if count[i] > 0.0:
            best, second = min(best, variances[i]), min(second, max(best, variances[i]))
            worst = max(worst, variances[i])
    level = best if second == math.inf else (best + second) / 2
    for i in range(len(variances)):
        if count[i] > 0.0:
            if pseudo:
                new = (energy[i] + pseudo * level) / (freedom[i] + pseudo)
            else:
                new = (energy[i] + beta) / count[i]
            new = max(new, _FINEST * worst, 1e-150)
            change = max(change, abs(new - variances[i]) / (new + 1e-4 * level))
            variances[i] = new
    return change


@step
def _dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
