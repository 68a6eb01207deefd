"""Files that are fixed at one batch size: each picture of a batch gets the results that it gets alone."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from network_runs import run_model
from reference import SHARED, kept_file, reference_python

MAKER = Path(__file__).with_name("make_architectures.py")
ATTENTION = "scaled_dot_product_attention"
# Each architecture, with the fused operators that it must have in every form.
FUSED = {
    "convnext": {"gelu", "layer_norm"},
    "d_fine": {ATTENTION, "grid_sampler", "layer_norm", "linear", "silu"},
    "detr": {ATTENTION, "layer_norm", "linear"},
    "mobilenetv3": {"hardsigmoid", "hardswish"},
    "reader": {ATTENTION, "mish"},
    "resnetv2": {"group_norm"},
    "rt_detr": {ATTENTION, "grid_sampler", "layer_norm", "linear", "silu"},
    "swin": {ATTENTION, "gelu", "layer_norm", "linear"},
    "vit": {ATTENTION, "gelu", "layer_norm", "linear"},
    **{name: {"silu"} for name in ("yolov5n", "yolov8n", "yolo11n", "yolo26n")},
}
# The files of a group are made together. The first needs only PyTorch and Transformers.
GROUPS = [
    ("reader.opset13", "d_fine.opset17", "plain.opset11", "plain.batch4", "plain.batch8", "looping.opset13"),
    ("yolo26n.opset17", "swin.opset14"),
]
if os.environ.get("GST_TORCH_ALL_TESTS"):
    GROUPS += [
        ("convnext.opset12", "convnext.core", "mobilenetv3.opset11", "resnetv2.opset13"),
        ("vit.opset14", "vit.dynamo", "vit.core", "swin.export"),
        ("detr.opset14", "detr.dynamo", "detr.export", "rt_detr.opset16", "rt_detr.export"),
        ("yolov5n.opset12", "yolov8n.opset17", "yolo11n.opset13", "yolo26n.export"),
    ]


@cache
def case(name):
    """The file, three pictures, and PyTorch's outputs for them."""
    (group,) = (group for group in GROUPS if name in group)
    folder = kept_file("architectures", lambda folder: reference_python(MAKER, folder, *group), MAKER, *group)
    pictures, *outputs = np.load(folder / f"{name}.npz").values()
    (file,) = (file for file in folder.glob(f"{name}.*") if file.suffix != ".npz")
    return file, pictures, outputs


def assert_same(found, expected, share):
    """To within a share of what two pictures differ by."""
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        assert np.abs(ours - theirs).max() <= share * np.abs(theirs[0] - theirs[1]).max()


@pytest.mark.parametrize("name", [name for group in GROUPS for name in group if name.split(".")[0] in FUSED])
def test_an_architecture_is_batched_without_a_loop(graphs, name):
    file, pictures, expected = case(name)
    assert_same(graphs.run_rewritten(file, [pictures]), expected, 1e-3)
    operators = {operator.split("::")[1] for operator in graphs.operators}
    assert operators >= FUSED[name.split(".")[0]]
    assert not operators & {"Loop", "batch_norm", "erf", "sqrt"}


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("weights/yolox_nano.onnx", (416, 416)),
        ("tasks/weights/nanodet_m_320.onnx", (320, 320)),
        ("tasks/weights/ppocr_en_number_rec.onnx", (32, 128)),
        ("tasks/weights/yolov5n_fp16.onnx", (640, 640)),
    ],
)
def test_a_real_file_is_batched_without_a_loop(graphs, name, size):
    file = SHARED / "data" / name
    if not file.exists():
        pytest.skip(f"No {file}")
    pictures = np.random.default_rng(0).random((2, 3, *size), np.float32)
    pictures[0, :, : size[0] // 2] = 0
    together = graphs.run_rewritten(file, [pictures])
    assert "prim::Loop" not in graphs.operators
    alone = [graphs.evaluate(file, [picture[None]]) for picture in pictures]
    expected = [np.stack(each).reshape(found.shape) for found, *each in zip(together, *alone, strict=True)]
    assert_same(together, expected, 0.01)


@pytest.mark.parametrize("name", ["plain.opset11", "plain.batch4", "plain.batch8", "looping.opset13", "reader.opset13"])
def test_a_loaded_model_runs_a_batch(device, tmp_path, name):
    file, pictures, expected = case(name)
    run = run_model(file, pictures.transpose(0, 2, 3, 1), tmp_path, device)
    assert run.batches
    assert run.warnings == []
    assert run.graphs == (device == "cuda")
    assert run.planned == 1 or not name.startswith("plain")
    if name.startswith("reader"):  # The loader puts its batch before its steps.
        expected = [each.squeeze(2) for each in expected]
    assert_same(run.outputs.values(), expected, 1e-3 if device == "cpu" else 0.02)


def test_a_transformer_runs_a_batch(device, tmp_path):
    """At 16 bits it may pick other queries, so only the check at load can judge it."""
    file, pictures, _ = case("d_fine.opset17")
    run = run_model(file, pictures.transpose(0, 2, 3, 1), tmp_path, device)
    assert run.batches
    assert run.precision == ("fp16" if device == "cuda" else "fp32")
    assert run.graphs == (device == "cuda")
