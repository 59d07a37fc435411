"""What a finished deployment achieved, held against the truth."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from nodes.columns import join
from nodes.messages import Estimates, Floats, PartialEstimates, Residuals
from nodes.posterior import diagnose
from simnet.result import Result, Table
from simnet.scoring import rows_by_target, score, scored_columns
from simnet.sim.deployment import Deployment
from simnet.sim.judging import yardsticks
from simnet.sim.network.links import Tally
from simnet.sim.scenario.schema import Scenario
from simnet.sim.world import World
from simnet.summary import summarise
from simnet.tables import estimates_table, readings_table
from simnet.tables.convert import named
from simnet.zones import Zones

CLOCK_POINTS = 2003  # at which a subscriber is asked what it holds: prime, to miss every rhythm
SPARE_PERIODS = 2  # that the slowest sensor may skip before an estimate is stale


def outcome(deployment: Deployment, scenario: Scenario) -> Result:
    world, host = deployment.world, deployment.fusion
    estimates = join(host.estimates) if host.estimates else _no_estimates(world)
    table = estimates_table(estimates)
    if scenario.zones and world.anchors:
        table["zone"] = Zones(scenario.zones).label(estimates)

    targets: dict[str, dict[str, Any]] = {name: {"rows": 0} for name in world.readings.targets}
    row_times = {name: table["time"][rows] for name, rows in rows_by_target(table)}
    for name, scores in score(table, world.truth).items():
        targets[name] |= {"rows": len(row_times[name]), **scores}
    curves = dict(yardsticks.measure(world, row_times))
    for name, curve in curves.items():
        targets[name] |= {"bound": curve.rms(curve.bound), "bound_kind": curve.kind}
        targets[name]["rmse_equal_weights"] = curve.rms(curve.equal)
    for name, scores in _subscriber_scores(deployment, scenario).items():
        targets[name] |= scores

    sections: dict[str, Any] = {"tick": deployment.tick}
    sections["network"] = _network(deployment.tallies, world)
    if posterior := diagnose(p for each in deployment.estimators if (p := each.node.posterior)):
        sections["posterior"] = posterior
    sensors = _sensors(host.node.sensors(), world)
    return Result(
        table,
        summarise(host.node.counts, sensors, targets, host.node.notes(), **sections),
        name=world.name,
        settings=world.settings,
        anchors=world.anchors,
        truth=world.truth,
        readings=readings_table(world.readings),
        residuals=estimates.residuals,
        partials=_partials_table(host.partials),
        bound=_bound_table(curves),
        faults=world.faults,
        walls=world.scene.walls,
        reach=world.scene.reach,
    )


def _no_estimates(world: World) -> Estimates:
    dims, none, codes = world.scene.states.shape[2], np.empty(0), np.empty(0, np.int32)
    vectors, matrices = np.empty((0, dims)), np.empty((0, dims, dims))
    residuals = Residuals(none, codes, none, none, ())
    return Estimates(none, codes, vectors, matrices, vectors, np.empty(0, np.int8), (), residuals)


def _sensors(reports: Mapping[str, Any], world: World) -> dict[str, dict[str, Any]]:
    """What was learned of each sensor, beside what was true of it at its last reading."""
    variances = np.full(len(world.sensors), np.nan)
    variances[world.readings.sensor] = world.sensed.variance  # the last of each wins
    return {
        sensor.name: {
            **(msgspec.structs.asdict(reports[sensor.name]) if sensor.name in reports else {}),
            "true_noise_std": np.sqrt(variance),
            "true_offset": sensor.offset,
            "true_gain": sensor.gain,
        }
        for sensor, variance in zip(world.sensors, variances, strict=True)
    }


def _network(tallies: Mapping[str, Tally], world: World) -> dict[str, Any]:
    fields = Tally.__struct_fields__
    totals = {field: sum(getattr(tally, field) for tally in tallies.values()) for field in fields}
    return {"readings_sent": len(world.readings.time), **totals, "topics": tallies}


def _subscriber_scores(deployment: Deployment, scenario: Scenario) -> dict[str, dict[str, Any]]:
    """The error and availability of the newest estimate that a subscriber had, on a fixed clock.

    The clock starts when a first estimate is due. Its last point is when all has been delivered.
    """
    world, settings = deployment.world, deployment.world.settings
    period = 1 / min(sensor.rate for sensor in world.sensors)
    due = world.batch * period + settings.window + settings.lateness + deployment.tick
    stale = scenario.stale_after or 2 * due + SPARE_PERIODS * period
    clock = np.linspace(due, world.duration, CLOCK_POINTS if due < world.duration else 1)
    clock[-1] = world.duration
    asked = np.r_[clock[:-1], np.inf]

    received: dict[str, list[list[float]]] = {name: [] for name in world.readings.targets}
    columns = ("time", *scored_columns(world.truth))
    for arrival, message in deployment.subscriber.read(np.inf):
        row = msgspec.json.decode(message.payload)
        received[row["target"]].append([arrival, *(row[column] for column in columns)])

    scores: dict[str, dict[str, Any]] = {}
    for code, (name, rows) in enumerate(received.items()):
        scores[name] = {"rmse_all_times": None, "availability": 0.0}
        if rows:
            path = world.scene.states[:, code, :2].T
            truth = np.column_stack([np.interp(clock, world.scene.times, axis) for axis in path])
            held, heard = _held(np.array(rows, np.float64), asked)
            squares = ((held[:, 2:] - truth)[heard] ** 2).sum(axis=1)
            fresh = heard & (clock - held[:, 1] <= stale)
            scores[name] = {"rmse_all_times": np.sqrt(squares.mean()), "availability": fresh.mean()}
    return scores


def _held(rows: Floats, asked: Floats) -> tuple[Floats, Any]:
    """The newest of the rows (arrival, time, …) at each time asked, and whether there was one."""
    rows = rows[rows[:, 1] == np.maximum.accumulate(rows[:, 1])]
    count = np.searchsorted(rows[:, 0], asked, side="right")
    return rows[count - 1], count > 0


def _partials_table(partials: Sequence[tuple[str, PartialEstimates]]) -> Table | None:
    if not partials:
        return None
    nodes, parts = zip(*partials, strict=True)
    own = join(parts)
    axes = ["value"] if own.mean.shape[1] == 1 else "xyz"
    table = {
        "time": own.time,
        "target": named(own.target, own.targets),
        "node": np.array(nodes, dtype=object).repeat([len(part.time) for part in parts]),
        **dict(zip(axes, own.mean.T, strict=False)),
    }
    order = own.time.argsort(kind="stable")
    return {key: column[order] for key, column in table.items()}


def _bound_table(curves: Mapping[str, yardsticks.Yardsticks]) -> Table | None:
    if not curves:
        return None
    sizes = [len(curve.time) for curve in curves.values()]
    return {
        "time": np.concatenate([curve.time for curve in curves.values()]),
        "target": np.array(list(curves), dtype=object).repeat(sizes),
        "bound": np.sqrt(np.concatenate([curve.bound for curve in curves.values()])),
    }
