"""The truth, and what the sensors read of it. It follows from the seed, and knows no network."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from nodes.errors import InputError
from nodes.messages import DEFAULT_TARGET, Floats, Readings
from nodes.models import find_model
from nodes.settings import Anchors, Settings
from simnet.result import FaultSpan, Table, Wall
from simnet.sim.randomness import Streams, random_stream
from simnet.sim.scenario.schema import FUSION, Estimators, Scenario, Sensors
from simnet.sim.scenario.signals import AnySignal
from simnet.sim.scenario.trajectories import AnyTrajectory
from simnet.sim.world.fleet import Sensor, anchor_sensors, array_sensors, check_known
from simnet.sim.world.sensing import MOST_READINGS, Scene, Sensed, check_size, sample_times, sense
from simnet.topics import Topics
from simnet.zones import Zones

PATH_POINTS = 500  # enough to follow a path between the readings of slow sensors


@dataclass(frozen=True)
class World:
    """What one pipeline faces: the targets among the anchors, or one array's signal."""

    name: str | None
    """The array's, or None for the anchors."""
    topics: Topics
    settings: Settings
    """All that the nodes are told, besides the anchors."""
    estimators: Estimators
    sensors: list[Sensor]
    batch: int
    duration: float
    scene: Scene
    sensed: Sensed
    random: Streams

    @property
    def readings(self) -> Readings:
        """In the order in which they were made, with the times that the sensors stamped."""
        return self.sensed.readings

    @cached_property
    def anchors(self) -> Anchors | None:
        return _anchors(self.sensors) if self.name is None else None

    @cached_property
    def truth(self) -> Table:
        count, targets, dims = self.scene.states.shape
        columns = self.scene.states.reshape(-1, dims).T
        return {
            "time": self.scene.times.repeat(targets),
            **dict(zip(["value"] if dims == 1 else "xyz", columns, strict=False)),
            "target": np.tile(np.array(self.readings.targets, dtype=object), count),
        }

    @property
    def faults(self) -> tuple[FaultSpan, ...]:
        return tuple(
            FaultSpan(sensor.name, fault.kind, fault.start, min(fault.end, self.duration))
            for sensor in self.sensors
            for fault in sensor.faults
            if fault.start < self.duration
        )


def make_worlds(scenario: Scenario) -> list[World]:
    """The anchors' world if there are targets, and then each array's."""
    names: list[str | None] = [None] * bool(scenario.targets)
    worlds = [make_world(scenario, name) for name in [*names, *scenario.arrays]]
    clients = [name for each in worlds for name in (*each.readings.sensors, *each.estimators.names)]
    for pattern in scenario.network.links:
        check_known(pattern, [*clients, FUSION], "network.links", "sensor or node")
    return worlds


def make_world(scenario: Scenario, array: str | None = None) -> World:
    """The world of the array that is named, or else the scenario's first."""
    first = None if scenario.targets else next(iter(scenario.arrays))
    name = first if array is None else array
    random = partial(random_stream, scenario.seed, name or "")
    own = scenario if name is None else scenario.arrays[name]
    spec: Sensors = scenario.sensors if name is None else scenario.arrays[name]
    if name is None:
        sensors, scene = _site(scenario, random)
    else:
        sensors, scene = _array(scenario, name, random)
    settings = own.fusion
    if name is None and scenario.zones:
        settings = Zones(scenario.zones).confine(settings, _anchors(sensors))
    _check_told(own.fusion, sensors, scene, "fusion" if name is None else f"arrays.{name}.fusion")
    return World(
        name,
        Topics() if name == first else Topics().array(name or ""),
        settings,
        own.estimators,
        sensors,
        spec.batch,
        scenario.duration,
        scene,
        sense(sensors, scene, scenario.duration, random),
        random,
    )


