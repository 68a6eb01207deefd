"""What Ultralytics and YOLOv5 checkpoints share: a pickled model, and an input that its stride has to divide."""

import pathlib
import pickle
import types
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from model_export.description import Size
from model_export.errors import ExportError, explained
from model_export.request import Request
from model_export.untyped import Model

DEFAULT_SIDE = 640


def read_checkpoint(path: str, substitute: Callable[[str, str], object]) -> tuple[Model, dict[str, Any]]:
    """Returns the model and its training settings. `substitute` may replace a class, given its module and name."""

    class Reader(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> object:
            # The settings of a run on Windows hold paths that Linux cannot construct.
            if module.startswith("pathlib") and name == "WindowsPath":
                return pathlib.PureWindowsPath
            return substitute(module, name) or super().find_class(module, name)

    reader = types.SimpleNamespace(__name__="pickle", Unpickler=Reader)
    remedy = "If it has layers of its own, save it with torch.export.save where it was trained, and give that archive."
    with explained(f"Cannot load {path}", remedy):
        content = torch.load(path, "cpu", reader, weights_only=False)
    if not isinstance(content, dict):
        content = {"model": content}
    model = content.get("ema") or content.get("model")
    if not isinstance(model, nn.Module) or not hasattr(model, "model"):
        raise ExportError(f"{path} holds no whole model. Give the best.pt or last.pt that training wrote.")
    for layer in model.modules():
        # Layers pickled by an older PyTorch lack these.
        if isinstance(layer, nn.Upsample):
            vars(layer).setdefault("recompute_scale_factor", None)
        elif isinstance(layer, nn.GELU):
            vars(layer).setdefault("approximate", "none")
    settings = content.get("train_args") or content.get("opt")
    return model.float().eval().requires_grad_(False), settings if isinstance(settings, dict) else {}


def input_size(request: Request, settings: dict[str, Any], stride: int) -> Size:
    def rounded_up(size: Size) -> Size:
        return Size(-(-size.width // stride) * stride, -(-size.height // stride) * stride)

    if request.size is None:
        side = settings.get("imgsz")
        side = side if isinstance(side, int) else DEFAULT_SIDE
        return rounded_up(Size(side, side))
    if (fitting := rounded_up(request.size)) != request.size:
        raise ExportError(f"This model needs sides that are multiples of {stride}. Give --size {fitting}.")
    return request.size


def input_channels(model: nn.Module, stacked_pixels: int = 1) -> str:
    """`stacked_pixels` is how many pixels the model packs into the channels before its first convolution."""
    count = next(layer for layer in model.modules() if isinstance(layer, nn.Conv2d)).in_channels // stacked_pixels
    if count not in (1, 3):
        raise ExportError(f"This model takes {count} channels, and video has 3 or 1. Give a colour or grey model.")
    return "rgb" if count == 3 else "grey"
