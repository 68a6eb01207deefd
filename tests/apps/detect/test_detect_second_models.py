"""detect's --then, --also and --reid, a classifier alone, and --tiles and --region."""

import csv
import json
import re
import shlex
import subprocess

import numpy as np
import pytest
from PIL import Image

from command_run import FFMPEG, files_under, run_command
from model_user import LONG
from reference import CHECKOUT, TASKS, made_once

PAGE = (CHECKOUT / "docs/command-second-models.md").read_text()
TEXTS, PLATES, HELMETS, LOOKS, ALONE, FACES, OUTLINES = (
    shlex.split(line) for line in re.findall(r"^gst-torch (.*)$", PAGE, re.MULTILINE)
)
BARE = ["--input-size", "128x128", "--layout", "yolov8"]


@pytest.fixture(scope="module")
def street(run_folder):
    """A red rectangle crosses the middle. Then the same one crosses it with a blue square in it, lower down."""
    scene = (
        "color=gray:256x256:25[road];color=red:48x64:25,drawbox=14:10:20:20:blue:fill:enable='gt(t,1)'[it];"
        "[road][it]overlay=20+6*mod(round(25*t)\\,26):if(gt(t\\,1)\\,170\\,20)"
    )
    file = run_folder / "helmets.mp4"
    line = [*FFMPEG, "-filter_complex", scene, "-frames:v", "52", "-pix_fmt", "yuv420p", "-qp", "10", file]
    return made_once(file, lambda: subprocess.run(line, check=True))


