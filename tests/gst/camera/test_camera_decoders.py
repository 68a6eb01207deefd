"""What NVDEC needs of the source, shown with a decoder that opens as it does."""

import threading
import time
from itertools import pairwise
from typing import ClassVar

import pytest

from camera_site import kill, wait_for
from camera_viewer import Gst, Viewer

CONTEXT = "gst.cuda.context"
# The ways in which a decoder that has opened can fail.
OBSTACLES = {
    "refuses": "capsfilter caps=video/x-h264,width=16",
    "posts-an-error": "identity error-after=1",
    "gives-nothing": "identity drop-probability=1",
}


class MockNvdec(Gst.Bin):
    opens = True
    obstacle = "identity"
    contexts: ClassVar[list[str]] = []
    starts: ClassVar[list[float]] = []
    set_up = threading.Event()

    def __init__(self):
        super().__init__()
        decoder = Gst.parse_bin_from_description(f"{self.obstacle} ! avdec_h264", True)
        self.add(decoder)
        for name in ("sink", "src"):
            self.add_pad(Gst.GhostPad.new(name, decoder.get_static_pad(name)))
        decoder.get_static_pad("sink").add_probe(Gst.PadProbeType.EVENT_DOWNSTREAM, self.set_up_for_caps)

    @classmethod
    def set_up_for_caps(cls, _pad, info):
        if info.get_event().type != Gst.EventType.CAPS:
            return Gst.PadProbeReturn.OK
        cls.starts.append(time.monotonic())
        cls.set_up.wait(30)
        return Gst.PadProbeReturn.REMOVE

    def do_set_context(self, _context):
        self.contexts.append("given")

    def do_change_state(self, change):
        if change == Gst.StateChange.NULL_TO_READY:
            if not self.opens:
                self.message_full(Gst.MessageType.ERROR, Gst.CoreError.quark(), 1, "No GPU", None, __file__, "open", 0)
                return Gst.StateChangeReturn.FAILURE
            query = Gst.Query.new_context(CONTEXT)
            if self.get_static_pad("src").peer_query(query):
                self.contexts.append("downstream")
            else:
                self.post_message(Gst.Message.new_need_context(self, CONTEXT))
        return Gst.Bin.do_change_state(self, change)


MockNvdec.set_metadata("Mock NVDEC", "Codec/Decoder/Video/Hardware", "For tests", "The gst-torch contributors")
for name, direction, caps in (
    ("sink", Gst.PadDirection.SINK, "video/x-h264"),
    ("src", Gst.PadDirection.SRC, "video/x-raw"),
):
    MockNvdec.add_pad_template(Gst.PadTemplate.new(name, direction, Gst.PadPresence.ALWAYS, Gst.Caps.from_string(caps)))
Gst.Element.register(None, "mocknvdec", Gst.Rank.NONE, MockNvdec)


@pytest.fixture(autouse=True)
def _mock_stands_in():
    MockNvdec.opens = True
    MockNvdec.obstacle = "identity"
    MockNvdec.contexts.clear()
    MockNvdec.starts.clear()
    MockNvdec.set_up.set()
    # Where there is a real one, it would be the substitute.
    ranks = {"mocknvdec": 1000, "nvh264dec": Gst.Rank.NONE}
    factories = [factory for name in ranks if (factory := Gst.ElementFactory.find(name))]
    before = [factory.get_rank() for factory in factories]
    for factory in factories:
        factory.set_rank(ranks[factory.get_name()])
    yield
    for factory, rank in zip(factories, before, strict=True):
        factory.set_rank(rank)


@pytest.fixture
def viewer(clips):
    """Not yet started."""
    made = Viewer(f"torchcamerasrc name=cam uri={clips['h264'].as_uri()} loop=true ! fakesink name=cam-sink", ("cam",))
    yield made
    made.stop()


def play_a_frame(viewer):
    viewer.pipeline.set_state(Gst.State.PLAYING)
    viewer.branches[0].wait_for_frames(1)
    assert viewer.is_undisturbed()


def test_the_decoder_asks_downstream(viewer):
    asked = []

    def answer(_pad, info):
        asked.append(info.get_query().type)
        return Gst.PadProbeReturn.HANDLED if asked[-1] == Gst.QueryType.CONTEXT else Gst.PadProbeReturn.OK

    viewer.pipeline.get_by_name("cam-sink").get_static_pad("sink").add_probe(Gst.PadProbeType.QUERY_DOWNSTREAM, answer)
    play_a_frame(viewer)
    assert MockNvdec.contexts == ["downstream"]
    assert {Gst.QueryType.CAPS, Gst.QueryType.ALLOCATION} <= set(asked)


def test_the_decoder_gets_the_pipelines_context(viewer):
    context = Gst.Context.new(CONTEXT, True)
    viewer.pipeline.set_context(context)
    play_a_frame(viewer)
    assert MockNvdec.contexts == ["given"]


def test_the_decoder_asks_the_application_last(viewer):
    play_a_frame(viewer)
    assert [each.parse_context_type()[1] for each in viewer.messages(Gst.MessageType.NEED_CONTEXT)] == [CONTEXT]


def test_a_decoder_that_does_not_open_is_replaced(viewer):
    MockNvdec.opens = False
    play_a_frame(viewer)
    assert MockNvdec.contexts == []


