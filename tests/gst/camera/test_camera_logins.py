import time

import pytest

from camera_site import wait_for

RIGHT = "ann:right@"
WRONG = "ann:wrong@"


def several(camera, login, count):
    names = tuple(f"cam{number}" for number in range(count))
    branches = (
        f"torchcamerasrc name={name} uri={camera.uri(login, f'{name}/main')} ! fakesink name={name}-sink"
        for name in names
    )
    return " ".join(branches), names


@pytest.mark.parametrize(
    "behaviour",
    [
        {"offers": ["Basic"]},
        {"offers": ["MD5"]},
        {"offers": ["SHA-256"], "qop": "auth,auth-int"},
        {"offers": ["SHA-256", "MD5"]},
        {"offers": ["Basic", "SHA-512-256", "SHA-256"]},
        {"spent_nonce": ", stale=TRUE"},
        {"spent_nonce": ""},
        {"closes_after_challenge": True},
    ],
    ids=str,
)
def test_the_right_password_logs_in_at_the_first_try(make_double, view, behaviour):
    double = make_double(password="right", **behaviour)
    viewer, camera = view(double.uri(RIGHT))
    camera.wait_for_frames(1)
    assert double.failed_logins == []
    assert viewer.warnings() == []
    schemes = {request.headers.get("Authorization", "-").split()[0] for request in double.requests}
    assert schemes == {"-", "Basic" if behaviour.get("offers") == ["Basic"] else "Digest"}


def test_a_kind_of_login_that_is_not_supported_is_no_wrong_password(make_double, view):
    viewer, _ = view(make_double(password="right", offers=["SHA-512-256"]).uri(RIGHT))
    wait_for(viewer.warnings, "a warning")
    assert "no kind of login that is supported" in viewer.warnings()[0]


def test_sources_share_one_failed_login_and_return_once_the_camera_takes_it(make_double, play):
    double = make_double(password="right")
    viewer = play(*several(double, WRONG, 6))
    for _ in range(2):
        for camera in viewer.branches:
            camera.wait_for_state("unauthorized")
        viewer.stop()
        viewer.play()
    double.password = "wrong"
    assert len(double.failed_logins) == 1
    # The stream that has failed lets the others go first.
    wait_for(lambda: sum(bool(camera.frames) for camera in viewer.branches) >= 5, "frames")
    assert time.monotonic() - double.failed_logins[0] >= 10


@pytest.mark.parametrize("noticed_by", ["keep-alive", "reconnecting"])
def test_a_camera_that_starts_refusing_gets_at_most_four_failed_logins(make_double, play, noticed_by):
    double = make_double(password="right", rate=10, session_timeout=1 if noticed_by == "keep-alive" else 60)
    viewer = play(*several(double, RIGHT, 8))
    for camera in viewer.branches:
        camera.wait_for_frames(1)
    double.password = "changed"
    if noticed_by == "keep-alive":
        asked = double.count("GET_PARAMETER")
        wait_for(lambda: double.count("GET_PARAMETER") >= asked + 16, "keep-alives")
    double.hang_up()
    for camera in viewer.branches:
        camera.wait_for_state("unauthorized")
    viewer.stop()
    assert 1 <= len(double.failed_logins) <= 4


def test_a_password_in_the_path_is_guarded_too(make_double, view):
    double = make_double(password="right")
    cameras = [view(double.uri(path=f"password=wrong&channel={name}"))[1] for name in "abcdef"]
    for camera in cameras:
        camera.wait_for_state("unauthorized")
    assert double.count("DESCRIBE") == 1
    view(make_double().uri(path="password=right"))[1].wait_for_frames(1)


def test_a_session_is_kept_alive_and_torn_down(make_double, view):
    double = make_double(password="right", session_timeout=2, spent_nonce=", stale=true")
    viewer, camera = view(double.uri(RIGHT))
    camera.wait_for_frames(120)
    assert "offline" not in viewer.changes()
    viewer.stop()
    wait_for(lambda: double.count("TEARDOWN"), "TEARDOWN")
    assert double.count("GET_PARAMETER") >= 2
    assert double.failed_logins == []
