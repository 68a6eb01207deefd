"""ONNX detectors that select their own boxes, or take unusual inputs, in the conventions of each zoo."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

from box_matching import Tolerance, unmatched
from network_runs import RefusedError, run_model
from reference import json_lines, kept_file, reference_python, refusal

MAKER = Path(__file__).with_name("make_selecting_models.py")
WIDTH, HEIGHT = 96, 64
# The row and column of a cell, its colour and its score. The second is suppressed at the models' overlap of 0.4, and
# the last is below their threshold of 0.7.
OBJECTS = [(1, 1, 0, 0.92), (1, 2, 0, 0.88), (2, 3, 1, 0.8), (1, 4, 2, 0.48)]
# The height of a frame that is fitted in that way without any blurring, and where its rows land in the model's input.
FRAMES = {"letterbox": (32, 16, 1), "letterbox-top-left": (48, 0, 1), "stretch": (128, 0, 0.5)}

# By name: the properties that it needs, how it is resized, and whether its overlap suppresses the second object.
FAMILIES = {
    "yolov7": ("", "letterbox", True),
    "efficient": ("", "letterbox", True),
    "damo-yolo": ("", "stretch", True),
    "yolov6-with-preprocess": ("", "letterbox", True),
    "deimv2": ("interpolation=bilinear", "stretch", False),
    "yolo-nas": ("", "letterbox", True),
    "thresholds-as-inputs": ("", "letterbox", False),
    "zoo-yolov3": ("", "letterbox", True),
    "rtdetr": ("interpolation=bilinear", "stretch", False),
    "torchvision": ("", "letterbox-top-left", True),
    "paddle": ("", "stretch", True),
    "rtmdet": ("layout=rtmdet", "letterbox-top-left", True),
    "tensorflow": ("", "stretch", True),
    "deepstream-centres": ("", "letterbox", False),
    "deepstream-yolov8": ("", "letterbox", False),
    "deepstream": ("", "letterbox", False),
}


@pytest.fixture(scope="module")
def models():
    return kept_file("selecting-models", lambda folder: reference_python(MAKER, folder), MAKER)


def paint(objects, resize):
    height, top, scale = FRAMES[resize]
    frame = np.full((height, WIDTH, 3), 90, np.uint8)
    for row, column, colour, score in objects:
        first, end = (int((16 * edge - top) / scale) for edge in (row, row + 1))
        frame[first:end, 16 * column : 16 * column + 16] = np.eye(3)[colour] * round(255 * score)
    return frame


def box_of(row, column, colour, score, resize):
    _, top, scale = FRAMES[resize]
    place = {"x": 16 * column - 12, "y": (16 * row + 2 - top) / scale, "width": 40, "height": 12 / scale}
    return {"class_id": colour, "confidence": score, **place}


def branch(model, frames, properties, end, folder):
    file = folder / f"{model.stem}.rgb"
    np.stack(frames).tofile(file)
    source = f"filesrc location={file} ! rawvideoparse format=rgb width={WIDTH} height={len(frames[0])}"
    return f"{source} ! torchdetect model={model} batch-size={len(frames)} batch-timeout=30000 {properties} ! {end}"


def launch(branches):
    """One process runs them all, since LibTorch is slow to load. Returns the warnings."""
    command = ["gst-launch-1.0", "--no-position", *shlex.split(" ".join(branches))]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stderr
    return [line for line in (result.stdout + result.stderr).splitlines() if line.startswith("WARNING")]


def test_each_family_gives_its_boxes(models, device, tmp_path):
    warnings = launch(
        branch(
            models / f"{name}.onnx",
            [paint(objects, resize) for objects in (OBJECTS, [], OBJECTS[2:3])],
            f"device={device} {properties}",
            f"torchpublish location={tmp_path}/{name}.jsonl ! fakesink",
            tmp_path,
        )
        for name, (properties, resize, _) in FAMILIES.items()
    )
    assert [warning for warning in warnings if "without CUDA graphs" not in warning] == []
    for name, (_, resize, suppresses) in FAMILIES.items():
        kept = [each for each in OBJECTS if each != OBJECTS[1] or not suppresses]
        lines = json_lines((tmp_path / f"{name}.jsonl").read_text())
        for objects, line in zip((kept, [], OBJECTS[2:3]), lines, strict=True):
            expected = [box_of(*each, resize) for each in objects]
            assert unmatched(expected, line["objects"], Tolerance(0.1, 0.01)) == ([], []), name


def test_a_frame_at_the_models_own_limit_is_hidden_whole(models, device, tmp_path):
    cases = {
        "best-two": ("letterbox-top-left", [OBJECTS[2:], OBJECTS[2:3], []]),
        "two-of-a-class": ("letterbox", [OBJECTS[:2], [OBJECTS[0], OBJECTS[3]], []]),
    }
    launch(
        branch(
            models / f"{name}.onnx",
            [paint(objects, resize) for objects in scenes],
            f"device={device}",
            f"torchoverlay mode=fill ! filesink location={tmp_path}/{name}.hidden",
            tmp_path,
        )
        for name, (resize, scenes) in cases.items()
    )
    for name in cases:
        frames = np.fromfile(tmp_path / f"{name}.hidden", np.uint8).reshape(3, -1)
        assert [bool((frame == 90).any()) for frame in frames] == [False, True, True], name


def test_a_threshold_that_cannot_be_lowered_is_an_error(models):
    assert "cannot be lowered" in refusal(models / "hidden-threshold.onnx", "threshold=0.1")


def test_an_unknown_preprocessing_is_not_guessed(models):
    error = refusal(models / "rtmdet.onnx")
    assert all(f"layout={layout}" in error for layout in ("mmdet", "rtmdet", "yolox", "end2end"))


def test_rows_are_padded_to_the_models_own_limit_after_a_planned_backbone(models, device, tmp_path):
    pictures = np.zeros((3, HEIGHT, WIDTH, 3), np.float32)
    pictures[0, :48], pictures[2, :48] = (paint(each, "letterbox-top-left") / 255 for each in (OBJECTS, OBJECTS[2:]))
    run = run_model(models / "torchvision.onnx", pictures, tmp_path, device)
    assert run.batches
    assert run.planned > 0
    assert run.outputs["best_b"].shape == (3, 10, 4)
    np.testing.assert_allclose(run.outputs["best_s"][:, :3], [[0.92, 0.8, 0], [0, 0, 0], [0.8, 0, 0]], atol=0.01)


@pytest.mark.parametrize("name", ["hwc", "free", "rank-5", "uint8", "int8", "whole-numbers", "fp16", "masked"])
def test_each_form_of_input_gets_its_pixels(models, device, name, tmp_path):
    pictures = np.zeros((2, HEIGHT, WIDTH, 3), np.float32)
    pictures[0, :16, 16:32, 0], pictures[1, 48:, :16, 2] = 255, 50.8
    run = run_model(models / f"{name}.onnx", pictures, tmp_path, device)
    expected = np.zeros((2, 3, 4, 6))
    expected[0, 0, 0, 1], expected[1, 2, 3, 0] = 1, 0.2
    np.testing.assert_allclose(run.outputs["grid"], expected, atol=0.002)
    assert run.planned == 1 or name == "whole-numbers"


@pytest.mark.parametrize(
    ("name", "width", "message"),
    [
        ("with-text", WIDTH, r'takes "input_ids" \[\?,16\] beside its picture'),
        ("no-picture", WIDTH, r'takes "digits" \[1,784\], and no picture'),
        ("huge", WIDTH, "8192 pixels a side"),
        ("odd-sizes", WIDTH, r'"orig_target_sizes" has the shape \[1,5\]'),
        ("rank-5", HEIGHT, "a height of 64, and not 64x96"),
    ],
)
def test_an_input_that_cannot_be_fed_is_named(models, name, width, message, tmp_path):
    pictures = np.random.default_rng(0).random((1, WIDTH + HEIGHT - width, width, 3))
    with pytest.raises(RefusedError, match=message):
        run_model(models / f"{name}.onnx", pictures, tmp_path)
