"""The forward passes of YOLOv5's layers. A checkpoint brings their parts and weights, so none needs a constructor."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from model_export.untyped import Model

Step = Callable[[Tensor], Tensor]


class Layer(nn.Module):
    """The names that YOLOv5 gives to the parts of its layers."""

    act: Step
    bn: Step
    conv: Step
    cv1: Step
    cv2: Step
    cv3: Step
    cv4: Step
    shortcut: Step
    m: Model


class Conv(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.bn(self.conv(x)) if hasattr(self, "bn") else self.conv(x))


class Focus(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return self.conv(torch.cat([x[..., top::2, left::2] for left in (0, 1) for top in (0, 1)], 1))


class Bottleneck(Layer):
    def forward(self, x: Tensor) -> Tensor:
        change = self.cv2(self.cv1(x))
        return x + change if self.add else change


class BottleneckCsp(Layer):
    def forward(self, x: Tensor) -> Tensor:
        branches = torch.cat([self.cv3(self.m(self.cv1(x))), self.cv2(x)], 1)
        return self.cv4(self.act(self.bn(branches)))


class C3(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return self.cv3(torch.cat([self.m(self.cv1(x)), self.cv2(x)], 1))


class GhostConv(Layer):
    def forward(self, x: Tensor) -> Tensor:
        half = self.cv1(x)
        return torch.cat([half, self.cv2(half)], 1)


class GhostBottleneck(Layer):
    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x) + self.shortcut(x)


class Spp(Layer):
    def forward(self, x: Tensor) -> Tensor:
        narrowed = self.cv1(x)
        return self.cv2(torch.cat([narrowed, *(pool(narrowed) for pool in self.m)], 1))


class Sppf(Layer):
    def forward(self, x: Tensor) -> Tensor:
        stages = [self.cv1(x)]
        while len(stages) < 4:
            stages.append(self.m(stages[-1]))
        return self.cv2(torch.cat(stages, 1))


class Concat(Layer):
    d: int

    def forward(self, parts: list[Tensor]) -> Tensor:
        return torch.cat(parts, self.d)


class Head(Layer):
    """Gives [B,N,5+C], with any mask coefficients after the classes."""

    na: int  # anchors for each cell
    nc: int  # classes
    no: int  # values for each anchor
    anchors: Tensor
    stride: Tensor
    cells: Tensor
    cell_sides: Tensor
    anchor_sizes: Tensor

    def forward(self, levels: list[Tensor]) -> Tensor:
        if not hasattr(self, "cells"):
            self._make_grid(levels)
        per_level = [
            predict(level).flatten(2).unflatten(1, (self.na, self.no)).transpose(2, 3).flatten(1, 2)
            for predict, level in zip(self.m, levels, strict=True)
        ]
        raw = torch.cat(per_level, 1)
        rows = raw[..., : 5 + self.nc].sigmoid()
        centres = (rows[..., :2] * 2 - 0.5 + self.cells) * self.cell_sides
        sizes = (rows[..., 2:4] * 2).square() * self.anchor_sizes
        coefficients = [raw[..., 5 + self.nc :]] if self.no > 5 + self.nc else []
        return torch.cat([centres, sizes, rows[..., 4:], *coefficients], 2)

    def _make_grid(self, levels: list[Tensor]) -> None:
        """Makes a row for each candidate, ordered by level, anchor, y and x. The first input fixes the size."""
        cells, sides, sizes = [], [], []
        for level, anchors, stride in zip(levels, self.anchors, self.stride.tolist(), strict=True):
            grid = torch.cartesian_prod(torch.arange(level.size(2)), torch.arange(level.size(3))).flip(1)
            cells.append(grid.repeat(self.na, 1).float())
            sides.append(torch.full((len(grid) * self.na, 1), float(stride)))
            sizes.append(anchors.repeat_interleave(len(grid), 0) * stride)
        for name, parts in {"cells": cells, "cell_sides": sides, "anchor_sizes": sizes}.items():
            self.register_buffer(name, torch.cat(parts))


class Proto(Layer):
    upsample: Step

    def forward(self, x: Tensor) -> Tensor:
        return self.cv3(self.cv2(self.upsample(self.cv1(x))))


class SegmentHead(Head):
    proto: Step

    def forward(self, levels: list[Tensor]) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        return super().forward(levels), self.proto(levels[0])


class Network(Layer):
    model: Model

    def forward(self, images: Tensor) -> Tensor:
        # Each layer's `f` names its inputs among the results so far.
        results: list[Tensor] = []
        for layer in self.model:
            sources = results or [images]
            results.append(layer(sources[layer.f] if isinstance(layer.f, int) else [sources[i] for i in layer.f]))
        return results[-1]


BY_YOLOV5_NAME: dict[str, type[nn.Module]] = {
    **dict.fromkeys(("Model", "DetectionModel", "SegmentationModel"), Network),
    **dict.fromkeys(("Conv", "DWConv"), Conv),
    **dict.fromkeys(("Bottleneck", "CrossConv"), Bottleneck),
    **dict.fromkeys(("C3", "C3x", "C3SPP", "C3Ghost"), C3),
    "BottleneckCSP": BottleneckCsp,
    "Concat": Concat,
    "Detect": Head,
    "Focus": Focus,
    "GhostBottleneck": GhostBottleneck,
    "GhostConv": GhostConv,
    "Proto": Proto,
    "Segment": SegmentHead,
    "SPP": Spp,
    "SPPF": Sppf,
}
