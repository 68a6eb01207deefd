"""Published classifiers on the crops of a real detector, against their own Python."""

import json
import math
import statistics
from pathlib import Path

import pytest

from model_user import LONG
from reference import WORK, coco_as_rgb, export_python, exported, json_lines, kept_text, launch, real_model

RESNET = "timm/resnet18.a1_in1k"
EVERY_CLASS = ",".join(map(str, range(80)))


def corners(found: dict) -> list[float]:
    return [found["x"], found["y"], found["x"] + found["width"], found["y"] + found["height"]]


@pytest.mark.parametrize(
    ("source", "pictures"),
    [
        (RESNET, 4),
        pytest.param(RESNET, 80, marks=LONG),
        pytest.param("google/vit-base-patch16-224", 20, marks=LONG),
        pytest.param("microsoft/resnet-50", 12, marks=LONG),
    ],
)
def test_crops_get_the_class_that_python_gives(source: str, pictures: int, device: str, tmp_path: Path) -> None:
    model, results, crops = exported(source, "classifier.pt2"), tmp_path / "results.jsonl", tmp_path / "crops.json"
    launch(
        f'{coco_as_rgb(pictures)} ! torchdetect model="{real_model("yolov8n")}" device={device} '
        f'! torchclassify model="{model}" within={EVERY_CLASS} device={device} '
        f'! torchpublish location="{results}" ! fakesink'
    )
    # The JSON has two decimals, so it does not show which way a side at half a pixel was rounded.
    objects = [
        (str(WORK / f"coco/{line['frame']:03}.png"), found)
        for line in json_lines(results.read_text())
        for found in line["objects"]
        if all(abs(side % 1 - 0.5) > 0.011 for side in corners(found))
    ]
    crops.write_text(json.dumps([[path, [round(side) for side in corners(found)]] for path, found in objects]))
    script = Path(__file__).with_name("classify_crops.py")
    expected = json_lines(kept_text(lambda: export_python(script, source, crops), script, source, crops))
    pairs = list(zip((found["attributes"]["class"] for _, found in objects), expected, strict=True))
    same = sum(ours["class_id"] == theirs["class_id"] for ours, theirs in pairs)
    apart = statistics.mean(abs(ours["confidence"] - theirs["confidence"]) for ours, theirs in pairs)
    print(f"{source}: the same class for {same} of {len(pairs)} crops, and confidences {apart:.5f} apart")
    assert len(pairs) >= 2 * pictures
    assert same >= math.floor(0.99 * len(pairs))
    assert apart < 0.003
