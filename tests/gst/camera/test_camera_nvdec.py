"""The source with the real NVDEC."""

import pytest

from camera_site import kill, wait_for
from camera_viewer import Gst, toy_detector

pytestmark = pytest.mark.skipif(Gst.ElementFactory.find("nvh264dec") is None, reason="No GPU")


def is_in_cuda_memory(camera):
    return camera.source.get_static_pad("src").get_current_caps().get_features(0).contains("memory:CUDAMemory")


def test_frames_reach_the_detector_in_cuda_memory_whatever_the_camera_returns_with(server, clips, view):
    viewer, camera = view(server.uri(), through=f"{toy_detector('detect', 'cuda')} !")
    for clip, width in {"h264": 320, "h265": 256, "with-audio": 192}.items():
        publisher = server.publish(clips[clip])
        camera.wait_for_frames(width=width)
        assert is_in_cuda_memory(camera)
        kill(publisher)
        camera.wait_for_state("offline")
    assert not [warning for warning in viewer.warnings() if "CUDA context" in warning or "cannot decode" in warning]
    assert viewer.is_undisturbed()


def test_software_decodes_a_file_that_nvdec_cannot(clips, view):
    viewer, camera = view(clips["full-chroma"].as_uri(), through=f"{toy_detector('detect', 'cuda')} !")
    wait_for(viewer.has_ended, "EOS")
    assert len(camera.frames) == 25
    assert not viewer.errors()


def test_software_decodes_a_camera_that_nvdec_cannot(server, clips, view):
    server.publish(clips["full-chroma"])
    viewer, camera = view(server.uri(), through=f"{toy_detector('detect', 'cuda')} !")
    camera.wait_for_frames()
    assert not is_in_cuda_memory(camera)
    assert viewer.is_undisturbed()
