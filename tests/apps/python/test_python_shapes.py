"""Masks, keypoints, rotated boxes and second models in the Python package."""

import dataclasses
import itertools
import pickle
import sys

import numpy as np
import pytest

import gst_torch
from gst_torch._objects import make_objects
from gst_torch._orientation import Orientation
from turned_photos import RED_BOX, RED_PIXELS, save_in_every_orientation


def test_every_shape_is_upright(toys, tmp_path, monkeypatch):
    save_in_every_orientation(tmp_path)
    others = [toys / "pose.torchscript", toys / "obb.torchscript"]
    frames = list(gst_torch.detect(toys / "segment.torchscript", tmp_path, also=others, pictures=True))
    assert len(frames) == 8
    for frame in frames:
        masked, posed, turned = sorted(frame.objects, key=lambda found: found.id)
        assert np.array_equal(masked.mask.to_array(), RED_PIXELS)
        assert masked.mask.area == RED_PIXELS.sum()
        assert (frame.picture[masked.mask] == (255, 0, 0)).all()
        assert np.array(posed.keypoints)[:, :2] == pytest.approx(np.linspace(RED_BOX[:2], RED_BOX[2:], 17), abs=0.1)
        assert posed.keypoints[16].confidence == pytest.approx(0.2)
        expected = gst_torch.RotatedBox(47, 45, 86, 50, 0.3).corners
        assert np.array(sorted(turned.rotated.corners)) == pytest.approx(np.array(sorted(expected)), abs=0.1)
        assert (masked.keypoints, masked.rotated, posed.mask, posed.parent) == ((), None, None, None)
    assert pickle.loads(pickle.dumps(frame.objects)) == frame.objects

    monkeypatch.setitem(sys.modules, "numpy", None)
    assert sum((right - left) * (bottom - top) for left, top, right, bottom in masked.mask.strips()) == masked.mask.area
    with pytest.raises(gst_torch.InstallationError, match="needs NumPy"):
        masked.mask.to_array()


def test_second_models_have_their_own_options(toy, toys, photo):
    child = gst_torch.Model(toys / "segment.torchscript", within=["red"], threshold=0.5)
    reader = gst_torch.Model(toys / "reader.torchscript", labels=toys / "alphabet.txt", attribute="plate")
    then = [child, reader, toys / "looks.torchscript"]
    (frame,) = gst_torch.detect(toy, photo, then=then, also=toys / "helmet.torchscript", tiles=False)
    parent, found = sorted(frame.objects, key=lambda found: found.id)
    assert (found.parent, frame.children(parent), frame.children(found)) == (parent, [found], [])
    assert (found.attributes["plate"].text, found.attributes["plate"].label, parent.attributes) == ("=7", None, {})
    assert found.attributes["embedding"].embedding == pytest.approx((0.5, -0.5, -0.5), abs=0.15)
    assert frame.attributes == {"class": gst_torch.Attribute("no", 0, confidence=pytest.approx(1, abs=0.01))}
    assert dataclasses.asdict(found)["parent"]["label"] == "red"
    assert len({found, parent}) == 2


def test_parents_are_found_whatever_their_ids_and_order():
    box = {"class_id": 0, "confidence": 1, "x": 0, "y": 0, "width": 1, "height": 1}
    for car, plate, letter in itertools.permutations(range(3)):
        entries = [
            box | {"label": "letter", "id": letter, "parent": plate},
            box | {"label": "car", "id": car},
            box | {"label": "plate", "id": plate, "parent": car},
        ]
        objects = make_objects(entries, Orientation.named(None), (1, 1))
        assert [found.parent and found.parent.label for found in objects] == ["plate", None, "car"]
        assert objects[0].parent is objects[2]
