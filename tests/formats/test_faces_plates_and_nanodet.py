"""Real models that need a head or a decoder, against the figures that ONNX Runtime and NumPy give."""

import json

import numpy as np
import pytest

from reference import (
    COCO_LABELS,
    MAP_TOLERANCE,
    SHARED,
    coco_as_rgb,
    json_lines,
    kept_text,
    launch,
    reference_python,
    score,
)
from shared_data import require_shared_data

TASKS = SHARED / "data/tasks"


@pytest.fixture(autouse=True)
def _shared_data():
    require_shared_data()


def detect(source, model, properties, results):
    launch(
        f'{source} ! torchdetect model="{TASKS}/weights/{model}.onnx" {properties} '
        f'! torchpublish location="{results}" ! fakesink'
    )
    return [line["objects"] for line in json_lines(results.read_text())]


def pictures_in(folder):
    return f'torchfilesrc location="{TASKS}/{folder}/*.jpg"'


@pytest.mark.parametrize(("model", "expected"), [("yunet_n_dynamic", 24), ("ultraface_rfb_320", 14)])
def test_faces_need_no_settings(model, expected, device, tmp_path):
    found = detect(pictures_in("coco-pose"), model, f"device={device} threshold=0.7", tmp_path / "faces.jsonl")
    truth = json.loads((TASKS / "coco-pose/person_keypoints.json").read_text())
    faces_in = {image["id"]: faces for image, faces in zip(truth["images"], found, strict=True)}
    hits = []
    for person in truth["annotations"]:
        x, y, *_ = points = person["keypoints"]
        if points[2:9:3] == [2, 2, 2]:  # The nose and the eyes are visible.
            faces = faces_in[person["image_id"]]
            hits.append(any(0 < x - box["x"] < box["width"] and 0 < y - box["y"] < box["height"] for box in faces))
    assert len(hits) == 29
    assert sum(hits) == pytest.approx(expected, abs=0 if device == "cpu" else 1)
    assert {box["label"] for faces in found for box in faces} == {"face"}


def test_a_faces_landmarks_lie_on_its_eyes_and_nose(device, tmp_path):
    found = detect(pictures_in("coco-pose"), "yunet_n_dynamic", f"device={device} threshold=0.7", tmp_path / "out")
    truth = json.loads((TASKS / "coco-pose/person_keypoints.json").read_text())
    faces_in = {image["id"]: faces for image, faces in zip(truth["images"], found, strict=True)}
    errors = []
    for person in truth["annotations"]:
        nose, their_left_eye, their_right_eye = np.reshape(person["keypoints"], (-1, 3))[:3]
        wanted = np.array([their_right_eye, their_left_eye, nose])
        errors += [
            np.linalg.norm(np.array(face["keypoints"])[:3, None, :2] - wanted[:, :2], axis=2) / face["width"]
            for face in faces_in[person["image_id"]]
            if all(wanted[:, 2] == 2)
            and 0 < nose[0] - face["x"] < face["width"]
            and 0 < nose[1] - face["y"] < face["height"]
        ]
    assert len(errors) > 20
    # From each landmark to each labelled point, in widths of the face. Many faces are small, or seen from the side.
    typical = np.median(errors, 0)
    assert typical.argmin(1).tolist() == [0, 1, 2]
    assert typical.diagonal().max() < 0.2


def test_plates_need_no_settings(device, tmp_path):
    results = tmp_path / "plates.jsonl"
    found = detect(pictures_in("plates"), "clp_det", f"device={device} threshold=0.01 iou-threshold=0.6", results)
    for best, *_ in found:
        shares = (np.array(best["keypoints"])[:, :2] - [best["x"], best["y"]]) / [best["width"], best["height"]]
        np.testing.assert_allclose(shares, [[1, 1], [0, 1], [0, 0], [1, 0]], atol=0.45)
    command = (SHARED / "tools/score-coco", TASKS / "plates/instances.json", results)
    # With 20 plates, one box that fp16 moves across one IoU step is worth 0.5.
    tolerance = MAP_TOLERANCE if device == "cpu" else 1
    assert float(kept_text(lambda: reference_python(*command), *command)) >= 55.10 - tolerance


def test_the_manuals_decoder_gives_nanodets_own_score(device, tmp_path, monkeypatch):
    nanodet = pytest.importorskip("nanodet", reason="This Python lacks PyTorch")
    monkeypatch.chdir(tmp_path)
    exec(nanodet.manual_script(), {})
    settings = f'decoder=nanodet-decoder.pt2 labels="{COCO_LABELS}" {nanodet.PREPROCESSING} device={device}'
    limits = "threshold=0.01 iou-threshold=0.6 max-detections=100"
    detect(coco_as_rgb(), "nanodet_m_320", f"{settings} {limits}", tmp_path / "coco.jsonl")
    assert score(tmp_path / "coco.jsonl") == pytest.approx(24.18, abs=MAP_TOLERANCE)
