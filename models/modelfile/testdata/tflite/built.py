"""Models of one operator each, with random scales and options. Their outputs are that operator's own."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from graph import Graph

IMAGE = [1, 5, 3, 4]


def layer(name: str, at_ties: bool, g: Graph) -> None:
    """With at_ties, tiny factors and huge biases put every sum beside a tie."""
    coding, dense, depthwise = g.coding(), name == "FULLY_CONNECTED", name == "DEPTHWISE_CONV_2D"
    groups = g.pick(1, 2) if name == "CONV_2D" and g.kind != "uint8" else 1
    shape = [8, 4] if dense else [1, 3, 2, 8] if depthwise else [8, 3, 2, 4 // groups]
    scales = g.rng.uniform(0.002, 0.01, 8 if g.kind == "int8" and g.pick(True, False) else 1).astype(np.float32).astype(float)
    zero, axis, steps = 0 if g.kind == "int8" else int(g.rng.integers(100, 150)), 3 * depthwise, coding[0] * scales
    weights, to, codes = g.stored(shape, (scales, zero), axis), g.coding(), g.rng.integers(-3000, 3000, 8)
    if at_ties:
        weights = g.tensor(shape, (scales, zero), data=np.full(shape, zero), axis=axis)
        to = g.coding(steps.max() * 3e6)
        codes = np.round((g.rng.integers(-60, 60, 8) + 0.5) * to[0] / steps) + g.rng.integers(-2, 3, 8)
    bias = g.tensor([8], kind="float32", data=codes / 3000) if g.kind == "float32" else g.tensor([8], (steps, 0), "int32", codes)
    fields: dict[str, Any] = {"fusedActivationFunction": 0 if at_ties else g.pick(0, 1, 2, 3)}
    if dense:
        fields |= {"options": "FullyConnected", "keepNumDims": True}
    else:
        fields |= {"options": "DepthwiseConv2D" if depthwise else "Conv2D", "depthMultiplier": 2, "padding": g.pick(0, 1)}
        fields |= {key: g.pick(1, 2) for key in ("strideW", "strideH", "dilationWFactor", "dilationHFactor")}
    x = g.start([1, 4] if dense else IMAGE, coding)
    g.add(name, [x, weights, -1 if dense and not at_ties and g.pick(True, False) else bias], g.tensor([], to), **fields)


def image(g: Graph, coding: Any) -> int:
    """An image that the model must take as one sample."""
    return g.add("RESHAPE", [g.start([1, 24], coding), g.ints([1, 3, 4, 2])], g.tensor([1, 3, 4, 2], coding))


def pool(name: str, g: Graph) -> None:
    coding, fields = g.coding(), {key: g.pick(1, 2, 3) for key in ("strideW", "strideH", "filterWidth", "filterHeight")}
    g.add(name, [image(g, coding)], g.tensor([], coding), options="Pool2D", padding=g.pick(0, 1), fusedActivationFunction=g.pick(0, 1, 2, 3), **fields)


def reduction(name: str, g: Graph) -> None:
    coding = g.coding()
    to = coding if name == "REDUCE_MAX" else g.pick(coding, g.tied(coding[0]))
    g.add(name, [image(g, coding), g.ints(g.pick([1, 2], [1], [-1], [2, 3], [0]))], g.tensor([], to), options="Reducer", keepDims=g.pick(True, False))


def unary(name: str, g: Graph) -> None:
    coding = g.coding()
    to, fields = g.tied(coding[0]), {}
    if name in ("LOGISTIC", "SOFTMAX"):
        coding, to = g.coding(g.rng.uniform(0.003, 0.3)), (1 / 256, g.least)
    if name == "TANH":
        to = 1 / 128, g.least + 128
    if name == "LOG":
        coding = coding[0], g.least
    if name in ("LEAKY_RELU", "GELU", "SOFTMAX"):
        fields = {"options": name.title().replace("_", ""), "alpha": g.pick(0.2, 0.5, 1 / 3, -0.3), "approximate": g.pick(True, False), "beta": 1}
    g.add(name, [g.start([1, 24], coding)], g.tensor([1, 24], to), **fields)


def many_classes(g: Graph) -> None:
    coding = g.coding(g.rng.uniform(0.05, 0.3))
    x = g.add("TILE", [g.start([1, 24], coding), g.ints([1, g.pick(2, 20)])], g.tensor([], coding))
    x = g.add("SOFTMAX", [x], g.tensor([], (1 / 256, g.least)), options="Softmax", beta=1)
    g.add("DEQUANTIZE", [g.add("QUANTIZE", [x], g.tensor([], (1 / 255, 0), "uint8"))], g.tensor([], kind="float32"))


def island(name: str, g: Graph) -> None:
    x = g.add("DEQUANTIZE", [g.start([1, 24], g.coding())], g.tensor([1, 24], kind="float32"))
    x = g.add(name, [x], g.tensor([1, 24], kind="float32"), options="Gelu" * (name == "GELU"), approximate=g.pick(True, False))
    g.add("QUANTIZE", [x], g.tensor([1, 24], g.coding(g.rng.uniform(0.005, 0.03))))


def float_ends(g: Graph) -> None:
    def arithmetic(x: int, *names: str) -> int:
        for name in names:
            operands = [x, g.tensor([4], kind="float32", data=g.rng.uniform(0.5, 2, 4))]
            x = g.add(name, operands if name == "DIV" else g.pick(operands, operands[::-1]), g.tensor([1, 4], kind="float32"))
        return x

    coding = g.coding()
    g.graph.inputs.append(g.tensor([1, 4], kind="float32"))
    x = g.add("QUANTIZE", [arithmetic(0, "SUB", "DIV", "MAXIMUM")], g.tensor([1, 4], coding))
    arithmetic(g.add("DEQUANTIZE", [g.layers(x, [1, 4], coding)], g.tensor([1, 4], kind="float32")), "MUL", "ADD")


def padded_pool(g: Graph) -> None:
    coding = g.coding()
    least = g.tensor([], coding, data=-np.inf if g.kind == "float32" else g.least)
    x = g.add("PADV2", [image(g, coding), g.ints([[0, 0], [1, 1], [2, 0], [0, 0]]), least], g.tensor([], coding))
    g.add("MAX_POOL_2D", [x], g.tensor([], coding), options="Pool2D", padding=1, strideW=1, strideH=2, filterWidth=3, filterHeight=2)


def floats_between(g: Graph) -> None:
    x = g.add("DEQUANTIZE", [g.start([1, 4], g.coding())], g.tensor([1, 4], kind="float32"))
    g.add("FULLY_CONNECTED", [x, g.tensor([4, 4], kind="float32", data=np.eye(4))], g.tensor([1, 4], kind="float32"))


def requantise(g: Graph) -> None:
    coding = g.coding()
    g.add("QUANTIZE", [g.start([1, 24], coding)], g.tensor([1, 24], (g.tied(coding[0])[0], 100), g.pick("int8", "uint8")))


def binary(name: str, other: str, g: Graph) -> None:
    first, second, to, fields = g.coding(), g.coding(), g.coding(), {}
    if name in ("MAXIMUM", "MINIMUM"):
        second = to = first
    if name == "MUL":
        to = g.tied(np.float32(first[0]) * np.float32(second[0]), 0.5, 1 / 6, 1 / 24, g.rng.uniform(0.01, 0.03))
    if name == "PRELU":
        second, to = g.coding(g.pick(1 / 128, 0.007)), g.tied(first[0])
    if name in ("ADD", "SUB", "MUL"):
        fields = {"options": name.title(), "fusedActivationFunction": g.pick(0, 0, 1, 2, 3)}
    operands = [image(g, first), image(g, second) if other == "flow" else g.stored({"list": g.pick([2], [3, 1, 2], [4, 1]), "number": [1]}[other], second)]
    g.add(name, operands if name == "PRELU" else g.pick(operands, operands[::-1]), g.tensor([1, 3, 4, 2], to), **fields)


def moves(g: Graph) -> None:
    coding = g.coding()

    def then(name: str, *inputs: int, parts: int = 1, **fields: Any) -> int:
        return g.add(name, inputs, *[g.tensor([], coding) for _ in range(parts)], **fields)

    x = then("PAD", image(g, coding), g.ints([[0, 0], [1, 0], [0, 2], [1, 1]]))
    x = then("MIRROR_PAD", x, g.ints([[0, 0], [1, 2], [0, 0], [0, 0]]), options="MirrorPad")
    x = then("TRANSPOSE", x, g.ints([0, 2, 1, 3]))
    x = then("SLICE", x, g.ints([0, 0, 1, 0]), g.ints([1, -1, 5, 4]))
    x = then("SPLIT", g.ints(3), x, parts=2, options="Split", numSplits=2)
    x = then("CONCATENATION", x + 1, x, options="Concatenation", axis=-2)
    x = then("SPLIT_V", x, g.ints([2, -1]), g.ints(1), parts=2, options="SplitV", numSplits=2) + 1
    x = then("UNPACK", x, parts=2, options="Unpack", num=2, axis=3)
    x = then("PACK", x + 1, x, options="Pack", valuesCount=2, axis=1)
    x = then("STRIDED_SLICE", x, g.ints([0, 1, 0, -2]), g.ints([0, 2, 3, 0]), g.ints([1, 1, 2, -3]), options="StridedSlice", beginMask=1, endMask=9, shrinkAxisMask=2)
    x = then("GATHER", x, g.ints([2, 0]), options="Gather", axis=2)
    x = then("SQUEEZE", then("EXPAND_DIMS", x, g.ints(-1)), options="Squeeze", squeezeDims=[3])
    then("TILE", x, g.ints([1, 1, 2]))


def top_class(g: Graph) -> None:
    g.add("ARG_MAX", [g.start([1, 24], g.coding()), g.ints(1)], g.tensor([1], kind="int32"), options="ArgMax", outputType=2)


def skip_as_bias(g: Graph) -> None:
    x = g.start([1, 4], g.coding())
    g.add("FULLY_CONNECTED", [x, g.stored([4, 4], None), g.add("ADD_N", [x, x, x], g.tensor([1, 4]))], g.tensor([1, 4]))


def matrix_product(g: Graph) -> None:
    g.add("BATCH_MATMUL", [image(g, g.coding()), g.stored([5, 2], None)], g.tensor([]), options="BatchMatMul", adjY=True)


def rescaled_join(g: Graph) -> None:
    g.add("CONCATENATION", [g.start([1, 12], g.coding()), g.start([1, 12], g.coding())], g.tensor([], g.coding()), options="Concatenation", axis=1)


def refused(name: str, g: Graph, kind: str = "", **fields: Any) -> None:
    g.add(name, [g.start([1, 4], g.coding())], g.tensor([1, 4], g.coding(), kind), **fields)


def models(rng: np.random.Generator) -> Iterator[tuple[str, bytes, dict[str, Any]]]:
    every, codes = ("int8", "uint8", "float32"), ("int8", "uint8")
    cases: list[tuple[str, tuple[str, ...], Callable[[Graph], None]]] = [("moves", every, moves), ("QUANTIZE", codes, requantise), ("join", ("uint8",), rescaled_join)]
    for name in "FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D":
        cases += [(name, every, partial(layer, name, False)), (name + "_ties", codes, partial(layer, name, True))]
    cases += [(name, every, partial(pool, name)) for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D")]
    cases += [(name, every, partial(reduction, name)) for name in ("MEAN", "REDUCE_MAX")]
    cases += [("SUM", ("float32",), partial(reduction, "SUM")), ("classes", codes, many_classes)]
    cases += [(name, every, partial(unary, name)) for name in "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1 LEAKY_RELU HARD_SWISH LOGISTIC TANH GELU SOFTMAX".split()]
    cases += [(name, ("int8",), partial(unary, name)) for name in ("ABS", "EXP", "LOG")]
    cases += [(name + "_island", ("int8",), partial(island, name)) for name in ("ELU", "TANH", "LOGISTIC", "GELU", "HARD_SWISH")]
    cases += [("ELU", ("int8", "float32"), partial(unary, "ELU")), ("ends", codes, float_ends), ("PADV2", every, padded_pool)]
    cases += [("ARG_MAX", every, top_class), ("skip", ("float32",), skip_as_bias), ("BATCH_MATMUL", ("float32",), matrix_product)]
    for name in "ADD", "SUB", "MUL", "PRELU", "MAXIMUM", "MINIMUM":
        others = ["list", "number"] + ["flow"] * (name in ("ADD", "SUB", "MAXIMUM"))
        cases += [(f"{name}_{other}", every, partial(binary, name, other)) for other in others]
    for name, kinds, make in cases:
        for kind in kinds:
            g = Graph(rng, kind)
            make(g)
            yield f"{name}.{kind}", g.content(), {"integer": kind != "float32"}
    for mention, make in {
        "custom operator": partial(refused, "CUSTOM", custom="edgetpu-custom-op"),
        "SELECT_TF_OPS": partial(refused, "CUSTOM", custom="FlexErf"),
        "computes in floats": floats_between,
        "runtimes differ": partial(reduction, "SUM"),
        "control flow": partial(refused, "WHILE"),
        "recurrent": partial(refused, "UNIDIRECTIONAL_SEQUENCE_LSTM"),
        "int16": partial(refused, "QUANTIZE", kind="int16"),
        "int4": partial(refused, "QUANTIZE", kind="int4"),
        "beta": partial(refused, "SOFTMAX", options="Softmax", beta=2),
        "RESIZE_BILINEAR": partial(refused, "RESIZE_BILINEAR"),
    }.items():
        g = Graph(rng, "int8")
        make(g)
        yield "refused." + mention.replace(" ", "_"), g.content(), {"mention": [mention]}
