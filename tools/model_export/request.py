"""The user's options, and the checks on them that need no PyTorch."""

import re
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path

from model_export.description import ATTRIBUTE_TASKS, SMALLEST_CROP_SHARE, Description, Preprocessing, Size
from model_export.errors import ExportError

SAFE_WEIGHTS = "model.safetensors"
PICKLED_WEIGHTS = "pytorch_model.bin"
WEIGHT_FILES = (SAFE_WEIGHTS, PICKLED_WEIGHTS)
ONNX_FILES = ("onnx/model.onnx", "model.onnx")
FOLDER_FILES = ("config.json", "preprocessor_config.json", "processor_config.json", *WEIGHT_FILES)
HUB_PREFIX = "hf:"


class Format(Enum):
    ARCHIVE = "torch.export archive"
    PACKAGE = "package"
    TORCHSCRIPT = "TorchScript"


@dataclass(frozen=True)
class Request:
    """An option that is None is left to the model."""

    source: str
    output: Path
    picture: Path
    size: Size | None = None
    resize: str | None = None
    device: str | None = None
    precision: str | None = None
    compile: bool = False
    weights: Path | None = None
    prompts: tuple[str, ...] = ()
    labels: Path | None = None
    layout: str | None = None
    channels: str | None = None
    mean: str | None = None
    std: str | None = None
    pad: str | None = None
    decoder: Path | None = None
    threshold: float | None = None
    iou_threshold: float | None = None
    untrusted: bool = False
    interpolation: str | None = None
    crop_share: float | None = None
    task: str | None = None
    multi_label: bool = False

    def __post_init__(self) -> None:
        if self.device is not None and not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", self.device):
            raise ExportError(f"There is no device '{self.device}'. Give --device cpu, cuda or cuda:N.")
        for flag, value in {"--threshold": self.threshold, "--iou-threshold": self.iou_threshold}.items():
            if value is not None and not 0 <= value <= 1:
                raise ExportError(f"{flag} {value:g} is not from 0 to 1. Give a number such as 0.5.")
        if self.crop_share is not None and not SMALLEST_CROP_SHARE <= self.crop_share <= 1:
            raise ExportError(
                f"--crop-share {self.crop_share:g} is not from {SMALLEST_CROP_SHARE} to 1. Give the crop's side divided"
                " by the resized picture's, such as 0.875 for 224 of 256."
            )
        if self.task and self.layout:
            raise ExportError("--layout is for detectors, and --task for models without boxes. Drop one of them.")
        if self.format == Format.TORCHSCRIPT and self.compile:
            raise ExportError("--compile makes an AOTInductor package. Give an output that ends in .pt2.")
        if self.format == Format.TORCHSCRIPT and self.precision == "fp16":
            raise ExportError(
                "Only a package has a precision of its own, and torchdetect converts any other file as it loads."
                " Drop --precision and set precision=fp16 on the element, or write a .pt2."
            )
        in_folder = [Path(self.source, name) for name in FOLDER_FILES]
        for given in (*in_folder, self.weights, self.labels, self.picture, self.decoder):
            if given:
                self.protect(given)

    def protect(self, given: Path) -> None:
        if _same_file(given, self.output):
            raise ExportError(f"Writing {self.output} would destroy an input. Give the output another name.")

    def applied_to(self, description: Description) -> Description:
        """Returns the description with the thresholds, the scoring and the resizing that the user gave."""
        self._check_task(description.task)
        description = replace(description, preprocessing=self._resizing(description.preprocessing))
        if self.multi_label:
            description = replace(description, multi_label=True)
        if self.threshold is not None:
            description = replace(description, default_threshold=self.threshold)
        return description if self.iou_threshold is None else replace(description, nms_iou=self.iou_threshold)

    def _check_task(self, task: str) -> None:
        if self.task not in (None, task):
            raise ExportError(f"The task of '{self.source}' is {task}, and not {self.task}. Drop --task.")
        suits_and_given = {
            "--threshold": (task not in ATTRIBUTE_TASKS, self.threshold is not None),
            "--iou-threshold": (task not in ATTRIBUTE_TASKS, self.iou_threshold is not None),
            "--multi-label": (task == "classify", self.multi_label),
            "--labels": (task != "embed", self.labels is not None),
        }
        for flag, (suits, is_given) in suits_and_given.items():
            if is_given and not suits:
                raise ExportError(f"The task of '{self.source}' is {task}, which has no use for {flag}. Drop it.")

    def _resizing(self, own: Preprocessing) -> Preprocessing:
        resize = self.resize or own.resize
        # As in the plugin, whoever asks for a letterbox or a stretch gets the whole picture.
        share = own.crop_share if resize == own.resize or resize.startswith("crop") else 1
        interpolation = self.interpolation or own.interpolation
        return replace(own, resize=resize, interpolation=interpolation, crop_share=self.crop_share or share)

    @property
    def format(self) -> Format:
        """What a PyTorch model becomes. An archive is for any device and precision, so naming one means a package."""
        if self.output.suffix.lower() not in (".pt2", ""):
            return Format.TORCHSCRIPT
        return Format.PACKAGE if self.compile or self.device or self.precision else Format.ARCHIVE

    @property
    def wants_package(self) -> bool:
        return self.format == Format.PACKAGE

    @property
    def on_gpu(self) -> bool:
        return self.device not in (None, "cpu")

    @property
    def in_fp16(self) -> bool:
        return self.precision == "fp16" if self.precision else self.wants_package and self.on_gpu


def _same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False
