"""make_torchvision_cases.py FOLDER: torchvision's detectors, scripted, and what they find in eager mode."""

import copy
import sys
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor, nn
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.keypoint_rcnn import KeypointRCNNHeads, KeypointRCNNPredictor
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import Conv2dNormActivation, MultiScaleRoIAlign

from box_matching import Box
from case_pictures import Pictures, photographs, to_be_stretched
from case_writing import published, save_onnx, wants, write_cases, write_results
from reference import CHECKOUT
from seeded_weights import Spread, as_batch, calibrate

WIDTH, HEIGHT = 192, 128
CLASSES = 5
CHANNELS = 16
OFFSETS = Spread(0, 0.3)


def pyramid() -> nn.Module:
    """Gives strides 8 and 16, and 32 by pooling."""
    stages = [Conv2dNormActivation(inputs, CHANNELS, stride=2) for inputs in (3, CHANNELS, CHANNELS, CHANNELS)]
    return BackboneWithFPN(nn.Sequential(*stages), {"2": "0", "3": "1"}, [CHANNELS] * 2, CHANNELS)


def anchors() -> AnchorGenerator:
    return AnchorGenerator(((16,), (32,), (64,)), ((0.5, 1.0, 2.0),) * 3)


def extras_in(result: dict[str, Tensor]) -> dict[str, Tensor]:
    if "keypoints" in result:
        return {"keypoints": torch.dstack([result["keypoints"][..., :2], result["keypoints_scores"].sigmoid()])}
    return {"pixels": result["masks"][:, 0] > 0.5} if "masks" in result else {}


def write_case(folder: Path, model: nn.Module, heads: dict[nn.Module, Spread], pictures: Pictures) -> None:
    def detect(pictures: Pictures) -> list[list[Box]]:
        return [
            published(result["boxes"], result["scores"], result["labels"], picture, **extras_in(result))
            for result, picture in zip(model(list(as_batch(pictures))), pictures, strict=True)
        ]

    calibrate(model, heads, lambda: detect(pictures))
    write_results(folder, pictures, detect)
    torch.jit.script(model).save(folder / "model.torchscript")
    names = list(model([as_batch(pictures)[0]])[0])
    height = max(HEIGHT, *model.transform.min_size)
    save_onnx(
        folder, model, [nn.functional.interpolate(as_batch(pictures), (height, max(height, WIDTH)))[0]], {}, names
    )


def export_archive(folder: Path, model: nn.Module, name: str) -> None:
    """Has the project's exporter take this model for torchvision's pretrained one of that name."""
    sys.path.append(str(CHECKOUT / "tools"))
    from model_export.description import Size
    from model_export.export import export
    from model_export.request import Request
    from model_export.source_kind import SourceKind

    request = Request(f"torchvision:{name}", folder / "model.pt2", CHECKOUT / "docs/coffee.jpg", Size(WIDTH, HEIGHT))
    labels = list(map(str, range(CLASSES)))
    with mock.patch(
        "model_export.sources.torchvision_detector._pretrained", side_effect=lambda _: (copy.deepcopy(model), labels)
    ):
        export(request, SourceKind.TORCHVISION)


def ssdlite(folder: Path) -> None:
    model = detection.ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=CLASSES)
    # Each anchor's first class is the background, which has to win nearly everywhere.
    logits = torch.tensor([4] + [0] * (CLASSES - 1)).repeat(model.anchor_generator.num_anchors_per_location()[0])
    heads = {level[-1]: Spread(logits, 0.8) for level in model.head.classification_head.module_list}
    heads |= {level[-1]: Spread(0, 1) for level in model.head.regression_head.module_list}
    write_case(folder, model, heads, to_be_stretched(320, 320))


def retinanet(folder: Path) -> None:
    model = detection.RetinaNet(
        pyramid(), CLASSES, min_size=HEIGHT, max_size=WIDTH, anchor_generator=anchors(), score_thresh=0.2
    )
    heads = {model.head.classification_head.cls_logits: Spread(-4.5, 1), model.head.regression_head.bbox_reg: OFFSETS}
    write_case(folder, model, heads, photographs(WIDTH, HEIGHT))


def pooler(size: int) -> MultiScaleRoIAlign:
    return MultiScaleRoIAlign(["0", "1"], output_size=size, sampling_ratio=2, canonical_scale=32)


def rcnn(folder: Path, family: type[nn.Module] = detection.FasterRCNN, **parts: nn.Module) -> None:
    model = family(
        pyramid(),
        min_size=HEIGHT,
        max_size=WIDTH,
        rpn_anchor_generator=anchors(),
        rpn_post_nms_top_n_test=30,
        box_roi_pool=pooler(7),
        box_head=TwoMLPHead(CHANNELS * 7 * 7, 32),
        box_predictor=FastRCNNPredictor(32, CLASSES),
        **parts,
    )
    proposer, predictor = model.rpn.head, model.roi_heads.box_predictor
    heads = {
        proposer.cls_logits: Spread(0, 1),
        proposer.bbox_pred: OFFSETS,
        predictor.cls_score: Spread(0, 1.5),
        predictor.bbox_pred: Spread(0, 1),
    }
    if "mask_predictor" in parts:
        heads[model.roi_heads.mask_predictor.mask_fcn_logits] = Spread(0, 2)
    write_case(folder, model, heads, photographs(WIDTH, HEIGHT))
    if wants(folder, "pt2"):
        export_archive(folder, model, f"{family.__name__.lower()}_resnet50_fpn")


def mask_rcnn(folder: Path) -> None:
    head, predictor = MaskRCNNHeads(CHANNELS, [CHANNELS], 1), MaskRCNNPredictor(CHANNELS, CHANNELS, CLASSES)
    rcnn(folder, detection.MaskRCNN, mask_roi_pool=pooler(7), mask_head=head, mask_predictor=predictor)


def keypoint_rcnn(folder: Path) -> None:
    # The scores of four keypoints have the shape of boxes.
    head, predictor = KeypointRCNNHeads(CHANNELS, [CHANNELS]), KeypointRCNNPredictor(CHANNELS, 4)
    rcnn(folder, detection.KeypointRCNN, keypoint_roi_pool=pooler(7), keypoint_head=head, keypoint_predictor=predictor)


if __name__ == "__main__":
    write_cases(
        {
            "ssdlite": ssdlite,
            "retinanet": retinanet,
            "faster-rcnn": rcnn,
            "mask-rcnn": mask_rcnn,
            "keypoint-rcnn": keypoint_rcnn,
        }
    )
