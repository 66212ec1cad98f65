"""The manifest that the fixture makers fill, and the small networks that they share."""

import copy
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

WIDTHS = [4, 6, 5, 3]
Save = Callable[[Path], object]


def mlp(*middle: nn.Module, widths: Sequence[int] = WIDTHS) -> nn.Sequential:
    """Linear layers with the given activations between them, ReLU and tanh by default."""
    layers: list[nn.Module] = []
    for i, activation in enumerate(middle or (nn.ReLU(), nn.Tanh())):
        layers += [nn.Linear(widths[i], widths[i + 1]), activation]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))


def ready(model: nn.Module) -> nn.Module:
    """Gives weights that reach each activation's bends, and statistics that are not the neutral ones."""
    with torch.no_grad():
        for module in model.modules():
            if type(module) is nn.Linear:
                module.weight.normal_(0, 1)
            if isinstance(module, nn.BatchNorm1d) and module.track_running_stats:
                module.running_mean.normal_()
                module.running_var.uniform_(0.5, 2)
                for parameter in module.parameters():
                    parameter.normal_()
    return model.eval()


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.entries: list[dict[str, Any]] = []

    def load(self, name: str, model: nn.Module, save: Save, shape: Sequence[int] = (4,), **fields: Any) -> None:
        """Saves a file that must compute what the model does in float64. The model has no head."""
        save(self.folder / name)
        rows = torch.randint(-128, 128, (4, *shape)).double() / 64
        try:
            model = copy.deepcopy(model)
        except RuntimeError:  # the old norms and pruning keep a tensor that cannot be copied
            pass
        with torch.no_grad():
            outputs = model.double().eval()(rows.clone())
        if isinstance(outputs, dict):
            (outputs,) = outputs.values()
        self.add(name, rows.reshape(4, -1).tolist(), outputs.reshape(4, -1).tolist(), **fields)

    def add(self, name: str, inputs: list[list[float]], outputs: list[list[float]], **fields: Any) -> None:
        self.entries.append({"file": name, "expect": "load", "widths": WIDTHS, "inputs": inputs, "outputs": outputs} | fields)

    def refuse(self, name: str, save: Save, *mention: str, **fields: Any) -> None:
        save(self.folder / name)
        self.entries.append({"file": name, "expect": "refuse", "mention": mention} | fields)
