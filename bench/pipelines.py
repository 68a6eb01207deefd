"""The parts of the pipelines that the benchmarks run."""

from pathlib import Path

from reference import SHARED, WORK, real_model, run

STREET = SHARED / "data/video/pets09.mp4"
STREET_FRAMES = 795
CLIP_FRAMES = 600


def clip(repeats: int) -> Path:
    """1080p H.264 as a bare stream, which can be repeated by joining copies."""
    once = WORK / "1080p.h264"
    if not once.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        encode = f"-vf setpts=N/30/TB,scale=1920:1080 -r 30 -frames:v {CLIP_FRAMES} -c:v libx264 -preset veryfast"
        partial = once.with_suffix(".partial")
        run("ffmpeg", "-y", "-i", STREET, *f"{encode} -b:v 4M -bf 0 -g 60 -pix_fmt yuv420p -f h264".split(), partial)
        partial.rename(once)
    repeated = WORK / f"1080p-x{repeats}.h264"
    repeated.write_bytes(once.read_bytes() * repeats)
    return repeated


def decoder(file: Path) -> str:
    return f'filesrc location="{file}" blocksize=65536 ! h264parse ! nvh264dec ! video/x-raw(memory:CUDAMemory)'


def detector(properties: str = "") -> str:
    return f'torchdetect model="{real_model("yolov8n")}" {properties}'
