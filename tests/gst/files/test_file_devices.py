"""Needs neither FFmpeg nor PyGObject, which a machine with a GPU may lack."""

import re
from itertools import groupby
from pathlib import Path

import pytest

from reference import COCO, SHARED, json_lines, run


@pytest.mark.skipif(not COCO.is_dir(), reason="No real pictures and videos")
def test_videos_stay_in_cuda_memory_between_pictures(device, folder, build, tmp_path):
    clip = SHARED / "data/video/person_hevc.mkv"
    for name, file in {"a.jpg": COCO / "000.jpg", "b.mkv": clip, "c.jpg": COCO / "001.jpg", "d.mkv": clip}.items():
        (folder / name).symlink_to(file)
    detect = ["torchdetect", "name=detect", f"model={build}/tests/toy-models/v8.torchscript", f"device={device}"]
    publish = ["torchpublish", f"location={tmp_path}/out.jsonl"]
    log = run(
        "gst-launch-1.0", "-v", "torchfilesrc", f"location={folder}", "!", *detect, "!", *publish, "!", "fakesink"
    )

    assert "WARNING" not in log  # Frames from another CUDA context would get one.
    if device == "cuda":
        memories = re.findall(r"detect\.GstPad:sink: caps = video/x-raw(\(memory:CUDAMemory\))?,", log)
        assert [bool(memory) for memory, _ in groupby(memories)] == [False, True, False, True]
    lines = json_lines((tmp_path / "out.jsonl").read_text())
    places = {
        name: [line["pts"] for line in own] for name, own in groupby(lines, lambda line: Path(line["source"]).name)
    }
    assert places["a.jpg"] == places["c.jpg"] == [0]
    assert places["b.mkv"] == places["d.mkv"] == sorted(set(places["b.mkv"]))
    assert len(places["b.mkv"]) > 10
    assert all(line["inferred"] for line in lines)
