"""Times cuDNN's fused engines on convolution, bias and SiLU: cudnn_fused.py FILE.

The file lists the layers' shapes, and whether each is activated. Prints each one's milliseconds with its fastest
engine, or null if none takes it.
"""

import json
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from threading import Barrier

import cudnn
import torch
from torch import Tensor

from model_baselines import noise, replayed
from timing import median_time

type Layer = tuple[list[int], list[int], int, bool]
type Engine = Callable[[int], None]  # Runs that many times.

ENGINES = 8  # The best by cuDNN's own ranking. Each may take a second to compile.
FINALISTS = 3
RUNS_A_REPLAY = 5
REFUSALS = (cudnn.cudnnGraphNotSupportedError, RuntimeError)


def channels_last(tensor: Tensor) -> dict[str, list[int]]:
    """PyTorch's own strides leave the layout open where an axis has one element."""
    _, channels, height, width = tensor.shape
    return {"dim": list(tensor.shape), "stride": [height * width * channels, 1, width * channels, channels]}


def engines_for(layer: Layer, handle: object) -> list[Engine]:
    (batch, _, height, width), weight, stride, is_activated = layer
    image, kernel, bias = noise(*layer[0]), noise(*weight), noise(1, weight[0], 1, 1)
    output = noise(batch, weight[0], height // stride, width // stride)
    half, single = cudnn.data_type.HALF, cudnn.data_type.FLOAT
    graph = cudnn.pygraph(handle=handle, io_data_type=half, intermediate_data_type=single, compute_data_type=single)
    x, w, b = (graph.tensor(**channels_last(each), data_type=half) for each in (image, kernel, bias))
    sums = graph.conv_fprop(x, w, padding=[(weight[-1] - 1) // 2] * 2, stride=[stride] * 2, dilation=[1, 1])
    y = graph.bias(input=sums, bias=b)
    y = graph.swish(y) if is_activated else y
    y.set_output(True)

    def run(index: int, workspace: Tensor, times: int) -> None:
        cudnn.set_stream(handle=handle, stream=torch.cuda.current_stream().cuda_stream)
        for _ in range(times):
            graph.execute_plan_at_index({x: image, w: kernel, b: bias, y: output}, workspace, index, handle=handle)

    try:
        graph.validate()
        graph.build_operation_graph()
        graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
        graph.check_support()
    except REFUSALS as refusal:
        print(f"{layer}: {refusal}", file=sys.stderr)
        return []
    engines: list[Engine] = []
    for index in range(graph.get_execution_plan_count()):
        try:
            graph.build_plan_at_index(index)
            size = graph.get_workspace_size_plan_at_index(index)
            engine = partial(run, index, torch.empty(size + 1, device="cuda", dtype=torch.uint8))
            engine(1)
        except REFUSALS as refusal:
            print(f"{layer}, engine {index}: {refusal}", file=sys.stderr)
            continue
        engines.append(engine)
        if len(engines) == ENGINES:
            break
    return engines


def fastest(engines: list[Engine]) -> float | None:
    ranked = sorted(engines, key=lambda engine: median_time(partial(engine, 1), 1, torch.cuda.synchronize))
    return min((replayed(partial(each, RUNS_A_REPLAY)) / RUNS_A_REPLAY for each in ranked[:FINALISTS]), default=None)


def time_layers(compiled: Barrier, gpu: AbstractContextManager[object], layers: list[Layer]) -> dict[str, float | None]:
    """Processes compile side by side, and then have the GPU to themselves in turn."""
    try:
        handle = cudnn.create_handle()
        engines = {str(layer): engines_for(layer, handle) for layer in layers}
        torch.cuda.synchronize()
    finally:
        compiled.wait(timeout=600)
    with gpu:
        return {layer: fastest(each) for layer, each in engines.items()}


def main(layers: list[Layer]) -> None:
    distinct = list({str(layer): layer for layer in layers}.values())
    count = min(len(os.sched_getaffinity(0)), 16)
    processes = multiprocessing.get_context("spawn")
    with processes.Manager() as manager, ProcessPoolExecutor(count, processes) as pool:
        work = partial(time_layers, manager.Barrier(count), manager.Lock())
        shares = pool.map(work, (distinct[first::count] for first in range(count)))
        times = {layer: time for share in shares for layer, time in share.items()}
    if not any(times.values()):
        sys.exit("cuDNN has no engine for any layer. Its reasons are above.")
    print(json.dumps([times[str(layer)] for layer in layers]))


if __name__ == "__main__":
    main(json.loads(Path(sys.argv[1]).read_text()))
