"""Runs int8 files in their own runtime. Reads a JSON list of jobs, and writes each one's outputs."""

import json
import sys

import numpy as np


def in_onnx_runtime(path: str, rows: np.ndarray) -> np.ndarray:
    import onnx
    import onnxruntime

    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(["output"], {"input": rows})[0]


def in_tensorflow_lite(path: str, rows: np.ndarray) -> np.ndarray:
    import tensorflow as tf

    results = []
    for kernels in tf.lite.experimental.OpResolverType.BUILTIN_REF, tf.lite.experimental.OpResolverType.AUTO:  # which need only run
        runtime = tf.lite.Interpreter(path, experimental_op_resolver_type=kernels)
        (given,), (returned,) = runtime.get_input_details(), runtime.get_output_details()
        runtime.resize_tensor_input(given["index"], rows.shape, strict=True)
        runtime.allocate_tensors()
        runtime.set_tensor(given["index"], rows)
        runtime.invoke()
        results.append(runtime.get_tensor(returned["index"]))
    return results[0]


def run(path: str, rows: list[list[float]]) -> list[list[float]]:
    return (in_onnx_runtime if path.endswith(".onnx") else in_tensorflow_lite)(path, np.array(rows, np.float32)).tolist()


if __name__ == "__main__":
    json.dump([run(job["Path"], job["Inputs"]) for job in json.load(sys.stdin)], sys.stdout)
