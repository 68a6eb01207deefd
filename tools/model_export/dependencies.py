"""Makes sure that the exporter runs in an environment that has the packages it needs."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from model_export.errors import ExportError
from model_export.request import Request
from model_export.source_kind import SourceKind

TOOLS = Path(__file__).resolve().parent.parent
ENVIRONMENTS = TOOLS.parent / ".cache" / "environments"

COMMON_PACKAGES = ("torch", "numpy", "PIL")
SOURCE_PACKAGES = {
    SourceKind.HUGGING_FACE: ("transformers", "huggingface_hub"),
    SourceKind.TORCHVISION: ("torchvision",),
    SourceKind.TIMM: ("timm",),
    SourceKind.ULTRALYTICS: ("ultralytics",),
}


def ensure_dependencies(request: Request, kind: SourceKind, arguments: list[str]) -> None:
    """Returns if this Python can do the job. Under ./run, restarts in a side environment that can."""
    prefix = Path(sys.prefix)
    if prefix.parent == ENVIRONMENTS and (name := side_environment(prefix.name, request, kind)):
        run = str(TOOLS.parent / "run")
        os.execv(run, [run, "--in", name, str(TOOLS / "export-model"), *arguments])
    packages = COMMON_PACKAGES + SOURCE_PACKAGES.get(kind, ())
    if missing := [name for name in packages if importlib.util.find_spec(name) is None]:
        names = " ".join("pillow" if name == "PIL" else name for name in missing)
        raise ExportError(
            f"This Python lacks {', '.join(missing)}. Run {sys.executable} -m pip install {names},"
            " or use a Python that has them: GST_TORCH_PYTHON names the one for gst-torch, and in a checkout"
            " ./run tools/export-model has its own."
        )
    if request.wants_package and shutil.which(compiler := os.environ.get("CXX", "g++")) is None:
        raise ExportError(
            f"A package is compiled, and there is no {compiler}. Install it, set CXX to a C++ compiler,"
            " or in a checkout start the exporter as ./run tools/export-model."
        )


def side_environment(current: str, request: Request, kind: SourceKind) -> str | None:
    """Returns the environment of ./run to restart in, or None if the current one can do the export."""
    # A package loads only in a LibTorch as new as the PyTorch that built it, and the cuda variant's is the older.
    if current == "cuda" and (request.wants_package or request.on_gpu):
        return "export-cuda"
    if current in ("cpu", "cuda") and kind == SourceKind.ULTRALYTICS:
        return "reference"
    return "export" if current == "cuda" else None
