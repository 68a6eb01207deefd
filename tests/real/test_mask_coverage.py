"""How much of each person the masks hide, against ground truth. Run it with -s to see the figures."""

import os
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest

from reference import SHARED, json_lines, real_model

pytest.importorskip("gi").require_version("Gst", "1.0")
from gi.repository import Gst  # noqa: E402

WIDTH, HEIGHT, FRAMES = 768, 576, 795
BARE, PADDED, DEFAULT = "mask-padding=0 mask-hold=0", "mask-hold=0", ""
VIDEO = f'filesrc location="{SHARED}/data/video/pets09.mp4" ! decodebin ! video/x-raw,format=I420'
LONG = pytest.mark.skipif(not os.environ.get("GST_TORCH_ALL_TESTS"), reason="Set GST_TORCH_ALL_TESTS=1 to run it")


@pytest.fixture(scope="module")
def truth():
    """For each frame, each person's box."""
    boxes = defaultdict(dict)
    for line in (SHARED / "data/mot/PETS09-S2L1/gt.txt").read_text().splitlines():
        frame, person, x, y, width, height = map(float, line.split(",")[:6])
        boxes[int(frame) - 1][person] = [max(0, round(edge)) for edge in (x, y, x + width, y + height)]
    return boxes


@dataclass
class Coverage:
    people: list  # For each frame, the hidden share of each person.
    picture: list  # The hidden share of each frame.


def detector(properties):
    return f'torchdetect model="{real_model("yolov8n")}" classes=person {properties}'


def feed(camera):
    video = Gst.parse_launch(f"{VIDEO} ! appsink name=out sync=false max-buffers=4")
    video.set_state(Gst.State.PLAYING)
    while sample := video.get_by_name("out").emit("pull-sample"):
        camera.emit("push-sample", sample)
        time.sleep(1 / 80)
    camera.emit("end-of-stream")
    video.set_state(Gst.State.NULL)


def coverage(truth, before, overlays):
    """What each overlay hides. The picture is whitened first, so that only masks are black."""
    Gst.init(None)
    branches = [
        f"t. ! queue ! torchoverlay mode=fill {settings} ! appsink name=out{index} sync=false max-buffers=4"
        for index, settings in enumerate(overlays)
    ]
    pipeline = Gst.parse_launch(f"{before} ! videobalance contrast=0 brightness=1 ! tee name=t {' '.join(branches)}")
    results = [Coverage([], []) for _ in overlays]
    pipeline.set_state(Gst.State.PLAYING)
    if camera := pipeline.get_by_name("camera"):
        threading.Thread(target=feed, args=[camera], daemon=True).start()
    try:
        for frame in range(FRAMES):
            for index, result in enumerate(results):
                sample = pipeline.get_by_name(f"out{index}").emit("try-pull-sample", 120 * Gst.SECOND)
                luma = np.frombuffer(sample.get_buffer().extract_dup(0, WIDTH * HEIGHT), np.uint8)
                mask = luma.reshape(HEIGHT, WIDTH) < 128
                boxes = truth[frame].items()
                result.people.append({who: mask[box[1] : box[3], box[0] : box[2]].mean() for who, box in boxes})
                result.picture.append(np.count_nonzero(mask) / mask.size)
    finally:
        pipeline.set_state(Gst.State.NULL)
    return results


def is_found(box, line):
    def iou(found):
        width = min(box[2], found["x"] + found["width"]) - max(box[0], found["x"])
        height = min(box[3], found["y"] + found["height"]) - max(box[1], found["y"])
        shared = max(0, width) * max(0, height)
        return shared / ((box[2] - box[0]) * (box[3] - box[1]) + found["width"] * found["height"] - shared)

    return any(iou(found) > 0.5 for found in line["objects"])


def check_skipped_frames(truth, before, results):
    """Judges by the people whom the model found on the inferred frame before or after. Gives the picture's share."""
    (hidden,) = coverage(truth, f'{before} ! torchtrack ! torchpublish location="{results}"', [DEFAULT])
    lines = json_lines(results.read_text())
    inferred = [line["frame"] for line in lines if line["inferred"]]
    found = {at: {who for who, box in truth[at].items() if is_found(box, lines[at])} for at in inferred}
    shares = []
    for frame in sorted(set(range(FRAMES)) - set(inferred)):
        after = np.searchsorted(inferred, frame)
        known = set().union(*(found[at] for at in inferred[max(after - 1, 0) : after + 1]))
        shares += [share for who, share in hidden.people[frame].items() if who in known]
    shares = np.array(shares)
    print(
        f"\n{len(inferred)} frames inferred. Of {len(shares)} boxes on the others, {np.sum(shares < 0.05)} are clear "
        f"and {np.sum(shares < 0.5)} under half hidden; {np.mean(hidden.picture):.1%} of the picture is hidden"
    )
    assert len(shares) > 1000
    assert shares.min() >= 0.05
    assert np.mean(shares >= 0.5) >= 0.99
    return np.mean(hidden.picture)


@pytest.mark.parametrize(
    ("interval", "threshold"), [(10, 0.1), *(pytest.param(*case, marks=LONG) for case in [(10, 0.25), (5, 0.1)])]
)
def test_people_stay_hidden_between_inferences(truth, tmp_path, interval, threshold):
    before = f"{VIDEO} ! {detector(f'threshold={threshold} inference-interval={interval}')}"
    assert check_skipped_frames(truth, before, tmp_path / "out.jsonl") < 0.35


@LONG
def test_people_stay_hidden_under_live_overload(truth, tmp_path):
    # The frames keep the clip's own timestamps, but come eight times as fast, from a source that says it is live.
    before = f"appsrc name=camera is-live=true format=time max-bytes=0 ! {detector('threshold=0.1 device=cpu')}"
    check_skipped_frames(truth, before, tmp_path / "out.jsonl")


@LONG
def test_padding_and_holding_each_hide_more(truth):
    overlays = [BARE, PADDED, DEFAULT]
    well_hidden = []
    for settings, hidden in zip(
        overlays, coverage(truth, f"{VIDEO} ! {detector('threshold=0.1')}", overlays), strict=True
    ):
        shares = np.array([share for frame in hidden.people for share in frame.values()])
        well_hidden.append(np.mean(shares >= 0.9))
        print(
            f"\ntorchoverlay {settings}: of {len(shares)} boxes, {well_hidden[-1]:.2%} are nine tenths hidden and "
            f"{np.sum(shares < 0.5)} under half; {np.mean(hidden.picture):.1%} of the picture"
        )
    assert well_hidden[0] < well_hidden[1] < well_hidden[2]
    assert well_hidden[2] > 0.97
