"""gst_torch.detect() with the real command."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gst_torch
from camera_site import PASSWORD, Server, kill, wait_for
from ports import free_port
from reference import CHECKOUT

DOOR = '{"version": 1, "zones": [{"name": "door", "line": [[0.5, 1], [0.5, 0]]}]}'


def command_of(frames):
    return Path(f"/proc/{frames._child._process.pid}")


def test_a_video_gives_each_frame_with_its_objects(toy, walk):
    frames = list(gst_torch.detect(toy, walk, threshold=0.5, classes=["red", 1], iou_threshold=0.5, optimize=False))
    assert [(frame.source, frame.number, frame.width, frame.height) for frame in frames] == [
        (str(walk), number, 256, 144) for number in range(25)
    ]
    for frame in frames:
        (found,) = frame.objects
        assert (found.label, found.class_id, found.track_id) == ("red", 0, None)
        assert found.box == pytest.approx((20 + 6 * frame.number, 40, 68 + 6 * frame.number, 104), abs=2)
        assert frame.seconds == pytest.approx(frame.number / 25)
    with pytest.raises(gst_torch.OptionError, match="pictures=True"):
        _ = frames[0].picture


def test_prompts_reach_the_command(toy, photo):
    with pytest.raises(gst_torch.Error, match="takes no --prompts"):
        list(gst_torch.detect(toy, photo, prompts=["van", "hard hat"]))
    with pytest.raises(gst_torch.OptionError, match="has a comma"):
        gst_torch.detect(toy, photo, prompts=["hat, yellow"])


def test_pictures_are_upright_and_their_boxes_fit_them(toy, tmp_path):
    np, image, operations = (pytest.importorskip(name) for name in ("numpy", "PIL.Image", "PIL.ImageOps"))
    stored = image.new("RGB", (201, 120), "grey")
    stored.paste("red", (10, 20, 70, 60))
    for orientation in range(1, 9):
        exif = image.Exif()
        exif[0x0112] = orientation
        stored.save(tmp_path / f"{orientation}.png", exif=exif)
    frames = list(gst_torch.detect(toy, tmp_path, pictures=True))
    assert len(frames) == 8
    for frame in frames:
        upright = np.asarray(operations.exif_transpose(image.open(frame.source)))
        assert np.array_equal(frame.picture, upright)
        assert frame.picture.shape == (frame.height, frame.width, 3)
        assert frame.picture.flags.c_contiguous
        assert frame.picture.flags.writeable
        rows, columns = np.nonzero(upright[..., 0] == 255)
        (found,) = frame.objects
        assert found.box == pytest.approx((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), abs=2)
        assert frame.crop(found).mean(axis=(0, 1)) == pytest.approx((255, 0, 0), abs=15)


def test_failed_inputs_are_raised_after_the_others_under_their_exact_names(toy, walk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    good = ["--zones", "./[a,b]", "inspect", os.fsdecode(b"caf\xe9\n%41.mp4")]
    for name in good:
        shutil.copy(walk, name)
    Path("folder").mkdir()
    Path("folder/cut.mp4").write_bytes(walk.read_bytes()[:500])
    seen = []
    with pytest.raises(gst_torch.InputError, match=r"folder/cut\.mp4: ") as raised:
        seen.extend(frame.source for frame in gst_torch.detect(toy, [*good, Path("folder"), "absent.mp4"]))
    assert sorted(seen) == sorted(good * 25)
    assert {failure.source for failure in raised.value.failures} == {"folder/cut.mp4", "absent.mp4"}


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"model": "absent.torchscript"}, gst_torch.MissingFileError, "absent.torchscript"),
        ({"treshold": 0.5}, gst_torch.OptionError, "Did you mean --threshold"),
        ({"classes": "purple"}, gst_torch.OptionError, "purple"),
    ],
)
def test_an_error_has_a_type_and_the_words_of_the_command(toy, walk, options, kind, message):
    with pytest.raises(kind, match=message):
        list(gst_torch.detect(**{"model": toy, "source": walk} | options))


def test_a_file_waits_for_the_loop_and_stops_with_it(toy, walk):
    pytest.importorskip("numpy")
    frames = gst_torch.detect(toy, walk, pictures=True)
    waiting = frames._child._backlog._waiting
    for _ in frames:
        wait_for(lambda: len(waiting.get(str(walk), ())) >= 4, "the frames that have room")
        time.sleep(0.3)
        assert len(waiting[str(walk)]) == 4
        break
    assert not command_of(frames).exists()
    with pytest.raises(gst_torch.Error, match="was stopped"):
        iter(frames)


def test_a_slow_loop_gets_the_recent_frames_of_a_camera(toy, walk, tmp_path, request):
    server = Server(tmp_path)
    request.addfinalizer(server.kill)
    server.start()
    server.publish(walk, "locked")
    frames = gst_torch.detect(toy, server.uri("locked", f"ann:{PASSWORD}@"))
    with frames:
        first = next(frames)
        backlog = frames._child._backlog

        def newest():
            with backlog._changed:
                return max((each.line["frame"] for part in backlog._waiting.values() for _, each in part), default=0)

        wait_for(lambda: newest() > first.number + 40, "40 more frames")
        second = next(frames)
    assert second.number > first.number + 10
    assert PASSWORD not in repr(second) + repr(second.json)


@pytest.mark.usefixtures("stand_ins")
def test_the_events_that_are_left_come_with_a_repeat_of_the_last_picture(toy, tmp_path):
    pytest.importorskip("numpy")
    zones = tmp_path / "zones.json"
    zones.write_text(DOOR)
    *_, last = gst_torch.detect(toy, 74, pictures=True, zones=zones, max_latency=0)
    assert (last.closing, last.number, last.objects, [event.type for event in last.events]) == (True, 19, [], ["cross"])
    assert last.zones["door"].count_in == 1
    assert (last.picture[60, :, 0] > 128).argmax() == pytest.approx(4 * 19, abs=1)


def test_the_command_ends_when_python_is_killed_while_a_camera_is_offline(toy, tmp_path):
    code = f"""
