"""From a scene to readings: the sensor model, walls, noise, faults and rounding."""

import math
from dataclasses import dataclass

import numpy as np

from nodes.errors import InputError
from nodes.messages import Floats, Readings
from nodes.models import SensorModel
from simnet.result import Wall
from simnet.sim.randomness import Streams
from simnet.sim.scenario.faults import Trace
from simnet.sim.scenario.signals import AnySignal
from simnet.sim.scenario.trajectories import AnyTrajectory
from simnet.sim.world.fleet import Sensor
from simnet.walls import sight

MOST_READINGS = 20_000_000  # a run holds them all, at about 250 bytes each
FADED = 1e-9  # the correlation below which persistent noise has forgotten its past


@dataclass(frozen=True)
class Scene:
    """What there is to read: T targets, of which an array has one, at n times."""

    model: SensorModel
    motions: dict[str, AnyTrajectory | AnySignal]
    times: Floats
    states: Floats
    """Positions or values, n × T × d."""
    levels: Floats
    """What each target adds to its readings."""
    walls: tuple[Wall, ...] = ()
    reach: float | None = None


@dataclass(frozen=True)
class Sensed:
    """N readings, and beside each what only the simulator knows."""

    readings: Readings
    made: Floats
    """The true time, whatever the sensor's clock says."""
    variance: Floats
    """Of the noise, with its growth and its rounding."""
    ideal: Floats
    """h at the truth."""
    gradient: Floats
    """Of h at the truth, N × d."""


def check_size(readings: float, most: int = MOST_READINGS) -> None:
    if readings > most:
        raise InputError(
            f"The scenario is too large: a run can hold {MOST_READINGS:,} readings. "
            "Lower the duration, the rate, or the number of sensors or targets."
        )


def sample_times(sensor: Sensor, duration: float) -> Floats:
    """When a sensor reads, to the nanosecond, so that sensors of different rates can coincide."""
    count = max(math.ceil(round(duration * sensor.rate - sensor.phase, 9)), sensor.phase == 0)
    return ((np.arange(count) + sensor.phase) / sensor.rate).round(9)


def sense(sensors: list[Sensor], scene: Scene, duration: float, random: Streams) -> Sensed:
    by_name = {sensor.name: sensor for sensor in sensors}
    parts, total = [], 0
    for sensor in sensors:
        parts.append(_read(sensor, by_name, scene, duration, random))
        check_size(total := total + len(parts[-1][0]))
    if not total:
        raise InputError("No sensor ever reads anything. Check the reach, walls and faults.")
    codes = np.arange(len(sensors), dtype=np.int32).repeat([len(part[0]) for part in parts])
    order = np.argsort(np.concatenate([part[0] for part in parts]), kind="stable")
    made, stamp, target, value, variance, ideal, gradient = (
        np.concatenate(column).take(order, axis=0) for column in zip(*parts, strict=True)
    )
    if not np.isfinite(value).all():
        raise InputError("Some readings are not finite. Check the sensor model and the sizes.")
    names = tuple(scene.motions), tuple(by_name)
    readings = Readings(stamp, target, codes[order], value, *names)
    return Sensed(readings, made, variance, ideal, gradient)


def _read(
    sensor: Sensor, others: dict[str, Sensor], scene: Scene, duration: float, random: Streams
) -> tuple[np.ndarray, ...]:
    """One sensor's share of each column of `Sensed`."""
    time = sample_times(sensor, duration)
    states = scene.states
    if len(time) < len(states):
        states = states[np.searchsorted(scene.times, time)]
    ideal, gradient = scene.model.evaluate(states - sensor.position)
    heard, excess = sight(sensor.position, states, scene.walls, scene.reach)
    sign = scene.model.blocked_sign or 1

    def noise_of(name: str) -> Floats:
        theirs = sample_times(others[name], duration)
        noise = _unit_noise(others[name], (max(len(theirs), 1), ideal.shape[1]), random)
        return noise[np.searchsorted(theirs[1:], time, side="right")]

    trace = Trace(
        time=time,
        stamp=time.copy(),
        clean=sensor.gain * ideal + (sensor.offset + scene.levels) + sign * excess,
        noise=_unit_noise(sensor, ideal.shape, random),
        spread=np.full((len(time), 1), sensor.noise, np.float64),
        heard=heard,
        shown=np.arange(len(time)),
        blocked_sign=sign,
        noise_of=noise_of,
    )
    for fault in sensor.faults:
        if (span := fault.span(time)).start < span.stop:
            fault.apply(trace, span, random(fault.kind, sensor.name, span.start))

    value = trace.clean + trace.spread * trace.noise
    if sensor.resolution:
        value = (np.round(value / sensor.resolution) * sensor.resolution).round(12)
    variance = trace.spread[:, 0] ** 2 + sensor.resolution**2 / 12
    cells = np.flatnonzero(trace.heard)
    row = cells // ideal.shape[1]
    target = (cells - row * ideal.shape[1]).astype(np.int32)
    return (
        time[row],
        trace.stamp[row],
        target,
        value.take(trace.shown, axis=0).take(cells),
        variance[row],
        ideal.take(cells),
        gradient.reshape(-1, states.shape[2]).take(cells, axis=0),
    )


def _unit_noise(sensor: Sensor, shape: tuple[int, ...], random: Streams) -> Floats:
    """Stationary AR(1) noise of unit variance, down the rows."""
    noise = random("noise", sensor.name).standard_normal(shape)
    carried, lag = sensor.persistence, 1
    noise[1:] *= math.sqrt(1 - carried**2)
    while carried > FADED and lag < len(noise):  # each pass doubles how far back a row remembers
        noise[lag:] += carried * noise[:-lag]
        carried, lag = carried**2, lag * 2
    return noise
