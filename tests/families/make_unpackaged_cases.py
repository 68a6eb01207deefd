"""make_unpackaged_cases.py FOLDER: seeded YOLOv5 and YOLOX heads, and what plain PyTorch finds with them.

Neither family's code is an installable package, so their heads and their pre- and post-processing are written out here.
"""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from torchvision.ops import Conv2dNormActivation, batched_nms, box_convert

from box_matching import IOU_THRESHOLD, THRESHOLD, Box
from case_pictures import Pictures, photographs
from case_writing import published, save_archive, save_onnx, write_cases, write_results
from seeded_weights import Spread, as_batch, calibrate

SIDE, PICTURE_HEIGHT = 128, 96
CLASSES = 5
COLUMNS = 5 + CLASSES
CHANNELS = 16
PROTOTYPES = 8
STRIDES = (8, 16, 32)
PADDING_VALUE = 114


class Network(nn.Module):
    """Gives [batch, candidates, COLUMNS] before any activation, in the order level, anchor, y, x."""

    def __init__(self, anchors: int) -> None:
        super().__init__()
        layer = partial(Conv2dNormActivation, out_channels=CHANNELS, stride=2, activation_layer=nn.SiLU)
        self.anchors = anchors
        self.stem = nn.Sequential(layer(3), layer(CHANNELS))
        self.levels = nn.ModuleList(layer(CHANNELS) for _ in STRIDES)
        self.heads = nn.ModuleList(nn.Conv2d(CHANNELS, anchors * COLUMNS, 1) for _ in STRIDES)

    def forward(self, images: Tensor) -> Tensor:
        features, rows = self.stem(images), []
        for level, head in zip(self.levels, self.heads, strict=True):
            features = level(features)
            rows.append(head(features).flatten(2).unflatten(1, (self.anchors, COLUMNS)).transpose(2, 3).flatten(1, 2))
        return torch.cat(rows, 1)

    def seed(self, images: Tensor) -> None:
        # Boxes stay near their cells, and few of them are likely objects.
        means = torch.tensor([0.3] * 4 + [-2] + [0] * CLASSES).repeat(self.anchors)
        calibrate(self, dict.fromkeys(self.heads, Spread(means, 0.7)), lambda: self(images))


