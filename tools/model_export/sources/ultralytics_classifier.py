"""An Ultralytics classification checkpoint, such as yolo11n-cls.pt."""

from typing import Any

from torch import Tensor
from ultralytics.data.augment import classify_transforms

from model_export.classifier import as_classifier
from model_export.detector import Detector
from model_export.errors import ExportError
from model_export.measuring import measure_input
from model_export.request import Request
from model_export.sources.yolo_checkpoint import input_channels
from model_export.untyped import Model

DEFAULT_SIDE = 224


def exportable(request: Request, model: Model, settings: dict[str, Any]) -> Detector:
    if input_channels(model) != "rgb":
        raise ExportError(
            f"{request.source} takes grey pictures, which Ultralytics' predict cannot give. Train in colour."
        )
    side = settings.get("imgsz")
    side = side if isinstance(side, int) else DEFAULT_SIDE
    # Like predict, this takes the transforms that training stored, unless they are for another size.
    stored: Model = getattr(model, "transforms", None)
    fits = getattr(stored, "transforms", None) and getattr(stored.transforms[0], "size", None) == side
    model_input = measure_input(stored if fits else classify_transforms(side), request)
    return as_classifier(request, model, model_input, getattr(model, "names", []), _logits)


def _logits(model: Model, images: Tensor) -> Tensor:
    """Later releases return the probabilities and the logits, and earlier ones only the probabilities."""
    output = model(images)
    return output if isinstance(output, Tensor) else output[-1]