@pytest.fixture
def run(toy, toys, street, tmp_path):
    """Runs the command in a folder that has the manual's files. Its cars and people are red, and its plates blue."""
    names = {"helmet.onnx": "helmet", "ocr.onnx": "reader", "osnet.onnx": "looks", "yolo11n-seg.onnx": "segment"}
    links = {name: toys / f"{kind}.torchscript" for name, kind in names.items()}
    links |= {
        "yolo11n.onnx": toy,
        "plates.onnx": toy,
        "faces.onnx": toy,
        "unnamed.onnx": toy.with_name("bare.torchscript"),
        "alphabet.txt": toys / "alphabet.txt",
        "street.mp4": street,
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    (tmp_path / "site.json").write_text(re.search(r"```json\n(.*?)```", PAGE, re.DOTALL)[1])
    (tmp_path / "pictures").mkdir()
    picture = Image.new("RGB", (400, 200), "gray")
    picture.paste("red", (40, 40, 160, 140))
    picture.save(tmp_path / "pictures/bare.png")
    picture.paste("blue", (80, 80, 120, 100))
    picture.save(tmp_path / "pictures/plate.png")

    def run_line(*words, status=0):
        as_toys = {
            "car,truck,bus": ["red"],
            "person": ["red"],
        }
        as_toys |= {name: [name, "--classes", "blue"] for name in ("plates.onnx", "faces.onnx")}
        words = [each for word in words for each in as_toys.get(word, [word])]
        return run_command(*words, cwd=tmp_path, status=status)

    return run_line


def sheet(file):
    with file.open(encoding="utf-8-sig", newline="") as rows:
        return list(csv.DictReader(rows))


def test_plate_then_text_and_its_sheet_goes_with_the_reader(run, tmp_path):
    file = tmp_path / "results/attributes.csv"
    without_reader = [*TEXTS[:3], *TEXTS[-2:]]
    run(*TEXTS)
    assert [(row["class"], row["text_answer"]) for row in sheet(file)] == [("blue", "'007")]
    run(*without_reader)
    assert not file.exists()
    run(*TEXTS)
    file.write_text("my corrections")
    run(*without_reader)
    assert file.read_text() == "my corrections"


def test_car_then_plate_then_text(run, tmp_path):
    finished = run(*PLATES, "--coco")
    objects = {line["source"]: sorted(line["objects"], key=lambda each: each["id"]) for line in finished.lines}
    assert [each["label"] for each in objects["pictures/bare.png"]] == ["red"]
    car, plate = objects["pictures/plate.png"]
    assert (plate["label"], plate["parent"], plate["attributes"]["text"]["text"]) == ("blue", car["id"], "007")
    assert [plate[key] for key in ("x", "y", "width", "height")] == pytest.approx([80, 80, 40, 20], abs=2)
    assert re.search(r"Attribute text +Answers\n007 +1\n", finished.stderr)

    (row,) = sheet(tmp_path / "results/attributes.csv")
    assert (row["input"], row["class"], row["parent_class"]) == ("pictures/plate.png", "blue", "red")
    assert (row["text_answer"], float(row["text_confidence"]) > 0.9) == ("'007", True)
    coco = json.loads((tmp_path / "results/dataset/annotations/instances_default.json").read_text())
    assert [(each["category_id"], each.get("attributes")) for each in coco["annotations"]] == [
        (1, None),
        (1, None),
        (6, {"text": "007"}),
    ]

    assert "Skipped 2 inputs" in run(*PLATES, "--coco").stderr
    assert "Skipped" not in run(*PLATES, "--coco", "--attribute", "plate").stderr


def test_a_zone_counts_by_a_classifiers_answer(run, tmp_path):
    zones = json.loads((tmp_path / "site.json").read_text())
    zones["zones"].append({"name": "all", "line": zones["zones"][0]["line"]})
    (tmp_path / "site.json").write_text(json.dumps(zones))
    line = [*HELMETS, "--no-video", "--then", "ocr.onnx", "--labels", "alphabet.txt", "--attribute", "<b>"]
    for _ in ("runs", "is skipped"):
        assert re.search(r"Attribute helmet +Answers\nno +1\nyes +1\n", run(*line).stderr)
    events = [(row["zone"], row["helmet_answer"], row["<b>_answer"]) for row in sheet(tmp_path / "survey/events.csv")]
    assert sorted(events) == [("all", "no", "'=7"), ("all", "yes", "'007"), ("bare-headed", "no", "'=7")]
    assert [row["helmet_answer"] for row in sheet(tmp_path / "survey/attributes.csv")] == ["no", "yes"]
    report = (tmp_path / "survey/report.html").read_text()
    assert "<th><bdi>&lt;b&gt;</bdi></th>" in report
    assert "<td><bdi>007</bdi></td><td>1</td><td>0</td><td>1</td><td>50.0%</td>" in report


def test_a_zones_unknown_attribute_is_put_in_the_commands_words(run):
    message = run(*(word for word in HELMETS if word not in ("--attribute", "helmet")), status=1).stderr
    assert "Give its classifier --attribute helmet." in message
    assert not re.search("torch(classify|zones)", message)


def test_a_reader_stays_within_the_objects_of_an_unnamed_detector(run):
    first = ["detect", "yolo11n.onnx", "pictures/plate.png", "--classes", "red"]
    (line,) = run(*first, "--then", "unnamed.onnx", *BARE, "--then", "ocr.onnx", "--labels", "alphabet.txt").lines
    found = sorted((each["label"], each["class_id"], "attributes" in each) for each in line["objects"])
    assert found == [("red", 0, False), ("unnamed_0", 0, True), ("unnamed_2", 2, True)]


@pytest.mark.skipif(not (TASKS / "weights/clp_det.onnx").exists(), reason="No real weights")
def test_a_class_that_the_layout_names_keeps_its_name(run):
    (line,) = run("detect", "yolo11n.onnx", TASKS / "plates/004.jpg", "--also", TASKS / "weights/clp_det.onnx").lines
    assert "license_plate" in [each["label"] for each in line["objects"]]


def test_a_default_within_is_for_one_detector(run):
    line = ["detect", "yolo11n.onnx", "pictures/bare.png", "--then", "yolo11n.onnx", "--then", "helmet.onnx"]
    assert 'also look within the "red" of yolo11n.onnx, which has the same name' in run(*line, status=1).stderr
    assert ["attributes" in each for each in run(*line, "--within", "red").lines[0]["objects"]] == [True, True]
    # A classifier runs after all detectors, even those that the line names later.
    line = ["detect", "unnamed.onnx", "pictures", *BARE, "--then", "helmet.onnx", "--also", "yolo11n.onnx"]
    assert "same id. Give unnamed.onnx names of its own with --labels" in run(*line, status=1).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--yolo --region 0,0,0.5,1", "Leave --region out"),
        ("--coco --then plates.onnx --region 0,0,0.5,1", "Leave --region out"),
        ("--coco --also plates.onnx --inference-interval 2", "the same --inference-interval"),
    ],
)
def test_labels_need_whole_pictures(run, words, message):
    assert message in run("detect", "yolo11n.onnx", "pictures", "--out", "out", *words.split(), status=1).stderr


