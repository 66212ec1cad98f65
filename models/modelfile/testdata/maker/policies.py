"""Controllers as their users save them: Stable-Baselines3 archives, checkpoints with several parts, and .nnet."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3 as sb3
import torch
from corpus import WIDTHS, Corpus, mlp, ready
from graphs import rewrite
from gymnasium import spaces
from torch import Tensor, nn

ROWS = torch.arange(-8.0, 8).reshape(4, 4).sin() * 2


class Task(gymnasium.Env):
    def __init__(self, actions: spaces.Space, observations: spaces.Space | None = None) -> None:
        self.action_space, self.observation_space = actions, observations or spaces.Box(-np.inf, np.inf, (4,))


class Own(nn.Tanh):
    pass


def save_agent(agent: Any, path: Path, change: Callable[[dict[str, Tensor]], dict[str, Tensor]] = dict) -> None:
    def trimmed(name: str, content: bytes) -> bytes | None:
        if name == "data":  # the schedules hold local paths
            kept = ("policy_class", "policy_kwargs", "observation_space", "use_sde")
            return json.dumps({key: value for key, value in json.loads(content).items() if key in kept} | {"best": -np.inf}, indent=4).encode()
        if name == "policy.pth":
            torch.save(change(torch.load(io.BytesIO(content))), buffer := io.BytesIO())
            return buffer.getvalue()
        return content if name == "_stable_baselines3_version" else None

    agent.save(path)
    rewrite(path, trimmed)


def shared_layout(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Names the tensors as versions before 1.8 did, whose first layers served both networks."""
    return {key.replace("policy_net.0", "shared_net.0").replace("policy_net.2", "policy_net.0"): value for key, value in state.items()}


def agents(c: Corpus) -> None:
    choices, forces = Task(spaces.Discrete(3)), Task(spaces.Box(-1, 1, (3,)))

    def agent(algorithm: Any, task: Task, sde: bool = False, **settings: Any) -> Any:
        made = algorithm("MlpPolicy", task, policy_kwargs={"net_arch": [6, 5]} | settings, **({"use_sde": True} if sde else {}))
        ready(made.policy)
        return made

    def add(name: str, made: Any, outputs: Tensor, change: Any = dict, **fields: Any) -> None:
        save_agent(made, c.folder / name, change)
        c.add(name, ROWS.tolist(), [], returned=outputs.tolist(), tolerance=1e-5, **fields)

    def scores(made: Any) -> Tensor:
        return made.policy.action_net(made.policy.mlp_extractor.forward_actor(ROWS))

    def action(made: Any) -> Tensor:
        return torch.tensor(made.predict(ROWS.numpy(), deterministic=True)[0])

    ppo, a2c, own = agent(sb3.PPO, choices), agent(sb3.A2C, forces, activation_fn=nn.LeakyReLU), agent(sb3.PPO, choices, activation_fn=Own)
    add("ppo.zip", ppo, scores(ppo), assumes=["default of its policy class, tanh"])
    add("shared.zip", ppo, scores(ppo), shared_layout)
    add("value.zip", ppo, ppo.policy.predict_values(ROWS), select="mlp_extractor.value_net,value_net", widths=[4, 6, 5, 1])
    add("a2c.zip", a2c, scores(a2c))
    add("own.zip", own, scores(own), activation="tanh")
    dqn = agent(sb3.DQN, choices)
    add("dqn.zip", dqn, dqn.q_net(ROWS))
    for name, made in {
        "sac": agent(sb3.SAC, forces), "td3": agent(sb3.TD3, forces), "ddpg": agent(sb3.DDPG, forces, activation_fn=nn.Mish),
        "squashed": agent(sb3.PPO, forces, sde=True, squash_output=True), "sac_sde": agent(sb3.SAC, forces, sde=True),
    }.items():
        add(f"{name}.zip", made, action(made), head="tanh", widths=None if name == "sac_sde" else WIDTHS)
    c.refuse("relu.zip", lambda p: save_agent(ppo, p), "contradicts", activation="relu")
    c.refuse("backwards.zip", lambda p: save_agent(ppo, p), "in the order", select="action_net,mlp_extractor.policy_net")
    pictures = sb3.PPO("CnnPolicy", Task(spaces.Discrete(3), spaces.Box(0, 255, (1, 36, 36), np.uint8)))
    c.refuse("cnn.zip", lambda p: save_agent(pictures, p, lambda state: {k: v.flatten()[:1].clone() for k, v in state.items()}), "features extractor")


