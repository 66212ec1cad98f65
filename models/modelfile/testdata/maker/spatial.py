"""Networks that are not chains, as TorchScript, .pt2 and pickled sequences hold them.

The corpus takes each model by one route, in turn. Set EVERY_ROUTE to take each by all.
"""

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from corpus import Corpus
from graphs import save_program, save_script
from torch import Tensor, nn

Shape = tuple[int, ...]
IMAGE, SIGNAL, ROW = (2, 6, 5), (2, 9), (4,)


def exported(model: nn.Module, x: tuple[Tensor, ...]) -> "torch.export.ExportedProgram":
    return torch.export.export(model, x, dynamic_shapes=tuple({0: torch.export.Dim.AUTO} for _ in x))


ROUTES: dict[str, Callable[[nn.Module, tuple[Tensor, ...], Path], object]] = {
    "script.pt": lambda m, x, p: save_script(torch.jit.script(m), p),
    "traced.pt": lambda m, x, p: save_script(torch.jit.trace(m, x), p),
    "core.pt2": lambda m, x, p: save_program(torch.export.export(m, x).run_decompositions(), p),
    "frozen.pt": lambda m, x, p: save_script(torch.jit.freeze(torch.jit.script(m)), p),
    "dynamic.pt2": lambda m, x, p: save_program(exported(m, x), p),
    "optimised.pt": lambda m, x, p: save_script(torch.jit.optimize_for_inference(torch.jit.trace(m, x)), p),
    "single.pt": lambda m, x, p: save_script(torch.jit.trace(m, tuple(part[:1] for part in x)), p),
    "module.pt": lambda m, x, p: torch.save(m, p),
}
SHAPELESS = ("script.pt", "frozen.pt", "optimised.pt", "module.pt")


