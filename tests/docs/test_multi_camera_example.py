import os
import shlex
import signal
from dataclasses import dataclass

import pytest

from camera_site import PATIENCE, wait_for
from ports import free_port
from reference import run

TWO_GPUS = "int cuInit(unsigned flags) { return 0; } int cuDeviceGetCount(int* count) { *count = 2; return 0; }"


@dataclass
class Line:
    device: str
    state: str
    frame_rate: float
    inference_rate: float
    latency: float
    note: str


def tables(log):
    """Each whole table so far, by camera. What is said of the list itself is left out."""
    parsed = []
    for table in log.read_text().split("\n\n")[:-1]:
        rows = [[*line.split(maxsplit=6), ""] for line in table.splitlines()[1:] if not line.startswith("Line ")]
        parsed.append({row[0]: Line(row[1], row[2], *map(float, row[3:6]), row[6]) for row in rows})
    return parsed


def wait_for_states(log, **states):
    def matching():
        shown = tables(log)[-1:]
        return [table for table in shown if {name: line.state for name, line in table.items()} == states]

    wait_for(matching, f"the states {states}")
    return tables(log)[-1]


@pytest.fixture
def cameras(tmp_path):
    return tmp_path / "cameras.txt"


def test_cameras_come_and_go_while_one_plays_on(build, model, street, cameras, start):
    door = f"# The shop\n\ndoor {street.as_uri()}\n"
    cameras.write_text(door)
    process, log = start(build / "examples/multi-camera", model, cameras, "cpu", "auto")
    wait_for_states(log, door="streaming")
    settled = len(tables(log))

    dead = f"rtsp://ann:secret@127.0.0.1:{free_port()}/cam"
    cameras.write_text(f"{door}hall {street.as_uri()}\nroof {dead}\nyard file:///absent.mp4\n")
    table = wait_for_states(log, door="streaming", hall="streaming", roof="offline", yard="failed")
    assert [line.device.partition("=")[0] for line in table.values()] == ["cpu", "auto", "cpu", "auto"]
    assert table["roof"].note
    assert "no file at file:///absent.mp4" in table["yard"].note

    cameras.write_text(f"{door}{dead}\n")
    wait_for(lambda: f"Line 4 of {cameras} is not a camera" in log.read_text(), "the complaint")
    assert len(tables(log)[-1]) == 4

    cameras.write_text(f"{door}yard {street.as_uri()}\n")
    wait_for_states(log, door="streaming", yard="streaming")
    wait_for(lambda: 20 < tables(log)[-1]["door"].frame_rate < 30, "the clip's rate")
    last = tables(log)[-1]["door"]
    assert last.inference_rate > 0
    assert last.latency > 0

    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == 0
    assert {table["door"].state for table in tables(log)[settled:]} == {"streaming"}
    assert "secret" not in log.read_text()


def test_cameras_are_spread_over_the_gpus_that_the_driver_counts(build, model, street, cameras, start, tmp_path):
    (tmp_path / "driver.c").write_text(TWO_GPUS)
    compiler = shlex.split(os.environ.get("CC", "cc"))
    run(*compiler, "-shared", "-fPIC", tmp_path / "driver.c", "-o", tmp_path / "libcuda.so.1")
    cameras.write_text("".join(f"{name} {street.as_uri()}\n" for name in "abc"))
    folders = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    _, log = start(build / "examples/multi-camera", model, cameras, LD_LIBRARY_PATH=folders, GST_REGISTRY_UPDATE="no")
    # This driver can do no more than count.
    table = wait_for_states(log, a="failed", b="failed", c="failed")
    assert [line.device for line in table.values()] == ["cuda:0", "cuda:1", "cuda:0"]
    assert "Cannot use cuda:1" in table["b"].note


def test_a_list_is_read_as_editors_save_it(build, model, cameras, start):
    cameras.write_bytes("\ufeffdoor file:///a\r\n# Outside\rhall\u00a0file:///b\r\r\tyard\tfile:///c ".encode())
    _, log = start(build / "examples/multi-camera", model, cameras, "cpu")
    wait_for_states(log, door="failed", hall="failed", yard="failed")


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "Cannot read"), ("a file:///1\na file:///2", "repeats a name"), ("a b c", "Line 1"), ("a\0", "UTF-8")],
)
def test_an_unusable_list_stops_the_start(build, model, cameras, start, content, message):
    if content is not None:
        cameras.write_text(content)
    process, log = start(build / "examples/multi-camera", model, cameras)
    assert process.wait(PATIENCE) == 1
    (line,) = log.read_text().splitlines()
    assert message in line
