"""pad_probe.c and appsink.py, which print the same lines."""

import importlib.util
import re
import subprocess
import sys

import pytest

from reference import CHECKOUT, run

APPSINK = CHECKOUT / "examples/appsink.py"
START_GSTREAMER = """
import gi
gi.require_version("Gst", "1.0")
from gi.repository import Gst
Gst.init([])
assert Gst.ElementFactory.make("torchdetect")
"""
RUN_EXAMPLE_THEN_TORCH = f"""
import runpy
runpy.run_path({str(APPSINK)!r}, run_name="__main__")
assert torch.ones(2, 2).mm(torch.ones(2, 2)).sum() == 8
"""


@pytest.fixture(params=["c", "python"])
def example(request, build):
    if request.param == "c":
        return build / "examples/pad-probe"
    pytest.importorskip("gi")
    return APPSINK


def assert_follows_the_walker(output):
    lines = output.splitlines()
    assert len(lines) == 25
    for frame, line in enumerate(lines):
        found = re.fullmatch(rf"frame {frame}: person (\S+) x=(\d+) y=(\d+) width=(\d+) height=(\d+)", line)
        assert found, line
        confidence, *box = map(float, found.groups())
        assert confidence == pytest.approx(0.9, abs=0.05)
        assert box == pytest.approx([20 + 6 * frame, 40, 48, 64], abs=2)


def test_prints_each_box(example, model, street):
    assert_follows_the_walker(run(example, model, street))


@pytest.mark.parametrize("wrong", ["model", "video"])
def test_a_missing_file_gets_one_line(example, model, street, wrong):
    files = ("absent", street) if wrong == "model" else (model, "absent")
    result = subprocess.run([example, *files], capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    assert "absent" in message


def test_a_file_with_only_sound_gets_one_line(example, model, tmp_path):
    run("ffmpeg", "-nostdin", "-f", "lavfi", "-i", "sine=d=1", tmp_path / "sound.m4a")
    command = [example, model, tmp_path / "sound.m4a"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stderr) == (1, "The file holds no video.\n")


@pytest.mark.parametrize("prelude", ["import torch", START_GSTREAMER + "import torch"], ids=["before", "after"])
def test_python_may_import_torch(prelude, model, street):
    if not all(map(importlib.util.find_spec, ["gi", "torch"])):
        pytest.skip("This Python lacks PyGObject or PyTorch")
    assert_follows_the_walker(run(sys.executable, "-c", prelude + RUN_EXAMPLE_THEN_TORCH, model, street))
