"""What tiles gain on small objects, and what their merging costs."""

import csv
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measuring import measure, report
from pipelines import STREET
from reference import SHARED, json_lines, launch, real_model, run
from tiled_pictures import VISDRONE_TARGET, visdrone_map

Corners = tuple[float, float, float, float]

# The street's frames are 768x576. The mosaic shows every 39th, five across and four down, cut to 3840x2160.
CELL = (768, 576)
COLUMNS, ROWS, STEP, HEIGHT = 5, 4, 39, 2160


def people_in_the_mosaic() -> list[Corners]:
    people = []
    with (SHARED / "data/mot/PETS09-S2L1/gt.txt").open() as file:
        for row in csv.reader(file):
            cell, offset = divmod(int(row[0]) - 1, STEP)
            x, y, width, height = map(float, row[2:6])
            x, y = x + cell % COLUMNS * CELL[0], y + cell // COLUMNS * CELL[1]
            if offset == 0 and cell < COLUMNS * ROWS and y + height <= HEIGHT:
                people.append((x, y, x + width, y + height))
    return people


def iou(person: Corners, box: dict[str, Any]) -> float:
    left, top, right, bottom = person
    width = max(0, min(right, box["x"] + box["width"]) - max(left, box["x"]))
    height = max(0, min(bottom, box["y"] + box["height"]) - max(top, box["y"]))
    return float(width * height / ((right - left) * (bottom - top) + box["width"] * box["height"] - width * height))


def mosaic() -> None:
    people = people_in_the_mosaic()
    with TemporaryDirectory() as folder:
        picture, results = Path(folder) / "mosaic.png", Path(folder) / "mosaic.jsonl"
        filters = f"select='not(mod(n,{STEP}))',tile={COLUMNS}x{ROWS},crop=iw:{HEIGHT}:0:0"
        run("ffmpeg", "-i", STREET, "-vf", filters, "-frames:v", "1", picture)
        detector = f'torchfilesrc location="{picture}" ! torchdetect model="{real_model("yolov8n")}" device=cpu'

        def found(tiles: str) -> str:
            launch(f'{detector} classes=person tiles={tiles} ! torchpublish location="{results}" ! fakesink')
            boxes = json_lines(results.read_text())[0]["objects"]
            matches = [sum(iou(person, box) >= 0.5 for box in boxes) for person in people]
            return f"{100 * sum(map(bool, matches)) / len(people):.0f}%, {sum(count > 1 for count in matches)} twice"

        report(f"{len(people)} people in a 4K mosaic, in tiles", found("true"), f"{found('false')}, whole")

        def frame_time(most: int) -> tuple[float, float]:
            stats = measure(f"{detector} tiles=true threshold=0 max-detections={most} ! fakesink", 1).stats
            return stats["latency-p99-ms"], stats["output-ms"]

        (few, few_merged), (many, many_merged) = frame_time(100), frame_time(1000)
        figure, baseline = f"{many:.0f} ms, {many_merged:.1f} to merge", f"{few:.0f} ms, {few_merged:.1f}, with 100"
        report("The mosaic with 1000 boxes a tile", figure, baseline, "10x at most", many <= 10 * few)


def small_objects() -> None:
    tiled, whole = (visdrone_map(f"device=cpu tiles={tiles}") for tiles in ("true", "false"))
    report("mAP on VisDrone, in tiles", f"{tiled:.2f}", f"{whole:.2f} whole", "8.6", tiled >= VISDRONE_TARGET)
    mosaic()
