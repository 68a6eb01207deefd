import itertools
import subprocess

import pytest

from camera_site import FFMPEG


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def play(tmp_path):
    pytest.importorskip("gi")
    from file_run import Run

    outputs = (tmp_path / f"run-{number}.jsonl" for number in itertools.count())
    return lambda location, *parts, **settings: Run(location, next(outputs), *parts, **settings)


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    """A folder of videos, each of 30 frames of 128x96 at 25 a second unless its name says otherwise."""
    made = tmp_path_factory.mktemp("videos")

    def ffmpeg(words):
        subprocess.run([*FFMPEG, *words.split()], cwd=made, check=True)

    scene = "-f lavfi -i testsrc2=128x96:r=25:d=1.2 -f lavfi -i sine=d=1.2"
    ffmpeg(f"{scene} -c:v libx264 -bf 2 -g 10 -pix_fmt yuv420p -c:a aac index-last.mp4")
    ffmpeg(
        "-i index-last.mp4 -c copy -movflags faststart h264.mp4 -c copy -an h264.mkv -c copy -an h264.ts "
        "-c copy -an h264.h264 -c copy -an -output_ts_offset 1000 late.ts -c copy -an -output_ts_offset 10 late.mkv "
        "-c copy -an -use_editlist 0 no-edit-list.mp4 "
        "-c copy h264.flv "
        "-c copy -an -streamid 0:300 other-program.ts -c copy -vn sound.m4a -c copy -vn sound.ts "
        "-map 0:v -map 0:a -map 0:a -c copy -c:a:1 alac two-sounds.mov "
        "-c:v mpeg4 -bf 2 -an mpeg4.avi -c:v mjpeg -an jpeg.mjpeg -c:v libvpx-vp9 -deadline realtime -an vp9.webm "
        "-c:v ffv1 -pix_fmt yuv411p -an 411.mkv -c:v ffv1 -pix_fmt yuv440p -an 440.mkv "
        "-c:v ffv1 -pix_fmt yuv420p10le -an 10-bit.mkv"
    )
    ffmpeg("-ss 0.2 -i h264.mp4 -c copy edited.mp4")
    ffmpeg("-display_rotation 90 -i h264.mp4 -c copy turned.mp4")
    ffmpeg("-itsoffset 0.5 -i h264.mp4 -i h264.mp4 -map 0:v -map 1:a -c copy after-sound.mp4")
    ffmpeg("-i h264.mkv -vf setpts=PTS+gte(N\\,15)*5/TB -fps_mode vfr -c:v libx264 -bf 0 pause.mkv")
    return made
