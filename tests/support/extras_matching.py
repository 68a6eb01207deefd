"""Compares the masks, keypoints and rotation in torchpublish's objects with those of a family's own code."""

from typing import Any

import numpy as np

from box_matching import Box, Tolerance, is_same

# A mask's cells are rounded to bytes, which moves its outline across the centres of a few pixels.
WRONG_PIXELS = 0.004
WRONG_PIXELS_OF_ONE = 0.05
# Two pixels of a heatmap may tie for its peak.
MOVED_KEYPOINTS = 0.005


def pixels_of(mask: dict[str, Any]) -> np.ndarray:
    """Decodes COCO's compressed run lengths."""
    runs: list[int] = []
    number = bits = 0
    for code in (ord(letter) - ord("0") for letter in mask["counts"]):
        number, bits = number | (code & 31) << bits, bits + 5
        if not code & 32:
            runs.append(number - ((code & 16) << (bits - 4)) + (runs[-2] if len(runs) > 2 else 0))
            number = bits = 0
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(mask["size"], order="F")


def _compare_masks(theirs: Box, ours: Box, size: tuple[int, int]) -> tuple[int, int, int]:
    """Returns how many pixels differ, are set and were compared. The families cut a mask at its box in several ways."""
    expected = np.unpackbits(np.frombuffer(bytes.fromhex(theirs["pixels"]), np.uint8), count=size[0] * size[1])
    left, top = int(np.ceil(theirs["x"] + 0.1)), int(np.ceil(theirs["y"] + 0.1))
    inside = np.s_[top : int(theirs["y"] + theirs["height"]), left : int(theirs["x"] + theirs["width"])]
    wanted, found = expected.reshape(size[::-1])[inside], pixels_of(ours["mask"])[inside]
    wrong = int((wanted != found).sum())
    assert wrong <= 2 + WRONG_PIXELS_OF_ONE * wanted.size, f"{wrong} of {wanted.size} pixels differ in {ours}"
    return wrong, int(wanted.sum()), wanted.size


def _compare_keypoints(theirs: Box, ours: Box, tolerance: Tolerance) -> list[bool]:
    """Returns whether each one is out of place."""
    wanted, found = np.array(theirs["keypoints"]), np.array(ours["keypoints"])
    np.testing.assert_allclose(found[:, 2], wanted[:, 2] if wanted.shape[1] > 2 else 1, atol=tolerance.confidence)
    return list(abs(found[:, :2] - wanted[:, :2]).max(1) > tolerance.pixels)


def assert_same_extras(
    expected: list[list[Box]], found: list[list[Box]], tolerance: Tolerance, size: tuple[int, int]
) -> None:
    """Compares each pair of objects with the same box. `size` is the pictures' width and height."""
    pixels, moved = [], []
    for wanted, given in zip(expected, found, strict=True):
        for theirs, ours in ((a, b) for a in wanted for b in given if is_same(a, b, tolerance)):
            assert [key in ours for key in ("mask", "keypoints", "rotated")] == [
                key in theirs for key in ("pixels", "keypoints", "rotated")
            ]
            if "pixels" in theirs:
                pixels.append(_compare_masks(theirs, ours, size))
            if "keypoints" in theirs:
                moved += _compare_keypoints(theirs, ours, tolerance)
            if "rotated" in theirs:
                place = [ours["rotated"][key] for key in ("cx", "cy", "width", "height")]
                np.testing.assert_allclose(place, theirs["rotated"][:4], atol=tolerance.pixels)
                np.testing.assert_allclose(ours["rotated"]["angle"], theirs["rotated"][4], atol=tolerance.confidence)
    assert sum(moved) <= MOVED_KEYPOINTS * len(moved), f"{sum(moved)} of {len(moved)} keypoints are out of place"
    if pixels:
        wrong, inside, compared = np.sum(pixels, 0)
        assert 0.1 < inside / compared < 0.9, "The masks are too plain to show a fault"
        assert wrong / compared < WRONG_PIXELS
