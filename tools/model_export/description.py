"""The metadata that an exported model carries in its extra file, gst-torch.json."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from model_export.errors import ExportError

VERSION = 1
EXTRA_FILE = "gst-torch.json"
OPTIONAL_KEYS = (
    "nms_iou",
    "score_threshold",
    "default_threshold",
    "multi_label",
    "exported",
    "needs_decoder",
    "kpt_shape",
    "pytorch",
)
CHANNELS = ("rgb", "bgr", "grey")
RESIZE_MODES = ("stretch", "letterbox", "letterbox-top-left", "crop", "crop-floor")
INTERPOLATIONS = ("bilinear", "bilinear-antialiased", "bicubic", "gaussian")
# The tasks of torchclassify, each with the value of its property `output`.
ATTRIBUTE_TASKS = {"classify": "class", "text": "text", "embed": "embedding"}
SMALLEST_CROP_SHARE = 0.25
IMAGENET_MEAN = (123.675, 116.28, 103.53)
IMAGENET_STD = (58.395, 57.12, 57.375)

# Attention's cost grows with the square of the area, which sets the upper limit.
SMALLEST_SIDE = 16
LARGEST_SIDE = 2048


@dataclass(frozen=True)
class Size:
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([0-9]{1,6})[xX]([0-9]{1,6})", text)
        if not match or not all(SMALLEST_SIDE <= int(side) <= LARGEST_SIDE for side in match.groups()):
            raise ExportError(
                f"'{text}' is not a usable size. Give WIDTHxHEIGHT, each from {SMALLEST_SIDE} to {LARGEST_SIDE},"
                " as in --size 800x448."
            )
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


@dataclass(frozen=True)
class Preprocessing:
    """The model takes (pixel - mean) / std. Those and the padding are on the 0-255 scale.

    The picture is resized for the input's size divided by `crop_share`, and the input is cut from its middle.
    """

    resize: str
    mean: Sequence[float] = (0, 0, 0)
    std: Sequence[float] = (255, 255, 255)
    channels: str = "rgb"
    pad: float = 114
    interpolation: str = "bilinear"
    crop_share: float = 1


# The preprocessing of each layout's model family, for sources that do not state their own.
DEFAULT_PREPROCESSING = {
    "yolov5": Preprocessing("letterbox"),
    "yolov8": Preprocessing("letterbox"),
    "end2end": Preprocessing("letterbox"),
    "yolox": Preprocessing("letterbox-top-left", std=(1, 1, 1), channels="bgr"),
    "detr": Preprocessing("stretch", IMAGENET_MEAN, IMAGENET_STD, interpolation="bilinear-antialiased"),
    "rtdetr": Preprocessing("stretch", interpolation="bilinear-antialiased"),
    "rtdetr-ultralytics": Preprocessing("stretch"),
    "rfdetr": Preprocessing("stretch", IMAGENET_MEAN, IMAGENET_STD),
}


def _usual_interpolation(layout: str) -> str:
    """What the plugin assumes if a description names none."""
    return DEFAULT_PREPROCESSING.get(layout, Preprocessing("stretch")).interpolation


@dataclass(frozen=True)
class Description:
    """If `nms_iou` is set, the output rows are candidates on which torchdetect must run NMS.

    `score_threshold` is the score below which the model drops boxes, if that is known. `default_threshold` is the one
    that suits its scores. `exported` is false for a file whose network the exporter did not make. If `needs_decoder` is
    set, the layout is that of a decoder's outputs. `kpt_shape` has the number of keypoints at the end of each row, and
    that of their values. A model without boxes has an empty layout.
    """

    layout: str
    size: Size
    preprocessing: Preprocessing
    labels: list[str]
    task: str = "detect"
    nms_iou: float | None = None
    score_threshold: float | None = None
    default_threshold: float | None = None
    multi_label: bool = False
    exported: bool = True
    needs_decoder: bool = False
    pytorch: str | None = None
    kpt_shape: list[int] | None = None

    def to_json(self) -> str:
        """Optional keys are left out where they have their defaults."""
        model_input = asdict(self.size) | asdict(self.preprocessing)
        if self.preprocessing.crop_share == 1:
            del model_input["crop_share"]
        if self.preprocessing.interpolation == _usual_interpolation(self.layout) == "bilinear":
            del model_input["interpolation"]
        layout = {"layout": self.layout} if self.layout else {}
        metadata = {"version": VERSION, **layout, "input": model_input, "labels": self.labels}
        optional = {
            name: value for name in OPTIONAL_KEYS if (value := getattr(self, name)) != getattr(Description, name)
        }
        return json.dumps(metadata | {"task": self.task} | optional)

    @classmethod
    def from_json(cls, text: str | None) -> Self | None:
        """Returns None if there is no description, or a damaged one."""
        try:
            keys: dict[str, Any] = json.loads(text or "")
            if keys["version"] > VERSION:
                raise ExportError("A later release has described this model. Update gst-torch.")
            if keys.get("task") in ATTRIBUTE_TASKS:
                keys = {"layout": "", "labels": []} | keys
            given = {"interpolation": _usual_interpolation(keys["layout"])} | keys["input"]
            preprocessing = {each.name: given[each.name] for each in fields(Preprocessing) if each.name in given}
            return cls(
                keys["layout"],
                Size(given["width"], given["height"]),
                Preprocessing(**preprocessing),
                list(keys["labels"]),
                **{name: keys[name] for name in ("task", *OPTIONAL_KEYS) if name in keys},
            )
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
            return None
