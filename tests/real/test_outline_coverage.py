"""How much of each of COCO's people an outline hides, beside the box. Run it with -s to see the figures."""

import os
from pathlib import Path

import numpy as np
import pytest

from reference import COCO, TASKS, kept_file, launch, reference_python, task_model

RASTERISE = """
import sys, numpy as np
from pycocotools.coco import COCO
truth, people = COCO(sys.argv[1]), {}
for person in truth.loadAnns(truth.getAnnIds(catIds=1, iscrowd=False)):
    people.setdefault(truth.imgs[person["image_id"]]["file_name"], []).append(truth.annToMask(person) > 0)
np.savez_compressed(sys.argv[2], **people)
"""
BOX, OUTLINE = "mask-shape=box", "mask-shape=outline"
MARGINS = [f"{OUTLINE} mask-margin={margin}" for margin in (0, 0.05, 0.1, 0.2)]


def hidden_pixels(names, shapes, overlays, folder):
    """For each overlay, each picture's hidden pixels. The pictures are whitened first, so that only masks are black."""
    (folder / "in").mkdir()
    for name in names:
        (folder / "in" / name).symlink_to(COCO / name)
    branches = [
        f't. ! queue ! torchoverlay mode=fill mask-hold=0 {settings} ! filesink location="{folder}/{index}"'
        for index, settings in enumerate(overlays)
    ]
    launch(
        f'torchfilesrc location="{folder}/in" ! videoconvert ! video/x-raw,format=RGBx ! '
        f'torchdetect model="{task_model("yolov8n-seg")}" classes=person threshold=0.1 device=cpu ! '
        f"videobalance contrast=0 brightness=1 ! tee name=t {' '.join(branches)}"
    )
    ends = np.cumsum([height * width for height, width in shapes])
    for index in range(len(overlays)):
        black = np.fromfile(folder / str(index), np.uint8)[1::4] < 128
        (folder / str(index)).unlink()
        assert len(black) == ends[-1]
        yield [part.reshape(shape) for part, shape in zip(np.split(black, ends[:-1]), shapes, strict=True)]


@pytest.mark.skipif(not os.environ.get("GST_TORCH_ALL_TESTS"), reason="Set GST_TORCH_ALL_TESTS=1 to run it")
def test_an_outline_hides_people_almost_as_a_box_does_and_less_of_the_picture(tmp_path):
    labels = TASKS / "coco/instances.json"
    made = kept_file("people.npz", lambda file: reference_python("-c", RASTERISE, labels, file), labels, Path(__file__))
    truth = dict(sorted(np.load(made).items()))
    overlays = [BOX, OUTLINE, f"{BOX} mask-padding=0", *MARGINS]
    people, picture = {}, {}
    results = hidden_pixels(truth, [masks.shape[1:] for masks in truth.values()], overlays, tmp_path)
    for settings, hidden in zip(overlays, results, strict=True):
        pairs = zip(hidden, truth.values(), strict=True)
        people[settings] = np.array([black[person].mean() for black, masks in pairs for person in masks])
        picture[settings] = np.mean([black.mean() for black in hidden])
        shares = people[settings]
        print(
            f"\n{settings}: of {len(shares)} people in {len(truth)} pictures, {np.sum(shares >= 0.99)} are 99% hidden, "
            f"{np.sum(shares >= 0.9)} are 90% and {np.sum(shares < 0.5)} under half; {shares.mean():.1%} on average, "
            f"and {picture[settings]:.1%} of the picture"
        )
    assert people[OUTLINE].mean() > people[BOX].mean() - 0.01
    assert picture[OUTLINE] < 0.8 * picture[BOX]
