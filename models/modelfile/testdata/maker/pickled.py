"""State dicts, checkpoints and pickled modules."""

import argparse
import collections
import copy
import gzip
import io
import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import joblib
import numpy as np
import safetensors.torch
import torch
from corpus import Corpus, Save, mlp, ready
from torch import Tensor, nn
from torch.nn.utils import parametrizations, prune

ACTS = "relu,tanh"
SQUARE = [4, 4, 4, 4]


def saved(content: Any, **options: Any) -> Save:
    return lambda path: torch.save(content, path, **options)


def renamed(model: nn.Module, *names: str) -> dict[str, Tensor]:
    """The state dict of a flat Sequential under other module names, declared in reverse."""
    state = model.state_dict()
    old = list(dict.fromkeys(key.split(".")[0] for key in state))
    return {names[old.index(key.split(".")[0])] + "." + key.split(".", 1)[1]: state[key] for key in reversed(state)}


def bytes_of(content: Any) -> bytes:
    buffer = io.BytesIO()
    torch.save(content, buffer)
    return buffer.getvalue()


def zipped(entries: dict[str, bytes]) -> Save:
    def save(path: Path) -> None:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in entries.items():
                archive.writestr(name, content)

    return save


def containers(c: Corpus) -> None:
    model = ready(mlp())
    state = model.state_dict()
    for protocol in range(1, 6):
        c.load(f"protocol{protocol}.pt", model, saved(state, pickle_protocol=protocol), activation=ACTS)
        c.load(f"legacy{protocol}.pt", model, saved(state, pickle_protocol=protocol, _use_new_zipfile_serialization=False), activation=ACTS)
    for protocol in (2, 4, 5):
        c.load(f"dumped{protocol}.pkl", model, lambda p: p.write_bytes(pickle.dumps(state, protocol)), activation=ACTS)
    c.load("dumped_module.pkl", model, lambda p: p.write_bytes(pickle.dumps(model)))
    with mock.patch("inspect.getsourcefile", return_value="modules.py"):  # it would store a local path
        c.load("legacy_module.pt", model, saved(model, _use_new_zipfile_serialization=False))
    content = bytes_of(state)
    c.load("gzipped.pt.gz", model, lambda p: p.write_bytes(gzip.compress(content, mtime=0)), activation=ACTS)
    c.load("wrong_extension.onnx", model, lambda p: p.write_bytes(content), activation=ACTS)
    c.load("inside.zip", model, zipped({"run/model.pt": content, "__MACOSX/run/._model.pt": b"x"}), activation=ACTS)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    c.load("rezipped.pt", model, zipped({"outer/" + name: data for name, data in entries.items()}), activation=ACTS)
    swapped = {name: np.frombuffer(data, "<f4").astype(">f4").tobytes() if "/data/" in name else data for name, data in entries.items()}
    c.load("big_endian.pt", model, zipped(swapped | {"archive/byteorder": b"big"}), activation=ACTS)
    c.load("parameters.pt", model, saved(dict(model.named_parameters())), activation=ACTS)
    for dtype in (torch.float64, torch.float16, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz):
        narrow, name = copy.deepcopy(model).to(dtype), str(dtype).removeprefix("torch.")
        c.load(f"{name}.pt", narrow, saved(narrow.state_dict()), activation=ACTS)
        if "uz" not in name:
            c.load(f"{name}.safetensors", narrow, lambda p: safetensors.torch.save_file(narrow.state_dict(), p), activation=ACTS)
    strided = {key: torch.stack([value, value + 1], -1)[..., 0] for key, value in state.items()}
    c.load("strided.pt", model, saved(strided), activation=ACTS)