def parts(c: Corpus) -> None:
    model = ready(mlp())
    trunk, head, critic = model[:4], model[4], nn.Linear(5, 1)
    both = nn.ModuleDict({"value_head": critic, "action_head": head, "trunk": trunk})
    nested = nn.ModuleDict({"actor": nn.ModuleDict({"encoder": model[:3], "head": nn.Sequential(head)})})
    profiled = model.state_dict() | {"total_ops": torch.zeros(1), "0.total_params": torch.zeros(1)}
    for name, content, select in [
        ("heads.pt", both.state_dict(), "trunk,action_head"),
        ("inside.pt", {"model": both.state_dict(), "epoch": 3}, "trunk, action_head"),
        ("full_names.pt", {"model": both.state_dict(), "ema": both.state_dict()}, "ema.trunk,ema.action_head"),
        ("entries.pt", {"b": trunk.state_dict(), "a": head.state_dict(), "c": critic.state_dict()}, "b,a"),
        ("nested.pt", nested.state_dict(), ""),
        ("profiled.pt", profiled, ""),
    ]:
        c.load(name, model, lambda p: torch.save(content, p), select=select, activation="relu,tanh")
    deep = ready(mlp(nn.ReLU(), nn.ReLU(), nn.ReLU(), widths=[4, 6, 5, 7, 3]))
    halves = nn.ModuleDict({"actor_head": deep[4:], "actor_body": deep[:4]})
    c.load("halves.pt", deep, lambda p: torch.save(halves.state_dict(), p), activation="relu", widths=[4, 6, 5, 7, 3])
    c.load("modules.pt", model, lambda p: torch.save(both, p), select="trunk,action_head")
    for name, select, mention in [("missing", "trunk,actor", "names nothing"), ("twice", "trunk,trunk.2", "twice")]:
        c.refuse(f"{name}.pt", lambda p: torch.save(both.state_dict(), p), mention, select=select, activation="relu")
    c.refuse("scaler.pt", lambda p: torch.save(model.state_dict() | {"normalizer.mean": torch.zeros(4)}, p), "no layer uses", activation="relu")


def nnet(c: Corpus) -> None:
    model = ready(mlp(nn.ReLU(), nn.ReLU())).double()
    body = [", ".join(map(repr, row)) for tensor in model.parameters() for row in tensor.reshape(len(tensor), -1).tolist()]
    counts, x = ["3,4,3,6,", "4,6,5,3,"], ROWS.double()

    def save(header: list[str]) -> Callable[[Path], object]:
        return lambda path: path.write_text("\n".join(header + body))

    for name, header, outputs in [
        ("zeros", ["// ours", "3, 4, 3, 6 ", "4, 6, 5,3, 1 ", *"00000"], model(x)),
        ("layers_only", ["3", "4, 6, 5, 3", *"00000"], model(x)),
        ("no_header", counts, model(x)),
        ("blank", [*counts, "0,", ",", ",", "", ""], model(x)),
        ("titled", ["Neural Network File Format", *counts, "not used", "0,0,0,0", "0,0,0,0", "0,0,0,0 // means", "1 1 1 1"], model(x)),
        ("clipped", [*counts, "0", "-1,-1,0,-inf,9", "1,1,0.5,inf,9", "1,1,1,1,7,7,7", "2,2,2,2,3,3,3"],
         model((x.clamp(torch.tensor([-1, -1, 0, -np.inf]), torch.tensor([1, 1, 0.5, np.inf])) - 1) / 2) * 3 + 7),
    ]:
        save(header)(c.folder / f"{name}.nnet")
        c.add(f"{name}.nnet", x.tolist(), outputs.tolist())
    for name, means, ranges, mention in [
        ("two_means", "0,0,0,0,1,2", "1", "disagree"), ("no_mean", "1,1,1,1", "1", "need 5"), ("zero_range", "0", "1,0,1,1,1", "is 0"),
    ]:
        c.refuse(f"{name}.nnet", save([*counts, *"000", means, ranges]), mention)


def make(c: Corpus) -> None:
    for part in (agents, parts, nnet):
        part(c)
