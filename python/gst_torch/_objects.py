"""The objects of a frame, with their shapes and attributes."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gst_torch._mask import Mask
from gst_torch._orientation import Orientation


class Keypoint(NamedTuple):
    """It may lie outside its object's box, and outside the picture."""

    x: float
    y: float
    confidence: float


@dataclass(frozen=True, slots=True)
class RotatedBox:
    """A box that is turned clockwise about its centre, by `angle` radians."""

    cx: float
    cy: float
    width: float
    height: float
    angle: float

    @property
    def corners(self) -> list[tuple[float, float]]:
        """Clockwise, from the corner that was the top left one before the turn."""
        cosine, sine = math.cos(self.angle), math.sin(self.angle)
        steps = [(across * self.width / 2, down * self.height / 2) for across, down in CORNER_SIGNS]
        return [(self.cx + dx * cosine - dy * sine, self.cy + dx * sine + dy * cosine) for dx, dy in steps]


CORNER_SIGNS = ((-1, -1), (1, -1), (1, 1), (-1, 1))


@dataclass(frozen=True, slots=True)
class Attribute:
    """A second model's answer. It is a class, a text or an embedding, unless the model had to skip the object."""

    label: str | None = None
    class_id: int | None = None
    text: str | None = None
    confidence: float | None = None
    embedding: tuple[float, ...] | None = field(default=None, repr=False)
    skipped: bool = False


@dataclass(frozen=True, slots=True)
class Object:
    """Its box is in pixels of the upright picture, and starts at the top left corner."""

    label: str
    class_id: int | None
    confidence: float
    x: float
    y: float
    width: float
    height: float
    track_id: int | None = None
    predicted: bool = False
    json: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    id: int = field(default=0, compare=False)
    parent: Object | None = field(default=None, repr=False)
    mask: Mask | None = field(default=None, repr=False)
    keypoints: tuple[Keypoint, ...] = field(default=(), repr=False)
    rotated: RotatedBox | None = field(default=None, repr=False)
    attributes: Mapping[str, Attribute] = field(default_factory=dict, hash=False)
    skipped: bool = field(default=False, repr=False)

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        return self.x, self.y, round(self.x + self.width, 2), round(self.y + self.height, 2)


def make_attributes(entry: Mapping[str, Any]) -> dict[str, Attribute]:
    """Of a line, an object or an event."""
    return {name: _make_attribute(answer) for name, answer in entry.get("attributes", {}).items()}


def _make_attribute(answer: Mapping[str, Any]) -> Attribute:
    return Attribute(
        label=answer.get("label"),
        class_id=answer.get("class_id"),
        text=answer.get("text"),
        confidence=answer.get("confidence"),
        embedding=tuple(answer["embedding"]) if "embedding" in answer else None,
        skipped=answer.get("skipped", False),
    )


def make_objects(
    entries: Sequence[Mapping[str, Any]], orientation: Orientation, stored: tuple[int, int]
) -> list[Object]:
    waiting = {entry["id"]: entry for entry in entries}
    made: dict[int, Object] = {}

    # A parent may have a higher id than its child, and may come later in the list.
    def make(number: int) -> Object | None:
        if (entry := waiting.pop(number, None)) is not None:
            made[number] = _make_object(entry, make(entry.get("parent", -1)), orientation, stored)
        return made.get(number)

    for entry in entries:
        make(entry["id"])
    return [made[entry["id"]] for entry in entries]


def _make_object(
    entry: Mapping[str, Any], parent: Object | None, orientation: Orientation, stored: tuple[int, int]
) -> Object:
    points = entry.get("keypoints", ())
    return Object(
        entry["label"],
        entry["class_id"],
        entry["confidence"],
        *orientation.turn_box(entry["x"], entry["y"], entry["width"], entry["height"], stored),
        track_id=entry.get("track_id"),
        predicted=entry.get("predicted", False),
        json=entry,
        id=entry["id"],
        parent=parent,
        mask=Mask(entry["mask"]["counts"], stored, orientation) if "mask" in entry else None,
        keypoints=tuple(Keypoint(*orientation.turn_point(x, y, stored), confidence) for x, y, confidence in points),
        rotated=_make_rotated(entry["rotated"], orientation, stored) if "rotated" in entry else None,
        attributes=make_attributes(entry),
        skipped=entry.get("skipped", False),
    )


def _make_rotated(box: Mapping[str, float], orientation: Orientation, stored: tuple[int, int]) -> RotatedBox:
    centre = orientation.turn_point(box["cx"], box["cy"], stored)
    return RotatedBox(*centre, box["width"], box["height"], orientation.turn_angle(box["angle"]))
