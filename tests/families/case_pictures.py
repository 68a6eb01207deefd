"""Pictures that every resampler turns into the same model input, as RGB arrays."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from reference import PHOTOGRAPHS

type Pictures = list[np.ndarray]

# A full batch of four, and a partial one.
COUNT = 7


def photographs(width: int, height: int, folder: Path = PHOTOGRAPHS) -> Pictures:
    """For a model that takes this size, or pads to its own."""
    files = sorted(folder.glob("*.jpg"))[:COUNT]
    return [np.array(ImageOps.fit(Image.open(file).convert("RGB"), (width, height))) for file in files]


def to_be_stretched(width: int, height: int) -> Pictures:
    """Half as high as this input, so that a letterbox in place of a stretch shows.

    Doubling weighs neighbours by quarters, so multiples of four leave nothing to round.
    """
    return [picture // 4 * 4 for picture in photographs(width, height // 2)]


def with_whole_luma(width: int, height: int) -> Pictures:
    """Colourful, yet with a BT.601 luma that needs no rounding."""
    tint_without_luma = np.array([15, -9, 7])
    signed = [picture.astype(int) for picture in photographs(width, height)]
    tinted = [64 + p[..., 1:2] // 2 + ((p[..., :1] - p[..., 2:]) // 8).clip(-4, 4) * tint_without_luma for p in signed]
    return [picture.astype(np.uint8) for picture in tinted]
