"""Builds the pipeline from a video file to an annotated MP4 and JSON Lines."""

from dataclasses import dataclass
from pathlib import Path

from video_demo.errors import DemoError
from video_demo.gstreamer import GLib, Gst
from video_demo.video import Video


@dataclass(frozen=True)
class Detector:
    model: Path
    device: str
    threshold: float | None


@dataclass(frozen=True)
class Outputs:
    video: Path
    detections: Path


def build_pipeline(video: Video, detector: Detector, outputs: Outputs) -> Gst.Pipeline:
    try:
        pipeline = Gst.parse_launch_full(_describe(video), None, Gst.ParseFlags.FATAL_ERRORS)
    except GLib.Error as error:
        raise DemoError(f"Cannot build the pipeline: {error.message}. Start the demo as ./run demo.") from error

    # Paths are set as properties, so that no character in a path can be taken for pipeline syntax.
    pipeline.get_by_name("source").set_property("location", str(video.path))
    pipeline.get_by_name("publish").set_property("location", str(outputs.detections.absolute()))
    pipeline.get_by_name("publish").set_property("stream-name", video.path.stem)
    pipeline.get_by_name("sink").set_property("location", str(outputs.video))
    detect = pipeline.get_by_name("detect")
    detect.set_property("model", str(detector.model))
    detect.set_property("device", detector.device)
    if detector.threshold is not None:
        detect.set_property("threshold", detector.threshold)
    return pipeline


def _describe(video: Video) -> str:
    # H.264 in 4:2:0, which every player takes, needs even sides.
    width, height = video.width + video.width % 2, video.height + video.height % 2
    pixel_aspect_ratio = f"{video.pixel_aspect_ratio.numerator}/{video.pixel_aspect_ratio.denominator}"
    stages = [
        "filesrc name=source",
        'decodebin caps="video/x-raw(ANY)" expose-all-streams=false',  # leaves sound undecoded
        "videoconvert name=entry",  # works only on formats that torchdetect does not take, such as 10-bit
        *(["videoflip video-direction=auto", "videoconvert"] if video.needs_rotation else []),
        "torchdetect name=detect overlay=true",
        "torchpublish name=publish",
        "queue",
        "videoconvert",
        "videoscale add-borders=false",
        f"video/x-raw,format=I420,width={width},height={height},pixel-aspect-ratio={pixel_aspect_ratio}",
        # With B-frames, mp4mux cuts the last frames off a video of varying frame rate.
        "x264enc speed-preset=veryfast pass=qual quantizer=20 vbv-buf-capacity=0 bframes=0",
        "mp4mux",
        "filesink name=sink",
    ]
    return " ! ".join(stages)
