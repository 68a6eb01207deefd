"""Benchmarks of tracking and counting."""

import json
import os
import random
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from measuring import measure, report
from mot_files import Row, by_frame, read_rows, write_rows
from pipelines import CLIP_FRAMES, STREET, STREET_FRAMES, clip, decoder, detector
from reference import CHECKOUT, SHARED, WORK, json_lines, launch, python_in, real_model, run


class Sequence(NamedTuple):
    name: str
    size: tuple[int, int]
    rate: int
    frames: int
    parent: Path = SHARED / "data/mot"

    @property
    def folder(self) -> Path:
        return self.parent / self.name


class Score(NamedTuple):
    hota: float
    idf1: float

    def __str__(self) -> str:
        return f"{self.hota:.1f} / {self.idf1:.1f}"


PETS = Sequence("PETS09-S2L1", (768, 576), 7, STREET_FRAMES)
SEQUENCES = (
    Sequence("TUD-Campus", (640, 480), 25, 71),
    Sequence("TUD-Stadtmitte", (640, 480), 25, 179),
    PETS,
    Sequence("MOT17-02-FRCNN", (1920, 1080), 30, 600),
)
RESULTS = WORK / "tracking"

# From edge to edge, every twentieth of the part of the picture where people walk.
LINES = {f"x={n / 20}": ((n / 20, 0.0), (n / 20, 1.0)) for n in range(4, 19)} | {
    f"y={n / 20}": ((0.0, n / 20), (1.0, n / 20)) for n in range(7, 13)
}


def reference(*arguments: object) -> str:
    return python_in("tracking", Path(__file__).with_name("tracking_reference.py"), *map(str, arguments))


def scores(sequence: Sequence, files: Iterable[Path]) -> list[Score]:
    printed = reference("score", sequence.folder, sequence.frames, *files)
    return [Score(*map(float, line.split())) for line in printed.splitlines()]


def saved_tracks(name: str, lines: list[dict[str, Any]]) -> Path:
    rows = (
        Row(line["frame"] + 1, each["track_id"], each["x"], each["y"], each["width"], each["height"], 1)
        for line in lines
        for each in line["objects"]
        if each.get("track_id") is not None
    )
    write_rows(RESULTS / f"{name}.txt", rows)
    return RESULTS / f"{name}.txt"


def replayed(frames: list[list[Row]], sequence: Sequence, elements: str) -> list[dict[str, Any]]:
    from replay import replay  # The other parts run without GStreamer's Python bindings.

    return replay(frames, sequence.size, sequence.rate, elements)


def street(properties: str, elements: str) -> list[dict[str, Any]]:
    detect = detector(f"device=cpu classes=person {properties}")
    return json_lines(
        launch(f'filesrc location="{STREET}" ! decodebin ! {detect} ! {elements} ! torchpublish ! fakesink')
    )


def tracking() -> None:
    table = []
    for sequence in SEQUENCES:
        detections = sequence.folder / "det.txt"
        frames = by_frame(read_rows(detections), sequence.frames)
        ours, iou = (saved_tracks(name, replayed(frames, sequence, name)) for name in ("torchtrack", "ioutracker"))
        reference("bytetrack", detections, sequence.frames, sequence.rate, RESULTS / "bytetrack.txt")
        table.append(scores(sequence, (ours, RESULTS / "bytetrack.txt", iou)))
        report(f"HOTA / IDF1, {sequence.name}", str(table[-1][0]), "ByteTrack {}, ioutracker {}".format(*table[-1][1:]))
    mean, *others = (Score(*map(statistics.mean, zip(*column, strict=True))) for column in zip(*table, strict=True))
    best = all(mean.hota >= other.hota and mean.idf1 >= other.idf1 for other in others)
    report("HOTA / IDF1, mean", str(mean), "ByteTrack {}, ioutracker {} ".format(*others), "at or above both", best)

    reference("ultralytics", real_model("yolov8n"), STREET, RESULTS / "ultralytics.txt")
    every, third = (saved_tracks(f"street-{n}", street(f"inference-interval={n}", "torchtrack")) for n in (1, 3))
    found, sparse, theirs = scores(PETS, (every, third, RESULTS / "ultralytics.txt"))
    baseline = f"{theirs} Ultralytics' ByteTrack"
    report("HOTA / IDF1, pets09.mp4 with YOLOv8n", str(found), baseline, "a higher IDF1", found.idf1 > theirs.idf1)
    report("The same, inference-interval=3", str(sparse), "")


def zones_element(lines: Iterable[str]) -> str:
    RESULTS.mkdir(parents=True, exist_ok=True)
    file = RESULTS / "zones.json"
    file.write_text(json.dumps({"version": 1, "zones": [{"name": name, "line": LINES[name]} for name in lines]}))
    return f'torchzones config="{file}"'


def true_crossings(line: str) -> Counter[str]:
    """Every change of side by the feet of a ground-truth track, with no margin."""
    (x0, y0), (x1, y1) = LINES[line]
    sides: dict[int, list[bool]] = {}
    for row in sorted(read_rows(PETS.folder / "gt.txt")):
        x, y = (row.x + row.width / 2) / PETS.size[0], (row.y + row.height) / PETS.size[1]
        sides.setdefault(row.track, []).append((x1 - x0) * (y - y0) > (y1 - y0) * (x - x0))
    return Counter("in" if now else "out" for track in sides.values() for was, now in pairwise(track) if was != now)


