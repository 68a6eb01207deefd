"""Reads each layout's outputs into one form, so that one comparison serves them all."""

from dataclasses import dataclass

import torch
from torch import Tensor

from model_export.description import Description
from model_export.untyped import Tensors

# Masks are compared at this many places along each side.
MASK_SAMPLES = 7


@dataclass(frozen=True)
class Rows:
    """One image's candidates. `values` [N,D] has boxes in fractions of the input, then probabilities or class ids.

    Any angles, keypoints and samples of masks follow. Only the keypoints at the peaks of heatmaps lie apart, in `peaks`
    [N,K,3], since rounding may choose another peak.
    """

    values: Tensor
    scores: Tensor
    peaks: Tensor | None = None


def read_rows(description: Description, outputs: Tensors, image: int) -> Rows:
    layout = description.layout
    if not layout:
        return _one_row(description, outputs, image)
    if layout == "torchvision" or (isinstance(outputs, list) and isinstance(outputs[0], dict)):
        parts = [part.cpu() for part in _tables_in(outputs[image])]
    else:
        parts = [output[image].cpu() for output in ([outputs] if isinstance(outputs, Tensor) else outputs)]

    if layout in ("detr", "rtdetr", "rfdetr"):
        logits, boxes = reversed(parts[:2]) if layout == "rfdetr" else parts[:2]
        probabilities = logits.softmax(1)[:, :-1] if layout == "detr" else logits.sigmoid()
        return Rows(torch.cat([boxes, probabilities], 1), probabilities.amax(1))

    if layout == "owlvit":
        return Rows(parts[0], parts[0][:, 4:].amax(1))

    values = parts[0].T.clone() if layout == "yolov8" else parts[0].clone()
    sides = torch.tensor([description.size.width, description.size.height])
    if layout != "rtdetr-ultralytics":
        values[:, :4] /= sides.repeat(2)
    values, extras, peaks = _split_extras(description, values, parts[1:], sides)
    if layout in ("yolov5", "yolox"):
        scores = values[:, 4] * values[:, 5:].amax(1)
    else:
        has_class_ids = layout in ("end2end", "torchvision") or (
            layout != "yolov8" and values.size(1) == 6 != 4 + len(description.labels)
        )
        scores = values[:, 4] if has_class_ids else values[:, 4:].amax(1)
    return Rows(torch.cat([values, extras], 1), scores, peaks)


def _tables_in(found: dict[str, Tensor]) -> list[Tensor]:
    """Turns torchvision's dict into the outputs that its static form has."""
    rows = torch.column_stack([found["boxes"], found["scores"], found["labels"]])
    if "keypoints" in found:
        return [rows, torch.dstack([found["keypoints"][..., :2], found["keypoints_scores"].sigmoid()])]
    return [rows, found["masks"]] if "masks" in found else [rows]


def _split_extras(
    description: Description, values: Tensor, others: list[Tensor], sides: Tensor
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Returns the boxes with their scores, the further values on the same scale, and any peaks."""
    scale = torch.cat([sides, torch.ones(1)])
    if description.task == "obb":
        return values[:, :-1], values[:, -1:], None
    if description.kpt_shape:
        count, each = description.kpt_shape
        return values[:, : -count * each], values[:, -count * each :] / scale[:each].repeat(count), None
    if description.task == "pose" and others:
        return values, values[:, :0], others[0] / scale
    if description.task != "segment" or not others:
        return values, values[:, :0], None
    grids = others[0]
    samples = grids[..., :: -(-grids.size(-2) // MASK_SAMPLES), :: -(-grids.size(-1) // MASK_SAMPLES)].flatten(1)
    if grids.dim() == 4:  # Each row has its own mask.
        return values, samples, None
    return values[:, : -len(grids)], (values[:, -len(grids) :] @ samples.to(values.dtype)).sigmoid(), None


def _one_row(description: Description, outputs: Tensors, image: int) -> Rows:
    """An embedding counts by its direction. A classifier's scores count by that too, since most probabilities are 0."""
    values = (outputs if isinstance(outputs, Tensor) else outputs[0])[image].flatten().float().cpu()
    parts = [torch.nn.functional.normalize(values, dim=0)]
    if description.task == "classify":
        parts.append(values.sigmoid() if description.multi_label or len(values) == 1 else values.softmax(0))
    return Rows(torch.cat(parts)[None], torch.ones(1))
