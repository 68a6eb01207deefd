from itertools import pairwise

import pytest

from camera_site import wait_for
from camera_viewer import Gst


def is_live(camera):
    query = Gst.Query.new_latency()
    assert camera.source.get_static_pad("src").query(query)
    return query.parse_latency()[0]


@pytest.mark.parametrize("clip", ["h264", "h265", "mjpeg", "vp9", "with-audio"])
def test_a_file_plays_once(clips, view, clip):
    viewer, camera = view(clips[clip].as_uri())
    wait_for(viewer.has_ended, "EOS")
    assert [frame.pts for frame in camera.frames] == [40 * Gst.MSECOND * number for number in range(25)]
    assert not is_live(camera)
    assert viewer.changes() == ["connecting", "streaming", "stopped"]
    assert viewer.errors() + viewer.warnings() == []


@pytest.mark.parametrize("clip", ["with-audio", "unseekable"])
def test_a_looped_file_is_a_live_source(clips, view, clip):
    viewer, camera = view(clips[clip].as_uri(), "loop=true")
    camera.wait_for_frames(55)
    frames = camera.frames[:55]
    assert is_live(camera)
    assert all(frame.pts <= frame.running_time for frame in frames)
    assert {second.pts - first.pts for first, second in pairwise(frames)} == {40 * Gst.MSECOND}
    assert viewer.changes() == ["connecting", "streaming"]
    assert viewer.warnings() == []
    assert viewer.is_undisturbed()


def test_the_size_may_change_within_a_stream(clips, view, tmp_path):
    clip = tmp_path / "both.h264"
    clip.write_bytes(clips["unseekable"].read_bytes() + clips["unseekable-wider"].read_bytes())
    viewer, camera = view(clip.as_uri())
    wait_for(viewer.has_ended, "EOS")
    assert [frame.width for frame in camera.frames] == [128] * 25 + [224] * 25
