"""A convolutional network in PyTorch, tuned by hand to run on from one faulty channel.

While a fault stays in its channel (through additions, depthwise convolutions and pooling), only that
channel is computed. Rows that it no longer changes are then dropped. The next convolution adds the
one channel's effect to its cached sums, and only the layers after that run in full, on oneDNN's
fused float kernels or PyTorch's int8 ones, with packed weights."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from convnet import Layer, Model

VANISHING = 1e-12  # a change that no float32 sum here would show


class Stage:
    """A layer with its fault-free values. Maps are stored upside down and mirrored. That moves
    TensorFlow's extra padding from after a map to before it, where PyTorch's kernels need no copy for it."""

    def __init__(self, layer: Layer, sources: list["Stage"], rows: Tensor) -> None:
        self.layer, self.sources = layer, sources
        self.pads, self.crops = [max(n, 0) for n in layer.pads[2:]], [max(-n, 0) for n in layer.pads[2:]]
        inputs = [source.values for source in sources]
        if layer.weights is not None:
            self.weights, self.bias = torch.from_numpy(layer.weights).flip(2, 3), torch.from_numpy(layer.bias)
            self.groups = layer.shape[0] if layer.kind == "depthwise" else 1
            sums = F.conv2d(self.cropped(inputs[0]), self.weights, self.bias, layer.stride, self.pads, 1, self.groups)
            self.convolve = self.integer_kernel() if layer.scale else self.float_kernel()
            self.fans = self.weights.flatten(2).permute(1, 2, 0).contiguous()  # by input channel, tap and output channel
            self.taps = self.windows(sources[0].maps).flatten(0, 1)
        elif layer.kind == "pool":
            sums = inputs[0].mean((2, 3), keepdim=True)
        else:
            sums = inputs[0] + inputs[1] if inputs else rows.flip(2, 3)
        self.values = self.settle(sums.clone())
        # Each is kept by channel and row, for faults that are in one channel, and by row and place, for the rest.
        self.map_sums, self.maps = sums.transpose(0, 1).contiguous(), self.values.transpose(0, 1).contiguous()
        self.row_sums, self.rows = sums.permute(0, 2, 3, 1).contiguous(), self.values.permute(0, 2, 3, 1).contiguous()

    def cropped(self, maps: Tensor) -> Tensor:
        return maps[:, :, self.crops[0] :, self.crops[1] :] if any(self.crops) else maps

    def windows(self, maps: Tensor) -> Tensor:
        """What each tap of the kernel sees: from [A, B, height, width] to [A, taps, B, height, width]."""
        (height, width), stride = self.weights.shape[2:], self.layer.stride
        padded = F.pad(self.cropped(maps), (self.pads[1], self.pads[1], self.pads[0], self.pads[0]))
        return padded.unfold(2, height, stride).unfold(3, width, stride).permute(0, 4, 5, 1, 2, 3).flatten(1, 2).contiguous()

    def settle(self, sums: Tensor) -> Tensor:
        """The values that sums give, in real units. It overwrites the sums."""
        if scale := self.layer.scale:
            return sums.mul_(1 / scale).round_().clamp_(-self.layer.zero, 255 - self.layer.zero).mul_(scale)
        return sums.relu_() if self.layer.relu else sums

    def for_kernels(self, sums: Tensor) -> Tensor:
        """From sums with the channels last to what the next layer's kernel takes."""
        sums = sums.permute(0, 3, 1, 2)
        return torch.quantize_per_tensor(sums, self.layer.scale, self.layer.zero, torch.quint8) if self.layer.scale else self.settle(sums)

    def float_kernel(self) -> Callable[[Tensor], Tensor]:
        window = (self.pads, [self.layer.stride] * 2, [1, 1], self.groups)
        packed = torch.ops.mkldnn._reorder_convolution_weight(self.weights.contiguous(memory_format=torch.channels_last), *window, [20, *self.sources[0].layer.shape])
        activation = "relu" if self.layer.relu else "none"
        return lambda x: torch.ops.mkldnn._convolution_pointwise(x, packed, self.bias, *window, activation, [], "")

    def integer_kernel(self) -> Callable[[Tensor], Tensor]:
        scales = torch.from_numpy(self.layer.weight_scales).double()
        codes = torch.quantize_per_channel(self.weights, scales, torch.zeros(len(scales), dtype=torch.long), 0, torch.qint8)
        packed = torch.ops.quantized.conv2d_prepack(codes, self.bias, [self.layer.stride] * 2, self.pads, [1, 1], self.groups)
        return lambda x: torch.ops.quantized.conv2d.new(x, packed, self.layer.scale, self.layer.zero)

    def in_one_channel(self, changes: list[Tensor], channels: Tensor) -> Tensor:
        """The change of this layer's channel, by fault and row, from those of its sources."""
        moved = sum(changes[1:], changes[0])
        if self.layer.kind == "pool":
            moved = moved.mean((2, 3), keepdim=True)
        elif self.layer.kind == "depthwise":
            maps = self.cropped(moved).transpose(0, 1)
            moved = F.conv2d(maps, self.weights[channels], None, self.layer.stride, self.pads, 1, len(channels)).transpose(0, 1)
        return self.change_from(self.map_sums.index_select(0, channels).add_(moved), channels)

    def change_from(self, sums: Tensor, channels: Tensor) -> Tensor:
        return self.settle(sums).sub_(self.maps.index_select(0, channels))

    def spread(self, change: Tensor, pairs: "Pairs") -> Tensor:
        """A convolution's values, from the change of one input channel."""
        sums, fans = self.row_sums.index_select(0, pairs.rows), self.fans.index_select(0, pairs.channels)
        seen = self.windows(change[:, None]).flatten(2).transpose(1, 2)
        if fans.shape[1] == 1:
            sums.flatten(1, 2).addcmul_(seen, fans)
        else:
            sums.flatten(1, 2).baddbmm_(seen, fans)
        return self.for_kernels(sums)

    def whole(self, change: Tensor | None, pairs: "Pairs") -> Tensor:
        """All of this layer's values, where at most one channel has changed."""
        values = self.rows.index_select(0, pairs.rows)
        if change is not None:
            values[torch.arange(len(values)), :, :, pairs.channels] += change
        return self.for_kernels(values) if self.layer.scale else values.permute(0, 3, 1, 2)

    def in_full(self, inputs: list[Tensor]) -> Tensor:
        layer = self.layer
        if layer.kind == "pool":
            return F.adaptive_avg_pool2d(inputs[0], 1)
        if layer.kind != "add":
            return self.convolve(self.cropped(inputs[0]))
        return torch.ops.quantized.add(*inputs, layer.scale, layer.zero) if layer.scale else self.settle(inputs[1].add_(inputs[0]))


