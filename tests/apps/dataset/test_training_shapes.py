"""Training labels with masks, keypoints and rotated boxes, from photos that are stored in every orientation."""

import json
import math
import shutil

import numpy as np
import pytest
import yaml
from PIL import Image, ImageDraw

from command_run import run_command
from model_user import LONG
from reference import made_once, reference_python
from turned_photos import RED_BOX, RED_PIXELS, SIZE, save_in_every_orientation

LOAD_AS_THE_TOOLS_DO = """
import json, sys
from pycocotools.coco import COCO
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset
counts = {}
for task, folder in zip(sys.argv[1::2], sys.argv[2::2]):
    data = check_det_dataset(f"{folder}/data.yaml")
    pictures = YOLODataset(img_path=data["train"], data=data, task=task, augment=False, imgsz=128)
    coco = COCO(f"{folder}/annotations/instances_default.json")
    areas = [int(coco.annToMask(each).sum()) for each in coco.anns.values() if each["segmentation"]]
    counts[task] = sum(len(pictures[i]["cls"]) for i in range(len(pictures))), areas
print(json.dumps(counts))
"""


@pytest.fixture(scope="module")
def labelled(toys, run_folder):
    def label(task):
        folder = run_folder / f"training-{task}"

        def make():
            save_in_every_orientation(folder / "photos")
            flags = ["--out", "out", "--no-video", "--yolo", "--coco"]
            run_command("detect", toys / f"{task}.torchscript", "photos", *flags, cwd=folder)

        return made_once(folder, make) / "out/dataset"

    return label


def rows_of(dataset):
    rows = [np.array(file.read_text().split(), float) for file in sorted((dataset / "labels").iterdir())]
    assert [row[0] for row in rows] == [0] * 8
    return [row[1:] for row in rows]


def coco_of(dataset):
    coco = json.loads((dataset / "annotations/instances_default.json").read_text())
    assert len(coco["annotations"]) == 8
    return coco


def filled(*polygons):
    """The pixels whose centres lie in any of them."""
    fine = Image.new("1", (9 * SIZE[0], 9 * SIZE[1]))
    for polygon in polygons:
        ImageDraw.Draw(fine).polygon([9 * value - 0.5 for value in np.ravel(polygon)], fill=1)
    return np.asarray(fine)[4::9, 4::9]


def overlap_with_red(pixels):
    return (pixels & RED_PIXELS).sum() / (pixels | RED_PIXELS).sum()


def test_polygons_keep_a_masks_parts_and_holes(labelled):
    dataset = labelled("segment")
    for row in rows_of(dataset):
        assert overlap_with_red(filled(row.reshape(-1, 2) * SIZE)) > 0.97
        assert len(row) < 100
    for annotation in coco_of(dataset)["annotations"]:
        assert len(annotation["segmentation"]) == 2
        assert overlap_with_red(filled(*annotation["segmentation"])) > 0.97
        assert annotation["area"] == pytest.approx(RED_PIXELS.sum(), rel=0.03)


def test_keypoints_are_upright_and_doubtful_ones_are_unlabelled(labelled):
    dataset = labelled("pose")
    expected = np.c_[np.linspace(RED_BOX[:2], RED_BOX[2:], 17), np.full(17, 2)]
    expected[16] = 0
    for row in rows_of(dataset):
        assert row[4:].reshape(17, 3) * (*SIZE, 1) == pytest.approx(expected, abs=0.1)
    coco = coco_of(dataset)
    for annotation in coco["annotations"]:
        assert annotation["keypoints"] == pytest.approx(expected.ravel(), abs=0.1)
        assert annotation["num_keypoints"] == 16
    description = yaml.safe_load((dataset / "data.yaml").read_text())
    assert description["kpt_shape"] == [17, 3]
    assert description["flip_idx"] == [0, 2, 1, 4, 3, 6, 5, 8, 7, 10, 9, 12, 11, 14, 13, 16, 15]
    (person,) = coco["categories"]
    assert [person["keypoints"][index] for index in (0, 1, 16)] == ["nose", "left_eye", "right_ankle"]
    assert [15, 17] in person["skeleton"]


def test_a_rotated_box_keeps_its_angle_inside_the_picture(labelled):
    dataset = labelled("obb")
    for row, annotation in zip(rows_of(dataset), coco_of(dataset)["annotations"], strict=True):
        corners = row.reshape(4, 2) * SIZE
        assert (row.min(), row.max() <= 1) == (0, True)
        assert annotation["segmentation"] == [pytest.approx(corners.ravel(), abs=0.01)]
        angles = [math.atan2(dy, dx) % (math.pi / 2) for dx, dy in corners - np.roll(corners, 1, 0)]
        assert angles.count(pytest.approx(0.3, abs=0.01)) == 3


def test_another_form_runs_again_and_leaves_out_older_labels(toys, tmp_path):
    save_in_every_orientation(tmp_path)
    line = ["detect", toys / "pose.torchscript", "--out", "out", "--no-video", "--yolo"]
    run_command(*line, "1.png", "2.png", cwd=tmp_path)
    assert "leaves out 1 input" in run_command(*line, "1.png", "--yolo-task", "detect", cwd=tmp_path).stderr
    assert len((tmp_path / "out/dataset/labels/1.txt").read_text().split()) == 5
    assert "kpt_shape" not in (tmp_path / "out/dataset/data.yaml").read_text()
    refused = run_command(*line, "1.png", "--yolo-task", "segment", cwd=tmp_path, status=1)
    assert "--yolo-task segment needs masks, but pose.torchscript gives none." in refused.stderr


@LONG
def test_ultralytics_and_pycocotools_load_every_form(labelled, tmp_path):
    copies = {task: shutil.copytree(labelled(task), tmp_path / task) for task in ("segment", "pose", "obb")}
    printed = reference_python("-c", LOAD_AS_THE_TOOLS_DO, *(word for pair in copies.items() for word in pair))
    counts = json.loads(printed.splitlines()[-1])
    assert [objects for objects, _ in counts.values()] == [8, 8, 8]
    assert counts["segment"][1] == pytest.approx([RED_PIXELS.sum()] * 8, rel=0.03)