def sequences() -> Iterator[tuple[str, Shape, list[nn.Module]]]:
    """Each gets a flattening and a last layer."""
    def conv(**settings: Any) -> list[nn.Module]:
        return [nn.Conv2d(2, 4, **{"kernel_size": 3} | settings), nn.ReLU()]

    yield "strided", IMAGE, conv(kernel_size=(3, 2), stride=(2, 1), padding=(1, 2), bias=False)
    yield "grouped", IMAGE, conv(dilation=(2, 1), groups=2, padding="valid")
    yield "same", IMAGE, conv(kernel_size=(4, 2), dilation=(1, 3), padding="same")
    for mode in ("reflect", "replicate", "circular"):
        yield mode, IMAGE, conv(padding=(1, 2), padding_mode=mode)
    yield "same_reflect", SIGNAL, [nn.Conv1d(2, 3, 4, padding="same", padding_mode="reflect"), nn.Tanh()]
    yield "padded", IMAGE, [nn.ZeroPad2d((1, 0, 2, -1)), *conv(), nn.ReflectionPad2d(1), nn.ReplicationPad2d((0, 1, 0, 0))]
    yield "max_pool", IMAGE, [*conv(padding=1), nn.MaxPool2d(2), nn.Dropout2d()]
    yield "max_ceil", IMAGE, [*conv(padding=1), nn.MaxPool2d(3, 2, 1, (1, 2), ceil_mode=True)]
    yield "pool_first", IMAGE, [nn.Conv2d(2, 3, 2), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    yield "avg_pool", IMAGE, [*conv(padding=1), nn.AvgPool2d(3, 2, 1, ceil_mode=True)]
    yield "avg_inside", IMAGE, [*conv(padding=1), nn.AvgPool2d((3, 2), 2, 1, count_include_pad=False)]
    yield "global", IMAGE, [*conv(), nn.AdaptiveAvgPool2d(1)]
    yield "adaptive", IMAGE, [*conv(padding=1), nn.AdaptiveAvgPool2d((3, 5)), nn.AdaptiveMaxPool2d((1, 2))]
    yield "uneven", IMAGE, [*conv(padding=1), nn.AdaptiveAvgPool2d((4, 3))]
    yield "norm2d", IMAGE, [nn.BatchNorm2d(2), nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.Hardswish(), nn.Conv2d(3, 3, 1), nn.PReLU(3)]
    yield "signal", SIGNAL, [nn.Conv1d(2, 4, 3, 2, 2, 2, 2), nn.BatchNorm1d(4), nn.Mish(), nn.MaxPool1d(2, 1), nn.AvgPool1d(2, padding=1)]
    yield "signal_global", SIGNAL, [nn.ConstantPad1d((2, 0), 0.0), nn.Conv1d(2, 4, 3), nn.SELU(), nn.AdaptiveMaxPool1d(3), nn.AdaptiveAvgPool1d(1)]
    yield "weight_norm", SIGNAL, [nn.utils.weight_norm(nn.Conv1d(2, 3, 3)), nn.CELU(0.7)]
    yield "unflattened", (12,), [nn.Unflatten(1, (1, 3, 4)), nn.Conv2d(1, 2, 2), nn.Softsign()]
    yield "layer_norm", ROW, [nn.LayerNorm(4, elementwise_affine=False), nn.Linear(4, 6), nn.LayerNorm(6, 1e-3), nn.PReLU(6)]
    yield "map_norm", IMAGE, [nn.Conv2d(2, 3, 3), nn.LayerNorm((4, 3), bias=False), nn.GELU()]
    yield "group_norm", IMAGE, [nn.Conv2d(2, 4, 3), nn.GroupNorm(2, 4), nn.SiLU()]
    yield "clipped", ROW, [nn.Hardtanh(-1.0, 0.5), nn.Linear(4, 6), nn.Softsign(), nn.Linear(6, 5), nn.Mish(), nn.Linear(5, 5), nn.Hardswish()]


class Dense(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.a, self.b, self.c, self.wide = nn.Linear(4, 6), nn.Linear(6, 6), nn.Linear(6, 3), nn.Linear(10, 3)
        self.register_buffer("low", -torch.rand(4))
        self.register_buffer("order", torch.tensor([3, 0, 0, 2]))


class Skip(Dense):
    def forward(self, x: Tensor) -> Tensor:
        h = self.a(x).relu()
        return self.c(torch.add(h, self.b(h).tanh(), alpha=0.5) - h * 2) + x[:, 1:]


class InPlace(Dense):
    def forward(self, x: Tensor) -> Tensor:
        h = self.a(x)
        kept = h
        out = self.b(F.relu(h, inplace=True))
        out += kept  # which is activated by now
        return self.c(out.relu_())


class Joined(Dense):
    def forward(self, x: Tensor) -> Tensor:
        parts = [x]
        parts.append(self.a(x).tanh())
        return self.wide(torch.cat(parts, dim=-1))


class Stacked(Dense):
    def forward(self, x: Tensor) -> Tensor:
        h = self.a(x).relu()
        both = torch.stack([h, self.b(h).sigmoid()], 1)
        return self.c(both.mean(1) + both.unbind(1)[1] + both.sum(dim=1))


class Halves(Dense):
    def forward(self, x: Tensor) -> Tensor:
        first, rest = x.split([1, 3], 1)
        h = self.a(torch.hstack([rest, first])).relu()
        mean, _ = self.b(h).chunk(2, dim=-1)
        return mean + h[..., ::2] + h.narrow(1, 2, 3) + torch.split(h, 3, 1)[1]


class Picked(Dense):
    def forward(self, x: Tensor) -> Tensor:
        h = self.a(x[:, self.order] + x.index_select(1, self.order).flip(1)).relu()
        return self.c(h)[:, -1]


class Clamped(Dense):
    def forward(self, x: Tensor) -> Tensor:
        x = torch.max(torch.min(x, -self.low), self.low)
        return self.c(F.softsign(self.a(((x - self.low) / 0.3).clamp(-5, 5))))


class Dueling(Dense):
    def forward(self, x: Tensor) -> Tensor:
        h = self.a(x).relu()
        advantage = self.c(h)
        return self.b(h)[:, :1] + advantage - advantage.mean(dim=1, keepdim=True)


class Checked(Dense):
    def forward(self, x: Tensor) -> Tensor:
        assert x.dim() == 2 and x.shape[-1] % 2 == 0, "rows"
        with torch.no_grad():
            return self.c(F.elu(self.a(x.float().reshape(x.shape[0], -1))))


class TwoInputs(Dense):
    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        return self.wide(torch.cat([self.a(state).relu(), action.flatten(1)], 1))


class Spatial(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.a, self.b, self.short = nn.Conv2d(2, 3, 3, padding=1), nn.Conv2d(3, 3, 3, 2, 1), nn.Conv2d(2, 3, 1, 2)
        self.norm, self.out, self.flat = nn.BatchNorm2d(3), nn.Linear(3, 2), nn.Linear(27, 2)
        self.register_buffer("mean", torch.randn(1, 2, 1, 1))


class Residual(Spatial):
    def forward(self, x: Tensor) -> Tensor:
        out = self.norm(self.b(self.a((x - self.mean) / 0.5).relu()))
        out += self.short(x)
        return self.out(out.relu().mean([2, 3]))


class LeNet(Spatial):
    def forward(self, x: Tensor) -> Tensor:
        h = F.relu(F.max_pool2d(self.a(x), 2, ceil_mode=True))
        features = 1
        for axis in range(1, 4):
            features *= h.size(axis)
        return self.flat(F.dropout(h.view(-1, features), training=self.training))


class ChannelsLast(Spatial):
    def forward(self, x: Tensor) -> Tensor:
        h = self.b(self.a(x.permute(0, 3, 1, 2)).tanh()).relu()
        batch, _, _, _ = h.shape
        return self.flat(h.transpose(1, 3).contiguous().view(batch, -1))


class Branches(Spatial):
    def forward(self, x: Tensor) -> Tensor:
        h = torch.cat([self.a(x).relu()[:, :2, 1:], F.pad(x, [0, 0, 0, -1])[:, 1:]], 1)
        return self.out(F.avg_pool2d(h, h.size()[2:]).flatten(1) + h.amax((2, 3)) + h.flatten(2).max(dim=2)[0])


class Gated(Dense):
    def forward(self, x: Tensor) -> Tensor:
        h = self.a(x).relu()
        return self.c(h * self.b(h).sigmoid())


class BatchMean(Dense):
    def forward(self, x: Tensor) -> Tensor:
        h = self.a(x).relu()
        return self.c(h - h.mean(0))


class ChangedView(Dense):
    def forward(self, x: Tensor) -> Tensor:
        h = self.a(x)
        h.chunk(2, 1)[0].relu_()
        return self.c(h)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv, self.memory = nn.Conv1d(2, 3, 3), nn.GRU(3, 2, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.memory(self.conv(x).transpose(1, 2))[0][:, -1]


def models() -> Iterator[tuple[str, list[Shape], nn.Module]]:
    for name, shape, layers in sequences():
        width = nn.Sequential(*layers)(torch.zeros(2, *shape))[0].numel()
        yield name, [shape], nn.Sequential(*layers, nn.Flatten(), nn.Linear(width, 2))
    for dense in (Skip, InPlace, Joined, Stacked, Halves, Picked, Clamped, Dueling, Checked):
        yield dense.__name__, [ROW], dense()
    yield "TwoInputs", [ROW, (2, 2)], TwoInputs()
    for spatial in (Residual, LeNet, Branches):
        yield spatial.__name__, [IMAGE], spatial()
    yield "ChannelsLast", [(6, 5, 2)], ChannelsLast()


def randomise(model: nn.Module) -> nn.Module:
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 2)
            elif tensor.is_floating_point() and name != "low":
                tensor.normal_(0, 0.6)
    return model.eval()


def routes(model: nn.Module, shapes: Sequence[Shape], turn: int) -> list[str]:
    fitting = [route for route in ROUTES if route != "module.pt" or isinstance(model, nn.Sequential)]
    if len(shapes) > 1 or any(hasattr(module, "weight_g") for module in model.modules()):
        fitting = [route for route in fitting if route not in SHAPELESS or route == "module.pt"]
    if any(isinstance(module, (nn.Conv1d, nn.Conv2d)) for module in model.modules()):
        fitting = [route for route in fitting if route != "optimised.pt"]  # which does not save their weights
    if any(getattr(module, "padding_mode", "") == "circular" for module in model.modules()):
        fitting.remove("core.pt2")  # which writes into an empty tensor
    if os.environ.get("EVERY_ROUTE"):
        return fitting
    return list({fitting[turn % len(fitting)]: 0, fitting[-1 if "module.pt" in fitting else 0]: 0})


def make(c: Corpus) -> None:
    for turn, (name, shapes, model) in enumerate(models()):
        x = tuple(torch.randint(-128, 128, (3, *shape)) / 64 for shape in shapes)
        outputs = randomise(model)(*copy.deepcopy(x)).reshape(3, -1).tolist()
        for route in routes(model, shapes, turn):
            ROUTES[route](model, x, c.folder / f"{name}.{route}")
            given = {"inputShape": shapes[0]} if route in SHAPELESS and (len(shapes[0]) > 1 or name in ("Halves", "Picked")) else {}
            c.add(f"{name}.{route}", torch.cat([part.flatten(1) for part in x], 1).tolist(), outputs, widths=None, tolerance=1e-4, **given)
    for model, shape, route, mention in [
        (Gated(), ROW, "traced.pt", "multipl"), (BatchMean(), ROW, "traced.pt", "batch"), (BatchMean(), ROW, "dynamic.pt2", "batch"),
        (Residual(), IMAGE, "optimised.pt", "optimize_for_inference"), (ChangedView(), ROW, "script.pt", "in place"), (Recurrent(), SIGNAL, "traced.pt", "recurrent"),
        (LeNet(), IMAGE, "script.pt", "--input-shape"), (Halves(), ROW, "script.pt", "--input-shape"),
        (nn.Sequential(nn.Conv1d(2, 3, 3), nn.ReLU()), SIGNAL, "module.pt", "--input-shape"),
        (nn.Sequential(nn.ConvTranspose1d(2, 3, 3)), SIGNAL, "core.pt2", "transposed"),
        (nn.Sequential(nn.Conv3d(1, 1, 1)), (1, 2, 2, 2), "traced.pt", "three axes"),
    ]:
        c.refuse(f"refused_{type(model).__name__}.{route}", lambda p: ROUTES[route](model.eval(), (torch.zeros(3, *shape),), p), mention)
    c.refuse("own_class.pt", lambda p: torch.save(nn.ModuleList(LeNet().children()), p), "does not hold the code that calls", activation="relu")
    c.refuse("state.pt", lambda p: torch.save(LeNet().a.state_dict(), p), "strides", activation="relu")
