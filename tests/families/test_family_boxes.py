"""Files from each family's own exporter give the boxes of that family's own Python code."""

import json
import struct

import pytest

from box_matching import THRESHOLD, Tolerance, agreement, is_marginal, unmatched
from case_formats import formats_of
from case_pipeline import detect
from extras_matching import assert_same_extras

# torchpublish rounds to 0.01 pixels and to 0.0001, and so does reference-detect.
EXACT = Tolerance(pixels=0.02, confidence=0.0002)
ROUGH = Tolerance(pixels=2, confidence=0.05)
MOSTLY = 0.8

# Each case, and what its file cannot tell the element.
PROPERTIES = {
    "ultralytics/yolov9t": "",
    "ultralytics/yolo12n": "",
    "ultralytics/yolov10n": "",
    "ultralytics/yolo26n": "",
    "ultralytics/yolo26n-one-to-many": "",
    "ultralytics/nms": "",
    "ultralytics/rtdetr": "",
    "ultralytics/rtdetr-two-classes": "",
    "ultralytics/batch-4": "",
    "ultralytics/end-to-end-batch-4": "",
    "ultralytics/dynamic": "input-size=192x192",
    "ultralytics/one-class": "",
    "ultralytics/two-classes": "",
    "ultralytics/grey": "",
    "ultralytics/non-square": "",
    "ultralytics/segment": "",
    "ultralytics/pose": "",
    "ultralytics/obb": "",
    "ultralytics/end-to-end-pose": "",
    "ultralytics/end-to-end-segment": "",
    "ultralytics/end-to-end-obb": "",
    "ultralytics/non-square-segment": "",
    "ultralytics/pairs": "",
    "ultralytics/nms-segment": "",
    "ultralytics/nms-pose": "",
    "ultralytics/nms-obb": "",
    "ultralytics/bare-segment": "",
    "ultralytics/bare-pose": "",
    "ultralytics/bare-pairs": "",
    "ultralytics/bare-obb": "",
    "transformers/rtdetr-tuple": "layout=rtdetr",
    "transformers/rtdetr-dict": "layout=rtdetr",
    "transformers/dfine-tuple": "layout=rtdetr",
    "transformers/dfine-dict": "layout=rtdetr",
    "transformers/detr": "layout=detr",
    "transformers/rfdetr": "layout=rfdetr",
    "torchvision/ssdlite": "",
    "torchvision/retinanet": "",
    "torchvision/faster-rcnn": "",
    "torchvision/mask-rcnn": "",
    "torchvision/keypoint-rcnn": "",
    "unpackaged/yolov5": "",
    "unpackaged/yolov5-segment": "",
    "unpackaged/yolox-raw": "",
    "unpackaged/yolox-decoded": "layout=yolox",
    "pretrained/nms": "",
    "pretrained/nms-batch-2": "",
    "pretrained/yolox-raw": "",
    "pretrained/yolox-decoded": "layout=yolox",
}
# Only the scripted module tells that it stretches its pictures.
OWN_PROPERTIES = {("torchvision/ssdlite", "onnx"): "resize=stretch"}
# The exporter gives these archives a higher default.
OWN_PROPERTIES |= {(f"torchvision/{name}-rcnn", "pt2"): f"threshold={THRESHOLD}" for name in ("mask", "keypoint")}
BUILT_IN_THRESHOLDS = {
    "ultralytics/nms": 0.25,
    "ultralytics/nms-segment": 0.25,
    "ultralytics/nms-obb": 0.25,
    "pretrained/nms": 0.25,
    "torchvision/retinanet": 0.2,
    "torchvision/faster-rcnn": 0.05,
}
FILES = [
    pytest.param(name, suffix, OWN_PROPERTIES.get((name, suffix), properties), id=f"{name}.{suffix}")
    for name, properties in PROPERTIES.items()
    for suffix in formats_of(name)
]
each_case = pytest.mark.parametrize(("case", "suffix", "properties"), FILES, indirect=["case"])


def results_of(case):
    return json.loads((case / "results.json").read_text())


def picture_size(case):
    """A PNG file has its width and its height at this place."""
    return struct.unpack_from(">II", (case / "0.png").read_bytes(), 16)


def labels_in(pictures):
    return {box["class_id"]: box["label"] for boxes in pictures for box in boxes if "label" in box}


@each_case
def test_boxes_are_the_familys_own(device, case, suffix, properties):
    expected = results_of(case)["expected"]
    outcome = detect(case, f"device={device} precision=fp32 {properties}", suffix)

    assert outcome.status == 0, outcome.messages
    for index, (theirs, ours) in enumerate(zip(expected, outcome.boxes, strict=True)):
        missing, extra = unmatched(theirs, ours, EXACT)
        assert not missing + extra, f"Picture {index}, {len(theirs)} boxes.\nMissing: {missing}\nExtra: {extra}"
    assert labels_in(expected).items() <= labels_in(outcome.boxes).items()
    assert [warning for warning in outcome.reports("WARNING") if "docs/decoders.md" in warning] == []
    assert_same_extras(expected, outcome.boxes, EXACT, picture_size(case))


@pytest.mark.parametrize(
    ("case", "suffix", "built_in"),
    [(name, suffix, built_in) for name, built_in in BUILT_IN_THRESHOLDS.items() for suffix in formats_of(name)],
    indirect=["case"],
)
def test_a_threshold_below_the_built_in_one_holds(device, case, suffix, built_in):
    outcome = detect(case, f"device={device} precision=fp32 threshold={built_in / 5}", suffix)

    assert outcome.status == 0, outcome.messages
    assert any(box["confidence"] < built_in for boxes in outcome.boxes for box in boxes)
    for theirs, ours in zip(results_of(case)["expected"], outcome.boxes, strict=True):
        assert unmatched(theirs, [box for box in ours if box["confidence"] > THRESHOLD], EXACT) == ([], [])


@each_case
@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_default_precision_finds_mostly_the_same_boxes(device, case, suffix, properties):
    outcome = detect(case, f"device={device} {properties}", suffix)
    assert outcome.status == 0, outcome.messages
    assert "plain LibTorch" not in outcome.messages
    assert agreement(results_of(case)["expected"], outcome.boxes, ROUGH) > MOSTLY


@pytest.mark.parametrize("case", [name for name in PROPERTIES if formats_of(name)], indirect=True)
def test_faults_would_fail_the_exact_comparison(case):
    results = results_of(case)
    expected, decoys = results["expected"], results["decoys"]
    assert sum(not is_marginal(box, EXACT) for boxes in expected for box in boxes) >= 15

    decoys["the next picture's boxes"] = expected[1:] + expected[:1]
    decoys["centres taken for corners"] = [
        [box | {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2} for box in boxes]
        for boxes in expected
    ]
    for fault, boxes in decoys.items():
        assert agreement(expected, boxes, EXACT) < 0.1, fault
