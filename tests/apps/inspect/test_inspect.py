"""gst-torch inspect, on models that run and on files that people mistake for one."""

import json
import re
import shutil

import pytest

from model_user import LONG, toy_model, toy_onnx
from reference import CHECKOUT

MP4_START = b"\0\0\0\x18ftypisom\0\0\2\0isommp41" + bytes(64)


def test_the_text_gives_each_fact_and_its_source(user):
    shutil.copy(toy_model("v8"), user.home / "toy\x1b[31m.pt")  # TorchScript often has this suffix.
    result = user.run("gst-torch", "inspect", "toy\x1b[31m.pt", "--device", "cpu")
    assert (result.returncode, result.stderr) == (0, "")
    rows = dict(re.findall(r"^(\S+(?: \S+)?|) {2,}(.*)$", result.stdout, re.MULTILINE))
    assert rows["Model"] == "toy?[31m.pt"
    assert rows["Format"].startswith("TorchScript")
    assert (rows["Task"], rows["Layout"]) == ("detect", "yolov8 (from the file)")
    assert (rows["Classes"], rows[""]) == ("3 (from the file)", "0 red, 1 green, 2 blue")
    assert rows["Input"] == "128x128 (from the file)"
    assert rows["Preprocessing"].startswith("letterbox with grey 114, rgb, mean 0,0,0, std 255,255,255 (a guess")
    assert (rows["Device"], rows["Precision"]) == ("cpu (as --device asks)", "fp32")
    assert rows["Threshold"] == "0.25 (the default for yolov8)"
    assert {"Planned", "Load time"} <= set(rows)
    assert float(rows["Latency"].split()[0]) > 0
    assert float(rows["Throughput"].split()[0]) > 0
    assert user.exports() == []


def test_the_text_names_onnx_with_its_side_file_and_decoder(user):
    flags = ["--layout", "yolov5", "--decoder", toy_onnx("decoder"), "--no-speed"]
    text = user.run("gst-torch", "inspect", toy_onnx("side"), *flags).stdout
    assert re.search(r"^Format +ONNX, .*\nSide files .*/toy.data\nDecoder .*/decoder.onnx$", text, re.MULTILINE)
    assert user.exports() == []


def test_json_of_a_file_that_describes_itself(user):
    report = user.inspect(toy_model("detr"))
    assert (report["runs"], report["exporter"], report["layout"]) == (True, "gst-torch", "detr")
    assert set(report["sources"].values()) == {"file"}
    assert report["threshold"] == 0.9
    assert (report["latency_ms"], report["frames_per_second"]) == (None, None)


def test_json_of_a_file_that_says_nothing(user):
    report = user.inspect(toy_model("bare"), "--size", "128x128", "--layout", "yolov8")
    assert (report["exporter"], report["classes"]) == (None, ["0", "1", "2"])
    assert report["sources"] == {"layout": "property", "classes": "none", "size": "property", "preprocessing": "layout"}


@LONG
def test_the_text_of_a_file_that_says_nothing(user):
    text = user.run(
        "gst-torch", "inspect", toy_model("bare"), "--size", "128", "--layout", "yolov8", "--no-speed"
    ).stdout
    assert "3, without names. --labels FILE names them" in text
    assert "128x128 (from --input-size)" in text
    assert "with no metadata" in text


def test_a_warning_comes_once_though_three_detectors_share_one_load(user):
    user.environment |= {"GST_DEBUG": "torchmodel:4", "GST_DEBUG_FILE": str(user.home / "log")}
    result = user.run("gst-torch", "inspect", toy_model("nms-at-unknown"), "--json", "--device", "cpu")
    report = json.loads(result.stdout)
    assert len(report["warnings"]) == 1
    assert result.stderr == f"Warning: {report['warnings'][0]}\n"
    log = (user.home / "log").read_text()
    assert (log.count("Loaded "), log.count("Sharing ")) == (1, 2)


@pytest.mark.parametrize(
    ("content", "kind", "advice"),
    [
        (b"\x08\x07\x12\x07pytorch", "damaged", "ONNX model.*download it again"),
        pytest.param(b"ftrt" + bytes(64), "tensorrt", "is a TensorRT engine.*checkpoint with --trust", marks=LONG),
        pytest.param(b"\x02" + bytes(7) + b"{}", "safetensors", "is a safetensors file.*config.json", marks=LONG),
        (b"\x80\x02}q\x00.", "pickle", "is a state dict.*torchvision:NAME --weights model --trust"),
        pytest.param(b"version https://git-lfs.github.com/spec/v1\n", "git-lfs-pointer", "git lfs pull", marks=LONG),
        (MP4_START, "video", "is a video, not a model. The model comes before the inputs"),
        pytest.param((CHECKOUT / "docs/coffee.jpg").read_bytes(), "picture", "is a picture, not a model", marks=LONG),
        pytest.param(b"PK\x03\x04" + bytes(64), "damaged", "is truncated.*download it again", marks=LONG),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_a_file_that_is_no_model_gets_its_remedy(user, content, kind, advice):
    (user.home / "model").write_bytes(content)
    found, error = user.refusal("model")
    assert found == kind
    assert re.search(advice, error)


def test_a_model_with_other_outputs_gets_its_remedy(user):
    assert re.search("its family: .*--layout end2end", user.refusal(toy_model("rows-400-times"), "--size", "128")[1])


def test_a_classifier_that_says_nothing_of_itself_is_known_by_its_outputs(user):
    (user.home / "names.txt").write_text("a\nb\nc\n")
    report = user.inspect(toy_model("classifier"), "--size", "128", "--labels", "names.txt")
    assert (report["task"], report["element"], report["threshold"]) == ("classify", "torchclassify", None)
    assert (report["classes"], report["attributes"]) == (["a", "b", "c"], ["class"])


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("pose", "Task +pose: a box and 17 keypoints for each object"),
        pytest.param("segment", "Task +segment: a box and a mask", marks=LONG),
        pytest.param("obb", "Task +obb: a rotated box", marks=LONG),
        pytest.param("helmet", "Classes +2 .from the file.\n +0 no, 1 yes", marks=LONG),
        ("reader", "Alphabet +4 symbols with the blank .from --labels.\n +=07\n"),
        pytest.param("looks", "Task +embed: 3 numbers", marks=LONG),
    ],
)
def test_the_text_says_what_each_task_gives(user, toys, name, row):
    flags = ["--labels", toys / "alphabet.txt"] if name == "reader" else []
    speed = [] if name == "helmet" else ["--no-speed"]
    text = user.run("gst-torch", "inspect", toys / f"{name}.torchscript", *flags, *speed).stdout
    assert re.search(row, text)
    assert ("Threshold" in text, "Latency" in text) == (name in ("pose", "segment", "obb"), name == "helmet")
