"""score_tasks.py segm|keypoints|rotated TRUTH RESULTS.jsonl: prints mAP50-95, in percent.

Masks and keypoints are scored by pycocotools, against COCO's annotations. Rotated boxes are scored by Ultralytics'
validator, against a folder of its labels. Lines are matched to pictures by the names of their sources.
"""

import contextlib
import io
import json
import sys
from pathlib import Path

import numpy as np


def coco_score(kind: str, annotations: Path, lines: dict[str, dict]) -> float:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = COCO(annotations)
    category = {each["name"]: each["id"] for each in truth.dataset["categories"]}
    rows = [
        {"image_id": image["id"], "category_id": category[found["label"]], "score": found["confidence"]}
        | ({"segmentation": found["mask"]} if kind == "segm" else {"keypoints": np.ravel(found["keypoints"]).tolist()})
        for image in truth.dataset["images"]
        for found in lines[Path(image["file_name"]).stem]["objects"]
    ]
    evaluation = COCOeval(truth, truth.loadRes(rows), kind)
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return float(evaluation.stats[0])


def rotated_score(labels: Path, lines: dict[str, dict]) -> float:
    from types import SimpleNamespace

    import torch
    from ultralytics.engine.validator import BaseValidator
    from ultralytics.utils.metrics import ap_per_class, batch_probiou
    from ultralytics.utils.ops import xyxyxyxy2xywhr

    validator = SimpleNamespace(iouv=torch.linspace(0.5, 0.95, 10))
    columns = []
    for name, line in lines.items():
        truth = torch.from_numpy(np.loadtxt(labels / f"{name}.txt", np.float32, ndmin=2))
        corners = truth[:, 1:] * torch.tensor([line["width"], line["height"]] * 4)
        keys = ("cx", "cy", "width", "height", "angle")
        found = torch.tensor(
            [
                [*(each["rotated"][key] for key in keys), each["confidence"], each["class_id"]]
                for each in line["objects"]
            ]
        ).view(-1, 7)
        overlaps = batch_probiou(xyxyxyxy2xywhr(corners), found[:, :5])
        hits = BaseValidator.match_predictions(validator, found[:, 6], truth[:, 0], overlaps)
        columns.append((hits, found[:, 5], found[:, 6], truth[:, 0]))
    return float(ap_per_class(*map(np.concatenate, zip(*columns, strict=True)))[5].mean())


def main(kind: str, truth: Path, results: Path) -> None:
    lines = {Path(line["source"]).stem: line for line in map(json.loads, results.read_text().splitlines())}
    with contextlib.redirect_stdout(io.StringIO()):
        score = rotated_score(truth, lines) if kind == "rotated" else coco_score(kind, truth, lines)
    print(100 * score)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
