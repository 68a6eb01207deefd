"""What ./run does with its arguments."""

import re

import pytest

from mock_machine import MockMachine
from programs import error_message


def test_no_arguments_print_usage_and_install_nothing(machine: MockMachine) -> None:
    result = machine.run()
    assert result.returncode == 2
    assert "./run demo [VIDEO]" in result.stderr
    assert machine.calls("micromamba") == []


def test_command_owns_the_standard_streams_even_on_the_first_run(machine: MockMachine) -> None:
    assert machine.run("cat", stdin="mine\n").stdout == "mine\n"


def test_command_replaces_run_and_keeps_its_folder_arguments_and_status(machine: MockMachine) -> None:
    process = machine.start("bash", "-c", 'printf "%s\\n" $$ "$PWD" "$@"; exit 7', "-", "a 'b'", "", "*")
    output, _ = process.communicate()
    assert output.splitlines() == [str(process.pid), str(machine.folder), "a 'b'", "", "*"]
    assert process.returncode == 7


def test_command_finds_the_plugin_before_the_users_own(machine: MockMachine) -> None:
    names = ("GST_TORCH_BUILD_DIR", "GST_PLUGIN_PATH", "GST_REGISTRY", "CXX")
    build, plugins, registry, compiler = machine.run("printenv", *names, GST_PLUGIN_PATH="/mine").stdout.split()
    assert build == f"{machine.root}/build/cpu"
    assert plugins == f"{build}/gst:/mine"
    assert registry.startswith(f"{machine.root}/.cache/")
    assert compiler == f"{machine.root}/.cache/environments/cpu/bin/g++"


def test_python_keeps_the_bytecode_that_it_compiles(machine: MockMachine) -> None:
    settings = machine.run("--in", "reference", "printenv", PYTHONDONTWRITEBYTECODE="1").stdout
    assert "PYTHONNOUSERSITE=1" in settings
    assert "PYTHONDONTWRITEBYTECODE" not in settings


def test_demo_builds_only_the_plugin(machine: MockMachine) -> None:
    machine.run("demo", "my clip.mp4")
    assert machine.calls("ninja")[-1] == f"ninja -C {machine.root}/build/cpu plugin-and-tools"
    assert machine.calls("python") == [f"python {machine.root}/scripts/demo.py my clip.mp4"]


def test_bench_builds_its_meters(machine: MockMachine) -> None:
    machine.run("bench", "--streams", "4")
    assert machine.calls("ninja")[-1].endswith("plugin-and-tools meters tests/toy-models")
    assert machine.calls("python") == [f"python {machine.root}/bench/benchmark.py --streams 4"]


def test_test_builds_everything_and_runs_both_suites(machine: MockMachine) -> None:
    assert machine.run("test").returncode == 0
    assert machine.calls("ninja")[-1].endswith(" all")
    assert machine.calls("meson test") == [
        f"meson test -C {machine.root}/build/cpu --print-errorlogs --num-processes 4"
    ]
    assert machine.calls("pytest") == ["pytest --numprocesses 4 --dist worksteal"]


def test_tests_take_turns_on_a_gpu(machine: MockMachine) -> None:
    machine.run("test", GST_TORCH_VARIANT="cuda")
    assert machine.calls("meson test")[0].endswith("--num-processes 1")
    assert "--numprocesses 0" in machine.calls("pytest")[0]


def test_test_runs_only_the_python_tests_that_are_named(machine: MockMachine) -> None:
    machine.run("test", "tests/docs")
    assert machine.calls("pytest") == ["pytest --numprocesses 4 --dist worksteal tests/docs"]


def test_the_exporter_answers_to_its_installed_name(machine: MockMachine) -> None:
    machine.run("gst-torch-export-model", "--help")
    assert machine.calls("python") == [f"python {machine.root}/tools/export-model --help"]


def test_test_fails_with_the_meson_suite_and_still_runs_the_python_tests(machine: MockMachine) -> None:
    assert machine.run("test", MESON_TEST_STATUS="3").returncode == 3
    assert len(machine.calls("pytest")) == 1


def test_failed_build_does_not_run_the_command(machine: MockMachine) -> None:
    assert "build failed" in error_message(machine.run("printenv", FAIL_BUILD="1"))


def test_tools_chatter_only_when_they_fail(machine: MockMachine) -> None:
    def chatter(**variables: str) -> int:
        return machine.run("printenv", **variables).stderr.count("chatter on standard output")

    assert (chatter(FAIL_SET_UP="1"), chatter(FAIL_BUILD="1"), chatter()) == (1, 1, 0)


def test_side_environment_needs_no_build(machine: MockMachine) -> None:
    path = machine.run("--in", "reference", "printenv", "PATH").stdout
    assert path.startswith(f"{machine.root}/.cache/environments/reference/bin:")
    assert machine.calls("meson") == []
    assert machine.calls("micromamba create")[0].endswith(f" --file={machine.root}/environments/reference.yml")
    assert "onnxruntime" in machine.packages_asked_for()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [(["--in", "lint"], "needs a name and a command"), (["--in", "other", "cat"], "Choose lint"), (["-x"], "--help")],
)
def test_bad_arguments_are_explained(machine: MockMachine, arguments: list[str], advice: str) -> None:
    assert advice in error_message(machine.run(*arguments))
    assert machine.calls("micromamba") == []


def test_package_builder_gets_cuda_and_its_own_compiler(machine: MockMachine) -> None:
    prefix = machine.root / ".cache/environments/export-cuda"
    settings = machine.run("--in", "export-cuda", "printenv", "CXX", "CUDA_HOME").stdout.split()
    assert settings == [f"{prefix}/bin/g++", f"{prefix}/targets/x86_64-linux"]
    assert machine.calls("CUDA=") == ["CUDA=13.0"]
    (libtorch,) = re.findall(r"libtorch=([0-9.]+)=", (machine.root / "environments/cuda.yml").read_text())
    assert f"torch=={libtorch}" in machine.packages_asked_for()
