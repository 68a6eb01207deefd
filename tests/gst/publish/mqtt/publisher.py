"""torchpublish in this process, fed frame by frame."""

import time

import gi

from broker import PATIENCE, wait_until

gi.require_version("Gst", "1.0")
gi.require_version("GstVideo", "1.0")
from gi.repository import Gst, GstVideo  # noqa: E402

Gst.init(None)
SIDE = 220
CROSSING = 25  # Frames, which last a second.
CAPS = f"video/x-raw,format=GRAY8,width={SIDE},height={SIDE},framerate=25/1"


class Publisher:
    def __init__(self, location: str, settings: str = "", before: str = "", live: bool = True) -> None:
        self.pipeline = Gst.parse_launch(
            f"appsrc name=in format=time is-live={live} max-bytes=0 caps={CAPS} ! {before} "
            f'torchpublish name=publish location="{location}" {settings} '
            "! fakesink name=out signal-handoffs=true async=false sync=false"
        )
        self.element = self.pipeline.get_by_name("publish")
        self.pushed = 0
        self.passed = 0
        self._messages: list[Gst.Message] = []
        self.pipeline.get_by_name("out").connect("handoff", self._count)
        self.start()

    def start(self) -> None:
        self.pipeline.set_state(Gst.State.PLAYING)

    def feed(self, frames: int) -> None:
        for _ in range(frames):
            self.push_buffer(Gst.Buffer.new_wrapped(bytes(SIDE * SIDE)))

    def push(self, frames: int = 1) -> None:
        """Returns once they have come out again."""
        self.feed(frames)
        self.wait_for_video()

    def push_buffer(self, buffer: Gst.Buffer) -> None:
        buffer.pts = self.pushed * Gst.SECOND // 25
        self.pushed += 1
        self.pipeline.get_by_name("in").emit("push-buffer", buffer)

    def report_camera(self, state: str, name: str = "", reason: str = "", scheme: str = "rtsp") -> None:
        """As torchcamerasrc does."""
        report = Gst.Structure.new_empty("GstTorchCameraState")
        address = f"{scheme}://camera/{name}"
        for field, value in {"state": state, "reason": reason, "name": name, "address": address}.items():
            report.set_value(field, value)
        event = Gst.Event.new_custom(Gst.EventType.CUSTOM_DOWNSTREAM_OOB, report)
        self.element.get_static_pad("sink").send_event(event)

    def wait_for_video(self) -> None:
        wait_until(lambda: self.passed == self.pushed, "the video to pass")

    def send_end(self) -> None:
        self.pipeline.get_by_name("in").emit("end-of-stream")

    def end(self) -> None:
        self.send_end()
        wait_until(self.has_ended, "the end")

    def has_ended(self) -> bool:
        return bool(self._posted(Gst.MessageType.EOS))

    def stop(self) -> float:
        """Returns the seconds that it took."""
        began = time.monotonic()
        self.pipeline.set_state(Gst.State.READY)
        return time.monotonic() - began

    def close(self) -> None:
        self.pipeline.set_state(Gst.State.NULL)

    def stat(self, name: str) -> int:
        stats = self.element.get_property("stats")
        return stats.get_value(name)

    def counts(self) -> tuple[int, int, int]:
        return self.stat("delivered"), self.stat("queued"), self.stat("lost")

    def wait_for_connection(self) -> None:
        wait_until(lambda: self.stat("connected"), "a connection")

    def warnings(self) -> list[str]:
        return [message.parse_warning()[0].message for message in self._posted(Gst.MessageType.WARNING)]

    def errors(self) -> list[str]:
        return [message.parse_error()[0].message for message in self._posted(Gst.MessageType.ERROR)]

    def wait_for_warning(self, words: str, patience: float = PATIENCE) -> None:
        try:
            wait_until(lambda: any(words in text for text in self.warnings()), f'"{words}"', patience)
        except TimeoutError as error:
            raise TimeoutError(f"{error}, and got {self.warnings() + self.errors()}") from None

    def _posted(self, kind: Gst.MessageType) -> list[Gst.Message]:
        while message := self.pipeline.get_bus().pop():
            self._messages.append(message)
        return [message for message in self._messages if message.type == kind]

    def _count(self, *_: object) -> None:
        self.passed += 1


def cross(publisher: Publisher, times: int = 1) -> None:
    """Someone walks to and fro across the middle. Returns once the frames have passed."""
    for _ in range(times * CROSSING):
        leg, step = divmod(publisher.pushed, CROSSING)
        x = 40 + 4 * (CROSSING - step if leg % 2 else step)
        buffer = Gst.Buffer.new_wrapped(bytes(SIDE * SIDE))
        GstVideo.buffer_add_video_region_of_interest_meta(buffer, "person", x, 60, 40, 80)
        publisher.push_buffer(buffer)
    publisher.wait_for_video()
