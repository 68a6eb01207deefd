"""What torchclassify makes of files that say little or nothing of themselves."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

from reference import json_lines, kept_file, reference_python, refusal

ORANGE = np.array([200, 100, 50])
IMAGENET = (ORANGE - [123.675, 116.28, 103.53]) / [58.395, 57.12, 57.375]


@pytest.fixture(scope="module")
def cases():
    maker = Path(__file__).with_name("make_classifier_cases.py")
    return kept_file("classifiers", lambda folder: reference_python(maker, folder), maker)


def classify(cases, picture, models, results):
    """Runs an element for each entry of `models`, which is an attribute's name, a file's and further properties."""
    elements = " ! ".join(
        f'torchclassify attribute={name} model="{cases}/{model}.onnx" batch-size=1 {properties}'
        for name, model, properties in models
    )
    pipeline = (
        f'filesrc location="{cases}/{picture}.png" ! pngdec ! {elements} '
        f'! torchpublish embeddings=true location="{results}" ! fakesink'
    )
    command = ["gst-launch-1.0", *shlex.split(pipeline)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)


def softmax(logits, count):
    return np.exp(logits[0]) / (np.exp(logits).sum() + count - len(logits))


def sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


def test_each_kind_of_file_gets_its_pixels_and_its_answer(cases, device, tmp_path):
    plain = ["logits", "softmax", "log-softmax", "sigmoid", "binary", "reid", "face", "face-of-bytes", "grey", "yolo"]
    models = [(name, name, "") for name in plain] + [
        ("head", "two-heads", "output=class"),
        ("trunk", "two-heads", "output=embedding"),
        ("each", "two-heads", "output=class multi-label=true"),
        ("number", "number", "output=embedding"),
    ]
    results = tmp_path / "results.jsonl"
    run = classify(cases, "orange", [(name, model, f"device={device} {rest}") for name, model, rest in models], results)
    assert run.returncode == 0, run.stderr
    assert "224x224 imagenet" in run.stdout
    found = json_lines(results.read_text())[0]["attributes"]

    classes = {
        "logits": ("0", softmax(IMAGENET, 1000)),
        "softmax": ("0", softmax(IMAGENET, 3)),
        "log-softmax": ("0", softmax(IMAGENET, 128)),
        "head": ("0", softmax(IMAGENET, 3)),
        "yolo": ("red", softmax(ORANGE / 255, 3)),
        "grey": ("1", sigmoid(1 - ORANGE @ [0.299, 0.587, 0.114] / 127.5)),
        "binary": ("1", sigmoid(IMAGENET[0])),
    }
    for name in ("sigmoid", "each"):
        classes[name] = ("0", sigmoid(IMAGENET[0]))
        classes |= {f"{name}.{i}": ("yes" if x > 0 else "no", sigmoid(abs(x))) for i, x in enumerate(IMAGENET)}
    for name, (label, confidence) in classes.items():
        assert found[name]["label"] == label, name
        assert found[name]["confidence"] == pytest.approx(confidence, rel=0.03), name

    embeddings = {
        "reid": IMAGENET,
        "trunk": IMAGENET,
        "number": IMAGENET[:1],
        "face": ORANGE / 127.5 - 1,
        "face-of-bytes": (ORANGE - 127.5) / 128,
    }
    for name, expected in embeddings.items():
        assert found[name]["embedding"][:3] == pytest.approx(expected, abs=0.02), name
    assert found.keys() == classes.keys() | embeddings.keys()


@pytest.mark.parametrize("picture", ["line", "long-line"])
def test_each_kind_of_reader_reads_a_line(cases, picture, device, tmp_path):
    (tmp_path / "keys.txt").write_text("b\ng\nr\n")
    (tmp_path / "many.txt").write_text("-bgr" + "x" * 64)
    keys = {"old-paddle": "keys", "steps-first": "keys", "steps-last": "many"}
    models = [(name, name, f'device={device} labels="{tmp_path}/{file}.txt"') for name, file in keys.items()]
    results = tmp_path / "results.jsonl"
    run = classify(cases, picture, [*models, ("new-paddle", "new-paddle", f"device={device}")], results)
    assert run.returncode == 0, run.stderr
    assert "320x32 paddleocr" in run.stdout
    assert "320x48 paddleocr" in run.stdout
    found = json_lines(results.read_text())[0]["attributes"]
    assert [answer["text"] for answer in found.values()] == ["rggb"] * 4
    assert all(0.5 < answer["confidence"] <= 1 for answer in found.values())


@pytest.mark.parametrize(
    ("model", "properties", "remedy"),
    [
        ("number", "", "Set output=class"),
        ("eighty", "", "or output=embedding"),
        ("two-heads", "", "Set output=class, or output=embedding"),
        ("old-paddle", "", "Set labels= to its alphabet"),
        ("slots", "", "Set output=text if"),
        ("softmax", "multi-label=true", "Unset multi-label"),
        ("reid", f'labels="{__file__}"', "Set output=class"),
    ],
)
def test_an_ambiguous_file_gets_one_error_that_says_what_to_set(cases, model, properties, remedy, tmp_path):
    run = classify(cases, "orange", [("answer", model, f"device=cpu {properties}")], tmp_path / "results.jsonl")
    errors = [line for line in run.stderr.splitlines() if line.startswith("ERROR: from element")]
    assert len(errors) == 1
    assert remedy in errors[0]


def test_a_reader_of_logits_in_a_detector_names_its_element(cases):
    assert "Use it with torchclassify" in refusal(cases / "steps-first.onnx")
