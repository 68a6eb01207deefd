"""decoder= on torchdetect. The pipelines run in this process, since starting one costs more than all of its work."""

import json
import shutil
import time
import zipfile
from dataclasses import dataclass

import pytest

from extras_matching import pixels_of
from reference import kept_file, real_package, reference_python
from shared_data import require_shared_data

torch = pytest.importorskip("torch")
gi = pytest.importorskip("gi")
gi.require_version("Gst", "1.0")

from gi.repository import Gst  # noqa: E402

import nanodet  # noqa: E402
from model_user import LONG  # noqa: E402

Gst.init([])

OUTPUTS = tuple(torch.rand(1, cells, columns) for columns in (80, 32) for cells in (1600, 400, 100))
# Each picture has a red square of 32 pixels at one of these places.
PLACES = [(64, 96), (160, 128), (96, 96), (128, 128)]
EXPECTED = [[[x + 16 - 64, y + 16 - 96, 192, 256]] for x, y in PLACES]


@dataclass
class Outcome:
    error: str
    warnings: list[str]
    lines: list[dict]
    stats: Gst.Structure
    info: Gst.Structure

    @property
    def boxes(self):
        sides = ("x", "y", "width", "height")
        return [[[round(box[side]) for side in sides] for box in line["objects"]] for line in self.lines]


def picture(x, y, width=32):
    pixels = torch.full([320, 320, 3], 128, dtype=torch.uint8)
    pixels[y : y + 32, x : x + width] = torch.tensor([255, 0, 0], dtype=torch.uint8)
    return pixels.numpy().tobytes()


class Pipeline:
    def __init__(self, folder, properties):
        self.results = folder / f"results-{id(self)}.jsonl"
        self.pipeline = Gst.parse_launch(
            "appsrc name=source format=time caps=video/x-raw,format=RGB,width=320,height=320,framerate=1/1 "
            f"! torchdetect name=detector {nanodet.PREPROCESSING} {properties} "
            f'! torchpublish location="{self.results}" ! fakesink async=false'
        )
        self.detector = self.pipeline.get_by_name("detector")
        self.pipeline.set_state(Gst.State.PLAYING)

    def finish(self, pictures):
        source = self.pipeline.get_by_name("source")
        for pixels in pictures:
            source.emit("push-buffer", Gst.Buffer.new_wrapped(pixels))
        source.emit("end-of-stream")
        wanted = Gst.MessageType.EOS | Gst.MessageType.ERROR | Gst.MessageType.WARNING
        warnings = []
        while (message := self.pipeline.bus.timed_pop_filtered(120 * Gst.SECOND, wanted)).type == wanted.WARNING:
            warnings.append(message.parse_warning()[0].message)
        error = message.parse_error()[0].message if message.type == Gst.MessageType.ERROR else ""
        facts = [self.detector.get_property(name) for name in ("stats", "model-info")]
        self.pipeline.set_state(Gst.State.NULL)
        lines = [] if error else [json.loads(line) for line in self.results.read_text().splitlines()]
        return Outcome(error, warnings, lines, *facts)


class Reworked(torch.nn.Module):
    """The manual's decoder, followed by a function of its boxes and scores."""

    def __init__(self, rework):
        super().__init__()
        self.decoder, self.rework = nanodet.manual_decoder(), rework

    def forward(self, scores8, scores16, scores32, bins8, bins16, bins32):
        return self.rework(*self.decoder(scores8, scores16, scores32, bins8, bins16, bins32))


def save_traced(file, rework=lambda *results: results, outputs=OUTPUTS, **extra_files):
    torch.jit.trace(Reworked(rework), outputs, check_trace=False).save(file, _extra_files=extra_files)
    return file


@pytest.fixture(scope="module")
def toy(tmp_path_factory):
    return nanodet.write_toy(tmp_path_factory.mktemp("toy") / "toy.torchscript")


