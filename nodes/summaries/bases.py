"""Temporal bases: each sensor's N readings in a window become D rows and the energy left over.

Windows are the multiples of `window` on the sensors' clock, so that all estimators agree on them.
"""

import numpy as np

from nodes.columns import Indices, arrange, changes, take
from nodes.messages import Floats, Readings, Summaries
from nodes.settings import Settings

# Seconds. A time that rounding left a hair short of an edge, as 0.3 is of 3 × 0.1, is on it.
_SLACK = 1e-6
# Gauss nodes are rounded to this share of a window, so that like sensors share their epochs.
_NODE_GRID = 2.0**-40
# Times within this share of a window count as one, since a fit cannot tell them apart.
_INSTANT = 1e-4


def window_of(time: Floats, window: float) -> Floats:
    """The number of each time's window."""
    return np.floor((time + _SLACK) / window)


def window_start(time: float, window: float, later: int = 0) -> float:
    """The edge at which the window of `time`, or a `later` one, begins."""
    return float(np.floor((time + _SLACK) / window) + later) * window - _SLACK


def unsummarised(rows: Readings | Summaries) -> Summaries:
    """A row for each reading."""
    size = len(rows.time)
    zeros = np.zeros(size)
    columns = (rows.time, rows.target, rows.sensor, rows.value, np.ones(size), zeros, zeros)
    return Summaries(*columns, rows.targets, rows.sensors)


def summarise(readings: Readings, settings: Settings) -> Summaries:
    """Project ordered readings, which fill whole windows, on the basis."""
    if settings.coefficients is None or not len(readings.time):
        return unsummarised(readings)
    window = window_of(readings.time, settings.window)
    order = np.lexsort((readings.sensor, readings.target, window))
    readings, window = take(readings, order), window[order]
    phase = np.clip((readings.time + _SLACK) / settings.window - window, 0.0, 1.0)
    series = changes(window, readings.target, readings.sensor)
    if settings.basis == "bins" or settings.coefficients == 1:
        bin_number = np.minimum(np.floor(phase * settings.coefficients), settings.coefficients - 1)
        return arrange(_bins(readings, np.flatnonzero(series | changes(bin_number))))
    return arrange(_gauss_rows(readings, np.flatnonzero(series), window, settings))


def _bins(readings: Readings, starts: Indices) -> Summaries:
    """The mean time, mean value, count and scatter of each run of readings."""
    sizes = np.diff(starts, append=len(readings.time))

    def centre(column: Floats) -> tuple[Floats, Floats]:
        shifted = column - column[starts].repeat(sizes)  # or a high level would cost digits
        mean = np.add.reduceat(shifted, starts) / sizes
        return column[starts] + mean, shifted - mean.repeat(sizes)

    (time, _), (value, deviation) = centre(readings.time), centre(readings.value)
    count, scatter = sizes.astype(float), np.add.reduceat(deviation**2, starts)
    labels = readings.target[starts], readings.sensor[starts]
    return Summaries(
        time, *labels, value, count, scatter, count - 1, readings.targets, readings.sensors
    )


def _gauss_rows(
    readings: Readings, starts: Indices, window: Floats, settings: Settings
) -> Summaries:
    """Each series' fit, as its values at the Gauss nodes of its sample times.

    Cosines are polynomials in u = cos(πt/T), so one routine serves both bases.
    """
    sizes = np.diff(starts, append=len(readings.time))
    instant = np.round((readings.time / settings.window - window) / _INSTANT)
    distinct = np.add.reduceat(changes(window, readings.target, readings.sensor, instant), starts)
    degrees = np.minimum(distinct, settings.coefficients or 1)
    cosine, parts = settings.basis == "cosine", []
    for size, degree in set(zip(sizes.tolist(), degrees.tolist(), strict=True)):
        first = starts[(sizes == size) & (degrees == degree)]
        rows = first[:, None] + np.arange(size)
        times, origin = readings.time[rows], window[first, None] * settings.window
        phase = np.clip((times - origin) / settings.window, 0.0, 1.0)
        abscissae = -np.cos(np.pi * phase) if cosine else phase
        nodes, values, counts, scatter = gauss_fit(abscissae, readings.value[rows], degree)
        phase = np.arccos(-np.clip(nodes, -1.0, 1.0)) / np.pi if cosine else nodes
        time = origin + np.round(phase / _NODE_GRID) * _NODE_GRID * settings.window
        time = times if degree == size else np.clip(time, times[:, :1], times[:, -1:])
        share = counts / size
        columns = (time, values, counts, scatter[:, None] * share, (size - degree) * share)
        parts.append((first.repeat(degree), *(column.ravel() for column in columns)))
    source, time, *rest = map(np.concatenate, zip(*parts, strict=True))
    value, count, scatter, spare = rest
    labels = readings.target[source], readings.sensor[source]
    return Summaries(
        time, *labels, value, count, scatter, spare, readings.targets, readings.sensors
    )


def gauss_fit(u: Floats, y: Floats, degree: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Fit D = `degree` polynomial coefficients to each of K series y(u), both K×N.

    Returns the D Gauss nodes of the points u, the fit's values there and the Gauss weights, all
    K×D, and the K residual energies. Gauss quadrature is exact for a product of two fits, so
    √weight · value is an orthonormal set of coefficients (Golub and Welsch).
    """
    size, level = u.shape[1], y[:, :1]
    basis = np.empty((len(u), degree, size))
    basis[:, 0] = size**-0.5
    for k in range(1, degree):
        vector = (u * basis[:, k - 1])[:, None]
        for _ in range(2):  # twice, to stay orthogonal at a high degree
            vector = vector - vector @ basis[:, :k].mT @ basis[:, :k]
        basis[:, k] = (vector / np.maximum(np.linalg.norm(vector, axis=2, keepdims=True), 1e-300))[
            :, 0
        ]
    nodes, rotation = np.linalg.eigh((basis * u[:, None]) @ basis.mT)
    coefficients = (y - level)[:, None] @ basis.mT
    residual = y - level - (coefficients @ basis)[:, 0]
    root = rotation[:, 0] * size**0.5
    root = np.where(root == 0, 1e-150, root)  # times too close to tell apart leave an empty row
    values = level + (coefficients @ rotation)[:, 0] / root
    return nodes, values, root**2, np.sum(residual**2, axis=1)
