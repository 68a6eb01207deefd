"""The steps of an export. PyTorch is imported late, so that a mistake is reported without waiting for it."""

import importlib
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from model_export.containers import ArchiveFile, OnnxFile
from model_export.describing import describe
from model_export.description import Description
from model_export.errors import ExportError
from model_export.labels import check_labels_file, labels_fit, read_labels
from model_export.output_file import check_output, staged
from model_export.request import Request
from model_export.source_kind import SourceKind, only_describes

if TYPE_CHECKING:
    from model_export.detector import Detector


def export(request: Request, kind: SourceKind) -> str:
    """Writes the output, and returns a line that says what it is."""
    if request.labels and request.task != "text":
        check_labels_file(request.labels)
    if only_describes(request, kind):
        file = (OnnxFile if kind == SourceKind.ONNX else ArchiveFile)(Path(request.source))
        return _summary(request, file.form, describe(file, request))
    if kind == SourceKind.HUGGING_FACE:
        check_output(request.output)
        from model_export.sources.hub import open_checkpoint
        from model_export.sources.hub_onnx import describe_published_onnx

        checkpoint = open_checkpoint(request)
        if checkpoint.onnx:
            return _summary(request, OnnxFile.form, describe_published_onnx(checkpoint, request))
    with staged(request.output) as draft, warnings.catch_warnings():
        # TorchScript is deprecated, and the tracer warns of shape checks that a fixed size makes constant.
        warnings.simplefilter("ignore")

        import torch

        from model_export.conversion import check_device, convert
        from model_export.picture import read_picture

        check_device(request.device or "cpu")
        pixels = read_picture(request.picture)
        with torch.no_grad():
            description, difference = convert(lambda: _load(request, kind), request, pixels, draft)
    form = request.format.value
    if request.wants_package:
        form = f"{'fp16' if request.in_fp16 else 'fp32'} {form} for {request.device or 'cpu'}"
    return f"{_summary(request, form, description)}; within {difference:.1g} of the original on {request.picture.name}"


def _load(request: Request, kind: SourceKind) -> "Detector":
    detector: Detector = importlib.import_module(f"model_export.sources.{kind.value}").load(request)
    description = detector.description
    description = request.applied_to(description)
    if request.labels:
        description = replace(description, labels=_given_labels(request.labels, description, kind))
    return replace(detector, description=description)


def _given_labels(file: Path, description: Description, kind: SourceKind) -> list[str]:
    classes = len(description.labels)
    try:
        return read_labels(file, classes or None)
    except ExportError as error:
        if kind == SourceKind.TORCHVISION and description.layout and labels_fit(file, classes - 1):
            raise ExportError(f"{error} torchvision counts the background as class 0.") from error
        raise


def _purpose(description: Description, classes: str) -> str:
    if description.task == "classify":
        return f"{'multi-label ' if description.multi_label else ''}classifier, {classes}"
    return "embedding model" if description.task == "embed" else f"reader of text, {len(description.labels)} symbols"


def _summary(request: Request, form: str, description: Description) -> str:
    task = "" if description.task == "detect" else f", task {description.task}"
    count = len(description.labels)
    classes = "no class names" if count == 0 else "1 class" if count == 1 else f"{count} classes"
    what = f"layout {description.layout}{task}, {classes}" if description.layout else _purpose(description, classes)
    how = description.preprocessing
    share = "" if how.crop_share == 1 else f" {how.crop_share:.3g}"
    filtered = "" if how.interpolation == "bilinear" else f", {how.interpolation}"
    mean, std = (",".join(f"{value:g}" for value in values) for values in (how.mean, how.std))
    return (
        f"Wrote {request.output}: {form}, {what},"
        f" input {description.size}, {how.resize}{share}{filtered}, {how.channels}, mean {mean}, std {std}"
    )
