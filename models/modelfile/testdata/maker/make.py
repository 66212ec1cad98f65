"""Writes corpus.zip: small model files, and a manifest of what reading each must give.

    python make.py ../corpus.zip [pickled] [graphs] [converted] [arithmetic] [older-1.12] [older-2.4]
    python make.py ../spatial.zip spatial
    python make.py ../policies.zip policies
    python make.py ../quantised.zip quantised

Naming parts replaces only those. It needs torch, onnx, onnxruntime, onnxscript, safetensors and skl2onnx;
an older part needs only that version of torch, and policies needs stable-baselines3 too.
"""

import importlib
import json
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import torch
from corpus import Corpus


def main(target: Path, parts: list[str]) -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    files: dict[str, bytes] = {}
    if target.exists():
        with zipfile.ZipFile(target) as archive:
            files = {name: archive.read(name) for name in archive.namelist() if name.split("/")[0] not in parts}
    for part in parts:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            corpus = Corpus(Path(folder))
            importlib.import_module(part.split("-")[0]).make(corpus)
            files |= {f"{part}/{path.name}": path.read_bytes() for path in corpus.folder.iterdir()}
            files[f"{part}/manifest.json"] = json.dumps(corpus.entries).encode()
    with zipfile.ZipFile(target, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["pickled", "graphs", "converted", "arithmetic"])
