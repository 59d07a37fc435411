import shutil
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageSequence

import simnet
from simnet.pictures import FloorPlan, animate
from simnet.pictures.animation import frame_times
from simnet.pictures.movies import Movie, find_writer
from simnet.pictures.scene import Scene
from simnet.pictures.stage import Stage
from simnet.pictures.style import styled
from simnet.result import Result
from simnet.saved.folder import save_run
from simnet.saved.sources import load_result
from simnet.tables import Format, anchors_table, write_table

SMALL = {"duration": 0.25, "width": 480}


def frames(path):
    with Image.open(path) as gif:
        return np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)])


def run(*arguments):
    command = [sys.executable, "-m", "simnet", "animate", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def movie():
    """A red square that crosses a white picture, and rests for one frame on the way."""
    pixels = np.full((12, 32, 48, 4), 255, np.uint8)
    for frame, left in zip(pixels, [0, 0, *range(4, 44, 4)], strict=True):
        frame[8:16, left : left + 8, 1:3] = 0
    packed = list(pixels.view(np.uint32)[..., 0])
    return Movie(packed, packed[:1], fps=5, title="</script><b>x</b>"), pixels[..., :3]


def test_a_gif_holds_exactly_its_frames(movie, tmp_path):
    path = tmp_path / "a.gif"
    find_writer(path)(movie[0], path)
    assert (frames(path) == movie[1]).all()
    with Image.open(path) as gif:
        assert (gif.info["duration"], gif.info["loop"]) == (200, 0)


def test_an_mp4_holds_its_frames(movie, tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not on PATH")
    path = tmp_path / "a.mp4"
    find_writer(path)(movie[0], path)
    decode = ["ffmpeg", "-i", path, "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    decoded = np.frombuffer(subprocess.run(decode, capture_output=True).stdout, np.uint8)
    assert abs(decoded.reshape(movie[1].shape) - movie[1].astype(int)).mean() < 3


def test_the_player_plays_and_seeks(movie, tmp_path, tab):
    path = tmp_path / "a.html"
    find_writer(path)(movie[0], path)
    tab.goto(path.as_uri())
    tab.wait_for_selector("canvas[data-frame='2']")
    read = "canvas => [...canvas.getContext('2d').getImageData(0, 0, 48, 32).data]"
    for frame in (9, 3):
        tab.get_by_label("Frame").fill(str(frame))
        shown = tab.wait_for_selector(f"canvas[data-frame='{frame}']").evaluate(read)
        assert (np.reshape(shown, (32, 48, 4))[..., :3] == movie[1][frame]).all()
    assert tab.title() == "</script><b>x</b>"


def test_the_estimate_crosses_the_map_at_an_even_pace(walk, tmp_path):
    table = {key: walk().table[key] for key in ("time", "x", "y")}
    shares = []
    animate(Result(table, {}), tmp_path / "a.gif", duration=0.25, progress=shares.append)
    middle = frames(tmp_path / "a.gif")[:, 200:500, 80:]
    fronts = [np.flatnonzero((frame.sum(axis=-1) < 200).any(axis=0))[-1] for frame in middle]
    assert np.diff(fronts) == pytest.approx((fronts[-1] - fronts[0]) / 4, abs=3)
    assert fronts[-1] - fronts[0] > 900
    assert shares == [0.2, 0.4, 0.6, 0.8, 1]


def test_a_floor_plan_lies_under_the_map_the_right_way_up(walk, tmp_path):
    plan = Image.new("RGB", (20, 20), "#00ff00")
    plan.paste("#ff00ff", (0, 0, 20, 10))
    plan.save(tmp_path / "plan.png")
    plan = FloorPlan(tmp_path / "plan.png", (0, 0, 10, 10))
    animate(walk(), tmp_path / "a.gif", floor_plan=plan, **SMALL)
    red, green, _ = np.moveaxis(frames(tmp_path / "a.gif")[0, :, :240].astype(int), -1, 0)
    top, bottom = np.nonzero(red - green > 100)[0], np.nonzero(green - red > 100)[0]
    assert min(len(top), len(bottom)) > 5000
    assert np.median(top) < np.median(bottom)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "odd",
    [
        {"rows": 1},
        {"rows": 3, "targets": [f"tag{number}" for number in range(250)]},
        {"names": ["$\\bad{$", "_x", "<b>x</b>", "Küche\nлево"], "targets": ["$a$", "$\\b$"]},
    ],
)
def test_odd_results_are_drawn(walk, tmp_path, odd):
    result = walk(**odd)
    result.table["std_x"][0] = np.nan
    animate(result, tmp_path / "a.gif", **SMALL)
    assert frames(tmp_path / "a.gif").shape == (5, 270, 480, 3)


def test_a_missing_encoder_names_the_remedy(walk, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(simnet.InputError, match="pip install imageio-ffmpeg"):
        animate(walk(), tmp_path / "a.mp4")
    assert not list(tmp_path.iterdir())


def test_a_failing_encoder_is_quoted_and_the_old_file_is_kept(walk, tmp_path, monkeypatch):
    encoder, old = tmp_path / "ffmpeg", tmp_path / "a.mp4"
    encoder.write_text("#!/bin/sh\necho Unknown encoder >&2; exit 1\n")
    encoder.chmod(0o755)
    old.write_text("old")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(simnet.InputError, match="Unknown encoder"):
        animate(replace(walk(), residuals=None), old, **SMALL)
    assert old.read_text() == "old"


def test_without_a_display_the_remedy_is_a_file(walk):
    matplotlib.use("agg")
    with pytest.raises(simnet.InputError, match=r"-o track\.gif"):
        animate(walk())


def test_the_command_animates_a_track_file(walk, tmp_path):
    result = walk()
    tables = {
        "track": result.table,
        "truth": result.truth,
        "anchors": anchors_table(result.anchors),
    }
    for name, table in tables.items():
        write_table(table, tmp_path / f"{name}.csv")
    given = "--anchors", tmp_path / "anchors.csv", "--truth", tmp_path / "truth.csv"
    done = run(tmp_path / "track.csv", *given, "--duration", 0.5, "-o", tmp_path / "a.gif")
    assert (done.returncode, done.stdout) == (0, "")
    assert "Drawing 10 frames from 400 rows" in done.stderr
    assert frames(tmp_path / "a.gif").shape == (10, 720, 1280, 3)


def test_the_command_refuses_an_unknown_format(walk, tmp_path):
    write_table(walk().table, tmp_path / "track.csv")
    done = run(tmp_path / "track.csv", "-o", tmp_path / "a.avi")
    assert done.returncode == 2
    assert done.stderr.endswith("must end in .gif, .mp4 or .html.\n")


def test_long_idle_spells_are_hurried_through(walk):
    result = walk()
    result.table["time"] = result.table["time"] + 86_400 * (result.table["time"] > 50)
    times = frame_times(Scene(result), 300)
    assert (times[0], times[-1]) == (0, 86_500)
    assert np.count_nonzero((times > 51) & (times < 86_449)) <= 6


def test_a_run_folder_is_animated_with_all_that_it_holds(tmp_path):
    save_run(simnet.run("site", overrides={"duration": 5.0}), tmp_path)
    for folder in (tmp_path, tmp_path / "dust"):
        loaded = load_result(folder, None, None, Format())
        figure = Figure()
        with styled():
            Stage(Scene(loaded), figure, "Title", 1.0, None).show(4.0)
        titles = {ax.get_title("left"): ax for ax in figure.axes}
        assert {"Title", "Error", "Weights"} <= titles.keys()
        labels = {line.get_label() for line in titles["Error"].lines}
        assert {"actual", "claimed", "bound"} <= labels
