"""torchvision's detectors, from seeded state dicts, against torchvision itself."""

import argparse
import zipfile
from pathlib import Path

import pytest

from exporting import (
    NO_PYTORCH,
    SMALL,
    cases,
    exhaustive,
    export_here,
    load_file,
    metadata_of,
    run_singly,
    three_views,
)

pytest.importorskip("torch", reason=NO_PYTORCH)

import torch
from torchvision import models, ops

from model_export.description import Size
from model_export.errors import ExportError
from model_export.sources.static_boxes import nms_keep_mask, roi_align
from model_export.sources.torchvision_instances import keypoints_in
from seeded_models import torchvision_model

TWO_STAGE, SSDLITE = "fasterrcnn_mobilenet_v3_large_320_fpn", "ssdlite320_mobilenet_v3_large"
OTHERS = ["retinanet_resnet50_fpn", "fcos_resnet50_fpn"]
WITH_EXTRAS = ["maskrcnn_resnet50_fpn_v2", "keypointrcnn_resnet50_fpn"]
BEST = 10


def saved(name: str, folder: Path, size: Size = SMALL):
    model = torchvision_model(name, **({} if name.startswith("ssd") else {"min_size": 128, "max_size": 160}))
    if name.startswith("ssd"):
        model.transform.fixed_size = (size.width, size.height)
    torch.save(model.state_dict(), folder / "weights.pth")
    return model, folder / "weights.pth"


def assert_same_best(found: list[torch.Tensor], model, images: torch.Tensor) -> None:
    """`found` holds each image's rows of corners, score and class, after NMS."""
    with torch.no_grad():
        expected = [as_rows(each) for each in model(list(images))]
    assert not torch.allclose(expected[0][:BEST], expected[1][:BEST], atol=1), "the model ignores its input"
    for rows, wanted in zip(found, expected, strict=True):
        scale = torch.tensor([0.01] * 4 + [1e-4, 0.1])
        distances = torch.cdist(wanted[:BEST] / scale, rows[: 2 * BEST] / scale, p=torch.inf)
        assert distances.amin(1).max() < 1


def as_rows(detections: dict[str, torch.Tensor]) -> torch.Tensor:
    return torch.column_stack([detections["boxes"], detections["scores"], detections["labels"]])


def suppressed(candidates: torch.Tensor, iou: float) -> list[torch.Tensor]:
    return [rows[ops.batched_nms(rows[:, :4], rows[:, 4], rows[:, 5], iou)] for rows in candidates]


@pytest.mark.parametrize("name", cases([TWO_STAGE], [SSDLITE, *OTHERS, *WITH_EXTRAS, "ssd300_vgg16"]))
def test_torchscript_matches(name: str, tmp_path: Path, keep) -> None:
    size = Size(300, 300) if name == "ssd300_vgg16" else SMALL
    model, weights = saved(name, tmp_path, size)
    file = keep("model.torchscript", lambda output: export_here(f"torchvision:{name}", output, size, weights=weights))
    assert (metadata_of(file)["layout"], metadata_of(file)["labels"]) == ("torchvision", ["0", "1", "2"])
    assert_same_best([as_rows(each) for each in load_file(file)(three_views(size))], model, three_views(size))


@pytest.mark.parametrize("name", cases([TWO_STAGE, SSDLITE], OTHERS))
def test_archive_gives_the_same_boxes_without_torchvision(name: str, tmp_path: Path, keep) -> None:
    model, weights = saved(name, tmp_path)
    file = keep("model.pt2", lambda output: export_here(f"torchvision:{name}", output, weights=weights))
    with zipfile.ZipFile(file) as archive:
        assert b"torch.ops.torchvision" not in archive.read("archive/models/model.json")
    assert_same_best(suppressed(run_singly(file, three_views()), metadata_of(file)["nms_iou"]), model, three_views())


@exhaustive
@pytest.mark.parametrize("name", [TWO_STAGE, SSDLITE, "retinanet_resnet50_fpn", "fcos_resnet50_fpn", "ssd300_vgg16"])
def test_package_matches(name: str, tmp_path: Path) -> None:
    size = Size(300, 300) if name == "ssd300_vgg16" else SMALL
    model, weights = saved(name, tmp_path, size)
    file = export_here(f"torchvision:{name}", tmp_path / "model.pt2", size, weights=weights, compile=True)
    (candidates,) = load_file(file)(three_views(size))
    assert_same_best(suppressed(candidates, metadata_of(file)["nms_iou"]), model, three_views(size))


@exhaustive
@pytest.mark.parametrize("name", WITH_EXTRAS)
def test_archive_gives_masks_or_keypoints(name: str, tmp_path: Path) -> None:
    model, weights = saved(name, tmp_path)
    file = export_here(f"torchvision:{name}", tmp_path / "model.pt2", weights=weights)
    rows, extras = run_singly(file, three_views()[:2])
    assert_same_best(list(rows), model, three_views()[:2])
    task, shape = ("segment", (1, 28, 28)) if name.startswith("mask") else ("pose", (17, 3))
    assert (metadata_of(file)["task"], extras.shape) == (task, (2, 100, *shape))


