import json
import statistics
import subprocess
from itertools import pairwise

import pytest

from camera_site import FFMPEG, wait_for
from camera_viewer import Gst

B_FRAMES = ["-c:v", "libx264", "-pix_fmt", "yuv420p", "-g", "12", "-bf", "3", "-b_strategy", "0"]


@pytest.fixture(scope="module")
def reordered(tmp_path_factory):
    """25 frames a second, most of them B-frames."""
    clip = tmp_path_factory.mktemp("reordered") / "clip.mp4"
    subprocess.run([*FFMPEG, "-f", "lavfi", "-i", "testsrc2=size=64x48:rate=25:d=40", *B_FRAMES, clip], check=True)
    return clip


def test_a_camera_with_b_frames_gives_even_times(server, reordered, play):
    server.publish(reordered)
    names = ("tcp", "udp")
    branches = (
        f"torchcamerasrc name={name} uri={server.uri()} transport={name} ! fakesink name={name}-sink" for name in names
    )
    viewer = play(" ".join(branches), names)
    for camera in viewer.branches:
        wait_for(lambda camera=camera: len(camera.frames) >= 60, "frames")
        steps = [(later.pts - earlier.pts) / Gst.MSECOND for earlier, later in pairwise(camera.frames[10:60])]
        # A publisher that a busy machine has held up makes the times jump, or gain by a quarter.
        assert min(steps) > 29
        assert statistics.median(steps) < 40.5
        assert sum(step > 40.5 for step in steps) <= 2


def test_a_frames_time_is_that_of_its_arrival_and_not_of_its_release(make_double, view):
    _, camera = view(make_double().uri(), "latency=600")
    camera.wait_for_frames(1)
    assert camera.frames[0].running_time - camera.frames[0].pts > 550 * Gst.MSECOND


SOUND = ["-f", "lavfi", "-i", "sine=d=2", "-c:a", "mp2"]
# The options before and after the input, and where a player shows the first frame, in milliseconds.
FILES = {
    "plain.mp4": ([], [], 0),
    "fragments.mp4": ([], ["-movflags", "frag_keyframe+empty_moov"], 80),
    "late-clock.ts": ([], ["-output_ts_offset", "3600"], 0),
    "cut.mp4": (["-ss", "0.2"], [], 0),
    "after-its-sound.mp4": (["-itsoffset", "0.6"], SOUND, 600),
    "after-its-sound.mkv": (["-itsoffset", "0.6"], SOUND, 600),
    "plain.avi": ([], [], 0),
    "bare.h264": ([], [], 0),
}


@pytest.mark.parametrize("name", FILES)
def test_a_files_lines_give_the_position_that_a_player_shows(reordered, tmp_path, view, name):
    before, after, first = FILES[name]
    clip, results = tmp_path / name, tmp_path / "results.jsonl"
    subprocess.run([*FFMPEG, *before, "-i", reordered, *after, "-c:v", "copy", "-t", "2", clip], check=True)
    viewer, _ = view(clip.as_uri(), through=f"torchpublish location={results} !")
    wait_for(viewer.has_ended, "EOS")
    viewer.stop()
    lines = [json.loads(line) for line in results.read_text().splitlines()][:25]
    times = [line["pts"] / Gst.MSECOND for line in lines]
    assert times == pytest.approx([first + 40 * number for number in range(25)], abs=15)
    assert {line["source"] for line in lines} == {str(clip)}
