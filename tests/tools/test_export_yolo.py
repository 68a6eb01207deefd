"""Ultralytics and YOLOv5 checkpoints."""

import zipfile
from pathlib import Path

import pytest

from exporting import (
    EXPORTER,
    NO_PYTORCH,
    captured,
    exhaustive,
    export_here,
    load_file,
    metadata_of,
    run_singly,
    three_views,
)
from programs import run_program
from reference import EXPORTER_SOURCES, SHARED, kept_text, real_model, reference_python
from shared_data import require_shared_data

pytest.importorskip("torch", reason=NO_PYTORCH)

import torch

import seeded_models
from model_export.description import Size
from model_export.errors import ExportError

# The ultralytics package has YOLOv5's rarer blocks too. Prints how far each one's output moves under our layers.
BLOCK_DIFFERENCES = """
import sys, torch
sys.path.insert(0, sys.argv[1])
from model_export.sources.yolov5_layers import BY_YOLOV5_NAME
from ultralytics.nn import modules
for name in ("Focus", "BottleneckCSP", "SPP", "C3x", "C3Ghost"):
    block, images = getattr(modules, name)(16, 16).eval(), torch.randn(2, 16, 12, 12)
    expected = block(images)
    for part in block.modules():
        if type(part).__module__.startswith("ultralytics"):
            part.__class__ = BY_YOLOV5_NAME[type(part).__name__]
    print(float((block(images) - expected).abs().max()))
"""


@pytest.fixture
def yolov5n() -> Path:
    require_shared_data()
    return SHARED / "data/weights/yolov5n.pt"


@pytest.mark.parametrize("suffix", ["pt2", pytest.param("torchscript", marks=exhaustive)])
def test_yolov5_equals_its_own_export(yolov5n: Path, tmp_path: Path, suffix: str) -> None:
    file = export_here(yolov5n, tmp_path / f"model.{suffix}", None)
    metadata = metadata_of(file)
    assert (metadata["layout"], metadata["input"]["resize"], metadata["labels"][79]) == (
        "yolov5",
        "letterbox",
        "toothbrush",
    )
    images = three_views(Size(640, 640))
    with torch.no_grad():
        (expected,) = torch.jit.load(real_model("yolov5n"))(images)
    torch.testing.assert_close(run_singly(file, images), expected, atol=1e-3, rtol=1e-3)


def test_fp16_boxes_are_closer_than_those_of_a_wholly_fp16_model(yolov5n: Path, tmp_path: Path, keep_result) -> None:
    def export_both():
        expected, program = captured(yolov5n, "cpu", torch.float16)
        traced = torch.jit.load(export_here(yolov5n, tmp_path / "model.torchscript"))
        return expected, program.module()(three_views().half()), traced.half()(three_views().half())

    expected, (found,), halved = keep_result(export_both)
    objects = expected[..., 4] > 0.1
    assert objects.sum() > 5
    error, plain_error = ((boxes - expected)[objects][:, :4].abs() for boxes in (found, halved))
    assert 0 < error.mean() < plain_error.mean()
    assert error.square().mean() < plain_error.square().mean()
    assert (found != found.half())[objects][:, :4].float().mean() > 0.9, "The box arithmetic was rounded to fp16"


def test_rarer_yolov5_blocks_equal_ultralytics() -> None:
    printed = kept_text(
        lambda: reference_python("-c", BLOCK_DIFFERENCES, EXPORTER.parent), BLOCK_DIFFERENCES, *EXPORTER_SOURCES
    )
    assert printed.split()[-5:] == ["0.0"] * 5


def test_size_that_the_stride_does_not_divide(yolov5n: Path, tmp_path: Path) -> None:
    with pytest.raises(ExportError, match="Give --size 640x384"):
        export_here(yolov5n, tmp_path / "model.torchscript", Size(640, 360))


