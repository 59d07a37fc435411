"""The error on real recordings, beside peers computed in the same run.

Run `python benchmarks/accuracy.py [FOLDER]`. simnet sees only the readings and the anchors. The
peers get every help from the truth: the filter's noise, motion and gate are tuned on it, and for
RSSI so is the path loss.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from filterpy.common import Q_continuous_white_noise
from filterpy.kalman import ExtendedKalmanFilter
from scipy.optimize import least_squares

import simnet

RECORDINGS = {
    "uwb_cuhk_moving": {"height": 0.97},
    "uwb_cuhk_static": {"height": 0.96},
    "uwb_labyrinth": {},
    "uwb_hanyang": {"height": 1.0},
    "rssi_ble_track": {"model": "rssi", "height": 1.82},
    "array_heart_rate": {},
    "array_pm25_chamber": {},
}
DENSITIES, GATES = (1e-4, 1e-3, 0.01, 0.1, 1.0), (3.0, 10.0)
EXPONENTS = (1.5, 2.0, 2.5)
NOISES = {"range": (0.1, 0.3), "rssi": (5.0, 10.0)}


class Site:
    """One recording of a site, with its measurement model as the peers use it."""

    def __init__(self, folder, exponent, model="range", height=0.0):
        self.readings, self.truth = (read(folder / f) for f in ("readings.csv", "truth.csv"))
        anchors = pd.read_csv(folder / "anchors.csv", index_col="sensor")
        self.places = anchors.reindex(columns=list("xyz"), fill_value=0.0).to_numpy()
        self.readings["anchor"] = anchors.index.get_indexer(self.readings["sensor"])
        self.model, self.height, self.loss = model, height, (1.0, 0.0)
        if model == "rssi":
            rows = self.readings
            true = np.c_[truth_at(self.truth, rows), np.full(len(rows), height)]
            lengths = np.linalg.norm(true - self.places[rows["anchor"]], axis=1)
            slope = -10 * exponent / np.log(10)
            self.loss = slope, np.mean(rows["value"] - slope * np.log(lengths))

    def measure(self, position, anchors):
        """The readings expected at a position, and their slopes."""
        gaps = np.append(position, self.height) - self.places[anchors]
        lengths = np.linalg.norm(gaps, axis=1, keepdims=True)
        if self.model == "range":
            return lengths[:, 0], gaps[:, :2] / lengths
        slope, level = self.loss
        return level + slope * np.log(lengths[:, 0]), slope * gaps[:, :2] / lengths**2

    def solve(self, latest, starts, loss):
        anchors, values = list(latest), np.array(list(latest.values()))
        fits = (
            least_squares(
                lambda position: self.measure(position, anchors)[0] - values,
                start,
                lambda position: self.measure(position, anchors)[1],
                loss=loss,
                f_scale=NOISES[self.model][0],
            )
            for start in starts
        )
        return min(fits, key=lambda fit: fit.cost).x

    def score(self, follow):
        """The RMSE of `follow`, which turns one target's epochs into positions."""
        tracks = []
        for target, rows in self.readings.groupby("target"):
            time, starts = np.unique(rows["time"], return_index=True)
            columns = (np.split(rows[key].to_numpy(), starts[1:]) for key in ("anchor", "value"))
            track = pd.DataFrame(follow(list(zip(time, *columns, strict=True))), columns=["x", "y"])
            tracks.append(track.assign(time=time, target=target).dropna())
        track = pd.concat(tracks)
        return rms(track[["x", "y"]].to_numpy() - truth_at(self.truth, track, np.nan))

    def fixes(self, epochs, loss):
        """Least squares on each sensor's latest reading. The first second of rows is excused."""
        latest, middle = {}, self.places[:, :2].mean(axis=0)
        starts = middle + np.array([(0, 0), (3, 0), (0, 3), (-3, 0), (0, -3)])
        for time, anchors, values in epochs:
            latest.update(zip(anchors, values, strict=True))
            if time < epochs[0][0] + 1:
                yield np.nan, np.nan
            else:
                starts = [self.solve(latest, starts, loss), middle]
                yield starts[0]

    def filtered(self, epochs, density, noise, gate):
        """A gated constant-velocity EKF, from the first least-squares fix."""
        ekf, last = ExtendedKalmanFilter(dim_x=4, dim_z=1), None
        fixes = self.fixes(epochs, "soft_l1")
        for time, anchors, values in epochs:
            if last is None:
                start = next(fixes)
                ekf.x, last = np.r_[start, 0.0, 0.0], None if np.isnan(start[0]) else time
                yield start
                continue
            ekf.F = np.eye(4) + (time - last) * np.eye(4, k=2)
            ekf.Q = Q_continuous_white_noise(2, time - last, density, 2, order_by_dim=False)
            ekf.predict()
            expected, slopes = self.measure(ekf.x[:2], anchors)
            slopes = np.c_[slopes, np.zeros_like(slopes)]
            variances = np.sum(slopes @ ekf.P * slopes, axis=1) + noise**2
            kept = (values - expected) ** 2 < gate**2 * variances
            if kept.any():
                noises = noise**2 * np.eye(kept.sum())
                at = {"args": (slopes[kept],), "hx_args": (expected[kept],)}
                ekf.dim_z = kept.sum()
                ekf.update(
                    values[kept], lambda _, given: given, lambda _, given: given, noises, **at
                )
            last = time
            yield ekf.x[:2].copy()

    def peers(self):
        fixes = min(self.score(lambda e, x=x: self.fixes(e, x)) for x in ("linear", "soft_l1"))
        tunings = product(DENSITIES, NOISES[self.model], GATES)
        tuned = min(self.score(lambda e, t=t: self.filtered(e, *t)) for t in tunings)
        return {"least squares": fixes, "tuned EKF": tuned}


