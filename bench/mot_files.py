"""Boxes in MOTChallenge's text format."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    frame: int  # from 1
    track: int
    x: float
    y: float
    width: float
    height: float
    confidence: float  # in ground truth, 0 for a box that is not scored


def read_rows(file: Path) -> list[Row]:
    lines = (line.split(",") for line in file.read_text().split())
    return [Row(int(fields[0]), int(fields[1]), *map(float, fields[2:7])) for fields in lines]


def write_rows(file: Path, rows: Iterable[Row]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(",".join(map(str, (*row, -1, -1, -1))) + "\n" for row in rows))


def by_frame(rows: Iterable[Row], frames: int) -> list[list[Row]]:
    grouped: list[list[Row]] = [[] for _ in range(frames)]
    for row in rows:
        grouped[row.frame - 1].append(row)
    return grouped