@pytest.mark.parametrize(
    ("layer", "advice"), [(b"Odd", r"models\.common\.Odd.*export\.py"), (b"Classify", "is a classifier")]
)
def test_other_yolov5_layers_are_explained(yolov5n: Path, tmp_path: Path, layer: bytes, advice: str) -> None:
    with zipfile.ZipFile(yolov5n) as original, zipfile.ZipFile(tmp_path / "fork.pt", "w") as fork:
        for name in original.namelist():
            fork.writestr(name, original.read(name).replace(b"common\nSPPF\n", b"common\n" + layer + b"\n"))
    with pytest.raises(ExportError, match=advice):
        export_here(tmp_path / "fork.pt", tmp_path / "model.torchscript")


@pytest.fixture
def seeded_checkpoint(keep, tmp_path: Path):
    """Gives a checkpoint with as many channels as the images have, and Ultralytics' own output for those images."""

    def make(configuration: str, images: torch.Tensor) -> tuple[Path, list[torch.Tensor]]:
        torch.save(images, tmp_path / "images.pt")
        command = (seeded_models.__file__, configuration, tmp_path / "images.pt")
        folder = keep("checkpoint", lambda output: reference_python(*command, output))
        return folder / "model.pt", torch.load(folder / "output.pt")

    return make


def further(*values: str):
    return pytest.param(*values, marks=exhaustive)


@pytest.mark.parametrize(
    ("configuration", "output", "layout", "task"),
    [
        ("yolov8n-pose.yaml", "grey.torchscript", "yolov8", "pose"),
        ("yolo26n-seg.yaml", "model.pt2", "end2end", "segment"),
        further("yolo11n.yaml", "model.torchscript", "yolov8", "detect"),
        further("yolov8n-obb.yaml", "model.pt2", "yolov8", "obb"),
        further("yolo26n-obb.yaml", "model.torchscript", "end2end", "obb"),
        further("yolo26n-pose.yaml", "model.pt2", "end2end", "pose"),
        further("yolov10n.yaml", "model.torchscript", "end2end", "detect"),
        further("rtdetr-l.yaml", "model.torchscript", "rtdetr-ultralytics", "detect"),
        further("yolov8n-seg.yaml", "grey-compiled.pt2", "yolov8", "segment"),
        further("yolo26n.yaml", "compiled.pt2", "end2end", "detect"),
        further("rtdetr-l.yaml", "model.pt2", "rtdetr-ultralytics", "detect"),
        further("rtdetr-l.yaml", "compiled.pt2", "rtdetr-ultralytics", "detect"),
    ],
)
def test_ultralytics_matches(tmp_path, seeded_checkpoint, configuration, output, layout, task) -> None:
    """This Python has no Ultralytics, so the exporter has to restart itself where there is one."""
    file, grey = tmp_path / output, output.startswith("grey")
    images = three_views()[:, : 1 if grey else 3]
    checkpoint, (expected, *prototypes) = seeded_checkpoint(configuration, images)
    result = run_program(EXPORTER, checkpoint, file, "--size", "160x128", *["--compile"] * ("compiled" in output))
    assert result.returncode == 0, result.stderr
    assert (f"task {task}" in result.stdout) == (task != "detect")
    metadata = metadata_of(file)
    assert (metadata["layout"], metadata["task"], metadata["labels"]) == (layout, task, ["cat", "dog", "émeu"])
    assert metadata.get("kpt_shape") == ([17, 3] if task == "pose" else None)
    assert metadata["input"]["channels"] == ("grey" if grey else "rgb")

    found = run_singly(file, images) if output == "model.pt2" else load_file(file)(images)
    found, *found_prototypes = [found] if torch.is_tensor(found) else found
    assert len(prototypes) == (task == "segment")
    torch.testing.assert_close(found_prototypes, prototypes, atol=2e-3, rtol=0)
    if layout == "yolov8":
        found, expected = found.transpose(1, 2), expected.transpose(1, 2)
    assert found.shape == expected.shape
    # By nearest row, since a model that sorts may order ties differently.
    distances = torch.cdist(expected[:, :100], found, p=torch.inf)
    assert distances.amin(2).max() < (1e-4 if layout == "rtdetr-ultralytics" else 2e-3)
