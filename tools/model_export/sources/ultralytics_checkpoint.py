"""A checkpoint from the ultralytics package: YOLOv8 and later, or RT-DETR."""

import importlib
import os
from dataclasses import replace
from unittest.mock import ANY

import torch
from torch import Tensor, nn

from model_export.description import DEFAULT_PREPROCESSING, Description
from model_export.detector import Detector
from model_export.errors import ExportError
from model_export.folding import fold_batch_norms
from model_export.labels import names_in_order
from model_export.request import Request
from model_export.sources.yolo_checkpoint import input_channels, input_size, read_checkpoint
from model_export.untyped import Model

TASK_OF_HEAD = {
    "Classify": "classify",
    "OBB": "obb",
    "Segment": "segment",
    "Pose": "pose",
    "Detect": "detect",
    "RTDETRDecoder": "detect",
}
SMALLEST_STRIDE = 32


class Results(nn.Module):
    """Gives the model's rows, and the prototypes of its masks if it has any. What only training needs is left out."""

    def __init__(self, model: Model, has_masks: bool) -> None:
        super().__init__()
        self.model, self.has_masks = model, has_masks

    def forward(self, images: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        output = self.model(images)
        if isinstance(output, Tensor):
            return output
        while not isinstance(output[0], Tensor):
            output = output[0]
        rows: Tensor = output[0]
        return (rows, output[1]) if self.has_masks else rows


class Fp32Dfl(nn.Module):
    """Replaces the head's DFL (distribution focal loss), whose convolution would put the box arithmetic in fp16."""

    def __init__(self, bins: Tensor) -> None:
        super().__init__()
        self.bins = nn.Parameter(bins.view(-1, 1), requires_grad=False)

    def forward(self, logits: Tensor) -> Tensor:
        return (torch.unflatten(logits, 1, (4, -1)).softmax(2) * self.bins).sum(2)


def load(request: Request) -> Detector:
    # Ultralytics would otherwise print logs, go online and install packages.
    os.environ.update(YOLO_VERBOSE="false", YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false")
    model, settings = read_checkpoint(request.source, _moved_class)
    head = model.model[-1]
    head_types = [each.__name__ for each in type(head).__mro__]
    task = next((TASK_OF_HEAD[name] for name in head_types if name in TASK_OF_HEAD), head_types[0])
    if task == "classify":
        from model_export.sources import ultralytics_classifier

        return ultralytics_classifier.exportable(request, model, settings)
    if task not in ("detect", "segment", "pose", "obb"):
        raise ExportError(
            f"{request.source} is a model for the task '{task}', which gst-torch lacks."
            " Give a detect, segment, pose, obb or classify model, such as yolo11n.pt."
        )
    is_rt_detr = "RTDETRDecoder" in head_types
    layout = "rtdetr-ultralytics" if is_rt_detr else "end2end" if getattr(head, "end2end", False) else "yolov8"
    if is_rt_detr and head.nc == 2:
        # Later releases give rows of box, score and class id, which would be read as box and two scores.
        head.postprocess = lambda boxes, scores: torch.cat([boxes, scores], -1)
    results = Results(model, task == "segment").eval()

    def prepare(example: Tensor) -> nn.Module:
        model.fuse(verbose=False)
        fold_batch_norms(results, example)
        if not is_rt_detr:
            head.max_det = min(head.max_det, head.anchors.size(-1))
            # The head keeps its anchors while its input has this shape. ANY matches every batch size.
            head.shape = ANY
            if request.wants_package and hasattr(head.dfl, "conv"):
                head.dfl = Fp32Dfl(head.dfl.conv.weight)
        head.export, head.format = True, "torchscript"
        return results

    # Anchors that training left behind may be in another precision or on another device.
    head.shape, head.shapes, head.dynamic = None, [], False
    size = input_size(request, settings, max(SMALLEST_STRIDE, int(torch.as_tensor(model.stride).max())))
    preprocessing = replace(DEFAULT_PREPROCESSING[layout], channels=input_channels(model))
    labels = names_in_order(getattr(model, "names", []), head.nc)
    kpt_shape = [int(each) for each in head.kpt_shape] if task == "pose" else None
    return Detector(Description(layout, size, preprocessing, labels, task, kpt_shape=kpt_shape), results, prepare)


def _moved_class(module: str, name: str) -> object:
    """Releases from early 2023 had a subpackage `yolo`, whose contents have moved up."""
    if not module.startswith("ultralytics.yolo."):
        return None
    return getattr(importlib.import_module(module.replace(".yolo.", ".", 1)), name)
