"""The two loads in which the work around the model counts most: many boxes, and many small frames."""

import os
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measuring import Measurement, measure, report
from model_speed import model_file
from pipelines import CLIP_FRAMES, SMALL_CLIP_FRAMES, clip, decoder, small_clip
from reference import json_lines, run

TARGET = 95
STATS = ("mean-batch", "intake-ms", "queue-ms", "batch-ms", "output-ms", "latency-p99-ms")


def play(file: Path, frames: int, streams: int, model: Path | None = None) -> Measurement:
    detector = f'torchdetect model="{model}" device=cuda ! ' if model else ""
    return measure(f"{decoder(file)} ! {detector}fakesink sync=false " * streams, streams * frames)


def print_usage(what: str, found: Measurement) -> None:
    cores = {name: seconds / found.seconds for name, seconds in found.thread_seconds.items()}
    busiest = ", ".join(f"{name} {used:.2f}" for name, used in Counter(cores).most_common(4))
    user, system = (found.usage[name] / found.seconds for name in ("user_seconds", "system_seconds"))
    sleeps, faults = (found.usage[name] / found.frames for name in ("sleeps", "page_faults"))
    print(f"  {what}: {found.rate:.0f} fps; for each frame, {sleeps:.1f} sleeps and {faults:.1f} page faults")
    print(f"    Cores in use, of {len(os.sched_getaffinity(0))}: user {user:.2f}, system {system:.2f}; {busiest}")
    if found.stats:
        print("    stats:", ", ".join(f"{name} {found.stats[name]:.3f}" for name in STATS))


def time_stages(model: Path, file: Path, size: str, *thresholds: str) -> list[dict[str, Any]]:
    """Runs each stage alone on the clip's first picture, at growing batch sizes."""
    with TemporaryDirectory() as folder:
        picture = Path(folder) / "picture.nv12"
        decode = "h264parse ! nvh264dec ! video/x-raw,format=NV12 ! identity eos-after=2 ! filesink"
        run("gst-launch-1.0", "--quiet", "filesrc", f"location={file}", "!", *decode.split(), f"location={picture}")
        meter = Path(os.environ["GST_TORCH_BUILD_DIR"]) / "bench/stage-meter"
        return json_lines(run(meter, model, picture, size, *thresholds))


def print_stages(timings: list[dict[str, Any]]) -> None:
    for each in timings:
        times = ", ".join(f"{stage} {each[f'{stage}_ms']:.3f}" for stage in ("letterbox", "model", "select"))
        print(f"  Batch {each['batch']} alone, threshold={each['threshold']}, {each['boxes']} boxes, in ms: {times}")


def resizing() -> None:
    for each in json_lines(run(Path(os.environ["GST_TORCH_BUILD_DIR"]) / "bench/stage-meter", "resize")):
        what, time = f"{each['region']}, {each['interpolation']}", each["microseconds_each"]
        if what == "1080p to 640x640, bilinear-antialiased":
            report(what, f"{time:.1f} us", "", "15 us", time <= 15)
        else:
            print(f"  {what}: {time:.1f} us each, in a batch of {each['batch']}")


def compare(what: str, found: Measurement, ceiling: float, of: str) -> None:
    share = 100 * found.rate / ceiling
    report(what, f"{found.rate:.0f} fps, {share:.1f}%", f"{ceiling:.0f} fps {of}", f"{TARGET}%", share >= TARGET)


def crowds() -> None:
    # Seeded weights find over a thousand objects a frame at the default threshold, and a dozen at 0.7.
    streams, file, model = 32, clip(1), model_file("yolov8s")
    decoding, found = play(file, CLIP_FRAMES, streams), play(file, CLIP_FRAMES, streams, model)
    compare(f"{streams} streams, YOLOv8s, in a crowd", found, decoding.rate, "decoding alone")
    print_usage("Decoding alone", decoding)
    print_usage("With the model", found)
    print_stages(time_stages(model, file, "1920x1080", "0.7", "0.25"))


def small_frames() -> None:
    streams, repeats = 64, 3
    file, frames, model = small_clip(repeats), repeats * SMALL_CLIP_FRAMES, model_file("yolov8n")
    timings = time_stages(model, file, "640x360", "0.25")
    model_rate = 1000 * timings[-1]["batch"] / timings[-1]["model_ms"]
    found = play(file, frames, streams, model)
    compare(f"{streams} streams of 360p, YOLOv8n", found, model_rate, "the model alone")
    print_usage("Decoding alone", play(file, frames, streams))
    print_usage("With the model", found)
    print_stages(timings)


def crowds_and_small_frames() -> None:
    crowds()
    small_frames()