def checkpoints(c: Corpus) -> None:
    model, other = ready(mlp()), ready(mlp())
    optimiser = torch.optim.AdamW(model.parameters())
    model(torch.ones(2, 4)).sum().backward()
    optimiser.step()
    state = model.state_dict()
    extras = {"optimizer": optimiser.state_dict(), "scheduler": torch.optim.lr_scheduler.MultiStepLR(optimiser, [1]).state_dict(),
              "rng": torch.get_rng_state(), "numpy": np.random.RandomState(0).get_state(), "args": argparse.Namespace(out=Path("a")),
              "loss": torch.tensor(0.5), "seen": {1, 2}, "history": collections.defaultdict(list, a=[1.0]), "big": 2**80, "dtype": torch.float32}
    for protocol in (2, 5):
        c.load(f"checkpoint{protocol}.pth", model, saved({"net": state} | extras, pickle_protocol=protocol), activation=ACTS)
    c.load("tuple.pt", model, saved((3, state, optimiser.state_dict())), activation=ACTS)
    c.load("flat_extras.pt", model, saved(state | {"epoch": 3}), activation=ACTS)
    c.load("module_and_optimiser.pt", model, saved({"model": model, "optimizer": optimiser, "state_dict": state, "loss": nn.NLLLoss(torch.ones(3))}))
    c.load("scaler_beside.pt", model, saved({"model": state, "x_mean": torch.ones(4)}), activation=ACTS, assumes=["x_mean"])
    lightning = {"state_dict": {"net." + k: v for k, v in state.items()}, "hyper_parameters": {"net": other, "act": nn.ELU(), "lr": 0.1}}
    c.load("lightning.ckpt", model, saved(lightning | {"optimizer_states": [optimiser.state_dict()]}), activation=ACTS)
    both = saved({"model": other.state_dict(), "ema": {"module": state}})
    c.refuse("ema.pt", both, '"model", "ema.module"', activation=ACTS)
    c.load("ema_selected.pt", model, both, activation=ACTS, select="ema.module")
    c.refuse("ema_misspelt.pt", both, '"ema.module"', activation=ACTS, select="emma")
    c.refuse("ensemble.pt", saved([state, other.state_dict()]), "--select", activation=ACTS)
    agent = nn.ModuleDict({"actor": model, "critic": other})
    c.refuse("agent.pt", saved(agent.state_dict()), '"actor", "critic"', activation=ACTS)
    c.load("agent_selected.pt", model, saved({"policy": agent.state_dict()}), activation=ACTS, select="policy.actor")
    c.load("agent_module.pt", model, saved(agent), select="actor")
    c.load("averaged.pt", model, saved(torch.optim.swa_utils.AveragedModel(model).state_dict()), activation=ACTS)
    c.load("parallel_module.pt", model, saved(nn.DataParallel(model)))
    c.load("compiled_module.pt", model, saved(torch.compile(model, backend="eager")))
    c.refuse("tensor.pt", saved(torch.ones(3, 3)), "no layer uses")
    c.refuse("joblib.pkl", lambda p: joblib.dump({"coefs": np.ones((4, 3))}, p), "skl2onnx")
    c.refuse("fx.pt", saved(torch.fx.symbolic_trace(mlp())), "torch.fx")
    c.refuse("quantised_module.pt", saved(torch.ao.quantization.quantize_dynamic(mlp())), "quantised")
    c.refuse("optimiser.pt", saved(optimiser.state_dict()), "no state dict")


