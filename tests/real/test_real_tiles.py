"""Tiles and crops with real weights."""

import pytest

from reference import TASKS, json_lines, launch, real_model
from tiled_pictures import VISDRONE_TARGET, visdrone_map


def test_tiles_find_the_small_objects_of_visdrone(device):
    assert visdrone_map(f"device={device} tiles=true") >= VISDRONE_TARGET


@pytest.mark.parametrize("overlap", [0.2, 0])
def test_a_car_that_is_larger_than_a_tile_is_one_box(overlap, device, tmp_path):
    def cars(properties):
        results = tmp_path / "cars.jsonl"
        launch(
            f'torchfilesrc location="{TASKS}/plates/019.jpg" ! videoconvertscale '
            f'! video/x-raw,width=1280,height=960,pixel-aspect-ratio=1/1 ! torchdetect model="{real_model("yolov8n")}" '
            f'classes=car device={device} {properties} ! torchpublish location="{results}" ! fakesink'
        )
        return json_lines(results.read_text())[0]["objects"]

    car = max(cars(""), key=lambda each: each["width"])
    assert car["width"] > 640

    def lies_in_the_car(box):
        width = min(box["x"] + box["width"], car["x"] + car["width"]) - max(box["x"], car["x"])
        height = min(box["y"] + box["height"], car["y"] + car["height"]) - max(box["y"], car["y"])
        return min(width, height) > 0 and width * height > 0.9 * box["width"] * box["height"]

    (found,) = filter(lies_in_the_car, cars(f"tiles=true tile-overlap={overlap}"))
    assert found["width"] == pytest.approx(car["width"], rel=0.1)
