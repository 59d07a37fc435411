"""Growing, clearing and restoring the tracker's tables, which kernels cannot do for themselves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.recfunctions import require_fields
from numpy.typing import NDArray

from nodes.tracking.records import NONE, TRACK, Memory

FRAME_WIDTH = 64  # sensors kept of a target's keyframe; an array's frames keep all

# What a track keeps from one pass over a record to the next.
_LASTING = [
    *("height", "dims", "level", "level_sum", "level_precision", "cycle", "process", "evidence"),
    *("status", "doubt", "frame_radius", "gain", "inflation", "dilution", "lasting", "calm_noise"),
]


def enlarged(memory: Memory, targets: int, sensors: int) -> Memory:
    width = min(sensors, FRAME_WIDTH) if memory.site[0]["spatial"] else sensors
    return memory._replace(
        sensors=_padded(memory.sensors, (sensors,)),
        tracks=_padded(memory.tracks, (targets,), _blank_track()),
        link_of=_padded(memory.link_of, (targets, sensors), NONE),
        pairs=_padded(memory.pairs, (sensors, sensors)),
        entries=_padded(memory.entries, (len(memory.frames), width)),
        calibration_cov=_padded(memory.calibration_cov, (sensors, sensors, 2, 2)),
    )


def with_more_links(memory: Memory, needed: int) -> Memory:
    size = len(memory.links)
    memory = memory._replace(links=_padded(memory.links, (2 * size + needed,)))
    _give_back(memory, np.arange(size, len(memory.links)))
    return memory


def drop_tracks(memory: Memory, targets: list[int]) -> None:
    _clear_tracks(memory, targets)
    owners = memory.frames["track"]
    owners[np.isin(owners, targets)] = NONE


def restart_tracks(memory: Memory, targets: list[int]) -> None:
    """Forget where these targets are, but not how they move."""
    lasting = {field: memory.tracks[field][targets] for field in _LASTING}
    _clear_tracks(memory, targets)
    for field, values in lasting.items():
        memory.tracks[field][targets] = values


def restored(blank: Memory, state: Mapping[str, NDArray[Any]]) -> Memory:
    """Saved tables, field by field, so that a field added since then starts at zero."""
    return Memory._make(
        require_fields(state[name], table.dtype) if table.dtype.names else state[name].copy()
        for name, table in blank._asdict().items()
    )


def _clear_tracks(memory: Memory, targets: list[int]) -> None:
    links = memory.link_of[targets]
    _give_back(memory, links[links != NONE])
    memory.link_of[targets], memory.tracks[targets] = NONE, _blank_track()


def _blank_track() -> NDArray[Any]:
    track = np.zeros((), TRACK)
    track["link"] = track["frame"] = NONE
    return track


def _give_back(memory: Memory, links: NDArray[Any]) -> None:
    """Put links at the head of the list of spare ones."""
    site = memory.site[0]
    chain = np.append(links, site["spare_link"])
    memory.links["next"][links], site["spare_link"] = chain[1:], chain[0]
    site["spare_links"] += len(links)


def _padded(array: NDArray[Any], shape: tuple[int, ...], fill: Any = None) -> NDArray[Any]:
    if array.shape == shape:
        return array
    larger = np.zeros(shape, array.dtype) if fill is None else np.full(shape, fill, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger
