import signal
import time

import pytest

from camera_site import kill, wait_for
from camera_viewer import Gst, toy_detector


def test_it_returns_with_another_codec_and_size(server, clips, play):
    names = ("tcp", "udp")
    branches = (
        f"torchcamerasrc name={name} uri={server.uri()} transport={name} ! fakesink name={name}-sink" for name in names
    )
    viewer = play(" ".join(branches), names)
    for clip, width in {"h264": 320, "h265": 256, "mjpeg": 160, "with-audio": 192}.items():
        publisher = server.publish(clips[clip])
        for camera in viewer.branches:
            camera.wait_for_frames(width=width)
            assert camera.state == "streaming"
        kill(publisher)
        for camera in viewer.branches:
            camera.wait_for_state("offline")
    for name in names:
        wait_for(
            lambda name=name: viewer.changes(name)[-8:] == ["streaming", "offline"] * 4, "a message for each change"
        )
        assert viewer.changes(name)[0] == "connecting"
    assert viewer.is_undisturbed()


def test_it_starts_though_the_camera_is_off(make_server, clips, play, capfd):
    server = make_server()
    viewer = play(
        f"torchcamerasrc name=cam uri={server.uri()} latency=120 ! tee name=tee "
        "tee. ! queue ! videoconvert ! fakesink name=cam-sink sync=true "
        "tee. ! queue ! compositor ! fakesink sync=true "
        "videotestsrc name=other is-live=true ! fakesink name=other-sink sync=true",
        ("cam", "other"),
    )
    camera, other = viewer.branches
    assert viewer.reaches_playing()
    other.wait_for_frames()
    camera.wait_for_state("offline")
    query = Gst.Query.new_latency()
    assert camera.source.get_static_pad("src").query(query)
    assert query.parse_latency()[:2] == (True, 120 * Gst.MSECOND)
    wait_for(lambda: viewer.changes(field="reason") == ["", "The camera cannot be reached."], "the reason")

    server.start()
    server.publish(clips["h264"])
    camera.wait_for_frames(width=320)
    assert viewer.is_undisturbed()
    printed = capfd.readouterr().err
    if Gst.version() < (1, 28) and "gst_segment_clip" in printed:
        pytest.xfail("This compositor complains of a gap that comes before the first segment")
    assert "CRITICAL" not in printed
    assert "WARNING" not in printed


def test_faults_stay_with_their_own_cameras(server, clips, play):
    names = ("cam-sound", "cam-killed", "cam-frozen", "cam-blocked")
    publishers = {name: server.publish(clips["h264"], name) for name in names}
    branches = (
        f"torchcamerasrc name={name} uri={server.uri(name)} timeout=3000 ! {toy_detector(f'{name}-detect')} "
        f"! fakesink name={name}-sink"
        for name in names
    )
    viewer = play(" ".join(branches), names)
    sound, killed, frozen, blocked = viewer.branches
    for branch in viewer.branches:
        branch.wait_for_frames()

    kill(publishers[killed.name])
    publishers[frozen.name].send_signal(signal.SIGSTOP)
    blocked.unblocked.clear()
    killed.wait_for_state("offline")
    frozen.wait_for_state("offline")
    # Twice the timeout in all, and more frames than the blocked branch can store.
    sound.wait_for_frames(100)
    assert viewer.changes(frozen.name, "reason")[-1] == "No video came for 3000 ms."

    server.publish(clips["h264"], killed.name)
    publishers[frozen.name].send_signal(signal.SIGCONT)
    blocked.unblocked.set()
    returned = viewer.pipeline.get_current_running_time()
    for branch in viewer.branches:
        wait_for(lambda branch=branch: branch.frames[-1].pts > returned, f"fresh frames of {branch.name}")
    for branch in (sound, blocked):
        changes = viewer.changes(branch.name)
        assert changes[changes.index("streaming") :] == ["streaming"]
    assert viewer.is_undisturbed()


def test_it_outlasts_a_frozen_server(server, clips, view):
    server.publish(clips["h264"])
    viewer, camera = view(server.uri(), "timeout=3000")
    camera.wait_for_frames()
    server.freeze()
    camera.wait_for_state("offline")
    time.sleep(1)  # So that an attempt to connect meets it too.
    server.thaw()
    camera.wait_for_frames()
    assert viewer.is_undisturbed()


def test_a_pause_keeps_the_connection(server, clips, view):
    server.publish(clips["h264"])
    viewer, camera = view(server.uri(), "timeout=3000")
    camera.wait_for_frames()
    changes = viewer.changes()
    assert viewer.pipeline.set_state(Gst.State.PAUSED) == Gst.StateChangeReturn.NO_PREROLL
    time.sleep(3.5)
    viewer.pipeline.set_state(Gst.State.PLAYING)
    camera.wait_for_frames(25)
    assert camera.frames[-1].pts < camera.frames[-1].running_time + Gst.SECOND
    assert viewer.changes() == changes
    assert viewer.is_undisturbed()


@pytest.mark.parametrize("transport", ["tcp", "udp"])
def test_a_uri_may_have_a_query(server, clips, view, transport):
    server.publish(clips["h264"])
    viewer, camera = view(f"{server.uri()}?channel=1&subtype=0", f"transport={transport}")
    camera.wait_for_frames()
    assert viewer.is_undisturbed()


def test_a_camera_that_returns_in_a_format_that_downstream_refuses_is_offline(server, clips, view):
    publisher = server.publish(clips["h264"])
    viewer, camera = view(server.uri(), through=f"{toy_detector('detect')} ! video/x-raw,width=320 !")
    camera.wait_for_frames()
    kill(publisher)
    publisher = server.publish(clips["h265"])
    wait_for(lambda: any("Put videoconvertscale after" in warning for warning in viewer.warnings()), "the reason")
    kill(publisher)
    server.publish(clips["h264"])
    camera.wait_for_frames()
    wait_for(lambda: viewer.changes()[-3:] == ["streaming", "offline", "streaming"], "the changes")
    assert viewer.changes().count("streaming") == 2
    assert viewer.is_undisturbed()
