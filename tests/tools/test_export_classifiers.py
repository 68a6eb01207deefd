"""Small, seeded classifiers and embedding models, through the exporter and torchclassify, against their own Python."""

import argparse
import json
from pathlib import Path

import pytest

from exporting import EXPORTER, NO_PYTORCH, PICTURE, exhaustive, export_here, metadata_of
from programs import run_program
from reference import json_lines, launch, reference_python

pytest.importorskip("torch", reason=NO_PYTORCH)

import timm
import torch
import torchvision
import transformers
from PIL import Image
from torch import nn
from torchvision import transforms

from model_export.description import Size
from model_export.errors import ExportError
from model_export.measuring import measure_input
from model_export.request import Request

NAMES = ["cat", "dog", "émeu"]
TINY = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "patch_size": 16}
TINY |= {"image_size": 64, "initializer_range": 0.3}
ULTRALYTICS_CASE = """
import json, sys, torch, ultralytics.data.augment
sys.path[:0] = sys.argv[3:]
from pathlib import Path
from seeded_models import ultralytics_checkpoint
ultralytics_checkpoint("yolov8n-cls.yaml", Path(sys.argv[1]))
checkpoint = torch.load(sys.argv[1], weights_only=False)
checkpoint["train_args"]["task"] = "classify"
checkpoint["ema"].transforms = ultralytics.data.augment.classify_transforms(160)
torch.save(checkpoint, sys.argv[1])
found = ultralytics.YOLO(sys.argv[1]).predict(sys.argv[2], verbose=False)[0]
print(json.dumps(found.probs.data.tolist()))
"""


@pytest.fixture
def picture(tmp_path: Path) -> Path:
    Image.open(PICTURE).crop((100, 20, 372, 200)).save(tmp_path / "picture.png")
    return tmp_path / "picture.png"


def attributes(model: Path, picture: Path, device: str = "cpu") -> dict:
    results = picture.with_suffix(".jsonl")
    results.unlink(missing_ok=True)
    launch(
        f'filesrc location="{picture}" ! pngdec ! torchclassify model="{model}" device={device} precision=fp32 '
        f'! torchpublish embeddings=true location="{results}" ! fakesink'
    )
    return json_lines(results.read_text())[0]["attributes"]


def assert_same_class(found: dict, probabilities: torch.Tensor, names: list[str]) -> None:
    assert 1.05 / len(names) < probabilities.max() < 0.99, "the scores must be able to show a fault"
    assert found["class"]["label"] == names[probabilities.argmax()]
    assert found["class"]["confidence"] == pytest.approx(probabilities.max().item(), abs=2e-3)


def of_processor(name: str, **settings):
    processor = getattr(transformers, f"{name}ImageProcessor")(**settings)
    return lambda picture: processor(picture, return_tensors="pt")["pixel_values"][0]


def measured(transform, **options):
    return measure_input(transform, Request("model", Path("unwritten.pt2"), PICTURE, **options))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: timm.data.create_transform(64, crop_pct=0.95, interpolation="bicubic"), ("crop", 67, "bicubic")),
        (lambda: timm.data.create_transform(64, crop_mode="squash"), ("stretch", 73, "bilinear-antialiased")),
        (lambda: timm.data.create_transform((3, 96, 48), crop_pct=0.9), ("crop", 106, "bilinear-antialiased")),
        (lambda: of_processor("ConvNext", size={"shortest_edge": 64}), ("crop-floor", 73, "bicubic")),
        (lambda: of_processor("ViT", size={"width": 48, "height": 64}), ("stretch", 64, "bilinear-antialiased")),
        (
            lambda: transforms.Compose([transforms.ToTensor(), transforms.Resize((64, 64), antialias=False)]),
            ("stretch", 64, "bilinear"),
        ),
    ],
)
def test_each_librarys_resize_is_recognised(make, expected: tuple, capsys) -> None:
    size, how = measured(make())
    assert (how.resize, round(max(size.width, size.height) / how.crop_share), how.interpolation) == expected
    assert capsys.readouterr().err == ""


