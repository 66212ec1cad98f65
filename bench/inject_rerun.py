"""A fault campaign as most people write one: for each trial, break a copy of the weights or mask the
activations, and run the whole network again in float32 NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timing import answer, fastest, job

Floats = NDArray[np.float32]
BITS = {"float32": 32, "float16": 16, "bfloat16": 16, "int8": 8}
ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "relu": lambda z: np.maximum(z, 0, out=z),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "gaussian": lambda z: np.exp(-z),
}


class Campaign:
    def __init__(self, spec: dict[str, Any]) -> None:
        self.spec, self.rng = spec, np.random.default_rng(0)
        shapes = list(zip(spec["widths"][1:], spec["widths"]))
        sizes = [spec["rows"] * spec["widths"][0]] + [n for o, i in shapes for n in (o * i, o)]
        parts = np.split(np.fromfile(spec["numbers"], dtype="<f4"), np.cumsum(sizes)[:-1])
        self.rows = parts[0].reshape(spec["rows"], -1)
        # A radial layer's weights are its centres, and its "bias" is sigma.
        self.layers = [(w.reshape(shape), b) for w, b, shape in zip(parts[1::2], parts[2::2], shapes)]

    def sites(self, n: int) -> NDArray[np.intp]:
        """Which of n sites fail. Few are drawn by number, and many by a mask."""
        if self.spec["rate"] > 0.05:
            return np.flatnonzero(self.rng.random(n, dtype=np.float32) < self.spec["rate"])
        return self.rng.choice(n, self.rng.binomial(n, self.spec["rate"]), replace=False, shuffle=False)

    def masks(self, n: int) -> NDArray[np.uint32]:
        """The bits to flip in each of n values."""
        bits, masks = BITS[self.spec["format"]], np.zeros(n, np.uint32)
        sites = self.sites(n * bits)
        np.add.at(masks, sites // bits, np.uint32(1) << (sites % bits).astype(np.uint32))
        return masks

    def flip(self, values: Floats) -> None:
        """Flips bits along the last axis."""
        masks = self.masks(values.shape[-1])
        hit = np.flatnonzero(masks)
        old, masks = np.ascontiguousarray(values[..., hit]), masks[hit]
        match self.spec["format"]:
            case "float32":
                values[..., hit] = (old.view(np.uint32) ^ masks).view(np.float32)
            case "float16":
                values[..., hit] = (old.astype(np.float16).view(np.uint16) ^ masks.astype(np.uint16)).view(np.float16)
            case "bfloat16":
                values[..., hit] = (((old.view(np.uint32) + 0x8000) >> 16 ^ masks) << 16).view(np.float32)
            case _:
                step = np.abs(values).max() / 127
                values[..., hit] = (np.rint(old / step).astype(np.int8) ^ masks.astype(np.int8)) * step

    def faulty_weights(self, weights: Floats) -> Floats:
        flat = weights.flatten()
        if self.spec["model"] == "weight-bit-flip":
            self.flip(flat)
        elif self.spec["model"] != "weight-noise":
            flat[self.sites(flat.size)] = 0
        else:
            hit = slice(None) if self.spec["rate"] == 1 else self.sites(flat.size)
            flat[hit] += self.spec["noise"] * self.rng.standard_normal(len(flat[hit]), dtype=np.float32)
        return flat.reshape(weights.shape)

    def outputs(self, faulty: bool) -> Floats:
        values, model = self.rows, self.spec["model"] if faulty else ""
        for layer, (w, b) in enumerate(self.layers, 1):
            if model.startswith(("weight", "synapse")):
                w = self.faulty_weights(w)
            if layer == 1 and self.spec["activation"] == "gaussian":
                values = ((values * values).sum(1)[:, None] - 2 * values @ w.T + (w * w).sum(1)) / b
            else:
                values = values @ w.T + b
            if layer < len(self.layers):
                values = ACTIVATIONS[self.spec["activation"]](values)
                if model == "bit-flip":
                    self.flip(values)
                elif model in ("crash", "stuck-at"):
                    values[:, self.sites(len(b))] = 0
        return values

    def run(self) -> tuple[float, int]:
        """The mean squared deviation, and the number of changed classes."""
        healthy, squares, changed = self.outputs(False), 0.0, 0
        top = healthy.argmax(1)
        with np.errstate(all="ignore"):
            for _ in range(self.spec["trials"]):
                outputs = self.outputs(True)
                squares += float(np.square(outputs - healthy).mean())
                changed += int((outputs.argmax(1) != top).sum())
        return squares / self.spec["trials"], changed


if __name__ == "__main__":
    campaign = Campaign(job())
    results: list[float] = []
    took = fastest(lambda: results.append(campaign.run()[0]))
    answer(seconds=took, method="a rerun for each trial", squared=results[0] if np.isfinite(results[0]) else None)
