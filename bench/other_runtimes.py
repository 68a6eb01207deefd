"""Prints a runtime's version and its milliseconds a picture, at fp32: other_runtimes.py RUNTIME ONNX_FILE AT_ONCE."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime

from timing import median_time

CORES = len(os.sched_getaffinity(0))
PICTURE = np.random.default_rng(0).random((1, 3, 640, 640), dtype=np.float32)


def with_onnxruntime(file: str, at_once: int) -> list[Callable[[], object]]:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES // at_once
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    return [lambda: session.run(None, {session.get_inputs()[0].name: PICTURE})] * at_once


def with_openvino(file: str, at_once: int) -> list[Callable[[], object]]:
    # Importing its converter, which is optional, would report to its makers.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": at_once, "INFERENCE_NUM_THREADS": CORES}
    model = openvino.Core().compile_model(file, "CPU", settings)

    def request() -> Callable[[], object]:
        own = model.create_infer_request()
        return lambda: own.infer([PICTURE], share_inputs=True, share_outputs=True)

    return [request() for _ in range(at_once)]


if __name__ == "__main__":
    name, file, at_once = sys.argv[1], sys.argv[2], int(sys.argv[3])
    runs = {"onnxruntime": with_onnxruntime, "openvino": with_openvino}[name](file, at_once)
    with ThreadPoolExecutor(at_once) as pool:
        time = median_time(runs[0] if at_once == 1 else lambda: list(pool.map(lambda run: run(), runs)), 5)
    print(sys.modules[name].__version__.split("-")[0], time / at_once)
