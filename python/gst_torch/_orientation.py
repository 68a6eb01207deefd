"""Turns a frame and its objects upright. The command gives both as they are stored."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

# The names of GStreamer's image-orientation tag. An index's three bits are the fields of Orientation.
NAMES = (
    "rotate-0",
    "flip-rotate-0",
    "flip-rotate-180",
    "rotate-180",
    "flip-rotate-270",
    "rotate-270",
    "rotate-90",
    "flip-rotate-90",
)


@dataclass(frozen=True, slots=True)
class Orientation:
    """The flips come first, then the transposition."""

    mirror_x: bool
    mirror_y: bool
    transpose: bool

    @staticmethod
    def named(name: str | None) -> Orientation:
        bits = 0 if name is None else NAMES.index(name)
        return Orientation(bool(bits & 1), bool(bits & 2), bool(bits & 4))

    def turn_size(self, width: int, height: int) -> tuple[int, int]:
        return (height, width) if self.transpose else (width, height)

    def turn_box(
        self, x: float, y: float, width: float, height: float, stored: tuple[int, int]
    ) -> tuple[float, float, float, float]:
        # Two rounded figures can add up to a little more than the side.
        if self.mirror_x:
            x = max(0.0, round(stored[0] - x - width, 2))
        if self.mirror_y:
            y = max(0.0, round(stored[1] - y - height, 2))
        return (y, x, height, width) if self.transpose else (x, y, width, height)

    def turn_point(self, x: float, y: float, stored: tuple[int, int]) -> tuple[float, float]:
        if self.mirror_x:
            x = round(stored[0] - x, 2)
        if self.mirror_y:
            y = round(stored[1] - y, 2)
        return (y, x) if self.transpose else (x, y)

    def turn_angle(self, angle: float) -> float:
        """A box looks the same after half a turn, so an angle that changes is brought between -pi/2 and pi/2."""
        if self.mirror_x != self.mirror_y:
            angle = math.remainder(-angle, math.pi)
        return math.remainder(math.pi / 2 - angle, math.pi) if self.transpose else angle

    def turn_picture(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        turned = picture[:: -1 if self.mirror_y else 1, :: -1 if self.mirror_x else 1]
        if self.transpose:
            turned = turned.swapaxes(0, 1)
        # OpenCV and torch.from_numpy() refuse a flipped view.
        return turned.copy() if self.mirror_x or self.mirror_y or self.transpose else picture
