"""The score of a small detector on VisDrone's aerial pictures."""

from pathlib import Path
from tempfile import TemporaryDirectory

from reference import SHARED, TASKS, launch, reference_python

YOLOV5N = TASKS / "weights/yolov5n_fp16.onnx"
VISDRONE_TARGET = 8.6


def visdrone_map(properties: str) -> float:
    with TemporaryDirectory() as folder:
        results = Path(folder) / "visdrone.jsonl"
        launch(
            f'torchfilesrc location="{TASKS}/visdrone/*.jpg" ! torchdetect model="{YOLOV5N}" threshold=0.01 '
            f'max-detections=100 {properties} ! torchpublish location="{results}" ! fakesink'
        )
        return float(reference_python(SHARED / "tools/score-coco", TASKS / "visdrone/instances.json", results))
