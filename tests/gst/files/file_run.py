"""Runs a pipeline that begins with torchfilesrc in this process, and records what it gives and says."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from camera_site import PATIENCE
from camera_viewer import Gst

MILLISECOND = 1_000_000


@dataclass
class Frame:
    stream_id: str
    running_time: int
    pixels: Any  # Rows of RGB, or None for another format.


class Run:
    """Plays `torchfilesrc ! BEFORE torchpublish ! AFTER` to its end or its first error."""

    def __init__(
        self, location: Path | str, output: Path, before: str = "", after: str = "fakesink", **settings: object
    ) -> None:
        self.frames: list[Frame] = []
        self.errors: list[str] = []
        self.warnings: list[str] = []
        self.infos: list[str] = []
        self.reports: list[dict[str, Any]] = []
        pipeline = Gst.parse_launch(f"torchfilesrc name=files ! {before} torchpublish location={output} ! {after}")
        source = pipeline.get_by_name("files")
        source.set_properties(location=os.fspath(location), **settings)
        source.get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, self._take_frame)
        pipeline.set_state(Gst.State.PLAYING)
        try:
            while self._take_message(pipeline.get_bus().timed_pop(PATIENCE * Gst.SECOND)):
                pass
            while message := pipeline.get_bus().pop():
                self._take_message(message)
        finally:
            pipeline.set_state(Gst.State.NULL)
        self.lines = [json.loads(line) for line in output.read_text().splitlines()] if self.frames else []

    @property
    def names(self) -> list[str]:
        """Of the files that gave lines, in order."""
        return list(dict.fromkeys(Path(line["source"]).name for line in self.lines))

    @property
    def complaints(self) -> list[str]:
        return self.errors + self.warnings

    def places(self, name: str) -> list[int]:
        """The file's `pts`, in milliseconds."""
        return [round(line["pts"] / MILLISECOND) for line in self.lines if Path(line["source"]).name == name]

    def _take_frame(self, pad: Gst.Pad, info: Gst.PadProbeInfo) -> Gst.PadProbeReturn:
        buffer, caps, pixels = info.get_buffer(), pad.get_current_caps(), None
        fields = caps.get_structure(0)
        if fields.get_value("format") == "RGB":
            width, height = fields.get_value("width"), fields.get_value("height")
            rows = np.frombuffer(buffer.extract_dup(0, buffer.get_size()), np.uint8).reshape(height, -1)
            pixels = rows[:, : 3 * width].reshape(height, width, 3)
        event = pad.get_sticky_event(Gst.EventType.SEGMENT, 0)
        running_time = event.parse_segment().to_running_time(Gst.Format.TIME, buffer.pts)
        self.frames.append(Frame(pad.get_stream_id(), running_time, pixels))
        return Gst.PadProbeReturn.OK

    def _take_message(self, message: Gst.Message | None) -> bool:
        assert message is not None, "The pipeline hangs"
        if message.type == Gst.MessageType.ERROR:
            self.errors.append(message.parse_error()[0].message)
        elif message.type == Gst.MessageType.WARNING:
            self.warnings.append(message.parse_warning()[0].message)
        elif message.type == Gst.MessageType.INFO:
            self.infos.append(message.parse_info()[0].message)
        elif message.type == Gst.MessageType.ELEMENT and message.has_name("file-done"):
            fields = message.get_structure()
            names = map(fields.nth_field_name, range(fields.n_fields()))
            self.reports.append({name: fields.get_value(name) for name in names})
        return message.type not in (Gst.MessageType.ERROR, Gst.MessageType.EOS)
