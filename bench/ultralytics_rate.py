"""Prints the frames a second of Ultralytics' predict on the CPU: ultralytics_rate.py MODEL TASK VIDEO THREADS.

THREADS is 0 to leave Ultralytics' own choice. The clock starts at the tenth result, after loading and warming up.
"""

import os
import sys
import time

os.environ.update(YOLO_OFFLINE="1", YOLO_VERBOSE="0")

import torch
from ultralytics import YOLO

WARM_UP = 10
FRAMES = 210


def main(model: str, task: str, video: str, threads: int) -> None:
    arrivals: list[float] = []
    for _ in YOLO(model, task=task).predict(video, stream=True, device="cpu"):
        if len(arrivals) == FRAMES:
            break
        if threads and not arrivals:
            torch.set_num_threads(threads)  # predict sets its own number as it starts
        arrivals.append(time.perf_counter())
    print((len(arrivals) - WARM_UP) / (arrivals[-1] - arrivals[WARM_UP - 1]))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))
