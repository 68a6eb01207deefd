"""What `meson setup` says on a machine that lacks something."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from reference import CHECKOUT, run

all_tests = pytest.mark.skipif(not os.environ.get("GST_TORCH_ALL_TESTS"), reason="Set GST_TORCH_ALL_TESTS=1")


@pytest.fixture
def refusal(tmp_path):
    def set_up(*options, **variables):
        command = ["meson", "setup", tmp_path / "build", CHECKOUT, "-Dcuda=disabled", *options]
        result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
        assert result.returncode == 1, result.stdout
        return result.stdout.partition("ERROR: ")[2]

    return set_up


def test_one_error_names_every_library_that_is_missing_or_too_old(refusal, tmp_path):
    for name, version in {"gstreamer-1.0": "1.22.0", "libmosquitto": "1.6.9", "libhwy": "1.0.7"}.items():
        (tmp_path / f"{name}.pc").write_text(f"Name: {name}\nDescription: A mock\nVersion: {version}\n")
    error = refusal(PKG_CONFIG_PATH="", PKG_CONFIG_LIBDIR=str(tmp_path), CMAKE="absent")
    assert "gstreamer-1.0 is 1.22.0. Install 1.24 or later" in error
    assert "libmosquitto is 1.6.9. Install 2.0 or later (Debian and Ubuntu: libmosquitto-dev; conda-forge: mos" in error
    assert "gstreamer-analytics-1.0 was not found. Install it (Debian and Ubuntu: libgstreamer-plugins-bad" in error
    assert "libhwy" not in error


def test_an_old_libtorch(refusal, tmp_path):
    for folder in ("lib", "include/ATen", "include/torch"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "lib/libtorch_cpu.so").touch()
    (tmp_path / "include/torch/version.h").write_text("#define TORCH_VERSION_MAJOR 2\n#define TORCH_VERSION_MINOR 9\n")
    assert f"The LibTorch in {tmp_path} is 2.9. Install one from 2.10" in refusal(f"-Dlibtorch={tmp_path}")


@pytest.mark.skipif(not Path(sys.prefix, "conda-meta").is_dir(), reason="Not in a conda environment")
def test_the_libtorch_of_a_conda_environment_is_found(tmp_path):
    command = ["meson", "setup", tmp_path / "build", CHECKOUT, "-Dcuda=disabled", "-Dtests=disabled"]
    assert re.search(rf"LibTorch *: {re.escape(sys.prefix)}\n", run(*command))


@all_tests
def test_no_libtorch(refusal, tmp_path):
    assert "LibTorch was not found. Pass -Dlibtorch=FOLDER" in refusal(f"-Dlibtorch={tmp_path}")


@all_tests
def test_no_nvcc(refusal, tmp_path):
    (tmp_path / "machine.ini").write_text("[binaries]\ncuda = 'absent'\n")
    error = refusal("-Dcuda=enabled", "--native-file", tmp_path / "machine.ini")
    assert "put its nvcc first on PATH, or pass -Dcuda=disabled" in error