def names(c: Corpus) -> None:
    model = ready(mlp(widths=SQUARE))
    fields = {"activation": ACTS, "widths": SQUARE}
    ordered = [("fc2", "fc9", "fc10"), ("layer1.0", "layer2.0", "out"), ("input_layer", "hidden.0", "output_layer"), ("fc1", "fc2", "head"),
               ("fc_in", "fc_mid", "fc_out"), ("net.0.fc", "net.1.dense", "net.2"), ("encoder.0", "encoder.2", "decoder"), ("l1", "l2", "fcOut"),
               ("first", "second", "third")]
    for i, given in enumerate(ordered):
        c.load(f"names{i}.pt", model, saved(renamed(model, *given)), **fields)
    c.load("sorted_keys.safetensors", model, lambda p: safetensors.torch.save_file(renamed(model, "2", "10", "11"), p), **fields)
    open_order = saved(renamed(model, "pear", "apple", "fig"))
    c.refuse("open_order.pt", open_order, "--layer-order", activation=ACTS)
    c.refuse("declared_order.pt", saved(dict(reversed(renamed(model, "pear", "apple", "fig").items()))), "pear,apple,fig", activation=ACTS)
    for field in ("criterion.weight", "loss_fn.pos_weight"):
        c.load(f"{field}.pt", model, saved(renamed(model, "fc1", "fc2", "fc3") | {field: torch.ones(4)}), assumes=["a loss"], **fields)
    c.load("given_order.pt", model, open_order, order=["pear", "apple", "fig"], **fields)
    c.refuse("short_order.pt", open_order, "leaves out", order=["pear", "fig"], activation=ACTS)
    c.refuse("skip_name.pt", saved(renamed(model, "fc1", "shortcut", "out")), "skip", activation=ACTS)
    c.refuse("against_numbers.pt", saved(renamed(ready(mlp()), "fc3", "fc2", "fc1")), "--layer-order fc3,fc2,fc1", activation=ACTS)
    c.refuse("two_heads.pt", saved(nn.ModuleDict({"fc": nn.Linear(4, 6), "mu": nn.Linear(6, 2), "sd": nn.Linear(6, 2)}).state_dict()), "branch")
    c.refuse("gan.pt", saved(nn.ModuleDict({"generator": mlp(), "discriminator": mlp(widths=[3, 7, 8, 1])}).state_dict()), "several models")
    c.refuse("gan_module.pt", saved(nn.ModuleDict({"generator": mlp(), "discriminator": mlp(widths=[3, 7, 8, 1])})), "several models")
    c.refuse("ensemble_list.pt", saved(nn.ModuleDict({"models": nn.ModuleList([model, mlp(widths=SQUARE)])}).state_dict()), "several models")
    for i, given in enumerate([("gen_fc1", "gen_fc2", "disc_fc"), ("netG.0", "netG.2", "netD.0"), ("fc", "policy_head", "value_head")]):
        c.refuse(f"rivals{i}.pt", saved(renamed(ready(mlp()), *given)), "several models", activation=ACTS)
    c.refuse("unused.pt", saved(model.state_dict() | {"log_std": torch.ones(4)}), "log_std", activation=ACTS)
    c.refuse("embedding.pt", saved(nn.ModuleDict({"embed": nn.Embedding(6, 4), "net": mlp(widths=[6, 5, 4, 3])}).state_dict()), "embedding")
    c.refuse("layer_norm.pt", saved(mlp(nn.LayerNorm(6), nn.ReLU()).state_dict()), "LayerNorm", activation=ACTS)
    c.refuse("attention.pt", saved(nn.ModuleList([nn.MultiheadAttention(4, 1), mlp()]).state_dict()), "attention")
    c.refuse("gru.pt", saved(nn.ModuleList([nn.GRU(4, 4), mlp()]).state_dict()), "recurrent")
    c.refuse("one_layer.pt", saved(nn.Linear(4, 3).state_dict()), "no hidden layer")
    c.refuse("sparse.pt", saved(model.state_dict() | {"0.weight": torch.eye(4).to_sparse()}), "sparse")
    c.refuse("integer.pt", saved(model.state_dict() | {"0.weight": torch.eye(4).char()}), "quantised")
    c.refuse("quantised.pt", saved(torch.ao.quantization.quantize_dynamic(model).state_dict()), "quantised")
    shared = nn.Linear(4, 4)
    tied = ready(nn.Sequential(shared, nn.ReLU(), shared, nn.Tanh(), nn.Linear(4, 4)))
    c.load("tied.pt", tied, saved(tied.state_dict()), assumes=["more than once"], **fields)
    c.load("tied.safetensors", tied, lambda p: safetensors.torch.save_model(tied, p), assumes=["more than once"], **fields)
    c.load("tied_module.pt", tied, saved(tied), widths=SQUARE, assumes=["more than once"])
    c.load("aliases.pt", model, saved(nn.ModuleDict({"first": model[0], "net": model}).state_dict()), **fields)


