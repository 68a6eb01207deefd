"""RTSP cameras on one model, of which one is killed, one is frozen and one has its sink blocked."""

import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/gst/camera"))

from camera_site import Server, kill, wait_for
from camera_viewer import Branch, Viewer, toy_detector
from measuring import report
from reference import run

HEALTHY = ("cam-1", "cam-2", "cam-3")
FAULTY = ("cam-killed", "cam-frozen", "cam-blocked")
# Long enough for the back-off to reach its 5 s.
FAULT_SECONDS = 20
SETTLING_SECONDS = 3
BASELINE_SECONDS = 10
RECOVERY_SECONDS = 10


def faults() -> None:
    with TemporaryDirectory() as folder, ExitStack() as stack:
        clip = Path(folder, "clip.mp4")
        encode = "-f lavfi -i testsrc2=size=640x360:rate=25 -t 10 -c:v libx264 -bf 0 -g 50 -pix_fmt yuv420p"
        run("ffmpeg", *encode.split(), clip)
        server = Server(Path(folder))
        stack.callback(server.kill)
        server.start()
        names = HEALTHY + FAULTY
        lines = (
            f"torchcamerasrc name={name} uri={server.uri(name)} ! {toy_detector(f'{name}-detect')} "
            f"! fakesink name={name}-sink"
            for name in names
        )
        viewer = Viewer(" ".join(lines), names)
        stack.callback(viewer.stop)
        _inject_faults(server, clip, viewer)
        if not viewer.is_undisturbed():
            raise RuntimeError(f"The pipeline failed, ended or went back in time: {viewer.errors()}")


def _inject_faults(server: Server, clip: Path, viewer: Viewer) -> None:
    publishers = {branch.name: server.publish(clip, branch.name) for branch in viewer.branches}
    viewer.play()
    for branch in viewer.branches:
        branch.wait_for_frames()
    time.sleep(SETTLING_SECONDS)
    undisturbed = _rates_over(BASELINE_SECONDS, viewer)

    killed, frozen, blocked = viewer.branches[len(HEALTHY) :]
    kill(publishers[killed.name])
    publishers[frozen.name].send_signal(signal.SIGSTOP)
    blocked.unblocked.clear()
    disturbed = _rates_over(FAULT_SECONDS, viewer)

    returned = viewer.pipeline.get_current_running_time()
    server.publish(clip, killed.name)
    publishers[frozen.name].send_signal(signal.SIGCONT)
    blocked.unblocked.set()
    recovering = _rates_over(RECOVERY_SECONDS, viewer)

    for when, rates in (("during the faults", disturbed), ("as the three return", recovering)):
        share, rate, baseline = min((now / then, now, then) for now, then in zip(rates, undisturbed, strict=True))
        figure = f"{rate:.1f} fps, {100 * share:.1f}%"
        report(f"Slowest other, {when}", figure, f"{baseline:.1f} fps undisturbed", "95%", share >= 0.95)
    for branch in (killed, frozen, blocked):
        seconds = _seconds_to_fresh_frame(branch, returned)
        what = f"Return of the {branch.name.removeprefix('cam-')} camera"
        report(what, f"{seconds:.1f} s", "", "10 s", seconds <= RECOVERY_SECONDS)


def _rates_over(seconds: float, viewer: Viewer) -> list[float]:
    """The frames a second that are inferred for each healthy camera."""

    def inferred() -> list[int]:
        detectors = (viewer.pipeline.get_by_name(f"{name}-detect") for name in HEALTHY)
        return [detector.get_property("stats").get_value("inferred") for detector in detectors]

    began, before = time.monotonic(), inferred()
    time.sleep(seconds)
    elapsed = time.monotonic() - began
    return [(now - then) / elapsed for now, then in zip(inferred(), before, strict=True)]


def _seconds_to_fresh_frame(branch: Branch, returned: int) -> float:
    """Frames that had waited since before the return do not count."""
    wait_for(lambda: branch.frames[-1].pts > returned, f"{branch.name} to come back")
    return (next(frame.running_time for frame in branch.frames if frame.pts > returned) - returned) / 1e9
