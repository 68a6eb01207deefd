"""A frame and its events, made from a line of the command's JSON."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from gst_torch._errors import OptionError
from gst_torch._objects import Attribute, Object, make_attributes, make_objects
from gst_torch._orientation import Orientation

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from gst_torch._records import FrameRecord

NANOSECONDS = 1e9


@dataclass(frozen=True, slots=True)
class Event:
    """A track crossed a line, or entered or left a polygon."""

    type: str
    zone: str
    direction: str
    track_id: int
    label: str
    seconds: float | None
    json: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    attributes: Mapping[str, Attribute] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Zone:
    """A zone's totals so far. A line has no occupancy."""

    count_in: int
    count_out: int
    occupancy: int | None
    json: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Frame:
    """One frame of a video or a camera, or one picture. Its size is that of the upright picture."""

    source: str
    number: int
    seconds: float | None
    width: int
    height: int
    inferred: bool
    objects: list[Object]
    events: list[Event] = field(default_factory=list)
    zones: Mapping[str, Zone] = field(default_factory=dict)
    closing: bool = False
    json: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    _picture: NDArray[np.uint8] | None = field(default=None, repr=False, compare=False)
    _children: Mapping[int, list[Object]] = field(default_factory=dict, repr=False, compare=False)

    def children(self, found: Object) -> list[Object]:
        """The objects that a second model found within one of this frame's objects."""
        return list(self._children.get(found.id, ()))

    @property
    def picture(self) -> NDArray[np.uint8]:
        """The upright picture in RGB, of the shape (height, width, 3). It is yours to keep or change."""
        if self._picture is None:
            raise OptionError("This frame has no picture. Pass pictures=True to detect().")
        return self._picture

    def crop(self, found: Object) -> NDArray[np.uint8]:
        """The part of `picture` that an object covers, as a view of at least one pixel."""
        left, top, right, bottom = map(round, found.box)
        left, top = min(max(left, 0), self.width - 1), min(max(top, 0), self.height - 1)
        return self.picture[top : max(bottom, top + 1), left : max(right, left + 1)]


def make_frame(record: FrameRecord) -> Frame:
    line = record.line
    orientation = Orientation.named(line.get("orientation"))
    stored = line["width"], line["height"]
    width, height = orientation.turn_size(*stored)
    objects = make_objects(line["objects"], orientation, stored)
    children: dict[int, list[Object]] = {}
    for found in objects:
        if found.parent is not None:
            children.setdefault(found.parent.id, []).append(found)
    return Frame(
        source=record.source,
        number=line["frame"],
        seconds=_seconds(line),
        width=width,
        height=height,
        inferred=line["inferred"],
        objects=objects,
        events=[_make_event(event) for event in record.events],
        zones={zone["name"]: _make_zone(zone) for zone in line.get("zones", ())},
        closing=line.get("closing", False),
        json=line,
        attributes=make_attributes(line),
        _children=children,
        _picture=None if record.pixels is None else orientation.turn_picture(record.pixels),
    )


def _seconds(entry: Mapping[str, Any]) -> float | None:
    return None if entry["pts"] is None else entry["pts"] / NANOSECONDS


def _make_event(event: Mapping[str, Any]) -> Event:
    names = event["type"], event["zone"], event["direction"]
    return Event(*names, event["track_id"], event["label"], _seconds(event), event, make_attributes(event))


def _make_zone(zone: Mapping[str, Any]) -> Zone:
    return Zone(zone["in"], zone["out"], zone.get("occupancy"), zone)
