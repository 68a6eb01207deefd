"""What a pipeline does to a file that already holds something."""

import json
import os
import resource
import signal
import subprocess

import pytest

from broker import PATIENCE, wait_until
from ports import free_port
from reference import CHECKOUT, json_lines

YESTERDAY = '{"stream":"yesterday","frame":0,"pts":0,"width":8,"height":8,"inferred":true,"objects":[]}\n'
SMALL = "video/x-raw,width=64,height=64"
THREE_FRAMES = f"videotestsrc num-buffers=3 ! {SMALL}"
LIVE = f"videotestsrc is-live=true ! {SMALL}"
NO_EVENTS = f"torchtrack ! torchzones config={CHECKOUT}/examples/zones.json"


def command(source, location, settings=""):
    return ["gst-launch-1.0", "-q", *f"{source} ! torchpublish location={location} {settings} ! fakesink".split()]


def play(*arguments, **options):
    return subprocess.run(command(*arguments), stderr=subprocess.PIPE, text=True, timeout=60, check=False, **options)


def streams_in(file):
    return [line["stream"] for line in json_lines(file.read_text())]


@pytest.fixture
def results(tmp_path):
    file = tmp_path / "results.jsonl"
    file.write_text(YESTERDAY)
    return file


@pytest.fixture
def start():
    started = []

    def start_pipeline(*arguments, **options):
        started.append(subprocess.Popen(command(*arguments), **options))
        return started[-1]

    yield start_pipeline
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize("fault", ["torchdetect model=typo.torchscript", "identity error-after=1"])
def test_a_start_that_fails_keeps_the_last_results(results, fault):
    assert play(f"{THREE_FRAMES} ! {fault}", results).returncode != 0
    assert results.read_text() == YESTERDAY


@pytest.mark.parametrize("source", [THREE_FRAMES, LIVE])
def test_a_run_that_fails_before_its_first_event_keeps_them_too(results, source):
    assert play(f"{source} ! identity error-after=3 ! {NO_EVENTS}", results, "content=events").returncode != 0
    assert results.read_text() == YESTERDAY


def test_a_camera_that_never_gave_a_frame_keeps_them_too(results):
    camera = f"torchcamerasrc uri=rtsp://127.0.0.1:{free_port()}/main"
    launcher, _quiet, *line = command(camera, results)
    bounded = ["timeout", "--foreground", "60", launcher, "-e", *line]
    with subprocess.Popen(bounded, stdout=subprocess.PIPE, text=True) as process:
        assert any("New clock" in said for said in process.stdout)
        process.send_signal(signal.SIGINT)
        assert "Got EOS" in process.communicate(timeout=PATIENCE)[0]
    assert results.read_text() == YESTERDAY


def test_a_run_without_events_leaves_none(results):
    assert play(f"{THREE_FRAMES} ! {NO_EVENTS}", results, "content=events").returncode == 0
    assert results.read_text() == ""


def test_an_interrupted_run_without_events_leaves_none(results, tmp_path, start):
    witness = tmp_path / "frames.jsonl"
    process = start(f"{LIVE} ! {NO_EVENTS} ! torchpublish location={witness}", results, "content=events")
    wait_until(lambda: witness.exists() and witness.read_text().count("\n") > 3, "some frames")
    assert "Another process is writing" in play(THREE_FRAMES, results).stderr
    assert results.read_text() == YESTERDAY
    process.send_signal(signal.SIGINT)
    process.wait(PATIENCE)
    assert results.read_text() == ""


def test_the_input_is_never_the_output(tmp_path):
    video = tmp_path / "video.gray"
    video.write_bytes(b"\x80" * 64)
    result = play(f"filesrc location={video} ! rawvideoparse format=gray8 width=8 height=8", video)
    assert result.returncode != 0
    assert result.stderr.count("something other than torchpublish's results") == 1
    assert video.read_bytes() == b"\x80" * 64


@pytest.mark.parametrize(("first", "second"), [("false", "false"), ("false", "true"), ("true", "false")])
def test_a_second_process_is_refused_while_the_first_lives(results, start, first, second):
    process = start(LIVE, results, f"stream-name=one append={first}")
    wait_until(lambda: '"one"' in results.read_text(), "the first process")
    before = results.read_text()
    assert "Another process is writing" in play(THREE_FRAMES, results, f"stream-name=two append={second}").stderr
    process.kill()
    process.wait()
    assert results.read_text().startswith(before)
    assert "two" not in streams_in(results)
    assert play(THREE_FRAMES, results, "stream-name=two").returncode == 0
    assert streams_in(results) == ["two"] * 3


def test_processes_that_all_append_share_a_file(results, start):
    names = ["a" * 5000, "b" * 5000]
    source = f"videotestsrc num-buffers=500 ! {SMALL}"
    processes = [start(source, results, f"stream-name={name} append=true") for name in names]
    assert [process.wait(PATIENCE) for process in processes] == [0, 0]
    assert sorted(streams_in(results)) == [names[0]] * 500 + [names[1]] * 500 + ["yesterday"]


def test_standard_output_is_only_added_to_and_is_not_replaced_meanwhile(results, start):
    with results.open("a") as log:
        start(LIVE, "/dev/stdout", "stream-name=one", stdout=log)
    wait_until(lambda: '"one"' in results.read_text(), "a line")
    assert "Another process is writing" in play(THREE_FRAMES, results).stderr
    assert results.read_text().startswith(YESTERDAY)


def test_a_full_disk_is_one_error_and_leaves_whole_lines(results):
    def fill_up_early():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    # The limit would hit GStreamer's own cache of plugins too.
    assert play(THREE_FRAMES, results).returncode == 0
    environment = os.environ | {"GST_REGISTRY_UPDATE": "no"}
    result = play(f"videotestsrc ! {SMALL}", results, preexec_fn=fill_up_early, env=environment)
    assert result.returncode == 1
    assert result.stderr.count("Make room") == 1
    frames = [json.loads(line)["frame"] for line in results.read_text().splitlines()]
    assert frames == list(range(len(frames)))
    assert len(frames) > 5


def test_rotation_by_rename_loses_no_line(results, start):
    process = start(LIVE, results, "stream-name=one")
    wait_until(lambda: '"one"' in results.read_text(), "a line")
    rotated = results.rename(results.with_suffix(".1"))
    wait_until(lambda: results.exists() and results.read_text(), "a line in the new file")
    process.send_signal(signal.SIGINT)
    process.wait(PATIENCE)
    frames = [line["frame"] for line in json_lines(rotated.read_text() + results.read_text())]
    assert frames == list(range(len(frames)))


def test_a_rotation_is_logged(results, tmp_path, start):
    log = tmp_path / "debug.log"
    start(LIVE, results, "stream-name=one", env=os.environ | {"GST_DEBUG": "torchsink:4", "GST_DEBUG_FILE": str(log)})
    wait_until(lambda: '"one"' in results.read_text(), "a line")
    results.unlink()
    wait_until(lambda: f'Created "{results}"' in log.read_text(), "the log to name the new file")
    assert f'"{results}" was rotated or removed' in log.read_text()
