"""Times a training step with fttrain's losses and fused Adam, on its faster number of threads."""

from itertools import cycle, islice

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from timing import answer, fastest, job

case = job()
batch, width, faults = case["Batch"], case["Width"], case["Faults"]
table = torch.from_numpy(np.loadtxt(case["Data"], delimiter=",", dtype=np.float32))
inputs, labels = table[:, :-1].contiguous(), table[:, -1].long()
model = nn.Sequential(nn.Linear(case["Inputs"], width), nn.Sigmoid(), nn.Linear(width, width), nn.Sigmoid(), nn.Linear(width, 10))
model.load_state_dict(torch.load(case["Model"], weights_only=True))
first, second, last = model[0], model[2], model[4]


def certified(x: Tensor, y: Tensor, share: float = 0.7, patience: float = 0.8) -> Tensor:
    sent = first(x).sigmoid()
    sums, largest = second(sent), sent.topk(faults).values
    lo = torch.addmm(sums, largest, second.weight.topk(faults).values.relu().T, alpha=-1).sigmoid()
    hi = torch.addmm(sums, largest, second.weight.topk(faults, largest=False).values.clamp(max=0).T, alpha=-1).sigmoid()
    leads = last.weight - last.weight[y, None]
    crashes = (leads * -lo[:, None]).topk(faults, sorted=False).values.relu().sum(2)
    scores = last(lo) + torch.bmm(leads.relu(), (hi - lo)[..., None])[..., 0] + crashes
    worst = (1 - (F.cross_entropy(scores, y, reduction="none") * -patience).exp().mean()) / patience
    return (1 - share) * F.cross_entropy(last(sums.sigmoid()), y) + share * worst


def multi_node(x: Tensor, y: Tensor, rate: float = 0.05) -> Tensor:
    for layer in (first, second):
        x = layer(x).sigmoid()
        x = x * (torch.rand_like(x) >= rate)
    return F.cross_entropy(last(x), y)


def theorem2(x: Tensor, y: Tensor, weight: float = 0.001) -> Tensor:
    """With true maxima, which cost less than the norms that fttrain uses."""
    moved = second.weight.abs().max() * (faults / 4)
    bound = last.weight.abs().max() * ((width - faults) * moved + faults * moved.clamp(min=1))
    return F.cross_entropy(model(x), y) + weight * bound


loss = {"certified": certified, "multi_node": multi_node, "theorem2": theorem2}[case["Loss"]]
with torch.no_grad():
    loss_of_model = loss(inputs, labels).item()

inputs = (inputs - inputs.mean(0)) / inputs.std(0)
optimizer = torch.optim.Adam(model.parameters(), fused=True)
batches = torch.randperm(len(labels)).split(batch)


def train(steps: int) -> None:
    for rows in islice(cycle(batches), steps):
        optimizer.zero_grad()
        loss(inputs.index_select(0, rows), labels.index_select(0, rows)).backward()
        optimizer.step()


def step_seconds(threads: int, steps: int) -> float:
    torch.set_num_threads(threads)
    return fastest(lambda: train(steps), seconds=0) / steps


threads = min({1, torch.get_num_threads()}, key=lambda n: step_seconds(n, case["Steps"] // 8))
answer(seconds=step_seconds(threads, case["Steps"]), threads=threads, loss=loss_of_model)
