"""The formats in which a case is checked, by their files' suffixes. Exports are slow, so most wait for the long run."""

import os

ALL = bool(os.environ.get("GST_TORCH_ALL_TESTS"))
OTHERS = ("pt2", "onnx")

ALWAYS = {
    "ultralytics/nms": OTHERS,
    "ultralytics/dynamic": OTHERS,
    "transformers/detr": ("pt2",),
    "unpackaged/yolov5": ("pt2",),
}
NEVER = {
    # torch.export cannot follow their selection of boxes.
    "torchvision/ssdlite": ("pt2",),
    "torchvision/retinanet": ("pt2",),
    "torchvision/faster-rcnn": ("pt2",),
    "ultralytics/nms-obb": ("pt2",),
    # The TorchScript-based exporter lacks its antialiased resizing.
    "transformers/rfdetr": ("onnx",),
    # These have no module to export, or are no detectors.
    "pretrained/yolox-raw": OTHERS,
    "pretrained/yolox-decoded": OTHERS,
    "ultralytics/classify": OTHERS,
}
# These are made and checked only in the long run.
FURTHER = {
    f"ultralytics/{name}"
    for name in (
        *("end-to-end-segment", "end-to-end-obb", "non-square-segment", "pairs", "nms-segment", "nms-pose", "nms-obb"),
        *("bare-segment", "bare-pose", "bare-pairs", "bare-obb"),
    )
} | {"torchvision/keypoint-rcnn", "unpackaged/yolov5-segment"}


def formats_of(case: str) -> list[str]:
    if case in FURTHER and not ALL:
        return []
    others = OTHERS if ALL else ALWAYS.get(case, ())
    return ["torchscript", *(suffix for suffix in others if suffix not in NEVER.get(case, ()))]
