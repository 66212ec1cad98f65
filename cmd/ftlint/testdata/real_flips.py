"""Flips bits in an ONNX file's bytes, and prints the classes that ONNX Runtime then gives.

Standard input has the path, the rows and the flips, as JSON. A class is -1 where an output is not finite or ties.
"""

import json
import sys

import numpy as np
import onnxruntime


def classes(model: bytes, rows: np.ndarray) -> list[int]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    entry = session.get_inputs()[0]
    found = []
    for row in rows:
        outputs = session.run(None, {entry.name: row.reshape(entry.shape)})[0].ravel()
        clear = np.isfinite(outputs).all() and (outputs == outputs.max()).sum() == 1
        found.append(int(outputs.argmax()) if clear else -1)
    return found


def flipped(model: bytes, offset: int, bit: int) -> bytes:
    changed = bytearray(model)
    changed[offset + bit // 8] ^= 1 << bit % 8
    return bytes(changed)


def main() -> None:
    request = json.load(sys.stdin)
    with open(request["Path"], "rb") as file:
        model = file.read()
    rows = np.array(request["Rows"], dtype=np.float32)
    json.dump([classes(flipped(model, flip["Offset"], flip["Bit"]), rows) for flip in request["Flips"]], sys.stdout)


main()