def batch_norms(c: Corpus) -> None:
    def net(pattern: str, widths: list[int]) -> nn.Sequential:
        layers, at = [], 0
        for letter in pattern:
            at += letter == "L"
            make: Callable[[], nn.Module] = {"L": lambda: nn.Linear(widths[at - 1], widths[at]), "B": lambda: nn.BatchNorm1d(widths[at]),
                                             "b": lambda: nn.BatchNorm1d(widths[at], affine=False), "A": nn.ReLU, "D": nn.Dropout}[letter]
            layers.append(make())
        return ready(nn.Sequential(*layers))

    fields = {"activation": "relu", "widths": SQUARE, "assumes": ["BatchNorm"]}
    for i, pattern in enumerate(("LBALBAL", "LABLABL", "LABDLABDL", "BLbADLALB")):
        model = net(pattern, SQUARE)
        c.load(f"norm{i}.pt", model, saved(model.state_dict()), **fields)
    model = net("LBALBAL", SQUARE)
    for i, given in enumerate([("fcs.0", "bns.0", "fcs.1", "bns.1", "out"), ("b.0.lin", "b.0.norm", "b.1.lin", "b.1.norm", "head"), ("0.0", "0.1", "1.0", "1.1", "2")]):
        c.load(f"norm_names{i}.pt", model, saved(renamed(model, *given)), **fields)
    c.refuse("norm_open.pt", saved(renamed(model, "fc1", "norm_a", "fc2", "norm_b", "fc3")), "--layer-order", activation="relu")
    c.refuse("norm_last.pt", saved(net("LALALAB", SQUARE).state_dict()), "--layer-order", activation="relu")
    late = net("LABLABL", SQUARE)
    for i, given in enumerate([("0.0", "1", "2.0", "3", "4"), ("0", "2", "3.fc", "4", "5"), ("0.0", "1.0", "1.1", "2.0", "2.1")]):
        c.load(f"norm_blocks{i}.pt", late, saved(renamed(late, *given)), **fields)
    for i, given in enumerate([("0.0", "1.0", "1.2", "2.0", "2.2"), ("0.0", "1", "3.0", "4", "6")]):  # dropouts, or activations
        c.refuse(f"norm_blocks_open{i}.pt", saved(renamed(late, *given)), "--layer-order", activation="relu")
    outside = renamed(net("LALABL", [4, 6, 5, 3]), "features.0", "features.2", "bn", "out")
    c.refuse("norm_outside.pt", saved(outside), "--layer-order", activation="relu")
    c.load("norm_given.pt", late, saved(renamed(late, "fc1", "bn1", "fc2", "bn2", "fc3")), order="fc1,act,bn1,fc2,act,bn2,fc3".split(","), **fields)
    early = net("BLBALAL", [4, 6, 5, 3])
    c.load("norm_input.pt", early, saved(renamed(early, "bn1", "fc1", "bn2", "fc2", "fc3")), activation="relu")


def reparametrised(c: Corpus) -> None:
    changes: dict[str, Callable[[nn.Module], object]] = {
        "weight_norm": parametrizations.weight_norm, "spectral_norm": parametrizations.spectral_norm,
        "weight_norm_columns": lambda m: parametrizations.weight_norm(m, dim=1), "weight_norm_whole": lambda m: nn.utils.weight_norm(m, dim=None),
        "old_spectral_norm": nn.utils.spectral_norm,
        "pruned": lambda m: [prune.random_unstructured(m, name, 0.3) for name in ("weight", "bias", "weight")],
    }
    for name, change in changes.items():
        model = ready(mlp())
        change(model[0]), change(model[2])
        model.train()(torch.ones(2, 4))
        if not hasattr(model[0], "parametrizations"):
            c.load(f"{name}_module.pt", model, saved(model))
        c.load(f"{name}.pt", model, saved(model.state_dict()), activation=ACTS)
    model = mlp()
    parametrizations.orthogonal(model[0])
    c.refuse("orthogonal.pt", saved(model.state_dict()), "remove_parametrizations", activation=ACTS)


class Holder(nn.Module):
    """Calls the named parts in turn, with a ReLU for "relu"."""

    def __init__(self, calls: str, **parts: Any) -> None:
        super().__init__()
        self.calls = calls.split()
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x: Tensor) -> Tensor:
        for name in self.calls:
            x = torch.relu(x) if name == "relu" else self.get_submodule(name)(x)
        return x


class ResidualBlock(Holder):
    pass


class OwnLinear(nn.Linear):
    pass


