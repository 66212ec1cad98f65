"""Writes digits.tflite, test.npz and device.npz into this folder. It needs TensorFlow 2.19."""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

HERE = Path(__file__).parent
TEST_ROWS = 300
DEVICE_ROWS = 50


def train(images: np.ndarray, labels: np.ndarray) -> keras.Model:
    model = keras.Sequential([
        keras.Input((8, 8, 1)),
        keras.layers.Conv2D(8, 3, activation="relu", name="conv"),
        keras.layers.MaxPool2D(),
        keras.layers.Flatten(),
        keras.layers.Dense(32, "relu", name="hidden"),
        keras.layers.Dense(10, name="scores"),
    ])
    model.compile(keras.optimizers.Adam(0.005), keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    model.fit(images, labels, epochs=40, verbose=0)
    return model


def convert(model: keras.Model, images: np.ndarray) -> bytes:
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in images)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    return converter.convert()


def run(flatbuffer: bytes, images: np.ndarray) -> np.ndarray:
    """The reference kernels stand in for the device."""
    interpreter = tf.lite.Interpreter(
        model_content=flatbuffer, experimental_op_resolver_type=tf.lite.experimental.OpResolverType.BUILTIN_REF)
    source, = interpreter.get_input_details()
    result, = interpreter.get_output_details()
    interpreter.resize_tensor_input(source["index"], images.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(source["index"], images)
    interpreter.invoke()
    return interpreter.get_tensor(result["index"])


def main() -> None:
    keras.utils.set_random_seed(1)
    rows = np.random.default_rng(1).permutation(np.loadtxt(HERE / "../../configs/data/digits.csv.gz", delimiter=",", skiprows=1))
    images, labels = (rows[:, :64] / 16).astype(np.float32).reshape(-1, 8, 8, 1), rows[:, 64].astype(np.uint8)
    flatbuffer = convert(train(images[TEST_ROWS:], labels[TEST_ROWS:]), images[TEST_ROWS:])
    (HERE / "digits.tflite").write_bytes(flatbuffer)
    np.savez_compressed(HERE / "test.npz", x=images[:TEST_ROWS], y=labels[:TEST_ROWS])
    np.savez_compressed(HERE / "device.npz", x=images[:DEVICE_ROWS], outputs=run(flatbuffer, images[:DEVICE_ROWS]))


if __name__ == "__main__":
    main()
