"""Times TensorFlow Lite with XNNPACK on a model, and saves the model in plain arrays for the other peers."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from convnet import Floats, Layer, Model, fastest_way
from timing import answer, job

JOB = job()
FILE = flatbuffer_utils.read_model(JOB["model"])
GRAPH = FILE.subgraphs[0]
KINDS = {"CONV_2D": "conv", "FULLY_CONNECTED": "conv", "DEPTHWISE_CONV_2D": "depthwise", "ADD": "add", "AVERAGE_POOL_2D": "pool"}
TYPES = {schema.TensorType.FLOAT32: np.float32, schema.TensorType.INT8: np.int8, schema.TensorType.INT32: np.int32}


def scales(index: int) -> Floats | None:
    quantisation = GRAPH.tensors[index].quantization
    return None if quantisation is None else quantisation.scale


def stored(index: int) -> Any:
    tensor = GRAPH.tensors[index]
    return np.frombuffer(bytes(FILE.buffers[tensor.buffer].data), TYPES[tensor.type]).reshape(tensor.shape)


def layer_for(index: int, kind: Any, sources: list[int]) -> Layer:
    tensor, scale = GRAPH.tensors[index], scales(index)
    height, width, channels = [1, 1, *tensor.shape[1:].tolist()][-3:]
    coding = (0.0, 0) if scale is None else (float(scale[0]), int(tensor.quantization.zeroPoint[0]) + 128)
    return Layer(kind, sources, (channels, height, width), *coding)


def add_weights(layer: Layer, source: Layer, operator: Any) -> None:
    _, weights_index, bias_index = operator.inputs
    weights, bias, options = stored(weights_index), stored(bias_index), operator.builtinOptions
    if weights.ndim == 2:
        weights = weights[:, :, None, None]
    else:
        weights, layer.stride = weights.transpose((3, 0, 1, 2) if layer.kind == "depthwise" else (0, 3, 1, 2)), options.strideH
        excess = [(layer.shape[axis] - 1) * layer.stride + weights.shape[axis + 1] - source.shape[axis] for axis in (1, 2)]
        top, left = [max(n, 0) // 2 for n in excess]
        layer.pads = (top, left, excess[0] - top, excess[1] - left)
    if layer.scale:
        layer.weight_scales = np.broadcast_to(scales(weights_index), len(weights)).copy()
        weights, bias = weights * layer.weight_scales[:, None, None, None], bias * scales(bias_index)
    layer.weights, layer.bias = np.array(weights, np.float32, order="C"), np.array(bias, np.float32)


def read_layers() -> tuple[list[Layer], int]:
    """Also gives the logits' tensor. Model.check catches an option that is not read here."""
    logits = GRAPH.inputs[0]
    layers, layer_of = [layer_for(logits, "input", [])], {logits: 0}
    for operator in GRAPH.operators:
        name, output = flatbuffer_utils.opcode_to_name(FILE, operator.opcodeIndex), operator.outputs[0]
        sources = [layer_of[index] for index in operator.inputs if index in layer_of]
        if name in ("RESHAPE", "SOFTMAX"):
            layer_of[output] = sources[0]
            continue
        layer = layer_for(output, KINDS[name], sources)
        layer.relu = operator.builtinOptions.fusedActivationFunction == schema.ActivationFunctionType.RELU
        if layer.kind in ("conv", "depthwise"):
            add_weights(layer, layers[sources[0]], operator)
        layer_of[output], logits = len(layers), output
        layers.append(layer)
    return layers, int(logits)


LAYERS, LOGITS = read_layers()
ROWS = np.fromfile(JOB["rows"], "<f4").reshape(-1, *GRAPH.tensors[GRAPH.inputs[0]].shape[1:])
INPUTS = (np.clip(np.rint(ROWS / LAYERS[0].scale) + LAYERS[0].zero, 0, 255) - 128).astype(np.int8) if LAYERS[0].scale else ROWS


def start(batch: int, **options: Any) -> Any:
    interpreter = tf.lite.Interpreter(JOB["model"], **options)
    interpreter.resize_tensor_input(int(GRAPH.inputs[0]), INPUTS[:batch].shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(int(GRAPH.inputs[0]), INPUTS[:batch])
    return interpreter


def xnnpack(batch: int, threads: int) -> Callable[[], object]:
    return start(batch, num_threads=threads).invoke


def logits() -> Floats:
    kernels = tf.lite.experimental.OpResolverType.BUILTIN_REF
    interpreter = start(len(ROWS), experimental_op_resolver_type=kernels, experimental_preserve_all_tensors=True)
    interpreter.invoke()
    values, last = interpreter.get_tensor(LOGITS).astype(np.float32), LAYERS[-1]
    return (values + 128 - last.zero) * last.scale if last.scale else values


seconds, way = fastest_way(xnnpack)
Model(LAYERS, ROWS.transpose(0, 3, 1, 2).copy(), logits()).save(JOB["plain"])
answer(seconds=seconds, method=f"TensorFlow Lite with XNNPACK, {way}")
