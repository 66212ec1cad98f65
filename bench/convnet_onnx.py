"""Times ONNX Runtime on a graph that is equivalent to a .tflite model: in float32 and, if the model
is quantised, in integers too."""

from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from convnet import Floats, Layer, fastest_way, load
from timing import answer, job

MODEL = load(job()["plain"])
LAYERS = MODEL.layers


class Graph:
    def __init__(self, integer: bool, batch: int) -> None:
        self.nodes, self.constants, self.values = [], [], ["x"]
        for layer in LAYERS[1:]:
            self.values.append(self.in_integers(layer) if integer else self.in_floats(layer))
        kind = TensorProto.UINT8 if integer else TensorProto.FLOAT
        ends = [[helper.make_tensor_value_info(self.values[i], kind, (batch, *LAYERS[i].shape))] for i in (0, -1)]
        versions = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self.nodes, "peer", *ends, self.constants)
        self.content = helper.make_model(graph, opset_imports=versions, ir_version=8).SerializeToString()

    def constant(self, values: ArrayLike, kind: type) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values, kind), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, inputs: list[str], **attributes: object) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def in_floats(self, layer: Layer) -> str:
        inputs = [self.values[source] for source in layer.sources]
        if layer.weights is None:
            value = self.node({"add": "Add", "pool": "GlobalAveragePool"}[layer.kind], inputs)
        else:
            value = self.node("Conv", [*inputs, self.constant(layer.weights, np.float32), self.constant(layer.bias, np.float32)], **window(layer))
        return self.node("Relu", [value]) if layer.relu else value

    def coding(self, layer: Layer) -> list[str]:
        return [self.constant(layer.scale, np.float32), self.constant(layer.zero, np.uint8)]

    def in_integers(self, layer: Layer) -> str:
        """A ReLU's least code stands for 0, so it needs no node."""
        inputs = [name for source in layer.sources for name in (self.values[source], *self.coding(LAYERS[source]))]
        if layer.weights is None:
            operator = {"add": "QLinearAdd", "pool": "QLinearGlobalAveragePool"}[layer.kind]
            return self.node(operator, inputs + self.coding(layer), domain="com.microsoft")
        scales = layer.weight_scales
        weights = self.constant(np.rint(layer.weights / scales[:, None, None, None]), np.int8)
        bias = self.constant(np.rint(layer.bias / scales / LAYERS[layer.sources[0]].scale), np.int32)
        inputs += [weights, self.constant(scales, np.float32), self.constant(0 * scales, np.int8), *self.coding(layer), bias]
        return self.node("QLinearConv", inputs, **window(layer))


def window(layer: Layer) -> dict[str, object]:
    groups = layer.shape[0] if layer.kind == "depthwise" else 1
    return {"strides": [layer.stride] * 2, "pads": [max(n, 0) for n in layer.pads], "group": groups}


def session(integer: bool, batch: int, threads: int) -> Callable[[], list[Floats]]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    runner = onnxruntime.InferenceSession(Graph(integer, batch).content, options, providers=["CPUExecutionProvider"])
    rows = MODEL.rows[:batch]
    if integer:
        rows = np.clip(np.rint(rows / LAYERS[0].scale) + LAYERS[0].zero, 0, 255).astype(np.uint8)
    return partial(runner.run, None, {"x": rows})


# Only the graph in the model's own arithmetic can be checked, since floats do not saturate as codes do.
quantised = LAYERS[0].scale > 0
logits = session(quantised, len(MODEL.rows), 1)()[0].astype(np.float32)
MODEL.check((logits - LAYERS[-1].zero) * LAYERS[-1].scale if quantised else logits)
ways = []
for integer in {False, quantised}:
    seconds, way = fastest_way(partial(session, integer))
    ways.append((seconds, f"ONNX Runtime in {'int8' if integer else 'float32'}, {way}"))
answer(seconds=min(ways)[0], method=min(ways)[1])
