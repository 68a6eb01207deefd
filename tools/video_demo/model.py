"""The demo's detector, exported once for each aspect ratio."""

import math
import subprocess
import sys
from pathlib import Path

from model_export.description import Size
from video_demo.errors import DemoError

HUB_NAME = "facebook/detr-resnet-50"
# DETR's scores run high: at torchdetect's default threshold it shows many false boxes.
THRESHOLD = 0.9

TOOLS = Path(__file__).resolve().parent.parent
MODELS = TOOLS.parent / ".cache" / "models"

# The CPU gets a smaller input, which is faster but misses small objects.
CPU_PIXELS = 512 * 384
GPU_PIXELS = 800 * 608
BACKBONE_STRIDE = 32
MAX_ASPECT_RATIO = 4


def input_size(aspect_ratio: float, on_gpu: bool) -> Size:
    """Fits the device's pixel budget to the video's aspect ratio, so that frames are not padded or much distorted."""
    aspect_ratio = min(max(aspect_ratio, 1 / MAX_ASPECT_RATIO), MAX_ASPECT_RATIO)
    height = math.sqrt((GPU_PIXELS if on_gpu else CPU_PIXELS) / aspect_ratio)
    return Size(*(round(side / BACKBONE_STRIDE) * BACKBONE_STRIDE for side in (height * aspect_ratio, height)))


def ensure_model(size: Size) -> Path:
    file = MODELS / f"{Path(HUB_NAME).name}-{size}.torchscript"
    if not file.exists():
        print(f"Fetching {HUB_NAME} (170 MB) and exporting it at {size}. This happens once.", file=sys.stderr)
        command = [sys.executable, str(TOOLS / "export-model"), HUB_NAME, str(file), "--size", str(size)]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode != 0:
            raise DemoError("Could not get the model; the reason is above. --model takes a file of your own.")
    return file