class Swish(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(x)


class Flatten(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.view(len(x), -1)


def doubled(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return 2 * output


def modules(c: Corpus) -> None:
    a, b, last = nn.Linear(4, 6), nn.Linear(6, 5), nn.Linear(5, 3)
    cases: dict[str, tuple[nn.Module, dict[str, Any]]] = {
        "nested": (nn.Sequential(nn.Sequential(a, nn.Identity(), nn.GELU("tanh")), nn.Sequential(collections.OrderedDict(z=b, a=nn.PReLU())), last), {}),
        "wrapper": (Holder("net", net=mlp(), loss=nn.MSELoss()), {"assumes": ["skip"]}),
        "list": (Holder("l.0 l.1 l.2 l.3 l.4", l=nn.ModuleList(mlp())), {}),
        "list_of_layers": (Holder("l.0 relu l.1 act l.2", l=nn.ModuleList([a, b, last]), act=nn.ELU()), {"activation": "relu,elu"}),
        "halves": (Holder("encoder relu decoder", decoder=last, encoder=nn.Sequential(a, nn.Tanh(), b)), {"activation": "tanh,relu"}),
        "blocks": (nn.Sequential(Holder("fc bn relu", fc=a, bn=nn.BatchNorm1d(6, eps=0.1)), Holder("fc relu", fc=b), last), {"activation": "relu"}),
        "list_with_head": (Holder("l.0 relu l.1 relu l.2", l=nn.ModuleList([a, b, last, nn.Sigmoid()])), {"activation": "relu", "head": "sigmoid"}),
        "held_slope": (Holder("fc1 act fc2 relu fc3", fc1=a, fc2=b, fc3=last, act=nn.LeakyReLU(0.2)), {"activation": "leaky_relu:0.2,relu"}),
        "own_activation": (mlp(Swish(), nn.Tanh()), {"activation": "silu,tanh"}),
        "no_activation": (nn.Sequential(a, b, nn.Softplus(2, 30), last), {"assumes": ["identity"]}),
        "reshapes": (nn.Sequential(nn.Unflatten(1, (2, 2)), Flatten(), mlp(nn.Hardsigmoid(), nn.Hardtanh(-0.5, 2))), {"assumes": ["flatten"]}),
        "scaled_activations": (mlp(nn.SELU(), nn.CELU(0.5)), {}),
    }
    for name, (model, fields) in cases.items():
        c.load(f"module_{name}.pt", ready(model), saved(model), **fields)
    scores = ready(mlp())
    c.load("module_head.pt", scores, saved(nn.Sequential(scores, nn.LogSoftmax())), head="log_softmax")
    hooked, replaced = mlp(), mlp()
    hooked[0].register_forward_hook(doubled)
    replaced[1].forward = torch.sigmoid
    refused: dict[str, tuple[nn.Module, str]] = {
        "hook": (hooked, "hook"), "forward": (replaced, "forward"), "threshold": (mlp(nn.Softplus(1, 5), nn.ReLU()), "threshold"),
        "residual": (nn.Sequential(a, ResidualBlock("net", net=mlp(widths=[6] * 4)), b), "skip"),
        "subclass": (nn.Sequential(OwnLinear(4, 6), nn.ReLU(), b), "0.weight"), "own_input": (nn.Sequential(Swish(), mlp()), "Swish"),
        "own_after": (mlp(nn.Sequential(nn.ReLU(), Swish()), nn.ReLU()), "Swish"), "mean": (Holder("net", net=mlp(), mean=torch.ones(4)), "mean"),
        "softmax_rows": (nn.Sequential(mlp(), nn.Softmax(0)), "axis 0"), "softmax_inside": (mlp(nn.Softmax(1), nn.ReLU()), "softmax"),
        "batch_statistics": (mlp(nn.BatchNorm1d(6, track_running_stats=False), nn.ReLU()), "running statistics"),
        "plain_layer_norm": (Holder("", a=a, b=b, norm=nn.LayerNorm(6, elementwise_affine=False)), "LayerNorm"),
    }
    for name, (model, mention) in refused.items():
        c.refuse(f"module_{name}.pt", saved(model), mention)
    for act, given, mention in [(nn.LeakyReLU(0.2), "leaky_relu", "leaky_relu:0.2"), (nn.ELU(0.5), "elu", "elu:0.5"), (nn.GELU("tanh"), "gelu", "gelu_tanh"),
                                (nn.PReLU(), "relu", "leaky_relu:0.25"), (nn.SELU(), "elu", "SELU")]:
        c.refuse(f"module_held_{type(act).__name__}.pt", saved(Holder("", fc1=a, fc2=b, act=act)), mention, activation=given)
    bare = nn.Sequential(a, b, nn.ReLU(), last)
    c.refuse("bottleneck.pt", saved(bare.state_dict()), "identity", activation="relu")
    c.load("bottleneck_given.pt", bare, saved(bare.state_dict()), activation="identity,relu")
    c.refuse("module_contradicted.pt", saved(mlp()), "contradicts", activation="relu")


def make(c: Corpus) -> None:
    for part in (containers, checkpoints, names, batch_norms, reparametrised, modules):
        part(c)
