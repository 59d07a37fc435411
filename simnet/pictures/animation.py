"""An animation of a result, written to a file or played in a window."""

import logging
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from nodes.errors import InputError
from nodes.messages import Floats, Progress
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
    progress: Progress = lambda share: None,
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
    if result.truth is not None and not scene.scored:
        log.warning("The truth is left out: it shares no target and time span with the estimates.")
    if title is None:
        title = "Track" if scene.spatial else ": ".join(filter(None, ["Fused series", result.name]))
    times = frame_times(scene, round(duration * FPS))
    trail = float(np.median(np.diff(times))) * min(TRAIL * FPS, len(times) / 6)

    def camera(figure: Figure) -> _Camera:
        return _Camera(Stage(scene, figure, title, trail, floor_plan), figure)

    if path is None:
        _play(camera, times)
        return
    write = find_writer(Path(path))
    log.info("Drawing %d frames from %s rows.", len(times), f"{len(result.table['time']):,}")
    shoot = camera(_offscreen(width)).shoot

    def frames() -> Iterator[Pixels]:
        for done, time in enumerate(times, 1):
            yield shoot(time)
            progress(done / len(times))

    samples = [shoot(time) for time in frame_times(scene, PALETTE_FRAMES)]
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


class _Camera:
    """Keeps a picture of what never moves, and draws the rest over it."""

    def __init__(self, stage: Stage, figure: Figure) -> None:
        self._stage, self._figure = stage, figure
        self._canvas: Any = figure.canvas
        self._canvas.mpl_connect("draw_event", self._keep_backdrop)  # also when a window is resized
        self._canvas.draw()

    def draw(self, time: float) -> None:
        self._canvas.restore_region(self._backdrop)
        for artist in self._stage.show(time):
            self._figure.draw_artist(artist)
        self._canvas.blit()

    def shoot(self, time: float) -> Pixels:
        self.draw(time)
        return np.array(self._canvas.buffer_rgba()).view(np.uint32)[..., 0]

    def _keep_backdrop(self, _: object) -> None:
        self._backdrop = self._canvas.copy_from_bbox(self._figure.bbox)


def _offscreen(width: int) -> Figure:
    dpi = width / SIZE[0]
    even = 2 * np.round(np.array(SIZE) * dpi / 2)  # H.264 takes no odd size
    return FigureCanvasAgg(Figure(figsize=tuple((even + 0.01) / dpi), dpi=dpi)).figure


def _play(camera: Callable[[Figure], _Camera], times: Floats) -> None:
    from matplotlib import pyplot

    figure = pyplot.figure(figsize=SIZE)
    try:
        if not (figure.canvas.required_interactive_framework and figure.canvas.supports_blit):
            raise InputError(
                "No window can be opened here. Name a file to write, as in -o track.gif."
            )
        draw, loop = camera(figure).draw, cycle(times)
        timer = figure.canvas.new_timer(1000 // FPS)
        timer.add_callback(lambda: draw(next(loop)))
        figure.canvas.mpl_connect("close_event", lambda _: timer.stop())
        timer.start()
        pyplot.show(block=True)
    finally:
        pyplot.close(figure)
