"""The exporter's check, on a model that keeps its best queries as RT-DETR and D-FINE do."""

from dataclasses import replace
from pathlib import Path

import pytest

from exporting import NO_PYTORCH, PICTURE

pytest.importorskip("torch", reason=NO_PYTORCH)

import torch
from torch import nn

from model_export import verification
from model_export.conversion import convert
from model_export.description import DEFAULT_PREPROCESSING, Description, Size
from model_export.detector import Detector
from model_export.errors import ExportError
from model_export.picture import preprocess, read_picture
from model_export.request import Request

DESCRIPTION = Description("rtdetr", Size(64, 64), DEFAULT_PREPROCESSING["rtdetr"], ["a", "b"])
PIXELS = read_picture(PICTURE)
QUERIES = 20


class BestQueries(nn.Module):
    """On the test's picture, the first query that it drops is a millionth behind the last one that it keeps."""

    def __init__(self, rounding=0.0, alter=lambda queries: queries):
        super().__init__()
        self.alter = alter
        self.weights = torch.randn(48, 6, generator=torch.Generator().manual_seed(0))
        scores = self.candidates(preprocess(PIXELS, DESCRIPTION.size, DESCRIPTION.preprocessing))[0, :, 0]
        last, dropped = scores.argsort(descending=True)[QUERIES - 1 : QUERIES + 1]
        self.bias = torch.zeros_like(scores)
        self.bias[dropped] = scores[last] - scores[dropped] - 1e-6 + rounding

    def candidates(self, images):
        return (nn.functional.unfold(images - 0.5, 4, stride=4).transpose(1, 2) @ self.weights) / 2

    def forward(self, images):
        candidates = self.candidates(images)
        best = (candidates[..., 0] + self.bias).topk(QUERIES).indices
        queries = self.alter(candidates.gather(1, best[..., None].expand(-1, -1, 6)))
        queries = queries + nn.functional.scaled_dot_product_attention(queries, queries, queries)
        return queries[..., :2] / 4, queries[..., 2:].sigmoid()


def export(folder: Path, saved: nn.Module) -> float:
    file = folder / "model.torchscript"
    detector = Detector(DESCRIPTION, BestQueries(), lambda _: saved)
    return convert(lambda: detector, Request("model", file, PICTURE), PIXELS, file)[1]


def test_rounding_may_decide_a_tie(tmp_path, monkeypatch):
    assert export(tmp_path, BestQueries(rounding=2e-6)) < 1e-5
    monkeypatch.setattr(verification, "SPARE_VIEWS", 0)
    with pytest.raises(ExportError, match="differs from the original"):
        export(tmp_path, BestQueries(rounding=2e-6))


FAULTS = {
    "all values are a little off": lambda queries: queries + 0.01,
    "the last query is lost": lambda queries: torch.cat([queries[:, :-1], queries[:, -2:-1]], 1),
    "one slot fills the batch": lambda queries: queries[:1].expand_as(queries),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_tie_hides_no_fault(tmp_path, fault):
    with pytest.raises(ExportError, match="differs from the original"):
        export(tmp_path, BestQueries(rounding=2e-6, alter=FAULTS[fault]))


# By name: the layout, the task and the shapes of the outputs.
EXTRAS = {
    "prototypes": ("yolov8", "segment", [(1, 6 + 3, 30), (1, 3, 8, 8)]),
    "keypoints": ("yolov8", "pose", [(1, 6 + 6, 30)]),
    "angle": ("end2end", "obb", [(1, 30, 7)]),
    "masks": ("end2end", "segment", [(1, 30, 6), (1, 30, 1, 28, 28)]),
    "peaks": ("end2end", "pose", [(1, 30, 6), (1, 30, 17, 3)]),
}


@pytest.mark.parametrize("name", EXTRAS)
def test_a_fault_in_the_extras_is_found(name):
    layout, task, shapes = EXTRAS[name]
    description = replace(DESCRIPTION, layout=layout, task=task, kpt_shape=[2, 3] if name == "keypoints" else None)
    torch.manual_seed(0)
    expected = [torch.rand(shape) for shape in shapes]
    found = [each.clone() for each in expected]
    assert verification.verify(description, found, expected, 1) == 0
    found[-1].select(1 if layout == "yolov8" else -1, -1).add_(0.1)
    if name == "masks":
        found[-1] = found[-1].flip(4)
    with pytest.raises(ExportError, match="differs from the original"):
        verification.verify(description, found, expected, 1)
