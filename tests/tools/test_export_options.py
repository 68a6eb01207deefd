"""The exporter's choices that need no PyTorch: its environment, its precision and its labels."""

import json
from pathlib import Path

import pytest

from model_export.dependencies import side_environment
from model_export.errors import ExportError
from model_export.labels import LabelsFile
from model_export.request import Request
from model_export.source_kind import SourceKind


def request_for(output: str, **options: str) -> Request:
    return Request("source", Path(output), Path("picture.jpg"), **options)


@pytest.mark.parametrize(
    ("current", "kind", "output", "device", "expected"),
    [
        ("cpu", SourceKind.HUGGING_FACE, "a.pt2", "cpu", None),
        ("cpu", SourceKind.YOLOV5, "a.torchscript", "cpu", None),
        ("cpu", SourceKind.ULTRALYTICS, "a.pt2", "cpu", "reference"),
        ("cuda", SourceKind.TORCHVISION, "a.torchscript", "cpu", "export"),
        ("cuda", SourceKind.ULTRALYTICS, "a.torchscript", "cpu", "reference"),
        ("cuda", SourceKind.ULTRALYTICS, "a.pt2", "cpu", "export-cuda"),
        ("cuda", SourceKind.HUGGING_FACE, "a.torchscript", "cuda:1", "export-cuda"),
    ],
)
def test_side_environment_is_entered_once(current, kind, output, device, expected) -> None:
    request = request_for(output, device=device)
    assert side_environment(current, request, kind) == expected
    assert side_environment(expected or current, request, kind) is None


def test_only_a_package_for_a_gpu_is_fp16_by_default() -> None:
    assert request_for("a.pt2", device="cuda").in_fp16
    assert not request_for("a.pt2", device="cuda", precision="fp32").in_fp16
    assert not request_for("a.pt2").in_fp16
    assert not request_for("a.torchscript", device="cuda").in_fp16


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("names.txt", "no \r\n\r\némeu\r\n\r\n", "utf-8-sig"),
        ("names.txt", "no\n\némeu", "utf-16"),
        ("ids.json", '{"2": "émeu", "0": "no"}', "utf-8"),
        ("data.yaml", "nc: 3\nnames: [no, '', émeu]", "utf-8"),
        ("data.yml", "names:\n  2: émeu\n  0: no\n  1: ''", "utf-8"),
    ],
)
def test_labels_as_people_save_them(tmp_path: Path, name: str, text: str, encoding: str) -> None:
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert LabelsFile(tmp_path / name).names() == ["no", "", "émeu"]


@pytest.mark.parametrize(("name", "content"), [("a.txt", b"\xe9meu"), ("a.yaml", b"nc: 3"), ("a.yaml", b"names: [")])
def test_unreadable_labels_are_explained(tmp_path: Path, name: str, content: bytes) -> None:
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ExportError, match="Give --labels"):
        LabelsFile(tmp_path / name)


def shared_label_cases() -> list:
    header = (Path(__file__).parents[1] / "engine/labels/labels_cases.hpp").read_text()
    return json.loads(header.partition('R"json(')[2].partition(')json"')[0])


def test_ids_in_labels_are_read_as_the_plugin_reads_them(tmp_path: Path) -> None:
    for text, classes, expected in shared_label_cases():
        (tmp_path / "labels.txt").write_bytes(text.encode())
        file = LabelsFile(tmp_path / "labels.txt")
        if isinstance(expected, str):
            with pytest.raises(ExportError, match=expected):
                file.names(classes)
        else:
            assert [name or str(index) for index, name in enumerate(file.names(classes))] == expected, text