import gst_torch, logging, sys
logging.basicConfig(stream=sys.stdout)
frames = gst_torch.detect({str(toy)!r}, "rtsp://127.0.0.1:{free_port()}/cam")
print(frames._child._process.pid)
next(frames)
"""
    with subprocess.Popen(
        [sys.executable, "-u", "-c", code],
        cwd=CHECKOUT / "python",
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
    ) as python:
        try:
            status = Path(f"/proc/{int(python.stdout.readline())}/status")
            assert python.stdout.readline().startswith(b"WARNING:gst_torch:")
        finally:
            kill(python)

    def has_ended():
        try:
            return "zombie" in status.read_text()
        except OSError:
            return True

    wait_for(has_ended, "the command to end")


def test_the_programs_of_the_manual(toy, toys, walk, tmp_path, monkeypatch, capsys):
    image = pytest.importorskip("PIL.Image")
    pytest.importorskip("numpy")
    monkeypatch.chdir(tmp_path)
    Path("yolo11n.onnx").symlink_to(toy)
    Path("plates.onnx").symlink_to(toys / "segment.torchscript")
    Path("ocr.onnx").symlink_to(toys / "reader.torchscript")
    Path("alphabet.txt").symlink_to(toys / "alphabet.txt")
    Path("street.mp4").symlink_to(walk)
    Path("zones.json").write_text(DOOR)
    Path("pictures").mkdir()
    image.new("RGB", (64, 48), "red").save("pictures/a.png")
    programs = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text(), re.DOTALL)
    outputs = [
        r"(\d+ red 0\.\d+ \(.*\)\n){25}",
        r"pictures/a\.png \['red'\]\n",
        r"pictures/a\.png \(.*\) =7\n",
        r"pictures/a\.png red reddish\n",
        r"0\.\d+ red \d+ cross door in\n\{'door': 1\}\n",
        r"1 frames; lost\.mp4 failed\n",
    ]
    for program, output in zip(programs, outputs, strict=True):
        exec(program.replace('"person", "car"', '"red", "green"').replace('"car"', '"red"'), {})
        assert re.fullmatch(output, capsys.readouterr().out)
