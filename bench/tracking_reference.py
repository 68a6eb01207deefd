"""Other people's trackers, and TrackEval's scores. It runs in the `tracking` environment.

tracking_reference.py bytetrack DETECTIONS FRAMES RATE OUT
tracking_reference.py ultralytics MODEL VIDEO OUT
tracking_reference.py score SEQUENCE_FOLDER FRAMES TRACKS...   prints HOTA and IDF1 for each
"""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from mot_files import Row, by_frame, read_rows, write_rows


def bytetrack(detections: Path, frames: int, rate: float) -> Iterator[Row]:
    import numpy as np
    from supervision import Detections
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(frame_rate=rate)
    for frame, rows in enumerate(by_frame(read_rows(detections), frames), 1):
        corners = np.array([(row.x, row.y, row.x + row.width, row.y + row.height) for row in rows]).reshape(-1, 4)
        tracked = tracker.update(Detections(corners, confidence=np.array([row.confidence for row in rows])))
        for (left, top, right, bottom), track in zip(tracked.xyxy, tracked.tracker_id, strict=True):
            if track >= 0:
                yield Row(frame, track, left, top, right - left, bottom - top, 1)


def ultralytics(model: str, video: str) -> Iterator[Row]:
    os.environ.update(YOLO_OFFLINE="1", YOLO_VERBOSE="0")
    from ultralytics import YOLO

    results = YOLO(model, task="detect").track(video, stream=True, device="cpu", classes=[0], tracker="bytetrack.yaml")
    for frame, result in enumerate(results, 1):
        if result.boxes.is_track:
            for left, top, right, bottom, track, *_ in result.boxes.data.tolist():
                yield Row(frame, int(track), left, top, right - left, bottom - top, 1)


def score(sequence: Path, frames: int, tracks: Path) -> tuple[float, float]:
    from trackeval.datasets import MotChallenge2DBox
    from trackeval.metrics import HOTA, Identity

    with TemporaryDirectory() as folder:
        Path(folder, "tracker/data").mkdir(parents=True)
        shutil.copy(tracks, Path(folder, f"tracker/data/{sequence.name}.txt"))
        dataset = MotChallenge2DBox(
            {
                "GT_FOLDER": str(sequence.parent),
                "GT_LOC_FORMAT": "{gt_folder}/{seq}/gt.txt",
                "TRACKERS_FOLDER": folder,
                "BENCHMARK": "MOT17" if sequence.name.startswith("MOT17") else "MOT15",
                "SEQ_INFO": {sequence.name: frames},
                "SKIP_SPLIT_FOL": True,
                "PRINT_CONFIG": False,
            }
        )
        data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("tracker", sequence.name), "pedestrian")
    hota = HOTA().eval_sequence(data)["HOTA"].mean()
    return 100 * hota, 100 * Identity({"PRINT_CONFIG": False}).eval_sequence(data)["IDF1"]


def main(arguments: list[str]) -> None:
    match arguments:
        case ["bytetrack", detections, frames, rate, out]:
            write_rows(Path(out), bytetrack(Path(detections), int(frames), float(rate)))
        case ["ultralytics", model, video, out]:
            write_rows(Path(out), ultralytics(model, video))
        case ["score", sequence, frames, *files]:
            for file in files:
                print(*score(Path(sequence), int(frames), Path(file)))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main(sys.argv[1:])
