"""Writes random ONNX graphs, and prints what ONNX Runtime computes for each.

    python random_graphs.py FOLDER FIRST_SEED COUNT
"""

import json
import math
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

ROWS = 3


class Value(NamedTuple):
    name: str
    shape: list[int]  # of one sample


class Graph:
    def __init__(self, seed: int) -> None:
        self.dice, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.opset = self.dice.choice([7, 9, 10, 11, 13, 14, 17, 18, 19, 21])
        self.batch = self.dice.choice([1, ROWS, "N"])
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        shapes = [[self.dice.randint(2, 6) for _ in range(self.dice.randint(1, 3))] for _ in range(self.dice.choice([1, 1, 2]))]
        self.inputs = [Value(f"x{i}", shape) for i, shape in enumerate(shapes)]
        self.values = list(self.inputs)
        self.mixes = False  # whether the rows of a batch meet

    def constant(self, array: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def floats(self, *shape: int, scale: float = 1, shift: float = 0) -> str:
        return self.constant(np.array(self.numbers.uniform(-1, 1, shape) * scale + shift, np.float32))

    def number(self, value: float) -> str:
        return self.constant(np.array(value, np.float32))

    def ints(self, values: Any) -> str:
        return self.constant(np.array(values, np.int64))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(kind, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def listing(self, kind: str, since: int, x: str, lists: dict[str, list[int]], **attributes: Any) -> str:
        """Gives lists as attributes before an opset, and as operands from it on."""
        if self.opset < since:
            return self.op(kind, x, **lists, **attributes)
        return self.op(kind, x, *map(self.ints, lists.values()), **attributes)

    def some_axis(self, x: Value) -> int:
        return self.dice.randrange(len(x.shape))

    def broadcastable(self, x: Value) -> list[int]:
        return [self.dice.choice([1, size]) for size in x.shape][self.dice.randint(0, len(x.shape)):]

    def reshaped(self, x: Value, shape: list[int]) -> Value:
        return Value(self.op("Reshape", x.name, self.ints([self.dice.choice([0, -1]), *shape])), shape)

    def flat(self, x: Value) -> Value:
        return Value(self.op("Flatten", x.name), [math.prod(x.shape)])

    def dense(self, x: Value, width: int = 0) -> Value:
        width, scale = width or self.dice.randint(2, 5), x.shape[-1] ** -0.5 * 2
        if len(x.shape) == 1 and self.dice.random() < 0.5:
            return Value(self.op("Gemm", x.name, self.floats(width, x.shape[0], scale=scale), self.floats(width), transB=1, alpha=self.dice.choice([1.0, 0.5])), [width])
        return Value(self.op("Add", self.op("MatMul", x.name, self.floats(x.shape[-1], width, scale=scale)), self.floats(width)), [*x.shape[:-1], width])

    def window(self, x: Value, dilates: bool, ceils: bool) -> tuple[dict[str, Any], list[int]]:
        sizes = x.shape[1:]
        kernel = [self.dice.randint(1, min(size, 3)) for size in sizes] if self.dice.random() < 0.8 else sizes
        strides = [self.dice.randint(1, 3) for _ in sizes]
        settings: dict[str, Any] = {"kernel_shape": kernel, "strides": strides}
        if self.dice.random() < 0.3:
            return settings | {"auto_pad": self.dice.choice(["SAME_UPPER", "SAME_LOWER"])}, [-(-size // step) for size, step in zip(sizes, strides)]
        dilations = [self.dice.randint(1, 2) if dilates and 2 * k - 1 <= size else 1 for k, size in zip(kernel, sizes)]
        pads = [self.dice.randrange(k) for k in kernel * 2]
        ceil = ceils and self.dice.random() < 0.4
        places = []
        for i, size in enumerate(sizes):
            room = size + pads[i] + pads[len(sizes) + i] - dilations[i] * (kernel[i] - 1) - 1
            count = (-(-room // strides[i]) if ceil else room // strides[i]) + 1
            places.append(count - ((count - 1) * strides[i] >= size + pads[i] and ceil))
        return settings | {"pads": pads} | ({"dilations": dilations} if dilates else {}) | ({"ceil_mode": 1} if ceil else {}), places

    def conv(self, x: Value) -> Value:
        if len(x.shape) not in (2, 3):
            return self.dense(x)
        settings, places = self.window(x, True, False)
        groups = self.dice.choice([g for g in range(1, x.shape[0] + 1) if x.shape[0] % g == 0])
        filters = groups * self.dice.randint(1, 3)
        bias = [self.floats(filters)] if self.dice.random() < 0.5 else []
        weights = self.floats(filters, x.shape[0] // groups, *settings["kernel_shape"], scale=0.5)
        return Value(self.op("Conv", x.name, weights, *bias, group=groups, **settings), [filters, *places])

    def pool(self, x: Value) -> Value:
        if len(x.shape) not in (2, 3):
            return self.reduce(x)
        kind = self.dice.choice(["MaxPool", "AveragePool"])
        if self.dice.random() < 0.2:
            return Value(self.op("Global" + kind, x.name), [x.shape[0]] + [1] * len(x.shape[1:]))
        settings, places = self.window(x, self.opset >= (10 if kind == "MaxPool" else 19), self.opset >= 10)
        if kind == "AveragePool":
            settings["count_include_pad"] = self.dice.randint(0, 1)
        return Value(self.op(kind, x.name, **settings), [x.shape[0], *places])

    def reduce(self, x: Value) -> Value:
        axes = self.dice.sample(range(len(x.shape)), self.dice.randint(1, len(x.shape)))
        keep, kind = len(axes) == len(x.shape) or self.dice.random() < 0.5, self.dice.choice(["ReduceMean", "ReduceMax", "ReduceSum"])
        name = self.listing(kind, 13 if kind == "ReduceSum" else 18, x.name, {"axes": [axis + 1 for axis in axes]}, keepdims=int(keep))
        return Value(name, [1 if axis in axes else size for axis, size in enumerate(x.shape) if keep or axis not in axes])

    def activate(self, x: Value) -> Value:
        z, op, number = x.name, self.op, self.number
        ways: list[Callable[[], str]] = [
            lambda: op(self.dice.choice(["Relu", "Tanh", "Sigmoid", "Softsign", "Softplus", "Selu", "Elu", "Abs", "HardSigmoid"]), z),
            lambda: op("Relu", z),
            lambda: op("LeakyRelu", z, alpha=self.dice.choice([0.1, -0.5])),
            lambda: op("PRelu", z, self.floats(*self.broadcastable(x))),
            lambda: op(self.dice.choice(["Min", "Max"]), z, self.floats(*self.broadcastable(x))) if self.opset > 7 else z,
            lambda: op("Clip", z, number(-0.5), number(1)) if self.opset > 10 else op("Clip", z, max=0.5),
            lambda: op("Div", z, op("Add", op("Abs", z), number(1))),
            lambda: op("Mul", z, op("HardSigmoid", z, alpha=self.dice.choice([1 / 6, 0.2]))),
            lambda: op("Mul", op("Tanh", op("Softplus", z)), z),
            lambda: op("Mul", z, op("Sigmoid", op("Mul", z, number(1.702)))),
            lambda: op("Add", z, op("Relu", z)),
            lambda: op("Tanh", op("Softplus", z)),
        ]
        if self.opset >= 18:
            ways += [lambda: op(self.dice.choice(["HardSwish", "Mish"]), z), lambda: op("Celu", z, alpha=0.5),
                     lambda: op("Div", op("Mul", z, op("Clip", op("Add", z, number(3)), number(0), number(6))), number(6))]
        return Value(self.dice.choice(ways)(), x.shape)

    def scale(self, x: Value) -> Value:
        kind = self.dice.choice(["Add", "Sub", "Mul", "Div"])
        operands = [x.name, self.floats(*self.broadcastable(x), shift=2 * (kind == "Div"))]
        return Value(self.op(kind, *operands[::1 if kind == "Div" else self.dice.choice([1, -1])]), x.shape)

    def normalise(self, x: Value) -> Value:
        channels, axis, way = x.shape[0], self.some_axis(x), self.dice.randrange(4)
        if way == 0 and self.opset >= 17:
            sizes = x.shape[axis:]
            return Value(self.op("LayerNormalization", x.name, self.floats(*sizes), self.floats(*sizes), axis=axis + 1, epsilon=0.1), x.shape)
        if way == 1:
            centred = self.op("Sub", x.name, self.listing("ReduceMean", 18, x.name, {"axes": [axis + 1]}))
            variance = self.listing("ReduceMean", 18, self.op("Pow", centred, self.number(2)), {"axes": [axis + 1]})
            return self.scale(Value(self.op("Div", centred, self.op("Sqrt", self.op("Add", variance, self.number(0.1)))), x.shape))
        if way == 2 and len(x.shape) > 1:
            return Value(self.op("InstanceNormalization", x.name, self.floats(channels), self.floats(channels), epsilon=0.1), x.shape)
        return Value(self.op("BatchNormalization", x.name, *[self.floats(channels, shift=2 * (i == 3)) for i in range(4)]), x.shape)

    def transpose(self, x: Value) -> Value:
        order = self.dice.sample(range(len(x.shape)), len(x.shape))
        if self.dice.random() < 0.7:
            return Value(self.op("Transpose", x.name, perm=[0] + [axis + 1 for axis in order]), [x.shape[axis] for axis in order])
        # The batch goes last, and comes back.
        away = self.op("Tanh", self.op("Transpose", x.name, perm=[axis + 1 for axis in order] + [0]))
        return Value(self.op("Transpose", away, perm=[len(order), *range(len(order))]), [x.shape[axis] for axis in order])

    def reshape(self, x: Value) -> Value:
        left, shape = math.prod(x.shape), []
        for _ in range(self.dice.randint(0, 2)):
            shape.append(self.dice.choice([size for size in range(1, left + 1) if left % size == 0]))
            left //= shape[-1]
        return self.reshaped(x, [*shape, left])

    def slice(self, x: Value) -> Value:
        axis, way = self.some_axis(x), self.dice.randrange(3)
        size = x.shape[axis]
        if way == 0 and size > 1:
            count = self.dice.randint(1, size - 1)
            name = self.listing("Split", 13, x.name, {"split": [size - count, count]}, axis=axis + 1)
            self.nodes[-1].output.insert(0, name + "unused")
        elif way == 1:
            count = self.dice.randint(1, 4)
            name = self.op("Gather", x.name, self.ints([self.dice.randrange(size) for _ in range(count)]), axis=axis + 1)
        else:
            start, step = self.dice.randrange(-size, size), self.dice.choice([1, 2, -1, -2] if self.opset >= 10 else [1])
            end = self.dice.choice([end for end in [*range(-size, size), 2**63 - 1 if step > 0 else -2**63] if range(size)[start:end:step]])
            count, lists = len(range(size)[start:end:step]), {"starts": [start], "ends": [end], "axes": [axis + 1]}
            name = self.listing("Slice", 10, x.name, lists | ({"steps": [step]} if self.opset >= 10 else {}))
        return Value(name, [count if i == axis else size for i, size in enumerate(x.shape)])

    def pad(self, x: Value) -> Value:
        mode, fill = self.dice.choice(["constant", "constant", "edge", "reflect"]), self.dice.choice([0.0, 0.0, 1.5])
        before, after = ([0] + [self.dice.randrange(min(size, 3)) * (i > 0 or len(x.shape) == 1) for i, size in enumerate(x.shape)] for _ in range(2))
        if self.opset < 11:
            name = self.op("Pad", x.name, pads=before + after, mode=mode, value=fill)
        else:
            name = self.op("Pad", x.name, self.ints(before + after), self.number(fill), mode=mode)
        return Value(name, [sum(sizes) for sizes in zip(x.shape, before[1:], after[1:])])

    def combine(self, x: Value) -> Value:
        fitting = [y for y in self.values if len(y.shape) == len(x.shape) and all(a == b or 1 in (a, b) for a, b in zip(x.shape, y.shape))]
        y, kind = self.dice.choice(fitting), self.dice.choice(["Add", "Sub", "Sum", "Max"] if self.opset > 7 else ["Add", "Sub"])
        return Value(self.op(kind, x.name, y.name), [max(sizes) for sizes in zip(x.shape, y.shape)])

    def join(self, x: Value) -> Value:
        axis = self.some_axis(x)
        fitting = [y for y in self.values if len(y.shape) == len(x.shape) and y.shape[:axis] + y.shape[axis + 1:] == x.shape[:axis] + x.shape[axis + 1:]]
        parts = [x, *self.dice.choices(fitting, k=self.dice.randint(1, 2))]
        self.dice.shuffle(parts)
        shape = [sum(part.shape[axis] for part in parts) if i == axis else size for i, size in enumerate(x.shape)]
        return Value(self.op("Concat", *[part.name for part in parts], axis=axis + 1), shape)

    def mix(self, x: Value) -> Value:
        self.mixes = True
        return Value(self.op("Sub", x.name, self.listing(self.dice.choice(["ReduceMean", "ReduceMax"]), 18, x.name, {"axes": [0]})), x.shape)

    def finish(self) -> Value:
        steps = [self.dense, self.conv, self.conv, self.pool, self.reduce, self.activate, self.activate, self.scale, self.normalise,
                 self.transpose, self.transpose, self.reshape, self.slice, self.pad, self.combine, self.join]
        for _ in range(self.dice.randint(1, 10)):
            x = self.values[-1] if self.dice.random() < 0.85 else self.dice.choice(self.values)
            self.values.append(self.dice.choice(steps)(x))
        last = self.values[-1]
        if self.batch != 1 and self.dice.random() < 0.05:
            last = self.mix(last)
        parts = [self.flat(x) for x in [last, *(self.inputs if len(self.inputs) > 1 else [])]]
        y = Value(self.op("Concat", *[part.name for part in parts], axis=1), [sum(part.shape[0] for part in parts)])
        y = self.dense(self.activate(self.dense(y)), 6)
        for step in self.dice.choices([self.activate, self.scale, self.slice, self.reshape, self.transpose], k=self.dice.randint(0, 4)):
            y = step(y)
        return self.flat(y)


def write(seed: int, path: Path) -> dict[str, Any]:
    g = Graph(seed)
    y = g.finish()
    inputs = [helper.make_tensor_value_info(x.name, onnx.TensorProto.FLOAT, [g.batch, *x.shape]) for x in g.inputs]
    graph = helper.make_graph(g.nodes, "random", inputs, [helper.make_tensor_value_info(y.name, onnx.TensorProto.FLOAT, None)], g.weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", g.opset)], ir_version=10), path)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    rows = 1 if g.batch == 1 else ROWS
    given = {x.name: g.numbers.uniform(-2, 2, [rows, *x.shape]).astype(np.float32) for x in g.inputs}
    (returned,) = onnxruntime.InferenceSession(path, options).run(None, given)
    flat = np.hstack([array.reshape(rows, -1) for array in given.values()])
    return {"file": path.name, "expect": "refuse" if g.mixes else "load", "inputs": flat.tolist(), "returned": returned.tolist()}


def main(folder: Path, first: int, count: int) -> None:
    entries = []
    for seed in range(first, first + count):
        try:
            entries.append(write(seed, folder / f"{seed}.onnx"))
        except (onnxruntime.capi.onnxruntime_pybind11_state.Fail, onnxruntime.capi.onnxruntime_pybind11_state.RuntimeException):
            continue  # its own shape inference differs from its kernels on some windows
    json.dump(entries, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