def _check_told(settings: Settings, sensors: list[Sensor], scene: Scene, key: str) -> None:
    """The nodes would wait for ever for a misspelt name, since any may turn up later."""
    names = [sensor.name for sensor in sensors]
    for field in ("noise", "offsets", "gains"):
        told = getattr(settings, field)
        for name in told if isinstance(told, dict) else ():
            check_known(name, names, f"{key}.{field}", exact=True)
    if settings.reference is not None:
        check_known(settings.reference, names, f"{key}.reference", exact=True)
    for name in settings.heights:
        check_known(name, list(scene.motions), f"{key}.heights", "target", exact=True)
    if settings.path_loss and settings.model != "rssi":
        raise InputError(f"{key}.path_loss describes RSSI. Set the model to rssi, or leave it out.")


def _anchors(sensors: list[Sensor]) -> Anchors:
    return Anchors(tuple(s.name for s in sensors), np.array([s.position for s in sensors]))


def _array(scenario: Scenario, name: str, random: Streams) -> tuple[list[Sensor], Scene]:
    spec, model = scenario.arrays[name], find_model("array")
    sensors = array_sensors(spec, model, f"arrays.{name}")
    times = _timeline(sensors, scenario.duration, 1, MOST_READINGS)
    values = spec.signal.at(times, random("signal"))
    motions: dict[str, AnyTrajectory | AnySignal] = {DEFAULT_TARGET: spec.signal}
    return sensors, Scene(model, motions, times, values[:, None, None], np.zeros(1))


def _site(scenario: Scenario, random: Streams) -> tuple[list[Sensor], Scene]:
    model = find_model(scenario.sensors.model)
    if not model.spatial:
        raise InputError("sensors.model must locate targets. Describe an array in [arrays.NAME].")
    sensors = anchor_sensors(scenario.sensors, model)
    count = sum(target.count for target in scenario.targets.values())
    # With a reach, most links carry nothing, and `sense` counts those that do.
    most = MOST_READINGS * (1 if scenario.site.reach is None else 50)
    times = _timeline(sensors, scenario.duration, count, most)
    if len(times) < PATH_POINTS and count * PATH_POINTS < MOST_READINGS / 10:
        times = np.union1d(times, np.linspace(0, scenario.duration, PATH_POINTS + 1).round(9))

    targets = {
        f"{name}-{i}" if target.count > 1 else name: target
        for name, target in scenario.targets.items()
        for i in range(target.count)
    }
    if len(targets) < count or "" in targets:
        raise InputError("targets: each needs a name of its own, also when `count` numbers them.")
    positions = _anchors(sensors).positions
    area = np.array([positions.min(axis=0), positions.max(axis=0)])
    paths = [_path(name, each, times, random("path", name), area) for name, each in targets.items()]
    levels = np.array([target.level for target in targets.values()])
    walls = tuple(Wall(wall.start, wall.end, wall.excess) for wall in scenario.site.walls)
    states = np.stack(paths, axis=1)
    return sensors, Scene(model, dict(targets), times, states, levels, walls, scenario.site.reach)


def _timeline(sensors: list[Sensor], duration: float, targets: int, most: int) -> Floats:
    """Every time at which a sensor reads."""
    check_size(sum(max(sensor.rate * duration, 1) for sensor in sensors) * targets, most)
    schedules = {(sensor.rate, sensor.phase): sensor for sensor in sensors}.values()
    check_size(sum(max(sensor.rate * duration, 1) for sensor in schedules) * targets)
    return np.unique(np.concatenate([sample_times(sensor, duration) for sensor in schedules]))


def _path(
    name: str, target: AnyTrajectory, times: Floats, rng: np.random.Generator, area: Floats
) -> Floats:
    path = target.at(times, rng, area if target.height is None else area[:, :2])
    if target.height is not None:
        path = np.column_stack([path[:, :2], np.full(len(times), target.height)])
    if path.shape[1] < area.shape[1]:
        raise InputError(f"targets.{name}: the anchors have a z. Give the target a height.")
    if path.shape[1] > area.shape[1]:
        raise InputError(f"targets.{name} has a z, and the anchors have none. Give them one.")
    return path
