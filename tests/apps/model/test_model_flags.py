"""The flags that every subcommand has for its model."""

import os
import re

import pytest

from model_user import LONG, toy_model
from reference import run

NOT_FOR_USERS = {"name", "parent", "model"}


def writable_properties():
    """Each one's default, as gst-inspect-1.0 lists them."""
    listing = run("gst-inspect-1.0", "--no-colors", "torchdetect").partition("Element Properties:")[2]
    entries = re.findall(r"^  ([a-z-]+) *: (.*\n(?: {4,}.*\n)+)", listing, re.MULTILINE)
    return {
        name: re.search(r'Default: +(?:\d+, )?"?([^"\s]+)', text)[1]
        for name, text in entries
        if "writable" in text and name not in NOT_FOR_USERS
    }


@pytest.mark.parametrize(
    "spell", [lambda name, value: f"--{name}={value}", lambda name, value: f"--set={name}={value}"]
)
def test_every_property_reaches_the_element(user, photo, spell):
    (user.home / "names.txt").write_text("a\nb\nc\n")
    torch = pytest.importorskip("torch")
    torch.jit.trace(torch.nn.Identity(), torch.zeros(1)).save(user.home / "decoder")
    values = writable_properties() | {"labels": "names.txt", "classes": "b", "decoder": "decoder", "layout": "yolov8"}
    values |= {"region": "0,0,1,1", "within": "red"}
    assert len(values) > 20
    assert "null" not in values.values(), "give the new property a value here"
    user.environment |= {"GST_DEBUG": "torchdetect:4", "GST_DEBUG_NO_COLOR": "1"}
    flags = [spell(name, value) for name, value in values.items()]
    result = user.run("gst-torch", "detect", toy_model("v8"), photo, "--then", toy_model("v8"), *flags)
    assert result.returncode == 0, result.stderr
    assert [name for name in values if f" Set {name}=" not in result.stderr] == []


def test_values_take_effect(user):
    flags = ["--resize", "stretch", "--set", "mean=1,2,3", "--pad", "-1", "-b", "1", "-d", "CPU", "--optimize", "false"]
    report = user.inspect(*flags, toy_model("v8"), "--set", "channels=bgr")
    assert (report["input"]["resize"], report["input"]["channels"]) == ("stretch", "bgr")
    assert (report["input"]["mean"], report["input"]["pad"]) == ([1, 2, 3], 114)
    assert (report["batch_size"], report["device"], report["planned"]) == (1, "cpu", 0)


def test_the_users_threshold_wins_over_the_familys(user):
    assert user.inspect(toy_model("detr"), "-t", "0.25")["threshold"] == 0.25


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-t", "50"], '--threshold: "50" is not a number from 0 to 1.'),
        pytest.param(["-t", "nan"], "from 0 to 1", marks=LONG),
        pytest.param(["--set", "threshold="], "from 0 to 1", marks=LONG),
        pytest.param(["--max-detections", "1.5"], "a whole number from 1 to 10000", marks=LONG),
        (["--precision", "int8"], "one of auto, fp32, fp16, bf16"),
        pytest.param(["--set", "model=other"], 'no property "model" to set. Use one of labels,', marks=LONG),
    ],
)
def test_a_value_out_of_range_is_bad_usage(user, flags, message):
    result = user.run("gst-torch", "inspect", "owner/model", *flags)
    assert result.returncode == 2
    assert message in result.stderr
    assert user.exports() == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--device", "tpu"], "--device tpu is not a device"),
        pytest.param(["--size", "big"], "as in --input-size 640x384.", marks=LONG),
        (["--labels", "it's 5\" device=1.txt"], 'file "it\'s 5\\" device=1.txt". Check --labels.'),
    ],
)
def test_a_bad_text_is_refused_before_the_export(user, flags, message):
    assert message in user.refusal("owner/model", *flags)[1]
    assert user.exports() == []


def test_a_pipe_of_labels_is_refused_instead_of_awaited(user):
    os.mkfifo(user.home / "names")
    assert "--labels is a pipe" in user.refusal(toy_model("v8"), "--labels", "names")[1]


@LONG
def test_repeated_classes_add_up(user):
    _, error = user.refusal(toy_model("v8"), "-c", "rad", "-c", "blue")
    assert 'no class "rad". Did you mean "red"? In --classes, use' in error