def test_a_training_set_leaves_out_frames_with_skipped_objects(run, tmp_path):
    flags = ["--out", "out", "--no-video", "--yolo", "--coco", "--crops", "--classes", "red", "--then", "plates.onnx"]
    finished = run("detect", "yolo11n.onnx", "street.mp4", *flags, "--inference-interval", "4")
    assert "leaves out 39 frames" in finished.stderr
    pictures = [f"street@{number:06}.jpg" for number in range(0, 52, 4)]
    dataset = tmp_path / "out/dataset"
    assert files_under(dataset / "images") == pictures
    assert len(files_under(dataset / "labels")) == len(pictures)
    coco = json.loads((dataset / "annotations/instances_default.json").read_text())
    assert [image["file_name"] for image in coco["images"]] == pictures
    assert len(files_under(tmp_path / "out/crops/red")) == 52


def test_reid_runs_before_the_tracker_and_classifiers_after_it(run, tmp_path, monkeypatch):
    monkeypatch.setenv("GST_DEBUG", "GST_ELEMENT_PADS:4")
    finished = run(*LOOKS[:-2], "--then", "helmet.onnx", *LOOKS[-2:])
    links = re.findall(r"trying to link element (torch[a-z]+)\d+:\S+ to element", finished.stderr)
    assert links[-5:] == ["torchdetect", "torchclassify", "torchtrack", "torchclassify", "torchpublish"]
    found = finished.lines[10]["objects"][0]
    assert (found["track_id"] is None, list(found["attributes"])) == (False, ["class"])


def test_a_classifier_alone_answers_for_each_picture(run, tmp_path):
    finished = run(*ALONE)
    answers = {line["source"]: line["attributes"]["class"]["label"] for line in finished.lines}
    assert answers == {"pictures/bare.png": "no", "pictures/plate.png": "yes"}
    assert {row["input"]: row["class_answer"] for row in sheet(tmp_path / "results/attributes.csv")} == answers
    assert "No objects" not in finished.stderr


@pytest.mark.parametrize("interval", [pytest.param("1", marks=LONG), "5"])
def test_redact_hides_only_what_the_second_model_finds(run, tmp_path, interval):
    finished = run(*FACES[:4], "--mode", "fill", "--look-ahead", "0", "--inference-interval", interval, *FACES[4:])
    assert "Hiding blue within red at --threshold 0.1." in finished.stderr
    raw = [*FFMPEG, "-i", tmp_path / "hidden.mp4", "-pix_fmt", "rgb24", "-f", "rawvideo", "-"]
    frames = np.frombuffer(subprocess.run(raw, capture_output=True, check=True).stdout, np.uint8).reshape(
        -1, 256, 256, 3
    )
    assert len(frames) == 52
    assert not ((frames[..., 2] > 200) & (frames[..., 0] < 60)).any()
    assert frames[40, 228, 20 + 6 * 14 + 24] == pytest.approx((255, 0, 0), abs=20)


def test_redact_hides_what_also_finds_although_a_second_model_follows(run, tmp_path):
    picture = Image.open(tmp_path / "pictures/plate.png")
    picture.paste("lime", (280, 60, 340, 120))
    picture.save(tmp_path / "in.png")
    line = ["redact", "yolo11n.onnx", "in.png", "out.png", "--mode", "fill", "--classes", "red", "--overwrite"]
    line += ["--also", "yolo11n.onnx", "--classes", "green", "--then", "faces.onnx"]
    for more, plate in (([], (0, 0, 0)), (["--within", "red,green"], (0, 255, 0))):
        run(*line, *more)
        seen = [Image.open(tmp_path / "out.png").getpixel(at)[:3] for at in ((45, 45), (100, 90), (310, 90))]
        assert seen == [(255, 0, 0), (0, 0, 0), plate]


def test_redact_prefers_a_second_models_outline_to_the_first_ones_box(run, tmp_path):
    picture = Image.new("RGB", (256, 256), "gray")
    picture.paste("red", (118, 40, 138, 200))
    picture.paste("red", (48, 110, 208, 130))
    picture.save(tmp_path / "in.png")
    (tmp_path / "red.txt").write_text("red\n")
    line = ["redact", "yolo11n.onnx", "in.png", "out.png", "--mode", "fill", "--overwrite", *OUTLINES[4:]]

    def redacted(*more):
        said = run(*line, "--labels", "red.txt", *more).stderr
        pixels = np.asarray(Image.open(tmp_path / "out.png").convert("RGB"))
        assert not (pixels == (255, 0, 0)).all(2).any()
        return (pixels == 0).all(2), float(re.search(r"([\d.]+)%", said)[1])

    outline, _ = redacted()
    assert not outline[45, 53]
    box, percent = redacted("--threshold", "0.99")  # The second model finds nobody.
    assert box[45, 53]
    assert percent == pytest.approx(100 * box.mean(), abs=3)


