"""Runs the pipeline to its end, or to a clean early end on Ctrl-C."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from video_demo.errors import DemoError
from video_demo.gstreamer import Gst
from video_demo.progress import Progress

POLL_MILLISECONDS = 200
MESSAGES = Gst.MessageType.EOS | Gst.MessageType.ERROR | Gst.MessageType.WARNING | Gst.MessageType.INFO


@dataclass(frozen=True)
class Outcome:
    device: str
    precision: str
    seconds: float
    interrupted: bool


def play(pipeline: Gst.Pipeline, progress: Progress) -> Outcome:
    try:
        # The model loads during this state change, so the clock starts after it.
        if pipeline.set_state(Gst.State.PAUSED) == Gst.StateChangeReturn.FAILURE:
            while message := pipeline.get_bus().pop_filtered(MESSAGES):
                _report(message, progress)
            raise DemoError("The pipeline did not start. Set GST_DEBUG=3 to see why.")
        with _catching_first_interrupt() as interrupt:
            return _play_to_end(pipeline, progress, interrupt)
    finally:
        progress.clear()
        pipeline.set_state(Gst.State.NULL)


def _play_to_end(pipeline: Gst.Pipeline, progress: Progress, interrupt: threading.Event) -> Outcome:
    detect, bus = pipeline.get_by_name("detect"), pipeline.get_bus()
    started, ending = time.monotonic(), False
    pipeline.set_state(Gst.State.PLAYING)
    while True:
        message = bus.timed_pop_filtered(POLL_MILLISECONDS * Gst.MSECOND, MESSAGES)
        seconds = time.monotonic() - started
        stats = detect.get_property("stats")
        if message and message.type == Gst.MessageType.EOS:
            return Outcome(stats.get_string("device"), stats.get_string("precision"), seconds, ending)
        if message:
            _report(message, progress)
        frames = stats.get_uint64("frames")[1]
        progress.update(frames, seconds)
        # An MP4 is playable only with a frame in it and the index that the end of the stream writes.
        if interrupt.is_set() and frames > 0 and not ending:
            ending = True
            progress.note("Finishing the frames under way. Press Ctrl-C again to give them up.")
            # EOS enters after the decoder, so that the data which the demuxer has read ahead is dropped.
            pipeline.get_by_name("entry").get_static_pad("sink").send_event(Gst.Event.new_eos())


def _report(message: Gst.Message, progress: Progress) -> None:
    if message.type == Gst.MessageType.ERROR:
        raise DemoError(message.parse_error()[0].message)
    if message.type == Gst.MessageType.WARNING:
        progress.note(f"Warning: {message.parse_warning()[0].message}")
    elif message.type == Gst.MessageType.INFO:
        progress.note(message.parse_info()[0].message)


@contextmanager
def _catching_first_interrupt() -> Iterator[threading.Event]:
    interrupt = threading.Event()

    def on_interrupt(*_: object) -> None:
        if interrupt.is_set():
            raise KeyboardInterrupt
        interrupt.set()

    previous = signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield interrupt
    finally:
        signal.signal(signal.SIGINT, previous)
