"""An archive from torch.export.save, whose graph is compiled as it is."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.passes import move_to_device_pass
from torch.utils._pytree import tree_leaves

from model_export.containers import ArchiveFile
from model_export.description import DEFAULT_PREPROCESSING, Description, Size
from model_export.detector import MAX_BATCH, Detector
from model_export.errors import ExportError, explained
from model_export.labels import names_in_order, read_labels
from model_export.request import Request

# An end2end row holds a class id, which does not show how many classes there are.
LAYOUT_WITHOUT_CLASS_COUNT = "end2end"


def load(request: Request) -> Detector:
    # A failure would be logged with its traceback before it is raised.
    logging.getLogger("torch.export").setLevel(logging.ERROR)
    remedy = f"Save it again with torch.export.save in PyTorch {torch.__version__}."
    with explained(f"Cannot load {request.source}", remedy), Path(request.source).open("rb") as file:
        program = move_to_device_pass(torch.export.load(file), "cpu")
    images, *others = _values(program, program.graph_signature.user_inputs) or [None]
    if others or not _is_image_batch(images):
        raise ExportError(
            f"{request.source} does not take one fp32 tensor [B,3,H,W] or [B,1,H,W] of a fixed height and width."
            " Export it again with such an input; --precision makes it fp16."
        )
    size = Size(images.size(3), images.size(2))
    if request.size not in (None, size):
        raise ExportError(f"{request.source} is fixed at {size}. Drop --size, or export the model again.")

    def original(batch: Tensor) -> list[Tensor]:
        return [each for each in tree_leaves(program.module()(batch)) if isinstance(each, Tensor)]

    description = Description.from_json(ArchiveFile(Path(request.source)).description)
    if description is None or request.layout not in (None, description.layout):
        description = _description_from_shapes(request, program, size, grey=images.size(1) == 1)
    elif description.needs_decoder or description.layout not in (*DEFAULT_PREPROCESSING, "owlvit", ""):
        raise ExportError(f"{request.source} has outputs that a package cannot have. Run the archive as it is.")
    return Detector(description, original, lambda _: program, _batches(program, images.size(0)))


def _description_from_shapes(request: Request, program: ExportedProgram, size: Size, grey: bool) -> Description:
    outputs = [each for each in _values(program, program.graph_signature.user_outputs) if isinstance(each, Tensor)]
    shapes = [tuple(output.shape[1:]) for output in outputs]
    if not all(isinstance(side, int) for shape in shapes for side in shape):
        raise ExportError(f"The outputs of {request.source} vary in size. Export it again without its NMS.")
    layout, classes = _choose_layout(request, shapes, size)
    preprocessing = DEFAULT_PREPROCESSING[layout]
    if grey:
        mean, std = ([sum(values) / 3] * 3 for values in (preprocessing.mean, preprocessing.std))
        preprocessing = replace(preprocessing, channels="grey", mean=mean, std=std)
    if layout == LAYOUT_WITHOUT_CLASS_COUNT and request.labels:
        classes = len(read_labels(request.labels))
    return Description(layout, size, preprocessing, names_in_order([], classes))


def _values(program: ExportedProgram, names: Iterable[object]) -> list[Any]:
    by_name = {node.name: node.meta.get("val") for node in program.graph.nodes}
    return [by_name.get(str(name)) for name in names]


def _is_image_batch(value: object) -> bool:
    if not isinstance(value, Tensor) or value.dim() != 4 or value.dtype != torch.float32:
        return False
    return all(isinstance(side, int) for side in value.shape[1:]) and value.size(1) in (1, 3)


def _batches(program: ExportedProgram, batch: int | torch.SymInt) -> range:
    if isinstance(batch, int):
        return range(batch, batch + 1)
    limits = program.range_constraints[batch.node.expr]
    # torch.export reports 2 as the minimum of every dynamic size.
    minimum = int(limits.lower) if limits.lower > 2 else 1
    return range(minimum, int(min(limits.upper, max(MAX_BATCH, minimum))) + 1)


def _choose_layout(request: Request, shapes: list[tuple[int, ...]], size: Size) -> tuple[str, int]:
    fitting = _class_counts(shapes, size)
    listed = " ".join(f"[B,{','.join(map(str, shape))}]" for shape in shapes)
    if not fitting:
        raise ExportError(
            f"The outputs {listed} are not those of a detector that torchdetect knows. Give a detector."
            " If it is a classifier, describe it first, without --compile."
        )
    layout = request.layout or (next(iter(fitting)) if len(fitting) == 1 else None)
    if layout is None or layout not in fitting:
        raise ExportError(f"The outputs are {listed}. Say what they hold, with --layout {' or '.join(fitting)}.")
    return layout, fitting[layout]


def _covers_grids(count: int, size: Size) -> bool:
    """Returns whether `count` fits the cells of one or more feature maps, and so is not a class count."""
    grids = [(size.width // stride) * (size.height // stride) for stride in (8, 16, 32)]
    return count in grids or count >= sum(grids)


def _class_counts(shapes: list[tuple[int, ...]], size: Size) -> dict[str, int]:
    """The layouts that fit these shapes, with the number of classes that each implies."""
    match shapes:
        case [(queries, first), (boxes, second), *_] if queries == boxes and 4 in (first, second):
            counts = {"detr": first - 1, "rtdetr": first} if second == 4 else {}
            counts |= {"rfdetr": second} if first == 4 else {}
        case [(rows, columns), *_]:
            counts = {"yolov5": columns - 5, "yolox": columns - 5, "rtdetr-ultralytics": columns - 4}
            if columns > rows:
                counts = {"yolov8": rows - 4} | ({} if _covers_grids(columns, size) else counts)
            elif columns == 6:
                return counts | {LAYOUT_WITHOUT_CLASS_COUNT: 0}
        case _:
            counts = {}
    return {layout: count for layout, count in counts.items() if count > 0}
