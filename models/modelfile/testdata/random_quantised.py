"""Quantises random ONNX graphs, and prints what ONNX Runtime computes for each.

    python random_quantised.py FOLDER FIRST_SEED COUNT ROWS
"""

import json
import logging
import random
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime import quantization as q

FLOAT_SUMS = {"Conv", "FusedConv", "Gemm", "FusedGemm", "MatMul", "FusedMatMul", "ReduceMean", "GlobalAveragePool", "MatMulIntegerToFloat"}


class Graph:
    """A float graph that grows at its end, where `x` has `shape` for one sample."""

    def __init__(self, seed: int) -> None:
        self.dice, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.x = "x"
        self.shape = [self.dice.randint(1, 3), self.dice.randint(4, 7), self.dice.randint(4, 7)] if self.dice.random() < 0.6 else [self.dice.randint(2, 9)]
        self.input_shape = list(self.shape)

    def constant(self, array: np.ndarray) -> str:
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def floats(self, *shape: int, scale: float = 1) -> str:
        return self.constant(np.array(self.numbers.normal(0, scale, shape), np.float32))

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        self.x = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [self.x], name=f"{kind}{len(self.nodes)}", **attributes))
        return self.x

    def per_channel(self) -> str:
        return self.floats(self.shape[0], *[1] * (len(self.shape) - 1), scale=0.7)

    def weigh(self, width: int, keep_size: bool = False) -> None:
        inputs = self.shape[0]
        if len(self.shape) == 1:
            scale, kind = inputs**-0.5, self.dice.randrange(4)
            if kind < 2:
                self.op("Gemm", self.x, self.floats(*[inputs, width][:: 1 - 2 * kind], scale=scale), self.floats(width, scale=0.3), transB=kind)
            else:
                self.op("MatMul", self.x, self.floats(inputs, width, scale=scale))
                self.op("Add", *[self.x, self.floats(width, scale=0.3)][:: 5 - 2 * kind])
            self.shape = [width]
            return
        kernel, stride = self.dice.choice([1, 3]), 1 if keep_size else self.dice.choice([1, 1, 2])
        groups = inputs if width % inputs == 0 and self.dice.random() < 0.5 else 1
        weights = self.floats(width, inputs // groups, kernel, kernel, scale=(inputs / groups) ** -0.5 / kernel)
        bias = [self.floats(width, scale=0.3)] if self.dice.random() < 0.8 else []
        self.op("Conv", self.x, weights, *bias, pads=[kernel // 2] * 4, strides=[stride] * 2, group=groups)
        self.shape = [width] + [(size - 1) // stride + 1 for size in self.shape[1:]]

    def activate(self) -> None:
        kind = self.dice.choice(["Relu"] * 5 + ["Clip", "Tanh", "Sigmoid", "LeakyRelu", "PRelu", "SiLU", "HardSwish", "Elu", ""])
        x = self.x
        if kind == "Clip":
            self.op(kind, x, self.constant(np.array(self.dice.choice([0, -1]), np.float32)), self.constant(np.array(self.dice.choice([1, 6]), np.float32)))
        elif kind == "PRelu":
            self.op(kind, x, self.per_channel())
        elif kind == "SiLU":
            self.op("Mul", x, self.op("Sigmoid", x))
        elif kind:
            self.op(kind, x)

    def layer(self) -> None:
        self.weigh(self.dice.randint(2, 6))
        self.activate()

    def skip(self) -> None:
        before = self.x
        self.weigh(self.shape[0], keep_size=True)
        self.op(self.dice.choice(["Add", "Add", "Add", "Sub"]), before, self.x)
        if self.dice.random() < 0.6:
            self.op("Relu", self.x)

    def join(self) -> None:
        before, channels = self.x, self.shape[0]
        self.weigh(2, keep_size=True)
        self.activate()
        self.op("Concat", before, self.x, axis=1)
        self.shape[0] += channels

    def by_constant(self) -> None:
        self.op(self.dice.choice(["Add", "Mul"]), *self.dice.sample([self.x, self.per_channel()], 2))

    def pool(self) -> None:
        if len(self.shape) == 1 or min(self.shape[1:]) < 3:
            return
        kernel, stride, pad = self.dice.choice([(2, 2, 0), (2, 1, 0), (3, 2, 1), (3, 3, 0), (2, 3, 0)])
        window = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4}
        if self.dice.random() < 0.4:
            self.op("MaxPool", self.x, **window)
        else:
            self.op("AveragePool", self.x, count_include_pad=self.dice.randrange(2), **window)
        self.shape[1:] = [(size + 2 * pad - kernel) // stride + 1 for size in self.shape[1:]]

    def move(self) -> None:
        if len(self.shape) == 3 and self.dice.random() < 0.5:
            self.op("Transpose", self.x, perm=[0, 1, 3, 2])
            self.shape[1:] = self.shape[:0:-1]
        else:
            rank = len(self.shape) + 1
            self.op("Pad", self.x, self.constant(np.array([0] * (2 * rank - 1) + [1], np.int64)))
            self.shape[-1] += 1

    def finish(self) -> onnx.ModelProto:
        self.layer()
        for _ in range(self.dice.randint(0, 3)):
            self.dice.choice([self.layer, self.skip, self.join, self.by_constant, self.pool, self.pool, self.move])()
        if len(self.shape) == 3:
            if self.dice.random() < 0.4:
                self.op("GlobalAveragePool", self.x)
                self.shape[1:] = [1, 1]
            self.op("Flatten", self.x)
            self.shape = [int(np.prod(self.shape))]
        self.weigh(self.dice.randint(3, 5))
        if head := self.dice.choice(["", "", "", "Softmax", "Sigmoid", "Tanh"]):
            self.op(head, self.x)
        ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", *shape])] for name, shape in [("x", self.input_shape), (self.x, self.shape)]]
        graph = helper.make_graph(self.nodes, "random", *ends, self.weights)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.dice.choice([14, 17, 19, 21]))])


class Rows(q.CalibrationDataReader):
    def __init__(self, rows: np.ndarray) -> None:
        self.batches = iter([{"x": rows}])

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.batches, None)


