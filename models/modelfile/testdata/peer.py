"""Runs files that ftnet wrote in PyTorch and ONNX Runtime: JSON jobs on standard input, their outputs on standard output."""

import json
import sys
from typing import Any

import onnx
import onnxruntime
import safetensors.torch
import torch
from torch import Tensor, nn


class Radial(nn.Module):
    def __init__(self, inputs: int, neurons: int) -> None:
        super().__init__()
        self.centres, self.sigma = nn.Parameter(torch.empty(neurons, inputs)), nn.Parameter(torch.empty(neurons))

    def forward(self, x: Tensor) -> Tensor:
        return torch.exp(-(x[:, None] - self.centres).square().sum(-1) / self.sigma)


ACTIVATIONS = {
    "": nn.Identity, "identity": nn.Identity, "sigmoid": nn.Sigmoid, "tanh": nn.Tanh, "relu": nn.ReLU, "relu6": nn.ReLU6, "hardtanh": nn.Hardtanh,
    "leaky_relu": nn.LeakyReLU, "elu": nn.ELU, "gelu": nn.GELU, "gelu_tanh": lambda: nn.GELU("tanh"), "silu": nn.SiLU, "softplus": nn.Softplus,
    "softsign": nn.Softsign, "hardswish": nn.Hardswish, "mish": nn.Mish, "selu": nn.SELU, "celu": nn.CELU,
    "softmax": lambda: nn.Softmax(1), "log_softmax": lambda: nn.LogSoftmax(1),
}


def activation(text: str) -> nn.Module:
    name, *parameters = text.split(":")
    return ACTIVATIONS[name](*map(float, parameters))


def in_pytorch(job: dict[str, Any]) -> Tensor:
    path, widths = job["Path"], job["Widths"]
    state = torch.load(path, weights_only=True, mmap=True) if path.endswith(".pt") else safetensors.torch.load_file(path)
    layers: list[nn.Module] = []
    for i, name in enumerate(job["Activations"]):
        layers += [Radial(*widths[i : i + 2])] if name == "gaussian" else [nn.Linear(*widths[i : i + 2]), activation(name)]
    model = nn.Sequential(*layers, nn.Linear(*widths[-2:]), activation(job["Head"])).double()
    model.load_state_dict(state, strict=True)
    return model(torch.tensor(job["Inputs"], dtype=torch.float64))


def in_onnx_runtime(job: dict[str, Any]) -> Any:
    onnx.checker.check_model(job["Path"], full_check=True)
    session = onnxruntime.InferenceSession(job["Path"])
    given = session.get_inputs()[0]
    rows = torch.tensor(job["Inputs"], dtype=torch.float64 if "double" in given.type else torch.float32)
    return session.run(["output"], {"input": rows.reshape(-1, *given.shape[1:]).numpy()})[0]


if __name__ == "__main__":
    json.dump([(in_onnx_runtime if job["Path"].endswith(".onnx") else in_pytorch)(job).tolist() for job in json.load(sys.stdin)], sys.stdout)