def substitutions(viewer):
    return [warning for warning in viewer.warnings() if "mocknvdec cannot decode the video, so avdec_h264" in warning]


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_a_decoder_that_cannot_decode_a_file_is_replaced(clips, view, obstacle):
    MockNvdec.obstacle = OBSTACLES[obstacle]
    viewer, camera = view(clips["h264"].as_uri())
    wait_for(viewer.has_ended, "EOS")
    assert len(camera.frames) == 25
    assert len(substitutions(viewer)) == 1
    assert not viewer.errors()


def test_a_decoder_that_gives_nothing_of_a_camera_is_replaced(server, clips, view):
    MockNvdec.obstacle = OBSTACLES["gives-nothing"]
    server.publish(clips["fast"])
    viewer, camera = view(server.uri(), "timeout=2000 latency=0")
    wait_for(lambda: substitutions(viewer), "a substitute")
    camera.wait_for_frames()
    assert viewer.is_undisturbed()


def test_a_decoder_that_refuses_a_camera_is_replaced_until_it_reconnects(server, clips, view):
    MockNvdec.obstacle = OBSTACLES["refuses"]
    publisher = server.publish(clips["fast"])
    viewer, camera = view(server.uri(), "latency=0")
    wait_for(lambda: substitutions(viewer), "a substitute")
    MockNvdec.obstacle = "identity"
    MockNvdec.contexts.clear()
    viewer.pipeline.set_context(Gst.Context.new(CONTEXT, True))
    kill(publisher)
    server.publish(clips["h264"])
    camera.wait_for_frames(width=320)
    assert MockNvdec.contexts == ["given"]
    assert len(substitutions(viewer)) == 1


def test_software_is_no_substitute_where_only_cuda_memory_is_taken(clips, view):
    MockNvdec.obstacle = OBSTACLES["refuses"]
    viewer, _ = view(clips["h264"].as_uri(), through="video/x-raw(memory:CUDAMemory) !")
    wait_for(viewer.errors, "an error")
    assert "of a profile or size that mocknvdec cannot decode" in viewer.errors()[0]


LONGEST_TURN = 0.25


@pytest.fixture
def queue_up(play, clips):
    """Starts sources whose decoders hang while they are set up, so that each holds its init slot until the limit."""

    def start(count):
        MockNvdec.set_up.clear()
        play(f"torchcamerasrc uri={clips['h264'].as_uri()} ! fakesink " * count, ())
        wait_for(lambda: len(MockNvdec.starts) > 1, "a second decoder")

    yield start
    MockNvdec.set_up.set()


def test_hardware_decoders_start_one_at_a_time_though_each_hangs(queue_up):
    began = time.monotonic()
    queue_up(4)
    wait_for(lambda: len(MockNvdec.starts) == 4, "every decoder")
    assert all(start - began >= place * LONGEST_TURN for place, start in enumerate(MockNvdec.starts))


def test_a_source_stops_without_waiting_for_its_init_slot(queue_up, clips, view):
    queue_up(60)
    viewer, _ = view(clips["h264"].as_uri())
    wait_for(lambda: viewer.messages(Gst.MessageType.NEED_CONTEXT), "its decoder")
    time.sleep(LONGEST_TURN)
    viewer.stop()
    assert len(MockNvdec.starts) < 60


def test_a_file_that_waits_for_its_init_slot_loses_nothing(queue_up, clips, view):
    queue_up(8)
    viewer, camera = view(clips["h264"].as_uri())
    wait_for(lambda: len(MockNvdec.starts) == 9, "its turn")
    MockNvdec.set_up.set()
    wait_for(viewer.has_ended, "EOS")
    assert len(camera.frames) == 25


@pytest.mark.parametrize("clip", ["fast", "h264", "open-gop"])
def test_a_camera_that_waits_long_for_its_init_slot_begins_with_fresh_frames(queue_up, server, clips, view, clip):
    server.publish(clips[clip])
    queue_up(20)
    viewer, camera = view(server.uri(), "timeout=2000")
    wait_for(lambda: len(MockNvdec.starts) >= 20, "the turn before its own")
    turn_came = viewer.pipeline.get_current_running_time() - int((time.monotonic() - MockNvdec.starts[19]) * Gst.SECOND)
    MockNvdec.set_up.set()
    camera.wait_for_frames(50)
    assert camera.frames[0].pts > turn_came - Gst.SECOND
    assert max(later.pts - earlier.pts for earlier, later in pairwise(camera.frames)) < Gst.SECOND
    assert len(MockNvdec.starts) == 21
    assert not [warning for warning in viewer.warnings() if "cannot decode" in warning or "damaged" in warning]
    assert viewer.is_undisturbed()


def test_frames_dropped_during_the_wait_for_the_init_slot_are_no_overload(queue_up, server, clips, view):
    server.publish(clips["fast"])
    queue_up(40)
    viewer, camera = view(server.uri(), "timeout=5000")
    wait_for(lambda: camera.source.get_property("stats").get_value("dropped") > 0, "a full backlog")
    assert camera.source.get_property("stats").get_value("overloaded") == 0
    assert not [warning for warning in viewer.warnings() if "dropped" in warning]
