"""Warns when the first readings contradict the model. Unlike a file, they are not refused."""

import logging
import math
from itertools import islice

import numpy as np

from simnet.live.config import Plan
from simnet.topics import Reading

log = logging.getLogger(__name__)

SAMPLE = 20  # readings: enough that spikes are never most of them
LEAST_RANGE = -10.0  # metres: no offset is so large, and few receivers hear more dBm
FARTHEST = 20.0  # diameters of the anchors' layout, where centimetres give about 50


class FirstReadings:
    def __init__(self, plan: Plan) -> None:
        self._plan, self.wanted = plan, SAMPLE
        self._values: list[float] = []

    def add(self, reading: Reading) -> None:
        """Call it only while more are `wanted`."""
        values = (value for _, value in reading.pairs() if math.isfinite(value))
        self._values += islice(values, self.wanted)
        self.wanted = SAMPLE - len(self._values)
        if not self.wanted:
            typical = float(np.median(self._values))
            if doubt := self._doubt(typical):
                log.warning("The readings are typically %.4g, %s", typical, doubt)

    def _doubt(self, typical: float) -> str | None:
        settings, anchors = self._plan.settings, self._plan.anchors
        if anchors is None or settings.offsets or settings.gains:
            return None
        if settings.model == "rssi" and settings.path_loss is None and typical > 0:
            return "but RSSI is in dBm. For ranges use --model range."
        if settings.model == "range" and typical < LEAST_RANGE:
            return "so they are not ranges. For signal strengths in dBm use --model rssi."
        diameter = np.linalg.norm(np.ptp(anchors.positions, axis=0))
        if settings.model == "range" and typical > FARTHEST * diameter > 0:
            return (
                f"but the anchors span {diameter:.4g} m. Ranges must be in metres: "
                "give a device's unit in the config, or replay with --unit."
            )
        return None
