"""Each mistake gets one message with a remedy, and leaves no file behind."""

import io
import json
import socket
import threading
import zipfile
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from exporting import EXPORTER
from programs import DETR, error_message, run_program


class HubWithoutModels(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_GET = do_HEAD  # noqa: N815


@pytest.fixture
def empty_hub() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), HubWithoutModels) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def unreachable_hub() -> Iterator[str]:
    with socket.socket() as never_listening:
        never_listening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{never_listening.getsockname()[1]}"


def failed_export(folder: Path, model: str | Path, *options: str, **variables: str) -> str:
    output = folder / "out" / "model.torchscript"
    message = error_message(run_program(EXPORTER, model, output, *options, **variables))
    assert list(folder.glob("out/*")) == []
    return message


def from_hub(folder: Path, address: str) -> str:
    settings = {"HF_ENDPOINT": address, "HF_HOME": str(folder), "HF_HUB_CACHE": str(folder), "HF_HUB_OFFLINE": "0"}
    return failed_export(folder, "someone/detector", **settings, no_proxy="127.0.0.1")


@pytest.mark.parametrize("size", ["800", "0x448", "800x", "wide", "8000x448"])
def test_bad_size(tmp_path: Path, size: str) -> None:
    assert "WIDTHxHEIGHT" in failed_export(tmp_path, DETR, "--size", size)


def test_model_missing_from_the_hub(tmp_path: Path, empty_hub: str) -> None:
    assert "Check the name" in from_hub(tmp_path, empty_hub)


def test_no_network(tmp_path: Path, unreachable_hub: str) -> None:
    assert "Check the network" in from_hub(tmp_path, unreachable_hub)


def test_missing_folder(tmp_path: Path) -> None:
    assert "neither a folder nor a model" in failed_export(tmp_path, tmp_path / "absent")


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        (None, "has no config.json"),
        ("{", "save the model again"),
        (json.dumps({"architectures": ["BertModel"]}), "one of these detectors"),
        (json.dumps({"architectures": ["ViTForImageClassification"]}), "has no preprocessor_config.json"),
        (json.dumps({"architectures": ["DetrForObjectDetection"]}), "has no model.safetensors"),
    ],
)
def test_unusable_folder(tmp_path: Path, config: str | None, advice: str) -> None:
    if config:
        (tmp_path / "config.json").write_text(config)
    assert advice in failed_export(tmp_path, tmp_path)


def test_unwritable_output(tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    assert "Cannot write" in error_message(run_program(EXPORTER, DETR, tmp_path / "file" / "model.torchscript"))
    assert "not a regular file" in error_message(run_program(EXPORTER, DETR, tmp_path))


def test_failure_keeps_the_previous_file(tmp_path: Path) -> None:
    output = tmp_path / "model.torchscript"
    output.write_text("previous")
    error_message(run_program(EXPORTER, tmp_path, output))
    assert output.read_text() == "previous"


def zip_of(records: dict[str, str]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in records.items():
            archive.writestr(f"root/{name}", text)
    return content.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("best.pt", None, "No such file"),
        ("best.pt", b"", "cut short"),
        ("best.pt", zip_of({"data.pkl": "models.yolo"})[:50], "cut short"),
        ("best.pt", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("best.pt", b"\x80\x02", "bare pickle"),
        ("best.pt", zip_of({"data.pkl": "collections.OrderedDict"}), "with --weights"),
        ("best.torchscript", zip_of({"data.pkl": "models.yolo", "constants.pkl": ""}), "already TorchScript"),
        ("program.pt2", zip_of({"models/model.json": ""}), "keeps its format"),
        ("script.pt2", zip_of({"models/model.json": "", "data.pkl": "", "constants.pkl": ""}), "already TorchScript"),
        ("library.pt2", zip_of({"models/model.json": "", "model.so": ""}), "already a compiled package"),
        ("download.zip", zip_of({"best.pt": ""}), "Unpack it"),
        ("best.onnx", b"\x08\x07", "ends in .onnx"),
        ("best.engine", b"ftrt", "TensorRT"),
        ("model.safetensors", b"12345678{}", "Give the folder"),
        ("notes.txt", b"hello", "is not a model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_file(tmp_path: Path, name: str, content: bytes | None, advice: str) -> None:
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert advice in failed_export(tmp_path, tmp_path / name)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        (["--device", "gpu"], "cuda:N"),
        (["--precision", "fp16"], "set precision=fp16 on the element"),
        (["--weights", "a.pth"], "Drop --weights"),
        (["--prompts", "cat"], "has fixed classes. Drop --prompts"),
        (["--mean", "127"], "Drop --mean"),
        (["--compile"], "ends in .pt2"),
        (["--threshold", "nan"], "not from 0 to 1"),
        (["--layout", "yolov8"], "Drop --layout"),
        (["--labels", "absent.txt"], '"absent.txt". Check --labels'),
    ],
)
def test_unusable_option(tmp_path: Path, options: list[str], advice: str) -> None:
    (tmp_path / "config.json").write_text(json.dumps({"architectures": ["DetrForObjectDetection"]}))
    (tmp_path / "model.safetensors").touch()
    assert advice in failed_export(tmp_path, tmp_path, *options)


def test_missing_compiler(tmp_path: Path) -> None:
    assert "set CXX" in error_message(
        run_program(EXPORTER, DETR, tmp_path / "model.pt2", "--compile", CXX="absent-compiler")
    )


def test_no_input_is_overwritten(tmp_path: Path) -> None:
    weights, link = tmp_path / "model.safetensors", tmp_path / "link.pt"
    precious = zip_of({"data.pkl": "models.yolo"})
    weights.write_bytes(precious)
    link.symlink_to(weights)
    for arguments in ([link, weights], [tmp_path, weights], ["torchvision:ssd300_vgg16", weights, "--weights", link]):
        assert "would destroy an input" in error_message(run_program(EXPORTER, *arguments))
    assert weights.read_bytes() == precious


def test_help_warns_that_a_checkpoint_is_code() -> None:
    assert "is code" in run_program(EXPORTER, "--help").stdout
