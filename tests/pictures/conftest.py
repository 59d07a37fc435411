import numpy as np
import pytest
from matplotlib.figure import Figure

from nodes.messages import Counts, Residuals, SensorReport
from nodes.settings import Anchors
from simnet.result import FaultSpan, Result
from simnet.summary import summarise

SQUARE = np.array([[0.0, 0.0], [10, 0], [10, 10], [0, 10]])


@pytest.fixture
def ax():
    return Figure(figsize=(8, 6), layout="constrained").add_subplot()


@pytest.fixture
def walk():
    """Builds a result whose every figure is known.

    A target goes from (1, 5) to (9, 5) in 100 s and is estimated 0.3 m right and 0.4 m up. All
    anchors have a noise of 0.1 m, and the first has three times the others' weight until 50 s.
    """

    def build(names=("A", "B", "C", "D"), positions=SQUARE, rows=400, targets=("default",)):
        time = np.linspace(0, 100, rows).repeat(len(targets))
        target = np.tile(np.array(targets, object), rows)
        truth = {"time": time, "target": target, "x": 1 + 0.08 * time, "y": np.full(len(time), 5.0)}
        spread = {"std_x": 0.5, "std_y": 0.3, "cov_xy": 0.1}
        table = truth | {"x": truth["x"] + 0.3, "y": truth["y"] + 0.4}
        table |= {key: np.full(len(time), value) for key, value in spread.items()}
        read = np.linspace(0, 100, min(rows, 400)).repeat(len(names))
        sensor = np.resize(np.arange(len(names), dtype=np.int32), len(read))
        weight = np.where((sensor == 0) & (read < 50), 3.0, 1.0)
        reports = dict.fromkeys(names, SensorReport(0.1, 1 / len(names), 0, 1, "ok", "it fits"))
        reports[names[0]] = SensorReport(0.1, 1 / len(names), 0.25, 1, "noisy", "its noise grew")
        return Result(
            table,
            summarise(Counts(used=1234), reports, {name: {"rmse": 0.5} for name in targets}),
            anchors=Anchors(tuple(names), positions),
            truth=truth,
            residuals=Residuals(read, sensor, 0.1 * np.sin(read), weight, tuple(names)),
            faults=(FaultSpan(names[0], "noisy", 50, np.inf),),
        )

    return build
