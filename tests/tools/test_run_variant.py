"""How ./run chooses between the CPU and CUDA."""

import pytest

from mock_machine import MockMachine
from programs import error_message


def test_machine_without_a_gpu_gets_no_cuda(machine: MockMachine) -> None:
    machine.run("cat")
    assert "cuda" not in " ".join(machine.packages_asked_for())
    assert set(machine.calls("CUDA=")) == {"CUDA="}
    assert machine.calls("meson setup")[0].endswith("-Dcuda=disabled")


@pytest.mark.parametrize(
    ("nvidia_smi", "variant", "reason"),
    [
        ("echo '580.65.06, 9.0'", "cuda", ""),
        ("echo '590.44, 6.1'; echo '590.44, 12.0'", "cuda", ""),
        ("echo '550.54.15, 8.6'", "cpu", "driver 580 or later"),
        ("echo '580.65.06, 6.1'", "cpu", "compute capability 7.5"),
        ("echo 'Driver/library version mismatch'; exit 18", "cpu", "version mismatch"),
    ],
)
def test_variant_follows_the_gpu(machine: MockMachine, nvidia_smi: str, variant: str, reason: str) -> None:
    machine.add_tool("nvidia-smi", nvidia_smi)
    result = machine.run("printenv", "GST_TORCH_BUILD_DIR")
    assert result.stdout == f"{machine.root}/build/{variant}\n"
    assert reason in result.stderr
    assert ("Using the CPU" in result.stderr) == (variant == "cpu")


def test_gpu_is_asked_once(machine: MockMachine) -> None:
    machine.add_tool("nvidia-smi", "echo '580.65.06, 9.0'")
    machine.run("cat")
    assert machine.run("printenv", "GST_TORCH_BUILD_DIR").stdout.endswith("cuda\n")
    assert len(machine.calls("nvidia-smi")) == 1


def test_cuda_can_be_forced_without_a_gpu(machine: MockMachine) -> None:
    prefix = machine.root / ".cache/environments/cuda"
    assert machine.run("printenv", "NVCC_CCBIN", GST_TORCH_VARIANT="cuda").stdout == f"{prefix}/bin/g++\n"
    assert set(machine.calls("CUDA=")) == {"CUDA=13.0"}
    assert machine.calls("meson setup")[0].endswith(f"-Dlibtorch={prefix} -Dcuda=enabled")


def test_cpu_can_be_forced_with_a_gpu(machine: MockMachine) -> None:
    machine.add_tool("nvidia-smi", "echo '580.65.06, 9.0'")
    assert machine.run("printenv", "GST_TORCH_BUILD_DIR", GST_TORCH_VARIANT="cpu").stdout.endswith("cpu\n")


def test_unknown_variant_is_refused(machine: MockMachine) -> None:
    assert "cpu or cuda" in error_message(machine.run("cat", GST_TORCH_VARIANT="gpu"))
