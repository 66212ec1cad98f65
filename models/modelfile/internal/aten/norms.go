package aten

import (
	"slices"
	"strings"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
)

func normalisation(name string) (operator, bool) {
	const norm = "input weight bias running_mean running_var "
	switch name {
	case "batch_norm":
		return operator{norm + "training momentum eps cudnn_enabled", call.batchNorm}, true
	case "native_batch_norm", "_native_batch_norm_legit", "_native_batch_norm_legit_functional":
		return operator{norm + "training momentum eps", func(c call) any { return []any{c.batchNorm()} }}, true
	case "_native_batch_norm_legit_no_training":
		return operator{norm + "momentum eps", func(c call) any { return []any{c.batchNorm()} }}, true
	case "layer_norm":
		return operator{"input normalized_shape weight bias eps cudnn_enable", call.layerNorm}, true
	case "native_layer_norm":
		return operator{"input normalized_shape weight bias eps", func(c call) any { return []any{c.layerNorm()} }}, true
	case "group_norm":
		return operator{"input num_groups weight bias eps cudnn_enabled", func(c call) any { return c.groupNorm(c.integer("num_groups", 1)) }}, true
	case "native_group_norm":
		return operator{"input weight bias N C HxW group eps", func(c call) any { return []any{c.groupNorm(c.integer("group", 1))} }}, true
	}
	return operator{}, false
}

func (c call) batchNorm() any {
	n := chain.Norm{Mean: c.constant("running_mean"), Variance: c.constant("running_var"),
		Weight: c.constant("weight"), Bias: c.constant("bias"), Eps: c.number("eps", 1e-5)}
	n.RequireStatistics()
	if c.flag("training") {
		chain.RefuseBatchStatistics()
	}
	n.Name = strings.TrimSuffix(n.Mean.Name, ".running_mean")
	return chain.AsFlow(c.value("input")).BatchNorm(n)
}

// affine is a normalisation with the call's own weight, bias and eps.
func (c call) affine() chain.Norm {
	n := chain.Norm{Weight: c.constant("weight"), Bias: c.constant("bias"), Eps: c.number("eps", 1e-5)}
	if n.Weight != nil {
		n.Name = chain.LayerName(n.Weight)
	}
	return n
}

func (c call) layerNorm() any {
	return chain.AsFlow(c.value("input")).LayerNorm(c.affine(), c.integers("normalized_shape"))
}

// groupNorm is a LayerNorm of each group of channels, and then a scale and a shift for each channel.
func (c call) groupNorm(groups int) any {
	n, shape := c.affine(), c.shapeOf("input")
	if slices.Contains(shape, chain.AnyWidth) {
		refusal.Raise("%w", chain.ErrNoInputShape)
	}
	if len(shape) < 2 || groups < 1 || shape[1]%groups != 0 {
		refusal.Raise("its %d groups do not divide the channels", groups)
	}
	x := chain.AsFlow(c.value("input")).Reshape([]int{shape[0], groups, -1})
	x = x.LayerNorm(chain.Norm{Name: n.Name, Eps: n.Eps}, x.Shape()[2:]).Reshape(shape)
	var result chain.Value = x
	if n.Weight != nil {
		result = chain.Binary(chain.Multiply, result, x.PerChannel(n.Weight))
	}
	if n.Bias != nil {
		result = chain.Binary(chain.Add, result, x.PerChannel(n.Bias))
	}
	return result
}