def test_fixed_shape_keypoints_equal_torchvisions() -> None:
    torch.manual_seed(1)
    boxes = random_boxes(12, 600)
    cells = torch.cartesian_prod(torch.arange(56.0), torch.arange(56.0)).view(56, 56, 2)
    heatmaps = 4 - (cells - 60 * torch.rand(2, 12, 3, 1, 1, 2) + 2).norm(dim=5)
    found = keypoints_in(heatmaps, boxes, 512).flatten(0, 1)
    points, scores = models.detection.roi_heads.heatmaps_to_keypoints(heatmaps.flatten(0, 1), boxes.flatten(0, 1))
    torch.testing.assert_close(found, torch.dstack([points[..., :2], scores.sigmoid()]), atol=1e-3, rtol=0)


def random_boxes(count: int, longest: float) -> torch.Tensor:
    corners = torch.rand(2, count, 2) * 500
    return torch.cat([corners, (corners + torch.rand(2, count, 2) ** 2 * longest).clamp(max=512)], 2)


@pytest.mark.parametrize("iou", [0.3, 0.7])
def test_fixed_shape_nms_equals_torchvisions(iou: float) -> None:
    torch.manual_seed(1)
    boxes = random_boxes(1000, 600)
    kept = nms_keep_mask(boxes, torch.ones(2, 1000, dtype=torch.bool), iou)
    for mask, each in zip(kept, boxes, strict=True):
        assert mask.nonzero().flatten().tolist() == ops.nms(each, -torch.arange(1000.0), iou).tolist()


def test_fixed_shape_roi_align_equals_torchvisions() -> None:
    torch.manual_seed(1)
    levels = {str(index): torch.rand(2, 4, 128 >> index, 128 >> index) for index in range(4)}
    regions = random_boxes(300, 900)
    regions[0, :2] = torch.tensor([[0, 0, 512, 512], [512, 512, 512, 512]])
    pooler = ops.MultiScaleRoIAlign(list(levels), 7, 2)
    expected = pooler(levels, list(regions), [(512, 512)] * 2)
    found = roi_align(list(levels.values()), regions, pooler).flatten(0, 1)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_training_checkpoint_with_labels_and_the_models_own_size(tmp_path: Path) -> None:
    state = {f"module.{key}": value for key, value in torchvision_model(SSDLITE).state_dict().items()}
    torch.save({"model": state, "args": argparse.Namespace(lr=1), "epoch": 3}, tmp_path / "last.pth")
    (tmp_path / "names.txt").write_text("background\ncat\ndog\n")
    options = {"weights": tmp_path / "last.pth", "labels": tmp_path / "names.txt"}
    metadata = metadata_of(export_here(f"torchvision:{SSDLITE}", tmp_path / "model.torchscript", None, **options))
    assert metadata["labels"] == ["background", "cat", "dog"]
    assert (metadata["input"]["width"], metadata["input"]["height"], metadata["input"]["resize"]) == (
        320,
        320,
        "stretch",
    )

    for names, ending in [("cat\ndog\n", "background as class 0"), ("a\nb\nc\nd\n", "in the model's order")]:
        (tmp_path / "names.txt").write_text(names)
        with pytest.raises(ExportError, match=rf"names, but the model has 3 classes.*{ending}\.$"):
            export_here(f"torchvision:{SSDLITE}", tmp_path / "model.torchscript", **options)


def test_pretrained_weights_bring_cocos_labels(tmp_path: Path, monkeypatch) -> None:
    # Seeded weights stand in the download cache, so nothing is fetched.
    cached = tmp_path / "hub/checkpoints" / Path(models.get_model_weights(SSDLITE).DEFAULT.url).name
    cached.parent.mkdir(parents=True)
    torch.save(models.get_model(SSDLITE, weights_backbone=None).state_dict(), cached)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    labels = metadata_of(export_here(f"torchvision:{SSDLITE}", tmp_path / "model.torchscript"))["labels"]
    assert (len(labels), labels[1]) == (91, "person")


def test_ssdlite_trained_from_imagenet_has_the_wider_backbone(tmp_path: Path, monkeypatch) -> None:
    with monkeypatch.context() as patch:
        patch.setattr(models.detection.ssdlite, "mobilenet_v3_large", lambda **_: models.mobilenet_v3_large())
        _, weights = saved(SSDLITE, tmp_path)
    assert (
        len(metadata_of(export_here(f"torchvision:{SSDLITE}", tmp_path / "model.ts", weights=weights))["labels"]) == 3
    )


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("resnet5", {}, "or one of: fasterrcnn"),
        (SSDLITE, None, "No such file"),
        (SSDLITE, torch.nn.ReLU(), "holds more than weights"),
        (SSDLITE, [1], "is not a state dict"),
        (SSDLITE, {"fc.bias": torch.zeros(3)}, "does not hold the weights of a ssdlite"),
        (TWO_STAGE, {"roi_heads.box_predictor.cls_score.bias": torch.zeros(3)}, "does not fit fasterrcnn"),
    ],
)
def test_wrong_weights_are_explained(name: str, content: object, advice: str, tmp_path: Path) -> None:
    if content is not None:
        torch.save(content, tmp_path / "weights.pth")
    with pytest.raises(ExportError, match=advice):
        export_here(f"torchvision:{name}", tmp_path / "model.torchscript", weights=tmp_path / "weights.pth")
