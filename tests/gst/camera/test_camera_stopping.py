import time

import pytest

from camera_site import wait_for
from camera_viewer import Gst, held

# A stop that waited for the server would take the timeout, or twice that.
PATIENT = "timeout=60000"
PROMPT = 10


def on_both_transports(uri, copies, settings):
    names = tuple(f"{transport}{copy}" for transport in ("tcp", "udp") for copy in range(copies))
    branches = (
        f"torchcamerasrc name={name} uri={uri} transport={name[:3]} {settings} ! fakesink name={name}-sink"
        for name in names
    )
    return " ".join(branches), names


def test_a_stop_does_not_wait_for_a_frozen_server(server, clips, play):
    server.publish(clips["h264"])
    viewer = play(*on_both_transports(server.uri(), 1, PATIENT))
    for camera in viewer.branches:
        camera.wait_for_frames()
    server.freeze()
    assert viewer.stop() < PROMPT
    assert {camera.state for camera in viewer.branches} == {"stopped"}

    viewer.pipeline.set_state(Gst.State.PLAYING)
    for camera in viewer.branches:
        camera.wait_for_state("connecting")
    time.sleep(0.3)
    assert viewer.stop() < PROMPT


def test_it_can_be_stopped_alone_while_downstream_is_blocked(server, clips, view):
    server.publish(clips["h264"])
    viewer, camera = view(server.uri(), through="queue name=queue max-size-buffers=1 !")
    camera.wait_for_frames()
    queue = viewer.pipeline.get_by_name("queue")
    queue.get_static_pad("src").add_probe(Gst.PadProbeType.BLOCK_DOWNSTREAM, lambda *_: Gst.PadProbeReturn.OK)
    wait_for(lambda: queue.get_property("current-level-buffers") == 1, "the queue to fill")
    time.sleep(0.3)
    assert camera.source.set_state(Gst.State.NULL) == Gst.StateChangeReturn.SUCCESS
    assert camera.state == "stopped"


@pytest.mark.parametrize("is_on", [True, False])
def test_the_application_can_end_the_stream(server, clips, view, is_on):
    if is_on:
        server.publish(clips["h264"])
    viewer, camera = view(server.uri())
    camera.wait_for_state("streaming" if is_on else "offline")
    assert viewer.pipeline.send_event(Gst.Event.new_eos())
    wait_for(viewer.has_ended, "EOS")
    assert camera.state == "stopped"
    assert not viewer.errors()


def test_restarts_leave_no_thread_or_descriptor(server, clips, play):
    server.publish(clips["mjpeg"])
    viewer = play(*on_both_transports(server.uri(), 2, "latency=0"))
    for camera in viewer.branches:
        camera.wait_for_frames(1)
    viewer.stop()
    before = held()
    for cycle in range(30):
        viewer.pipeline.set_state(Gst.State.PLAYING)
        # Most stops interrupt the handshake, at a later point each time.
        if cycle % 10 == 0:
            for camera in viewer.branches:
                camera.wait_for_frames(1)
        else:
            time.sleep(cycle / 2000)
        assert not viewer.errors()
        viewer.stop()
    wait_for(lambda: all(count <= before[kind] for kind, count in held().items()), f"a return to {before}")
