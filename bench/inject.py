"""Fault campaigns in PyTorch, tuned by hand: the fastest of several methods, batch sizes and ways
to use the cores. Each gives the squared deviation, the largest one and the changed classes."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from torch import Tensor

from timing import answer, fastest, job

JOB = job()
CORES = torch.get_num_threads()
torch.set_grad_enabled(False)
torch.set_flush_denormal(True)

_numbers = torch.from_numpy(np.fromfile(JOB["numbers"], dtype="<f4"))
_shapes = list(zip(JOB["widths"][1:], JOB["widths"]))
_parts = _numbers.split([JOB["rows"] * JOB["widths"][0]] + [n for o, i in _shapes for n in (o * i, o)])
X = _parts[0].view(JOB["rows"], -1).clone()
# Weights are stored by sender. A radial layer's are its centres, and its "bias" is sigma.
W = [w.view(shape).T.contiguous() for w, shape in zip(_parts[1::2], _shapes)]
B = [b.clone() for b in _parts[2::2]]
LAST, ROWS = len(W) - 1, len(X)
activate_ = {"relu": torch.relu_, "sigmoid": torch.sigmoid_, "gaussian": lambda z: z.neg_().exp_()}[JOB["activation"]]

Score = tuple[float, float, int]
Task = Callable[[], Score]


@dataclass
class Healthy:
    sums: list[Tensor]
    values: list[Tensor]
    top: Tensor


def healthy() -> Healthy:
    sums, values = [], [X]
    for w, b in zip(W, B):
        radial = JOB["activation"] == "gaussian" and not sums
        sums.append(torch.cdist(X, w.T).square_().div_(b) if radial else torch.addmm(b, values[-1], w))
        values.append(activate_(sums[-1].clone()) if len(sums) <= LAST else sums[-1])
    return Healthy(sums, values[1:], sums[-1].argmax(-1))


def score(change: Tensor, outputs: Tensor, top: Tensor) -> Score:
    if change.numel() == 0:
        return 0.0, 0.0, 0
    flat = change.reshape(-1)
    low, high = torch.aminmax(flat)
    changed = int(((change + outputs).max(-1).indices != top).sum()) if change.shape[-1] > 1 else 0
    return float(flat @ flat), max(-float(low), float(high)), changed


def onward(sums: Tensor, layer: int) -> Tensor:
    """The outputs, from a layer's sums."""
    for w, b in zip(W[layer + 1 :], B[layer + 1 :]):
        sums = torch.nn.functional.linear(activate_(sums), w.T, b)
    return sums


def crashes(h: Healthy, sets: int, fold: bool) -> Score:
    """Crashes at a rate, with the masks folded into the weights or applied to the activations."""
    masks = [(torch.rand(sets, len(w)) >= JOB["rate"]).float() for w in W[1:]]
    if LAST == 1:  # one product gives the change for every set
        change = ((masks[0] - 1)[:, None, :] * W[1].T).flatten(0, 1) @ h.values[0].T
        return score(change.view(sets, -1, ROWS).transpose(1, 2), h.sums[-1], h.top)
    values = h.values[0].expand(sets, -1, -1)
    for layer, mask in enumerate(masks, 1):
        if fold:
            sums = torch.baddbmm(B[layer], values, mask[:, :, None] * W[layer])
        else:
            masked = values * mask[:, None, :] if layer == 1 else values.mul_(mask[:, None, :])
            sums = torch.nn.functional.linear(masked, W[layer].T, B[layer])
        values = activate_(sums) if layer < LAST else sums
    return score(values.sub_(h.sums[-1]), h.sums[-1], h.top)


def one_neuron(h: Healthy, layer: int, neurons: Tensor, change: Tensor, skip: bool) -> Score:
    """Each set moves one neuron by a change for each row. The next layer gets a rank-one update,
    and with skip the rows on which nothing moved are left out."""
    outputs, top, sums, fan = h.sums[-1], h.top, h.sums[layer + 1], W[layer + 1]
    if skip:
        which, rows = change.nonzero(as_tuple=True)
        outputs, top = outputs.index_select(0, rows), top.index_select(0, rows)
        moved, fan = change[which, rows][:, None], fan.index_select(0, neurons[which])
    else:
        moved, fan = change[:, :, None], fan[neurons][:, None, :]
    if layer + 1 == LAST:
        return score(moved * fan, outputs, top)
    sums = sums.index_select(0, rows).addcmul_(moved, fan) if skip else torch.addcmul(sums, moved, fan)
    return score(onward(sums, layer + 1).sub_(outputs), outputs, top)


