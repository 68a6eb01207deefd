"""Each Transformers architecture, small and seeded, against Transformers itself."""

import json
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from exporting import (
    NO_PYTORCH,
    PICTURE,
    captured,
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
import transformers

from model_export.description import Preprocessing, Size
from model_export.errors import ExportError
from model_export.request import Request
from model_export.sources.hub import open_checkpoint
from seeded_models import hugging_face_folder

LAYOUTS = dict.fromkeys(["Detr", "TableTransformer", "Yolos"], "detr")
LAYOUTS |= dict.fromkeys(["ConditionalDetr", "DeformableDetr", "RTDetr", "RTDetrV2", "DFine"], "rtdetr")


def assert_same_as_transformers(file: Path, folder: Path, singly: bool = False) -> None:
    images = three_views()
    with torch.no_grad():
        expected = transformers.AutoModelForObjectDetection.from_pretrained(folder).eval()(pixel_values=images)
        logits, boxes = run_singly(file, images) if singly else load_file(file)(images)
    assert (expected.logits[0] - expected.logits[1]).abs().max() > 1e-3, "the model ignores its input"
    torch.testing.assert_close(logits, expected.logits, atol=1e-4, rtol=0)
    torch.testing.assert_close(boxes, expected.pred_boxes, atol=1e-4, rtol=0)


def all_with(*usual: str) -> list:
    return cases(list(usual), [name for name in LAYOUTS if name not in usual])


@pytest.mark.parametrize("name", all_with("Detr", "Yolos", "DeformableDetr", "DFine"))
def test_archive_matches(name: str, tmp_path: Path, keep) -> None:
    folder = hugging_face_folder(name, tmp_path / name)
    file = keep("model.pt2", lambda output: export_here(folder, output))
    assert (metadata_of(file)["layout"], len(metadata_of(file)["labels"])) == (LAYOUTS[name], 3)
    assert_same_as_transformers(file, folder, singly=True)
    with zipfile.ZipFile(file) as archive:
        assert archive.read("archive/data/sample_inputs/model.pt") == b""
        assert not re.search(rb'\.py\b|"/|stack_trace', archive.read("archive/models/model.json"))


@pytest.mark.parametrize("name", all_with("RTDetrV2"))
def test_torchscript_matches(name: str, tmp_path: Path, keep) -> None:
    folder = hugging_face_folder(name, tmp_path / name)
    file = keep("model.torchscript", lambda output: export_here(folder, output))
    assert_same_as_transformers(file, folder)


@exhaustive
@pytest.mark.parametrize("name", LAYOUTS)
def test_package_matches(name: str, tmp_path: Path) -> None:
    folder = hugging_face_folder(name, tmp_path / name)
    assert_same_as_transformers(export_here(folder, tmp_path / "model.pt2", compile=True), folder)


@pytest.mark.parametrize("name", all_with("RTDetr"))
def test_graph_for_another_device_leaves_nothing_on_the_host(name: str, tmp_path: Path, keep_result) -> None:
    def capture():
        # Tensors on the meta device have no values, so reading one on the host would fail too.
        _, program = captured(hugging_face_folder(name, tmp_path / name), "meta", torch.float16)
        values = [node.meta.get("val") for node in program.graph.nodes]
        devices = [value.device.type for value in values if isinstance(value, torch.Tensor)]
        return devices, program.module()(three_views().to("meta", torch.float16))

    devices, (logits, boxes) = keep_result(capture)
    assert set(devices) == {"meta"}
    assert (len(logits), logits.dtype, boxes.dtype) == (3, torch.float32, torch.float32)


def test_anchors_of_another_size_are_remade(tmp_path: Path) -> None:
    folder = hugging_face_folder("RTDetr", tmp_path / "model")
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"anchor_image_size": [640, 640]}))
    assert metadata_of(export_here(folder, tmp_path / "model.torchscript"))["input"]["width"] == 160


def folder_with_processor(folder: Path, architecture: str, file: str, settings: object) -> Request:
    (folder / "config.json").write_text(json.dumps({"architectures": [f"{architecture}ForObjectDetection"]}))
    (folder / "model.safetensors").touch()
    (folder / file).write_text(json.dumps(settings))
    return Request(str(folder), folder / "model.pt2", PICTURE)


HALVES = {"do_normalize": True, "image_mean": 0.5, "image_std": [0.5] * 3}
PADDED = {"do_pad": True, "size": {"max_height": 96, "max_width": 96}, "pad_size": {"height": 96, "width": 128}}


@pytest.mark.parametrize(
    ("settings", "size", "preprocessing"),
    [
        ({}, Size(640, 640), Preprocessing("stretch", [0] * 3, [255] * 3)),
        ({"do_rescale": False}, Size(640, 640), Preprocessing("stretch", [0] * 3, [1] * 3)),
        (HALVES | {"size": {"height": 96, "width": 64}}, Size(64, 96), Preprocessing("stretch", *[[127.5] * 3] * 2)),
        (PADDED, Size(128, 96), Preprocessing("letterbox-top-left", [0] * 3, [255] * 3, pad=0)),
    ],
)
@pytest.mark.parametrize("nested", [False, True])
def test_preprocessing_comes_from_the_processor(tmp_path, settings, size, preprocessing, nested) -> None:
    saved = (
        ("processor_config.json", {"image_processor": settings}) if nested else ("preprocessor_config.json", settings)
    )
    checkpoint = open_checkpoint(folder_with_processor(tmp_path, "RTDetr", *saved))
    assert (checkpoint.size, checkpoint.preprocessing) == (
        size,
        replace(preprocessing, interpolation="bilinear-antialiased"),
    )


def test_senseless_processor_is_explained(tmp_path: Path) -> None:
    with pytest.raises(ExportError, match="Save the processor again"):
        open_checkpoint(folder_with_processor(tmp_path, "Yolos", "preprocessor_config.json", {"image_mean": [1, 2]}))
