import os
import subprocess

import pytest

from camera_site import PASSWORD, PATIENCE, wait_for
from camera_viewer import Gst


def only_error(viewer, camera):
    wait_for(viewer.errors, "an error")
    camera.wait_for_state("stopped")
    (error,) = viewer.errors()
    return error


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("", "There is no camera to read"),
        ("gopher://ann:secret@127.0.0.1/a", "gopher://ann:***@127.0.0.1/a is not a kind of URI"),
        ("rtsp:///a", "names no host"),
        ("rtsp://[::1/a", "is malformed"),
        ("file:///no/such/clip.mp4", "There is no file at file:///no/such/clip.mp4"),
    ],
)
def test_a_useless_uri_is_one_error(view, uri, expected):
    assert expected in only_error(*view(uri))


@pytest.mark.parametrize("loop", ["true", "false"])
@pytest.mark.parametrize("content", [b"", b"Not video. " * 500, bytes(5000)], ids=["empty", "text", "zeros"])
def test_a_file_with_no_video_is_one_error(tmp_path, view, content, loop):
    clip = tmp_path / "clip.mp4"
    clip.write_bytes(content)
    assert only_error(*view(clip.as_uri(), f"loop={loop}")).startswith(clip.as_uri())


def test_a_file_of_audio_is_one_error(clips, view):
    # Whether parsebin passes the demuxer's error on is a race.
    for _ in range(10):
        assert "No video was found." in only_error(*view(clips["audio-only"].as_uri(), "timeout=200"))


def test_a_camera_that_offers_only_audio_is_retried(server, clips, view):
    server.publish(clips["audio-only"])
    viewer, _ = view(server.uri())
    wait_for(lambda: any("offers no video" in warning for warning in viewer.warnings()), "the reason")
    server.kill()
    wait_for(lambda: "cannot be reached" in viewer.warnings()[-1], "the next attempt's reason")
    assert viewer.changes() == ["connecting", "offline"]
    assert viewer.is_undisturbed()


def test_video_that_downstream_refuses_is_one_error(server, clips, view):
    server.publish(clips["h264"])
    assert "Put videoconvertscale after" in only_error(*view(server.uri(), through="video/x-raw,width=8 !"))


def test_a_missing_decoder_is_one_error(server, clips):
    server.publish(clips["h265"])
    decoders = Gst.ElementFactory.list_get_elements(Gst.ELEMENT_FACTORY_TYPE_DECODER, Gst.Rank.MARGINAL)
    ranks = ",".join(f"{decoder.name}:0" for decoder in decoders if "265" in decoder.name)
    command = ["gst-launch-1.0", "torchcamerasrc", f"uri={server.uri()}", "!", "fakesink"]
    environment = os.environ | {"GST_PLUGIN_FEATURE_RANK": ranks}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert result.stderr.count("ERROR: from element") == 1
    assert "There is no decoder for video/x-h265" in result.stderr


@pytest.mark.parametrize("login", ["ann:wrong@", ""])
def test_a_wrong_password_is_named(server, clips, view, login):
    server.publish(clips["h264"], "locked")
    viewer, camera = view(server.uri("locked", login), "timeout=20000")
    wait_for(lambda: viewer.messages(Gst.MessageType.WARNING), "a warning")
    assert camera.state == "unauthorized"
    assert viewer.changes(field="reason")[-1] == "The user name or password is wrong or missing."
    warning, _ = viewer.messages(Gst.MessageType.WARNING)[0].parse_warning()
    assert warning.matches(Gst.ResourceError.quark(), Gst.ResourceError.NOT_AUTHORIZED)
    assert viewer.is_undisturbed()


def test_the_password_is_used_and_never_shown(server, clips, view):
    viewer, camera = view(server.uri("locked", f"ann:{PASSWORD}@"))
    camera.wait_for_state("offline")
    server.publish(clips["h264"], "locked")
    camera.wait_for_frames()
    shown = server.uri("locked", "ann:***@")
    assert camera.source.get_property("uri") == shown
    assert set(viewer.changes(field="uri")) == {shown}
    warnings = [str(message.parse_warning()) for message in viewer.messages(Gst.MessageType.WARNING)]
    assert shown in warnings[0]
    assert "hunter" not in "".join(warnings) + Gst.debug_bin_to_dot_data(viewer.pipeline, Gst.DebugGraphDetails.VERBOSE)


def test_the_password_is_in_no_output(server, clips):
    server.publish(clips["h264"], "locked")
    source = ["torchcamerasrc", f"uri={server.uri('locked', f'ann:{PASSWORD}@')}"]
    command = ["gst-launch-1.0", "-v", "-m", *source, "!", "fakesink", "num-buffers=3"]
    environment = os.environ | {"GST_DEBUG": "3,torch*:9"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE, check=True)
    assert "ann:***@" in result.stderr
    assert "hunter" not in result.stdout + result.stderr
