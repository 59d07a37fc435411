"""`simnet.run` beside Stone Soup's architecture simulation and a bare SimPy pipeline.

Run `python benchmarks/simulator.py`, with the `bench` extra installed. Times are CPU time
on one core, the best of three. Ours include loading the scenario, making the world and scoring.
"""

from datetime import datetime, timedelta
from functools import partial

import one_core  # noqa: F401  # isort: skip

import numpy as np
import simpy
from measuring import best_time, header, row
from stonesoup.architecture import InformationArchitecture
from stonesoup.architecture.edge import Edge, Edges, FusionQueue
from stonesoup.architecture.node import FusionNode, SensorNode
from stonesoup.base import Property
from stonesoup.mixturereducer.gaussianmixture import CovarianceIntersection
from stonesoup.models.measurement.nonlinear import NonLinearGaussianMeasurement
from stonesoup.models.transition import linear
from stonesoup.predictor.kalman import KalmanPredictor
from stonesoup.sensor.sensor import SimpleSensor
from stonesoup.tracker.base import Tracker
from stonesoup.types.array import StateVectors
from stonesoup.types.groundtruth import GroundTruthPath, GroundTruthState
from stonesoup.types.hypothesis import SingleHypothesis
from stonesoup.types.state import GaussianState
from stonesoup.types.track import Track
from stonesoup.updater.kalman import ExtendedKalmanUpdater

import simnet
from simnet.sim.scenario.loading import load_scenario
from simnet.sim.world import make_world

EPOCHS = 300
ITEMS = 100_000
START = datetime(2020, 1, 1)

# Changes to `tracking`, which has six sensors at 50 Hz. The nodes' wakes are part of the cost.
SINGLE = {
    "every reading a message": {},
    "the same through two estimators": {"estimators.count": 2, "estimators.split": "sensor"},
    "the same at 10 Hz": {"sensors.rate": 10, "duration": 600},
    "300 epochs only": {"duration": 6},
}
BATCHED = {
    "batches of 100": {"sensors.batch": 100, "duration": 2400},
    "the same at 1 kHz": {"sensors.batch": 100, "sensors.rate": 1000},
    "the same at 50 Hz with a tick of 0.5 s": {"sensors.batch": 100, "duration": 1200, "tick": 0.5},
}


class Range(NonLinearGaussianMeasurement):
    place: np.ndarray = Property()
    ndim_meas = 1

    def function(self, state, noise=False, **_):
        offsets = np.asarray(state.state_vector[self.mapping, :], float) - self.place[:, None]
        return StateVectors(np.linalg.norm(offsets, axis=0, keepdims=True))


class Anchor(SimpleSensor):
    model: Range = Property()

    @property
    def measurement_model(self):
        return self.model

    def is_detectable(self, state, measurement_model=None):
        return True

    def is_clutter_detectable(self, state):
        return True


class OneTarget(Tracker):
    """As little as a node can do: there is no association, and no starting or ending of tracks."""

    detector: FusionQueue = Property()
    track: Track = Property()

    @property
    def tracks(self):
        return {self.track}

    def __iter__(self):
        for time, data in self.detector:
            for item in data:
                self.take(time, item)
            yield time, self.tracks

    def __next__(self):
        return next(iter(self))


class Filter(OneTarget):
    """An extended Kalman filter that is told the noise."""

    predictor = KalmanPredictor(
        linear.CombinedLinearGaussianTransitionModel([linear.ConstantVelocity(0.05)] * 2)
    )
    updater = ExtendedKalmanUpdater()

    def take(self, time, detection):
        prediction = self.predictor.predict(self.track.state, timestamp=time)
        self.track.append(self.updater.update(SingleHypothesis(prediction, detection)))


class Merger(OneTarget):
    """Covariance intersection of the filters' tracks."""

    def take(self, time, track):
        if self.track.timestamp == time:
            self.track.append(
                CovarianceIntersection.merge_components(self.track.state, track.state)
            )
        else:
            self.track.append(track.state)


def stone_soup(world):
    """Six sensors, two filters and one fusion node, on the start of a world. Gives the RMSE."""
    times, places = world.scene.times[:EPOCHS], world.scene.states[:EPOCHS, 0]
    stamps = [START + timedelta(seconds=time) for time in times]
    states = [[x, 0, y, 0] for x, y in places]
    truth = GroundTruthPath(list(map(GroundTruthState, states, stamps)))

    def node(kind):
        track = Track([GaussianState(states[0], np.eye(4), START)])
        return FusionNode(tracker=kind(FusionQueue(), track), latency=0)

    filters, fusion = [node(Filter), node(Filter)], node(Merger)
    edges = [Edge((each, fusion), edge_latency=0) for each in filters]
    for i, sensor in enumerate(world.sensors):
        model = Range(4, (0, 2), np.array([[sensor.noise**2]]), sensor.position)
        source = SensorNode(sensor=Anchor(model=model, seed=i), latency=0)
        edges.append(Edge((source, filters[i % 2]), edge_latency=0))
    architecture = InformationArchitecture(Edges(edges), current_time=START)
    fused = []
    for _ in stamps:
        architecture.measure([truth])
        architecture.propagate(time_increment=times[1])
        fused.append(np.ravel(fusion.tracker.track.state_vector)[::2])
    return np.sqrt(((np.array(fused, float) - places) ** 2).sum(axis=1).mean())


def bare_simpy():
    """Each item waits for a timeout and passes through a Store."""
    env = simpy.Environment()
    store = simpy.Store(env)

    def produce():
        for item in range(ITEMS):
            yield env.timeout(1)
            store.put(item)

    def consume():
        while True:
            yield store.get()

    env.process(produce())
    env.process(consume())
    env.run()


def compare(cases, peer, peer_rate):
    for name, overrides in cases.items():
        seconds, result = best_time(partial(simnet.run, "tracking", overrides=overrides))
        rate = result.summary["readings"]["received"] / seconds
        row(name, f"{rate:,.0f}", peer, f"{peer_rate:,.0f}", f"{rate / peer_rate:.1f}×")


def main():
    header("`simnet run tracking`", "Readings/s", "Peer", "Its rate", "Ratio")
    seconds, error = best_time(partial(stone_soup, make_world(load_scenario("tracking"))))
    compare(SINGLE, "Stone Soup", 6 * EPOCHS / seconds)
    compare(BATCHED, "bare SimPy", ITEMS / best_time(bare_simpy)[0])
    print(f"\nStone Soup's RMSE over its {EPOCHS} epochs: {error:.3f} m")


if __name__ == "__main__":
    main()
