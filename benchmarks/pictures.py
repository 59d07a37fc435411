"""Time and memory of a 15-second animation and of the report.

    python benchmarks/pictures.py

Each animation is a whole `simnet animate` command on a CSV track with anchors and truth. Its peer
is Matplotlib's own way to a GIF, `FuncAnimation.save`, on one bare map of the same size.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import measure

from nodes.messages import Counts, Residuals, SensorReport
from nodes.settings import Anchors
from simnet.pictures import write_report
from simnet.result import Result
from simnet.summary import summarise
from simnet.tables import anchors_table, write_table

PEER = """
import sys, numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure
figure = Figure(figsize=(12.8, 7.2), dpi=100)
turn = np.linspace(0, 6, 300)
(line,) = figure.add_subplot().plot(np.cos(turn), np.sin(turn))
move = lambda i: line.set_data(np.cos(turn[: i + 1][-30:]), np.sin(turn[: i + 1][-30:]))
FuncAnimation(figure, move, 300).save(sys.argv[1], writer="pillow", fps=20)
"""


def made_up(rows: int, sensors: int = 6, targets: int = 1) -> Result:
    """Targets that circle a hall, estimated ten times a second to within 0.1 m."""
    random, row = np.random.default_rng(0), np.arange(rows)
    seconds, code = row // targets / 10, row % targets
    place = (3 + 6 * (code + 1) / targets) * np.exp(1j * (seconds / 10 + code))
    target = np.array([f"tag{number}" for number in range(targets)], object)[code]
    truth = {"time": seconds, "target": target, "x": place.real, "y": place.imag}
    table = truth | {axis: truth[axis] + random.normal(0, 0.1, rows) for axis in "xy"}
    table |= {"std_x": np.full(rows, 0.1), "std_y": np.full(rows, 0.1), "cov_xy": np.zeros(rows)}
    table |= {key: random.normal(1, 0.1, rows) for key in ("z", "std_z", "vx", "vy")}
    table["status"] = np.full(rows, "ok", object)
    names = tuple(f"A{number}" for number in range(sensors))
    sensor = (row % sensors).astype(np.int32)
    reports = dict.fromkeys(names, SensorReport(0.1, 1 / sensors, 0.0, 1.0, "ok", ""))
    return Result(
        table,
        summarise(Counts(used=rows), reports, {}),
        anchors=Anchors(names, random.uniform(-12, 12, (sensors, 2))),
        truth=truth,
        residuals=Residuals(seconds, sensor, random.normal(0, 0.1, rows), np.ones(rows), names),
    )


def animations(folder: Path) -> None:
    peer, peak = measure("-c", PEER, folder / "peer.gif")
    print(f"{'animation':34} {'CPU s':>6} {'peak MB':>8} {'file MB':>8} {'× peer':>7}")
    print(f"{'peer: FuncAnimation, gif':34} {peer:6.1f} {peak:8.0f}")
    for rows, targets, formats in (1000, 1, "gif"), (10**6, 1, "gif mp4 html"), (10**6, 200, "gif"):
        result = made_up(rows, targets=targets)
        write_table(result.table, folder / "track.csv")
        write_table(result.truth, folder / "truth.csv")
        write_table(anchors_table(result.anchors), folder / "anchors.csv")
        given = "--anchors", folder / "anchors.csv", "--truth", folder / "truth.csv"
        for kind in formats.split():
            out = folder / f"out.{kind}"
            cpu, peak = measure("-m", "simnet", "animate", folder / "track.csv", *given, "-o", out)
            label, size = f"{rows:,} rows, {targets} targets, {kind}", out.stat().st_size / 1e6
            print(f"{label:34} {cpu:6.1f} {peak:8.0f} {size:8.1f} {peer / cpu:7.1f}")


def reports(folder: Path) -> None:
    print(f"\n{'report':34} {'CPU s':>6} {'file MB':>17}")
    write_report(made_up(100), folder / "report.html")  # loads the kernel of the bound
    for rows, sensors in (1000, 6), (10**6, 6), (10**6, 600):
        result, start = made_up(rows, sensors), time.process_time()
        write_report(result, folder / "report.html")
        cpu, size = time.process_time() - start, (folder / "report.html").stat().st_size / 1e6
        print(f"{f'{rows:,} rows, {sensors} sensors':34} {cpu:6.1f} {size:17.1f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        animations(Path(scratch))
        reports(Path(scratch))
