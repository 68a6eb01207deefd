"""Benchmarks of live streams: many cameras, overload, and soak tests."""

import os
import statistics
from pathlib import Path

from measuring import Measurement, measure, report
from pipelines import CLIP_FRAMES, clip, decoder, detector

CAMERAS = 150
BOUND_MS = 300
SOAK_FRAMES = 1_000_000


def still(frames: int, size: str = "width=640,height=360", rate: int = 30, *, live: bool = False) -> str:
    caps = f"video/x-raw,format=NV12,{size},framerate={rate}/1"
    return (
        f"videotestsrc num-buffers=1 ! {caps} ! imagefreeze is-live={str(live).lower()} num-buffers={frames} ! {caps}"
    )


def report_latency(streams: Measurement) -> None:
    percentiles = statistics.quantiles((each for camera in streams.timed for each in camera.latencies_ms), n=100)
    figure = f"{percentiles[49]:.1f} and {percentiles[98]:.1f} ms"
    report("Latency added, median and 99th percentile", figure, "", "under 30 ms", percentiles[98] < 30)


def paced_line(file: Path, element: str, cameras: int, lead_seconds: int) -> str:
    """Cameras are not in step, so their frames are spread over a frame's time."""
    return "".join(
        f"{decoder(file)} ! clocksync ts-offset={lead_seconds * 10**9 + i * 33_333_333 // cameras} "
        f"! {element} name=timed{i} ! fakesink sync=false "
        for i in range(cameras)
    )


def paced_cameras(what: str, lead_seconds: int, *, watch_gpu: bool) -> Measurement:
    """Two minutes of every camera, from `lead_seconds` after the pipeline starts."""
    repeats = 6
    line = paced_line(clip(repeats), detector("device=cuda"), CAMERAS, lead_seconds)
    paced = measure(line, CAMERAS * repeats * CLIP_FRAMES, watch_gpu=watch_gpu)
    skipped = paced.skipped
    figure = f"{paced.frames / (paced.seconds - lead_seconds):.0f} fps, {skipped} skipped"
    report(f"{CAMERAS} streams of 1080p, {what}", figure, f"{CAMERAS * 30} fps offered", "none skipped", skipped == 0)
    report_latency(paced)
    windows = (
        [each for camera in paced.timed for each in camera.latencies_ms[at : at + 300]]
        for at in range(0, repeats * CLIP_FRAMES, 300)
    )
    print("  The 99th percentile of each 10 s:", *(f"{statistics.quantiles(each, n=100)[98]:.0f}" for each in windows))
    return paced


def steady() -> None:
    """Every decoder exists before the first frame is due, and nothing polls the driver."""
    paced_cameras("all connected", 15, watch_gpu=False)


def started_at_once() -> None:
    """The frames are due while the decoders are still being made, so they start with a backlog."""
    paced = paced_cameras("started at once", 0, watch_gpu=True)
    alone = measure(f"{decoder(clip(1))} ! fakesink sync=false " * CAMERAS, CAMERAS * CLIP_FRAMES, watch_gpu=True)
    for kind, ours, theirs in (
        ("Host", paced.host_megabytes, alone.host_megabytes),
        ("GPU", paced.gpu_megabytes, alone.gpu_megabytes),
    ):
        baseline = f"{max(theirs) / CAMERAS:.1f} MB decoding alone"
        report(f"{kind} memory for each stream", f"{max(ours) / CAMERAS:.1f} MB", baseline)


def overload() -> None:
    capacity = measure(f"{still(300)} ! {detector('device=cpu')} ! fakesink", 300).rate
    seconds = 30
    rates = [round(3 * capacity * share) for share in (0.15, 0.15, 0.25, 0.45)]
    line = "".join(
        f"{still(rate * seconds, rate=rate, live=True)} "
        f"! {detector(f'device=cpu max-latency={BOUND_MS} name=timed{i}')} ! fakesink sync=false "
        for i, rate in enumerate(rates)
    )
    cameras = measure(line, sum(rates) * seconds).timed
    inferred = [camera.inferred / seconds for camera in cameras]
    report(f"Inferred of {sum(rates)} live fps", f"{sum(inferred):.1f} fps", f"{capacity:.1f} fps from a file")
    fair = min(inferred) >= 0.8 * max(inferred)
    report("Least and most for a camera", f"{min(inferred):.1f} and {max(inferred):.1f} fps", "", "alike", fair)
    longest = max(max(camera.latencies_ms) for camera in cameras)
    report("Longest time in torchdetect", f"{longest:.0f} ms", "", f"{BOUND_MS} ms", longest <= BOUND_MS)
    early, late = (
        statistics.median(delay for camera in cameras for delay in _fifth(camera.delays_ms, index)) for index in (1, 4)
    )
    report(
        "Delay behind the timestamps, late", f"{late:.0f} ms", f"{early:.0f} ms early", "no drift", late < 1.1 * early
    )


def soak(device: str) -> None:
    streams = 8
    if device == "cpu":
        toy = f"{os.environ['GST_TORCH_BUILD_DIR']}/tests/toy-models/v8.torchscript"
        source = still(SOAK_FRAMES // streams, "width=160,height=120")
        line, frames = f'{source} ! torchdetect model="{toy}" device=cpu', SOAK_FRAMES
    else:
        repeats = -(-SOAK_FRAMES // (streams * CLIP_FRAMES))
        line, frames = f"{decoder(clip(repeats))} ! {detector('device=cuda')}", streams * repeats * CLIP_FRAMES
    line += " overlay=true ! torchpublish location=/dev/null ! fakesink sync=false "
    long = measure(line * streams, frames, watch_gpu=device != "cpu")
    for kind, samples in (("Host", long.host_megabytes), ("GPU", long.gpu_megabytes)):
        if samples:
            warm, last = max(_fifth(samples, 0)), max(samples)
            figure = f"{last:.0f} MB, {100 * (last / warm - 1):+.1f}%"
            report(
                f"{kind} memory over {frames} frames",
                figure,
                f"{warm:.0f} MB in the first fifth",
                "2%",
                last < 1.02 * warm,
            )


def _fifth(values: list[float], index: int) -> list[float]:
    return values[len(values) * index // 5 : len(values) * (index + 1) // 5]
