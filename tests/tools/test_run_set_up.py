"""When and how ./run installs its environment."""

import signal

import pytest

from mock_machine import PACKAGE_MANAGER, MockMachine
from programs import error_message


def test_second_run_is_silent_and_repeats_nothing(machine: MockMachine) -> None:
    machine.run("cat")
    result = machine.run("cat")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert len(machine.calls("micromamba create")) == len(machine.calls("meson setup")) == 1


def test_codecs_come_last_and_without_dependencies(machine: MockMachine) -> None:
    machine.run("cat")
    _, install = machine.calls("micromamba")
    assert {"gstreamer=1.28.3", "ffmpeg=8.*=gpl*", "sk-video"} <= set(machine.packages_asked_for())
    assert "gst-libav" not in " ".join(machine.packages_asked_for())
    assert "--no-deps gst-libav" in install


def test_two_first_runs_at_once_set_up_once(machine: MockMachine) -> None:
    processes = [machine.start("printenv", "CXX", SET_UP_SECONDS="0.3") for _ in range(2)]
    assert all(process.communicate()[0].endswith("g++\n") for process in processes)
    assert len(machine.calls("micromamba create")) == len(machine.calls("meson setup")) == 1


@pytest.mark.parametrize("step", ["create", "install"])
def test_killed_set_up_is_redone(machine: MockMachine, step: str) -> None:
    assert machine.run("cat", KILL_SET_UP=step).returncode == -signal.SIGKILL
    assert machine.run("cat").returncode == 0
    assert len(machine.calls("micromamba create")) == 2


def test_failed_set_up_is_explained_and_retried(machine: MockMachine) -> None:
    assert "Check the network" in error_message(machine.run("printenv", FAIL_SET_UP="1"))
    assert machine.run("cat").returncode == 0
    assert len(machine.calls("micromamba create")) == 2


@pytest.mark.parametrize(("line", "set_ups"), [("  - a-new-package\n", 2), ("  # only a comment\n", 1)])
def test_a_new_package_remakes_environment_and_build(machine: MockMachine, line: str, set_ups: int) -> None:
    machine.run("cat")
    with (machine.root / "environment.yml").open("a") as file:
        file.write(line)
    machine.run("cat")
    assert len(machine.calls("micromamba create")) == len(machine.calls("meson setup")) == set_ups


def test_moved_checkout_is_set_up_again(machine: MockMachine) -> None:
    machine.run("cat")
    machine.root = machine.root.rename(machine.folder / "moved")
    assert machine.run("cat").returncode == 0
    assert f"--prefix {machine.root}/" in machine.calls("micromamba create")[1]


def test_checkout_under_a_path_with_spaces_is_refused(machine: MockMachine) -> None:
    machine.root = machine.root.rename(machine.folder / "my projects")
    assert "without spaces" in error_message(machine.run("cat"))


@pytest.mark.parametrize("manager", ["mamba", "conda"])
def test_other_package_managers_install_micromamba_once(machine: MockMachine, manager: str) -> None:
    (machine.bin / "micromamba").unlink()
    machine.add_tool(manager, PACKAGE_MANAGER)
    assert machine.run("cat").returncode == machine.run("--in", "lint", "cat").returncode == 0
    assert len(machine.calls(f"{manager} create")) == 1
    assert len(machine.calls("micromamba create")) == 2


def test_micromamba_is_fetched_once_when_there_is_no_manager(machine: MockMachine) -> None:
    release = (machine.bin / "micromamba").rename(machine.folder / "release")
    machine.add_tool("curl", f'cp "{release}" "${{@: -2:1}}"')
    assert machine.run("cat").returncode == machine.run("--in", "lint", "cat").returncode == 0
    (download,) = machine.calls("curl")
    assert "https://github.com/mamba-org/" in download
    assert len(machine.calls("micromamba create")) == 2


@pytest.mark.parametrize("curl", [None, "exit 6", 'echo "<html>" >"${@: -2:1}"'])
def test_failed_fetch_says_what_to_install(machine: MockMachine, curl: str | None) -> None:
    (machine.bin / "micromamba").unlink()
    if curl:
        machine.add_tool("curl", curl)
    assert "Install micromamba, mamba or conda" in error_message(machine.run("cat"))
    assert list((machine.root / ".cache/micromamba/bin").iterdir()) == []
