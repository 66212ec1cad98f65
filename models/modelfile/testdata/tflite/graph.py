"""Builds a TensorFlow Lite file operator by operator."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

Coding = tuple[float, int]


class Graph:
    def __init__(self, rng: np.random.Generator, kind: str) -> None:
        self.rng, self.kind = rng, kind
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs, self.model.buffers, self.model.operatorCodes = 3, [self.graph], [schema.BufferT()], []
        self.graph.tensors, self.graph.operators, self.graph.inputs = [], [], []
        self.least = 0 if kind == "uint8" else -128

    def pick(self, *choices: Any) -> Any:
        return choices[self.rng.integers(len(choices))]

    def coding(self, scale: float = 0) -> Coding:
        return float(np.float32(scale or self.rng.uniform(0.01, 0.08))), self.least + int(self.rng.integers(60, 196))

    def tied(self, step: float, *factors: float) -> Coding:
        """A coding in which many results are ties, which a factor's last bit decides."""
        return self.coding(np.float32(step) / np.float32(self.pick(*factors or (0.5, 1.5, 0.75, self.rng.uniform(0.3, 2)))))

    def tensor(self, shape: Sequence[int], coding: Any = None, kind: str = "", data: Any = None, axis: int = 0) -> int:
        tensor, kind = schema.TensorT(), kind or self.kind
        tensor.shape, tensor.type, tensor.name = list(shape), getattr(schema.TensorType, kind.upper()), f"t{len(self.graph.tensors)}"
        if coding and kind != "float32":
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale, tensor.quantization.quantizedDimension = np.atleast_1d(coding[0]).tolist(), axis
            tensor.quantization.zeroPoint = [coding[1]] * len(tensor.quantization.scale)
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT())
            self.model.buffers[-1].data = np.frombuffer(np.asarray(data, kind).tobytes(), np.uint8)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def ints(self, values: Any) -> int:
        return self.tensor(np.shape(values), kind="int32", data=values)

    def stored(self, shape: Sequence[int], coding: Any, axis: int = 0) -> int:
        codes = self.rng.integers(1, 256, shape) + self.least
        return self.tensor(shape, coding, data=codes / 128 if self.kind == "float32" else codes, axis=axis)

    def add(self, name: str, inputs: Sequence[int], *outputs: int, options: str = "", **fields: Any) -> int:
        code, operator = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode, code.customCode = getattr(schema.BuiltinOperator, name), fields.pop("custom", None)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex, operator.inputs, operator.outputs = len(self.model.operatorCodes), list(inputs), list(outputs)
        if options:
            operator.builtinOptionsType, operator.builtinOptions = getattr(schema.BuiltinOptions, options + "Options"), getattr(schema, options + "OptionsT")()
            vars(operator.builtinOptions).update(fields)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        self.graph.outputs = [outputs[0]]
        return outputs[0]

    def start(self, shape: Sequence[int], coding: Coding) -> int:
        self.graph.inputs.append(self.tensor(shape, coding))
        return self.layers(self.graph.inputs[-1], shape, coding)

    def layers(self, x: int, shape: Sequence[int], coding: Coding) -> int:
        """Two layers that change nothing, so that the model has a hidden one."""
        width = shape[-1]
        for _ in range(2):
            weights = self.tensor([width, width], (1, 0), data=np.eye(width))
            bias = self.tensor([width], (coding[0], 0), "float32" if self.kind == "float32" else "int32", np.zeros(width))
            x = self.add("FULLY_CONNECTED", [x, weights, bias], self.tensor(shape, coding), options="FullyConnected", keepNumDims=True)
        return x

    def content(self) -> bytes:
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())
