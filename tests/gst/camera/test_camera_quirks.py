"""What cameras do that the standard leaves open, or forbids."""

import struct

import pytest

from camera_double import DESCRIPTION
from camera_site import wait_for


def assert_plays(view, double, settings="", path="site/cam", frames=5):
    viewer, camera = view(double.uri(path=path), settings)
    wait_for(lambda: len(camera.frames) >= frames or viewer.warnings(), "frames")
    assert viewer.warnings() == []
    assert double.count("PLAY") == 1
    return viewer, camera


def last(double, method):
    return [request for request in double.requests if request.method == method][-1]


@pytest.mark.parametrize(
    ("path", "header", "control", "track", "refusal"),
    [
        ("a/cam", "", "t", "/a/cam/t", 404),
        ("a/cam", "", "t", "/a/t", 404),
        ("a/cam", "", "t", "/a/t", 0),
        ("a/cam", "", "?type=video", "/a/cam?type=video", 400),
        ("a/cam", "Content-Base: ROOT/a/cam/", "/a/cam/t", "/a/cam/t", 404),
        ("a/cam", "Content-Base: ROOT/a/cam/", "*", "/a/cam/", 404),
        ("a/cam", "Content-Base: /b/", "t", "/b/t", 404),
        ("a/cam", "Content-Location: ROOT/b/", "t", "/b/t", 404),
        ("a/cam", "Content-Location: ROOT/b/", "t", "/a/cam/t", 404),
        ("a/cam?c=1", "Content-Base: ROOT/a/cam?c=1/", "t", "/a/cam?c=1/t", 451),
        ("a/cam?c=1", "Content-Base: ROOT/a/cam/?c=1", "t", "/a/cam/t", 451),
    ],
)
def test_a_track_is_found_however_its_name_is_meant(make_double, view, path, header, control, track, refusal):
    double = make_double()
    root = double.uri(path="").rstrip("/")

    def amend(request, answer):
        if request.method == "DESCRIBE":
            return 200, [header.replace("ROOT", root) or "Server: -"], DESCRIPTION.replace("track1", control)
        return (refusal, [], "") if request.method == "SETUP" and request.uri != root + track else answer

    double.amend = amend
    assert_plays(view, double, path=path)


def describing(description):
    return lambda request, answer: (*answer[:2], description) if request.method == "DESCRIBE" else answer


def test_the_first_video_in_plain_rtp_is_played(make_double, view):
    before = "m=audio 0 RTP/AVP 0\r\na=control:a\r\nm=video 0 RTP/SAVP 26\r\na=control:b\r\nm=video"
    description = DESCRIPTION.replace("m=video", before) + "m=video 0 RTP/AVP 26\r\na=control:c\r\n"
    double = make_double(amend=describing(description))
    assert_plays(view, double)
    assert last(double, "SETUP").uri.endswith("/track1")


def test_the_described_profile_and_start_are_asked_for(make_double, view):
    description = DESCRIPTION.replace("RTP/AVP", "RTP/AVPF").replace("m=video", "a=range:npt=now-\r\nm=video")
    double = make_double(amend=describing(description))
    assert_plays(view, double)
    assert last(double, "SETUP").headers["Transport"].startswith("RTP/AVPF/TCP;")
    assert last(double, "PLAY").headers["Range"] == "npt=now-"


@pytest.mark.parametrize("behaviour", [{"has_udp": False}, {"trailer": "\r\n"}], ids=str)
def test_udp_plays(make_double, view, behaviour):
    assert_plays(view, make_double(**behaviour), "transport=udp")


def test_udp_outlives_the_connection_but_not_the_session(make_double, view):
    double = make_double(hangs_up_after="PLAY")
    viewer, camera = assert_plays(view, double, "transport=udp timeout=600000")
    wait_for(lambda: double.count("GET_PARAMETER"), "a new connection")
    camera.wait_for_frames(80)  # A hang-up within a second of an answer says nothing of the session.
    assert last(double, "GET_PARAMETER").headers["Session"] == "7"
    double.amend = lambda request, answer: (454, [], "") if request.method == "GET_PARAMETER" else answer
    double.hang_up()
    wait_for(lambda: "offline" in viewer.changes(), "the loss")


@pytest.mark.parametrize("reply", [None, (501, [], "")], ids=["ignored", "refused"])
def test_options_stands_in_for_a_keep_alive_that_fails(make_double, view, reply):
    def amend(request, answer):
        status, headers, body = answer
        shortened = [header.replace(";timeout=60", "; timeout = 1") for header in headers]
        return reply if request.method == "GET_PARAMETER" else (status, shortened, body)

    double = make_double(amend=amend)
    assert_plays(view, double)
    wait_for(lambda: double.count("OPTIONS") >= 2, "OPTIONS")
    assert (double.count("PLAY"), last(double, "OPTIONS").headers["Session"]) == (1, "7")


def test_parameter_sets_may_be_marked_as_frames(make_double, view):
    assert_plays(view, make_double(marks_parameter_sets=True), frames=35)


def goodbye(sender):
    return struct.pack(">BBHI20xBBHI", 0x80, 200, 6, sender, 0x81, 203, 1, sender)


def test_only_the_videos_own_rtcp_bye_ends_it(make_double, view):
    double = make_double(report=goodbye(2))
    viewer, _ = assert_plays(view, double, frames=20)
    double.report = goodbye(1)
    wait_for(lambda: "The stream ended." in viewer.changes(field="reason"), "the end")