def test_colours_and_padding_are_recognised() -> None:
    _, how = measured(of_processor("MobileViT", size={"shortest_edge": 72}, crop_size=64))
    assert (how.channels, how.mean, how.std) == ("bgr", [0, 0, 0], [255, 255, 255])
    _, how = measured(timm.data.create_transform(64, crop_pct=1, crop_mode="border", mean=(0.2,) * 3, std=(0.4,) * 3))
    assert (how.resize, how.pad, how.mean, how.std) == ("letterbox", 51, [51] * 3, [102] * 3)


def test_a_resize_that_we_lack_is_reported(capsys) -> None:
    measured(timm.data.create_transform(64, interpolation="nearest"))
    assert "a filter that gst-torch lacks" in capsys.readouterr().err
    mirrored = transforms.Compose([transforms.RandomHorizontalFlip(1), timm.data.create_transform(64)])
    with pytest.raises(ExportError, match="Choose the nearest with --resize"):
        measured(mirrored)


def seeded_timm(**options) -> nn.Module:
    torch.manual_seed(0)
    model = timm.create_model("test_resnet", num_classes=3, zero_init_last=False, **options)
    model.train()(torch.randn(4, 3, 64, 64))
    nn.init.normal_(model.get_classifier().weight, std=0.3)
    return model.eval()


def test_timm_folder(tmp_path: Path, picture: Path, keep, device: str) -> None:
    model = seeded_timm(pretrained_cfg_overlay={"input_size": (3, 64, 64)})
    timm.models._hub.save_for_hf(model, tmp_path / "model", {"label_names": NAMES}, safe_serialization=True)
    file = keep("model.pt2", lambda output: export_here(tmp_path / "model", output, None, untrusted=True))
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    expected = model(transform(Image.open(picture))[None])[0].softmax(0)
    assert_same_class(attributes(file, picture, device), expected, NAMES)


def test_timm_checkpoint_as_an_embedding_model(tmp_path: Path, picture: Path, keep) -> None:
    model = seeded_timm()
    trained_with = argparse.Namespace(img_size=48, mean=[0.4], std=[0.3], crop_pct=1.0, interpolation="bilinear")
    torch.save({"state_dict": model.state_dict(), "args": trained_with}, tmp_path / "best.pth.tar")
    options = {"weights": tmp_path / "best.pth.tar", "task": "embed"}
    file = keep("model.torchscript", lambda output: export_here("timm:test_resnet", output, None, **options))
    transform = timm.data.create_transform(48, mean=(0.4,) * 3, std=(0.3,) * 3, crop_pct=1.0)
    expected = model.forward_head(model.forward_features(transform(Image.open(picture))[None]), pre_logits=True)[0]
    assert_same_embedding(attributes(file, picture), expected)


def assert_same_embedding(found: dict, expected: torch.Tensor) -> None:
    values = torch.tensor(found["embedding"]["embedding"])
    torch.testing.assert_close(values / values.norm(), expected / expected.norm(), atol=2e-3, rtol=0)


def saved_with_processor(folder: Path, model_type, config, processor, picture: Path):
    torch.manual_seed(0)
    model = model_type(config).eval()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return model(**processor(Image.open(picture), return_tensors="pt"))


def test_multi_label_transformer(tmp_path: Path, picture: Path, keep) -> None:
    config = transformers.ViTConfig(**TINY, id2label=dict(enumerate(NAMES)), problem_type="multi_label_classification")
    parts = (transformers.ViTForImageClassification, config, transformers.ViTImageProcessor(size=64))
    expected = saved_with_processor(tmp_path / "model", *parts, picture).logits[0].sigmoid()
    found = attributes(keep("model.pt2", lambda output: export_here(tmp_path / "model", output, None)), picture)
    for name, probability in zip(NAMES, expected.tolist(), strict=True):
        answer = found[f"class.{name}"]
        assert answer["class_id"] == (probability > 0.5)
        assert answer["confidence"] == pytest.approx(max(probability, 1 - probability), abs=2e-3)


