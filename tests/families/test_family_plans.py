"""Plans of architectures that the compiler was not tuned on, run on the CPU, give LibTorch's results."""

import pytest

from case_formats import formats_of
from reference import plan_of

# Each case, its layout, and the least share of its operators that the plan takes.
CASES = [
    ("ultralytics/yolov9t", "", 1),
    ("ultralytics/yolov10n", "", 0.85),
    ("ultralytics/yolo12n", "", 1),
    ("ultralytics/yolo26n", "", 0.85),
    ("ultralytics/rtdetr", "", 0.8),
    ("ultralytics/grey", "", 1),
    ("ultralytics/non-square", "", 1),
    ("ultralytics/dynamic", "", 1),
    ("ultralytics/segment", "", 0.9),
    ("transformers/detr", "detr", 0.8),
    ("transformers/dfine-dict", "rtdetr", 0.8),
    ("pretrained/yolox-raw", "", 0.9),
    ("pretrained/yolox-decoded", "yolox", 0.8),
]


FILES = [
    pytest.param(name, suffix, layout, share, id=f"{name}.{suffix}")
    for name, layout, share in CASES
    for suffix in formats_of(name)
]


@pytest.mark.parametrize(("case", "suffix", "layout", "share"), FILES, indirect=["case"])
def test_the_plan_gives_libtorchs_results(case, suffix, layout, share):
    plan = plan_of(case / f"model.{suffix}", layout)
    assert plan["difference"] < plan["allowed_difference"]
    assert plan["planned"] >= share * (plan["planned"] + plan["left"])
    assert plan["cpu"]["planned"] >= share