def tying(graph: Graph, signed: bool) -> dict[str, list[dict[str, np.ndarray]]]:
    """Gives scales that are powers of two. Ties are then common, and show which kernel the runtime has chosen."""
    names = ["x"] + [node.output[0] for node in graph.nodes] + [name for node in graph.nodes if node.op_type in ("Add", "Mul") for name in node.input]
    zero = np.array(-3, np.int8) if signed else np.array(125, np.uint8)
    return {name: [{"scale": np.array(graph.dice.choice([1 / 16, 1 / 32, 1 / 64]), np.float32), "zero_point": zero}] for name in names}


def quantised(folder: Path, seed: int, rows: int) -> dict[str, Any]:
    graph, path = Graph(seed), folder / f"{seed}.onnx"
    model, dice = graph.finish(), graph.dice
    signed, form = dice.random() < 0.5, dice.choice([q.QuantFormat.QDQ, q.QuantFormat.QOperator])
    q.quantize_static(
        model,
        path,
        Rows(graph.numbers.normal(0, 1, [30, *graph.input_shape]).astype(np.float32)),
        quant_format=form,
        per_channel=dice.random() < 0.5,
        reduce_range=dice.random() < 0.2,
        activation_type=q.QuantType.QInt8 if signed else q.QuantType.QUInt8,
        weight_type=q.QuantType.QInt8 if signed or dice.random() < 0.6 else q.QuantType.QUInt8,
        extra_options={
            "ActivationSymmetric": dice.random() < 0.2,
            "AddQDQPairToWeight": dice.random() < 0.2,
            "DedicatedQDQPair": dice.random() < 0.1,
            "UseQDQContribOps": dice.random() < 0.1,
            "QDQKeepRemovableActivations": dice.random() < 0.2,
            "TensorQuantOverrides": tying(graph, signed) if dice.random() < 0.3 else {},
        },
    )
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.intra_op_num_threads = str(folder / f"{seed}.run"), 1
    inputs = graph.numbers.normal(0, 1.2, [rows, *graph.input_shape]).astype(np.float32)
    returned = onnxruntime.InferenceSession(path, options).run(None, {"x": inputs})[0]
    kernels = {node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node}
    Path(options.optimized_model_filepath).unlink()
    return {
        "File": path.name,
        "Inputs": inputs.reshape(rows, -1).tolist(),
        "Returned": returned.tolist(),
        "SumsInFloats": bool(kernels & FLOAT_SUMS),
    }


def main() -> None:
    folder, (first, count, rows) = Path(sys.argv[1]), map(int, sys.argv[2:5])
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(4)
    entries = []
    for seed in range(first, first + count):
        try:
            entries.append(quantised(folder, seed, rows))
        except Exception as error:  # the quantiser and the runtime each fail on a few graphs
            print(seed, str(error)[:200], file=sys.stderr)
    json.dump(entries, sys.stdout)


if __name__ == "__main__":
    main()
