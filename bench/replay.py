"""Plays recorded boxes through elements, as the standard metadata that any detector would attach."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gi

gi.require_versions({"Gst": "1.0", "GstAnalytics": "1.0"})

from gi.repository import GLib, Gst, GstAnalytics  # noqa: E402

from mot_files import Row  # noqa: E402
from reference import json_lines  # noqa: E402


def replay(frames: Sequence[Sequence[Row]], size: tuple[int, int], rate: int, elements: str) -> list[dict[str, Any]]:
    """The lines that torchpublish writes after `elements`."""
    Gst.init([])
    person = GLib.quark_from_string("person")
    caps = f"video/x-raw,format=GRAY8,width={size[0]},height={size[1]},framerate={rate}/1"
    with TemporaryDirectory() as folder:
        results = Path(folder, "results.jsonl")
        pipeline = Gst.parse_launch(
            f'appsrc name=in format=time caps="{caps}" ! {elements} ! torchpublish location="{results}" ! fakesink'
        )
        source = pipeline.get_by_name("in")
        pipeline.set_state(Gst.State.PLAYING)
        try:
            for index, rows in enumerate(frames):
                buffer = Gst.Buffer.new_allocate(None, size[0] * size[1], None)
                buffer.pts = index * Gst.SECOND // rate
                relations = GstAnalytics.buffer_add_analytics_relation_meta(buffer)
                for row in rows:
                    left, top = round(row.x), round(row.y)
                    width, height = round(row.x + row.width) - left, round(row.y + row.height) - top
                    relations.add_od_mtd(person, left, top, width, height, row.confidence)
                source.emit("push-buffer", buffer)
            source.emit("end-of-stream")
            end = pipeline.get_bus().timed_pop_filtered(60 * Gst.SECOND, Gst.MessageType.EOS | Gst.MessageType.ERROR)
            if end is None or end.type != Gst.MessageType.EOS:
                raise RuntimeError(f"{elements} failed: {end.parse_error() if end else 'it did not end'}")
        finally:
            pipeline.set_state(Gst.State.NULL)
        return json_lines(results.read_text())
