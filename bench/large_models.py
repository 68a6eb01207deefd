"""Transformers and larger YOLOs at full size, with seeded weights, beside torch.compile."""

import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from live_streams import paced_line
from measuring import measure, report
from model_speed import compare, metered
from pipelines import CLIP_FRAMES, clip, decoder, seconds_to_result
from reference import SHARED, WORK, made_once, python_in

MAKER = SHARED / "tools/make-timing-model"
FOLDER = WORK / "timing-models"
# How many times as fast as torch.compile each should be, at batch 32.
TARGETS = {"rtdetr-r50": 1.6, "dfine": 1.7, "rfdetr-s": 1.3, "yolo12n": 1.6, "yolo26n": 1.9, "yolo11m": 1.9}
LATENCY_TARGETS_MS = {"rtdetr-r50": 2, "dfine": 2}
STREAMS = 32
CAMERAS = 64


def timing_model(name: str) -> Path:
    return made_once(FOLDER / f"{name}.torchscript", lambda: python_in("export-cuda", MAKER, name, FOLDER))


def compiled_ms(name: str) -> float:
    """Models may compile at the same time. Each is then timed with the GPU to itself."""
    return float(re.findall(r"([\d.]+) ms", python_in("export-cuda", MAKER, name, FOLDER, "compiled"))[-1])


def against_torch_compile() -> None:
    with ThreadPoolExecutor(len(TARGETS)) as pool:
        files = list(pool.map(timing_model, TARGETS))
        baselines = list(pool.map(compiled_ms, TARGETS))
    for (name, target), file, baseline in zip(TARGETS.items(), files, baselines, strict=True):
        alone, full = (each["milliseconds"] for each in metered(file, "cuda", "fp16", [1, 32]))
        compare(f"{name}, batch 32", full, "torch.compile", baseline, target)
        most = LATENCY_TARGETS_MS.get(name)
        report(f"{name}, batch 1", f"{alone:.2f} ms", "", f"{most} ms", None if most is None else alone <= most)


def many_streams() -> None:
    def rate(elements: str) -> float:
        return measure(f"{decoder(clip(1))} ! {elements}fakesink sync=false " * STREAMS, STREAMS * CLIP_FRAMES).rate

    ceiling, found = rate(""), rate(f'torchdetect model="{timing_model("yolo11m")}" device=cuda ! ')
    share = 100 * found / ceiling
    figure, baseline = f"{found:.0f} fps, {share:.1f}%", f"{ceiling:.0f} fps decoding alone"
    report(f"{STREAMS} streams, YOLO11m", figure, baseline, "95%", share >= 95)


def cameras() -> None:
    """The frames start after five seconds, when every decoder exists."""
    detector = f'torchdetect model="{timing_model("rtdetr-r50")}" device=cuda'
    paced = measure(paced_line(clip(1), detector, CAMERAS, 5), CAMERAS * CLIP_FRAMES)
    percentiles = statistics.quantiles((each for camera in paced.timed for each in camera.latencies_ms), n=100)
    figure = f"{percentiles[49]:.1f} and {percentiles[98]:.1f} ms"
    met = paced.skipped == 0 and percentiles[98] < 100
    report(f"{CAMERAS} cameras, RT-DETRv2-R50, p50 and p99", figure, f"{paced.skipped} skipped", "100 ms", met)


def start() -> None:
    for name in TARGETS:
        seconds = seconds_to_result(timing_model(name))
        report(f"Start to first result, {name}", f"{seconds:.1f} s", "", "4 s", seconds <= 4)
