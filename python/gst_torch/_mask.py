"""An object's pixels. They stay in COCO's compressed run lengths until they are asked for."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gst_torch._errors import InstallationError
from gst_torch._orientation import Orientation

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray

# COCO writes a number in groups of five bits, lowest first. Each group is one character, counted from "0".
GROUP_BITS = 5
GROUP = 0x1F
SIGN = 0x10
MORE = 0x20
# The first three runs are written as they are, and each later one as its difference from the last but one.
PLAIN_RUNS = 3


@dataclass(frozen=True, slots=True, repr=False)
class Mask:
    """The pixels of the upright picture that belong to an object."""

    _counts: str
    _stored: tuple[int, int]
    _orientation: Orientation

    def __repr__(self) -> str:
        return f"Mask(area={self.area})"

    @property
    def area(self) -> int:
        """The number of its pixels."""
        return sum(_run_lengths(self._counts)[1::2])

    def strips(self) -> Iterator[tuple[int, int, int, int]]:
        """Its pixels as rectangles that are one pixel wide or high. Each is left, top, right and bottom."""
        column_height = self._stored[1]
        place = 0
        for index, length in enumerate(_run_lengths(self._counts)):
            end = place + length
            while index % 2 == 1 and place < end:
                column, row = divmod(place, column_height)
                pixels = min(end - place, column_height - row)
                x, y, width, height = map(int, self._orientation.turn_box(column, row, 1, pixels, self._stored))
                yield x, y, x + width, y + height
                place += pixels
            place = end

    def to_array(self) -> NDArray[np.bool_]:
        """True for each of its pixels, in the shape (height, width) of the frame. This needs NumPy."""
        if importlib.util.find_spec("numpy") is None:
            raise InstallationError("to_array() needs NumPy. Install it, for example with: pip install numpy")
        import numpy as np

        width, height = self._orientation.turn_size(*self._stored)
        pixels = np.zeros((height, width), np.bool_)
        for left, top, right, bottom in self.strips():
            pixels[top:bottom, left:right] = True
        return pixels

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("A mask holds no array, so it has to make one.")
        return self.to_array() if dtype is None else self.to_array().astype(dtype)


def _run_lengths(counts: str) -> list[int]:
    """The runs go down the columns, and are outside and inside the mask in turn."""
    runs: list[int] = []
    number = bits = 0
    for letter in counts:
        code = ord(letter) - ord("0")
        number |= (code & GROUP) << bits
        bits += GROUP_BITS
        if not code & MORE:
            number -= 1 << bits if code & SIGN else 0
            runs.append(number + (runs[-2] if len(runs) >= PLAIN_RUNS else 0))
            number = bits = 0
    return runs
