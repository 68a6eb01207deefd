"""Masks, pose and second models, beside what limits them."""

import itertools
import os
import statistics
from pathlib import Path

from measuring import measure, report
from pipelines import CLIP_FRAMES, STREET, STREET_FRAMES, clip, decoder, detector
from reference import exported, json_lines, real_model, reference_python, run, task_model

STREAMS = 32
REPEATS = 2


def resnet() -> Path:
    return exported("timm/resnet18.a1_in1k", "resnet18.pt2")


def many_streams() -> None:
    file = clip(REPEATS)

    def rate(elements: str) -> float:
        line = f"{decoder(file)} ! {elements}fakesink sync=false "
        return measure(line * STREAMS, STREAMS * REPEATS * CLIP_FRAMES).rate

    people = detector("device=cuda classes=person")
    classifier = f'torchclassify model="{resnet()}" within=person device=cuda'
    masks = f'torchdetect model="{task_model("yolov8n-seg")}" device=cuda'
    ceiling = rate("")
    for what, elements, target in (
        ("YOLOv8n-seg", masks, 90),
        ("YOLO11n-pose", f'torchdetect model="{task_model("yolo11n-pose")}" device=cuda', 95),
        ("tracks and ResNet-18", f"{people} ! torchtrack ! {classifier}", 85),
        ("ResNet-18, no tracker", f"{people} ! {classifier}", None),
        ("masks drawn", f"{masks} overlay=true", None),
    ):
        found = rate(f"{elements} ! ")
        share = 100 * found / ceiling
        met = None if target is None else share >= target
        figure = f"{found:.0f} fps, {share:.1f}%"
        report(f"{STREAMS} streams, {what}", figure, f"{ceiling:.0f} fps decoding alone", f"{target}%", met)


def against_ultralytics(model: Path, task: str) -> None:
    def ours() -> float:
        line = f'filesrc location="{STREET}" ! decodebin ! torchdetect model="{model}" device=cpu ! fakesink'
        return measure(line, STREET_FRAMES).rate

    def theirs(threads: int) -> float:
        script = Path(__file__).with_name("ultralytics_rate.py")
        return float(reference_python(script, model, task, STREET, str(threads)).split()[-1])

    cores = len(os.sched_getaffinity(0))
    for threads, name in ((0, "as it comes"), (cores, f"on {cores} threads")):
        # A shared machine's speed drifts, so the plugin runs both before and after the baseline.
        before, baseline, after = ours(), theirs(threads), ours()
        rate = statistics.harmonic_mean((before, after))
        figure, other = f"{rate:.1f} fps, {rate / baseline:.2f}x", f"{baseline:.1f} fps, Ultralytics {name}"
        report(f"CPU pipeline, {model.stem}", figure, other, "2.5x", rate >= 2.5 * baseline)


def decoding_in_crowds() -> None:
    """The time and the memory of turning a model's outputs into objects, as their number grows tenfold."""
    timings = json_lines(run(Path(os.environ["GST_TORCH_BUILD_DIR"]) / "bench/decoding-meter"))
    for few, many in itertools.pairwise(timings):
        if few["task"] == many["task"]:
            time, size = (many[key] / few[key] for key in ("ms", "bytes"))
            figure = f"{many['ms']:.2f} ms, {many['bytes'] // 1000} kB"
            baseline = f"{time:.1f}x and {size:.1f}x those of {few['objects']}"
            report(f"Decoding {many['objects']} objects, {many['task']}", figure, baseline)


def writing_and_drawing_in_crowds() -> None:
    for meter in ("meta-meter", "overlay-meter"):
        print(run(Path(os.environ["GST_TORCH_BUILD_DIR"]) / "bench" / meter), end="")


def boxes_on_cpu() -> None:
    against_ultralytics(real_model("yolov8n"), "detect")


def masks_and_pose_on_cpu() -> None:
    against_ultralytics(task_model("yolov8n-seg"), "segment")
    against_ultralytics(task_model("yolo11n-pose"), "pose")
