"""Files that people mistake for a model, as PyTorch and its neighbours really write them."""

import re

import pytest

from reference import COCO_LABELS, SHARED, kept_file, real_model, reference_python, refusal

MAKE = """
import os, sys, torch, torchvision, ultralytics.nn.modules, zipfile
os.makedirs(sys.argv[1], exist_ok=True)
os.chdir(sys.argv[1])
net = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 1), torch.nn.Flatten(), torch.nn.Linear(256, 10)).eval()
images = torch.zeros(1, 3, 8, 8)
class LeavesAMark:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)
torch.save({"weights": net.state_dict(), "mark": LeavesAMark()}, "state-dict")
torch.save(net, "old-checkpoint", _use_new_zipfile_serialization=False)
torch.save({"model": ultralytics.nn.modules.Conv(3, 3)}, "ultralytics")
torch.export.save(torch.export.export(net, (images,)), "exported.pt2")
torch.jit.trace(net, images).save("classifier")
torch.jit.trace(torch.nn.Conv2d(4, 4, 1), torch.zeros(1, 4, 8, 8)).save("four-channels")
torch.jit.trace(torch.nn.Bilinear(2, 2, 2), (torch.zeros(1, 2), torch.zeros(1, 2))).save("two-inputs")
torch.jit.script(torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None)).save("ssd")
# Only a PyTorch with XNNPACK can optimize for phones, so this holds just the mark that doing so leaves.
with zipfile.ZipFile("classifier") as trace, zipfile.ZipFile("mobile", "w") as archive:
    packed = b"\\x80\\x02c__torch__.torch.classes.xnnpack\\nConv2dOpContext\\n."
    for name in trace.namelist():
        archive.writestr(name, packed if name.endswith("/constants.pkl") else trace.read(name))
with zipfile.ZipFile("old-package.pt2", "w") as archive:
    archive.writestr("data/aotinductor/model/a.so", "")
"""


@pytest.fixture
def folder():
    return kept_file("wrong-files", lambda path: reference_python("-c", MAKE, path), MAKE)


@pytest.mark.parametrize(
    ("name", "properties", "message"),
    [
        ("state-dict", "", "state dict from torch.save.*--weights"),
        ("old-checkpoint", "", "checkpoint or state dict from torch.save.*torch.export.save"),
        ("ultralytics", "", "Ultralytics checkpoint.*yolo export model=.*ultralytics format=onnx"),
        ("exported.pt2", "", r"\[1,10\].*classifier"),
        ("classifier", "", r"\[1,10\].*classifier.*torchclassify"),
        ("classifier", "input-size=64x64", "does not take an input of 64x64.*exported for 8x8.*--size"),
        ("old-package.pt2", "", "package from an older PyTorch.*export-model"),
        ("mobile", "", "optimized for mobile phones.*without optimize=True"),
        ("ssd", f"labels={COCO_LABELS}", "has 80 names, but the model has 91"),
        ("four-channels", "", "takes 4 channels"),
        ("two-inputs", "", "does not take one batch of images"),
        (SHARED / "data/weights/yolov5n.pt", "", "YOLOv5 checkpoint.*export-model .*yolov5n.pt"),
        (SHARED / "data/tasks/weights/yolo26n-obb_int8.tflite", "", "TensorFlow Lite.*tf2onnx"),
    ],
)
def test_gets_one_error_with_its_remedy(folder, name, properties, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert re.search(message, refusal(folder / name, properties))
    assert not (tmp_path / "unpickled").exists()


def test_a_bare_trace_refuses_another_shape_with_as_many_cells():
    assert "exported for 416x416 (width first)" in refusal(real_model("yolox_nano"), "layout=yolox input-size=832x208")
