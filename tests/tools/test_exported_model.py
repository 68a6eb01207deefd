"""The real DETR, exported and loaded back."""

import json
import os
from pathlib import Path

import pytest

from exporting import NO_PYTORCH, export_here, metadata_of

pytest.importorskip("torch", reason=NO_PYTORCH)

import torch
from torch import Tensor
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

from model_export.description import Description, Preprocessing, Size
from model_export.errors import ExportError
from model_export.picture import preprocess, read_picture
from model_export.verification import verify
from programs import DETR

MEAN, STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]
DESCRIPTION = Description("detr", Size(320, 160), Preprocessing("stretch", MEAN, STD), [])


@pytest.fixture(scope="module")
def images(street_clip: Path) -> Tensor:
    pixels = read_picture(street_clip)
    views = (pixels, pixels.flip(1), pixels[..., 200:])
    return torch.cat([preprocess(view, DESCRIPTION.size, DESCRIPTION.preprocessing) for view in views])


@pytest.fixture
def custom_detr(tmp_path: Path) -> Path:
    """An untrained DETR that differs from the published one in backbone, position embedding and classes."""
    backbone = ResNetConfig(depths=[1] * 4, hidden_sizes=[16] * 4, out_features=["stage4"])
    layers = {"encoder_layers": 1, "decoder_layers": 1}
    config = DetrConfig(backbone_config=backbone, position_embedding_type="learned", num_labels=3, **layers)
    DetrForObjectDetection(config).save_pretrained(tmp_path / "custom")
    return tmp_path / "custom"


def export_folder(folder: Path, size: Size) -> Path:
    return export_here(folder, folder / "model.torchscript", size)


def test_file_describes_itself(small_detr: Path) -> None:
    description = metadata_of(small_detr)
    assert (description.pop("pytorch"), description.pop("task")) == (torch.__version__, "detect")
    labels = description.pop("labels")
    assert (len(labels), labels[:3], labels[90]) == (91, ["N/A", "person", "bicycle"], "toothbrush")
    model_input = {"width": 320, "height": 160, "resize": "stretch", "channels": "rgb", "pad": 114}
    model_input["interpolation"] = "bilinear-antialiased"
    assert description == {"version": 1, "layout": "detr", "input": model_input | {"mean": MEAN, "std": STD}}


@torch.no_grad()
def test_frozen_file_matches_the_original_at_a_new_batch_size(small_detr: Path, images: Tensor) -> None:
    expected = DetrForObjectDetection.from_pretrained(DETR).eval()(pixel_values=images)
    frozen = torch.jit.freeze(torch.jit.load(small_detr))
    logits, boxes = frozen(images.contiguous(memory_format=torch.channels_last))
    torch.testing.assert_close(logits, expected.logits, atol=1e-2, rtol=0)
    torch.testing.assert_close(boxes, expected.pred_boxes, atol=1e-3, rtol=0)


def test_trace_has_nothing_to_stop_graph_capture_or_a_change_of_device(small_detr: Path) -> None:
    graph = torch.jit.load(small_detr).inlined_graph
    constants = {str(node.output().type()) for node in graph.findAllNodes("prim::Constant")}
    assert constants.isdisjoint({"Device", "Tensor"})
    operators = {node.kind().partition("::")[2] for node in graph.nodes()}
    assert "scaled_dot_product_attention" in operators
    assert operators.isdisjoint({"If", "item", "to", "ones", "arange", "cumsum", "sin", "batch_norm", "rsqrt"})


@torch.no_grad()
def test_verification_notices_a_wrong_second_slot(small_detr: Path, images: Tensor) -> None:
    module = torch.jit.load(small_detr)
    logits, boxes = module(images[:1])
    with pytest.raises(ExportError, match="at batch 2"):
        verify(DESCRIPTION, (logits.repeat(2, 1, 1), boxes.repeat(2, 1, 1)), module(images[:2]), batch=2)


@pytest.mark.parametrize(
    ("resize", "rows"), [("stretch", range(64)), ("letterbox", range(16, 48)), ("letterbox-top-left", range(32))]
)
def test_picture_is_placed_as_described(resize: str, rows: range) -> None:
    fitted = preprocess(torch.full((3, 10, 20), 214.0), Size(64, 64), Preprocessing(resize, [114] * 3, STD))
    assert fitted[0, 0, :, 0].nonzero().flatten().tolist() == list(rows)


def test_unreadable_picture_is_explained(tmp_path: Path) -> None:
    (tmp_path / "notes.txt").write_text("not a picture")
    for name in ("notes.txt", "absent.png"):
        with pytest.raises(ExportError, match="Give --picture"):
            read_picture(tmp_path / name)


def test_folder_with_another_backbone_exports(custom_detr: Path) -> None:
    logits, boxes = torch.jit.load(export_folder(custom_detr, Size(99, 65)))(torch.zeros(5, 3, 65, 99))
    assert (logits.shape, boxes.shape) == ((5, 100, 4), (5, 100, 4))


def test_size_beyond_learned_positions_is_explained(custom_detr: Path) -> None:
    with pytest.raises(ExportError, match="smaller --size"):
        export_folder(custom_detr, Size(2048, 64))


def test_truncated_weights_are_explained(custom_detr: Path) -> None:
    os.truncate(custom_detr / "model.safetensors", 1000)
    with pytest.raises(ExportError, match="Cannot load the model"):
        export_folder(custom_detr, Size(64, 64))


def test_missing_weights_are_not_filled_with_noise(custom_detr: Path) -> None:
    config = custom_detr / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"encoder_layers": 2}))
    with pytest.raises(ExportError, match="lacks weights"):
        export_folder(custom_detr, Size(64, 64))
