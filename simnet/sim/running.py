"""Running a scenario: its worlds, on one virtual broker, to a `Result`."""

from collections.abc import Callable, Mapping
from typing import Any

import simpy
import simpy.rt

from nodes.messages import Progress
from simnet.result import Result
from simnet.sim.deployment import Deployment, Process, Watcher
from simnet.sim.judging.outcome import outcome
from simnet.sim.network.broker import Broker
from simnet.sim.scenario.loading import Source, load_scenario
from simnet.sim.scenario.schema import Scenario
from simnet.sim.world import make_worlds

GRACE = 600.0  # seconds past the end, and any lateness, for which senders go on trying
PROGRESS_STEPS = 100


def run(
    scenario: Source = "site",
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    *,
    progress: Progress | None = None,
) -> Result:
    """Simulate a bundled scenario, a TOML file, or a dict of the same tables.

    `overrides` go by dotted key, as in {"fusion.rule": "lmse"}. `progress` is told the share done.
    The result is that of the targets, with any arrays in `arrays`, or else that of the first array.
    """
    return simulate(load_scenario(scenario, seed, overrides), progress)


def simulate(
    scenario: Scenario,
    progress: Progress | None = None,
    watch: Watcher | None = None,
    speed: float | None = None,
    make_broker: Callable[..., Broker] = Broker,
) -> Result:
    """Run a loaded scenario, as fast as possible or at `speed` times real time."""
    worlds = make_worlds(scenario)
    env = simpy.rt.RealtimeEnvironment(0, 1 / speed, strict=False) if speed else simpy.Environment()
    lateness = max(world.settings.lateness for world in worlds)
    broker = make_broker(env, scenario.network, horizon=scenario.duration + lateness + GRACE)
    deployments = [Deployment(world, broker, scenario.tick, watch) for world in worlds]
    env.process(_keep_time(env, scenario.duration, progress))

    # At the end each stage takes what is still on its way, and then gives up all that it holds.
    for flush in (Deployment.flush_estimators, Deployment.flush_fusion):
        broker.settle()
        for deployment in deployments:
            flush(deployment)
    broker.settle()

    main, *arrays = (outcome(deployment, scenario) for deployment in deployments)
    main.arrays = {array.name or "": array for array in arrays}
    if arrays:
        main.summary["arrays"] = {name: array.summary for name, array in main.arrays.items()}
    return main


def _keep_time(env: simpy.Environment, duration: float, progress: Progress | None) -> Process:
    for step in range(1, PROGRESS_STEPS + 1):
        yield env.timeout(duration / PROGRESS_STEPS)
        if progress is not None:
            progress(step / PROGRESS_STEPS)
