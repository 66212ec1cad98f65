"""Checks that each new ONNX file drops in for its old one. Standard input has the pairs, as JSON."""

import json
import sys
from typing import Any

import numpy as np
import onnx
import onnxruntime


def interface(path: str) -> list[Any]:
    model = onnx.load(path)
    weights = {weight.name for weight in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    metadata = [pair for pair in model.metadata_props if pair.key != "ftnet"]
    return [inputs, list(model.graph.output), metadata, list(model.opset_import), model.ir_version]


def filled(given: Any, row: list[float], alone: bool) -> Any:
    kind = given.type[len("tensor(") : -1]
    shape = [size if isinstance(size, int) else 2 for size in given.shape] or [2, 1]
    if alone and np.prod(shape) % len(row):
        shape[-1] = len(row)
    return np.resize(np.array(row, "float32" if kind == "float" else kind), shape)


def outputs(path: str, row: list[float]) -> list[Any]:
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    inputs = session.get_inputs()
    if "imputer" in path:
        row = [np.nan, *row[1:]]
    results = session.run(None, {given.name: filled(given, row, len(inputs) == 1) for given in inputs})
    return [np.array([[*scores.values()] for scores in result]) if isinstance(result, list) else result for result in results]


def runs_alike(pair: dict[str, Any]) -> bool:
    """Raises if the two files differ, and is false if the old one does not run."""
    assert interface(pair["Old"]) == interface(pair["New"])
    try:
        expected = outputs(pair["Old"], pair["Inputs"][0])
    except Exception:
        return False
    for old, new in zip(expected, outputs(pair["New"], pair["Inputs"][0]), strict=True):
        assert (old.dtype, old.shape) == (new.dtype, new.shape)
        if old.dtype.kind == "f":
            tolerance = max(1e-5, 10 * np.finfo(old.dtype).eps)
            np.testing.assert_allclose(new, old, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(new, old)
    return True


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    pairs, alike, failed = json.load(sys.stdin), 0, False
    for pair in pairs:
        try:
            alike += runs_alike(pair)
        except Exception as error:
            print(pair["Old"], repr(error))
            failed = True
    print(f"{alike} of {len(pairs)} pairs ran alike")
    sys.exit(failed or not alike)
