"""What the make_*_cases.py programs share. Each writes a folder for each case, which the tests read."""

import gc
import json
import sys
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from box_matching import THRESHOLD, Box
from case_formats import formats_of
from case_pictures import Pictures

type Detect = Callable[[Pictures], list[list[Box]]]


class UnavailableError(Exception):
    """The installed packages are too old for this case."""


def published(
    corners: Tensor, scores: Tensor, classes: Tensor, picture: np.ndarray, **extras: Tensor | None
) -> list[Box]:
    """A family's results in torchpublish's format: clipped to the picture, without those wholly outside it.

    `extras` may have `keypoints` [N,K,2 or 3], `rotated` [N,5], and the `pixels` of masks [N,H,W], which are packed.
    """
    height, width = picture.shape[:2]
    clipped = corners.clamp(min=0).minimum(torch.tensor([width, height] * 2))
    rows = zip(clipped.tolist(), scores.tolist(), classes.int().tolist(), strict=True)
    return [
        {"class_id": class_id, "confidence": score, "x": left, "y": top, "width": right - left, "height": bottom - top}
        | {key: _listed(key, values[row]) for key, values in extras.items() if values is not None}
        for row, ((left, top, right, bottom), score, class_id) in enumerate(rows)
        if score > THRESHOLD and right > left and bottom > top
    ]


def _listed(key: str, values: Tensor) -> object:
    return np.packbits(values.bool().numpy()).tobytes().hex() if key == "pixels" else values.tolist()


def write_pictures(folder: Path, pictures: Pictures) -> None:
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{index}.png", compress_level=1)


def write_results(folder: Path, pictures: Pictures, detect: Detect) -> None:
    """Records the family's own boxes, and those that faulty preprocessing would give."""
    write_pictures(folder, pictures)
    results = {
        "expected": detect(pictures),
        "decoys": {
            "swapped channels": detect([picture[..., ::-1].copy() for picture in pictures]),
            "another mean": detect([np.maximum(picture, 16) - 16 for picture in pictures]),
        },
    }
    (folder / "results.json").write_text(json.dumps(results))


def wants(folder: Path, suffix: str) -> bool:
    return suffix in formats_of(f"{folder.parent.name}/{folder.name}")


def save_archive(
    folder: Path, model: nn.Module, example: Tensor, extra_files: dict[str, str], any_size: bool = False
) -> None:
    if wants(folder, "pt2"):
        sizes = [dict.fromkeys((2, 3), torch.export.Dim.AUTO)] if any_size else None
        program = torch.export.export(model.eval(), (example,), dynamic_shapes=sizes)
        torch.export.save(program, folder / "model.pt2", extra_files=extra_files)


def save_onnx(
    folder: Path, model: nn.Module, example: object, metadata: dict[str, str], names: list[str] | None = None
) -> None:
    if wants(folder, "onnx"):
        import onnx

        file = folder / "model.onnx"
        torch.onnx.export(model.eval(), (example,), file, output_names=names, opset_version=17, dynamo=False)
        exported = onnx.load(file)
        onnx.helper.set_model_props(exported, metadata)
        onnx.save(exported, file)


def write_cases(makers: dict[str, Callable[[Path], None]]) -> None:
    """Makes the cases under the folder on the command line, or those named after it. Each fails by itself."""
    warnings.simplefilter("ignore")
    # The models are too small to gain from more, and other tests may be running.
    torch.set_num_threads(1)
    gc.set_threshold(20_000)  # Tracing makes many objects, and little garbage.
    for name, make in makers.items():
        folder = Path(sys.argv[1]) / name
        if not formats_of(f"{folder.parent.name}/{name}") or name not in (sys.argv[2:] or makers):
            continue
        folder.mkdir(exist_ok=True)
        torch.manual_seed(0)
        try:
            with torch.no_grad():
                make(folder)
        except UnavailableError as error:
            (folder / "unavailable.txt").write_text(str(error))
        except Exception:
            (folder / "failure.txt").write_text(traceback.format_exc())
