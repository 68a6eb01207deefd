"""A model on the Hugging Face hub, or in a folder of the same form."""

import contextlib
import importlib.util
import os
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import torch
import transformers
from torch import Tensor, nn

from model_export.description import Description
from model_export.detector import Detector
from model_export.errors import ExportError, UntrustedError, explained
from model_export.folding import fold_batch_norms
from model_export.labels import names_in_order
from model_export.request import Request
from model_export.sources import owl, transformers_classifier
from model_export.sources.detr import FixedSizeDetr
from model_export.sources.hub import TIMM, open_checkpoint
from model_export.untyped import Model


class LogitsAndBoxes(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(pixel_values=images)
        return output.logits, output.pred_boxes


def load(request: Request) -> Detector:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # These checks read tensors on the host, which would stall a GPU in the middle of every run.
    os.environ["TRANSFORMERS_DISABLE_TORCH_CHECK"] = "1"
    checkpoint = open_checkpoint(request)
    model_input = checkpoint.size, checkpoint.preprocessing
    size = request.size or checkpoint.size
    description = Description(checkpoint.layout, size, checkpoint.preprocessing, list(request.prompts))
    tokens = owl.tokenize(checkpoint.folder, request.prompts) if request.prompts else None
    # A configuration may name a backbone in another repository, and that one may hold a pickle.
    no_pickles = mock.patch.object(torch, "load", side_effect=UntrustedError(request.source))
    with no_pickles if request.untrusted else contextlib.nullcontext():
        if checkpoint.architecture == TIMM:
            from model_export.sources import timm_model

            return timm_model.load_folder(request, checkpoint.folder, checkpoint.settings, model_input)
        model = load_model(checkpoint.folder, checkpoint.architecture)
    if not checkpoint.layout:
        return transformers_classifier.exportable(request, model, checkpoint.task, model_input)
    if tokens:
        return owl.prompted(model, tokens, replace(description, default_threshold=owl.THRESHOLD))
    # RT-DETR may hold anchors for one size only. Without that size, it makes them for the input.
    model.config.anchor_image_size = None
    whole = LogitsAndBoxes(model).eval()

    def prepare(example: Tensor) -> nn.Module:
        fold_batch_norms(whole, example)
        _keep_batch_dynamic(model)
        if checkpoint.architecture == "DetrForObjectDetection":
            # FixedSizeDetr uses DETR's internal layers, which other releases of Transformers arrange differently.
            with contextlib.suppress(AttributeError, TypeError):
                lean = FixedSizeDetr(model, example).eval()
                lean(example)
                return lean
        return whole

    labels = names_in_order(model.config.id2label, model.config.num_labels)
    return Detector(replace(description, labels=labels), whole, prepare)


def _keep_batch_dynamic(model: Model) -> None:
    """Replaces len() in the model's module. RT-DETR and D-FINE call it on the batch, which traces as a constant."""
    vars(sys.modules[type(model).__module__])["len"] = lambda x: x.size(0) if isinstance(x, Tensor) else len(x)


def load_model(folder: Path, architecture: str) -> Model:
    if not hasattr(transformers, architecture):
        raise ExportError(f"Transformers {transformers.__version__} has no {architecture}. Upgrade it, or use ./run.")
    with explained(f"Cannot load the model in {folder}", "Fetch or save it again."):
        try:
            model_type = getattr(transformers, architecture)
            model, report = model_type.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
        except ImportError as error:
            if "timm" in str(error) and importlib.util.find_spec("timm") is None:
                raise ExportError("This model's backbone needs timm. Install it, or export through ./run.") from error
            raise
    # Transformers fills the gaps with random numbers, which would export without complaint and find nothing.
    missing = sorted(report["missing_keys"])
    if missing and all(key.startswith("pooler.") for key in missing):
        model.pooler = None  # An encoder such as DINO was trained without one.
    elif missing:
        raise ExportError(f"The model in {folder} lacks weights, such as {missing[0]}. Fetch or save it again.")
    return model.eval()
