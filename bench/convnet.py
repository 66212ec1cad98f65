"""What the peers on convolutional networks share: a .tflite model as plain arrays, and the search
for a runtime's fastest way to run rows."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from timing import CORES, fastest, on_each_core

Floats = NDArray[np.float32]
BATCHES = (1, 4, 20)


@dataclass
class Layer:
    """Layer 0 is the input. A dense layer is a convolution of a single place. Values are in real units."""

    kind: Literal["input", "conv", "depthwise", "add", "pool"]
    sources: list[int]
    shape: tuple[int, int, int]  # channels, height, width
    scale: float  # 0 in a float model
    zero: int  # the code for 0, from 0 to 255
    relu: bool = False
    weights: Floats | None = None  # by output channel, input channel, row and column
    weight_scales: Floats | None = None  # by output channel
    bias: Floats | None = None
    stride: int = 1
    pads: tuple[int, int, int, int] = (0, 0, 0, 0)  # top, left, bottom, right; negative where the last places go unread


@dataclass
class Model:
    layers: list[Layer]
    rows: Floats  # by row, channel, height and width
    logits: Floats  # as TensorFlow Lite gives them

    def check(self, logits: Floats) -> None:
        """Runtimes round integers differently, so those need only be close."""
        gap = np.abs(logits.reshape(self.logits.shape) - self.logits).mean()
        if not gap <= max(3 * self.layers[-1].scale, 1e-4):
            raise ValueError(f"the logits are {gap} from TensorFlow Lite's, on average")

    def save(self, path: str) -> None:
        Path(path).write_bytes(pickle.dumps(self))


def load(path: str) -> Model:
    return pickle.loads(Path(path).read_bytes())


Runtime = Callable[[int, int], Callable[[], object]]  # from a batch size and a number of threads to one call


def seconds_by_batch(runtime: Runtime, threads: int, _core: int) -> list[float]:
    return [fastest(runtime(batch, threads), 0.1) / batch for batch in BATCHES]


def fastest_way(runtime: Runtime) -> tuple[float, str]:
    """The least seconds for a row with all cores at work, and how."""
    apart = np.mean(on_each_core(partial(seconds_by_batch, runtime, 1)), axis=0) / CORES
    ways = {"a process on each core": apart, f"{CORES} threads": seconds_by_batch(runtime, CORES, 0)}
    return min((float(seconds), f"batch {batch}, {way}") for way, times in ways.items() for batch, seconds in zip(BATCHES, times))
