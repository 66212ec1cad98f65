"""Writes cruise.pt into this folder: a cruise controller that imitates a linear law. It needs PyTorch."""

from pathlib import Path

import torch
from torch import nn

# The gap to the car ahead (m), our speed (m/s), and the rate at which the gap closes (m/s).
LEAST = torch.tensor([0.0, 0.0, -10.0])
MOST = torch.tensor([100.0, 35.0, 10.0])


def acceleration(states: torch.Tensor) -> torch.Tensor:
    """Keeps 5 m and 1.5 s behind the car ahead."""
    gap, speed, closing = states.split(1, dim=1)
    return (0.1 * (gap - 5 - 1.5 * speed) - 0.4 * closing).clamp(-4, 2)


def main() -> None:
    torch.manual_seed(1)
    policy = nn.Sequential(nn.Linear(3, 24), nn.ReLU(), nn.Linear(24, 24), nn.ReLU(), nn.Linear(24, 1))
    middle, radius = (MOST + LEAST) / 2, (MOST - LEAST) / 2
    optimiser = torch.optim.Adam(policy.parameters(), 0.003)
    for _ in range(3000):
        scaled = 2 * torch.rand(256, 3) - 1
        optimiser.zero_grad()
        nn.functional.mse_loss(policy(scaled), acceleration(middle + radius * scaled)).backward()
        optimiser.step()
    with torch.no_grad():  # The saved policy takes metres and seconds.
        policy[0].weight /= radius
        policy[0].bias -= policy[0].weight @ middle
    torch.save(policy.state_dict(), Path(__file__).parent / "cruise.pt")


if __name__ == "__main__":
    main()
