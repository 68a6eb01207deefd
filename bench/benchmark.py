"""Measures accuracy and speed, each beside its baseline from the same run. docs/performance.md has the method."""

import argparse
import statistics
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/support"))

import crowds
import detect_command
import large_models
import live_streams
import model_formats
import model_speed
import rtsp_load
import tasks
import tiles
import tracking_and_counting
import tracking_looks_and_pans
from measuring import Measurement, measure, report
from pipelines import CLIP_FRAMES, clip, decoder, detector, seconds_to_result
from real_formats import DETR, real_model_as
from reference import (
    COCO_LABELS,
    MAP_TOLERANCE,
    REFERENCE_MAP,
    SHARED,
    WORK,
    coco_as_rgb,
    coco_map,
    export_python,
    exported,
    real_model,
    real_package,
    score,
)

REPEATS = 3
STREAMS = 32
DETR_SIZE = "800x608"


def has_gpu() -> bool:
    return subprocess.run(["gst-inspect-1.0", "--exists", "nvh264dec"], check=False).returncode == 0


@cache
def detr_map() -> float:
    coco_as_rgb()
    script = Path(__file__).with_name("detr_reference.py")
    results = WORK / "detr-reference.jsonl"
    results.write_text(export_python(script, DETR, WORK / "coco", *DETR_SIZE.split("x")))
    return score(results)


def accuracy(device: str) -> None:
    def compare(name: str, model: Path, expected: float, properties: str = "") -> None:
        found = coco_map(coco_as_rgb(), model, f"device={device} {properties}")
        close = abs(found - expected) <= MAP_TOLERANCE
        report(f"mAP, {name} on {device}", f"{found:.2f}", f"{expected:.2f} in PyTorch", "within 0.3", close)

    for name, expected in REFERENCE_MAP.items():
        compare(name, real_model(name), expected, f'labels="{COCO_LABELS}"')
    compare("yolov5n.pt2", real_package(device), REFERENCE_MAP["yolov5n"])
    compare("DETR", exported(DETR, "detr.torchscript", "--size", DETR_SIZE), detr_map())


def throughput() -> None:
    file = clip(REPEATS)

    def streams(count: int, elements: str) -> Measurement:
        line = f"{decoder(file)} ! {elements}fakesink sync=false "
        return measure(line * count, count * REPEATS * CLIP_FRAMES, watch_gpu=True)

    def compare(what: str, found: Measurement, ceiling: Measurement, target: int | None = None) -> None:
        share = 100 * found.rate / ceiling.rate
        met = None if target is None else share >= target
        report(what, f"{found.rate:.0f} fps, {share:.1f}%", f"{ceiling.rate:.0f} fps decoding alone", f"{target}%", met)

    ceiling = streams(STREAMS, "")
    plain = streams(STREAMS, f"{detector('device=cuda')} ! ")
    compare(f"{STREAMS} streams of 1080p", plain, ceiling, 90)
    drawing = streams(STREAMS, f"{detector('device=cuda overlay=true')} ! ")
    compare(f"{STREAMS} streams with overlay=true", drawing, ceiling, 80)
    extra = round(max(plain.gpu_megabytes) - max(ceiling.gpu_megabytes))
    baseline = f"{max(ceiling.gpu_megabytes):.0f} MB decoding alone"
    report(f"GPU memory at {STREAMS} streams", f"{extra} MB more", baseline, "under 3000 MB", extra < 3000)
    report(
        f"Start of {STREAMS} streams", f"{plain.start_seconds:.1f} s", f"{ceiling.start_seconds:.1f} s decoding alone"
    )
    compiled = streams(STREAMS, f'torchdetect model="{real_package("cuda")}" device=cuda ! ')
    compare(f"{STREAMS} streams, yolov5n.pt2", compiled, ceiling)
    # Seeded weights find over a thousand objects a frame at the default threshold, and a dozen at 0.7.
    larger = f'torchdetect model="{model_speed.model_file("yolov8s")}" device=cuda'
    for what, properties, target in (
        ("", "threshold=0.7", 95),
        (", batch-timeout=10", "threshold=0.7 batch-timeout=10", None),
        (", in a crowd", "", None),
    ):
        compare(f"{STREAMS} streams, YOLOv8s{what}", streams(STREAMS, f"{larger} {properties} ! "), ceiling, target)
    compare("1 stream", streams(1, f"{detector('device=cuda')} ! "), streams(1, ""))

    still = "videotestsrc num-buffers=1 ! video/x-raw,format=NV12,width=1920,height=1080 ! imagefreeze num-buffers=2000"
    uploading = measure(f"{still} ! {detector('device=cuda')} ! fakesink sync=false " * 8, 8 * 2000)
    report("8 streams of 1080p in system memory", f"{uploading.rate:.0f} fps", "")


