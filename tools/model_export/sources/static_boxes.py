"""torchvision's box operators, batched and with fixed shapes, in plain PyTorch that any LibTorch can run."""

from typing import Any

import torch
from torch import Tensor

from model_export.untyped import Model

# NMS runs as a fixed-point iteration. It is exact unless more boxes than this each overlap the next in a chain.
NMS_ITERATIONS = 24


def gather_rows(rows: Tensor, indices: Tensor) -> Tensor:
    """Picks [B,K,D] from rows [B,N,D]."""
    return rows.gather(1, indices.unsqueeze(2).expand(-1, -1, rows.size(2)))


def decode(offsets: Tensor, anchors: Tensor, coder: Model) -> Tensor:
    """Turns a BoxCoder's offsets [...,4] into corners."""
    dx, dy, dw, dh = (offsets[..., index] / weight for index, weight in enumerate(coder.weights))
    sides = anchors[..., 2:] - anchors[..., :2]
    centres = anchors[..., :2] + (torch.stack([dx, dy], -1) + 0.5) * sides
    halves = torch.stack([dw, dh], -1).clamp(max=coder.bbox_xform_clip).exp() * sides / 2
    return torch.cat([centres - halves, centres + halves], -1)


def clip(boxes: Tensor, width: int, height: int) -> Tensor:
    return torch.stack([boxes[..., index].clamp(0, limit) for index, limit in enumerate([width, height] * 2)], -1)


def nms_keep_mask(boxes: Tensor, usable: Tensor, iou: float, classes: Tensor | None = None) -> Tensor:
    """Greedy NMS over boxes [...,N,4], which are in order of score, within each class. Returns a mask [...,N]."""
    left, top, right, bottom = boxes.unbind(-1)
    intersection = _overlap_1d(left, right) * _overlap_1d(top, bottom)
    areas = (right - left) * (bottom - top)
    order = torch.arange(boxes.size(-2), device=boxes.device)
    # Row i marks the better boxes that would remove box i.
    suppressed_by = (intersection > iou * (areas.unsqueeze(-1) + areas.unsqueeze(-2) - intersection)) & (
        order < order.unsqueeze(1)
    )
    if classes is not None:
        suppressed_by = suppressed_by & (classes.unsqueeze(-1) == classes.unsqueeze(-2))
    kept = usable
    for _ in range(NMS_ITERATIONS):
        kept = usable & ~(suppressed_by & kept.unsqueeze(-2)).any(-1)
    return kept


def roi_align(levels: list[Tensor], regions: Tensor, pooler: Model) -> Tensor:
    """Computes the same as the MultiScaleRoIAlign `pooler`. Maps regions [B,R,4] to features [B,R,C,h,w]."""
    mapper = pooler.map_levels
    extent = (regions[..., 2:] - regions[..., :2]).prod(2).sqrt()
    choice = (mapper.lvl0 + (extent / mapper.s0).log2() + mapper.eps).floor().clamp(mapper.k_min, mapper.k_max)

    def of_level(values: list[Any]) -> Tensor:
        chosen = sum((choice == mapper.k_min + index) * value for index, value in enumerate(values))
        return torch.as_tensor(chosen).unsqueeze(2)

    areas = [level.size(2) * level.size(3) for level in levels]
    starts = of_level([sum(areas[:index]) for index in range(len(levels))])
    heights, widths = (of_level([level.size(axis) for level in levels]) for axis in (2, 3))
    left, top, right, bottom = (regions * of_level(pooler.scales)).chunk(4, 2)
    (rows, columns), samples = pooler.output_size, pooler.sampling_ratio
    x_taps = _taps(left, right, columns, samples, widths)
    y_taps = _taps(top, bottom, rows, samples, heights)

    # All levels go into one table, so that each region is read only from its own.
    table = torch.cat([level.flatten(2).transpose(1, 2) for level in levels], 1)
    pooled = sum(
        gather_rows(table, ((starts + y * widths).unsqueeze(3) + x.unsqueeze(2)).flatten(1))
        * (y_weight.unsqueeze(3) * x_weight.unsqueeze(2)).flatten(1).unsqueeze(2)
        for y, y_weight in y_taps
        for x, x_weight in x_taps
    )
    return torch.unflatten(torch.as_tensor(pooled), 1, (regions.size(1), rows, columns)).permute(0, 1, 4, 2, 3)


def _overlap_1d(starts: Tensor, ends: Tensor) -> Tensor:
    first_end = torch.minimum(ends.unsqueeze(-1), ends.unsqueeze(-2))
    return (first_end - torch.maximum(starts.unsqueeze(-1), starts.unsqueeze(-2))).clamp(min=0)


def _taps(start: Tensor, end: Tensor, bins: int, samples: int, length: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Returns the indices and weights [B,R,bins], along one axis, that average each bin's interpolated samples."""
    step = (end - start).clamp(min=1) / bins
    taps = []
    for sample in range(samples):
        position = start + (torch.arange(bins, device=start.device) + (sample + 0.5) / samples) * step
        weight = (position <= length) / samples
        position = torch.minimum(position, length - 1)
        below = position.floor()
        taps.append((below.long(), (1 - (position - below)) * weight))
        taps.append((torch.minimum(below.long() + 1, length - 1), (position - below) * weight))
    return taps
