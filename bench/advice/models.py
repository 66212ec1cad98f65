"""Trains the small models that trials.py follows ftlint's advice on. Usage: models.py FOLDER

Each is trained plainly in PyTorch. NAME.csv has the rows that a user would have, and NAME.test.csv
others, on which only the change in error is measured.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from sklearn import datasets
from torch import Tensor, nn

Rows = tuple[Tensor, Tensor]


def table(load: Callable[..., tuple[np.ndarray, np.ndarray]], classes: bool, **options: bool) -> Rows:
    x, y = load(return_X_y=True, **options)
    order = torch.randperm(len(x))
    return torch.tensor(x).float()[order], (torch.tensor(y).long() if classes else torch.tensor(y).float()[:, None])[order]


def law(limits: list[float], *outputs: Callable[[Tensor], Tensor]) -> Rows:
    x = (2 * torch.rand(1200, len(limits)) - 1) * torch.tensor(limits)
    return x, torch.stack([output(x) for output in outputs], 1)


def pendulum() -> Rows:
    return law([1, 1, 8], lambda x: 2 * torch.tanh(-1.5 * x[:, 1] - 0.2 * x[:, 2] + 0.5 * x[:, 0] * x[:, 1]))


def cart() -> Rows:
    return law([2, 2, 0.2, 2], lambda x: (0.3 * x[:, 0] + 0.5 * x[:, 1] + 6 * x[:, 2] + 0.8 * x[:, 3]).clamp(-3, 3))


def arm() -> Rows:
    return law([1.5, 1.5], lambda x: x[:, 0].cos() + x.sum(1).cos(), lambda x: x[:, 0].sin() + x.sum(1).sin())


def friedman() -> Rows:
    x, y = datasets.make_friedman1(800, 6, noise=0.5, random_state=1)
    return torch.tensor(x).float(), torch.tensor(y).float()[:, None]


class Affine(nn.Module):
    def __init__(self, scale: Tensor, shift: Tensor) -> None:
        super().__init__()
        self.register_buffer("scale", scale)
        self.register_buffer("shift", shift)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale + self.shift


class Skip(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Beside(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([super().forward(x), x], 1)


def mlp(activation: type[nn.Module], *widths: int) -> list[nn.Module]:
    return [part for before, after in zip(widths, widths[1:]) for part in (nn.Linear(before, after), activation())][:-1]


def standardised(x: Tensor) -> nn.Module:
    spread = x.std(0).clamp(min=0.5)
    return Affine(1 / spread, -x.mean(0) / spread)


def restored(y: Tensor) -> nn.Module:
    return Affine(y.std(0), y.mean(0))


def squashed(scale: float) -> list[nn.Module]:
    return [nn.Tanh(), Affine(torch.tensor([scale]), torch.zeros(1))]


def diabetes() -> Rows:
    return table(datasets.load_diabetes, False, scaled=False)


def unit_diabetes() -> Rows:
    x, y = diabetes()
    return (x - x.mean(0)) / x.std(0), y / 100


# File, rows, layers, whether the user has the rows, ftlint's flags, and how many times its budget the worst fault is to be.
Case = tuple[str, Callable[[], Rows], Callable[[Tensor, Tensor], list[nn.Module]], bool, str, float]
CASES: list[Case] = [
    ("diabetes-relu.pth", unit_diabetes, lambda x, y: mlp(nn.ReLU, 10, 32, 1), True, "--activation relu --task regression --faults 2 --nominal-error 0", 8),
    ("diabetes-tanh.onnx", diabetes, lambda x, y: [standardised(x), *mlp(nn.Tanh, 10, 24, 16, 1), restored(y)], True, "--task regression --faults 1", 6),
    ("pendulum.pt", pendulum, lambda x, y: [*mlp(nn.Tanh, 3, 32, 32, 1), *squashed(2)], False, "--faults 1", 8),
    ("cart.onnx", cart, lambda x, y: mlp(nn.ReLU, 4, 32, 32, 1), False, "--faults 1", 6),
    ("residual.pt2", arm, lambda x, y: [*mlp(nn.Tanh, 2, 24, 24)[:2], Skip(*mlp(nn.Tanh, 24, 24, 2)[:2]), nn.Linear(24, 2)], False, "--faults 2", 5),
    ("layernorm.onnx", pendulum, lambda x, y: [nn.Linear(3, 32), nn.LayerNorm(32), nn.Tanh(), nn.Linear(32, 1)], False, "--faults 1", 2),
    ("arm.pth", arm, lambda x, y: mlp(nn.Sigmoid, 2, 48, 2), True, "--activation sigmoid --fault-model synapse-crash --faults 2", 6),
    ("near-miss.onnx", cart, lambda x, y: mlp(nn.ELU, 4, 24, 1), False, "--faults 1", 2),
    ("drift.onnx", pendulum, lambda x, y: mlp(nn.SiLU, 3, 32, 1), False, "--drift 3%", 1.5),
    ("stuck.onnx", arm, lambda x, y: mlp(nn.Tanh, 2, 32, 2), False, "--fault-model weight-stuck-at --protect output-layer --faults 1", 5),
    ("wine.onnx", lambda: table(datasets.load_wine, True), lambda x, y: [standardised(x), *mlp(nn.ReLU, 13, 12, 3)], True, "--faults 3", 0),
    ("digits.pt", lambda: table(datasets.load_digits, True), lambda x, y: [standardised(x), *mlp(nn.Tanh, 64, 32, 10)], True, "--fault-model byzantine --faults 2", 0),
    # These were not run while the advice was being worked out.
    ("fresh-friedman.onnx", friedman, lambda x, y: [*mlp(nn.Softplus, 6, 40, 1), restored(y)], True, "--faults 3 --nominal-error 0", 10),
    ("fresh-beside.pt2", cart, lambda x, y: [Beside(*mlp(nn.Softsign, 4, 32, 1)[:2]), *mlp(nn.Tanh, 36, 16, 1)], False, "--fault-model byzantine --faults 1", 7),
    ("fresh-cancer.onnx", lambda: table(datasets.load_breast_cancer, True), lambda x, y: [standardised(x), *mlp(nn.LeakyReLU, 30, 16, 8, 2)], True, "--faults 2", 0),
]


def fit(model: nn.Module, x: Tensor, y: Tensor) -> None:
    """Stops at the step that does best on a fifth of the rows, as noisy data needs."""
    loss = nn.functional.mse_loss if y.is_floating_point() else nn.functional.cross_entropy
    optimiser, split, best = torch.optim.Adam(model.parameters(), 0.01), len(x) // 5, (float("inf"), {})
    for step in range(500):
        optimiser.zero_grad()
        loss(model(x[split:]), y[split:]).backward()
        optimiser.step()
        if step % 10 == 9 and (held := loss(model(x[:split]), y[:split]).item()) < best[0]:
            best = held, {name: value.clone() for name, value in model.state_dict().items()}
    model.load_state_dict(best[1])


def save(model: nn.Module, example: Tensor, path: Path) -> None:
    match path.suffix:
        case ".pth":
            torch.save(model.state_dict(), path)
        case ".pt":
            torch.jit.trace(model, example).save(path)
        case ".pt2":
            torch.export.save(torch.export.export(model, (example,)), path)
        case _:
            torch.onnx.export(model, (example,), path, input_names=["x"], dynamic_axes={"x": {0: "rows"}}, dynamo=False)


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    folder.mkdir(parents=True, exist_ok=True)
    manifest = []
    for seed, (file, rows, layers, has_rows, flags, times) in enumerate(CASES):
        torch.manual_seed(seed)
        (x, y), name = rows(), Path(file).stem
        split = len(x) * 3 // 4
        model = nn.Sequential(*layers(x[:split], y[:split]))
        fit(model, x[:split], y[:split])
        save(model.eval(), x[:2], folder / file)
        cells = torch.cat([x, y.reshape(len(y), -1)], 1).numpy()
        np.savetxt(folder / f"{name}.csv", cells[:split], "%.7g", ",")
        np.savetxt(folder / f"{name}.test.csv", cells[split:], "%.7g", ",")
        box = ",".join(f"{-limit:.2g}:{limit:.2g}" for limit in x.abs().amax(0).tolist())
        flags += f" --data {name}.csv" if has_rows else f" --input-range={box}"
        manifest.append({"file": file, "flags": flags, "times": times, "inputs": x.shape[1]})
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=1))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
