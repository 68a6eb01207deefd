"""What gst-torch redact hides."""

import numpy as np
import pytest
from redact_scenes import (
    FOUND,
    HEIGHT,
    LONG,
    MISSED,
    STANDING,
    WIDTH,
    draw,
    grey_frames,
    grey_videos,
    is_black,
    names,
    needs_encoder,
    part,
    redact,
    save,
)

from command_run import run_command
from model_user import toy_onnx

pytestmark = needs_encoder


def hills(shift=0, seed=1):
    """A grey landscape that has moved right by `shift` pixels."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    waves = [
        np.sin(across * (x - shift) + down * y + 40 * phase) for across, down, phase in random.normal(0, 0.07, (6, 3))
    ]
    return np.repeat((150 + 14 * sum(waves)).astype(np.uint8)[..., None], 3, axis=2)


def test_hides_people_before_and_between_the_times_that_the_model_finds_them(tmp_path):
    def pan(frame):
        return 90 * np.sin(min(max(frame - 4, 0), 31) / 5)

    # Each scene gives a frame's box, whether the model finds it, and the background.
    scenes = {
        "enters": [((12 * n - 60, 40, 20, 44), n >= 8, None) for n in range(20)],
        "rises": [((100, 160 - 8 * n, 20, 44), n >= 9, None) for n in range(16)],
        "stands": [(STANDING, n < 3 or n > 50, None) for n in range(55)],
        "walks": [((4 * n, 40, 20, 44), n < 8 or n > 45, None) for n in range(55)],
        "glimpsed": [((80 + 3 * n, 40, 20, 44), n == 8, None) for n in range(17)],
        "panned": [((110 + pan(n), 40, 20, 44), n < 4 or n > 36, hills(pan(n))) for n in range(40)],
    }
    for name, frames in scenes.items():
        pictures = [draw(box, FOUND if is_found else MISSED, ground) for box, is_found, ground in frames]
        save(tmp_path / f"in/{name}.mp4", pictures)
    redact(tmp_path / "in", tmp_path / "out")
    results = grey_videos(*(tmp_path / f"out/{name}.mp4" for name in scenes))
    for (name, frames), result in zip(scenes.items(), results, strict=True):
        shown = [
            n for n, (frame, (box, *_)) in enumerate(zip(result, frames, strict=True)) if not is_black(part(frame, box))
        ]
        assert shown == [], name
        assert np.mean(result < 45) < 0.35, name


def test_the_padding_and_the_times_can_be_set(tmp_path):
    video = save(tmp_path / "in.mp4", [draw(colour=FOUND if n in (6, 7, 20) else MISSED) for n in range(22)])
    redact(video, tmp_path / "out.mp4", "--padding", "1", "--look-ahead", "0.3", "--max-gap", "1")
    result = grey_frames(tmp_path / "out.mp4")
    assert [n for n, frame in enumerate(result) if is_black(part(frame, STANDING))] == [*range(3, 11), *range(17, 22)]
    assert np.count_nonzero(result[6, 60] < 45) == pytest.approx(3 * STANDING[2], abs=8)


@pytest.mark.parametrize("mode", ["blur", pytest.param("pixelate", marks=LONG)])
def test_other_modes_remove_detail_but_not_colour(tmp_path, mode):
    picture = draw()
    part(picture, STANDING)[::4] = (160, 0, 0)
    redact(save(tmp_path / "in.png", [picture]), tmp_path / "out.png", "--mode", mode, "--padding", "0")
    before, after = (
        part(each[0], STANDING).astype(int) for each in grey_videos(tmp_path / "in.png", tmp_path / "out.png")
    )
    edges = [np.count_nonzero(np.abs(np.diff(each[:, 12])) > 10) for each in (before, after)]
    assert edges[0] > 25
    assert edges[1] < 5
    assert after.mean() == pytest.approx(before.mean(), abs=5)


def test_skipped_frames_are_hidden_whole_at_a_cut_and_at_the_end(tmp_path):
    boxes = [(20 + 4 * n, 40, 20, 44) for n in range(15)]
    video = save(tmp_path / "in.mp4", [draw(box, ground=hills(seed=1 if n < 6 else 2)) for n, box in enumerate(boxes)])
    said = redact(video, tmp_path / "out.mp4", "--inference-interval", "4", "--classes", "blue", model="detr")
    assert "--threshold 0.3." in said, "DETR gets a higher threshold"
    result = grey_frames(tmp_path / "out.mp4")
    assert [n for n, frame in enumerate(result) if is_black(frame)] == [5, 6, 7, 13, 14]
    assert all(is_black(part(frame, box)) for frame, box in zip(result, boxes, strict=True))
    assert "5 frames had to be hidden whole" in said


def test_a_frame_at_the_models_cap_is_hidden_whole(tmp_path):
    full = draw(ground=draw((200, 20, 20, 30), (0, 255, 0)))
    video = save(tmp_path / "in.mp4", [draw(), full, draw()])
    said = redact(
        video,
        tmp_path / "out.mp4",
        "--layout",
        "end2end",
        "--input-size",
        "128x128",
        model="best-two",
        labels=names(tmp_path, "person", "b", "c"),
    )
    assert [is_black(frame) for frame in grey_frames(tmp_path / "out.mp4")] == [False, True, False]
    assert "1 frame had to be hidden whole" in said


def test_hides_every_class_of_people_by_default_and_past_max_detections(tmp_path):
    woman, car = (200, 20, 20, 30), (160, 100, 30, 20)
    picture = save(tmp_path / "in.png", [draw(ground=draw(woman, (0, 255, 0), draw(car, (0, 0, 255))))])
    said = redact(
        picture, tmp_path / "out.png", "--max-detections", "1", labels=names(tmp_path, "Pedestrian", "Woman", "Car")
    )
    (result,) = grey_frames(tmp_path / "out.png")
    assert [part(result, box).max() < 5 for box in (STANDING, woman, car)] == [True, True, False]
    assert "Hiding Pedestrian,Woman at --threshold 0.1." in said
    assert "Watch the result" in said


def test_a_model_with_one_class_hides_that(tmp_path):
    picture = save(tmp_path / "in.png", [draw()])
    flags = ["--layout", "yolov8-transposed", "--resize", "stretch", "--mode", "fill"]
    said = run_command("redact", toy_onnx("one-class"), picture, "out.png", *flags, cwd=tmp_path).stderr
    assert "Hiding the model's only class" in said
    (result,) = grey_frames(tmp_path / "out.png")
    assert result[len(result) // 2, result.shape[1] // 2] < 5 < result[0, 0]


@pytest.mark.parametrize(
    ("labels", "options", "remedy"),
    [
        pytest.param(
            ["cat", "dog", "bird"],
            [],
            "Its classes are cat, dog, bird. Choose what to hide with --classes.",
            marks=LONG,
        ),
        (["face", "plate", "text"], [], "Pass --classes face to hide only that."),
        (["person", "dog", "bird"], ["--classes", "person,dgo"], "Its classes are person, dog, bird."),
    ],
)
def test_a_class_that_the_model_lacks_is_an_error(tmp_path, labels, options, remedy):
    picture = save(tmp_path / "in.png", [draw()])
    assert remedy in redact(picture, tmp_path / "out.png", *options, labels=names(tmp_path, *labels), status=1)
    assert not (tmp_path / "out.png").exists()


@LONG
@pytest.mark.parametrize("option", [("--padding", "nan"), ("--look-ahead", "-1"), ("--mode", "boxes")])
def test_refuses_a_setting_that_would_hide_nothing(tmp_path, option):
    assert option[0] in redact(tmp_path / "in.mp4", tmp_path / "out.mp4", *option, status=2)


def test_outline_hides_the_shape_where_it_is_seen_and_the_box_elsewhere(tmp_path):
    upright, beam, corner = (125, 20, 20, 100), (85, 60, 100, 20), (86, 22, 12, 12)
    # A cross, which the model misses in one frame.
    colours = [MISSED if n == 6 else FOUND for n in range(12)]
    source = save(tmp_path / "in.mp4", [draw(beam, colour, draw(upright, colour)) for colour in colours])
    redact(source, tmp_path / "boxes.mp4", model="segment")
    redact(source, tmp_path / "outlines.mp4", "--outline", "--look-ahead", "0", model="segment")
    boxes, outlines = grey_videos(tmp_path / "boxes.mp4", tmp_path / "outlines.mp4")
    assert all(is_black(part(frame, corner)) for frame in boxes)
    assert all(is_black(part(frame, upright)) and is_black(part(frame, beam)) for frame in outlines)
    assert [n for n, frame in enumerate(outlines) if part(frame, corner).min() < 100] == [6]
    assert all(frame[:, :20].min() > 100 for frame in outlines)
    assert "--outline has nothing to follow" in redact(source, tmp_path / "none.mp4", "--outline", status=1)
