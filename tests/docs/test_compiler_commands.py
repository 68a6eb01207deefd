"""The command at the top of each compiled example, which a user copies."""

import os
import re
import shutil
import subprocess

import pytest

from reference import CHECKOUT


@pytest.mark.skipif(not os.environ.get("GST_TORCH_ALL_TESTS"), reason="Set GST_TORCH_ALL_TESTS=1")
@pytest.mark.parametrize("source", ["pad_probe.c", "details.c", "cameras/main.cpp"])
def test_it_builds_the_example(source, tmp_path):
    shutil.copytree(CHECKOUT / "examples", tmp_path, dirs_exist_ok=True)
    file = tmp_path / source
    command, program = re.search(r"^// +(c\S+ .* -o (\S+) .*)", file.read_text(), re.MULTILINE).groups()
    subprocess.run(command, shell=True, cwd=file.parent, check=True)
    usage = subprocess.run([file.parent / program], capture_output=True, text=True, check=False)
    assert usage.returncode == 2
    assert usage.stderr.startswith("Usage: ")
