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


class BoxesOnly(nn.Module):
    """Gives the model's first output, without mask coefficients or keypoints."""

    def __init__(self, model: Model, layout: str) -> None:
        super().__init__()
        self.model, self.layout, self.classes = model, layout, model.model[-1].nc

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(images)
        while not isinstance(output, Tensor):
            output = output[0]
        if self.layout == "yolov8":
            return output if output.size(1) == 4 + self.classes else output[:, : 4 + self.classes]
        return output[..., :6] if self.layout == "end2end" else output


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
    if task not in ("detect", "segment", "pose"):
        raise ExportError(
            f"{request.source} is a model for the task '{task}', which gives no upright boxes."
            " Give a detect, segment or pose model, such as yolo11n.pt."
        )
    is_rt_detr = "RTDETRDecoder" in head_types
    layout = "rtdetr-ultralytics" if is_rt_detr else "end2end" if getattr(head, "end2end", False) else "yolov8"
    if is_rt_detr and head.nc == 2:
        # Later releases give rows of box, score and class id, which would be read as box and two scores.
        head.postprocess = lambda boxes, scores: torch.cat([boxes, scores], -1)
    boxes_only = BoxesOnly(model, layout).eval()

    def prepare(example: Tensor) -> nn.Module:
        model.fuse(verbose=False)
        fold_batch_norms(boxes_only, example)
        if not is_rt_detr:
            head.max_det = min(head.max_det, head.anchors.size(-1))
            # The head keeps its anchors while its input has this shape. ANY matches every batch size.
            head.shape = ANY
            if request.wants_package and hasattr(head.dfl, "conv"):
                head.dfl = Fp32Dfl(head.dfl.conv.weight)
        head.export, head.format = True, "torchscript"
        return boxes_only

    # Anchors that training left behind may be in another precision or on another device.
    head.shape, head.shapes, head.dynamic = None, [], False
    size = input_size(request, settings, max(SMALLEST_STRIDE, int(torch.as_tensor(model.stride).max())))
    preprocessing = replace(DEFAULT_PREPROCESSING[layout], channels=input_channels(model))
    labels = names_in_order(getattr(model, "names", []), head.nc)
    return Detector(Description(layout, size, preprocessing, labels, task), boxes_only, prepare)


def _moved_class(module: str, name: str) -> object:
    """Releases from early 2023 had a subpackage `yolo`, whose contents have moved up."""
    if not module.startswith("ultralytics.yolo."):
        return None
    return getattr(importlib.import_module(module.replace(".yolo.", ".", 1)), name)
