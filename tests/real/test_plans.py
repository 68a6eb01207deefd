"""Plans of real models, run on the CPU."""

from collections import Counter

import pytest

from reference import plan_of, real_model


@pytest.mark.parametrize(
    ("model", "convolutions"),
    [("yolov5n", 60), ("yolov8n", 63), ("yolo11n", 87), ("yolox_nano", 110)],
)
def test_the_plan_gives_libtorchs_results(model, convolutions):
    plan = plan_of(real_model(model))
    steps = Counter(step.split()[0] for step in plan["steps"])
    assert plan["difference"] < plan["allowed_difference"]
    assert plan["left"] == 0
    assert steps["stem"] + steps["convolution"] + steps["depthwise"] == convolutions
    assert len(plan["steps"]) < convolutions + 30
    assert plan["cpu"]["planned"] == 1
    assert plan["cpu"]["difference"] < 1e-4
