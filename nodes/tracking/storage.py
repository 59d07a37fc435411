"""Growing the tracker's tables, which kernels cannot do for themselves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodes.tracking.records import NONE, Memory

FRAME_WIDTH = 64  # sensors kept of a target's keyframe; an array's frames keep all


def enlarge(memory: Memory, targets: int, sensors: int) -> Memory:
    width = min(sensors, FRAME_WIDTH) if memory.site[0]["spatial"] else sensors
    return memory._replace(
        sensors=_padded(memory.sensors, (sensors,)),
        tracks=_padded(memory.tracks, (targets,)),
        link_of=_padded(memory.link_of, (targets, sensors), NONE),
        pairs=_padded(memory.pairs, (sensors, sensors)),
        entries=_padded(memory.entries, (len(memory.frames), width)),
        calibration_cov=_padded(memory.calibration_cov, (2, sensors, 2, sensors)),
    )


def more_links(memory: Memory, needed: int) -> Memory:
    size = len(memory.links)
    memory = memory._replace(links=_padded(memory.links, (2 * size + needed,)))
    _give_back(memory, np.arange(size, len(memory.links)))
    return memory


def free_links(memory: Memory, targets: list[int]) -> None:
    links = memory.link_of[targets]
    _give_back(memory, links[links != NONE])
    memory.link_of[targets] = NONE


def _give_back(memory: Memory, links: NDArray[Any]) -> None:
    """Put links at the head of the list of spare ones."""
    site = memory.site[0]
    chain = np.r_[links, site["spare_link"]]
    memory.links["next"][links], site["spare_link"] = chain[1:], chain[0]
    site["spare_links"] += len(links)


def _padded(array: NDArray[Any], shape: tuple[int, ...], fill: int = 0) -> NDArray[Any]:
    if array.shape == shape:
        return array
    larger = np.full(shape, fill, array.dtype) if fill else np.zeros(shape, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