@pytest.fixture
def detect(toy, tmp_path):
    def run(decoder, properties="device=cpu", model=toy, pictures=None):
        pipeline = Pipeline(tmp_path, f'model="{model}" decoder="{decoder}" {properties}')
        return pipeline.finish(pictures or [picture(*place) for place in PLACES])

    return run


@pytest.fixture(scope="module")
def files(toy, tmp_path_factory):
    """The toy and the manual's decoder in each format, all exported for one picture."""
    folder = tmp_path_factory.mktemp("formats")
    shutil.copy(toy, folder / "model.torchscript")
    save_traced(folder / "decoder.torchscript")
    torch.export.save(torch.export.export(nanodet.manual_decoder(), OUTPUTS), folder / "decoder.pt2")
    torch.export.save(torch.export.export(nanodet.ToyNanoDet(), (torch.zeros(1, 3, 320, 320),)), folder / "model.pt2")
    script = f"""
import sys, torch
sys.path.insert(0, {str(nanodet.CHECKOUT / "tests/support")!r})
import nanodet
toy, pictures = nanodet.ToyNanoDet(), torch.zeros(1, 3, 320, 320)
torch.onnx.export(toy, pictures, sys.argv[1] + "/model.onnx", dynamo=False)
torch.onnx.export(nanodet.manual_decoder(), toy(pictures), sys.argv[1] + "/decoder.onnx", dynamo=False)
"""

    def export(into):
        into.mkdir(exist_ok=True)
        reference_python("-c", script, into)

    made = kept_file("nanodet", export, script, nanodet.manual_script(), nanodet.CHECKOUT / "tests/support/nanodet.py")
    return shutil.copytree(made, folder, dirs_exist_ok=True)


FORMATS = {"onnx": "onnx", "pt2": "torch.export", "torchscript": "torchscript"}


@pytest.mark.parametrize("decoder", FORMATS)
@pytest.mark.parametrize("model", FORMATS)
def test_any_format_follows_any_other_in_batches(detect, files, model, decoder, device):
    file = files / f"decoder.{decoder}"
    outcome = detect(file, f"device={device} batch-size=4 batch-timeout=30000", files / f"model.{model}")
    assert (outcome.error, outcome.warnings, outcome.boxes) == ("", [], EXPECTED)
    assert outcome.stats.get_value("mean-batch") == 4
    assert outcome.stats.get_value("planned") > 0.5
    assert outcome.stats.get_value("cuda-graph") == (device == "cuda")
    assert outcome.stats.get_value("decoder") == outcome.info.get_value("decoder") == str(file)
    assert [outcome.info.get_value(field) for field in ("format", "layout")] == [FORMATS[model], "xyxy"]


def for_one_picture(boxes, scores):
    return boxes.reshape(1, 2100, 4), scores


def in_place(boxes, scores):
    halves = torch.zeros_like(boxes)
    halves[..., :2] = boxes[..., :2] / 2
    halves[..., 2:] += boxes[..., 2:] / 2
    return halves * 2, scores


def in_place_for_one_picture(boxes, scores):
    rows = torch.zeros(1, 2100, 4)
    rows[0] = boxes[0]
    return rows, scores


@pytest.fixture(scope="module")
def toy_for_four(tmp_path_factory):
    """The CPU runs each picture of a batch by itself, unless the model's file fixes a larger batch."""
    file = tmp_path_factory.mktemp("four") / "toy.pt2"
    torch.export.save(torch.export.export(nanodet.ToyNanoDet(), (torch.zeros(4, 3, 320, 320),)), file)
    return file


@pytest.mark.parametrize("rework", [for_one_picture, in_place, in_place_for_one_picture])
def test_a_trace_of_one_picture_is_batched(detect, toy_for_four, tmp_path, rework, device):
    properties = f"device={device} batch-size=4 batch-timeout=30000"
    outcome = detect(save_traced(tmp_path / "decoder", rework), properties, toy_for_four)
    assert (outcome.error, outcome.warnings, outcome.boxes) == ("", [], EXPECTED)
    assert outcome.stats.get_value("mean-batch") == 4


