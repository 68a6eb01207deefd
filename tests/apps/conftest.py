import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from command_run import FFMPEG, command_path, make_walk, run_command
from model_user import ModelUser
from reference import CHECKOUT, kept_file, made_once, run


@pytest.fixture(scope="session")
def toy(build):
    """A model that finds one red, one green and one blue rectangle, and names each by its colour."""
    return build / "tests/toy-models/v8.torchscript"


@pytest.fixture(scope="session")
def toys():
    """The folder of tests/support/make_command_toys.py's models."""
    pytest.importorskip("torch")
    maker = CHECKOUT / "tests/support/make_command_toys.py"
    return kept_file("command-toys", lambda folder: run(sys.executable, maker, folder), maker)


@pytest.fixture(scope="session")
def walk(run_folder):
    """25 frames of make_walk()."""
    return made_once(run_folder / "walk.mp4", lambda: make_walk(run_folder / "walk.mp4"))


@pytest.fixture(scope="session")
def long_walk(walk, run_folder):
    """The same 400 times over, for a run that is interrupted."""
    file = run_folder / "long-walk.mp4"
    return made_once(file, lambda: run(*FFMPEG, "-stream_loop", "399", "-i", walk, "-c", "copy", file))


@pytest.fixture(scope="session")
def photo(run_folder):
    """The first frame of the walk, as a JPEG file."""
    return made_once(run_folder / "photo.jpg", lambda: make_walk(run_folder / "photo.jpg", frames=1))


@pytest.fixture
def user(tmp_path):
    return ModelUser(tmp_path)


@pytest.fixture
def put(tmp_path):
    """Copies a file, or writes bytes, to each of the names in tmp_path."""

    def put_file(content, *names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.read_bytes() if isinstance(content, Path) else content)

    return put_file


@pytest.fixture
def detect(toy, tmp_path):
    """Runs gst-torch detect with the toy model, in tmp_path."""
    return lambda *words, status=0: run_command("detect", toy, *words, cwd=tmp_path, status=status)


@pytest.fixture
def start_detect(toy, tmp_path):
    """Starts the same. Its output goes to pipes unless others are given, and it is killed after the test."""
    started = []

    def start(*words, **streams):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0} | streams
        started.append(subprocess.Popen([command_path(), "detect", toy, *words], cwd=tmp_path, **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def stand_ins(build, run_folder, monkeypatch):
    """Adds the webcams and the faulty demuxer of tests/support/stand_ins.cpp."""
    folder = run_folder / "stand-ins"
    usual_registry = Path(os.environ.get("GST_REGISTRY", "missing"))
    monkeypatch.setenv("GST_PLUGIN_PATH", f"{folder}:{os.environ['GST_PLUGIN_PATH']}")
    monkeypatch.setenv("GST_REGISTRY", str(run_folder / "stand-ins.registry"))

    def register():
        folder.mkdir(exist_ok=True)
        shutil.copy(build / "tests/apps/libgstvideo4linux2.so", folder)
        if usual_registry.exists():  # Only the new plugin is then scanned.
            shutil.copy(usual_registry, os.environ["GST_REGISTRY"])
        run("gst-inspect-1.0", "--exists", "faultydemux")

    made_once(folder, register)
