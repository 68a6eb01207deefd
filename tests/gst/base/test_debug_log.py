"""The debug categories, and what the shared base classes, torchfilesrc and torchpublish write to them."""

import os
import re
import subprocess

import pytest

from broker import PASSWORD, PATIENCE, USER, Broker
from ports import free_port


def launch(pipeline, debug):
    environment = os.environ | {"GST_DEBUG": debug, "GST_DEBUG_NO_COLOR": "1"}
    command = ["gst-launch-1.0", "-q", *pipeline.split()]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=PATIENCE, check=False)


def lines_of(category, log):
    return "\n".join(line for line in log.splitlines() if re.search(rf" {category} \S+\.[ch]pp:\d+:", line))


def assert_in_order(steps, log):
    assert re.search(".*".join(map(re.escape, steps)), log, re.DOTALL), log


def test_a_run_over_files_is_told_by_each_element_in_its_own_category(tmp_path):
    video, results = tmp_path / "clip.avi", tmp_path / "out.jsonl"
    launch(f"videotestsrc num-buffers=2 ! video/x-raw,width=32 ! jpegenc ! avimux ! filesink location={video}", "")
    pipeline = f"torchfilesrc location={video} ! torchtrack ! torchpublish location={results} ! fakesink"
    log = launch(pipeline, "torch*:5").stderr

    stream = ["Stream start", "Caps: video/x-raw", f"The stream comes from {video}", "End of stream", "PAUSED->READY"]
    assert_in_order(["<torchtrack0> Changing state: NULL->READY", *stream], lines_of("torchtrack", log))
    assert_in_order([f'Set location="{results}"', *stream], lines_of("torchpublish", log))
    files = [f"Playing {video}", "Decoding image/jpeg with ", "Caps: ", "Frames: 2", "End of stream"]
    assert_in_order(files, lines_of("torchfilesrc", log))
    assert f'Created "{results}"' in lines_of("torchsink", log)
    assert "Set append" not in log, "a default that nobody set"
    assert "the frame at" not in log, "frames are logged from level 6"

    only_one = launch(pipeline, "torchtrack:6").stderr
    assert lines_of("torchtrack", only_one) == only_one.strip()
    assert only_one.count("Received the frame at") == 2


def test_a_broker_connection_is_told_without_the_password(tmp_path):
    with Broker(tmp_path) as broker:
        location = broker.uri(login=f"{USER}:{PASSWORD}@")
        log = launch(f"videotestsrc num-buffers=3 ! torchpublish location={location} ! fakesink", "torch*:9").stderr
    steps = [f"Connecting to 127.0.0.1 port {broker.port}", "Publishing on results at QoS 1", "Sending message 2"]
    assert_in_order([f"{USER}:***@", "with the spool", *steps, "Delivered: 3"], log)
    assert PASSWORD not in log


def test_a_broker_that_is_away_is_told_with_the_wait():
    publish = f"torchpublish location=mqtt://127.0.0.1:{free_port()}/t drain-timeout=1000"
    log = lines_of("torchsink", launch(f"videotestsrc num-buffers=1 ! {publish} ! fakesink", "torch*:5").stderr)
    assert_in_order(["Connecting to", "Cannot reach the broker", "Reconnecting to the broker", "Connecting to"], log)


@pytest.mark.parametrize("setting", ["location=ann:hunter2@missing/topic", "stream-name=rtsp://ann:hunter2@camera"])
def test_a_password_in_the_wrong_place_is_not_logged_either(setting):
    log = launch(f"videotestsrc num-buffers=1 ! torchpublish {setting} ! fakesink", "torch*:9").stderr
    assert "ann:***@" in lines_of("torchpublish", log)
    assert "hunter2" not in log
