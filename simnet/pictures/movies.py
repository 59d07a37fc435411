"""Frames to a GIF, an MP4 or an HTML player, one at a time, so that memory stays flat."""

import io
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image
from scipy.spatial import KDTree

from nodes.errors import InputError
from simnet.pictures.pages import data_uri, render

Pixels = NDArray[np.uint32]
"""Height × width, each the four bytes of an RGBA colour."""

CLEAR = 255  # the palette's last index lets the frame before show through
EXACT_COLOURS = 64  # the commonest colours are kept as they are, so that flat areas have no tint


@dataclass(frozen=True)
class Movie:
    """What a writer needs. `frames` can be read only once."""

    frames: Iterable[Pixels]
    samples: Sequence[Pixels]
    """A few of the frames, which give the size and the colours of all."""
    fps: int
    title: str


def find_writer(path: Path) -> Callable[[Movie, Path], None]:
    """The writer for a file's ending. It fails now rather than after the slow part."""
    match path.suffix.lower():
        case ".gif":
            return _write_gif
        case ".html":
            return _write_player
        case ".mp4":
            return partial(_write_mp4, ffmpeg=_find_ffmpeg())
    raise InputError(f"{path}: an animation's name must end in .gif, .mp4 or .html.")


def _write_gif(movie: Movie, path: Path) -> None:
    # Pillow's own `save_all` would hold every frame in memory.
    with path.open("wb") as file:
        for index, (corner, patch) in enumerate(_patches(movie)):
            if index == 0:
                file.writelines(GifImagePlugin.getheader(patch, info={"loop": 0})[0])
            options: dict[str, Any] = {"duration": 1000 / movie.fps, "transparency": CLEAR}
            file.writelines(GifImagePlugin.getdata(patch, corner, disposal=1, **options))
        file.write(b";")


def _write_player(movie: Movie, path: Path) -> None:
    def as_png(patch: Image.Image) -> str:
        buffer = io.BytesIO()
        patch.save(buffer, "png", transparency=CLEAR, compress_level=3)
        return data_uri("image/png", buffer.getvalue())

    # One whole frame a second, so that the slider never has far to redraw.
    patches = [(*corner, as_png(patch)) for corner, patch in _patches(movie, movie.fps)]
    height, width = movie.samples[0].shape
    render("player.html", path, movie=movie, patches=patches, width=width, height=height)


def _write_mp4(movie: Movie, path: Path, ffmpeg: str) -> None:
    height, width = movie.samples[0].shape
    source = f"-f rawvideo -pix_fmt rgba -s {width}x{height} -r {movie.fps} -i -"
    # H.264 in 4:2:0 is what slides and browsers play. With no look-ahead it takes half the memory.
    encoding = "-c:v libx264 -preset veryfast -tune zerolatency -crf 20 -pix_fmt yuv420p -threads 1"
    container = "-movflags +faststart -f mp4"
    options = f"-loglevel error -y {source} {encoding} {container}".split()
    command = [ffmpeg, *options, str(path.absolute())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as encoder:
        assert encoder.stdin is not None
        with suppress(BrokenPipeError):  # its own words, below, say why it left
            encoder.stdin.writelines(frame.tobytes() for frame in movie.frames)
        complaint = encoder.communicate()[1].decode(errors="replace").strip()
    if encoder.returncode:
        raise InputError(
            f"{ffmpeg} could not encode the MP4: {complaint}\n"
            "Install an ffmpeg that has libx264, or write a .gif or .html."
        )


def _find_ffmpeg() -> str:
    if found := shutil.which("ffmpeg"):
        return found
    try:
        return str(import_module("imageio_ffmpeg").get_ffmpeg_exe())
    except (ImportError, RuntimeError):
        raise InputError(
            "MP4 needs an encoder, and no ffmpeg is on PATH. Install ffmpeg, or run: "
            "pip install imageio-ffmpeg. A .gif or .html needs neither."
        ) from None


def _patches(movie: Movie, whole_every: int = 0) -> Iterator[tuple[tuple[int, int], Image.Image]]:
    """What each frame changes: a top left corner, and an image in the movie's one palette."""
    palette = _palette(movie.samples)
    nearest = KDTree(palette)
    known = np.full(1 << 24, CLEAR, np.uint8)  # each colour's index, found when it first appears
    before = np.zeros_like(movie.samples[0])  # unlike any opaque pixel
    for index, frame in enumerate(movie.frames):
        if whole_every and index % whole_every == 0:
            before = np.zeros_like(frame)
        changed = frame != before
        changed[0, 0] |= not changed.any()  # a patch cannot be empty
        rows, columns = (np.flatnonzero(changed.any(axis)) for axis in (1, 0))
        box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        colours = frame[changed] & 0xFFFFFF
        new = np.unique(colours[known[colours] == CLEAR])
        known[new] = nearest.query(_rgb(new))[1]
        indices = np.full(changed[box].shape, CLEAR, np.uint8)
        indices[changed[box]] = known[colours]
        patch = Image.fromarray(indices)
        patch.putpalette(palette.tobytes().ljust(256 * 3, b"\xff"))
        yield (int(columns[0]), int(rows[0])), patch
        before = frame


def _palette(samples: Sequence[Pixels]) -> NDArray[np.uint8]:
    """Up to 255 colours: the commonest, then a median cut that gives rare ones an equal say."""
    colours, counts = np.unique([frame[::2, ::2] for frame in samples], return_counts=True)
    cut = Image.fromarray(_rgb(colours)[None]).quantize(CLEAR - EXACT_COLOURS).getpalette()
    commonest = _rgb(colours[np.argsort(-counts)[:EXACT_COLOURS]])
    return np.vstack([commonest, np.array(cut, np.uint8).reshape(-1, 3)])[:CLEAR]


def _rgb(colours: Pixels) -> NDArray[np.uint8]:
    return colours.view(np.uint8).reshape(-1, 4)[:, :3]
