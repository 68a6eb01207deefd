"""Probes a video file before the slow steps begin."""

import os
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from video_demo.errors import DemoError
from video_demo.gstreamer import GLib, Gst, GstPbutils

PROBE_SECONDS = 30


@dataclass(frozen=True)
class Video:
    """The size and pixel aspect ratio are those of the upright picture. Phones store their video rotated."""

    path: Path
    width: int
    height: int
    pixel_aspect_ratio: Fraction
    needs_rotation: bool
    estimated_frames: int | None

    @property
    def aspect_ratio(self) -> float:
        return float(self.pixel_aspect_ratio * self.width / self.height)


def probe_video(path: Path) -> Video:
    if not path.exists():
        raise DemoError(f"There is no file {path}. Give the path of a video, or none to use the sample clip.")
    if not path.is_file() or not os.access(path, os.R_OK):
        raise DemoError(f"{path} is not a readable file. Give the path of a video, such as an MP4.")
    try:
        contents = GstPbutils.Discoverer.new(PROBE_SECONDS * Gst.SECOND).discover_uri(path.absolute().as_uri())
    except GLib.Error as error:
        if error.matches(Gst.core_error_quark(), Gst.CoreError.MISSING_PLUGIN):
            raise DemoError(
                f"{path} is not a video that this GStreamer has a decoder for."
                " Convert it first: ./run ffmpeg -i VIDEO converted.mp4"
            ) from error
        raise DemoError(f"{path} is not a video that GStreamer can read: {error.message}") from error
    streams = [stream for stream in contents.get_video_streams() if stream.get_width() and not stream.is_image()]
    if not streams:
        raise DemoError(f"{path} holds no video that GStreamer can decode. Give a video file, such as an MP4.")

    stream = streams[0]
    width, height = stream.get_width(), stream.get_height()
    pixel_aspect_ratio = Fraction(stream.get_par_num() or 1, stream.get_par_denom() or 1)
    tags = stream.get_tags()
    orientation = (tags and tags.get_string(Gst.TAG_IMAGE_ORIENTATION)[1]) or "rotate-0"
    if orientation.endswith(("-90", "-270")):
        width, height, pixel_aspect_ratio = height, width, 1 / pixel_aspect_ratio

    duration = contents.get_duration()
    seconds = 0 if duration == Gst.CLOCK_TIME_NONE else duration / Gst.SECOND
    frames = round(seconds * stream.get_framerate_num() / (stream.get_framerate_denom() or 1))
    return Video(path, width, height, pixel_aspect_ratio, orientation != "rotate-0", frames or None)