def grid(side: int, anchors: int) -> Tensor:
    """The x, y, stride and anchor number of each candidate."""
    cells = [
        (x, y, stride, anchor)
        for stride in STRIDES
        for anchor in range(anchors)
        for y in range(side // stride)
        for x in range(side // stride)
    ]
    return torch.tensor(cells, dtype=torch.float32)


class YoloV5(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = Network(anchors=3)
        cells, strides, anchors = grid(SIDE, 3).split([2, 1, 1], 1)
        self.register_buffer("cells", cells.clone())
        self.register_buffer("strides", strides.clone())
        self.register_buffer("anchor_sizes", strides * torch.cat([1 + anchors, 3 - anchors], 1))

    def forward(self, images: Tensor) -> tuple[Tensor]:
        rows = self.network(images).sigmoid()
        centres = (rows[..., :2] * 2 - 0.5 + self.cells) * self.strides
        return (torch.cat([centres, (rows[..., 2:4] * 2) ** 2 * self.anchor_sizes, rows[..., 4:]], 2),)


class YoloV5Segment(YoloV5):
    """Its coefficients follow the classes, and its prototypes have a quarter of the input's size."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mixture", torch.randn(COLUMNS - 4, PROTOTYPES))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        (rows,) = super().forward(images)
        prototypes = self.network.stem(images)[:, :PROTOTYPES] - 1
        return torch.cat([rows, (rows[..., 4:] - 0.5) @ self.mixture], 2), prototypes


class YoloX(nn.Module):
    """Its boxes are relative to the grid."""

    def __init__(self) -> None:
        super().__init__()
        self.network = Network(anchors=1)

    def forward(self, images: Tensor) -> Tensor:
        rows = self.network(images)
        return torch.cat([rows[..., :4], rows[..., 4:].sigmoid()], 2)


class Decoded(nn.Module):
    """Gives a YOLOX's boxes in pixels, as its decode_in_inference does."""

    def __init__(self, raw: nn.Module, side: int) -> None:
        super().__init__()
        self.raw = raw
        self.register_buffer("cells", grid(side, 1)[:, :3].clone())

    def forward(self, images: Tensor) -> Tensor:
        rows = self.raw(images)
        corners, strides = self.cells[:, :2], self.cells[:, 2:]
        return torch.cat(((rows[..., :2] + corners) * strides, rows[..., 2:4].exp() * strides, rows[..., 4:]), -1)


def padded(pictures: Pictures, top: int) -> Tensor:
    return nn.functional.pad(as_batch(pictures), (0, 0, top, SIDE - PICTURE_HEIGHT - top), value=PADDING_VALUE / 255)


def detect(outputs_of: Callable[[Pictures], tuple[Tensor, ...]], top: int, pictures: Pictures) -> list[list[Box]]:
    results = []
    for picture, rows, *prototypes in zip(pictures, *outputs_of(pictures), strict=True):
        scores, classes = (rows[:, 4:5] * rows[:, 5:COLUMNS]).max(1)
        likely = scores > THRESHOLD
        corners, scores, classes = box_convert(rows[likely, :4], "cxcywh", "xyxy"), scores[likely], classes[likely]
        kept = batched_nms(corners, scores, classes, IOU_THRESHOLD)
        pixels = None
        if prototypes:
            logits = torch.tensordot(rows[likely][kept, COLUMNS:], prototypes[0], 1)
            pixels = nn.functional.interpolate(logits[:, None], SIDE, mode="bilinear")[:, 0, top:-top] > 0
        shifted = corners[kept] - torch.tensor([0, top] * 2)
        results.append(published(shifted, scores[kept], classes[kept], picture, pixels=pixels))
    return results


def save_trace(folder: Path, model: nn.Module, side: int, extra_files: dict[str, str]) -> None:
    traced = torch.jit.trace(model.eval(), torch.zeros(1, 3, side, side), check_trace=False)
    traced.save(folder / "model.torchscript", _extra_files=extra_files)


def yolov5(folder: Path, family: type[YoloV5] = YoloV5) -> None:
    """It takes RGB from 0 to 1, in the middle of its input."""
    model, pictures, top = family(), photographs(SIDE, PICTURE_HEIGHT), (SIDE - PICTURE_HEIGHT) // 2
    model.network.seed(padded(pictures, top))
    write_results(folder, pictures, partial(detect, lambda pictures: model(padded(pictures, top)), top))
    names = {index: f"kind {index}" for index in range(CLASSES)}
    config = {"shape": [1, 3, SIDE, SIDE], "stride": STRIDES[-1], "names": names}
    save_trace(folder, model, SIDE, {"config.txt": json.dumps(config)})
    save_archive(folder, model, torch.zeros(1, 3, SIDE, SIDE), {"config.txt": json.dumps(config)})
    save_onnx(folder, model, torch.zeros(1, 3, SIDE, SIDE), {"stride": str(STRIDES[-1]), "names": str(names)})


def yolox(folder: Path, is_decoded: bool) -> None:
    """It takes BGR from 0 to 255, at the top of its input."""

    def inputs(pictures: Pictures) -> Tensor:
        return padded(pictures, 0).flip(1) * 255

    raw, pictures = YoloX(), photographs(SIDE, PICTURE_HEIGHT)
    raw.network.seed(inputs(pictures))
    decoded = Decoded(raw, SIDE)
    write_results(folder, pictures, partial(detect, lambda pictures: (decoded(inputs(pictures)),), 0))
    model = decoded if is_decoded else raw
    save_trace(folder, model, SIDE, {})
    save_archive(folder, model, torch.zeros(1, 3, SIDE, SIDE), {})
    save_onnx(folder, model, torch.zeros(1, 3, SIDE, SIDE), {})


if __name__ == "__main__":
    write_cases(
        {
            "yolov5": yolov5,
            "yolov5-segment": partial(yolov5, family=YoloV5Segment),
            "yolox-raw": partial(yolox, is_decoded=False),
            "yolox-decoded": partial(yolox, is_decoded=True),
        }
    )
