"""Compiles an AOTInductor package, and loads it back."""

import sys
import zipfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from model_export.description import EXTRA_FILE
from model_export.retargeting import Retargeted
from model_export.untyped import Tensors

# Kernels are tuned for the example's batch. It is above 1 because torch.export specialises a size of 1.
EXAMPLE_BATCH = {"cpu": 2, "cuda": 8}

COMMON_OPTIONS = {
    # Precompiled headers save time only from the second package on.
    "aot_inductor.precompile_headers": False,
    # Inductor would give up on channels-last because the batch is dynamic.
    "force_layout_optimization": True,
}
CPU_OPTIONS = {
    # Packs the weights for oneDNN.
    "freezing": True,
    # torchdetect chooses the thread count. Planning for more threads than the example has images makes loops split
    # within an image too, which a batch of one needs.
    "cpp.dynamic_threads": True,
    "cpp.threads": 8,
}


def save(
    model: nn.Module | ExportedProgram,
    example: Tensor,
    batches: range,
    device: torch.device,
    dtype: torch.dtype,
    metadata: str,
    file: Path,
) -> None:
    print("Compiling the package. This can take a few minutes.", file=sys.stderr)
    program = program_for(model, example, batches, device, dtype)
    options = COMMON_OPTIONS | (CPU_OPTIONS if device.type == "cpu" else {})
    # The package's input check would require a batch of at least 2, although it runs at 1.
    options["aot_inductor.check_lowerbound"] = batches[0] > 1
    with _no_batch_guards_from_convolutions():
        torch._inductor.aoti_compile_and_package(program, package_path=str(file), inductor_configs=options)
    with zipfile.ZipFile(file, "a") as archive:
        root = archive.namelist()[0].partition("/")[0]
        archive.writestr(f"{root}/extra/{EXTRA_FILE}", metadata)


def program_for(
    model: nn.Module | ExportedProgram, example: Tensor, batches: range, device: torch.device, dtype: torch.dtype
) -> ExportedProgram:
    """Captures the model on the CPU in fp32, where every model works, and then moves the captured graph."""
    batch = min(max(EXAMPLE_BATCH.get(device.type, 2), batches[0]), batches[-1])
    images = example.repeat(batch, 1, 1, 1)
    with _no_batch_guards_from_convolutions():
        program = model if isinstance(model, ExportedProgram) else _capture(model, images, batches)
        return _capture(Retargeted(program, device, dtype), _as_input(images, device, dtype), batches)


def load(file: Path, device: torch.device, dtype: torch.dtype) -> Callable[[Tensor], Tensors]:
    compiled = torch._inductor.aoti_load_package(str(file))
    return lambda images: compiled(_as_input(images, device, dtype))


def _no_batch_guards_from_convolutions() -> AbstractContextManager[object]:
    """Suppresses the shape guard from PyTorch's choice of convolution back end, which would cap the batch at 15.

    The guard is needless, because the package makes that choice again at run time.
    """
    choose = torch._C._select_conv_backend

    def choose_without_guards(*arguments: Tensors, **keywords: Tensors) -> object:
        images = arguments[0] if arguments else keywords["input"]
        shapes = getattr(getattr(images, "fake_mode", None), "shape_env", None)
        with shapes.suppress_guards() if shapes else nullcontext():
            return choose(*arguments, **keywords)

    return mock.patch.object(torch._C, "_select_conv_backend", choose_without_guards)


def _capture(module: nn.Module, images: Tensor, batches: range) -> ExportedProgram:
    # Unlike a named Dim, Dim.DYNAMIC tolerates the guards that CUDA's choice of memory format puts on the batch.
    shapes = ({0: Dim.DYNAMIC(min=batches[0], max=batches[-1])},) if len(batches) > 1 else None
    return torch.export.export(module.eval(), (images,), dynamic_shapes=shapes, strict=False)


def _as_input(images: Tensor, device: torch.device, dtype: torch.dtype) -> Tensor:
    return images.to(device, dtype).contiguous(memory_format=torch.channels_last)