def scripted_walk(rightwards: bool, generator: random.Random) -> Iterator[list[tuple[float, float]]]:
    """Someone who walks up to the middle, sways across it, and walks on. One box in ten is missed."""
    middle, y = PETS.size[0] / 2, generator.uniform(100, 400)
    swaying = [generator.uniform(-10, 10) for _ in range(generator.randrange(5, 40))]
    for offset in (*range(-120, 0, 10), *swaying, *range(10, 130, 10)):
        x = middle + (offset if rightwards else -offset) + generator.uniform(-2, 2)
        yield [(x, y + generator.uniform(-2, 2))] if generator.random() > 0.1 else []
    yield from [[]] * (3 * PETS.rate)


def street_crossings() -> None:
    close_lines = errors = crossings = 0
    for zone in street("", f"torchtrack ! {zones_element(LINES)}")[-1]["zones"]:
        truth = true_crossings(zone["name"])
        close = all(abs(zone[way] - truth[way]) <= 0.1 * truth[way] for way in ("in", "out"))
        figure, baseline = (f"{counts['in']} in, {counts['out']} out" for counts in (zone, truth))
        report(f"Crossings of {zone['name']}, pets09.mp4", figure, f"{baseline} in truth", "within 10%", close)
        close_lines += close
        errors += sum(abs(zone[way] - truth[way]) for way in ("in", "out"))
        crossings += truth.total()
    report(f"All {len(LINES)} lines", f"{close_lines} met, {errors} counts off", f"{crossings} crossings in truth")


def sparse_crossings() -> None:
    """Counts the same video at lower frame rates, from every possible first frame."""
    found = [
        [Row(0, 0, each["x"], each["y"], each["width"], each["height"], each["confidence"]) for each in line["objects"]]
        for line in street("", "identity")
    ]
    truth = {line: true_crossings(line) for line in LINES}
    for step in (2, 5, 10):
        slower, elements = PETS._replace(rate=10 // step), f"torchtrack ! {zones_element(LINES)}"
        zones = [zone for first in range(step) for zone in replayed(found[first::step], slower, elements)[-1]["zones"]]
        hidden = [zone["in"] + zone["out"] for zone in zones if zone["name"] == "x=0.55"]
        errors = sum(abs(zone[way] - truth[zone["name"]][way]) for zone in zones for way in ("in", "out")) / step
        figure = f"{min(hidden)} to {max(hidden)} of x=0.55, all lines {errors:.0f} counts off"
        report(f"Crossings at {slower.rate} fps", figure, f"{truth['x=0.55'].total()} in truth")


def counting() -> None:
    street_crossings()
    sparse_crossings()
    generator = random.Random(1)
    walks = (scripted_walk(person < 60, generator) for person in range(100))
    frames = [[Row(0, 0, x - 20, y, 40, 100, 0.9) for x, y in places] for walk in walks for places in walk]
    zone = replayed(frames, PETS, f"torchtrack ! {zones_element(['x=0.5'])}")[-1]["zones"][0]
    exact = (zone["in"], zone["out"]) == (40, 60)
    report(
        "100 scripted crossings with loitering", f"{zone['in']} in, {zone['out']} out", "40 in, 60 out", "exact", exact
    )


def tracker_speed() -> None:
    meter = Path(os.environ["GST_TORCH_BUILD_DIR"]) / "bench/tracker-meter"
    iou_few, iou_many = (float(run(meter, "ioutracker", count)) for count in ("100", "1000"))
    few, many = (float(run(meter, "looks", count)) for count in ("100", "1000"))
    report("Tracker with embeddings, 100 and 1000 objects", f"{few:.3f} ms and {many:.3f} ms, {many / few:.1f}x", "")
    for what, name in (("engine", "Tracker"), ("torchtrack", "torchtrack with metadata")):
        few, many = (float(run(meter, what, count)) for count in ("100", "1000"))
        report(f"{name}, 100 objects", f"{few:.3f} ms", f"{iou_few:.3f} ms ioutracker", "under 0.2 ms", few < 0.2)
        figure = f"{many:.3f} ms, {many / few:.1f}x"
        report(f"{name}, 1000 objects", figure, f"{iou_many:.3f} ms ioutracker", "under 20x", many < 20 * few)


def many_streams() -> None:
    streams, repeats = 32, 3
    detect = f"{decoder(clip(repeats))} ! {detector('device=cuda')}"
    frames = streams * repeats * CLIP_FRAMES
    results = WORK / "counting.jsonl"
    count = f'torchtrack ! torchzones config="{CHECKOUT}/examples/zones.json" ! torchpublish location="{results}"'
    alone = measure(f"{detect} ! fakesink sync=false " * streams, frames).rate
    rate = measure(f"{detect} ! {count} ! fakesink sync=false " * streams, frames).rate
    lines = json_lines(results.read_text())
    results.unlink()
    events = sum(len(line["events"]) for line in lines)
    if len(lines) != frames or events == 0:
        raise RuntimeError(f"{frames} frames gave {len(lines)} lines and {events} events")
    figure, baseline = f"{rate:.0f} fps, {100 * rate / alone:.1f}%", f"{alone:.0f} fps detecting alone"
    report(f"{streams} streams tracked, counted, published", figure, baseline, "90%", rate >= 0.9 * alone)
