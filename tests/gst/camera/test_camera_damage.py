import random
import subprocess
import time

import pytest

from camera_site import FFMPEG, wait_for
from camera_viewer import toy_detector

FRAMES = 100


@pytest.fixture(scope="module")
def recordings(clips, tmp_path_factory):
    """Four seconds in each container, with any index at the start."""
    folder = tmp_path_factory.mktemp("recordings")
    made = {suffix: folder / f"clip.{suffix}" for suffix in ("mp4", "mkv", "ts", "h264")}
    outputs = [word for file in made.values() for word in ("-c", "copy", file)]
    subprocess.run([*FFMPEG, "-stream_loop", "3", "-i", clips["h264"], "-movflags", "faststart", *outputs], check=True)
    return {suffix: file.read_bytes() for suffix, file in made.items()}


def cut(content):
    return content[: len(content) // 2]


def overwritten(content):
    third = len(content) // 3
    return content[:third] + random.Random(1).randbytes(third) + content[2 * third :]


def stored(folder, content):
    (folder / "clip").write_bytes(content)
    return folder / "clip"


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "h264"])
def test_an_undamaged_file_gets_no_warning(recordings, tmp_path, view, suffix):
    viewer, camera = view(stored(tmp_path, recordings[suffix]).as_uri())
    wait_for(viewer.has_ended, "EOS")
    assert len(camera.frames) == FRAMES
    assert viewer.warnings() == []


@pytest.mark.parametrize(
    ("suffix", "damage", "expected"),
    [
        ("mp4", cut, "The video ends early"),
        ("mkv", cut, "The video ends early"),
        ("mp4", overwritten, "Some frames are damaged or missing"),
        ("mkv", overwritten, "damaged"),
        ("ts", overwritten, "Some frames are damaged or missing"),
    ],
)
def test_a_damaged_file_gives_what_it_can_and_one_warning(recordings, tmp_path, view, suffix, damage, expected):
    viewer, camera = view(stored(tmp_path, damage(recordings[suffix])).as_uri())
    wait_for(viewer.has_ended, "EOS")
    assert FRAMES / 4 < len(camera.frames) < FRAMES
    (warning,) = viewer.warnings()
    assert expected in warning
    assert not viewer.errors()


@pytest.mark.parametrize("damage", [cut, overwritten])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "h264"])
def test_what_decodebin_makes_of_a_damaged_file_is_inferred(recordings, tmp_path, play, suffix, damage):
    file = stored(tmp_path, damage(recordings[suffix]))
    viewer = play(f"filesrc name=cam location={file} ! decodebin ! {toy_detector('detect')} ! fakesink name=cam-sink")
    wait_for(viewer.has_ended, "EOS")
    inferred = viewer.pipeline.get_by_name("detect").get_property("stats").get_value("inferred")
    assert FRAMES / 4 < inferred == len(viewer.branches[0].frames) < FRAMES


def test_a_recording_that_lost_its_index_is_one_error(clips, tmp_path, view):
    viewer, camera = view(stored(tmp_path, cut(clips["h264"].read_bytes())).as_uri(), "timeout=200")
    wait_for(viewer.errors, "an error")
    camera.wait_for_state("stopped")
    (error,) = viewer.errors()
    assert "No video was found." in error


def test_neither_joining_a_camera_nor_falling_behind_it_counts_as_damage(server, clips, view):
    server.publish(clips["open-gop"])
    viewer, camera = view(server.uri(), "timeout=2000")
    camera.wait_for_frames(30)
    camera.unblocked.clear()
    time.sleep(0.8)  # More frames than can wait.
    camera.unblocked.set()
    camera.wait_for_frames(120)
    assert [warning for warning in viewer.warnings() if "damaged" in warning] == []


def test_a_camera_comes_back_from_damaged_video(server, clips, view):
    # One second in three, so that it cannot be missed.
    server.publish(clips["h264"], options=["-bsf:v", "h264_mp4toannexb,noise=amount='50*between(mod(n,75),25,49)'"])
    viewer, camera = view(server.uri())
    original, sound = view(clips["h264"].as_uri())
    wait_for(original.has_ended, "the sound pictures")
    pictures = {frame.checksum for frame in sound.frames}

    wait_for(lambda: any("damaged" in warning for warning in viewer.warnings()), "a warning")
    warned = len(camera.frames)
    wait_for(
        lambda: len(camera.frames) >= warned + 15 and all(frame.checksum in pictures for frame in camera.frames[-15:]),
        "sound pictures again",
    )
    assert viewer.is_undisturbed()
