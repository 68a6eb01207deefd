"""Identifies the kind of a source from its name and its bytes. Nothing is unpickled here."""

import zipfile
from enum import Enum
from pathlib import Path
from typing import NoReturn

from model_export.errors import ExportError, UntrustedError
from model_export.request import FOLDER_FILES, HUB_PREFIX, Request

TORCHVISION_PREFIX = "torchvision:"
TIMM_PREFIX = "timm:"
TAKE_WEIGHTS = "torchvision:NAME and timm:NAME"
FILE_SUFFIXES = (".pt", ".pth", ".pt2", ".onnx", ".torchscript", ".safetensors", ".engine")
OPEN_VOCABULARY_MODEL = "google/owlvit-base-patch32"
GIVE_THE_ORIGINAL = "Give the checkpoint that it was made from."


class SourceKind(Enum):
    """The values name the modules of model_export.sources. ONNX needs none."""

    HUGGING_FACE = "hugging_face"
    TORCHVISION = "torchvision_detector"
    TIMM = "timm_model"
    ULTRALYTICS = "ultralytics_checkpoint"
    YOLOV5 = "yolov5_checkpoint"
    EXPORTED_PROGRAM = "exported_program"
    ONNX = "onnx"


def identify(request: Request) -> SourceKind:
    kind = _identify_source(request.source)
    if only_describes(request, kind):
        check_options_for_describing(request, is_onnx=kind == SourceKind.ONNX)
        return kind
    request.protect(Path(request.source))
    if request.untrusted and kind != SourceKind.HUGGING_FACE:
        raise UntrustedError(request.source)
    if kind not in (SourceKind.TORCHVISION, SourceKind.TIMM):
        _refuse(request, ["weights"], f"'{request.source}' has its own weights", TAKE_WEIGHTS)
    # Only the folder's content can tell whether it holds ONNX, or takes prompts.
    if kind != SourceKind.HUGGING_FACE:
        refuse_prompts(request)
        check_options_for_exporting(request, kind)
    return kind


def only_describes(request: Request, kind: SourceKind) -> bool:
    """Whether the source already runs, and is only to be given a description."""
    return kind == SourceKind.ONNX or (kind == SourceKind.EXPORTED_PROGRAM and not request.wants_package)


def check_options_for_exporting(request: Request, kind: SourceKind) -> None:
    describing = "describing an ONNX file or a torch.export archive"
    if kind != SourceKind.EXPORTED_PROGRAM:
        _refuse(request, ["layout"], f"The layout of '{request.source}' is known", describing)
    _refuse(
        request,
        ["channels", "mean", "std", "pad", "decoder"],
        "An export takes its settings from the model",
        describing,
    )
    if request.output.suffix.lower() == ".onnx":
        raise ExportError("The exporter does not make ONNX. Give an output that ends in .pt2.")


def check_options_for_describing(request: Request, is_onnx: bool) -> None:
    refuse_prompts(request)
    _refuse(request, ["weights"], f"'{request.source}' has its own weights", TAKE_WEIGHTS)
    if is_onnx:
        _refuse(request, ["compile", "device", "precision"], "ONNX runs on any device as it is", "PyTorch's models")
    suffix, output = ".onnx" if is_onnx else ".pt2", request.output.suffix.lower()
    if output in FILE_SUFFIXES and output not in (suffix, Path(request.source).suffix.lower()):
        raise ExportError(
            f"'{request.source}' runs as it is, and keeps its format. Give an output that ends in {suffix}."
        )


def refuse_prompts(request: Request) -> None:
    _refuse(request, ["prompts"], f"'{request.source}' has fixed classes", f"models such as {OPEN_VOCABULARY_MODEL}")


def _refuse(request: Request, options: list[str], reason: str, purpose: str) -> None:
    for option in options:
        if getattr(request, option):
            raise ExportError(f"{reason}. Drop --{option}, which is for {purpose}.")


def _identify_source(source: str) -> SourceKind:
    if source.startswith(TORCHVISION_PREFIX):
        return SourceKind.TORCHVISION
    if source.startswith(TIMM_PREFIX):
        return SourceKind.TIMM
    if source.startswith(HUB_PREFIX):
        return SourceKind.HUGGING_FACE
    path = Path(source)
    try:
        if path.is_file() or (path.suffix in FILE_SUFFIXES and not path.is_dir()):
            with path.open("rb") as file:
                start = file.read(64)
            if _is_onnx(path, start):
                return SourceKind.ONNX
            return _identify_archive(path) if zipfile.is_zipfile(path) else _refuse_other_file(path, start)
    except zipfile.BadZipFile as error:
        raise ExportError(f"{path} is damaged. Download or copy it again.") from error
    except OSError as error:
        raise ExportError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    return SourceKind.HUGGING_FACE


def _is_onnx(path: Path, start: bytes) -> bool:
    """ONNX starts with the field ir_version. So does a safetensors file, if its header has that length."""
    return start.startswith(b"\x08") and path.suffix != ".safetensors"


def _identify_archive(path: Path) -> SourceKind:
    with zipfile.ZipFile(path) as archive:
        # Older releases gave some archives no top folder.
        records = {key: name for name in archive.namelist() for key in (name, name.partition("/")[2])}
        pickled = archive.read(records["data.pkl"]) if "data.pkl" in records else None
    # Describing loads a file in the plugin, which would run the code of these two, whatever else the file holds.
    if any(name.startswith("data/aotinductor/") or name.endswith(".so") for name in records):
        raise ExportError(f"{path} is already a compiled package. {GIVE_THE_ORIGINAL}")
    if any(name.endswith("constants.pkl") for name in records):
        raise ExportError(f"{path} is already TorchScript, which torchdetect loads as it is. {GIVE_THE_ORIGINAL}")
    if "models/model.json" in records or "serialized_exported_program.json" in records:
        return SourceKind.EXPORTED_PROGRAM
    if pickled is None:
        raise ExportError(f"{path} is a zip archive, but not one of PyTorch's. Unpack it and give the model inside.")
    if b"ultralytics.nn." in pickled:
        return SourceKind.ULTRALYTICS
    if b"models.yolo" in pickled:
        return SourceKind.YOLOV5
    raise ExportError(
        f"{path} is a state dict, or a checkpoint from neither Ultralytics nor YOLOv5. For a model of timm or"
        f" torchvision, give timm:NAME or torchvision:NAME with --weights {path}; for any other, give an archive from"
        " torch.export.save."
    )


def _refuse_other_file(path: Path, start: bytes) -> NoReturn:
    if start.startswith(b"version https://git-lfs"):
        raise ExportError(f"{path} is a Git LFS pointer, not the model. Fetch the model with `git lfs pull`.")
    if start.startswith(b"PK") or not start:
        raise ExportError(f"{path} is cut short. Download or copy it again.")
    if path.name in FOLDER_FILES or path.suffix == ".safetensors":
        raise ExportError(f"{path} is only a part of a model. Give the folder that holds the model's config.json.")
    if path.suffix == ".engine":
        raise ExportError(f"{path} is a TensorRT engine, which only TensorRT can read. {GIVE_THE_ORIGINAL}")
    if start.startswith(b"\x80"):
        raise ExportError(f"{path} is a bare pickle, or from PyTorch 1.5 or older. Save it again with torch.save.")
    raise ExportError(f"{path} is not a model. See --help for what can be exported.")
