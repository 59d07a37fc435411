"""From a user's settings to a tracker's starting state."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from nodes.errors import InputError
from nodes.messages import Floats
from nodes.models import SensorModel
from nodes.settings import Anchors, Settings
from nodes.tracking import records
from nodes.tracking.records import NONE, Memory

ROAM = 1.0
SIGNAL_FRAMES = 64  # keyframes kept of an array: about its last thousand readings
FEWEST_FRAMES = 256  # and of a site: enough for a few rounds of the floor,
FRAMES_A_SENSOR = 8  # more where there are many anchors


def check(settings: Settings, model: SensorModel, anchors: Anchors | None) -> None:
    """Refuse settings that do not fit the model or the anchors."""
    if model.spatial == (anchors is None):
        need = "needs anchors" if model.spatial else "takes no anchors"
        raise InputError(f"The {settings.model} model {need}.")
    if settings.path_loss and not model.level_spread:
        raise InputError("A path loss describes RSSI. Choose the rssi model, or leave it out.")
    if anchors is None:
        return
    noise = settings.noise if isinstance(settings.noise, dict) else {}
    reference = [settings.reference] if settings.reference else []
    for name in (*noise, *settings.offsets, *settings.gains, *reference):
        if name not in anchors.names:
            raise InputError(f"The settings name the sensor {name!r}, which is not an anchor.")
    if settings.heights and settings.height is None and anchors.positions.shape[1] == 3:
        raise InputError("Some targets have a height. Give `height` too, for all the others.")


def origin_of(anchors: Anchors | None) -> Floats:
    """The middle of the site. An array's is NaN until its first readings."""
    return np.full(1, np.nan) if anchors is None else anchors.positions.mean(axis=0)


def new_memory(
    settings: Settings, model: SensorModel, anchors: Anchors | None, origin: Floats, history: int
) -> Memory:
    sites = np.zeros(1, records.SITE)
    site = sites[0]
    site["dims"] = len(origin) if settings.height is None else min(len(origin), 2)
    site["spatial"], site["static"] = model.spatial, settings.motion == "static"
    site["acceleration"] = 0.0 if isinstance(settings.motion, str) else settings.motion
    site["blocked_sign"], site["memory"] = model.blocked_sign, min(settings.memory, 1e300)
    site["noise"], site["span"] = model.noise**2, 1.0
    site["level_variance"] = model.level_spread**2 * (settings.calibration == "auto")
    site["low"], site["high"], site["spare_link"], site["due"] = -np.inf, np.inf, NONE, 1.0
    site["pinned"] = 0 if settings.path_loss else 2
    frames = SIGNAL_FRAMES
    if anchors is not None:
        site["span"] = 2 * np.sqrt(np.mean(np.sum((anchors.positions - origin) ** 2, axis=1))) or 1
        site["roaming"] = (model.roaming * site["span"] * ROAM) ** 2
        frames = max(FEWEST_FRAMES, FRAMES_A_SENSOR * len(anchors.names))
        for side, corner in zip(("low", "high"), settings.bounds or (), strict=False):
            size = min(len(corner), site["dims"])
            site[side][:size] = np.subtract(corner[:size], origin[:size])
    return Memory(
        site=sites,
        sensors=np.zeros(0, records.SENSOR),
        tracks=np.zeros(0, records.TRACK),
        links=np.zeros(0, records.LINK),
        link_of=np.zeros((0, 0), np.int32),
        pairs=np.zeros((0, 0), records.PAIR),
        frames=np.zeros(frames * history, records.FRAME),
        entries=np.zeros((frames * history, 0), records.ENTRY),
        calibration_cov=np.zeros((2, 0, 2, 0)),
    )


def known_variance(settings: Settings, sensor: str) -> float:
    """The variance that the user gave for a sensor, or zero."""
    noise = settings.noise
    return (noise.get(sensor, 0.0) if isinstance(noise, dict) else noise) ** 2


def known_calibration(
    settings: Settings, model: SensorModel, names: Collection[str], level: float
) -> tuple[Floats, NDArray[np.bool_]]:
    """The offsets and gains given (2 × M, else NaN), and which sensors have their own to learn.

    The values are for readings and signal both measured from `level`.
    """
    given = np.array(
        [[known.get(name, np.nan) for name in names] for known in (settings.offsets, settings.gains)]
    )
    reference = np.array([name == settings.reference for name in names])
    if not model.level_spread:  # a reference receiver still shares the unknown path loss
        given[:, reference] = [[model.offset], [model.gain]]
    if level:
        scaled = ~np.isnan(given[1])
        given[0, scaled] += (given[1, scaled] - 1.0) * level
    return given, np.isnan(given) & ~reference & (settings.calibration == "auto")
