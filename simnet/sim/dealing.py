"""How readings are dealt to the partial estimators: by shared subscriptions, or by topic."""

import numpy as np
from numpy.typing import NDArray

from simnet.sim.world import World
from simnet.sim.world.traffic import Traffic


def subscriptions(world: World) -> list[list[str]]:
    """Each estimator's topic filters."""
    count, split, topics = world.estimators.count, world.estimators.split, world.topics
    if split == "sensor":
        return [[topics.readings(s.name) for s in world.sensors[i::count]] for i in range(count)]
    if split != "quality" or count == 1:
        return [[f"$share/all/{topics.readings()}"]] * count
    ranked = sorted(world.sensors, key=lambda sensor: sensor.noise / sensor.gain)
    filters = [topics.readings(sensor.name) for sensor in ranked]
    half = (len(ranked) + 1) // 2
    best, worst = ([f"$share/half/{f}" for f in part] for part in (filters[:half], filters[half:]))
    return [best] * (count - count // 2) + [worst] * (count // 2)


def keys(world: World, traffic: Traffic) -> NDArray[np.int64]:
    """Each message's turn in its shared subscription."""
    if world.estimators.split == "random":
        return world.random("dealing").permutation(len(traffic))
    # By period rather than by arrival, so that the readings of one moment stay together.
    rates, phases = np.array([(sensor.rate, sensor.phase) for sensor in world.sensors]).T
    periods = np.rint(traffic.sent * rates[traffic.sensor] - phases[traffic.sensor])
    return np.asarray(periods // world.batch + traffic.target, np.int64)
