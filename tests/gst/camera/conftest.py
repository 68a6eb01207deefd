import subprocess

import pytest

from camera_double import CameraDouble, coded_frames
from camera_site import FFMPEG, Server
from camera_viewer import Viewer

H264 = ["-c:v", "libx264", "-pix_fmt", "yuv420p", "-g", "10"]
# Each has a width of its own. RTP carries only JPEG's standard tables.
CLIPS = {
    "h264": (320, "mp4", H264),
    "open-gop": (288, "mp4", [*H264, "-r", "100", "-x264-params", "open-gop=1:b-adapt=0"]),
    "fast": (96, "mp4", [*H264, "-r", "100"]),
    "full-chroma": (352, "mp4", [*H264, "-pix_fmt", "yuv444p"]),
    "h265": (256, "mp4", ["-c:v", "libx265", "-pix_fmt", "yuv420p", "-x265-params", "keyint=10:log-level=none"]),
    "mjpeg": (160, "avi", ["-c:v", "mjpeg", "-pix_fmt", "yuvj420p", "-huffman", "0", "-force_duplicated_matrix", "1"]),
    "vp9": (176, "webm", ["-c:v", "libvpx-vp9", "-pix_fmt", "yuv420p"]),
    "with-audio": (192, "mp4", ["-f", "lavfi", "-i", "sine", "-map", "1", "-map", "0", "-c:a", "aac", *H264]),
    "audio-only": (16, "m4a", ["-f", "lavfi", "-i", "sine", "-map", "1", "-c:a", "aac"]),
    "unseekable": (128, "h264", H264),
    "unseekable-wider": (224, "h264", H264),
}


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """A second each, which is 25 frames unless another rate is given."""
    folder = tmp_path_factory.mktemp("clips")
    made = {}
    for name, (width, suffix, options) in CLIPS.items():
        made[name] = folder / f"{name}.{suffix}"
        picture = ["-f", "lavfi", "-i", f"testsrc2=size={width}x144:rate=25"]
        subprocess.run([*FFMPEG, *picture, *options, "-t", "1", made[name]], check=True)
    return made


@pytest.fixture
def make_server(tmp_path):
    """Servers that have not been started."""
    made = []

    def make():
        made.append(Server(tmp_path))
        return made[-1]

    yield make
    for each in made:
        each.kill()


@pytest.fixture
def server(make_server):
    made = make_server()
    made.start()
    return made


@pytest.fixture(scope="session")
def plain_frames(tmp_path_factory):
    clip = tmp_path_factory.mktemp("plain") / "clip.h264"
    subprocess.run([*FFMPEG, "-f", "lavfi", "-i", "testsrc2=size=64x48:d=0.4", *H264, "-bf", "0", clip], check=True)
    return coded_frames(clip)


@pytest.fixture
def make_double(plain_frames):
    made = []

    def make(**behaviour):
        made.append(CameraDouble(plain_frames, **behaviour))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def play(make_server):
    """Starts a pipeline, which is stopped before the servers are."""
    made = []

    def start(description, names=("cam",)):
        made.append(Viewer(description, names))
        made[-1].play()
        return made[-1]

    yield start
    for each in made:
        each.stop()


@pytest.fixture
def view(play):
    """Plays one source into a sink. Gives the viewer and its branch."""

    def start(uri, settings="", through=""):
        viewer = play(f'torchcamerasrc name=cam uri="{uri}" {settings} ! {through} fakesink name=cam-sink')
        return viewer, viewer.branches[0]

    return start
