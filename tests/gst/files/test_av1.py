import subprocess

import pytest

from camera_site import FFMPEG
from reference import launch

# By name: FFmpeg's pixel format, and GStreamer's.
FORMATS = {
    "8-bit.mp4": ("yuv420p", "I420"),
    "8-bit.webm": ("yuv420p", "I420"),
    "10-bit.mp4": ("yuv420p10le", "I420_10LE"),
    "10-bit.webm": ("yuv420p10le", "I420_10LE"),
    "444.mkv": ("yuv444p", "Y444"),
    "rgb.mkv": ("gbrp", "GBR"),
}
SOURCES = ["torchfilesrc location={}", "torchcamerasrc uri=file://{}", "filesrc location={} ! decodebin"]


@pytest.fixture(scope="module")
def av1(tmp_path_factory):
    if subprocess.run(["gst-inspect-1.0", "--exists", "torchav1dec"], check=False).returncode != 0:
        pytest.skip("Built without dav1d")
    folder = tmp_path_factory.mktemp("av1")
    coding = ["-c:v", "libaom-av1", "-cpu-used", "8", "-g", "6"]
    outputs = [word for name, (pixels, _) in FORMATS.items() for word in (*coding, "-pix_fmt", pixels, folder / name)]
    outputs += [*coding, "-pix_fmt", "gray10le", folder / "grey.mkv"]
    outputs += [*coding, "-colorspace", "bt709", "-color_range", "pc", "-pix_fmt", "yuv420p", folder / "full.ivf"]
    subprocess.run([*FFMPEG, "-f", "lavfi", "-i", "testsrc2=72x48:r=25:d=0.48", *outputs], check=True)
    return folder


@pytest.fixture(autouse=True)
def _only_our_decoder(monkeypatch):
    monkeypatch.setenv("GST_PLUGIN_FEATURE_RANK", "nvav1dec:0,av1dec:0,dav1ddec:0")


def decoded_by_ffmpeg(file):
    return subprocess.run([*FFMPEG, "-i", file, "-f", "rawvideo", "-"], capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("source", "name"),
    [(source, name) for source in SOURCES for name in FORMATS if source == SOURCES[0] or "bit" in name],
)
def test_every_frame_is_ffmpegs(av1, tmp_path, source, name):
    launch(f"{source.format(av1 / name)} ! video/x-raw,format={FORMATS[name][1]} ! filesink location={tmp_path}/raw")
    assert (tmp_path / "raw").read_bytes() == decoded_by_ffmpeg(av1 / name)


def test_grey_gets_neutral_chroma(av1, tmp_path):
    launch(f"torchfilesrc location={av1}/grey.mkv ! filesink location={tmp_path}/raw")
    luma, size = decoded_by_ffmpeg(av1 / "grey.mkv"), 2 * 72 * 48
    frames = [luma[start : start + size] + b"\0\2" * (size // 4) for start in range(0, len(luma), size)]
    assert (tmp_path / "raw").read_bytes() == b"".join(frames)


def test_the_colours_are_described_by_the_bitstream(av1):
    command = ["gst-launch-1.0", "-v", "torchfilesrc", f"location={av1}/full.ivf", "!", "fakesink"]
    caps = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    assert "colorimetry=(string)1:3:" in caps  # Full range, and BT.709's matrix.


def test_it_plays_on_after_a_damaged_frame(av1, folder, play):
    probe = ["ffprobe", "-show_entries", "packet=pos", "-of", "csv=p=0", av1 / "8-bit.mp4"]
    start = int(subprocess.run(probe, capture_output=True, check=True).stdout.split()[1])
    content = bytearray((av1 / "8-bit.mp4").read_bytes())
    content[start + 4 : start + 40] = b"\xff" * 36
    (folder / "a.mp4").write_bytes(content)
    played = play(folder)
    assert played.places("a.mp4")[-6:] == list(range(240, 480, 40))
    (warning,) = played.complaints
    assert "damaged" in warning


def test_without_it_the_remedy_is_dav1d(av1, monkeypatch):
    monkeypatch.setenv("GST_PLUGIN_FEATURE_RANK", "nvav1dec:0,av1dec:0,dav1ddec:0,torchav1dec:0")
    with pytest.raises(RuntimeError, match=r"no decoder for video/x-av1\. Install dav1d"):
        launch(f"torchfilesrc location={av1}/8-bit.mp4 ! fakesink")
