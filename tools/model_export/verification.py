"""Checks a saved file's outputs against those of the model that it came from."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import torch

from model_export.description import Description
from model_export.errors import ExportError
from model_export.rows import Rows, read_rows
from model_export.untyped import Tensors


@dataclass(frozen=True)
class Criteria:
    """The `max_rows` best rows that score above `min_score` must agree, and the best one in any case.

    The tolerance is in probability and in fractions of the picture.
    """

    tolerance: float
    max_rows: int
    min_score: float
    remedy: str


# Folding the batch norms costs about a hundredth of this tolerance.
FP32 = Criteria(2e-3, 100, 0, "Export through ./run, which has the versions of PyTorch and the rest known to work.")
# In fp16, rows without an object are noisy, and a model's own top-k may select different ones.
FP16 = Criteria(5e-2, 20, 0.5, "This model needs more than fp16: give --precision fp32.")

# These models rank their candidates, and go on with only the best.
RANKING_LAYOUTS = ("rtdetr", "rtdetr-ultralytics", "rfdetr", "end2end", "torchvision")
SPARE_VIEWS = 3


class MismatchError(ExportError):
    """The file's outputs are numbers, but not those of the original."""


def verify_despite_ties(description: Description, verify_view: Callable[[int], float]) -> float:
    """`verify_view` calls verify() on the view with that number. View 0 is the picture, and the others are shifted.

    If two candidates all but tie for the last place, rounding decides which one a model keeps. Attention then spreads
    that choice to every row, so no tolerance can tell it from a fault. But a tie belongs to the exact pixels, and a
    fault also shows when they shift.
    """
    try:
        return verify_view(0)
    except MismatchError:
        if description.layout not in RANKING_LAYOUTS:
            raise
        differences = []
        for view in range(1, 1 + SPARE_VIEWS):
            with contextlib.suppress(MismatchError):
                differences.append(verify_view(view))
        if 2 * len(differences) <= SPARE_VIEWS:
            raise
        return max(differences)


def check_original(description: Description, expected: Tensors) -> None:
    if not read_rows(description, expected, 0).values.isfinite().all():
        raise ExportError("The original model gives NaN or infinity, so its weights are broken. Use other weights.")


def verify(description: Description, outputs: Tensors, expected: Tensors, batch: int, in_fp16: bool = False) -> float:
    """Compares the first `batch` images, and returns the largest difference."""
    criteria = FP16 if in_fp16 else FP32
    largest = 0.0
    for image in range(batch):
        found, wanted = read_rows(description, outputs, image), read_rows(description, expected, image)
        if not found.values.isfinite().all():
            raise ExportError(f"The exported model gives NaN or infinity, so it was not kept. {criteria.remedy}")
        largest = max(largest, _distance(wanted, found, criteria), _distance(found, wanted, criteria))
    if largest > criteria.tolerance:
        raise MismatchError(
            f"The exported model differs from the original by {largest:.2g} at batch {batch}, so it was not kept."
            f" {criteria.remedy}"
        )
    return largest


def _distance(rows: Rows, others: Rows, criteria: Criteria) -> float:
    """Returns the largest distance from a top row to its nearest in `others`, since ties may be sorted differently."""
    best = rows.scores.argsort(descending=True)[: criteria.max_rows]
    minimum = min(criteria.min_score, float(rows.scores.max())) if len(best) else 0
    best = best[(rows.scores[best] >= minimum) & (rows.scores[best] > 0)]
    if len(best) == 0:
        return 0
    if len(others.values) == 0 or rows.values.size(1) != others.values.size(1):
        return torch.inf
    distances, nearest = torch.cdist(rows.values[best], others.values, p=torch.inf).min(1)
    if rows.peaks is None:
        return float(distances.max())
    if others.peaks is None:
        return torch.inf
    peak_distances = (rows.peaks[best] - others.peaks[nearest]).abs().amax(2).nan_to_num(torch.inf)
    return max(float(distances.max()), float(peak_distances.median()))
