"""Writes small TensorFlow Lite models, and what TensorFlow 2.19's reference kernels return for them.

    python make.py ../tflite.zip                  the committed fixtures
    python make.py other.zip FIRST BUILT CONVERTED ROWS   so many seeds of each kind, from FIRST on
"""

import json
import sys
import zipfile
from pathlib import Path
from typing import Any

import built
import converted
import numpy as np
import tensorflow as tf

Entry = dict[str, Any]


def run(content: bytes, rng: np.random.Generator, rows: int, kernels: str) -> Entry:
    """Random rows in real units, and what the model returns for them."""
    runtime = tf.lite.Interpreter(model_content=content, experimental_op_resolver_type=tf.lite.experimental.OpResolverType[kernels])
    runtime.allocate_tensors()
    inputs, returned, (output,) = [], [], runtime.get_output_details()
    for _ in range(rows):
        row = []
        for given in runtime.get_input_details():
            scale, zero = given["quantization"]
            values = (rng.integers(-200, 200, given["shape"]) / 64).astype(np.float32)
            if scale:
                limits = np.iinfo(given["dtype"])
                values = rng.integers(limits.min, limits.max + 1, given["shape"]).astype(given["dtype"])
            runtime.set_tensor(given["index"], values)
            row += ((values.astype(float) - zero) * (scale or 1)).round(3 if scale else 6).ravel().tolist()
        runtime.invoke()
        scale, zero = output["quantization"]
        inputs.append(row)
        returned.append(((runtime.get_tensor(output["index"]).astype(float) - zero) * (scale or 1)).ravel().tolist())
    return {"inputs": inputs, "returned": returned}


def main(target: Path, first: int = 0, built_seeds: int = 1, converted_seeds: int = 1, rows: int = 2) -> None:
    entries: list[Entry] = []
    with zipfile.ZipFile(target, "w") as archive:
        for part, seeds in (built, built_seeds), (converted, converted_seeds):
            for seed in range(first, first + seeds):
                rng = np.random.default_rng(seed)
                for name, content, entry in part.models(rng):
                    entry["file"] = f"{name}.{seed}.tflite"
                    kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if name.startswith("ELU") else "BUILTIN_REF"  # which has no ELU
                    entries.append(entry if "mention" in entry else entry | run(content, rng, rows, kernels))
                    archive.writestr(zipfile.ZipInfo("tflite/" + entry["file"]), content, zipfile.ZIP_DEFLATED)
        archive.writestr(zipfile.ZipInfo("tflite/manifest.json"), json.dumps(entries), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
