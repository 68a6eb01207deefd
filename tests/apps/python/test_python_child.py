"""How the package treats its child. A script stands in for the command."""

import io
import json
import logging
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import gst_torch
from camera_site import wait_for
from gst_torch import _backlog, _child, _command, _records
from reference import CHECKOUT

FOUND = {"id": 0, "label": "cat", "class_id": 3, "confidence": 0.5, "x": 1, "y": 2, "width": 3, "height": 4}
LINE = {"frame": 0, "pts": None, "width": 8, "height": 8, "inferred": True, "objects": [FOUND]}
PRELUDE = f"""
import json, os, signal, sys, time
socket = int(os.environ["GST_TORCH_CLIENT_SOCKET"])
def send(record, **fields):
    os.write(socket, json.dumps(dict(fields, record=record)).encode() + b"\\n")
def frame(**keys):
    send("frame", input="a.mp4", live=False, width=0, height=0, line={LINE!r} | keys)
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(_child, "LONGEST_STOP_SECONDS", 0.2)
    monkeypatch.setenv("GST_TORCH_COMMAND", str(tmp_path / "command"))

    def with_script(script, **options):
        (tmp_path / "script.py").write_text(PRELUDE + script)
        (tmp_path / "command").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{tmp_path}/script.py"\n')
        (tmp_path / "command").chmod(0o755)
        return gst_torch.detect("model", "a.mp4", **options)

    return with_script


def is_running(pid):
    return Path(f"/proc/{pid}").exists()


def test_unknown_keys_and_records_are_tolerated(run):
    (frame,) = run(f"send('news'); frame(weather='dry', objects=[{FOUND | {'smell': 7}!r}])")
    assert frame.objects == [gst_torch.Object("cat", 3, 0.5, 1, 2, 3, 4)]
    assert (frame.json["weather"], frame.objects[0].json["smell"]) == ("dry", 7)
    assert pickle.loads(pickle.dumps(frame)) == frame


def test_a_flood_of_messages_blocks_nothing(run):
    assert len(list(run("print('x' * 10**6); print(('y' * 999 + '\\n') * 1000, file=sys.stderr); frame()"))) == 1


@pytest.mark.parametrize(
    ("script", "kind", "message"),
    [
        ("frame(); os.write(socket, b'{\"rec'); os.kill(os.getpid(), 9)", gst_torch.Error, "signal: Killed"),
        ("sys.exit('Out of luck')", gst_torch.Error, "status 1.\nOut of luck"),
        ("print('no libglib', file=sys.stderr); sys.exit(127)", gst_torch.InstallationError, "no libglib"),
        ("send('hello', protocol=2); time.sleep(60)", gst_torch.InstallationError, "different releases"),
        ("send('error', kind='device', message='No%20GPU.'); sys.exit(1)", gst_torch.DeviceError, "^No GPU.$"),
    ],
)
def test_a_run_that_breaks_off_never_looks_finished(run, script, kind, message):
    with pytest.raises(kind, match=message):
        list(run(script))


def test_what_the_command_printed_before_an_error_is_its_cause(run):
    script = "print('No torch', file=sys.stderr); send('error', kind='bad_file', message='See above.'); sys.exit('End')"
    with pytest.raises(gst_torch.BadFileError, match=r"^See above\.$") as raised:
        list(run(script))
    assert str(raised.value.__cause__) == "The command printed:\nNo torch"


def test_a_failure_is_logged_even_if_the_loop_ends_early(run, request):
    logged, handler = [], logging.Handler()
    handler.emit = lambda record: logged.append(record.getMessage())
    logging.getLogger("gst_torch").addHandler(handler)
    request.addfinalizer(lambda: logging.getLogger("gst_torch").removeHandler(handler))
    for _ in run("send('failure', input='b.mp4', message='Empty.'); frame(); os.read(socket, 999); time.sleep(60)"):
        break
    assert logged == ["b.mp4: Empty."]


def test_an_input_error_survives_a_process_pool():
    failures = [gst_torch.Failure(f"{number}.mp4", "Empty.") for number in range(12)]
    error = pickle.loads(pickle.dumps(gst_torch.InputError(failures)))
    assert list(error.failures) == failures
    assert str(error).splitlines()[-2:] == [
        "9.mp4: Empty.",
        "2 more inputs failed. This error's `failures` lists them all.",
    ]


def test_an_exception_in_the_loop_ends_even_a_child_that_hangs(run):
    frames = run("frame(pid=os.getpid()); time.sleep(60)")
    with pytest.raises(KeyError) as raised:  # noqa: PT012
        for frame in frames:
            raise KeyError(frame.json["pid"])
    assert not is_running(raised.value.args[0])


def test_dropping_the_frames_ends_the_child_and_leaves_nothing_open(run):
    descriptors, threads = set(Path("/proc/self/fd").iterdir()), set(threading.enumerate())
    script = "import tempfile; frame(pid=os.getpid(), unpacked=tempfile.mkdtemp()); time.sleep(60)"
    child = next(run(script)).json
    assert not is_running(child["pid"])
    assert not Path(child["unpacked"]).exists()
    wait_for(lambda: set(threading.enumerate()) <= threads, "the threads to end")
    assert len(set(Path("/proc/self/fd").iterdir())) <= len(descriptors)


def test_another_thread_ends_a_waiting_loop(run):
    frames = run("time.sleep(60)")
    closing = threading.Timer(0.1, frames.close)
    closing.start()
    assert list(frames) == []
    closing.join()


def test_the_exit_of_python_ends_the_child_but_that_of_a_forked_worker_does_not(run):
    run(
        "frame(); os.read(socket, 64); os.read(socket, 1); os.read(socket, 1); frame(pid=os.getpid()); time.sleep(60)"
    ).close()
    code = """
