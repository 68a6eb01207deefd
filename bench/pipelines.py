"""The parts of the pipelines that the benchmarks run."""

import subprocess
import time
from pathlib import Path

from reference import SHARED, WORK, real_model, run

STREET = SHARED / "data/video/pets09.mp4"
STREET_FRAMES = 795
CLIP_FRAMES = 600
SMALL_CLIP_FRAMES = 300


def _repeated_clip(name: str, size: str, frames: int, bit_rate: str, repeats: int) -> Path:
    """H.264 as a bare stream, which can be repeated by joining copies."""
    once = WORK / f"{name}.h264"
    if not once.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        encode = f"-vf setpts=N/30/TB,scale={size} -r 30 -frames:v {frames} -c:v libx264 -preset veryfast"
        partial = once.with_suffix(".partial")
        options = f"{encode} -b:v {bit_rate} -bf 0 -g 60 -pix_fmt yuv420p -f h264"
        run("ffmpeg", "-y", "-i", STREET, *options.split(), partial)
        partial.rename(once)
    repeated = WORK / f"{name}-x{repeats}.h264"
    repeated.write_bytes(once.read_bytes() * repeats)
    return repeated


def clip(repeats: int) -> Path:
    return _repeated_clip("1080p", "1920:1080", CLIP_FRAMES, "4M", repeats)


def small_clip(repeats: int) -> Path:
    return _repeated_clip("360p", "640:360", SMALL_CLIP_FRAMES, "600k", repeats)


def decoder(file: Path) -> str:
    return f'filesrc location="{file}" blocksize=65536 ! h264parse ! nvh264dec ! video/x-raw(memory:CUDAMemory)'


def detector(properties: str = "") -> str:
    return f'torchdetect model="{real_model("yolov8n")}" {properties}'


def seconds_to_result(model: Path, properties: str = "") -> float:
    line = f"videotestsrc num-buffers=1 ! torchdetect model={model} device=cuda {properties}"
    command = ["gst-launch-1.0", "--quiet", *f"{line} ! torchpublish location=/dev/stdout ! fakesink".split()]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        if not process.stdout or b'"objects"' not in process.stdout.readline():
            raise RuntimeError(f"No result from {model.name}")
        return time.perf_counter() - began
