"""A torchvision detector, pretrained or from a state dict."""

import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from unittest import mock

import torch
import torchvision
from torch import Tensor, nn
from torchvision.models import detection

from model_export.description import Description, Preprocessing, Size
from model_export.detector import Detector
from model_export.errors import ExportError, explained
from model_export.folding import fold_batch_norms
from model_export.labels import names_in_order
from model_export.request import Format, Request
from model_export.source_kind import TORCHVISION_PREFIX
from model_export.sources import torchvision_classifier
from model_export.sources.torchvision_candidates import CANDIDATES, Candidates
from model_export.sources.torchvision_instances import Instances, UnpastedTransform
from model_export.state_dict import load_weights, read_weights
from model_export.untyped import Model

COCO_CLASSES = 91
THRESHOLD = 0.5  # These models give many false boxes above the 0.25 that suits the layout's other models.
FULL_MOBILENET_WIDTH = 960
# The bias of each family's classifier, and how many of its entries each class has.
CLASSIFIERS = {
    "roi_heads.box_predictor.cls_score.bias": {"fasterrcnn": 1, "maskrcnn": 1, "keypointrcnn": 1},
    "head.classification_head.cls_logits.bias": {"retinanet": 9, "fcos": 1},
    "head.classification_head.module_list.0.bias": {"ssd300": 4},
    "head.classification_head.module_list.0.1.bias": {"ssdlite320": 6},
}
TASKS = {"maskrcnn": "segment", "keypointrcnn": "pose"}
KEYPOINT_BIAS = "roi_heads.keypoint_predictor.kps_score_lowres.bias"


def load(request: Request) -> Detector:
    name = request.source.removeprefix(TORCHVISION_PREFIX)
    if torchvision_classifier.is_classifier(name):
        return torchvision_classifier.load(request, name)
    known = torchvision.models.list_models(detection)
    if name not in known:
        raise ExportError(
            f"torchvision has no model '{name}'. Give a classifier such as resnet50, or one of: {', '.join(known)}."
        )
    model, labels = _from_state_dict(name, request.weights) if request.weights else _pretrained(name)
    model.eval()
    size, resize = _fix_input_size(model.transform, request.size)
    task = TASKS.get(name.partition("_")[0], "detect")
    if task == "segment":
        model.transform.__class__ = UnpastedTransform

    def original(images: Tensor) -> object:
        return model(list(images))

    if request.format == Format.TORCHSCRIPT:
        description = Description("torchvision", size, Preprocessing(resize), labels, task)
        return Detector(description, original, lambda _: torch.jit.script(model))

    def prepare(example: Tensor) -> nn.Module:
        fold_batch_norms(model.backbone, model.transform.batch_images(list(example)))
        return (Candidates if task == "detect" else Instances)(model, example)

    # The file leaves the threshold to torchdetect, and for mere boxes the final NMS too. The original does the same.
    last_stage: Model = getattr(model, "roi_heads", model)
    last_stage.score_thresh = 0.0
    description = Description("end2end", size, Preprocessing(resize), labels, task, score_threshold=0)
    if request.format == Format.ARCHIVE:
        description = replace(description, default_threshold=THRESHOLD)
    if task == "detect":
        description = replace(description, nms_iou=last_stage.nms_thresh)
        last_stage.nms_thresh, last_stage.detections_per_img = 1.0, CANDIDATES
    return Detector(description, original, prepare)


def _pretrained(name: str) -> tuple[Model, list[str]]:
    weights = torchvision.models.get_model_weights(name).DEFAULT
    remedy = "Check the network, or give a state dict with --weights."
    with explained(f"Could not download the weights of {name}", remedy), contextlib.redirect_stdout(sys.stderr):
        model = torchvision.models.get_model(name, weights=weights)
    return model, weights.meta["categories"]


def _from_state_dict(name: str, file: Path) -> tuple[Model, list[str]]:
    state = read_weights(file).tensors
    remedy = "Give the name of the model that was trained."
    family = name.partition("_")[0]
    counts = [len(state[key]) // each[family] for key, each in CLASSIFIERS.items() if family in each and key in state]
    if not counts or counts[0] == 0:
        raise ExportError(f"{file} does not hold the weights of a {name}. {remedy}")
    model = _build(name, counts[0], state)
    load_weights(model, state, file, name)
    categories = torchvision.models.get_model_weights(name).DEFAULT.meta["categories"]
    return model, names_in_order(categories if counts[0] == COCO_CLASSES else [], counts[0])


def _build(name: str, classes: int, state: dict[str, Tensor]) -> Model:
    options = {"num_keypoints": len(state[KEYPOINT_BIAS])} if KEYPOINT_BIAS in state else {}

    def build() -> Model:
        return torchvision.models.get_model(name, weights=None, weights_backbone=None, num_classes=classes, **options)

    last_features = state.get("backbone.features.1.3.0.weight")
    if not name.startswith("ssdlite") or last_features is None or len(last_features) != FULL_MOBILENET_WIDTH:
        return build()
    # SSDLite's backbone is wider when training began from ImageNet's weights, and no argument asks for only that.
    mobilenet = torchvision.models.mobilenet_v3_large
    with mock.patch.object(
        detection.ssdlite, "mobilenet_v3_large", lambda **given: mobilenet(**given | {"reduced_tail": False})
    ):
        return build()


def _fix_input_size(transform: Model, wanted: Size | None) -> tuple[Size, str]:
    """Sets the model's own resizing to leave the input as it is. Returns the size, and how frames are fitted to it."""
    if transform.fixed_size:
        size = wanted or Size(*transform.fixed_size)
        transform.fixed_size = (size.width, size.height)
        return size, "stretch"
    size = wanted or Size(transform.max_size, transform.min_size[-1])
    transform.min_size, transform.max_size = (min(size.width, size.height),), max(size.width, size.height)
    return size, "letterbox-top-left"