def read(path):
    table = pd.read_csv(path)
    return table if "target" in table else table.assign(target="default")


def truth_at(truth, rows, outside=None):
    found = np.empty((len(rows), 2))
    for target, path in truth.groupby("target"):
        own = (rows["target"] == target).to_numpy()
        for axis, key in enumerate("xy"):
            times = rows["time"].to_numpy()[own]
            found[own, axis] = np.interp(times, path["time"], path[key], outside, outside)
    return found


def rms(errors):
    return np.sqrt(np.nanmean(np.sum(np.reshape(errors, (len(errors), -1)) ** 2, axis=1)))


def site_peers(folder, options):
    exponents = EXPONENTS if options.get("model") == "rssi" else [None]
    return pd.DataFrame([Site(folder, exponent, **options).peers() for exponent in exponents]).min()


def array_peers(folder):
    values, truth = (
        pd.read_csv(folder / f, index_col="time") for f in ("readings.csv", "truth.csv")
    )
    combined = {"median": values.median(axis=1), "mean": values.mean(axis=1)}
    return {name: rms((series - truth["value"]).to_numpy()) for name, series in combined.items()}


def ours(folder, options, online):
    """The RMSE over all rows, and its ratio to the RMS of the reported std."""
    files = [path for path in (folder / "readings.csv", folder / "anchors.csv") if path.exists()]
    estimate = simnet.locate if len(files) == 2 else simnet.fuse
    table = pd.DataFrame(estimate(*files, online=online, **options).table)
    truth = read(folder / "truth.csv")
    if "value" in table:
        errors, stds = (
            table["value"] - np.interp(table["time"], truth["time"], truth["value"]),
            ["std"],
        )
    else:
        errors, stds = table[["x", "y"]] - truth_at(truth, table, np.nan), ["std_x", "std_y"]
    error = rms(errors.to_numpy())
    return f"{error:#.3g} ({error / rms(table[stds].to_numpy()):.1f})"


def main(root):
    print("| Recording | Whole file | Online | Peers |\n| --- | --- | --- | --- |")
    for name, options in RECORDINGS.items():
        folder = root / name
        spatial = (folder / "anchors.csv").exists()
        peers = site_peers(folder, options) if spatial else array_peers(folder)
        listed = ", ".join(f"{peer} {error:#.3g}" for peer, error in peers.items())
        scores = (ours(folder, options, online) for online in (False, True))
        print(f"| `{name}` | {' | '.join(scores)} | {listed} |", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        sys.exit(f"Skipped: there are no recordings in {folder}.")
    main(folder)
