#!/usr/bin/env python3
"""Prints each object's parent, rotation, mask and keypoints, and the attributes that you name.

details.py 'torchfilesrc location=street.mp4 ! torchdetect model=yolo11n-seg.onnx' [ATTRIBUTE...]
"""

import struct
import sys
from array import array
from collections.abc import Iterator

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstAnalytics", "1.0")
gi.require_version("GstVideo", "1.0")
from appsink import samples  # noqa: E402
from gi.repository import GLib, Gst, GstAnalytics, GstVideo  # noqa: E402


def mask_lines(meta: GstAnalytics.RelationMeta, index: int) -> Iterator[str]:
    if Gst.version() < (1, 26):
        return
    for other in range(GstAnalytics.relation_get_length(meta)):
        if meta.get_relation(index, other) & GstAnalytics.RelTypes.RELATE_TO:
            is_mask, entry = meta.get_segmentation_mtd(other)
            if is_mask:
                # The mask has its own resolution, which its video meta gives. It is stretched over this rectangle.
                mask, x, y, width, height = entry.get_mask()
                pixels = mask.extract_dup(0, mask.get_size())
                yield f"mask: {1 - pixels.count(0) / len(pixels):.2f} of {width} x {height} at {x} {y}"


def answer_in(attribute: Gst.Structure) -> str:
    if attribute.has_field("skipped"):
        return "skipped"
    if attribute.has_field("embedding"):
        values = array("f", attribute.get_value("embedding").get_data())
        return f"{len(values)} numbers from {values[0]:.2f}"
    return f"{attribute.get_string('label') or attribute.get_string('text')} {attribute.get_value('confidence'):.2f}"


def region_lines(region: GstVideo.VideoRegionOfInterestMeta, attributes: list[str]) -> Iterator[str]:
    if region.parent_id >= 0:
        yield f"parent: {region.parent_id}"
    if (rotated := region.get_param("rotated")) is not None:
        width, height, cx, cy, angle = map(rotated.get_value, ["width", "height", "cx", "cy", "angle"])
        yield f"rotated: {width:.1f} x {height:.1f} at {cx:.1f} {cy:.1f}, by {angle:.2f}"
    if (keypoints := region.get_param("keypoints")) is not None:
        for x, y, confidence in struct.iter_unpack("3f", keypoints.get_value("points").get_data()):
            yield f"keypoint: {x:.1f} {y:.1f} {confidence:.2f}"
    for name in attributes:
        if (attribute := region.get_param(name)) is not None:
            yield f"{name}: {answer_in(attribute)}"


def print_frame(frame: int, buffer: Gst.Buffer, attributes: list[str]) -> None:
    meta = GstAnalytics.buffer_get_analytics_relation_meta(buffer)
    for index in range(GstAnalytics.relation_get_length(meta) if meta is not None else 0):
        is_detection, detection = meta.get_od_mtd(index)
        if is_detection:
            print(f"frame {frame}: {GLib.quark_to_string(detection.get_obj_type())} {index}")
            region = GstVideo.buffer_get_video_region_of_interest_meta_id(buffer, index)
            for line in [*mask_lines(meta, index), *(region_lines(region, attributes) if region else [])]:
                print(f"  {line}")


def main(description: str, *attributes: str) -> None:
    Gst.init([])
    try:
        pipeline = Gst.parse_launch(f"{description} ! appsink name=sink sync=false max-buffers=4")
    except GLib.Error as error:
        sys.exit(error.message)
    for frame, sample in enumerate(samples(pipeline)):
        print_frame(frame, sample.get_buffer(), list(attributes))


if __name__ == "__main__":
    if len(sys.argv) < 2:
        print(f"Usage: {sys.argv[0]} 'SOURCE ! torchdetect model=MODEL' [ATTRIBUTE...]", file=sys.stderr)
        sys.exit(2)
    main(*sys.argv[1:])
