"""Times campaigns of single faults on convnet_network.py. Each core times a sample of every layer's
faults at several batch sizes, and the best times are scaled to the campaign's numbers of faults."""

import time

import torch
from torch import Tensor

from convnet import load
from convnet_network import Network, Stage
from timing import CORES, answer, job, on_each_core

JOB = job()
torch.set_grad_enabled(False)
torch.set_num_threads(1)
torch.set_flush_denormal(True)


def depth_first(stage: Stage) -> list[Stage]:
    """The order in which ftlint numbers layers, which need not be the file's."""
    return [*dict.fromkeys(earlier for source in stage.sources for earlier in depth_first(source)), stage]


NETWORK = Network(load(JOB["plain"]))
LAYERS = [stage for stage in depth_first(NETWORK.stages[-1]) if stage.layer.kind != "pool"]
ROWS, BITS = len(NETWORK.top), 8 if LAYERS[0].layer.scale else 32
SAMPLE_SECONDS = 0.08  # for one pass over the samples of all layers


def flips(values: Tensor, bits: Tensor, scale: Tensor | float, zero: int) -> Tensor:
    """How far flipping those bits moves the values. zero is the unsigned code for 0."""
    if BITS == 32:
        return (values.view(torch.int32) ^ (1 << bits).int()).view(torch.float32) - values
    codes = ((values / scale).round_() + (zero - 128)).to(torch.int8)
    return ((codes ^ (1 << bits).to(torch.int8)).float() - codes) * scale


def weight_flips(stage: Stage, sites: Tensor, bits: Tensor) -> tuple[Tensor, Tensor]:
    per_filter = stage.weights[0].numel()
    channels = sites // per_filter
    scales = torch.from_numpy(stage.layer.weight_scales)[channels] if BITS == 8 else 0.0
    by = flips(stage.weights.flatten()[sites], bits, scales, 128)
    seen = stage.taps.index_select(0, sites if stage.groups > 1 else sites % per_filter)
    return channels, stage.change_from(stage.map_sums.index_select(0, channels).addcmul_(seen, by[:, None, None, None]), channels)


def activation_flips(stage: Stage, sites: Tensor, bits: Tensor) -> tuple[Tensor, Tensor]:
    plane = stage.maps[0, 0].numel()
    channels, places = sites // plane, sites % plane
    change = torch.zeros(len(sites), *stage.maps.shape[1:])
    by = flips(stage.maps.flatten(2)[channels, :, places], bits[:, None], stage.layer.scale, stage.layer.zero)
    change.flatten(2)[torch.arange(len(sites)), :, places] = by
    return channels, change


def crashes(stage: Stage, sites: Tensor, _bits: Tensor) -> tuple[Tensor, Tensor]:
    return sites, stage.maps.index_select(0, sites).neg_()


FAULTS = {"weight-bit-flip": weight_flips, "bit-flip": activation_flips, "crash": crashes}[JOB["fault"]]


def site_count(stage: Stage) -> int:
    if FAULTS is weight_flips:
        return stage.weights.numel()
    return stage.layer.shape[0] if FAULTS is crashes else stage.values[0].numel()


def campaign(stage: Stage, sites: Tensor, bits: Tensor, batch: int) -> float:
    """The sum of squared deviations. A batch is of rows that run on together."""
    faults = max(1, (1 << 17) // stage.maps[0].numel())  # at a time, so that their channels stay in the cache
    return sum(NETWORK.score(stage, *FAULTS(stage, *part), batch)[0] for part in zip(sites.split(faults), bits.split(faults)))


def seconds_for(stage: Stage, trials: int, share: float) -> float:
    """For all of a layer's trials on one core. share is the part of the sampling time that it gets."""
    sites, bits = torch.randint(site_count(stage), (trials,)), (torch.arange(trials) * 13 + torch.randint(BITS, ())) % BITS

    def timed(sample: int, batch: int) -> float:
        start = time.thread_time()
        campaign(stage, sites[:sample], bits[:sample], batch)
        return (time.thread_time() - start) / sample

    sample = min(trials, 2 if FAULTS is crashes else 8)
    sample = min(trials, max(sample, int(share * SAMPLE_SECONDS / min(timed(sample, 40) for _ in range(2)))))
    batches = [batch for batch in (20, 80, 640) if batch < 8 * sample * ROWS]
    return trials * min(timed(sample, batch) for batch in batches for _ in range(2))


def checked(stage: Stage, core: int) -> float:
    """A core's part of the mean squared deviation over all of a layer's sites. Flips are of the sign."""
    sites = torch.arange(core, site_count(stage), CORES)
    return campaign(stage, sites, torch.full_like(sites, BITS - 1), 80) / (site_count(stage) * NETWORK.logits.numel())


def work(core: int) -> tuple[float, float]:
    torch.manual_seed(core)
    total = sum(JOB["trials"].values())
    seconds = sum(seconds_for(LAYERS[int(layer)], trials, trials / total) for layer, trials in JOB["trials"].items())
    return seconds, checked(LAYERS[JOB["check"]], core) if JOB["check"] else 0.0


if [stage.values[0].numel() for stage in LAYERS] != JOB["widths"]:
    raise ValueError("the peer's layers are not ftlint's")
times, squares = zip(*on_each_core(work))
answer(seconds=sum(times) / len(times) / CORES, squared=sum(squares))
