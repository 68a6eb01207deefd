"""The loaded model that each source module returns to the exporter."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from model_export.description import Description
from model_export.untyped import Tensors

MAX_BATCH = 32


@dataclass(frozen=True)
class Detector:
    """Both callables take preprocessed images [B,C,H,W] on the CPU, and give outputs in the description's layout.

    `original` is the model as its own library runs it. `prepare` builds, from an example input, the module to save;
    it is called after `original` has run, and may alter the layers that the two share.
    """

    description: Description
    original: Callable[[Tensor], Tensors]
    prepare: Callable[[Tensor], nn.Module | torch.export.ExportedProgram]
    batches: range = range(1, MAX_BATCH + 1)
