"""Loads the hardened policy into PyTorch, and compares it with the original."""

import torch
from torch import nn


def load(path: str) -> nn.Sequential:
    state = torch.load(path, weights_only=True)
    first, second = len(state["0.bias"]), len(state["2.bias"])  # harden widens the layers
    policy = nn.Sequential(nn.Linear(3, first), nn.ReLU(), nn.Linear(first, second), nn.ReLU(), nn.Linear(second, 1))
    policy.load_state_dict(state)
    return policy


states = torch.cartesian_prod(torch.linspace(0, 100, 21), torch.linspace(0, 35, 21), torch.linspace(-10, 10, 21))
torch.testing.assert_close(load("hard.pt")(states), load("cruise.pt")(states), rtol=0, atol=1e-4)
print(f"The two policies agree on {len(states)} states.")
