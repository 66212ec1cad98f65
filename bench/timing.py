"""What every peer script shares: its job, its clock and its answer."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any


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