import gst_torch, os, sys
frames = gst_torch.detect("model", "a.mp4")
next(frames)
if os.fork() == 0:
    next(frames)
os.wait()
frames._child._socket.send(b"\\0")
print(next(frames).json["pid"], "numpy" in sys.modules)
"""
    command = [sys.executable, "-c", code]
    result = subprocess.run(command, cwd=CHECKOUT / "python", capture_output=True, text=True, timeout=60, check=True)
    pid, has_numpy = result.stdout.split()
    assert not is_running(pid)
    assert has_numpy == "False"
    assert "Error: These frames belong to the process that called detect()" in result.stderr


def test_a_camera_keeps_the_newest_frame_that_the_model_saw_and_every_event(monkeypatch):
    backlog = _backlog.Backlog()
    for number in range(100):
        monkeypatch.setattr(_backlog, "time", type("Clock", (), {"monotonic": lambda now=number / 10: now}))
        for source in ("camera", "file"):
            line = {"frame": number, "inferred": number % 5 == 0}
            backlog.put(_records.FrameRecord(source, source == "camera", line, [number], None))
    backlog.end()
    taken = list(iter(backlog.take, None))
    assert [record.line["frame"] for record in taken if record.source == "file"] == list(range(100))
    (kept,) = (record for record in taken if record.source == "camera")
    assert (kept.line["frame"], kept.events) == (95, list(range(100)))


def test_options_become_flags_and_sources_never_do():
    options = {"iou_threshold": 0.5, "track": True, "mean": (1, 2, 3), "labels": Path("a b"), "zones": None}
    later = {"then": ["a", gst_torch.Model("b", within=["car", 2])], "reid": None}
    assert _command.detect_arguments(Path("-m"), iter(["-x", Path("y"), 0]), options, later) == [
        *["detect", "--iou-threshold=0.5", "--track=true", "--mean=1,2,3", "--labels=a b"],
        *["--then=a", "--then=b", "--within=car,2"],
        *["--", "-m", "-x", "y", "/dev/video0"],
    ]


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ({"source": b"pixels"}, TypeError, "not bytes"),
        ({"source": bytearray(b"pixels")}, TypeError, "not bytearray. For pictures that are in memory, save them"),
        ({"source": io.StringIO("a.mp4\n")}, TypeError, "not StringIO"),
        ({"source": []}, gst_torch.OptionError, "sources is empty"),
        ({"source": None}, TypeError, "not NoneType"),
        ({"source": "a", "classes": []}, gst_torch.OptionError, "classes is empty"),
        ({"source": "a", "out": "results"}, gst_torch.OptionError, "Run the gst-torch command"),
    ],
)
def test_a_mistake_in_the_call(arguments, kind, message):
    with pytest.raises(kind, match=message):
        gst_torch.detect("model", **arguments)


def test_the_package_has_the_version_of_the_plugin(build):
    assert gst_torch.__version__ == json.loads((build / "meson-info/intro-projectinfo.json").read_text())["version"]
