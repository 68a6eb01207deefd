"""make_ultralytics_cases.py FOLDER: files from Ultralytics' exporter, and what its predictor finds with them."""

import io
import json
import zipfile
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import torch
from PIL import Image
from torch import Tensor, nn
from ultralytics import RTDETR, YOLO
from ultralytics.engine.model import Model
from ultralytics.engine.results import Results
from ultralytics.models.yolo.segment import SegmentationPredictor
from ultralytics.nn.modules import RTDETRDecoder
from ultralytics.utils import ops

from box_matching import IOU_THRESHOLD, THRESHOLD, Box
from case_pictures import Pictures, photographs, to_be_stretched, with_whole_luma
from case_writing import published, save_archive, wants, write_cases, write_pictures, write_results
from seeded_weights import Spread, as_batch, calibrate

SIDE = 128
LEVELS = [2, 3, 4]


def tiny(folder: Path, head: list, classes: int = 5, family: type[Model] = YOLO, **settings: object) -> Model:
    """A real head on five convolutions. The head decides the output's layout; depth only slows the trace."""
    backbone = [[-1, 1, "Conv", [width, 3, 2]] for width in (16, 16, 32, 32, 32)]
    file = folder / "tiny.yaml"
    file.write_text(json.dumps({"nc": classes, "backbone": backbone, "head": [head], **settings}))
    return family(str(file))


def head_spreads(head: nn.Module) -> dict[nn.Module, Spread]:
    # The more classes, the more chances that one is above the threshold.
    scores = Spread(-4.5 if head.nc > 10 else -3, 1.2)
    if isinstance(head, RTDETRDecoder):
        boxes = {layer.layers[-1]: Spread(0.3, 0.3) for layer in (head.enc_bbox_head, *head.dec_bbox_head)}
        return boxes | dict.fromkeys(head.dec_score_head, scores)
    boxes = Spread(2, 0.5) if head.reg_max == 1 else Spread(0, 2)
    spreads = {"cv2": boxes, "cv3": scores, "one2one_cv2": boxes, "one2one_cv3": scores}
    # Mask coefficients, keypoints and angles. Pose26 has a layer of its own after these.
    spreads |= {f"{side}cv4": Spread(0, 1) for side in ("", "one2one_") if not hasattr(head, "cv4_kpts")}
    return {level[-1]: spread for name, spread in spreads.items() for level in getattr(head, name, [])}


def seed(model: Model, pictures: Pictures) -> None:
    net = model.model
    net.names = {index: f"kind {index}" for index in range(net.yaml["nc"])}
    batch = as_batch(pictures)[:, : net.yaml.get("channels", 3)]
    calibrate(net, head_spreads(net.model[-1]), lambda: net(batch))


def export(folder: Path, model: Model, **options: object) -> str:
    model.model.pt_path = str(folder / "model.pt")
    # The tracer's own check would trace and run the model twice more, and the file is the same without it.
    with mock.patch("torch.jit.trace", side_effect=partial(torch.jit.trace, check_trace=False)) as trace:
        file = model.export(format="torchscript", device="cpu", **options)
    if wants(folder, "onnx"):
        model.export(format="onnx", device="cpu", **options)
    # Ultralytics writes no archives, so this one has the module and the metadata of its TorchScript file.
    config = zipfile.Path(file, "model/extra/config.txt").read_text()
    save_archive(folder, *trace.call_args.args, {"config.txt": config}, any_size=bool(options.get("dynamic")))
    return file


class KeepsEmptyMasks(SegmentationPredictor):
    """Ultralytics drops an object whose mask has no pixel. The plugin reports it, so that redaction hides its box."""

    def construct_result(
        self, pred: Tensor, img: Tensor, orig_img: np.ndarray, img_path: str, proto: Tensor
    ) -> Results:
        pred[:, :4] = ops.scale_boxes(img.shape[2:], pred[:, :4], orig_img.shape)
        masks = ops.process_mask_native(proto, pred[:, 6:], pred[:, :4], orig_img.shape[:2]) if len(pred) else None
        return Results(orig_img, img_path, self.model.names, pred[:, :6], masks)


def objects_in(result: Results, picture: np.ndarray) -> list[Box]:
    found = result.boxes if result.obb is None else result.obb
    extras = {
        "pixels": None if result.masks is None else result.masks.data,
        "keypoints": None if result.keypoints is None else result.keypoints.data,
        "rotated": None if result.obb is None else found.xywhr,
    }
    boxes = published(found.xyxy, found.conf, found.cls, picture, **extras)
    return [box | {"label": result.names[box["class_id"]]} for box in boxes]


def predict(model: Model, batch: int, size: int | list[int], pictures: Pictures) -> list[list[Box]]:
    predictor = KeepsEmptyMasks if model.task == "segment" else None
    settings = {"conf": THRESHOLD, "iou": IOU_THRESHOLD, "imgsz": size, "rect": False, "device": "cpu"}
    results = []
    for start in range(0, len(pictures), batch):
        # A trace may hold only at its own batch size, so the last batch is filled up.
        images = [Image.fromarray(picture) for picture in (pictures * 2)[start : start + batch]]
        results += model.predict(images, predictor=predictor, **settings)
    return [objects_in(result, picture) for result, picture in zip(results, pictures, strict=False)]