class TakesList(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.decoder = torch.jit.trace(nanodet.manual_decoder(), OUTPUTS, check_trace=False)

    def forward(self, outputs: list[torch.Tensor], gain: float = 1.0):
        boxes, scores = self.decoder(outputs[0], outputs[1], outputs[2], outputs[3], outputs[4], outputs[5])
        return {"boxes": boxes, "scores": scores * gain}


def test_a_script_may_take_a_list_and_return_a_dict(detect, tmp_path):
    torch.jit.script(TakesList()).save(tmp_path / "decoder")
    assert detect(tmp_path / "decoder").boxes == EXPECTED


def test_its_products_stay_at_fp32(detect, tmp_path, device):
    """bf16 has eight bits, so it would move these boxes by several pixels."""
    spread = torch.eye(4).repeat(1, 20)

    def through_a_product(boxes, scores):
        return ((boxes + 4000) @ spread)[..., :4] - 4000, scores

    outcome = detect(save_traced(tmp_path / "decoder", through_a_product), f"device={device} precision=bf16")
    assert (outcome.stats.get_value("precision"), outcome.boxes) == ("bf16", EXPECTED)


def centres(boxes):
    return torch.cat([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], 2)


def best_rows(boxes, scores):
    best, ids = scores.max(2, keepdim=True)
    rows = torch.cat([boxes, best, ids], 2)
    return rows.gather(1, best.topk(100, 1).indices.expand(-1, -1, 6))


RESULTS = {
    "fractions": (lambda boxes, scores: (boxes / 320, scores), ""),
    "scores first": (lambda boxes, scores: (scores, boxes), ""),
    "one table": (lambda boxes, scores: torch.cat([boxes, scores], 2), ""),
    "transposed": (lambda boxes, scores: torch.cat([boxes, scores], 2).transpose(1, 2), ""),
    "best rows": (best_rows, ""),
    "thresholded": (lambda boxes, scores: (rows := best_rows(boxes, scores)[0])[rows[:, 4] > 0.2], ""),
    "columns": (lambda boxes, scores: (boxes, *scores.max(2)), ""),
    "one class": (lambda boxes, scores: (boxes, scores[..., 0]), ""),
    "yolov8": (lambda boxes, scores: torch.cat([centres(boxes), scores], 2).transpose(1, 2), ""),
    "centres": (lambda boxes, scores: torch.cat([centres(boxes), scores], 2), "layout=cxcywh"),
}


@pytest.mark.parametrize("name", RESULTS)
def test_natural_results_give_the_same_boxes_with_nms(detect, tmp_path, name):
    rework, properties = RESULTS[name]
    # The boxes of two cells side by side overlap by 5/7.
    pictures = [picture(*PLACES[0]), picture(*PLACES[0], width=64)]
    outcome = detect(save_traced(tmp_path / "decoder", rework), f"device=cpu {properties}", pictures=pictures)
    assert (outcome.error, outcome.boxes[0], len(outcome.boxes[1])) == ("", EXPECTED[0], 1)


def corners(boxes):
    return boxes.unflatten(2, (2, 2))


def left_half(scores, *shape):
    """Probabilities that depend on the picture, as they must to be traced for any batch."""
    return (torch.arange(shape[-1]) < shape[-1] // 2).expand(shape) + 0 * scores[..., :1, None]


def prototypes(scores):
    """The mask is the first, less half of the second."""
    first, zero = left_half(scores[:, :1], 80, 80), 0 * scores[..., :1]
    return torch.cat([zero + 1, zero - 0.5], 2), torch.cat([first, 0 * first + 1], 1)


# The first picture's box reaches from 16,16 to 208,272.
CORNERS = {"keypoints": [[16, 16, 1], [208, 272, 1]]}
EXTRAS = {
    "keypoints": (lambda boxes, scores: (boxes, scores, corners(boxes)), CORNERS),
    "in fractions": (lambda boxes, scores: (boxes / 320, scores, corners(boxes) / 320), CORNERS),
    "after columns": (lambda boxes, scores: (boxes, *scores.max(2), corners(boxes)), CORNERS),
    "after one table": (lambda boxes, scores: (torch.cat([boxes, scores], 2), corners(boxes)), CORNERS),
    "angle": (
        lambda boxes, scores: (torch.cat([centres(boxes), 0.5 + 0 * boxes[..., :1]], 2), scores),
        {"rotated": {"cx": 112, "cy": 144, "width": 192, "height": 256, "angle": 0.5}},
    ),
    "prototypes": (lambda boxes, scores: (boxes, scores, *prototypes(scores)), {"mask": (16, 160)}),
    "prototypes after columns": (
        lambda boxes, scores: (boxes, *scores.max(2), *prototypes(scores)),
        {"mask": (16, 160)},
    ),
    "masks": (lambda boxes, scores: (boxes, scores, left_half(scores, 40, 40)), {"mask": (16, 160)}),
    "masks in boxes": (
        lambda boxes, scores: (boxes, scores, left_half(scores, 8, 8).unsqueeze(2)),
        {"mask": (16, 112)},
    ),
}


@pytest.mark.parametrize("name", EXTRAS)
def test_it_may_add_masks_keypoints_or_an_angle(detect, tmp_path, name, device):
    rework, expected = EXTRAS[name]
    properties = f"device={device} batch-size=2 batch-timeout=30000"
    pictures = [picture(*PLACES[1]), picture(*PLACES[0])]
    outcome = detect(save_traced(tmp_path / "decoder", rework), properties, pictures=pictures)
    assert (outcome.error, outcome.warnings) == ("", [])
    (found,) = outcome.lines[1]["objects"]
    if "mask" in found:
        (columns,) = pixels_of(found["mask"])[144].nonzero()
        found["mask"] = (columns[0], columns[-1] + 1)
    assert {key: found[key] for key in ("mask", "keypoints", "rotated") if key in found} == expected


def test_a_result_that_is_not_used_gets_a_warning(detect, tmp_path):
    outcome = detect(save_traced(tmp_path / "decoder", lambda boxes, scores: (boxes, scores, scores[..., :7])))
    assert outcome.boxes == EXPECTED
    assert ["[1,2100,7] is not used" in warning for warning in outcome.warnings] == [True]


@pytest.mark.parametrize(
    ("rework", "words"),
    [
        (RESULTS["centres"][0], ["[1,2100,84]", "layout=cxcywh", "layout=yolov5", "objectness"]),
        (lambda boxes, scores: (boxes, scores.logit(1e-6)), ["[1,2100,4] and [1,2100,80]", "sigmoid"]),
        (lambda boxes, scores: (boxes, torch.cat([scores[..., :1], 1 - scores[..., :1]], 2)), ["background"]),
        (lambda boxes, scores: boxes.sum(2), ["[1,2100]", "Return boxes [B,N,4]"]),
    ],
)
def test_doubtful_results_get_a_question(detect, tmp_path, rework, words):
    error = detect(save_traced(tmp_path / "decoder", rework)).error
    assert error.startswith(f'The decoder "{tmp_path}/decoder" gives ')
    assert [word for word in words if word not in error] == []


class Sum(torch.nn.Module):
    def forward(self, first, second):
        return first + second


def test_errors_name_the_decoder_and_show_both_sides(detect, tmp_path, files):
    given = "[1,1600,80] and [1,400,80] and [1,100,80] and [1,1600,32] and [1,400,32] and [1,100,32]"
    (tmp_path / "text").write_text("import torch")
    (tmp_path / "cut").write_bytes((files / "decoder.onnx").read_bytes()[:999])
    torch.jit.trace(Sum(), OUTPUTS[:1] * 2).save(tmp_path / "two")
    with zipfile.ZipFile(tmp_path / "package", "w") as package:
        for name in ("version", "data/aotinductor/model/code.so"):
            package.writestr(f"archive/{name}", "6\n")
    for name, words in {
        "absent": ["does not exist", "decoder="],
        "text": ["is not an ONNX, torch.export or TorchScript file"],
        "cut": ["damaged"],
        "package": ["AOTInductor", "torch.export.save"],
        "two": ["takes 2 tensors (first, second)", f"gives 6 tensors: {given}"],
    }.items():
        error = detect(tmp_path / name).error
        assert error.startswith(f'The decoder "{tmp_path / name}" '), error
        assert [word for word in words if word not in error] == [], error


@pytest.mark.parametrize("kind", FORMATS)
def test_a_decoder_for_another_size_is_refused(detect, files, tmp_path, kind):
    torch.jit.trace(nanodet.ToyNanoDet(), torch.zeros(1, 3, 64, 64)).save(tmp_path / "small")
    error = detect(files / f"decoder.{kind}", model=tmp_path / "small").error
    assert error.startswith(f'The decoder "{files}/decoder.{kind}" ')
    assert "[1,64,80] and [1,16,80]" in error
    assert "1600" in error


def test_its_metadata_describes_its_results(detect, tmp_path):
    inputs = {"width": 320, "height": 320, "resize": "stretch", "channels": "bgr", "pad": 0}
    inputs |= {"mean": [0, 0, 0], "std": [1, 1, 1]}
    about = json.dumps({"version": 1, "layout": "cxcywh", "labels": ["square", "other"], "input": inputs})

    def two_classes(boxes, scores):
        return torch.cat([centres(boxes), scores[..., :2]], 2)

    outcome = detect(save_traced(tmp_path / "decoder", two_classes, **{"gst-torch.json": about}))
    assert (outcome.boxes, outcome.lines[0]["objects"][0]["label"]) == (EXPECTED, "square")


def shifted(boxes, scores):
    return boxes + 8, scores


def moved(boxes):
    return [[[x + 8, y + 8, width, height] for x, y, width, height in frame] for frame in boxes]


def test_one_model_with_two_decoders_is_not_shared(toy, tmp_path):
    decoders = [save_traced(tmp_path / "plain"), save_traced(tmp_path / "shifted", shifted)]
    pipelines = [Pipeline(tmp_path, f'model="{toy}" decoder="{decoder}" device=cpu') for decoder in decoders]
    found = [pipeline.finish([picture(*PLACES[0])]).boxes for pipeline in pipelines]
    assert found == [EXPECTED[:1], moved(EXPECTED[:1])]


def test_setting_the_model_again_takes_up_another_decoder(toy, tmp_path):
    pipeline = Pipeline(tmp_path, f'model="{toy}" decoder="{save_traced(tmp_path / "plain")}" device=cpu')
    other = str(save_traced(tmp_path / "shifted", shifted))
    pipeline.detector.set_property("decoder", other)
    pipeline.detector.set_property("model", str(toy))
    deadline = time.monotonic() + 120
    while pipeline.detector.get_property("stats").get_value("decoder") != other:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert pipeline.finish([picture(*PLACES[0])]).boxes == moved(EXPECTED[:1])


class Middle(torch.nn.Module):
    """Takes YOLOv5's rows, and finds one box in the middle whatever they hold."""

    def forward(self, rows):
        return rows[:, :1, :6] * 0 + torch.tensor([0.25, 0.25, 0.75, 0.75, 0.9, 2])


@LONG
def test_it_follows_a_compiled_package(detect, tmp_path, device):
    require_shared_data()
    torch.jit.trace(Middle(), torch.rand(1, 9, 85)).save(tmp_path / "decoder")
    outcome = detect(tmp_path / "decoder", f"device={device}", real_package(device))
    assert (outcome.boxes, outcome.lines[0]["objects"][0]["label"]) == ([[[80, 80, 160, 160]]] * 4, "car")
