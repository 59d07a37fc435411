"""From a user's settings to a tracker's tables."""

from collections.abc import Collection, Mapping

import numpy as np

from nodes.errors import InputError
from nodes.messages import Floats
from nodes.models import SensorModel
from nodes.settings import Anchors, Settings
from nodes.tracking import records
from nodes.tracking.records import NONE, Memory, Record, Records

SIGNAL_FRAMES = 64  # keyframes kept of an array: about its last thousand readings
FEWEST_FRAMES = 256  # and of a site: enough for a few rounds of the floor,
FRAMES_A_SENSOR = 8  # and more where there are many anchors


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


def new_memory(
    settings: Settings, model: SensorModel, anchors: Anchors | None, origin: Floats, history: int
) -> Memory:
    sites = np.zeros(1, records.SITE)
    site, frames = sites[0], SIGNAL_FRAMES
    site["noise"], site["span"], site["spare_link"], site["due"] = model.noise**2, 1.0, NONE, 1.0
    site["pinned"] = 0 if settings.path_loss else 2
    if anchors is not None:
        site["span"] = 2 * np.sqrt(np.mean(np.sum((anchors.positions - origin) ** 2, axis=1))) or 1
        frames = max(FEWEST_FRAMES, FRAMES_A_SENSOR * len(anchors.names))
    _describe_site(site, settings, model, origin)
    return Memory(
        site=sites,
        sensors=np.zeros(0, records.SENSOR),
        tracks=np.zeros(0, records.TRACK),
        links=np.zeros(0, records.LINK),
        link_of=np.zeros((0, 0), np.int32),
        pairs=np.zeros((0, 0), records.PAIR),
        frames=np.zeros(frames * history, records.FRAME),
        entries=np.zeros((frames * history, 0), records.ENTRY),
        calibration_cov=np.zeros((0, 0, 2, 2)),
    )


def resume(
    memory: Memory,
    settings: Settings,
    model: SensorModel,
    origin: Floats,
    sensors: Collection[str],
    targets: Mapping[str, int],
) -> None:
    """Apply the settings to restored tables, which may have been made under others."""
    site = memory.site[0]
    motion = site["static"], site["acceleration"]
    _describe_site(site, settings, model, origin)
    exact = memory.sensors["known"].copy() * (settings.weighting == "exact")
    describe_sensors(memory.sensors, sensors, settings, model)
    memory.sensors["known"] = np.where(memory.sensors["known"], memory.sensors["known"], exact)
    memory.sensors["own"] *= memory.sensors["learned"]
    site["shared"] *= site["shared_usual"] > 0.0
    for name, slot in targets.items():
        track = memory.tracks[slot]
        before = *motion, track["dims"], track["height"]
        describe_track(track, name, settings, origin)
        if before != (site["static"], site["acceleration"], track["dims"], track["height"]):
            track["placed"], track["released"], track["process"] = False, False, 0.0


def describe_sensors(
    sensors: Records, names: Collection[str], settings: Settings, model: SensorModel
) -> None:
    """Fill in what the user gave of these sensors, and so what is left to learn."""
    known = (settings.offsets, settings.gains)
    given = np.array([[table.get(name, np.nan) for table in known] for name in names], float)
    given = given.reshape(-1, 2)
    reference = np.array([name == settings.reference for name in names], bool)
    sensors["reference"] = False
    if not model.spatial and not (
        settings.offsets or settings.gains
    ):  # learn as ever, then shift to its level
        sensors["reference"], reference = reference, np.zeros_like(reference)
    elif not model.level_spread:  # a reference receiver still shares the unknown path loss
        given[reference] = model.offset, model.gain
    sensors["given"] = given
    sensors["learned"] = np.isnan(given) & ~reference[:, None] & (settings.calibration == "auto")
    sensors["known"] = [known_variance(settings, name) for name in names]


def known_variance(settings: Settings, sensor: str) -> float:
    """The variance that the user gave for a sensor, or zero."""
    noise = settings.noise
    return (noise.get(sensor, 0.0) if isinstance(noise, dict) else noise) ** 2


def describe_track(track: Record, name: str, settings: Settings, origin: Floats) -> None:
    height = settings.height_of(name)
    known = height is not None and len(origin) == 3
    track["dims"], track["height"] = (2, height - origin[2]) if known else (len(origin), 0.0)


def _describe_site(site: Record, settings: Settings, model: SensorModel, origin: Floats) -> None:
    learning = settings.calibration == "auto"
    site["most_dims"] = len(origin) if settings.height is None else min(len(origin), 2)
    site["spatial"], site["static"] = model.spatial, settings.motion == "static"
    site["acceleration"] = 0.0 if isinstance(settings.motion, str) else settings.motion
    site["blocked_sign"], site["memory"] = model.blocked_sign, min(settings.memory, 1e300)
    site["roaming"] = (model.roaming * site["span"]) ** 2
    site["usual"] = settings.path_loss or (model.offset, model.gain)
    spreads = np.array([model.offset_spread, model.gain_spread])
    site["shared_usual"] = spreads**2 * (learning and not settings.path_loss)
    site["levelled"] = model.level_spread > 0.0
    site["level_variance"] = model.level_spread**2 * learning
    site["low"], site["high"] = -np.inf, np.inf
    for side, corner in zip(("low", "high"), settings.bounds or (), strict=False):
        size = min(len(corner), site["most_dims"]) if model.spatial else 0
        site[side][:size] = np.subtract(corner[:size], origin[:size])
