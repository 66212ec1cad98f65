"""The route of docs/fine-tuning.md, as a PyTorch team takes it.

`policy.py export FOLDER` saves a policy in each format. `policy.py check FOLDER FILE` loads a
fine-tuned file back, and prints how far it is from the first policy with any one neuron crashed.
"""

import sys
from pathlib import Path

import onnxruntime
import torch
from torch import Tensor, nn

LOW, HIGH = torch.tensor([-1.0, -8.0, 20.0]), torch.tensor([1.0, 8.0, 30.0])
WIDTH = 32


class Policy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", (LOW + HIGH) / 2)
        self.register_buffer("deviation", (HIGH - LOW) / 2)
        self.register_buffer("scale", torch.tensor([2.0, 0.5]))
        self.first, self.norm = nn.Linear(3, WIDTH), nn.BatchNorm1d(WIDTH)
        self.block = nn.Linear(WIDTH, WIDTH, bias=False)
        self.action = nn.Linear(WIDTH, 2)
        self.log_std = nn.Parameter(torch.full((2,), -0.5))  # which acting does not use

    def forward(self, observation: Tensor, alive: Tensor | None = None) -> Tensor:
        x = torch.tanh(self.norm(self.first((observation - self.mean) / self.deviation)))
        if alive is None:
            return torch.tanh(self.action(x + torch.tanh(self.block(x)))) * self.scale
        x = x * alive[0]
        return torch.tanh(self.action(x + torch.tanh(self.block(x)) * alive[1])) * self.scale


def observations(rows: int) -> Tensor:
    return LOW + (HIGH - LOW) * torch.rand(rows, 3)


def export(folder: Path) -> None:
    policy = Policy()
    optimiser = torch.optim.Adam(policy.parameters(), 0.01)
    for _ in range(200):
        x = observations(128)
        wanted = torch.stack([-1.5 * torch.tanh(x[:, 0] + x[:, 1] / 8), 0.05 * (x[:, 2] - 25)], 1)
        optimiser.zero_grad()
        nn.functional.mse_loss(policy(x), wanted).backward()
        optimiser.step()
    example = (observations(2),)
    torch.save(policy.eval().state_dict(), folder / "first.pth")
    torch.export.save(torch.export.export(policy, example), folder / "policy.pt2")
    torch.jit.trace(policy, example).save(folder / "policy.pt")
    torch.onnx.export(policy, example, folder / "policy.onnx", input_names=["observation"], output_names=["action"],
                      dynamic_axes={"observation": {0: "rows"}}, dynamo=False)


def check(folder: Path, tuned: Path) -> None:
    first, policy, x = Policy().eval(), Policy().eval(), observations(2000)
    first.load_state_dict(torch.load(folder / "first.pth", weights_only=True))
    wanted = first(x)
    if tuned.suffix == ".onnx":
        actions = onnxruntime.InferenceSession(tuned).run(["action"], {"observation": x.numpy()})[0]
        print((torch.from_numpy(actions) - wanted).abs().max().item(), 0)
        return
    policy.load_state_dict(torch.load(tuned, weights_only=True))
    for name in ["mean", "scale", "log_std", "norm.weight", "norm.running_var", "norm.num_batches_tracked"]:
        assert torch.equal(policy.state_dict()[name], first.state_dict()[name]), name
    crashes = (1 - torch.eye(2 * WIDTH)).reshape(-1, 2, WIDTH)
    print(*(max((model(x, alive) - wanted).abs().max().item() for alive in crashes) for model in [policy, first]))


if __name__ == "__main__":
    torch.manual_seed(1)
    torch.set_num_threads(1)
    {"export": export, "check": torch.no_grad()(check)}[sys.argv[1]](*map(Path, sys.argv[2:]))