def test_dinov2_gives_embeddings(tmp_path: Path, picture: Path, keep) -> None:
    processor = transformers.BitImageProcessor(size={"shortest_edge": 55}, crop_size=48)
    parts = (transformers.Dinov2Model, transformers.Dinov2Config(**TINY), processor)
    expected = saved_with_processor(tmp_path / "model", *parts, picture).pooler_output[0]
    file = keep("model.pt2", lambda output: export_here(tmp_path / "model", output, None))
    assert_same_embedding(attributes(file, picture), expected)
    with pytest.raises(ExportError, match="is embed, and not classify"):
        export_here(tmp_path / "model", tmp_path / "other.pt2", None, task="classify")


def test_torchvision_state_dict(tmp_path: Path, picture: Path, keep) -> None:
    torch.manual_seed(0)
    model = torchvision.models.squeezenet1_1(num_classes=3).eval()
    nn.init.normal_(model.classifier[1].weight, std=0.1)
    torch.save(model.state_dict(), tmp_path / "mine.pth")
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    options = {"weights": tmp_path / "mine.pth", "labels": tmp_path / "names.txt"}
    file = keep("model.torchscript", lambda output: export_here("torchvision:squeezenet1_1", output, None, **options))
    transform = torchvision.models.SqueezeNet1_1_Weights.DEFAULT.transforms()
    assert_same_class(attributes(file, picture), model(transform(Image.open(picture))[None])[0].softmax(0), NAMES)
    with pytest.raises(ExportError, match="does not hold the last layer of a shufflenet"):
        export_here("torchvision:shufflenet_v2_x0_5", tmp_path / "other.pt2", None, weights=options["weights"])


@exhaustive
def test_ultralytics_classifier(tmp_path: Path, picture: Path) -> None:
    paths = (Path(__file__).parent, EXPORTER.parent)
    expected = json.loads(
        reference_python("-c", ULTRALYTICS_CASE, tmp_path / "best.pt", picture, *paths).splitlines()[-1]
    )
    reference_python(EXPORTER, tmp_path / "best.pt", tmp_path / "best.pt2")
    assert_same_class(attributes(tmp_path / "best.pt2", picture), torch.tensor(expected), NAMES)


class Steps(nn.Module):
    """Reads blank, b, b, blank, a in any picture."""

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return torch.eye(3)[[0, 2, 2, 0, 1]] * 9 + images.mean((1, 2, 3)).view(-1, 1, 1)


def plain_archive(model: nn.Module, size: Size, file: Path) -> Path:
    torch.export.save(torch.export.export(model, (torch.zeros(1, 3, size.height, size.width),)), file)
    return file


def test_describing_a_reader(tmp_path: Path, picture: Path) -> None:
    file = plain_archive(Steps(), Size(64, 32), tmp_path / "reader.pt2")
    (tmp_path / "alphabet.txt").write_text("a\nb\n")
    result = run_program(EXPORTER, file, file, "--task", "text", "--labels", tmp_path / "alphabet.txt")
    assert "reader of text" in result.stdout, result.stderr
    export_here(file, file, None, resize="stretch")
    assert attributes(file, picture)["text"]["text"] == "ba"


def test_describing_a_classifier(tmp_path: Path, picture: Path) -> None:
    means = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    file = plain_archive(means, Size(32, 32), tmp_path / "means.pt2")
    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    flags = {"resize": "crop", "crop_share": 0.5, "interpolation": "bicubic", "mean": "0", "std": "255"}
    export_here(file, file, None, labels=tmp_path / "names.txt", **flags)
    export_here(file, file, None, pad="0")
    assert "layout" not in metadata_of(file)
    transform = timm.data.create_transform(32, crop_pct=0.5, interpolation="bicubic", mean=(0,) * 3, std=(1,) * 3)
    assert_same_class(attributes(file, picture), means(transform(Image.open(picture))[None])[0].softmax(0), NAMES)
    with pytest.raises(ExportError, match="no use for --threshold"):
        export_here(file, file, None, threshold=0.5)
