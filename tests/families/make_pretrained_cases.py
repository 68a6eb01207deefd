"""make_pretrained_cases.py FOLDER: YOLOv8n with built-in NMS and YOLOX-nano, with real weights on COCO's pictures."""

import contextlib
import io
import json
import runpy
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from PIL import Image
from ultralytics import YOLO

from box_matching import Box
from case_pictures import Pictures, photographs
from case_writing import write_cases, write_results
from make_ultralytics_cases import write_case
from make_unpackaged_cases import Decoded, save_trace
from reference import COCO, SHARED, json_lines, real_model

SIDE = 416


def yolov8n_with_nms(folder: Path, batch: int) -> None:
    extra_files = {"config.txt": ""}
    trained = torch.jit.load(real_model("yolov8n"), _extra_files=extra_files)
    model = YOLO("yolov8n.yaml")
    model.model.fuse(verbose=False).load_state_dict(trained.state_dict())
    model.model.names = {int(index): name for index, name in json.loads(extra_files["config.txt"])["names"].items()}
    write_case(folder, model, photographs(320, 256, COCO), imgsz=320, nms=True, batch=batch)


def reference_detect(pictures: Pictures) -> list[list[Box]]:
    with tempfile.TemporaryDirectory() as folder:
        for index, picture in enumerate(pictures):
            # The tool finds files by this suffix but decodes them by their content, which stays lossless.
            Image.fromarray(picture).save(f"{folder}/{index}.jpg", "BMP")
        command = [str(SHARED / "tools/reference-detect"), str(real_model("yolox_nano")), "yolox", folder]
        # In this process, which has already paid for importing PyTorch.
        with mock.patch.object(sys, "argv", command), contextlib.redirect_stdout(io.StringIO()) as output:
            runpy.run_path(command[0], run_name="__main__")
    # The file holds no labels.
    return [
        [{key: value for key, value in box.items() if key != "label"} for box in line["objects"]]
        for line in json_lines(output.getvalue())
    ]


def yolox_raw(folder: Path) -> None:
    shutil.copyfile(real_model("yolox_nano"), folder / "model.torchscript")
    write_results(folder, photographs(SIDE, 312, COCO), reference_detect)


def yolox_decoded(folder: Path) -> None:
    shutil.copytree(folder.with_name("yolox-raw"), folder, dirs_exist_ok=True)
    save_trace(folder, Decoded(torch.jit.load(real_model("yolox_nano")), SIDE), SIDE, {})


if __name__ == "__main__":
    write_cases(
        {
            "nms": partial(yolov8n_with_nms, batch=1),
            "nms-batch-2": partial(yolov8n_with_nms, batch=2),
            "yolox-raw": yolox_raw,
            "yolox-decoded": yolox_decoded,
        }
    )
