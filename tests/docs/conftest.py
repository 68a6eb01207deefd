import os
import subprocess
import zipfile

import pytest

from camera_site import FFMPEG, kill

NAMES = {b'"red"': b'"person"', b'"green"': b'"car"', b'"blue"': b'"bicycle"'}


@pytest.fixture(scope="session")
def model(build, tmp_path_factory):
    """A toy that takes a red rectangle for a person."""
    file = tmp_path_factory.mktemp("model") / "toy model.torchscript"
    with zipfile.ZipFile(build / "tests/toy-models/v8.torchscript") as toy, zipfile.ZipFile(file, "w") as renamed:
        for name in toy.namelist():
            content = toy.read(name)
            if name.endswith("config.txt"):
                for colour, label in NAMES.items():
                    content = content.replace(colour, label)
            renamed.writestr(name, content)
    return file


@pytest.fixture(scope="session")
def street(tmp_path_factory):
    """25 frames of 256x144, in which a red 48x64 rectangle starts at 20,40 and moves right by 6 pixels a frame."""
    file = tmp_path_factory.mktemp("street") / "a street.mp4"
    scene = "color=gray:256x144:25[road];color=red:48x64:25[walker];[road][walker]overlay=20+6*round(25*t):40"
    coding = ["-c:v", "libx264", "-pix_fmt", "yuv420p", "-g", "5", "-bf", "0", "-qp", "10"]
    subprocess.run([*FFMPEG, "-filter_complex", scene, *coding, "-frames:v", "25", file], check=True)
    return file


@pytest.fixture
def start(tmp_path):
    """Starts a program in tmp_path, and gives it with the file of all that it prints. It is killed after the test."""
    started = []

    def start_program(*command, **variables):
        log = tmp_path / f"output-{len(started)}"
        with log.open("wb") as output:
            environment = os.environ | variables
            started.append(subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=output, stderr=output))
        return started[-1], log

    yield start_program
    for process in started:
        kill(process)
