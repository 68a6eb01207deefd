"""A checkpoint from YOLOv5's own repository, read without that repository."""

from dataclasses import replace

from torch import Tensor, nn

from model_export.description import DEFAULT_PREPROCESSING, Description
from model_export.detector import Detector
from model_export.errors import ExportError
from model_export.folding import fold_batch_norms
from model_export.labels import names_in_order
from model_export.request import Request
from model_export.sources.yolo_checkpoint import input_channels, input_size, read_checkpoint
from model_export.sources.yolov5_layers import BY_YOLOV5_NAME, Focus, Head, SegmentHead
from model_export.untyped import Model


def load(request: Request) -> Detector:
    model, settings = read_checkpoint(request.source, _own_layer)
    head = model.model[-1]
    if not isinstance(head, Head):
        raise ExportError(f"{request.source} does not end in a detection layer. Give a detector, such as yolov5n.pt.")

    def prepare(example: Tensor) -> Model:
        fold_batch_norms(model, example)
        return model

    channels = input_channels(model, stacked_pixels=4 if isinstance(model.model[0], Focus) else 1)
    description = Description(
        "yolov5",
        input_size(request, settings, int(head.stride.max())),
        replace(DEFAULT_PREPROCESSING["yolov5"], channels=channels),
        names_in_order(getattr(model, "names", []), head.nc),
        "segment" if isinstance(head, SegmentHead) else "detect",
    )
    return Detector(description, model, prepare)


def _own_layer(module: str, name: str) -> type[nn.Module] | None:
    if module.partition(".")[0] not in ("models", "utils"):
        return None
    if name in ("ClassificationModel", "Classify"):
        raise ExportError("This is a classifier, which finds no boxes. Give a detector, such as yolov5n.pt.")
    if name not in BY_YOLOV5_NAME:
        raise ExportError(
            f"This checkpoint has a layer that the exporter does not know, {module}.{name}."
            " Export it with its own repository's `export.py --include torchscript`, which torchdetect reads."
        )
    return BY_YOLOV5_NAME[name]
