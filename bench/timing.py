"""Times a baseline in the way that model-meter times the plugin."""

import statistics
import time
from collections.abc import Callable


def median_time(run: Callable[[], object], runs: int, wait: Callable[[], object] = lambda: None) -> float:
    """Returns the milliseconds that one run takes."""
    rounds = []
    for _ in range(9):
        start = time.perf_counter()
        for _ in range(runs):
            run()
        wait()
        rounds.append(1000 * (time.perf_counter() - start) / runs)
    return statistics.median(rounds)