@dataclass
class Pairs:
    """Each is a fault and a row that it still changes."""

    channels: Tensor
    rows: Tensor


class Network:
    def __init__(self, model: Model) -> None:
        self.stages: list[Stage] = []
        for layer in model.layers:
            self.stages.append(Stage(layer, [self.stages[source] for source in layer.sources], torch.from_numpy(model.rows)))
        self.logits = self.stages[-1].values.flatten(1)
        self.top = self.logits.argmax(1)
        model.check(self.logits.numpy())

    def score(self, faulty: Stage, channels: Tensor, change: Tensor, batch: int) -> tuple[float, float, int]:
        """Takes a channel's change by fault and row. Gives the squared deviation, the largest one and the changed classes."""
        narrow, wide = {faulty: change}, []
        for stage in self.stages[self.stages.index(faulty) + 1 :]:
            changes = [narrow[source] for source in stage.sources if source in narrow]
            if any(source in wide for source in stage.sources) or changes and stage.layer.kind == "conv":
                wide.append(stage)
            elif changes:
                narrow[stage] = stage.in_one_channel(changes, channels)
        read = {source for stage in wide for source in stage.sources if source in narrow} or {faulty}
        size = sum(narrow[stage].abs().sum((2, 3)) for stage in read)
        squares, largest, changed = 0.0, 0.0, 0
        for live in (~(size < VANISHING)).flatten().nonzero()[:, 0].split(batch):
            if len(live):
                pairs = Pairs(channels[live // len(self.top)], live % len(self.top))
                logits = self.onward({stage: narrow[stage].flatten(0, 1).index_select(0, live) for stage in read}, wide, pairs)
                changed += int((logits.argmax(1) != self.top[pairs.rows]).sum())
                moves = logits.sub_(self.logits[pairs.rows]).flatten()
                squares, largest = squares + float(moves @ moves), max(largest, float(moves.abs_().max()))
        return squares, largest, changed

    def onward(self, narrow: dict[Stage, Tensor], wide: list[Stage], pairs: Pairs) -> Tensor:
        values: dict[Stage, Tensor] = {}
        for stage in wide:
            if stage.layer.kind == "conv" and stage.sources[0] in narrow:
                values[stage] = stage.spread(narrow[stage.sources[0]], pairs)
            else:
                values[stage] = stage.in_full([values[s] if s in values else s.whole(narrow.get(s), pairs) for s in stage.sources])
        last = self.stages[-1]
        logits = values[last] if wide else last.whole(narrow[last], pairs)
        return (logits.dequantize() if last.layer.scale else logits).flatten(1)
