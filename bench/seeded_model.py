"""Exports an Ultralytics architecture with seeded weights: seeded_model.py NAME FOLDER."""

import sys
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / "tests" / folder) for folder in ("support", "families")]

import torch
from ultralytics import YOLO

from case_pictures import photographs
from make_ultralytics_cases import export, seed
from reference import COCO

if __name__ == "__main__":
    torch.manual_seed(0)
    model, folder = YOLO(f"{sys.argv[1]}.yaml"), Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    seed(model, photographs(640, 640, COCO))
    export(folder, model, imgsz=640)
