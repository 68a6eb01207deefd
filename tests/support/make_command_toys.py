"""Writes toy models of every task for the command's tests: make_command_toys.py FOLDER.

Each detector finds the red pixels of a 128x128 picture as one object, whose box fits them tightly.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

SIDE = 128
ANGLE = 0.3
ALPHABET = "=07"


def pixels_of(picture: Tensor, channel: int) -> Tensor:
    return (4 * (2 * picture[:, channel] - picture.sum(1)) - 1).clamp(0, 1)


def extent(present: Tensor) -> tuple[Tensor, Tensor]:
    """The middle and the length of what is present along one axis."""
    at = torch.arange(SIDE) + 1.0
    end, start = (present.round() * at).amax(1), SIDE - (present.round() * at.flip(0)).amax(1)
    return (start + end) / 2, end - start


def head(picture: Tensor, more: Callable[[Tensor, Tensor, Tensor, Tensor], list[Tensor]]) -> Tensor:
    """Ultralytics' raw form. Of its anchors, all but the first are empty."""
    red = pixels_of(picture, 0)
    (cx, width), (cy, height) = extent(red.amax(1)), extent(red.amax(2))
    rows = torch.stack([cx, cy, width, height, 0.9 * red.amax((1, 2)), *more(cx, cy, width, height)], 1)
    return torch.nn.functional.pad(rows[..., None], (0, 63))


def segment(picture: Tensor) -> tuple[Tensor, Tensor]:
    return head(picture, lambda cx, *_: [torch.ones_like(cx)]), 8 * pixels_of(picture, 0)[:, None] - 4


def pose(picture: Tensor) -> Tensor:
    """Keypoint n lies n/16 of the way along the box's diagonal. The last one is doubtful."""

    def keypoints(cx: Tensor, cy: Tensor, width: Tensor, height: Tensor) -> list[Tensor]:
        return [
            value
            for n in range(17)
            for value in (cx + width * (n / 16 - 0.5), cy + height * (n / 16 - 0.5), 0 * cx + (0.9 if n < 16 else 0.2))
        ]

    return head(picture, keypoints)


def obb(picture: Tensor) -> Tensor:
    return head(picture, lambda cx, *_: [0 * cx + ANGLE])


def helmet(picture: Tensor) -> Tensor:
    """Whether there is any blue."""
    blue = pixels_of(picture, 2).amax((1, 2))
    return torch.stack([3 - 6 * blue, 6 * blue - 3], 1).softmax(1)


def reader(picture: Tensor) -> Tensor:
    """It reads 007 where there is any blue, and else =7."""
    blue = helmet(picture)[:, 1, None, None]
    texts = torch.nn.functional.one_hot(torch.tensor([[2, 0, 2, 3, 0, 0, 0, 0], [1, 3, 0, 0, 0, 0, 0, 0]]), 4).float()
    return (9 * (blue * texts[0] + (1 - blue) * texts[1])).softmax(2)


def looks(picture: Tensor) -> Tensor:
    return picture.mean((2, 3)) - 0.5


def main(folder: Path) -> None:
    def ultralytics(task: str, **more: object) -> dict[str, str]:
        return {"config.txt": json.dumps({"task": task, "imgsz": [SIDE, SIDE], "names": {"0": "person"}, **more})}

    def ours(task: str, **more: object) -> dict[str, str]:
        size = {"width": SIDE, "height": SIDE, "resize": "stretch", "channels": "rgb", "pad": 0}
        values = {"mean": [0, 0, 0], "std": [255, 255, 255]}
        return {"gst-torch.json": json.dumps({"version": 1, "task": task, "input": size | values, **more})}

    toys: list[tuple[Callable[[Tensor], object], dict[str, str]]] = [
        (segment, ultralytics("segment")),
        (pose, ultralytics("pose", kpt_shape=[17, 3])),
        (obb, ultralytics("obb")),
        (helmet, ours("classify", labels=["no", "yes"])),
        (reader, ours("text")),
        (looks, ours("embed")),
    ]
    folder.mkdir()
    for function, notes in toys:
        module = torch.nn.Module()
        module.forward = function
        traced = torch.jit.trace(module.eval(), torch.rand(1, 3, SIDE, SIDE), check_trace=False)
        torch.jit.save(traced, folder / f"{function.__name__}.torchscript", notes)
    (folder / "alphabet.txt").write_text("".join(f"{symbol}\n" for symbol in ALPHABET))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
