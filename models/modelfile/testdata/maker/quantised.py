"""Quantised ONNX in each spelling, with what ONNX Runtime returns."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from corpus import Corpus
from onnx import helper
from onnxruntime import quantization as q
from torch import Tensor, nn
from torch.ao import quantization as ao

sys.path.append(str(Path(__file__).parent.parent))
import random_quantised  # noqa: E402

ROWS, MICROSOFT = 6, "com.microsoft"
Coding = tuple[float, np.generic]
FINE, COARSE, POSITIVE = (0.021, np.int8(3)), (0.047, np.int8(-9)), (0.013, np.int8(-128))


class Graph(random_quantised.Graph):
    """A graph of rows of 4 values, unless it is given another shape."""

    def __init__(self) -> None:
        super().__init__(0)
        self.input_shape, self.takes, self.returns = [4], None, None

    def scales(self, c: Coding) -> list[str]:
        return [self.constant(np.array(c[0], np.float32)), self.constant(np.array(c[1]))]

    def q(self, c: Coding, x: str = "") -> str:
        return self.op("QuantizeLinear", x or self.x, *self.scales(c))

    def dq(self, c: Coding, x: str = "") -> str:
        return self.op("DequantizeLinear", x or self.x, *self.scales(c))

    def mark(self, c: Coding) -> str:
        return self.dq(c, self.q(c))

    def codes(self, *shape: int) -> str:
        return self.constant(self.numbers.integers(-60, 60, shape).astype(np.int8))

    def matmul(self, inputs: int, outputs: int) -> str:
        return self.op("MatMul", self.x, self.dq((0.011, np.int8(0)), self.codes(inputs, outputs)))

    def hidden(self) -> str:
        self.mark(FINE)
        self.matmul(4, 5)
        return self.mark(COARSE)

    def last(self, inputs: int = 5) -> str:
        self.matmul(inputs, 3)
        return self.mark(COARSE)

    def fused_matmul(self, inputs: int, outputs: int, given: Coding, to: Coding) -> str:
        return self.op("QLinearMatMul", self.x, *self.scales(given), self.codes(inputs, outputs), *self.scales((0.011, np.int8(0))), *self.scales(to))

    def save(self, path: Path) -> None:
        kinds = [helper.np_dtype_to_tensor_dtype(c[1].dtype) if c else onnx.TensorProto.FLOAT for c in (self.takes, self.returns)]
        ends = [[helper.make_tensor_value_info(*end)] for end in zip(["x", self.x], kinds, [["N", *self.input_shape], None])]
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1), helper.make_opsetid("acme", 1)]
        onnx.save(helper.make_model(helper.make_graph(self.nodes, "quantised", *ends, self.weights), ir_version=10, opset_imports=opsets), path)


def integer_ends(g: Graph) -> None:
    g.takes, g.returns, g.input_shape = FINE, COARSE, [2, 2]
    g.op("Transpose", g.x, perm=[0, 2, 1])
    g.dq(FINE, g.op("Flatten", g.x))
    g.matmul(4, 5)
    g.mark(POSITIVE)
    g.matmul(5, 3)
    g.q(COARSE)


def separate_bias(g: Graph) -> None:
    g.mark(FINE)
    sums = g.matmul(4, 5)
    bias = g.dq((np.float32(FINE[0]) * np.float32(0.011), np.int32(0)), g.constant(np.array([900, -2000, 0, 77, 3000], np.int32)))
    g.op("Relu", g.op("Add", sums, bias))
    g.mark(POSITIVE)
    g.last()


def transposed(g: Graph) -> None:
    g.input_shape = [3, 3, 2]
    maps = g.op("Transpose", g.mark(FINE), perm=[0, 3, 1, 2])
    scales = g.constant(np.array([0.01, 0.02, 0.007], np.float32))
    filters = g.op("DequantizeLinear", g.codes(3, 2, 2, 2), scales, g.constant(np.zeros(3, np.int8)), axis=0)
    g.op("Relu", g.op("Conv", maps, g.op("Transpose", filters, perm=[0, 3, 1, 2])))
    g.op("Transpose", g.x, perm=[0, 2, 3, 1])
    g.op("Flatten", g.mark(POSITIVE))
    g.mark(POSITIVE)
    g.last(12)


def relu_between(g: Graph) -> None:
    g.op("Relu", g.hidden())
    g.mark(FINE)
    g.last()


def operators_on_codes(g: Graph) -> None:
    symmetric = (0.04, np.int8(0))
    g.q(FINE)
    first = g.op("Relu", g.fused_matmul(4, 4, FINE, symmetric))
    g.op("Clip", g.fused_matmul(4, 2, symmetric, COARSE), g.constant(np.array(-20, np.int8)), g.constant(np.array(5, np.int8)))
    g.op("Pad", g.x, g.constant(np.array([0, 1, 0, 0])), g.constant(np.array(COARSE[1])))
    g.op("Concat", first, g.x, axis=1)
    g.dq(COARSE, g.fused_matmul(7, 3, FINE, COARSE))  # in another coding than either part had


def channels_last(g: Graph) -> None:
    g.input_shape = [4, 4, 2]
    g.op("QLinearAveragePool", g.q(FINE), *g.scales(FINE), *g.scales(FINE), kernel_shape=[2, 2], strides=[2, 2], channels_last=1, domain=MICROSOFT)
    g.op("Flatten", g.x)
    g.fused_matmul(8, 5, FINE, POSITIVE)
    g.dq(COARSE, g.fused_matmul(5, 3, POSITIVE, COARSE))


def scaled_ends(g: Graph) -> None:
    g.op("Div", g.op("Sub", g.x, g.floats(4)), g.constant(np.array([0.7, 1.3, 2, 3], np.float32)))
    g.hidden()
    g.op("Add", g.op("Mul", g.last(), g.floats(3)), g.floats(3))


def scaled_tanh(g: Graph) -> None:
    g.hidden()
    g.op("Tanh", g.last())
    g.op("Mul", g.mark((1 / 128, np.int8(0))), g.constant(np.array([2, 4, 0.5], np.float32)))


def weights_only(g: Graph) -> None:
    scales = g.constant(np.array([0.01, 0.02, 0.03, 0.01, 0.02], np.float32))
    g.op("MatMul", "x", g.op("DequantizeLinear", g.codes(4, 5), scales, axis=1))
    g.op("Tanh", g.op("Add", g.x, g.floats(5)))
    g.matmul(5, 3)


def between_layers(middle: Callable[[Graph], object]) -> Callable[[Graph], None]:
    def build(g: Graph) -> None:
        g.hidden()
        middle(g)
        g.mark(FINE)
        g.last()

    return build


def gate(g: Graph) -> None:
    before = g.x
    g.matmul(5, 5)
    g.op("Mul", before, g.mark(FINE))


def wrapping_softmax(g: Graph) -> None:
    share = (1 / 256, np.int8(-128))
    g.hidden()
    g.matmul(5, 3)
    g.dq(share, g.op("QLinearSoftmax", g.q(FINE), *g.scales(FINE), *g.scales(share), opset=13, domain=MICROSOFT))


READ = [(integer_ends, [4, 5, 3]), (separate_bias, [4, 5, 3]), (transposed, [18, 12, 3]), (relu_between, [4, 5, 3]), (operators_on_codes, [4, 4, 2, 3]), (channels_last, [32, 5, 3]),
        (scaled_ends, [4, 5, 3]), (scaled_tanh, [4, 5, 3]), (weights_only, [4, 5, 3])]

REFUSED: dict[str, tuple[Callable[[Graph], object], str]] = {
    "float_layer": (between_layers(lambda g: g.op("MatMul", g.x, g.floats(5, 5))), "weights that are not 8-bit"),
    "float_activation": (between_layers(lambda g: g.op("Tanh", g.matmul(5, 5))), "not quantised"),
    "float_output": (lambda g: (g.hidden(), g.matmul(5, 3)), "outputs that are not quantised"),
    "batch_norm": (between_layers(lambda g: g.op("BatchNormalization", g.x, *[g.constant(np.ones(5, np.float32))] * 4)), "quant_pre_process"),
    "gate": (between_layers(gate), "gates on a branch"),
    "wrapping_softmax": (wrapping_softmax, "overflows"),
    "twice": (between_layers(lambda g: None), "quantised twice"),
    "sixteen_bits": (between_layers(lambda g: g.op("Relu", g.mark((0.001, np.int16(0))))), "codes of int16"),
    "custom": (between_layers(lambda g: g.op("Squash", g.x, domain="acme")), "custom operator"),
    "scales_of_activations": (between_layers(lambda g: g.op("Relu", g.mark(([0.1] * 5, np.zeros(5, np.int8))))), "only weights"),
    "scales_along_inputs": (between_layers(lambda g: g.op("MatMul", g.x, g.op("DequantizeLinear", g.codes(5, 5), g.constant(np.arange(1, 6, dtype=np.float32)), axis=0))),
                            "several scales"),
    "sum_of_codes": (lambda g: (g.hidden(), g.op("Relu", g.x), g.op("Add", g.q(FINE), g.x), g.dq(FINE), g.last()), "on the codes"),
}


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.enter, self.leave, self.skip = ao.QuantStub(), ao.DeQuantStub(), torch.ao.nn.quantized.FloatFunctional()
        self.first, self.relu, self.second = nn.Conv2d(1, 2, 2), nn.ReLU(), nn.Conv2d(2, 2, 1)
        self.pool, self.hidden, self.late, self.last = nn.MaxPool2d(2), nn.Linear(2, 4), nn.ReLU(), nn.Linear(4, 3)

    def forward(self, x: Tensor) -> Tensor:
        x = self.relu(self.first(self.enter(x)))
        x = self.pool(self.skip.add_relu(x, self.second(x)))
        return self.leave(self.last(self.late(self.hidden(x.flatten(1)))))


def trained(path: Path, convert: bool) -> None:
    torch.manual_seed(1)
    model, rows = Residual(), torch.randn(64, 1, 3, 3)
    model.qconfig = ao.get_default_qat_qconfig("fbgemm", version=0)
    model = ao.prepare_qat(ao.fuse_modules_qat(model, [["first", "relu"]]))
    model(rows)
    model.apply(ao.disable_observer).eval()
    for module in model.modules():  # ONNX Runtime wants one scale to have no axis
        if isinstance(module, ao.FakeQuantize) and not module.is_per_channel and not convert:
            module.scale, module.zero_point = module.scale.reshape(()), module.zero_point.reshape(())
    torch.onnx.export(ao.convert(model) if convert else model, (rows[:1],), path, dynamo=False, input_names=["x"], dynamic_axes={"x": {0: "N"}})


def run(c: Corpus, name: str, shape: list[int], takes: Coding | None = None, returns: Coding | None = None, **fields: Any) -> None:
    rows = given = (np.random.default_rng(0).integers(-100, 100, (ROWS, *shape)) / 64).astype(np.float32)
    if takes:
        given = (rows * 64).astype(takes[1].dtype)
        rows = (given.astype(np.float32) - takes[1]) * np.float32(takes[0])
    returned = onnxruntime.InferenceSession(c.folder / name).run(None, {"x": given})[0]
    if returns:
        returned = (returned.astype(np.float32) - returns[1]) * np.float32(returns[0])
    c.add(name, rows.reshape(ROWS, -1).tolist(), [], returned=returned.tolist(), **fields)


def random_graphs(c: Corpus) -> None:
    """Keeps each of ONNX Runtime's own graphs that has an operator, or a kernel after it, that none before had."""
    seen: set[tuple[str, bool]] = set()
    for seed in range(200):
        entry = random_quantised.quantised(c.folder, seed, ROWS)
        nodes = onnx.load(c.folder / entry["File"]).graph.node
        kinds = {(node.op_type + node.domain, entry["SumsInFloats"]) for node in nodes}
        floats = {node.output[0] for node in nodes if not node.op_type.startswith(("Q", "Deq"))}
        if kinds <= seen or any(node.op_type in ("Sub", "AveragePool", "GlobalAveragePool") and floats & set(node.input) for node in nodes):
            (c.folder / entry["File"]).unlink()
            continue
        seen |= kinds
        last = next(node.op_type for node in reversed(nodes) if "uantizeLinear" not in node.op_type).removeprefix("QLinear").lower()
        run(c, entry["File"], random_quantised.Graph(seed).input_shape, widths=None, head=last if last in ("softmax", "sigmoid", "tanh") else "")


def make(c: Corpus) -> None:
    for build, widths in READ:
        g, name = Graph(), f"{build.__name__}.onnx"
        build(g)
        g.save(c.folder / name)
        run(c, name, g.input_shape, g.takes, g.returns, widths=widths, head="tanh" if build is scaled_tanh else "")
    for name, (build, mention) in REFUSED.items():
        build(g := Graph())
        c.refuse(f"{name}.onnx", g.save, mention)
    for name, convert in [("pytorch_fake.onnx", False), ("pytorch_converted.onnx", True)]:
        trained(c.folder / name, convert)
        run(c, name, [1, 3, 3], widths=[9, 8, 8, 8, 4, 3])
    c.refuse("dynamic.onnx", lambda p: q.quantize_dynamic(random_quantised.Graph(3).finish(), p), "dynamic quantisation")
    random_graphs(c)
