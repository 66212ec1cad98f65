"""Files whose types, settings or hidden code decide what they compute. Outputs are from the file's own arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torch.nn.functional as F
from converted import ROWS, TAIL, number, spelt
from corpus import Corpus, Save, mlp, ready
from graphs import FEW, ROUTES, Base
from torch import Tensor, nn
from torch.nn.utils import parametrizations, parametrize, prune

X = torch.from_numpy(ROWS[:4])
BYTES = (X * 60 + 128).to(torch.uint8)
SINGLE, DOUBLE, HALF, BRAIN = (f"{name} {name}" for name in ("float32", "float64", "float16", "bfloat16"))


def returns(c: Corpus, name: str, model: nn.Module, save: Save, x: Tensor = X, **fields: Any) -> None:
    save(c.folder / name)
    with torch.no_grad():
        c.add(name, x.tolist(), [], returned=model(x).tolist(), **({"tolerance": 2e-5} | fields))


class Chain(Base):
    def __init__(self, function: Callable[["Chain", Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function
        self.register_buffer("limits", torch.tensor([0.02, -0.02, 2]))
        self.register_buffer("codes", torch.tensor([200, 100, 3, 250], dtype=torch.uint8))

    def body(self, x: Tensor) -> Tensor:
        return self.c(self.b(self.a(x).relu()).tanh())

    def forward(self, x: Tensor) -> Tensor:
        return self.function(self, x)


def heads(c: Corpus) -> None:
    cases: dict[str, tuple[Callable[[Chain, Tensor], Tensor], str]] = {
        "policy": (lambda m, x: m.body(x).tanh() * m.limits + 1, "tanh"), "percent": (lambda m, x: 1 - m.body(x).softmax(1) / 0.25, "softmax"),
        "celu": (lambda m, x: F.celu(m.body(x), 0.5), "celu:0.5"), "selu": (lambda m, x: F.selu(m.body(x)), "selu"),
    }
    for name, (function, head) in cases.items():
        for route in FEW:
            model = ready(Chain(function))
            returns(c, f"{name}_{route}", model, lambda p: ROUTES[route](model, X, p), head=head)
    model = ready(mlp().extend([nn.Hardsigmoid()]))
    returns(c, "hardsigmoid.pt", model, lambda p: torch.save(model, p), head="hardtanh:0:1")
    c.refuse("scaled_argmax.pt", lambda p: ROUTES["traced.pt"](Chain(lambda m, x: (m.body(x).softmax(1) * m.limits).argmax(1)), X, p), "argmax")


def autocast(m: Chain, x: Tensor) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        return m.body(x)


class CastLike(Base):
    def __init__(self, kind: torch.dtype) -> None:
        super().__init__()
        self.register_buffer("like", torch.zeros(1, dtype=kind))

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.b(self.a(x).relu()).to(self.like.dtype).tanh()
        return self.c(hidden.type_as(x).float())


def types(c: Corpus) -> None:
    for kind, formats, tolerance in [(torch.float16, HALF, 0.05), (torch.bfloat16, BRAIN, 0.3), (torch.float64, DOUBLE, 0)]:
        model, name = ready(mlp()).to(kind), formats.split()[0]
        for route in [*FEW, "script.pt"]:
            returns(c, f"{name}_{route}", model, lambda p: ROUTES[route](model, X.to(kind), p), X.to(kind), formats=[formats] * 3, tolerance=tolerance)
        returns(c, f"{name}.pth", model, lambda p: torch.save(model.state_dict(), p), X.to(kind), activation="relu,tanh", formats=[formats] * 3, tolerance=tolerance)
    cases: dict[str, tuple[Callable[[Chain, Tensor], Tensor], dict[str, Any]]] = {
        "half_activation": (lambda m, x: m.c(m.b(m.a(x).half().relu().float()).tanh()), {"formats": ["float32 float16", SINGLE]}),
        "half_scaling": (lambda m, x: m.c(m.b((m.a(x).relu().half() * 3).float()).tanh()), {"formats": ["float32 float16", "float16 float32"]}),
        "half_input": (lambda m, x: m.body(x.half().float()), {"formats": ["float16 float32", SINGLE]}),
        "half_output": (lambda m, x: m.body(x).half(), {"formats": [SINGLE, SINGLE, HALF]}),
        "half_softmax": (lambda m, x: m.body(x).softmax(1, dtype=torch.float16), {"formats": [SINGLE, SINGLE, HALF], "head": "softmax"}),
    }
    for name, (function, fields) in cases.items():
        for route in FEW[:2] if name == "half_softmax" else FEW:
            model = ready(Chain(function))
            returns(c, f"{name}_{route}", model, lambda p: ROUTES[route](model, X, p), tolerance=0.05, **fields)
    model = ready(Chain(autocast))
    for route in ("traced.pt", "core.pt2", "opset17.onnx"):
        returns(c, f"autocast_{route}", model, lambda p: ROUTES[route](model, X, p), formats=[BRAIN] * 3, tolerance=0.3)
    c.refuse("autocast.pt2", lambda p: ROUTES["dynamic.pt2"](model, X, p), "autocast")
    model = ready(CastLike(torch.float16))
    returns(c, "cast_like.pt", model, lambda p: ROUTES["script.pt"](model, X, p), formats=[SINGLE, "float32 float16"], tolerance=0.05)
    c.refuse("cast_like_integer.pt", lambda p: ROUTES["script.pt"](CastLike(torch.int32), X, p), "int32")


def integers(c: Corpus) -> None:
    read: dict[str, Callable[[Chain, Tensor], Tensor]] = {
        "divided": lambda m, x: m.body(x / 255), "shifted": lambda m, x: m.body((x - 127.5) / 128), "cast": lambda m, x: m.body((x.float() - m.codes) / 99),
    }
    wrapping: dict[str, Callable[[Chain, Tensor], Tensor]] = {
        "minus": lambda m, x: m.body((x - 128) / 128), "from": lambda m, x: m.body((128 - x) / 128), "negated": lambda m, x: m.body(-x / 128),
        "doubled": lambda m, x: m.body((x + x) / 128), "alpha": lambda m, x: m.body(x.add(m.codes, alpha=2) / 128),
        "constants": lambda m, x: m.body(x / 255 - (m.codes + m.codes) / 255), "negated_constants": lambda m, x: m.body(x / 255 + (-m.codes) / 255),
    }
    for route in FEW[:2]:
        for name, function in read.items():
            model = ready(Chain(function))
            returns(c, f"bytes_{name}_{route}", model, lambda p: ROUTES[route](model, BYTES, p), BYTES)
        for name, function in wrapping.items():
            c.refuse(f"bytes_{name}_{route}", lambda p: ROUTES[route](Chain(function), BYTES, p), "overflow")
    c.refuse("cancelled.pt", lambda p: ROUTES["traced.pt"](Chain(lambda m, x: m.body(x * ((m.mean + 1e7) - 1e7))), X, p), "cancel")


def graphs(c: Corpus) -> None:
    def constant(kind: str, name: str, value: int) -> str:
        return f"{name} = Constant<value = {kind} {{{value}}}>() "

    scaled = "f = Cast<to = 1>(k) d = Mul(x, f) z = Gemm(d, A, a) h = Relu(z) " + TAIL
    model = spelt(constant("int64", "i", -7) + constant("int64", "j", 4) + "k = Div(i, j) " + scaled, 14, "float[N, 4] x")
    onnx.save(model, c.folder / "truncated.onnx")
    outputs = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": ROWS[:4]})[0]
    c.add("truncated.onnx", X.tolist(), outputs.tolist(), tolerance=2e-5)
    dense = "t = MatMul(x, A) z = Add(t, a) "
    refused = {
        "wrap_uint8": (14, constant("uint8", "i", 200) + "k = Add(i, i) " + scaled, "overflows uint8"),
        "wrap_int32": (14, constant("int32", "i", 70000) + "k = Mul(i, i) " + scaled, "overflows int32"),
        "wrap_int64": (14, constant("int64", "i", 2**32 + 1) + "k = Mul(i, i) " + scaled, "overflow"),
        "wrap_cast": (14, constant("int64", "i", 2**32 + 1) + "k = Cast<to = 6>(i) " + scaled, "overflows int32"),
        "whole_by_rounding": (14, number("i", 0.7) + number("j", 10.0) + "e = Mul(i, j) k = Cast<to = 7>(e) " + scaled, "rounds"),
        "cancelling_gate": (14, dense + number("big", 1e6) + "u = Add(z, big) v = Sub(u, big) s = Sigmoid(z) h = Mul(v, s) " + TAIL, "activation"),
        "two_halves": (14, "u = Cast<to = 10>(x) v = Cast<to = 16>(u) k = Cast<to = 1>(v) z = Gemm(k, A, a) h = Relu(z) " + TAIL, "both float16"),
        "old_dropout": (6, dense + "r = Relu(z) h = Dropout(r) " + TAIL, "training"),
        "old_norm": (6, dense + "v = Abs(a) r = BatchNormalization(z, a, a, a, v) h = Relu(r) " + TAIL, "training"),
    }
    for name, (opset, body, mention) in refused.items():
        c.refuse(f"{name}.onnx", lambda p: onnx.save(spelt(body, opset, "float[N, 4] x"), p), mention)

    erf = "d = Mul(z, root) e = Erf(d) g = Add(e, one) l = Mul(z, half) h = Mul(l, g) "
    doubles = {
        "slope": ("h = LeakyRelu<alpha = 0.1>(z) ", 0, "float32"), "exact_slope": ("h = LeakyRelu<alpha = 0.25>(z) ", 0, "float64"),
        "gelu": (erf, 0.70710678, "float32"), "exact_gelu": (erf, 0.5**0.5, "float64"),
    }
    for name, (body, root, activation) in doubles.items():
        model = spelt(dense + body + TAIL, 14, "double[N, 4] x")
        for weights in model.graph.initializer:
            weights.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights).astype(np.float64), weights.name))
        model.graph.initializer.extend(onnx.numpy_helper.from_array(np.array(v), k) for k, v in {"root": root, "one": 1.0, "half": 0.5}.items())
        onnx.save(model, c.folder / f"double_{name}.onnx")
        c.add(f"double_{name}.onnx", [], [], formats=[f"float64 {activation}", DOUBLE])


class Pair(nn.Module):
    """A parametrisation that multiplies two tensors, of which the first has the given shape."""

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.shape = shape

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return torch.rand(self.shape), weight

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return a * b


def modules(c: Corpus) -> None:
    for index, name in [(0, "weight"), (0, "bias"), (1, "weight"), (1, "bias"), (1, "running_mean"), (2, "weight")]:
        model = ready(mlp(nn.PReLU(), nn.Tanh()).insert(1, nn.BatchNorm1d(6)))
        vars(model[index])[name] = getattr(model[index], name).detach() * 0.5 + 0.25
        returns(c, f"attribute_{index}_{name}.pt", model, lambda p: torch.save(model, p))
    model = ready(mlp())
    prune.l1_unstructured(model[0], "weight", 0.5)
    model[0]._forward_pre_hooks.clear()
    c.refuse("unhooked.pt", lambda p: torch.save(model, p), "no layer uses")

    norms = {"spectral": nn.utils.spectral_norm, "new_spectral": parametrizations.spectral_norm,
             "weight": nn.utils.weight_norm, "new_weight": parametrizations.weight_norm}
    for name, norm in norms.items():
        for index in (0, 2):  # the second layer is square
            model = ready(mlp(widths=[4, 6, 6, 3]))
            norm(model[index], dim=1)
            model.train()(X)
            model.eval()
            file, fields = f"{name}_dim1_{index}", {"widths": [4, 6, 6, 3]}
            returns(c, file + "_traced.pt", model, lambda p: ROUTES["traced.pt"](model, X, p), **fields)
            if "new" not in name:
                returns(c, file + ".pt", model, lambda p: torch.save(model, p), **fields)
            if "spectral" in name and index == 2:
                c.refuse(file + ".pth", lambda p: torch.save(model.state_dict(), p), "dim=1")
            else:
                returns(c, file + ".pth", model, lambda p: torch.save(model.state_dict(), p), activation="relu,tanh", doubt=name == "new_weight", **fields)
    for name, tensor, shape in [("hadamard", "weight", (6, 4)), ("bias", "bias", (6,)), ("vector", "weight", (4,))]:
        model = mlp()
        parametrize.register_parametrization(model[0], tensor, Pair(*shape))
        c.refuse(f"pair_{name}.pth", lambda p: torch.save(model.state_dict(), p), "parametrisation")
    model = mlp()
    parametrize.register_parametrization(parametrizations.weight_norm(model[0]), "weight", nn.Tanh())
    c.refuse("stacked.pth", lambda p: torch.save(model.state_dict(), p), "parametrisation")


class Owner(nn.Module):
    def __init__(self, part: nn.Module) -> None:
        super().__init__()
        self.part = part


def doubts(c: Corpus) -> None:
    def add(name: str, saved: object, widths: list[int], doubt: bool, **fields: Any) -> None:
        torch.save(saved, c.folder / name)
        c.add(name, [], [], widths=widths, doubt=doubt, **fields)

    shapes = {"funnel": (8, 15, 9, 4), "hidden": (4, 6, 6, 3), "ends": (4, 6, 5, 4), "joined": (4, 6, 10, 3)}
    for name, widths in shapes.items():
        layers = {f"fc{i}": nn.Linear(*widths[i:i + 2]) for i in range(3)}
        state = nn.ModuleDict(layers).state_dict()
        add(f"room_{name}.pth", state, list(widths), name != "funnel", activation="relu")
        add(f"room_{name}_sequential.pth", mlp(widths=widths).state_dict(), list(widths), False, activation="relu")
        add(f"room_{name}_owner.pt", Owner(mlp(widths=widths)), list(widths), name == "ends")
        add(f"room_{name}_list.pt", Owner(nn.ModuleList(mlp(widths=widths))), list(widths), name != "funnel")
    add("room_vouched.pth", state, list(widths), False, activation="relu", order=list(layers))


def make(c: Corpus) -> None:
    for part in (heads, types, integers, graphs, modules, doubts):
        part(c)
