"""What torchcamerasrc writes to GStreamer's debug log."""

import os
import re
import subprocess

import pytest

from camera_site import PATIENCE, wait_for

PASSWORD = "hunter2"


def log_of_a_reconnection(double, uri, level, folder):
    """Plays the camera, has it close the connection, and plays it again."""
    log = folder / "debug.log"
    log.touch()
    command = ["gst-launch-1.0", "-q", "torchcamerasrc", f"uri={uri}", "!", "torchpublish", "!", "fakesink"]
    debug = {"GST_DEBUG": f"torch*:{level}", "GST_DEBUG_FILE": str(log), "GST_DEBUG_NO_COLOR": "1"}
    with subprocess.Popen(command, env=os.environ | debug, stdout=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: "is now streaming" in log.read_text(), "the first connection")
            double.hang_up()
            wait_for(lambda: log.read_text().count("is now streaming") == 2, "the second connection")
        finally:
            process.kill()
            process.wait(PATIENCE)
    return log.read_text()


def test_it_tells_the_story_of_a_reconnection(make_double, tmp_path):
    double = make_double(password=PASSWORD, offers=["SHA-256"])
    log = log_of_a_reconnection(double, double.uri(f"ann:{PASSWORD}@"), 5, tmp_path)
    connection = [
        f"Connecting to {double.uri()}",
        f"OPTIONS {double.uri()}: status 200",
        f"DESCRIBE {double.uri()}: status 401",
        "The login scheme is Digest (SHA-256)",
        f"DESCRIBE {double.uri()} with a login: status 200",
        f"SETUP {double.uri()}/track1 with a login: status 200",
        "Decoding video/x-h264 with ",
        "is now streaming",
    ]
    story = [f'Set uri="{double.uri("ann:***@")}"', "READY->PAUSED", *connection, "is now offline", "Reconnecting in "]
    rest = "\n".join(line for line in log.splitlines() if re.search(r" torchcamerasrc .*<torchcamerasrc0>", line))
    assert rest.count("Playing over TCP") == 2
    for step in [*story, *connection]:
        assert step in rest, log
        rest = rest.split(step, 1)[1]
    assert PASSWORD not in log


@pytest.mark.parametrize("scheme", ["Basic", "MD5", None])
def test_no_level_shows_the_password_or_an_authorization(make_double, tmp_path, scheme):
    double = make_double(password=PASSWORD, offers=[scheme]) if scheme else make_double()
    uri = double.uri(f"ann:{PASSWORD}@") if scheme else double.uri(path=f"cam?password={PASSWORD}&stream=main")
    log = log_of_a_reconnection(double, uri, 9, tmp_path)
    assert "Pushing the frame" in log
    headers = [request.headers["Authorization"] for request in double.requests if "Authorization" in request.headers]
    proofs = [re.search(r'(?:Basic |response=")([\w+/]+)', header)[1] for header in headers]
    assert bool(proofs) == bool(scheme)
    assert [secret for secret in [PASSWORD, *proofs] if secret in log] == []
