"""The posterior Cramér–Rao bound of a moving state, once it has settled.

With linear motion and Gaussian noise, that bound obeys the Kalman filter's Riccati equation. The
motion is alike along all axes, so each eigenvector of the Fisher information has an equation of its
own, whose steady state has a closed form.
"""

import numpy as np

from nodes.messages import Floats
from simnet.sim.scenario import signals, trajectories

Path = tuple[Floats, Floats]
"""n times, and the n × d states at them."""

FITTING_STEPS = 8  # each cuts the error of the fitted density at least threefold
FITTING_POINTS = 2000  # at most, at which a path's bends are sampled
STRAIGHT = 1e-30  # the density that stands for no acceleration at all


def variances(motion: object, path: Path, information: Floats, step: Floats) -> tuple[Floats, str]:
    """The bound along each eigenvector, and its kind, for that information every `step` seconds."""
    match motion:
        case signals.Walk(density=density):
            return random_walk(density, information, step), "posterior"
        case trajectories.Random(density=density):
            return white_acceleration(density, information, step), "posterior"
    rates = information / step
    rate = np.median(rates[np.isfinite(rates)]) if np.isfinite(rates).any() else 1.0
    density = fitted_density(path, float(rate), float(np.median(step)))
    return white_acceleration(density, information, step), "fitted"


def random_walk(density: float, information: Floats, step: Floats) -> Floats:
    """The filtered variance of a state that gains `density` · step of variance between readings."""
    return np.asarray(2 / (1 + np.sqrt(1 + 4 / (density * step * information))) / information)


def white_acceleration(density: float, information: Floats, step: Floats) -> Floats:
    """The filtered variance of position: α / information, with the α of the best α–β filter.

    With λ² = density · step³ · information and s² = 1 − α, s + 1/s = λ/2 + √(4 + λ²/12).
    """
    index = np.sqrt(density * step**3 * information)
    above = index / 2 + index**2 / 12 / (2 + np.sqrt(4 + index**2 / 12))  # s + 1/s − 2
    root = np.sqrt(above * (above + 4))
    return np.asarray(2 * root / (2 + above + root) / information)


def fitted_density(path: Path, rate: float, step: float) -> float:
    """The white acceleration that bends as much as a path does, over a filter's response time τ.

    Second differences over τ have a variance of ⅔ · density · τ³, and with information coming at
    `rate` a second, the best filter responds in τ = (density · rate)^−¼.
    """
    times, states = path
    span = max((times[-1] - times[0]) / 4, step)
    lag, density = span, STRAIGHT
    for _ in range(FITTING_STEPS):
        middles = np.linspace(times[0] + lag, times[-1] - lag, min(len(times), FITTING_POINTS))
        at = middles + np.array([[-lag], [0.0], [lag]])
        bends = [np.diff(np.interp(at, times, axis), n=2, axis=0) for axis in states.T]
        density = max(1.5 * float(np.mean(np.square(bends))) / lag**3, STRAIGHT)
        lag = min(max((density * rate) ** -0.25, step), span)
    return density