def latency() -> None:
    # clocksync paces the frames by their timestamps, and declares them live.
    line = f"{decoder(clip(1))} ! clocksync ! {detector('device=cuda name=timed')} ! fakesink sync=false"
    paced = measure(line, CLIP_FRAMES)
    if abs(paced.rate - 30) > 1:
        raise RuntimeError(f"The stream ran at {paced.rate:.0f} frames a second, not 30")
    times = paced.timed[0].latencies_ms
    median, tail = statistics.median(times), statistics.quantiles(times, n=100)[98]
    report("Latency added to a live stream, median", f"{median:.2f} ms", "", "2 ms", median <= 2)
    report("Latency added, 99th percentile", f"{tail:.2f} ms", "", "4 ms", tail <= 4)


def start() -> None:
    for name in ("yolov8n", "yolo11n"):
        first, again, plain = (seconds_to_result(real_model(name), each) for each in ("", "", "optimize=false"))
        figure, met = f"{first:.1f} s, then {again:.1f} s", first < 10 and again < 3
        report(f"Start to first result, {name}", figure, f"{plain:.1f} s with optimize=false", "10 s, then 3 s", met)
    for model in (SHARED / "data/tasks/weights/yolov5n_fp16.onnx", real_model_as("yolo11n", ".onnx")):
        first, again = seconds_to_result(model), seconds_to_result(model)
        report(f"Start to first result, {model.name}", f"{first:.1f} s, then {again:.1f} s", "", "3 s", first <= 3)


def main() -> None:
    parts: dict[str, Callable[[], None]] = {
        "cpu-accuracy": lambda: accuracy("cpu"),
        "cpu-speed": tasks.boxes_on_cpu,
        "cpu-decoding": tasks.decoding_in_crowds,
        "cpu-results": tasks.writing_and_drawing_in_crowds,
        "cpu-tasks": tasks.masks_and_pose_on_cpu,
        "cpu-tiles": tiles.small_objects,
        "cpu-model": model_formats.against_other_runtimes,
        "cpu-onnx": model_formats.onnx_detectors,
        "cpu-formats": lambda: model_formats.against_torchscript("cpu"),
        "gpu-formats": lambda: model_formats.against_torchscript("cuda"),
        "cpu-detect": detect_command.photos,
        "gpu-detect": detect_command.many_files,
        "gpu-accuracy": lambda: accuracy("cuda"),
        "gpu-speed": throughput,
        "gpu-tasks": tasks.many_streams,
        "gpu-crowds": crowds.crowds_and_small_frames,
        "gpu-resize": crowds.resizing,
        "gpu-latency": latency,
        "gpu-start": start,
        "gpu-model": model_speed.against_stock,
        "gpu-compiled": model_speed.against_compiled,
        "gpu-large": large_models.against_torch_compile,
        "gpu-large-streams": large_models.many_streams,
        "gpu-large-cameras": large_models.cameras,
        "gpu-large-start": large_models.start,
        "gpu-profile": model_speed.profile_steps,
        "gpu-fused": model_speed.against_fused_engines,
        "cpu-overload": live_streams.overload,
        "cpu-faults": lambda: import_module("camera_faults").faults(),  # Only this part needs PyGObject.
        "gpu-cameras": live_streams.started_at_once,
        "gpu-steady": live_streams.steady,
        "gpu-rtsp": rtsp_load.all_at_once,
        "cpu-soak": lambda: live_streams.soak("cpu"),
        "gpu-soak": lambda: live_streams.soak("cuda"),
        "cpu-tracking": tracking_and_counting.tracking,
        "cpu-tracking-looks": tracking_looks_and_pans.looks,
        "cpu-tracking-pans": tracking_looks_and_pans.pans,
        "cpu-counting": tracking_and_counting.counting,
        "cpu-tracker-speed": tracking_and_counting.tracker_speed,
        "gpu-counting": tracking_and_counting.many_streams,
    }
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all that can run, if none"
    )
    asked = parser.parse_args().parts
    if unknown := set(asked) - set(parts):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    if not SHARED.is_dir():
        sys.exit(f"The benchmark's weights and clips are not in {SHARED}. Set GST_TORCH_SHARED to their folder.")
    report("", "Measured", "Baseline")
    for name in asked or parts:
        if name.startswith("gpu") and not has_gpu():
            print(f"{name}: skipped, since there is no GPU with a video decoder")
        else:
            parts[name]()


if __name__ == "__main__":
    main()
