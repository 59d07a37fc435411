"""An animation of a result, written to a file or played in a window."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from nodes.errors import InputError
from nodes.messages import Floats
from simnet.pictures.maps import FloorPlan
from simnet.pictures.movies import Movie, Pixels, find_writer
from simnet.pictures.scene import Scene, evenly
from simnet.pictures.stage import SIZE, Stage
from simnet.pictures.style import styled
from simnet.result import Result
from simnet.tables.atomic import FilePath, atomic_path

FPS = 20  # a GIF counts time in hundredths of a second, and this divides them evenly
TRAIL = 1.5  # seconds of the animation that a trail takes to fade
LONGEST_PAUSE = 0.015  # of the animation goes to one spell without estimates
MARKS = 2000  # rows of a track that are enough to find such spells
PALETTE_FRAMES = 3  # the start, the middle and the end show every colour
DURATIONS = (0.1, 600.0)  # seconds
WIDTHS = (320, 3840)  # pixels

log = logging.getLogger(__name__)


@styled()
def animate(
    result: Result,
    path: FilePath | None = None,
    *,
    duration: float = 15.0,
    width: int = 1280,
    title: str | None = None,
    floor_plan: FloorPlan | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> None:
    """Play a whole result in `duration` seconds, to a .gif, .mp4 or .html file or in a window.

    The cost follows the number of frames, and hardly the number of rows.
    """
    for name, value, (low, high) in ("duration", duration, DURATIONS), ("width", width, WIDTHS):
        if not low <= value <= high:
            raise InputError(f"The {name} must be from {low:g} to {high:g}, not {value:g}.")
    scene = Scene(result)
    if floor_plan and not scene.spatial:
        raise InputError("An array has no map to lay a floor plan under. Leave it out.")
    if title is None:
        title = "Track" if scene.spatial else ": ".join(filter(None, ["Fused series", result.name]))
    times = frame_times(scene, round(duration * FPS))
    trail = float(np.median(np.diff(times))) * min(TRAIL * FPS, len(times) / 6)

    def stage(figure: Figure) -> Stage:
        return Stage(scene, figure, title, trail, floor_plan)

    if path is None:
        _play(stage, times)
        return
    write = find_writer(Path(path))
    log.info("Drawing %d frames from %s rows.", len(times), f"{len(result.table['time']):,}")
    draw = _camera(stage, width)

    def frames() -> Iterator[Pixels]:
        for done, time in enumerate(times, 1):
            yield draw(time)
            progress(done / len(times))

    samples = [draw(time) for time in frame_times(scene, PALETTE_FRAMES)]
    with atomic_path(path) as scratch:
        write(Movie(frames(), samples, FPS, title), scratch)


def frame_times(scene: Scene, count: int) -> Floats:
    """Evenly spaced, except that they hurry through long spells without any estimate."""
    heard = [track.time[evenly(len(track.time), MARKS)] for track in scene.tracks]
    marks = np.unique(np.concatenate(heard))
    if len(marks) == 1:
        return marks.repeat(count)
    gaps = np.diff(marks)
    busy = gaps[gaps <= LONGEST_PAUSE * scene.span].sum()
    longest = max(LONGEST_PAUSE * busy, float(np.median(gaps)))
    played = np.append(0, np.minimum(gaps, longest).cumsum())
    return np.interp(np.linspace(0, played[-1], count), played, marks)


def _camera(stage: Callable[[Figure], Stage], width: int) -> Callable[[float], Pixels]:
    """Draws what never moves once, and gives a function that draws the rest over it."""
    dpi = width / SIZE[0]
    even = 2 * np.round(np.array(SIZE) * dpi / 2)  # H.264 takes no odd size
    figure = Figure(figsize=tuple((even + 0.01) / dpi), dpi=dpi)
    canvas: Any = FigureCanvasAgg(figure)
    show = stage(figure).show
    canvas.draw()
    backdrop = canvas.copy_from_bbox(figure.bbox)

    def draw(time: float) -> Pixels:
        canvas.restore_region(backdrop)
        for artist in show(time):
            figure.draw_artist(artist)
        return np.array(canvas.buffer_rgba()).view(np.uint32)[..., 0]

    return draw


def _play(stage: Callable[[Figure], Stage], times: Floats) -> None:
    from matplotlib import pyplot
    from matplotlib.animation import FuncAnimation

    figure = pyplot.figure(figsize=SIZE)
    try:
        if figure.canvas.required_interactive_framework is None:
            raise InputError(
                "No window can be opened here. Name a file to write, as in -o track.gif."
            )
        player = FuncAnimation(figure, stage(figure).show, times, interval=1000 / FPS, blit=True)
        pyplot.show(block=True)
        player.pause()
    finally:
        pyplot.close(figure)
