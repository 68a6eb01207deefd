"""Cameras that come and go leave nothing behind. `./run endurance` runs the long forms and shows their figures."""

import ctypes
import gc
import mmap
import os
import time
from pathlib import Path

import pytest

from camera_site import kill, wait_for
from camera_viewer import Gst, held, toy_detector

IS_LONG = "GST_TORCH_ALL_TESTS" in os.environ
CYCLES = 500 if IS_LONG else 5
AT_ONCE = 5
IDLE_SECONDS = 0.7  # An ended task's thread idles for half a second.


class HeapFigures(ctypes.Structure):
    """Two fields of glibc's mallinfo2."""

    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("allocated", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def megabytes():
    """Allocated, which a leak raises, and resident, which also counts what malloc keeps for later."""
    gc.collect()
    read_heap = ctypes.CDLL(None).mallinfo2
    read_heap.restype = HeapFigures
    heap = read_heap()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    return (heap.mapped + heap.allocated) / 1e6, resident / 1e6


def expect_nothing_left_by(step):
    """Each step is AT_ONCE cycles."""
    for _ in range(CYCLES // AT_ONCE // 5 + 1):
        step()
    time.sleep(IDLE_SECONDS)
    before, memory = held(), [megabytes()]
    for done in range(AT_ONCE, CYCLES + 1, AT_ONCE):
        step()
        if done % 100 == 0:
            time.sleep(IDLE_SECONDS)
            memory.append(megabytes())
    wait_for(lambda: all(count <= before[kind] for kind, count in held().items()), f"a return to {before}")
    print(f"\nAfter {CYCLES} times: {held()} ({before} before)")
    if IS_LONG:
        allocated, resident = zip(*memory, strict=True)
        print("Allocated MB, by the hundred:", *(f"{each:.1f}" for each in allocated))
        print("Resident MB, by the hundred:", *(f"{each:.0f}" for each in resident))
        # Two samples at each end, since each includes the frames that are in flight.
        assert min(allocated[-2:]) < 1.02 * max(allocated[:2])


def frames_of(branch):
    return branch.get_by_name("detect").get_property("stats").get_value("frames")


def test_cameras_are_added_restarted_and_removed_while_another_plays(server, clips, view):
    server.publish(clips["fast"], "cam-passing")
    server.publish(clips["h264"])
    viewer, steady = view(server.uri(), through=f"{toy_detector('steady')} !")
    steady.wait_for_frames(1)
    stops = []

    def cycle():
        lines = (
            f"torchcamerasrc uri={server.uri('cam-passing')} latency=0 transport={('tcp', 'udp')[number % 2]} "
            f"! {toy_detector('detect')} ! fakesink async=false"
            for number in range(AT_ONCE)
        )
        branches = [Gst.parse_bin_from_description(line, False) for line in lines]
        for branch in branches:
            viewer.pipeline.add(branch)
        # The second time they are stopped while they connect.
        for frames in (1, 0):
            for branch in branches:
                assert branch.sync_state_with_parent()
            for branch in branches:
                wait_for(lambda branch=branch, frames=frames: frames_of(branch) >= frames, "a frame")
                began = time.monotonic()
                assert branch.set_state(Gst.State.NULL) == Gst.StateChangeReturn.SUCCESS
                stops.append(time.monotonic() - began)
        for branch in branches:
            viewer.pipeline.remove(branch)
        steady.wait_for_frames(1)
        assert viewer.is_undisturbed()
        assert steady.state == "streaming"
        viewer.forget()

    expect_nothing_left_by(cycle)
    print(f"Longest stop: {1000 * max(stops):.0f} ms (target: under 2000)")


@pytest.mark.skipif(not IS_LONG, reason="Set GST_TORCH_ALL_TESTS=1")
def test_cameras_reconnect_again_and_again(server, clips, play):
    names = tuple(f"cam{number}" for number in range(AT_ONCE))
    lines = (
        f"torchcamerasrc name={name} uri={server.uri()} latency=0 transport={('tcp', 'udp')[number % 2]} "
        f"! {toy_detector(f'{name}-detect')} ! fakesink name={name}-sink"
        for number, name in enumerate(names)
    )
    viewer = play(" ".join(lines), names)

    def cycle():
        publisher = server.publish(clips["fast"])
        wait_for(lambda: all(camera.state == "streaming" for camera in viewer.branches), "their return")
        kill(publisher)
        for camera in viewer.branches:
            camera.wait_for_state("offline")
        assert viewer.is_undisturbed()
        viewer.forget()

    expect_nothing_left_by(cycle)
    print(f"Stop: {1000 * viewer.stop():.0f} ms (target: under 2000)")
