"""One scene, stored in each of EXIF's orientations. Its red pixels have two parts, and the larger one has a hole."""

from pathlib import Path

import numpy as np
from PIL import Image

SIZE = (128, 96)
RED_BOX = (4, 20, 90, 70)  # Left, top, right and bottom.
RED_PIXELS = np.zeros(SIZE[::-1], bool)
RED_PIXELS[20:70, 4:60] = RED_PIXELS[20:40, 70:90] = True
RED_PIXELS[30:45, 15:35] = False

UNDO_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def save_in_every_orientation(folder: Path) -> None:
    """As 1.png to 8.png."""
    folder.mkdir(parents=True, exist_ok=True)
    upright = Image.fromarray(np.where(RED_PIXELS[..., None], (255, 0, 0), 128).astype(np.uint8))
    upright.save(folder / "1.png")
    for orientation, undo in UNDO_ORIENTATION.items():
        exif = Image.Exif()
        exif[0x112] = orientation
        upright.transpose(undo).save(folder / f"{orientation}.png", exif=exif)
