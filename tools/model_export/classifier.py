"""What the sources of classifiers and embedding models share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from model_export.description import Description, Preprocessing, Size
from model_export.detector import Detector
from model_export.errors import ExportError, explained
from model_export.labels import names_in_order
from model_export.request import Request
from model_export.untyped import Model

SIZE_REMEDY = "Leave out --size, or give one that the model takes."


class OneVector(nn.Module):
    """Gives [B,N]. `read` runs the model, and picks the output."""

    def __init__(self, model: Model, read: Callable[[Model, Tensor], Tensor]) -> None:
        super().__init__()
        self.model, self.read = model, read

    def forward(self, images: Tensor) -> Tensor:
        output = self.read(self.model, images)
        return output if output.dim() == 2 else output.flatten(1)


def as_classifier(
    request: Request,
    model: Model,
    model_input: tuple[Size, Preprocessing],
    names: Sequence[object] | Mapping[Any, object] | None,
    read: Callable[[Model, Tensor], Tensor] = lambda model, images: model(images),
) -> Detector:
    """`names` is None if the model gives embeddings. With --task embed, a classifier loses its last layer."""
    network = OneVector(model, read).eval()
    own_size, preprocessing = model_input
    size = request.size or own_size
    blank = torch.zeros(1, 1 if preprocessing.channels == "grey" else 3, size.height, size.width)
    with explained(f"The model cannot run at {size}", SIZE_REMEDY):
        count = network(blank).size(1)
    if names is None or request.task == "embed":
        if names is not None:
            _remove_last_layer(network, count, blank)
        description = Description("", size, preprocessing, [], "embed")
    else:
        labels = names_in_order(names, count)
        if count == 1:
            # One score chooses between two classes.
            labels = [f"not {labels[0]}", labels[0]] if len(names) == 1 else names_in_order(names, 2)
        description = Description("", size, preprocessing, labels, "classify")
    return Detector(description, network, lambda _: network)


def _remove_last_layer(network: nn.Module, classes: int, example: Tensor) -> None:
    layers = [name for name, layer in network.named_modules() if isinstance(layer, nn.Linear | nn.Conv2d)]
    with explained("The model's last layer cannot be removed", "Drop --task embed, or give a model without classes."):
        if len(network.get_submodule(layers[-1]).get_parameter("weight")) != classes:
            raise ExportError("The model's last layer does not give its classes. Drop --task embed.")
        network.set_submodule(layers[-1], nn.Identity())
        network(example)
