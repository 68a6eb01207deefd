#!/usr/bin/env python3
"""Prints the label and the box of each object in a video: appsink.py MODEL VIDEO"""

import signal
import sys
from collections.abc import Iterator
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstAnalytics", "1.0")
from gi.repository import GLib, Gst, GstAnalytics  # noqa: E402


def samples(pipeline: Gst.Pipeline) -> Iterator[Gst.Sample]:
    """Yields each sample until EOS. Errors arrive on the bus, so the sink and the bus are polled in turn."""
    sink, bus = pipeline.get_by_name("sink"), pipeline.get_bus()
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while True:
            if sample := sink.emit("try-pull-sample", Gst.SECOND // 10):
                yield sample
            elif message := bus.pop_filtered(Gst.MessageType.ERROR):
                error, detail = message.parse_error()
                sys.exit("The file holds no video." if "not-linked" in (detail or "") else error.message)
            elif sink.get_property("eos"):
                return
    finally:
        pipeline.set_state(Gst.State.NULL)


def objects(buffer: Gst.Buffer) -> Iterator[tuple[str, float, int, int, int, int]]:
    """Yields the label, confidence, x, y, width and height of each object."""
    meta = GstAnalytics.buffer_get_analytics_relation_meta(buffer)
    if meta is None:  # The model skipped this frame.
        return
    for index in range(GstAnalytics.relation_get_length(meta)):
        is_detection, detection = meta.get_od_mtd(index)
        if is_detection:
            _, x, y, width, height, confidence = detection.get_location()
            yield GLib.quark_to_string(detection.get_obj_type()), confidence, x, y, width, height


def main(model: str, video: str) -> None:
    if not Path(video).exists():
        sys.exit(f"There is no video at {video}.")
    Gst.init([])
    if Gst.ElementFactory.find("torchdetect") is None:
        sys.exit("There is no torchdetect. Check that GST_PLUGIN_PATH names the plugin's folder.")
    pipeline = Gst.parse_launch(
        "filesrc name=source ! decodebin ! torchdetect name=detector ! appsink name=sink sync=false max-buffers=4"
    )
    pipeline.get_by_name("source").set_property("location", video)
    pipeline.get_by_name("detector").set_property("model", model)
    for frame, sample in enumerate(samples(pipeline)):
        for label, confidence, x, y, width, height in objects(sample.get_buffer()):
            print(f"frame {frame}: {label} {confidence:.2f} x={x} y={y} width={width} height={height}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        print(f"Usage: {sys.argv[0]} MODEL VIDEO", file=sys.stderr)
        sys.exit(2)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # A closed pipe, as with `| head`, ends the program quietly.
    main(*sys.argv[1:])