def test_redact_asks_each_detector_for_the_fragments_in_its_tiles(run, monkeypatch):
    monkeypatch.setenv("GST_DEBUG", "torchdetect:4")
    line = ["redact", "yolo11n.onnx", "pictures/plate.png", "out.png", "--classes", "red", "--tiles"]
    assert run(*line, "--then", "faces.onnx").stderr.count("fragments in tiles are reported") == 2


@pytest.mark.parametrize("flag", ["--inference-interval=5", "--region=0,0,0.5,1"])
def test_redact_refuses_what_a_second_model_would_not_see(run, flag):
    assert flag.partition("=")[0] in run(*FACES, flag, status=1).stderr


def test_redact_puts_an_ambiguous_id_in_the_commands_words(run):
    line = ["redact", "yolo11n.onnx", "pictures/plate.png", "out.png", "--classes", "red", "--also", "yolo11n-seg.onnx"]
    assert '--within has "0"' in run(*line, "--then", "faces.onnx", "--within", "0", status=1).stderr


def test_redact_refuses_a_region(run):
    assert "Leave --region out" in run(*FACES, "--region", "0,0,0.5,1", status=1).stderr


def test_drawing_flags_reach_the_overlay_and_count_in_the_record(run, tmp_path):
    line = ["detect", "yolo11n.onnx", "pictures/bare.png", "--out", "out", "--draw", "boxes", "--colors"]
    for colour in ((0, 255, 0), (255, 255, 0)):
        run(*line, "red=#" + bytes(colour).hex())
        drawn = np.asarray(Image.open(tmp_path / "out/bare.png"))
        assert (drawn == colour).all(2).sum() > 200
        assert (drawn[:30] == 128).all(), "A label was drawn"
    assert "--colors" in run(*line, "red=nocolour", status=1).stderr


def test_tiles_and_the_region_count_in_the_record(run):
    line = ["detect", "yolo11n.onnx", "--out", "out", "--no-video"]
    run(*line, "--tiles", "pictures")
    assert "Skipped 2 inputs" in run(*line, "--tiles", "true", "pictures").stderr
    assert "Skipped" not in run(*line, "pictures").stderr
    assert [line["objects"] for line in run(*line, "pictures", "--region", "0.5,0,0.5,1").lines] == [[], []]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("--within red", 2, "--within: It is for a model that looks within objects, so put it after --then MODEL."),
        ("--then helmet.onnx --within rad", 1, '--then helmet.onnx: --within has "rad", which no detector before it'),
        pytest.param("-c red --then helmet.onnx --within blue", 1, "to the --classes of yolo11n.onnx.", marks=LONG),
        ("--then helmet.onnx --tiles", 1, "--then helmet.onnx: --tiles is for a detector, and this model is a classif"),
        ("--then helmet.onnx --then ocr.onnx", 1, "--then ocr.onnx: The model reads text in 4 symbols"),
        ("--then helmet.onnx --then helmet.onnx", 1, 'both are named "class". Give it another name with --attribute'),
        ("--reid helmet.onnx", 1, "--reid helmet.onnx: The model gives no embeddings"),
        pytest.param("--attribute a", 1, "--attribute is for a classifier, and this model is a detector", marks=LONG),
        pytest.param("--then lost.onnx", 1, "--then lost.onnx: There is no such file", marks=LONG),
        pytest.param("--output results", 2, "Did you mean --out?", marks=LONG),
    ],
)
def test_a_mistake_names_its_model_and_flag(run, words, status, message):
    finished = run("detect", "yolo11n.onnx", "pictures", *words.split(), status=status)
    assert finished.stdout == ""
    assert finished.stderr.count("Error: ") == 1
    assert message in finished.stderr


@pytest.mark.parametrize("flags", ["--track", pytest.param("--out out --yolo", marks=LONG)])
def test_a_classifier_alone_has_no_objects_to_track_or_save(run, flags):
    assert "is a classifier" in run("detect", "helmet.onnx", "pictures", *flags.split(), status=1).stderr


def test_a_second_model_is_exported_once_with_its_own_flags(user, toy, toys, photo):
    user.environment["MOCK_MODEL"] = str(toys / "helmet.torchscript")
    for _ in range(2):
        result = user.run("gst-torch", "detect", toy, photo, "--then", "owner/helmet", "--size", "128x128")
        assert json.loads(result.stdout)["objects"][0]["attributes"]["class"]["label"] == "no", result.stderr
    (export,) = user.exports()
    assert export.startswith("owner/helmet ")
    assert "--size=128x128" in export