def flip(values: Tensor) -> Tensor:
    """Flips one random bit in each row of values."""
    return (values.view(torch.int32) ^ (1 << torch.randint(32, (len(values), 1), dtype=torch.int32))).view(torch.float32)


def single_fault(h: Healthy, layer: int, sites: Tensor, skip: bool) -> Score:
    if JOB["model"] != "weight-bit-flip":
        values = h.values[layer].T[sites]
        return one_neuron(h, layer, sites, -values if JOB["model"] == "crash" else flip(values) - values, skip)
    senders, neurons = sites // W[layer].shape[1], sites % W[layer].shape[1]
    weights = W[layer][senders, neurons][:, None]
    moved = (h.values[layer - 1] if layer else X).T[senders] * (flip(weights) - weights)
    if layer == LAST:
        change = torch.zeros(len(sites), *h.sums[-1].shape)
        change[torch.arange(len(sites)), :, neurons] = moved
        return score(change, h.sums[-1], h.top)
    return one_neuron(h, layer, neurons, activate_(moved.add_(h.sums[layer].T[neurons])).sub_(h.values[layer].T[neurons]), skip)


def tasks(h: Healthy, trials: int, batch: int, variant: bool) -> Iterator[Task]:
    if JOB["rate"]:
        for done in range(0, trials, batch):
            yield lambda sets=min(batch, trials - done): crashes(h, sets, variant)
        return
    counts = [w.numel() for w in W] if JOB["model"] == "weight-bit-flip" else JOB["widths"][1:-1]
    for layer, count in enumerate(counts):
        share = round(trials * count / sum(counts))
        sites = torch.arange(count) if JOB["exhaustive"] and share == count else torch.randint(count, (share,))
        # The last hidden layer's batches are only as wide as the output, so they can be longer.
        for part in sites.split(batch * 8 if layer >= LAST - 1 else batch):
            yield lambda layer=layer, part=part: single_fault(h, layer, part, variant)


POOL = ThreadPoolExecutor(CORES, initializer=lambda: (torch.set_num_threads(1), torch.set_flush_denormal(True)))


def campaign(h: Healthy, trials: int, batch: int, variant: bool, pooled: bool) -> float:
    work = tasks(h, trials, batch, variant)
    scores = POOL.map(lambda task: task(), work) if pooled else (task() for task in work)
    return sum(s[0] for s in scores) / (trials * h.sums[-1].numel())


def tune() -> tuple[int, bool, bool]:
    h, widest = healthy(), max(JOB["widths"][1:])
    batches = sorted({max(1, size // (ROWS * (1 if JOB["rate"] and LAST == 1 else widest))) for size in (1 << 17, 1 << 19, 1 << 21, 1 << 23)})
    folds = JOB["rate"] and LAST > 1 and ROWS * 4 > widest
    seconds = {}
    for setting in product(batches, [False, True] if folds or not (JOB["rate"] or JOB["dense"]) else [False], [False, True]):
        trials = min(JOB["trials"], max(JOB["trials"] // 100, 4 * setting[0], 0 if JOB["rate"] else 128))
        if trials < JOB["trials"] or setting[0] <= trials:
            start = time.perf_counter()
            campaign(h, trials, *setting)
            seconds[setting] = (time.perf_counter() - start) / trials
    finalists = sorted(seconds, key=seconds.__getitem__)[:3]
    trials = max(1, min(JOB["trials"], int(0.1 / seconds[finalists[0]])))
    return min(finalists, key=lambda setting: fastest(lambda: campaign(h, trials, *setting), 0.2))


best = tune()
results: list[float] = []
took = fastest(lambda: results.append(campaign(healthy(), JOB["trials"], *best)))
method = ["masks on activations", "masks folded into weights"] if JOB["rate"] else ["incremental", "incremental, skipping silent rows"]
answer(
    seconds=took,
    method="one product for all sets" if JOB["rate"] and LAST == 1 else method[best[1]],
    squared=results[0] if np.isfinite(results[0]) else None,
)
