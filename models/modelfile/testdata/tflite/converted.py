"""Keras models with random weights, as TensorFlow's converter writes them."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

Body = Callable[..., Any]


def chain(*steps: Body) -> Body:
    def body(x: Any) -> Any:
        for step in steps:
            x = step(x)
        return x

    return body


def mlp(*activations: Any, head: Any = None, outputs: int = 3) -> Body:
    hidden = [step for a in activations for step in (layers.Dense(6), layers.Activation(a) if isinstance(a, str) else a)]
    return chain(*hidden, layers.Dense(outputs, head))


def residual(x: Any) -> Any:
    x = layers.ReLU(6)(layers.BatchNormalization()(layers.Conv2D(4, 3, 2)(layers.ZeroPadding2D(1)(x))))
    y = layers.BatchNormalization()(layers.SeparableConv2D(4, 3, padding="same", depth_multiplier=2, activation="relu")(x))
    x = layers.Concatenate()([layers.ReLU()(x + y), layers.Conv2D(2, 1, groups=2, activation="tanh")(x)])
    return layers.Dense(3, "softmax")(layers.GlobalAveragePooling2D()(layers.MaxPool2D(2, 1)(x)))


def two_inputs(a: Any, b: Any) -> Any:
    x = layers.Concatenate()([layers.Dense(4, "relu")(a), b])
    return layers.Dense(2)(layers.Dense(4, "relu")(x[:, 1:5] - x[:, 2:6]))


def bodies() -> Iterator[tuple[str, list[list[int]], Body, str]]:
    """Each has the shapes of its inputs, and what its int8 form is refused for."""
    yield "residual", [[6, 6, 2]], residual, ""
    yield "inputs", [[3], [2]], two_inputs, ""
    yield "sequence", [[12, 2]], chain(
        layers.Conv1D(3, 3, padding="causal", dilation_rate=2, activation="relu"), layers.MaxPool1D(2), layers.DepthwiseConv1D(2, dilation_rate=2),
        layers.AveragePooling1D(2, padding="same"), layers.Dense(4, "relu"), layers.Permute((2, 1)), layers.Flatten(), layers.Dense(1, "sigmoid")), ""
    yield "dilated", [[7, 6, 2]], chain(
        layers.Rescaling(0.3, -1), layers.Conv2D(3, 3, padding="same", dilation_rate=2, activation="relu"), layers.DepthwiseConv2D(2, dilation_rate=(3, 2)),
        layers.PReLU(shared_axes=[1, 2]), layers.Cropping2D(((0, 1), (1, 0))), layers.GlobalMaxPool2D(), layers.Dense(2)), ""
    yield "gated", [[4]], chain(layers.Normalization(mean=[1, 0, -1, 2], variance=[2, 3, 0.5, 1]), mlp("silu", "hard_silu", "gelu", layers.LeakyReLU(), head="tanh")), ""
    yield "spelt", [[4]], mlp(lambda x: x / (1 + keras.ops.abs(x)), "mish", "softplus", head="relu"), ""
    yield "exponential", [[4]], mlp("selu", "sigmoid", "tanh", "hard_sigmoid"), ""
    yield "clipped", [[4]], chain(mlp(layers.ReLU(2.5), layers.PReLU(), lambda x: keras.ops.gelu(x, True), head="tanh"), layers.Rescaling(2.5, 1)), ""
    yield "layernorm", [[4]], mlp(chain(layers.LayerNormalization(), layers.ReLU()), layers.LayerNormalization(center=False, scale=False)), "LayerNorm"


def convert(model: keras.Model, form: str, rng: np.random.Generator) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if form != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if form == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if form in ("ends", "int8", "uint8"):
        rows = [{x.name: rng.uniform(-3, 3, (1, *x.shape[1:])).astype(np.float32) for x in model.inputs} for _ in range(30)]
        converter.representative_dataset = lambda: iter(rows)
        converter._experimental_disable_per_channel_quantization_for_dense_layers = bool(rng.integers(2))
    if form in ("int8", "uint8"):
        converter.inference_input_type = converter.inference_output_type = getattr(tf, form)
    return converter.convert()


def build(shapes: list[list[int]], body: Body, rng: np.random.Generator) -> keras.Model:
    inputs = [keras.Input(shape, batch_size=[None, 1][rng.integers(2)], name=f"x{i}") for i, shape in enumerate(shapes)]
    model = keras.Model(inputs, body(*inputs))
    for weight in model.weights:
        weight.assign(rng.uniform(0.5, 2, weight.shape) if "variance" in weight.name else rng.normal(0, 0.5, weight.shape))
    return model


def models(rng: np.random.Generator) -> Iterator[tuple[str, bytes, dict[str, Any]]]:
    for turn, (name, shapes, body, refusal) in enumerate(bodies(), rng.integers(6)):
        model = build(shapes, body, rng)
        yield name + ".float", convert(model, ["float32", "float16"][turn % 2], rng), {}
        yield name + ".int8", convert(model, ["ends", "int8", "uint8"][turn % 3], rng), {"mention": [refusal]} if refusal else {"integer": True}
    yield "refused.dynamic", convert(build([[40]], chain(layers.Dense(32, "relu"), layers.Dense(2)), rng), "dynamic", rng), {"mention": ["dynamic-range"]}
