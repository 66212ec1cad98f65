"""What every peer script shares: its job, its clock and its answer."""

import json
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def job() -> Any:
    return json.loads(sys.argv[1])


def answer(**result: object) -> None:
    print(json.dumps(result))


def fastest(work: Callable[[], object], seconds: float = 0.5) -> float:
    """The best time of at least two runs, and of more for up to that many seconds."""
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def on_each_core(work: Callable[[int], Result]) -> list[Result]:
    """Calls work with each core's number, all at once, in processes that share no lock."""
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("fork")) as pool:
        return list(pool.map(work, range(CORES)))
