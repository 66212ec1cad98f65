"""Writes ONNX models whose networks begin or end in unusual ways, into the folder that is its argument."""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper

node, value = helper.make_node, helper.make_tensor_value_info
FLOAT, DOUBLE = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE
Values = list[onnx.ValueInfoProto]


def save(name: str, inputs: Values, before: list[onnx.NodeProto], after: list[onnx.NodeProto], outputs: Values) -> None:
    """Puts the nodes around a network from x to y."""
    rng = np.random.default_rng(0)
    shapes = {"w1": (5, 6), "b1": (6,), "w2": (6, 4), "factors": (2,)}
    weights = [numpy_helper.from_array(rng.normal(size=shape).astype("float32"), key) for key, shape in shapes.items()]
    weights.append(numpy_helper.from_array(np.array([3, 1]), "places"))
    layers = [node("MatMul", ["x", "w1"], ["a"]), node("Add", ["a", "b1"], ["b"]), node("Relu", ["b"], ["c"]), node("MatMul", ["c", "w2"], ["y"])]
    graph = helper.make_graph(before + layers + after, name, inputs, outputs, weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), f"{sys.argv[1]}/{name}.onnx")


def rows(name: str, width: int, kind: int = FLOAT) -> onnx.ValueInfoProto:
    return value(name, kind, ["n", width])


if __name__ == "__main__":
    joined = [node("Cast", ["q"], ["single"], to=FLOAT), node("Concat", ["single", "p"], ["x"], axis=1)]
    save("inputs", [rows("p", 2), rows("unused", 1), rows("q", 3, DOUBLE)], joined, [], [rows("y", 4)])
    save("sequence", [value("x", FLOAT, ["n", "t", 5])], [], [], [value("y", FLOAT, ["n", "t", 4])])
    imputer = node("Imputer", ["row"], ["x"], domain="ai.onnx.ml", imputed_value_floats=[1.0], replaced_value_float=np.nan)
    save("imputer", [rows("p", 2), rows("q", 3)], [node("Concat", ["p", "q"], ["row"], axis=1), imputer], [], [rows("y", 4)])
    save("halves", [rows("x", 5)], [], [node("Split", ["y"], ["mean", "spread"], axis=1)], [rows("mean", 2), rows("spread", 2)])
    picked = [node("Tanh", ["y"], ["t"]), node("Gather", ["t", "places"], ["g"], axis=1), node("Mul", ["g", "factors"], ["z"])]
    save("picked", [rows("x", 5)], [], picked, [rows("z", 2)])
