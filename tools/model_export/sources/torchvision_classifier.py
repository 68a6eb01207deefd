"""A torchvision classifier, pretrained or from a state dict."""

import contextlib
import sys
from pathlib import Path

import torchvision

from model_export.classifier import as_classifier
from model_export.detector import Detector
from model_export.errors import ExportError, explained
from model_export.measuring import measure_input
from model_export.request import Request
from model_export.state_dict import load_weights, read_weights
from model_export.untyped import Model

# These two have further heads, which only training uses. Their published weights expect the input to be transformed.
WITH_AUXILIARY_HEADS = ("googlenet", "inception_v3")


def is_classifier(name: str) -> bool:
    return name in torchvision.models.list_models(torchvision.models)


def load(request: Request, name: str) -> Detector:
    published = torchvision.models.get_model_weights(name).DEFAULT
    names = published.meta["categories"]
    if request.weights:
        model, classes = _from_state_dict(name, request.weights)
        names = names if classes == len(names) else []
    else:
        remedy = "Check the network, or give a state dict with --weights."
        with explained(f"Could not download the weights of {name}", remedy), contextlib.redirect_stdout(sys.stderr):
            model = torchvision.models.get_model(name, weights=published)
    return as_classifier(request, model, measure_input(published.transforms(), request), names)


def _from_state_dict(name: str, file: Path) -> tuple[Model, int]:
    tensors = read_weights(file).tensors
    options = {}
    if name in WITH_AUXILIARY_HEADS:
        tensors = {key: value for key, value in tensors.items() if not key.lower().startswith("aux")}
        options = {"aux_logits": False, "init_weights": False, "transform_input": True}
    model = torchvision.models.get_model(name, **options)
    last = [key for key in model.state_dict() if key.endswith(".weight")][-1]
    if last not in tensors or tensors[last].dim() < 2 or len(tensors[last]) == 0:
        raise ExportError(
            f"{file} does not hold the last layer of a {name}, which is {last}. Give the name of the model that was"
            " trained. If it has layers of your own, save it with torch.export.save and give that archive."
        )
    classes = len(tensors[last])
    if classes != len(model.state_dict()[last]):
        model = torchvision.models.get_model(name, num_classes=classes, **options)
    load_weights(model, tensors, file, name)
    return model, classes
