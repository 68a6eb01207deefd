"""Real plates, found and then read in one pipeline."""

import json

import pytest

from model_user import LONG
from reference import TASKS, json_lines, launch, real_model, refusal

WEIGHTS = TASKS / "weights"


def plain(text):
    """The labels have no punctuation, and mix O with 0."""
    return "".join(filter(str.isalnum, text)).upper().replace("O", "0")


# The reference script reads 4 of the 20 plates that it finds, and 7 from their true boxes.
@pytest.mark.parametrize(("in_cars", "least"), [(False, 7), pytest.param(True, 5, marks=LONG)])
def test_plates_are_found_and_read(in_cars, least, device, tmp_path):
    cars = f'torchdetect model="{real_model("yolov8n")}" classes=car,truck,bus device={device} ! ' if in_cars else ""
    results = tmp_path / "plates.jsonl"
    launch(
        f'torchfilesrc location="{TASKS}/plates/*.jpg" ! {cars}'
        f'torchdetect model="{WEIGHTS}/clp_det.onnx" device={device} {"within=car,truck,bus" if in_cars else ""} '
        f'! torchclassify model="{WEIGHTS}/ppocr_en_number_rec.onnx" labels="{WEIGHTS}/ppocr_en_number_rec.txt" '
        f'within=license_plate device={device} ! torchpublish location="{results}" ! fakesink'
    )
    truth = json.loads((TASKS / "plates/instances.json").read_text())["annotations"]
    read = [
        {plain(found["attributes"]["text"]["text"]) for found in line["objects"] if found["label"] == "license_plate"}
        for line in json_lines(results.read_text())
    ]
    assert sum(plain(plate["text"]) in texts for plate, texts in zip(truth, read, strict=True)) >= least


def test_the_reader_in_a_detector_names_its_element():
    assert "Use it with torchclassify" in refusal(WEIGHTS / "ppocr_en_number_rec.onnx")
