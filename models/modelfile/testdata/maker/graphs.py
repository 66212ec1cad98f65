"""The same models saved by every route that records a graph."""

import copy
import json
import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
import torch.nn.utils.prune
from corpus import Corpus, mlp, ready
from torch import Tensor, nn


def rewrite(path: Path, change: Callable[[str, bytes], bytes | None]) -> None:
    with zipfile.ZipFile(path) as archive:
        entries = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in entries.items():
            if content is not None:
                archive.writestr(name, content)


def save_script(module: torch.jit.ScriptModule, path: Path) -> None:
    module.save(str(path))
    rewrite(path, lambda name, content: None if name.endswith("debug_pkl") else content)  # they hold local paths


def save_program(program: "torch.export.ExportedProgram", path: Path) -> None:
    def without_traces(name: str, content: bytes) -> bytes:
        if not name.endswith(("models/model.json", "program.json")):
            return content
        return json.dumps(json.loads(content, object_hook=lambda o: o | {"metadata": {}} if "metadata" in o else o)).encode()

    torch.export.save(program, path)
    rewrite(path, without_traces)


def save_onnx(model: nn.Module, x: Tensor, path: Path, **options: Any) -> None:
    import onnx  # which the older environments lack

    torch.onnx.export(model, (x,), path, input_names=["x"], verbose=False, **options)
    graph = onnx.load(path, load_external_data=False)
    for node in graph.graph.node:
        node.ClearField("metadata_props")
    onnx.save(graph, path)


def free_batch() -> tuple[dict[int, Any]]:
    return ({0: torch.export.Dim.AUTO},)


ROUTES: dict[str, Callable[[nn.Module, Tensor, Path], object]] = {
    "script.pt": lambda m, x, p: save_script(torch.jit.script(m), p),
    "traced.pt": lambda m, x, p: save_script(torch.jit.trace(m, x, check_trace=False), p),
    "frozen.pt": lambda m, x, p: save_script(torch.jit.freeze(torch.jit.script(m)), p),
    "optimised.pt": lambda m, x, p: save_script(torch.jit.optimize_for_inference(torch.jit.trace(m, x)), p),
    "dynamic.pt2": lambda m, x, p: save_program(torch.export.export(m, (x,), dynamic_shapes=free_batch()), p),
    "core.pt2": lambda m, x, p: save_program(torch.export.export(m, (x,)).run_decompositions(), p),
    "opset9.onnx": lambda m, x, p: save_onnx(m, x, p, dynamo=False, opset_version=9, keep_initializers_as_inputs=True, do_constant_folding=False),
    "opset17.onnx": lambda m, x, p: save_onnx(m, x, p, dynamo=False, opset_version=17, dynamic_axes={"x": {0: "batch"}}),
    "dynamo.onnx": lambda m, x, p: save_onnx(m, x, p, dynamic_shapes=free_batch(), external_data=False),
}
FEW = ["traced.pt", "core.pt2", "opset17.onnx"]


class Base(nn.Module):
    def __init__(self, widths: tuple[int, int, int, int] = (4, 6, 5, 3)) -> None:
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(widths[i], widths[i + 1]) for i in range(3))
        self.register_buffer("mean", torch.randn(widths[0]))


class Probabilities(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.log_softmax(x, 1).exp()


class Scaled(Base):
    def forward(self, x: Tensor) -> Tensor:
        assert x.dim() >= 2
        x = (x.view(x.size(0), -1) / 2.0 - self.mean) * self.mean
        x = F.dropout(F.elu(self.a(x), 0.5), 0.2, self.training)
        return 1 - 3 * self.c(F.leaky_relu(self.b(x), 0.25))


class InPlace(Base):
    def forward(self, x: Tensor) -> Tensor:
        x = self.a(x.reshape(-1, 4))
        x.relu_()
        x = self.b(x)
        x *= 2
        F.hardtanh(x, -0.5, 2.0, inplace=True)
        return self.c(x).squeeze(-1)


class Spelt(Base):
    def forward(self, x: Tensor) -> Tensor:
        x = x @ self.a.weight.t() + self.a.bias
        x = 0.5 * x * (1 + torch.tanh(0.7978845608028654 * (x + 0.044715 * torch.pow(x, 3))))
        x = torch.addmm(self.b.bias, x, self.b.weight.transpose(0, 1), beta=0.5, alpha=2.0)
        return self.c(x * torch.sigmoid(1.5 * x))


class ByColumns(Base):
    def forward(self, x: Tensor) -> Tensor:
        x = (self.a.weight @ x.t() + self.a.bias.unsqueeze(1)).clamp(min=0)
        x = self.b(x.t())
        return self.c(torch.where(x > 0, x, 0.125 * x))


class Looped(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(4, 6), nn.Linear(6, 5, bias=False), nn.Linear(5, 3)])
        self.activation = "tanh"

    def forward(self, x: Tensor) -> Tensor:
        rows, width = x.shape
        if width != 4:
            raise ValueError("four columns, please")
        for i, layer in enumerate(self.layers):
            x = layer(x.float() if torch.jit.is_scripting() else x)
            if i < len(self.layers) - 1:
                x = torch.tanh(x) if self.activation == "tanh" else x
        return x.view(rows, -1)


