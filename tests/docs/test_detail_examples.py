"""details.c and details.py, which read from the standard metas what the JSON has."""

import json
import re

import pytest

from reference import CHECKOUT, run

NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?")
PICTURE = (
    "videotestsrc num-buffers=1 pattern=ball foreground-color=0xffff0000 background-color=0xff808080"
    " ! video/x-raw,format=I420,width=128,height=128"
)


@pytest.fixture(params=["c", "python"])
def example(request, build):
    if request.param == "c":
        return lambda pipeline, *attributes: run(build / "examples/details", pipeline)
    pytest.importorskip("gi")
    return lambda *arguments: run(CHECKOUT / "examples/details.py", *arguments)


def pixels_in(mask):
    """Adds up the runs that are inside a compressed COCO mask."""
    runs = []
    for number in re.findall("[P-o]*[0-O]", mask["counts"]):
        groups = [(ord(letter) - ord("0")) % 32 for letter in number]
        value = sum(group << 5 * place for place, group in enumerate(groups)) - (groups[-1] >= 16) * 32 ** len(groups)
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
    assert sum(runs) == mask["size"][0] * mask["size"][1]
    return sum(runs[1::2])


def test_prints_what_the_json_has(example, build, tmp_path):
    toys = build / "tests/toy-models"
    (tmp_path / "colours.txt").write_text("red\ngreen\nblue\n")
    classify = f'torchclassify model="{toys}/classifier.torchscript" input-size=128 mean=0 std=255 within=red'
    elements = [
        PICTURE,
        f'torchdetect model="{toys}/segment.torchscript"',
        f'torchdetect model="{toys}/pose.torchscript" within=red',
        f'torchdetect model="{toys}/obb.torchscript"',
        f'{classify} attribute=colour labels="{tmp_path}/colours.txt"',
        f"{classify} attribute=looks output=embedding",
        "videoscale ! video/x-raw,width=256,height=256",
        f'torchpublish embeddings=true location="{tmp_path}/out.jsonl"',
    ]
    printed = example(" ! ".join(elements), "colour", "looks")
    outlined, posed, turned = json.loads((tmp_path / "out.jsonl").read_text())["objects"]
    blocks = printed.split("frame 0: red ")[1:]
    assert len(blocks) == 3

    def numbers(block, key):
        return [float(each) for line in re.findall(f"^  {key}: (.*)", block, re.M) for each in NUMBER.findall(line)]

    if tuple(map(int, run("pkg-config", "--modversion", "gstreamer-1.0").split(".")[:2])) >= (1, 26):
        share, width, height, *_ = numbers(blocks[0], "mask")
        assert share * width * height == pytest.approx(pixels_in(outlined["mask"]), rel=0.1)
    assert posed["parent"] == outlined["id"]
    assert numbers(blocks[1], "parent") == [int(blocks[0].split()[0])]
    assert numbers(blocks[1], "keypoint") == pytest.approx([n for point in posed["keypoints"] for n in point], abs=0.06)
    rotated = [turned["rotated"][key] for key in ["width", "height", "cx", "cy", "angle"]]
    assert numbers(blocks[2], "rotated") == pytest.approx(rotated, abs=0.06)
    for block, each in zip(blocks, [outlined, posed, turned], strict=True):
        colour, looks = each["attributes"]["colour"], each["attributes"]["looks"]["embedding"]
        assert f"  colour: {colour['label']} " in block
        assert numbers(block, "colour") == pytest.approx([colour["confidence"]], abs=0.006)
        assert numbers(block, "looks") == pytest.approx([len(looks), looks[0]], abs=0.006)