def write_case(folder: Path, model: Model, pictures: Pictures, run_at: int = 0, **options: object) -> None:
    options = {"imgsz": SIDE, "batch": 1} | options
    file = export(folder, model, **options)
    exported = RTDETR(file) if isinstance(model, RTDETR) else YOLO(file, task=model.task)
    write_results(folder, pictures, partial(predict, exported, options["batch"], run_at or options["imgsz"]))


def named(name: str, folder: Path, **options: object) -> None:
    model = YOLO(f"{name}.yaml")
    if options.get("end2end") is False:
        model.model.end2end = False
    seed(model, photographs(SIDE, SIDE))
    write_case(folder, model, photographs(SIDE, 96), **options)


def variant(
    folder: Path, head: str = "Detect", arguments: tuple = (), classes: int = 5, height: int = 96, **options: object
) -> None:
    # As in YOLO26.
    settings = {"end2end": True, "reg_max": 1} if options.get("end2end") else {}
    model = tiny(folder, [LEVELS, 1, head, ["nc", *arguments]], classes, **settings)
    seed(model, photographs(SIDE, SIDE))
    write_case(folder, model, photographs(options.get("run_at", SIDE), height), **options)


def without_metadata(folder: Path, **options: object) -> None:
    variant(folder, **options)
    for file in (folder / "model.torchscript", folder / "model.pt2"):
        if file.exists():
            with zipfile.ZipFile(io.BytesIO(file.read_bytes())) as old, zipfile.ZipFile(file, "w") as new:
                for name in old.namelist():
                    new.writestr(name, b"" if name.endswith("config.txt") else old.read(name))
    if wants(folder, "onnx"):
        network = onnx.load(folder / "model.onnx")
        del network.metadata_props[:]
        onnx.save(network, folder / "model.onnx")
    results = (folder / "results.json").read_text()
    (folder / "results.json").write_text(results.replace('"kind ', '"'))


def grey(folder: Path) -> None:
    model = tiny(folder, [LEVELS, 1, "Detect", ["nc"]], channels=1)
    pictures = with_whole_luma(SIDE, 96)
    seed(model, pictures)
    write_case(folder, model, pictures)


def rtdetr(folder: Path, classes: int) -> None:
    # Width, queries, sampling points, attention heads, layers and feed-forward width.
    decoder = ["nc", 32, 50, 4, 2, 2, 64]
    model = tiny(folder, [LEVELS, 1, "RTDETRDecoder", decoder], classes, RTDETR)
    seed(model, photographs(SIDE, SIDE))
    write_case(folder, model, to_be_stretched(SIDE, SIDE))


def not_a_detector(folder: Path, head: list) -> None:
    export(folder, tiny(folder, head), imgsz=SIDE)
    write_pictures(folder, photographs(SIDE, SIDE))


SEGMENT = {"head": "Segment", "arguments": (32, 32)}
POSE = {"head": "Pose", "arguments": ([17, 3],), "classes": 1}
# Twelve values could also be four points of three.
PAIRS = {"head": "Pose", "arguments": ([6, 2],), "classes": 3}
OBB = {"head": "OBB", "arguments": (1,)}

if __name__ == "__main__":
    write_cases(
        {
            "yolov9t": partial(named, "yolov9t"),
            "yolo12n": partial(named, "yolo12n"),
            "yolov10n": partial(named, "yolov10n"),
            "yolo26n": partial(named, "yolo26n"),
            "yolo26n-one-to-many": partial(named, "yolo26n", end2end=False),
            "nms": partial(variant, nms=True),
            "rtdetr": partial(rtdetr, classes=5),
            # Its rows have six numbers, as do those that hold a score and a class.
            "rtdetr-two-classes": partial(rtdetr, classes=2),
            "batch-4": partial(variant, batch=4),
            "end-to-end-batch-4": partial(variant, end2end=True, batch=4),
            "dynamic": partial(variant, dynamic=True, run_at=192),
            "one-class": partial(variant, classes=1),
            "two-classes": partial(variant, classes=2),
            "grey": grey,
            "non-square": partial(variant, imgsz=[96, 160]),
            # The borders of these letterboxes are no whole numbers of cells, or of pixels.
            "segment": partial(variant, **SEGMENT, height=90),
            "pose": partial(variant, **POSE, height=91),
            "obb": partial(variant, **OBB),
            "end-to-end-pose": partial(variant, head="Pose26", arguments=([17, 3],), classes=1, end2end=True),
            "classify": partial(not_a_detector, head=[-1, 1, "Classify", ["nc"]]),
            "end-to-end-segment": partial(variant, head="Segment26", arguments=(8, 32), end2end=True),
            "end-to-end-obb": partial(variant, head="OBB26", arguments=(1,), end2end=True),
            "non-square-segment": partial(variant, **SEGMENT, classes=1, imgsz=[96, 160]),
            "pairs": partial(variant, **PAIRS),
            "nms-segment": partial(variant, **SEGMENT, nms=True),
            "nms-pose": partial(variant, **PAIRS, nms=True),
            "nms-obb": partial(variant, **OBB, nms=True),
            "bare-segment": partial(without_metadata, **SEGMENT),
            "bare-pose": partial(without_metadata, **POSE),
            "bare-pairs": partial(without_metadata, **PAIRS),
            "bare-obb": partial(without_metadata, **OBB),
        }
    )
