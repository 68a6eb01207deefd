import json
import os

import pytest

from reference import SHARED, json_lines, launch, real_model

ALL_TESTS = pytest.mark.skipif(not os.environ.get("GST_TORCH_ALL_TESTS"), reason="The model runs on hundreds of frames")


def counted(folder, video, detect, zone):
    zones = folder / "zones.json"
    zones.write_text(json.dumps({"version": 1, "zones": [{"name": "zone", **zone}]}))
    return json_lines(
        launch(
            f'filesrc location="{SHARED}/data/video/{video}" ! decodebin ! {detect} model="{real_model("yolov8n")}" '
            f'! torchtrack ! torchzones config="{zones}" ! torchpublish ! fakesink'
        )
    )


@pytest.mark.parametrize(
    ("detect", "least"),
    [
        pytest.param("torchdetect", 28, marks=ALL_TESTS),
        pytest.param("torchdetect inference-interval=2", 28, marks=ALL_TESTS),
        pytest.param("videorate ! video/x-raw,framerate=2/1 ! torchdetect", 27, marks=ALL_TESTS),
        ("torchdetect inference-interval=10", 22),
    ],
)
def test_thirty_crossings_behind_a_sign_are_counted_at_any_rate(tmp_path, detect, least):
    lines = counted(tmp_path, "pets09.mp4", f"{detect} classes=person", {"line": [[0.55, 0], [0.55, 1]]})
    totals = lines[-1]["zones"][0]
    assert least <= totals["in"] + totals["out"] <= 32


def test_a_car_that_drives_through_the_picture_enters_once(tmp_path):
    lines = counted(tmp_path, "car_h264.ts", "torchdetect", {"polygon": [[0, 0], [1, 0], [1, 1], [0, 1]]})
    events = [event for line in lines for event in line["events"]]
    assert [event["type"] for event in events] == ["enter", "leave"]
    assert events[0]["label"] == "car"
