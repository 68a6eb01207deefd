import pytest

from camera_site import wait_for

LOGIN = "ann:right@"


def at(method, location):
    return lambda request: location if request.method == method else None


@pytest.mark.parametrize(
    ("method", "suffix"), [("OPTIONS", ""), ("DESCRIBE", ""), ("SETUP", "/track1"), ("PLAY", ""), ("PLAY", "/")]
)
def test_a_redirect_plays_with_the_login_on_the_same_host(make_double, view, method, suffix):
    second = make_double(password="right")
    first = make_double(password="right", redirect=at(method, second.uri(path="other") + suffix))
    viewer, camera = view(first.uri(LOGIN))
    camera.wait_for_frames(1)
    assert first.sent_frames == 0
    assert second.requests[0].uri == second.uri(path="other")
    assert viewer.warnings() == []


def test_a_redirect_may_be_relative(make_double, view):
    double = make_double(redirect=lambda request: "/other" if request.uri.endswith("/cam") else None)
    view(double.uri())[1].wait_for_frames(1)


def test_another_host_plays_but_never_gets_the_login(make_double, view):
    second = make_double(host="127.0.0.2", offers=["Basic"])
    first = make_double(password="right", offers=["Basic"], redirect=at("PLAY", second.uri()))
    viewer, camera = view(first.uri(LOGIN))
    camera.wait_for_frames(1)
    second.password = "right"
    second.hang_up()
    wait_for(lambda: any("redirects to 127.0.0.2" in warning for warning in viewer.warnings()), "the reason")
    assert not any("Authorization" in request.headers for request in second.requests)


@pytest.mark.parametrize(("location", "reason"), [("/cam", "more than 5 times"), ("file:///cam", "no RTSP address")])
def test_a_redirect_to_nowhere_is_named(make_double, view, location, reason):
    viewer, camera = view(make_double(redirect=at("PLAY", location)).uri())
    wait_for(viewer.warnings, "a warning")
    assert reason in viewer.warnings()[0]
    assert camera.state == "offline"
