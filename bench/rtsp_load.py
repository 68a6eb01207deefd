"""Many RTSP cameras, each with its own publisher, that all connect in the same instant."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/gst/camera"))

from camera_site import Server
from live_streams import CAMERAS, report_latency
from measuring import Measurement, measure_for, report
from pipelines import clip, detector
from reference import run

SECONDS = 145  # Two minutes with all of them playing.
FRAME_MS = 1000 / 30
KEY_FRAME_SECONDS = 2


@contextmanager
def served_cameras(cameras: int) -> Iterator[list[str]]:
    """Gives the cameras' URIs."""
    with TemporaryDirectory() as folder, ExitStack() as stack:
        video = Path(folder, "clip.mp4")
        run("ffmpeg", "-r", "30", "-i", clip(1), "-c", "copy", video)
        server = Server(Path(folder))
        stack.callback(server.kill)
        server.start()
        names = [f"cam-{i}" for i in range(cameras)]
        for name in names:
            server.publish(video, name)
            time.sleep(KEY_FRAME_SECONDS / cameras)  # Cameras are not in step.
        time.sleep(3)
        yield [server.uri(name) for name in names]


def measure_cameras(uris: list[str], seconds: int) -> Measurement:
    line = "".join(
        f"torchcamerasrc uri={uri} ! {detector(f'device=cuda name=timed{i}')} ! fakesink sync=false async=false "
        for i, uri in enumerate(uris)
    )
    return measure_for(line, seconds)


def report_cameras(measured: Measurement) -> None:
    cameras = measured.timed
    if absent := sum(not camera.timestamps_ms for camera in cameras):
        raise RuntimeError(f"{absent} cameras gave no frame")
    last_start = max(camera.timestamps_ms[0] + camera.delays_ms[0] for camera in cameras) / 1000
    report(f"First result of the last of {len(cameras)} cameras", f"{last_start:.1f} s", "")
    end = max(camera.timestamps_ms[-1] for camera in cameras)
    together = end / 1000 - last_start
    report("All played together for", f"{together:.0f} s", "", "120 s", together >= 120)
    report("Frames skipped", str(measured.skipped), f"{measured.frames} decoded", "none", measured.skipped == 0)
    # Timestamps follow the packets' arrival, so only a long span tells how many frames were sent.
    share = measured.frames / sum((end - camera.timestamps_ms[0]) / FRAME_MS + 1 for camera in cameras)
    gap = max(later - earlier for camera in cameras for earlier, later in pairwise(camera.timestamps_ms))
    report(
        "Decoded, from a camera's first frame on", f"{share:.2%}", f"{gap:.0f} ms longest gap", "99.9%", share > 0.999
    )
    report_latency(measured)
    latencies, delays = defaultdict(list), defaultdict(list)
    for camera in cameras:
        for stamp, delay, latency in zip(camera.timestamps_ms, camera.delays_ms, camera.latencies_ms, strict=True):
            latencies[(stamp + delay) // 5000].append(latency)
            delays[(stamp + delay) // 5000].append(delay)
    for what, windows in (("latency added", latencies), ("delay behind the timestamps", delays)):
        tails = (sorted(each)[len(each) * 99 // 100] for _, each in sorted(windows.items()))
        print(f"  The 99th percentile of the {what}, each 5 s:", *(f"{tail:.0f}" for tail in tails))
    host, gpu = (max(samples) / len(cameras) for samples in (measured.host_megabytes, measured.gpu_megabytes))
    report("The process's memory, by camera", f"{host:.1f} MB of the host's", f"{gpu:.1f} MB of the GPU's")


def all_at_once() -> None:
    with served_cameras(CAMERAS) as uris:
        report_cameras(measure_cameras(uris, SECONDS))
