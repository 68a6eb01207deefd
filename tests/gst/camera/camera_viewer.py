"""A pipeline in this process, and a record of what its cameras give and say."""

import os
import threading
import time
import zlib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import gi

from camera_site import PATIENCE, wait_for

gi.require_version("Gst", "1.0")
from gi.repository import GLib, Gst  # noqa: E402

Gst.init(None)
# GLib would keep idle threads for 15 s, and a test that counts threads would have to wait for them.
GLib.ThreadPool.set_max_unused_threads(0)


@dataclass
class Frame:
    pts: int
    width: int
    running_time: int
    checksum: int


def held() -> dict[str, int]:
    """The threads and descriptors of this process."""
    return {kind: len(list(Path("/proc/self", kind).iterdir())) for kind in ("task", "fd")}


def toy_detector(name: str, device: str = "cpu") -> str:
    model = f"{os.environ['GST_TORCH_BUILD_DIR']}/tests/toy-models/v8.torchscript"
    return f"torchdetect name={name} model={model} device={device}"


class Branch:
    """The source named `name`, and the fakesink named `name`-sink."""

    def __init__(self, pipeline: Gst.Pipeline, name: str) -> None:
        self.name = name
        self.source = pipeline.get_by_name(name)
        self.frames: list[Frame] = []
        self.unblocked = threading.Event()
        self.unblocked.set()
        sink = pipeline.get_by_name(f"{name}-sink")
        sink.set_property("signal-handoffs", True)
        sink.connect("handoff", self._take)

    @property
    def state(self) -> str:
        return str(self.source.get_property("state").value_nick)

    def wait_for_state(self, state: str) -> None:
        wait_for(lambda: self.state == state, f"{self.name} to be {state}")

    def wait_for_frames(self, count: int = 10, width: int | None = None) -> None:
        seen = len(self.frames)
        wait_for(
            lambda: sum(width in (None, frame.width) for frame in self.frames[seen:]) >= count,
            f"{count} more frames of {self.name}",
        )

    def has_rising_times(self) -> bool:
        return all(first.pts < second.pts for first, second in pairwise(self.frames))

    def _take(self, sink: Gst.Element, buffer: Gst.Buffer, pad: Gst.Pad) -> None:
        caps = pad.get_current_caps()
        width = caps.get_structure(0).get_value("width")
        checksum = zlib.crc32(buffer.extract_dup(0, buffer.get_size()))
        self.frames.append(Frame(buffer.pts, width, sink.get_current_running_time(), checksum))
        self.unblocked.wait()


class Viewer:
    def __init__(self, description: str, names: tuple[str, ...]) -> None:
        self.pipeline = Gst.parse_launch(description)
        self.branches = [Branch(self.pipeline, name) for name in names]
        self._messages: list[Gst.Message] = []

    def play(self) -> None:
        self.pipeline.set_state(Gst.State.PLAYING)

    def messages(self, kind: Gst.MessageType) -> list[Gst.Message]:
        while message := self.pipeline.get_bus().pop():
            self._messages.append(message)
        return [message for message in self._messages if message.type == kind]

    def errors(self) -> list[str]:
        return [message.parse_error()[0].message for message in self.messages(Gst.MessageType.ERROR)]

    def warnings(self) -> list[str]:
        return [message.parse_warning()[0].message for message in self.messages(Gst.MessageType.WARNING)]

    def changes(self, name: str = "cam", field: str = "state") -> list[str]:
        """One field of each of a source's messages."""
        posted = [message for message in self.messages(Gst.MessageType.ELEMENT) if message.src.name == name]
        values = [message.get_structure().get_value(field) for message in posted if message.has_name("camera-state")]
        return [getattr(value, "value_nick", value) for value in values]

    def forget(self) -> None:
        """Lets go of the record so far. A message keeps its element alive."""
        self.messages(Gst.MessageType.ANY)
        self._messages.clear()
        for branch in self.branches:
            branch.frames.clear()

    def has_ended(self) -> bool:
        return bool(self.messages(Gst.MessageType.EOS))

    def is_undisturbed(self) -> bool:
        return not self.errors() and not self.has_ended() and all(each.has_rising_times() for each in self.branches)

    def reaches_playing(self) -> bool:
        result, state, _ = self.pipeline.get_state(PATIENCE * Gst.SECOND)
        return (result, state) == (Gst.StateChangeReturn.SUCCESS, Gst.State.PLAYING)

    def stop(self) -> float:
        """Returns the seconds that it took."""
        for branch in self.branches:
            branch.unblocked.set()
        began = time.monotonic()
        self.pipeline.set_state(Gst.State.NULL)
        return time.monotonic() - began
