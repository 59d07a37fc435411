"""What has been learned of each sensor, and what could not be, in words for the user."""

import numpy as np
from numpy.typing import NDArray

from nodes.messages import Health, SensorReport
from nodes.models import SensorModel
from nodes.settings import Settings
from nodes.tracking.records import AMBIGUOUS, NONE, Memory, Record

SILENT = 10.0  # readings missed
NOISY = 3.0  # times the noise of its peers, or of its own best days
BIASED = 0.5  # the share of a sensor's squared error that its mean must make up to be a bias
SPIKY = 0.02  # the share of its readings rejected
ONE_PLACE = 0.12  # of the site's size: keyframes no farther apart show the sensors from one place


def reports(memory: Memory, names: list[str], grace: float) -> dict[str, SensorReport]:
    site, sensors = memory.site[0], memory.sensors
    silent = _silent(memory, grace)
    # A copy has no noise or weight of its own, and shares those of its original.
    original = np.where(sensors["copy"], sensors["twin"], np.arange(len(names)))
    noise = (sensors["current"] + sensors["shared"])[original]
    trusted = (noise > 0) & ~silent & ~sensors["stuck"]
    shares = np.bincount(original, minlength=len(names))[original]
    weight = np.zeros(len(names))
    weight[trusted] = 1.0 / ((noise + sensors["crowd"][original]) * shares)[trusted]
    if not weight.any():  # no reading has yet differed from another
        weight[~silent] = 1.0
    weight /= weight.sum() or 1.0
    peers = 0.0
    if len(known := np.sort(noise[noise > 0])):  # where half are wild, the peers are the other half
        peers = float(min(np.median(known), NOISY**2 * known[(len(known) - 1) // 2]))
    offset = sensors["offset"] - (sensors["gain"] - 1.0) * site["datum"]
    return {
        name: SensorReport(
            float(np.sqrt(noise[i])) or None,
            float(weight[i]),
            float(offset[i]),
            float(sensors["gain"][i]),
            *_diagnose(site, sensors[i], bool(silent[i]), peers, names),
        )
        for i, name in enumerate(names)
    }


def notes(memory: Memory, model: SensorModel, settings: Settings) -> list[str]:
    site, sensors = memory.site[0], memory.sensors
    heard = sensors[sensors["readings"] > 0]
    distinct = np.count_nonzero(~heard["copy"])
    found = []
    if distinct < len(heard):
        found.append("Some sensors give identical readings, so each such group counts as one.")
    if not len(heard):
        return found
    if not model.spatial:
        if distinct == 1:
            found.append(
                "A lone sensor has nothing to be checked against: its offset cannot be learned, "
                "and its noise is told from the signal only by how fast each changes."
            )
        elif distinct == 2:
            found.append(
                "Two sensors show how much they differ, but hardly which is wrong. "
                "A third would settle their weights and offsets."
            )
        if distinct > 1 and heard["learned"].all() and not heard["reference"].any():
            found.append(
                "An error that all sensors share cannot be learned, so the level is that of the "
                "median sensor. Name a reference sensor if one is known to be right."
            )
        return found
    places = memory.frames["position"][: max(site["frames"], 1), :2]
    if heard["learned"].any() and np.sqrt(places.var(axis=0).sum()) < ONE_PLACE * site["span"]:
        what = "offsets and gains"
        if model.level_spread:
            what = "own levels" if settings.path_loss else "levels and path-loss exponent"
        found.append(
            f"The sensors' {what} could not be calibrated, because targets were seen in too few "
            "places to tell them from position. The std allows for this."
        )
    if site["most_dims"] == 3 and np.any(memory.tracks["status"] == AMBIGUOUS):
        found.append(
            "The anchors lie nearly in one plane, so a target's height is uncertain, and it is "
            "taken to be below them. Give the height to settle it."
        )
    return found


def _silent(memory: Memory, grace: float) -> NDArray[np.bool_]:
    """Which sensors are overdue. One that reports on change is not, while nothing changes."""
    site, sensors = memory.site[0], memory.sensors
    interval = np.where(
        sensors["interval"], sensors["interval"], sensors["interval"].max(initial=0)
    )
    patience = np.maximum(SILENT * np.where(interval, interval, np.inf), grace)
    silent = site["clock"] - sensors["heard"] > patience
    if not site["spatial"] and len(memory.tracks):
        signal = memory.tracks["position"][np.argmax(memory.tracks["heard"]), 0]
        change = np.abs(sensors["gain"] * signal + sensors["offset"] - sensors["value"])
        silent &= change > 2.0 * np.where(sensors["step"], sensors["step"], site["step"])
    return np.asarray(silent | (sensors["readings"] == 0))


def _diagnose(
    site: Record, sensor: Record, silent: bool, peers: float, names: list[str]
) -> tuple[Health, str]:
    if silent:
        return "silent", "has stopped reporting" if sensor["readings"] else "has not been heard"
    if sensor["stuck"]:
        return "stuck", "repeats one value while the others see change"
    if sensor["copy"]:
        return "twin", f"gives the same readings as {names[sensor['twin']]}, so they count once"
    noise, best = sensor["current"], sensor["best"] or peers
    if sensor["bias"] ** 2 > BIASED * noise > BIASED * NOISY**2 * min(best, peers):
        if sensor["bias"] * site["blocked_sign"] > 0:
            return "blocked", "reads as if its line of sight were blocked"
        return "drifting", "has moved away from the others"
    if noise > NOISY**2 * best and noise > peers and sensor["best"]:
        return "noisy", f"is {np.sqrt(noise / best):.0f} times as noisy as it has been"
    if noise > NOISY**2 * peers:
        return "noisy", f"is {np.sqrt(noise / peers):.0f} times as noisy as its peers"
    if sensor["spikes"] > SPIKY:
        return "spiky", f"{sensor['spikes']:.0%} of its recent readings were outliers"
    if sensor["twin"] != NONE:
        return "twin", f"shares its errors with {names[sensor['twin']]}, so they count about once"
    return "ok", "agrees with the others"
