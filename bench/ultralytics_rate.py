"""Prints the frames a second of Ultralytics' predict on the CPU: ultralytics_rate.py MODEL VIDEO THREADS.

THREADS is 0 to leave Ultralytics' own choice. The clock starts at the tenth result, after loading and warming up.
"""

import os
import sys
import time

os.environ.update(YOLO_OFFLINE="1", YOLO_VERBOSE="0")

import torch
from ultralytics import YOLO

WARM_UP = 10


def main(model: str, video: str, threads: int) -> None:
    arrivals: list[float] = []
    for _ in YOLO(model, task="detect").predict(video, stream=True, device="cpu"):
        if threads and not arrivals:
            torch.set_num_threads(threads)  # predict sets its own number as it starts
        arrivals.append(time.perf_counter())
    print((len(arrivals) - WARM_UP) / (arrivals[-1] - arrivals[WARM_UP - 1]))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
