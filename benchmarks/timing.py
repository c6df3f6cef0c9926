"""Wall times of our work and of a peer's, which is a function of one pair of clouds."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import numpy as np

# Milliseconds, and what was computed.
Timed = tuple[float, Any]


def wall_time(work: Callable[[], object], seconds: float = 2) -> float:
    """The median milliseconds of the calls that fit in `seconds`, after one to warm up."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return 1e3 * float(np.median(times[1:]))


def alone(peer: Callable[..., Any], a: np.ndarray, b: np.ndarray) -> Timed:
    return wall_time(lambda: peer(a, b), 1), peer(a, b)


def on_each_core(peer: Callable[..., Any], a: np.ndarray, b: np.ndarray) -> Timed:
    """Shares a batch of pairs among a process for each core."""
    cores, values = os.process_cpu_count() or 1, []
    with ProcessPoolExecutor(cores, get_context("fork")) as pool:

        def work() -> None:
            values[:] = pool.map(peer, a, b, chunksize=max(1, len(a) // (2 * cores)))

        return wall_time(work, 0.5), values
