"""Real weights, real pictures and the reference's results, from the folder `shared` beside the checkout."""

import fcntl
import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
SHARED = Path(os.environ.get("GST_TORCH_SHARED", CHECKOUT.parent / "shared"))
COCO = SHARED / "data/coco"
TASKS = SHARED / "data/tasks"
COCO_LABELS = SHARED / "data/coco-labels.txt"
# Models and pictures that take long to make are kept here between runs.
WORK = Path(os.environ.get("GST_TORCH_TEST_DATA", CHECKOUT / ".cache/test-data"))
EXPORTER_SOURCES = sorted((CHECKOUT / "tools/model_export").rglob("*.py"))
# Pictures that every contributor has, for seeded models.
PHOTOGRAPHS = WORK / "photographs"

# What plain PyTorch and OpenCV score on COCO's 80 pictures, at a threshold of 0.001.
REFERENCE_MAP = {"yolov5n": 33.20, "yolov8n": 38.66, "yolo11n": 40.39, "yolox_nano": 31.46}
MAP_TOLERANCE = 0.3

# jpegdec would halve these pictures' chroma, and so show the model other pixels than the reference saw.
COCO_AS_YUV = f'multifilesrc location="{COCO}/%03d.jpg" caps=image/jpeg,framerate=1/1 ! jpegparse ! avdec_mjpeg'


def run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, check=False)
    if result.returncode != 0:
        raise RuntimeError(f"{shlex.join(map(str, command))[:300]} failed:\n{result.stderr[-2000:]}")
    return result.stdout


def python_in(environment: str, *arguments: str | Path) -> str:
    if python := os.environ.get("GST_TORCH_REFERENCE_PYTHON"):
        return run(python, *arguments)
    return run(CHECKOUT / "run", "--in", environment, "python", *arguments)


def reference_python(*arguments: str | Path) -> str:
    """Runs a Python that has PyTorch, OpenCV, Ultralytics and pycocotools."""
    return python_in("reference", *arguments)


def export_python(*arguments: str | Path) -> str:
    """Runs a Python that has Transformers."""
    return python_in("export", *arguments)


def made_once(path: Path, make: Callable[[], object]) -> Path:
    """Calls `make` unless an earlier call has finished. Parallel runs wait for one another."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.made").open("a+") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        if not (path.exists() and os.fstat(mark.fileno()).st_size):
            make()
            mark.write("yes")
    return path


@cache
def _machine() -> str:
    """This Python's packages, those that the side environments ask for, and the CPU that a .pt2 is compiled for."""
    installed = sorted(f"{package.name}={package.version}" for package in distributions())
    asked = [(CHECKOUT / f"environments/{name}.yml").read_text() for name in ("export", "reference")]
    features = {line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("flags")}
    return " ".join([*installed, *asked, *sorted(features), os.environ.get("GST_TORCH_REFERENCE_PYTHON", "")])


def cache_folder(name: str, *inputs: Path | str) -> Path:
    """A place for what is made from these files and texts. Its name changes when they or the machine do."""
    digest = hashlib.sha256()
    for each in (_machine(), *inputs):
        digest.update(each.read_bytes() if isinstance(each, Path) else each.encode())
    folder = WORK / f"{name}-{digest.hexdigest()[:16]}"
    if folder.exists():
        os.utime(folder)  # .ci/run deletes the folders that are no longer used.
    return folder


def kept_file(name: str, make: Callable[[Path], object], *inputs: Path | str) -> Path:
    """The file or folder that `make` writes. Later runs reuse it, so `inputs` must list all that it depends on."""
    path = cache_folder("kept", *inputs) / name
    return made_once(path, lambda: make(path))


def kept_text(make: Callable[[], str], *inputs: Path | str) -> str:
    return kept_file("text", lambda file: file.write_text(make()), *inputs).read_text()


def real_model(name: str) -> Path:
    folder = WORK / "models"
    made_once(folder, lambda: reference_python(SHARED / "tools/make-test-models", folder, *REFERENCE_MAP))
    return folder / f"{name}.torchscript"


def task_model(name: str) -> Path:
    """yolov8n-seg, yolo11n-pose, yolo26n-obb or yolo26n-obb-raw, as Ultralytics exports it."""
    folder = WORK / "task-models"
    made_once(folder, lambda: reference_python(SHARED / "tools/make-task-models", folder))
    return folder / f"{name}.torchscript"


def exported(source: str | Path, name: str, *options: str) -> Path:
    """What tools/export-model makes of `source`."""
    exporter = CHECKOUT / "tools/export-model"
    return kept_file(
        name, lambda file: run(sys.executable, exporter, source, file, *options), *EXPORTER_SOURCES, source, *options
    )


def real_package(device: str) -> Path:
    """YOLOv5n, compiled by AOTInductor."""
    return exported(SHARED / "data/weights/yolov5n.pt", f"yolov5n-{device}.pt2", "--device", device)


def coco_as_rgb(pictures: int = 80) -> str:
    """The start of a pipeline that gives the very pixels that the reference saw."""
    folder = WORK / "coco"
    folder.mkdir(parents=True, exist_ok=True)
    convert = "import cv2, sys\nfor p in sys.argv[2:]: cv2.imwrite(f'{sys.argv[1]}/{p[-7:-4]}.png', cv2.imread(p))"
    made_once(folder, lambda: reference_python("-c", convert, folder, *sorted(COCO.glob("*.jpg"))))
    source = f'multifilesrc location="{folder}/%03d.png" stop-index={pictures - 1} caps=image/png,framerate=1/1'
    return f"{source} ! pngparse ! pngdec"


def launch(description: str) -> str:
    # gst-launch joins its arguments, and quotes them itself.
    return run("gst-launch-1.0", "--quiet", *shlex.split(description))


def refusal(model: Path, properties: str = "") -> str:
    """The one error that torchdetect posts for a model."""
    command = ["gst-launch-1.0", "videotestsrc", "num-buffers=1", "!", "torchdetect", f"model={model}"]
    result = subprocess.run(
        [*command, *properties.split(), "!", "fakesink"], capture_output=True, text=True, timeout=60, check=False
    )
    errors = [line for line in result.stderr.splitlines() if line.startswith("ERROR: from element")]
    if result.returncode < 0 or len(errors) != 1:
        raise RuntimeError(f"Expected one error, and got status {result.returncode}:\n{result.stderr[-2000:]}")
    return errors[0]


def plan_of(model: Path, layout: str = "") -> dict[str, Any]:
    """The model's plan, and how far its results on the CPU are from LibTorch's."""
    return json_lines(run(Path(os.environ["GST_TORCH_BUILD_DIR"]) / "tests/plan-check", model, layout))[0]


def json_lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.splitlines()]


def score(results: Path) -> float:
    command = (SHARED / "tools/score-coco", COCO / "instances.json", results)
    return float(kept_text(lambda: reference_python(*command), *command))


def coco_map(source: str, model: Path, properties: str) -> float:
    results = WORK / f"coco-{os.getpid()}.jsonl"
    launch(
        f'{source} ! torchdetect model="{model}" threshold=0.001 {properties} '
        f'! torchpublish location="{results}" ! fakesink'
    )
    try:
        return score(results)
    finally:
        results.unlink()
