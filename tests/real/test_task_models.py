"""Real models of masks, keypoints and rotated boxes, against the figures that Ultralytics gives for the same files."""

from pathlib import Path

import pytest

from model_user import LONG
from reference import COCO, TASKS, kept_text, launch, reference_python, task_model

SCORER = Path(__file__).with_name("score_tasks.py")
# What Ultralytics was given for its figures.
AS_FOR_COCO = "threshold=0.001 max-detections=100"
AS_FOR_DOTA = "threshold=0.01"


@pytest.fixture
def score(device, tmp_path):
    def run(model, pictures, limits, kind, truth):
        results = tmp_path / "results.jsonl"
        launch(
            f'torchfilesrc location="{pictures}/*.jpg" ! torchdetect model="{model}" device={device} {limits} '
            f'! torchpublish location="{results}" ! fakesink'
        )
        inputs = (SCORER, results, str(truth))
        found = float(kept_text(lambda: reference_python(SCORER, kind, truth, results), *inputs).split()[-1])
        print(f"{model.name} on {device}: {found:.2f}")
        return found

    return run


def test_mask_map_is_the_references(score):
    found = score(task_model("yolov8n-seg"), COCO, AS_FOR_COCO, "segm", TASKS / "coco/instances.json")
    assert found == pytest.approx(33.75, abs=0.5)


@LONG
def test_a_quantized_onnx_file_gives_masks(score):
    model = TASKS / "weights/yolov8n-seg_int8.onnx"
    found = score(model, COCO, AS_FOR_COCO, "segm", TASKS / "coco/instances.json")
    assert found == pytest.approx(25.26, abs=0.5)


@pytest.mark.parametrize(
    ("pictures", "truth", "expected"),
    [
        pytest.param(COCO, "coco", 44.63, marks=LONG, id="coco"),
        pytest.param(TASKS / "coco-pose", "coco-pose", 46.03, id="coco-pose"),
    ],
)
def test_keypoint_map_is_the_references(score, pictures, truth, expected):
    found = score(
        task_model("yolo11n-pose"), pictures, AS_FOR_COCO, "keypoints", TASKS / truth / "person_keypoints.json"
    )
    assert found == pytest.approx(expected, abs=0.5)


@pytest.mark.parametrize(
    ("model", "expected"), [pytest.param("yolo26n-obb", 85.29, marks=LONG), ("yolo26n-obb-raw", 85.59)]
)
def test_rotated_map_is_the_references(score, model, expected):
    found = score(task_model(model), TASKS / "dota8/images", AS_FOR_DOTA, "rotated", TASKS / "dota8/labels")
    assert found == pytest.approx(expected, abs=1)
