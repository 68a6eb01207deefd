"""A Transformers model that gives a picture a class or an embedding."""

from dataclasses import replace
from pathlib import Path

import transformers
from torch import Tensor

from model_export.classifier import as_classifier
from model_export.description import Preprocessing, Size
from model_export.detector import Detector
from model_export.errors import explained
from model_export.measuring import measure_input
from model_export.request import Request
from model_export.untyped import Model


def input_of_folder(request: Request, folder: Path) -> tuple[Size, Preprocessing]:
    transformers.logging.set_verbosity_error()
    with explained(f"The processor settings of '{request.source}' make no sense", "Save the processor again."):
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    return measure_input(lambda picture: processor(picture, return_tensors="pt")["pixel_values"][0], request)


def exportable(request: Request, model: Model, task: str, model_input: tuple[Size, Preprocessing]) -> Detector:
    if task == "embed":
        return as_classifier(request, model, model_input, None, _embedding)
    found = as_classifier(request, model, model_input, model.config.id2label, _logits)
    is_multi_label = model.config.problem_type == "multi_label_classification" and found.description.task == task
    return replace(
        found, description=replace(found.description, multi_label=is_multi_label and model.config.num_labels > 1)
    )


def _logits(model: Model, images: Tensor) -> Tensor:
    logits: Tensor = model(pixel_values=images).logits
    return logits


def _embedding(model: Model, images: Tensor) -> Tensor:
    """Takes the projection or the pooled vector, or else the class token. Of CLIP, only the picture half runs."""
    encode = model.get_image_features if hasattr(model, "get_image_features") else model
    output = encode(pixel_values=images)
    if isinstance(output, Tensor):
        return output
    pooled: list[Tensor] = [output[key] for key in ("image_embeds", "pooler_output") if output.get(key) is not None]
    return pooled[0] if pooled else output.last_hidden_state[:, 0]
