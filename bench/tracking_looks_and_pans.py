"""Benchmarks of tracking by embeddings, and before a camera that pans."""

import math
import random
import statistics
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from measuring import report
from mot_files import Row, by_frame, read_rows, write_rows
from pipelines import STREET
from reference import SHARED, json_lines, launch, real_model
from tracking_and_counting import PETS, RESULTS, Sequence, replayed, saved_tracks, scores, street

TASKS = SHARED / "data/tasks"
OSNET = f'torchclassify device=cpu model="{TASKS}/weights/osnet_x0_25_msmt17.onnx" within=0'
CLIPS = {
    Sequence("ADL-Rundle-6", (960, 540), 30, 525, TASKS / "mot"): TASKS / "video/adl-rundle-6.mp4",
    PETS: STREET,
}

# Where a window is after some seconds, from 0 at the left of the picture to 1 at its right.
Pan = Callable[[float], float]
PANS: dict[str, Pan] = {
    "still": lambda _: 0.5,
    "slow pan": lambda seconds: 0.5 + 0.5 * math.sin(math.tau * seconds / 8),
    "fast pan": lambda seconds: 0.5 + 0.5 * math.sin(math.tau * seconds / 2.5),
    "sudden turns": lambda seconds: 0.2 + 0.6 * (seconds // 2.5 % 2),
    "shaking": lambda seconds: random.Random(seconds).gauss(0.5, 0.05),
}
WINDOW_SHARE = 0.7
LEAST_IN_WINDOW = 0.35


def tracks_of(video: Path, model: str, elements: str, name: str) -> Path:
    detect = f'torchdetect device=cpu model="{real_model(model)}" classes=0'
    lines = launch(f'filesrc location="{video}" ! decodebin ! {detect} ! {elements} ! torchpublish ! fakesink')
    return saved_tracks(name, json_lines(lines))


def looks() -> None:
    for model in ("yolov8n", "yolox_nano"):
        gains = []
        for sequence, video in CLIPS.items():
            files = (
                tracks_of(video, model, f"{OSNET} ! torchtrack", "looks"),
                tracks_of(video, model, "torchtrack", "motion"),
            )
            by_looks, by_motion = scores(sequence, files)
            gains.append(by_looks.hota - by_motion.hota)
            name = f"HOTA / IDF1, {sequence.name}, {model} and OSNet"
            report(name, str(by_looks), f"{by_motion} by motion alone", "no less", gains[-1] >= 0)
        gain = statistics.mean(gains)
        report(f"Mean gain in HOTA, {model}", f"{gain:.1f}", "", "2", gain >= 2)


def seen_through(rows: Iterable[Row], path: Pan, width: int, rate: int) -> Iterator[Row]:
    for row in rows:
        x = row.x - path((row.frame - 1) / rate) * (PETS.size[0] - width)
        left, right = max(x, 0), min(x + row.width, width)
        if right - left >= LEAST_IN_WINDOW * row.width:
            yield row._replace(x=left, width=right - left)


def renumbered(truth: Iterable[Row], rate: int) -> Iterator[Row]:
    """Someone who is out of the window for over a second comes back with a new id, as in MOTChallenge."""
    last: dict[int, Row] = {}
    for row in sorted(truth):
        before = last.get(row.track, row)
        last[row.track] = row._replace(track=before.track + (1000 if row.frame - before.frame > rate else 0))
        yield last[row.track]


def pans() -> None:
    """Replays the street's detections as a window that slides over the picture would have them."""
    found = [
        Row(line["frame"] + 1, 0, each["x"], each["y"], each["width"], each["height"], each["confidence"])
        for line in street("", "identity")
        for each in line["objects"]
    ]
    width = 4 * round(WINDOW_SHARE * PETS.size[0] / 4)
    window = Sequence("window", (width, PETS.size[1]), 10, PETS.frames, RESULTS)
    truth = read_rows(PETS.folder / "gt.txt")
    for name, path in PANS.items():
        write_rows(window.folder / "gt.txt", renumbered(seen_through(truth, path, width, window.rate), window.rate))
        frames = by_frame(seen_through(found, path, width, window.rate), window.frames)
        (score,) = scores(window, [saved_tracks("window", replayed(frames, window, "torchtrack"))])
        report(f"HOTA / IDF1, pets09.mp4, {name}", str(score), "")
