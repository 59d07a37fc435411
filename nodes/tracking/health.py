"""What has been learned of each sensor, and what could not be, in words for the user."""

import numpy as np

from nodes.messages import Health, SensorReport
from nodes.models import SensorModel
from nodes.settings import Settings
from nodes.tracking.calibration import Calibration
from nodes.tracking.records import Memory, Record

SILENT = 10.0  # readings missed
NOISY = 3.0  # times the noise of its peers
BIASED = 0.5  # the share of a sensor's error that its mean must make up to be a bias
SPIKY = 0.03  # the share of readings rejected


def reports(
    memory: Memory, names: list[str], model: SensorModel, level: float
) -> dict[str, SensorReport]:
    sensors, now = memory.sensors, memory.site[0]["clock"]
    heard = sensors["current"] > 0
    silent = now - sensors["heard"] > SILENT * np.maximum(sensors["interval"], 0.0)
    silent = (silent & (sensors["interval"] > 0)) | (sensors["readings"] == 0)
    counted = heard & ~silent & ~sensors["stuck"]
    precision = np.zeros(len(names))
    precision[counted] = 1.0 / (sensors["current"] + sensors["shared"] + sensors["crowd"])[counted]
    usual = float(np.median(sensors["current"][heard])) if heard.any() else 0.0
    result = {}
    for index, (name, sensor) in enumerate(zip(names, sensors, strict=True)):
        status, reason = _diagnose(sensor, bool(silent[index]), usual, names, model)
        result[name] = SensorReport(
            noise_std=float(np.sqrt(sensor["current"] + sensor["shared"])) or None,
            weight=float(precision[index] / (precision.sum() or 1.0)),
            offset=float(sensor["offset"] - (sensor["gain"] - 1.0) * level),
            gain=float(sensor["gain"]),
            status=status,
            reason=reason,
        )
    return result


def _diagnose(
    sensor: Record, silent: bool, usual: float, names: list[str], model: SensorModel
) -> tuple[Health, str]:
    if silent:
        return "silent", "has stopped reporting" if sensor["readings"] else "has not been heard"
    if sensor["stuck"]:
        return "stuck", "repeats one value while the others see change"
    if sensor["bias"] ** 2 > BIASED * sensor["current"] > 2 * BIASED * usual:
        if sensor["bias"] * model.blocked_sign > 0:
            return "blocked", "reads as if its line of sight were blocked"
        return "drifting", "has moved away from the others"
    if sensor["current"] > NOISY**2 * usual:
        return "noisy", f"is {np.sqrt(sensor['current'] / usual):.0f} times as noisy as its peers"
    if sensor["spikes"] > SPIKY:
        return "spiky", f"{sensor['spikes']:.0%} of its recent readings were outliers"
    if sensor["twin"] >= 0:
        return "twin", f"shares its errors with {names[sensor['twin']]}, so they count about once"
    return "ok", "agrees with the others"


def notes(
    memory: Memory, calibration: Calibration, model: SensorModel, settings: Settings
) -> list[str]:
    found = []
    heard = np.count_nonzero(memory.sensors["readings"])
    if not model.spatial and heard == 1:
        found.append("With one sensor, its offset is unknown and its noise is told from the signal only by time.")
    return found
