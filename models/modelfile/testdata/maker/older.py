"""The models of the other makers as an older PyTorch saves them. Run with 1.12 and with 2.4."""

from pathlib import Path

import graphs
import torch
from corpus import Corpus, mlp, ready
from torch import Tensor, nn


def save_onnx(model: nn.Module, x: Tensor, path: Path, opset: int) -> None:
    torch.onnx.export(model, (x,), str(path), input_names=["x"], opset_version=opset, dynamic_axes={"x": {0: "batch"}})


def make(c: Corpus) -> None:
    routes = {name: graphs.ROUTES[name] for name in ("script.pt", "traced.pt", "frozen.pt", "optimised.pt")}
    routes |= {"opset9.onnx": lambda m, x, p: save_onnx(m, x, p, 9), "opset13.onnx": lambda m, x, p: save_onnx(m, x, p, 13)}
    if hasattr(torch, "export"):
        routes = {"core.pt2": graphs.ROUTES["core.pt2"], "dynamic.pt2": lambda m, x, p: graphs.save_program(
            torch.export.export(m, (x,), dynamic_shapes=({0: torch.export.Dim("batch")},)), p)}
    graphs.ROUTES = routes
    graphs.every_route(c)
    model = ready(mlp(nn.Sequential(nn.BatchNorm1d(6), nn.GELU()), nn.Softplus()))
    c.load("module.pt", model, lambda p: torch.save(model, p))