class Radial(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.centres, self.width, self.out = nn.Parameter(torch.randn(6, 4)), nn.Parameter(torch.rand(6) + 1), nn.Linear(6, 3)

    def forward(self, x: Tensor) -> Tensor:
        return self.out(torch.exp(-(x.unsqueeze(1) - self.centres).pow(2).sum(-1) / (2 * self.width**2)))


class Distant(Radial):
    def forward(self, x: Tensor) -> Tensor:
        return self.out(torch.exp(-self.width * torch.cdist(x, self.centres) ** 2))


class Normed(Radial):
    def forward(self, x: Tensor) -> Tensor:
        return self.out(torch.exp(-(torch.norm(self.centres - x[:, None], p=2, dim=2) ** 2) / self.width))


class Extremes(Base):
    def forward(self, x: Tensor) -> Tensor:
        x = self.a(x.view(x.shape[0], x.shape[-1])) + self.a.bias.expand(1, -1)
        x = self.b(torch.max(x, 0.25 * x))
        return self.c(torch.where(x <= 0, 0.5 * torch.expm1(x), x))


class Assorted(Base):
    """Ways of writing a model that only some routes keep as they are."""

    def __init__(self) -> None:
        super().__init__((4, 6, 5, 1))
        self.centre = nn.Parameter(torch.randn(1, 2, 2))

    def forward(self, x: Tensor, gain: float = 1.0) -> dict[str, Tensor]:
        x = (x - self.centre).contiguous()
        x = x.flatten(1).unflatten(1, (4, 1)).permute(0, 2, 1).reshape(x.shape[:1] + (-1,))[:, :]
        x = x.to(self.a.weight.dtype).to(x.device) / torch.tensor([1.0, 2.0, 4.0, 0.5])
        x = F.linear(x.clone(), self.a.weight, self.a.bias) * gain
        x = F.celu(x, 2.0) / math.sqrt(4.0)
        x = torch.add(x.mm(self.b.weight.T), self.b.bias, alpha=2)
        return {"y": self.c(torch.log(1 + torch.exp(x)))[:, 0]}


class Function(Base):
    def __init__(self, function: Callable[[Base, Tensor], Any]) -> None:
        super().__init__((4, 4, 4, 4))
        self.function = function

    def forward(self, x: Tensor) -> Any:
        return self.function(self, x)


class Branching(Base):
    def forward(self, x: Tensor) -> Tensor:
        x = self.a(x)
        return self.b(torch.relu(x) if x.size(0) > 1 else torch.tanh(x))


class Recurrent(Base):
    def __init__(self) -> None:
        super().__init__()
        self.memory = nn.LSTM(2, 4, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.b(self.a(self.memory(x)[0][:, -1]).relu())


def everywhere(c: Corpus, name: str, model: nn.Module, routes: list[str] | None = None, final: nn.Module | None = None,
               shape: tuple[int, ...] = (4,), **fields: Any) -> None:
    whole = ready(nn.Sequential(model, final) if final else model)
    for route in routes or ROUTES:
        # Exporters that fold weights, and ONNX's attributes, round to float32.
        exact = route.endswith("pt2") or route in ("script.pt", "traced.pt")
        c.load(f"{name}_{route}", model, lambda p: ROUTES[route](whole, torch.rand(2, *shape), p), shape, tolerance=0 if exact else 2e-5, **fields)


def every_route(c: Corpus) -> None:
    norms = mlp(nn.Sequential(nn.BatchNorm1d(6, eps=0.01), nn.ReLU6(True), nn.Dropout()), nn.Sequential(nn.SiLU(), nn.BatchNorm1d(5, affine=False)))
    everywhere(c, "norms", nn.Sequential(nn.Flatten(), norms), final=nn.LogSoftmax(-1), shape=(1, 2, 2), head="log_softmax")
    everywhere(c, "smooth", mlp(nn.GELU(), nn.GELU("tanh"), nn.Softplus(2), nn.Softplus(), widths=[4, 3, 3, 3, 3, 2]), final=nn.Softmax(1),
               head="softmax", widths=[4, 3, 3, 3, 3, 2])
    everywhere(c, "scaled_activations", mlp(nn.SELU(), nn.Hardsigmoid(), nn.PReLU(), widths=[4, 3, 3, 3, 2]), final=nn.Tanh(), head="tanh", widths=[4, 3, 3, 3, 2])
    everywhere(c, "probabilities", mlp(), routes=["script.pt"], final=Probabilities(), head="softmax")
    everywhere(c, "scaled", Scaled(), shape=(2, 2))
    everywhere(c, "in_place", InPlace((4, 6, 5, 1)), final=nn.Sigmoid(), head="sigmoid", widths=[4, 6, 5, 1])
    everywhere(c, "spelt", Spelt())
    everywhere(c, "by_columns", ByColumns())
    everywhere(c, "looped", Looped())
    everywhere(c, "radial", Radial(), widths=[4, 6, 3])


def save_external(model: nn.Module, path: Path) -> None:
    import onnx

    ROUTES["opset17.onnx"](model, torch.ones(2, 4), path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="external.bin", size_threshold=0)


def some_routes(c: Corpus) -> None:
    assorted = ready(Assorted())
    for route in ("script.pt", "frozen.pt", "dynamic.pt2", "core.pt2", "opset17.onnx", "dynamo.onnx"):
        whole = nn.Sequential(assorted) if route == "opset17.onnx" else assorted  # or its gain would become an input
        c.load(f"assorted_{route}", assorted, lambda p: ROUTES[route](whole, torch.rand(2, 2, 2), p), (2, 2), widths=[4, 6, 5, 1], tolerance=1e-5)
    for model in (Distant(), Normed()):
        everywhere(c, type(model).__name__.lower(), model, FEW[:2], widths=[4, 6, 3])
    everywhere(c, "extremes", Extremes(), ["script.pt", *FEW[:2], "dynamo.onnx"])
    everywhere(c, "three_axes", mlp(), FEW, shape=(1, 4))
    for name, change in {"weight_norm": nn.utils.parametrizations.weight_norm, "spectral_norm": nn.utils.parametrizations.spectral_norm,
                         "pruned": lambda m: nn.utils.prune.random_unstructured(m, "weight", 0.3)}.items():
        for route in FEW[:2] + ["dynamo.onnx"]:
            model = ready(mlp())
            change(model[0])
            everywhere(c, name, model.eval(), [route])
    model = ready(mlp(nn.Sequential(nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout()), nn.Tanh()))
    c.load("training_script.pt", model, lambda p: ROUTES["script.pt"](copy.deepcopy(model).train(), torch.ones(2, 4), p), assumes=["training mode"])
    c.load("external.onnx", model, lambda p: save_external(model, p), assumes=["external.bin"])
    c.load("unoptimised.onnx", model, lambda p: save_onnx(model, torch.ones(2, 4), p, optimize=False, external_data=False))
    half = copy.deepcopy(model).half()
    for route in FEW:
        c.load(f"half_{route}", half, lambda p: ROUTES[route](half, torch.ones(2, 4).half(), p))
    logits = ready(Function(lambda m, x: m.b(m.a(x).relu())))
    for name, outputs, fields in [("probabilities", lambda m, x: (z := m.b(m.a(x).relu()), z.softmax(1), z.softmax(1).argmax(1)), {"head": "softmax"}),
                                  ("chosen", lambda m, x: (m.c(h := m.a(x).relu()), m.b(h)), {"select": "1"})]:
        several = copy.deepcopy(logits)
        several.function = outputs
        for route in FEW[:2]:
            c.load(f"{name}_{route}", logits, lambda p: ROUTES[route](several, torch.ones(2, 4), p), widths=[4, 4, 4], **fields)


def aliased(m: Base, x: Tensor) -> Tensor:
    x = m.a(x)
    x.view(-1).relu_()
    return m.b(x)


def no_chains(c: Corpus) -> None:
    cases: dict[str, tuple[Callable[[Base, Tensor], Any], int]] = {
        "input_skip": (lambda m, x: m.b(m.a(x).relu()) + x, 4), "joined": (lambda m, x: torch.cat([m.b(m.a(x).relu()), x], 1), 8),
        "mish": (lambda m, x: m.b(F.mish(m.a(x))), 4), "layer_norm": (lambda m, x: m.b(F.layer_norm(m.a(x), [4])), 4),
        "sliced": (lambda m, x: m.b(m.a(x).relu())[:, :2], 2), "input_activation": (lambda m, x: m.b(m.a(x.tanh()).relu()), 4),
    }
    for name, (function, outputs) in cases.items():
        model = Function(function).eval()
        for route in FEW:
            c.load(f"{name}_{route}", model, lambda p: ROUTES[route](model, torch.rand(4, 4), p), widths=[4, 4, outputs])


def refused(c: Corpus) -> None:
    cases: dict[str, tuple[Callable[[Base, Tensor], Any], str]] = {
        "gate": (lambda m, x: m.c(m.a(x) * m.b(x).sigmoid()), "branch"),
        "two_heads": (lambda m, x: (m.b(h := m.a(x).relu()), m.c(h)), "--select"),
        "softmax_rows": (lambda m, x: m.b(m.a(x).relu()).softmax(0), "axis 0"), "mixed_rows": (lambda m, x: m.b(m.a(x).relu().t()), "layer"),
        "row_constants": (lambda m, x: m.b(m.a(x).relu() * m.mean.unsqueeze(1)), "rows"),
        "threshold": (lambda m, x: m.b(F.softplus(m.a(x), 1, 5)), "threshold"), "random": (lambda m, x: m.b(F.dropout(m.a(x).relu())), "training mode"),
        "rounded": (lambda m, x: m.b(m.a(x).relu().int().float()), "rounds"), "aliased": (aliased, "in place"),
        "batch_size": (lambda m, x: m.b(m.a(x).relu() / x.size(0)), "batch"), "joined_rows": (lambda m, x: m.b(m.a(x).relu()).reshape(2, 8), "rows"),
    }
    # The older ONNX exporter itself drops a threshold, a dropout and a write through a view, and a fixed batch is a constant.
    only = {"threshold": FEW[:2], "random": FEW[:2], "aliased": FEW[:1], "batch_size": FEW[:1]}
    for name, (function, mention) in cases.items():
        for route in only.get(name, FEW):
            c.refuse(f"{name}_{route}", lambda p: ROUTES[route](Function(function).eval(), torch.rand(4, 4), p), mention)
    training, x = mlp(nn.BatchNorm1d(6), nn.ReLU()), torch.rand(2, 4)
    for route in FEW[:2]:
        c.refuse(f"training_{route}", lambda p: ROUTES[route](training, x, p), "model.eval()")
    c.refuse("training.onnx", lambda p: save_onnx(training, x, p, dynamo=False, training=torch.onnx.TrainingMode.TRAINING), "model.eval()")
    c.refuse("branching_script.pt", lambda p: ROUTES["script.pt"](Branching(), x, p), "branch")
    others = {"recurrent": (Recurrent(), x.view(2, 2, 2)), "embedding": (nn.Sequential(nn.Embedding(3, 1), nn.Flatten(), mlp()), x.long())}
    for mention, (model, example) in others.items():
        for route in ("script.pt", "traced.pt", "dynamic.pt2", "opset9.onnx"):
            c.refuse(f"with_{mention}_{route}", lambda p: ROUTES[route](model.eval(), example, p), mention)
    hooked = mlp()
    hooked.register_forward_hook(doubled)
    c.refuse("hook_script.pt", lambda p: ROUTES["script.pt"](hooked, x, p), "hook")


def doubled(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return 2 * output


def make(c: Corpus) -> None:
    every_route(c)
    some_routes(c)
    refused(c)
    no_chains(c)
    # Last, because this export leaves state behind that breaks the next trace.
    model = ready(mlp(nn.LeakyReLU(0.25), nn.ELU(0.5)))
    c.load("functions.onnx", model, lambda p: save_onnx(model, torch.ones(2, 4), p, dynamo=False, opset_version=17, export_modules_as_functions=True))
