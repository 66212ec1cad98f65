package tflite

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Converters spell some layers as several operators that make no sense apart. Each is recognised
// from its last operator, by looking back.

// from is the node that computes a value, if that is one of the operators.
func (v *value) from(operators ...string) *node {
	if v == nil || v.source == nil || !slices.Contains(operators, v.source.op) || !v.source.readable {
		return nil
	}
	return v.source
}

// unreshaped goes back over a reshape, if there is one.
func (v *value) unreshaped() (*value, *node) {
	if reshape := v.from("RESHAPE", "SQUEEZE", "EXPAND_DIMS"); reshape != nil {
		return reshape.in(0), reshape
	}
	return v, nil
}

func refuseBlocks() {
	refusal.Raise("it moves values between rows of a batch, which is only supported around a dilated convolution")
}

// dilated reads SPACE_TO_BATCH_ND, a convolution and BATCH_TO_SPACE_ND. Over one axis, a reshape
// stands on each side of the convolution.
func (n *node) dilated() {
	blocks, crops := n.sizes(1), n.list(2)
	sums, after := n.in(0).unreshaped()
	conv := sums.from("CONV_2D", "DEPTHWISE_CONV_2D")
	if conv == nil {
		refuseBlocks()
	}
	spread, before := conv.in(0).unreshaped()
	first := spread.from("SPACE_TO_BATCH_ND")
	if first == nil {
		refuseBlocks()
	}
	x, pads, w, line := first.in(0), first.list(2), conv.window(), len(blocks) == 1
	if !slices.Equal(first.list(1), blocks) || len(x.shape()) != len(blocks)+2 || len(pads) != 2*len(blocks) || len(crops) != len(pads) ||
		line != (before != nil) || line != (after != nil) || len(blocks) != 2 && !line || slices.Min(blocks) < 1 || slices.Min(slices.Concat(pads, crops)) < 0 ||
		!slices.Equal(slices.Concat(w.Stride, w.Dilation), []int{1, 1, 1, 1}) || conv.options.small(padding) != valid {
		refuseBlocks()
	}
	requireSameCodes(x, spread, conv.in(0))
	requireSameCodes(sums, n.in(0), n.out())
	f, shape := x.flow(), slices.Clone(x.shape())
	if line {
		f, blocks, pads, crops = f.Reshape(chain.Unsqueezed(shape, []int{1})), []int{1, blocks[0]}, append([]int{0, 0}, pads...), append([]int{0, 0}, crops...)
	}
	f, w.Dilation = f.Permute(toPlanar), blocks
	for axis := range blocks {
		f = f.Pad(2+axis, pads[2*axis]-crops[2*axis], pads[2*axis+1]-crops[2*axis+1], chain.Constant, 0)
	}
	f = conv.convolve(f, w)
	if !line {
		n.out().holdMaps(f)
		return
	}
	rows, block, filters := tensor.Count([]int{shape[0], blocks[1]}), (shape[1]+pads[2]+pads[3])/blocks[1], f.Shape()[1]
	places := block - conv.in(1).shape()[2] + 1
	if !slices.Equal(before.reshaped([]int{rows, block, shape[2]}), []int{rows, 1, block, shape[2]}) ||
		!slices.Equal(after.reshaped([]int{rows, 1, places, filters}), []int{rows, places, filters}) {
		refuseBlocks()
	}
	n.out().held = f.Permute(fromPlanar).Reshape([]int{shape[0], -1, filters})
}

func requireSameCodes(first *value, others ...*value) {
	for _, v := range others {
		if v.kind != first.kind || v.coded() != first.coded() || v.coded() && v.coding() != first.coding() {
			refusal.Raise("tensor %.80q copies values and changes their type or scale, which is not supported", v.name)
		}
	}
}

// paddedWithLeast finds the padding that PyTorch's converter puts before a max pool, which no maximum picks.
func (n *node) paddedWithLeast(w *chain.Window) (x *value) {
	pad := n.in(0).from("PADV2")
	if pad == nil || n.op != "MAX_POOL_2D" || n.options.small(padding) != valid {
		return n.in(0)
	}
	x, pads, least := pad.in(0), pad.list(1), -math.MaxFloat32
	if x.coded() {
		first, _ := x.coding().Limits()
		least = float64(first)
	}
	if fill, _ := pad.in(2).number(); !(fill <= least) || len(pads) != 8 || pads[0]|pads[1]|pads[6]|pads[7] != 0 {
		return n.in(0)
	}
	requireSameCodes(x, n.in(0))
	w.Before, w.After = []int{pads[2], pads[4]}, []int{pads[3], pads[5]}
	return x
}

// factors gives the operands of a plain MUL, in both orders.
func (v *value) factors() [][2]*value {
	m := v.from("MUL")
	if m == nil || m.limits() != models.Everything() {
		return nil
	}
	return [][2]*value{{m.in(0), m.in(1)}, {m.in(1), m.in(0)}}
}

// negatedProduct finds m, if v is −m·by plus any constant.
func (v *value) negatedProduct(by *value) (m, constant *value) {
	negated := false
	if sum := v.from("ADD", "SUB"); sum != nil && sum.limits() == models.Everything() {
		v, constant = sum.computedFirst()
		negated = sum.op == "SUB"
		if !constant.isConstant() || negated && constant != sum.in(0) {
			return nil, nil
		}
	} else if minus := v.from("NEG"); minus != nil {
		v, negated = minus.in(0), true
	}
	for _, pair := range v.factors() {
		switch minus := pair[0].from("NEG"); {
		case pair[1] != by:
		case negated:
			return pair[0], constant
		case minus != nil:
			return minus.in(0), constant
		}
	}
	return nil, nil
}

// layerNorm reads Keras's x·s + (β − mean·s), where s = γ/deviation. It returns nil for anything else.
func (n *node) layerNorm() chain.Value {
	if n.op != "ADD" {
		return nil
	}
	for side := range 2 {
		for _, pair := range n.in(side).factors() {
			x, inverse := pair[0], pair[1]
			mean, shift := n.in(1 - side).negatedProduct(inverse)
			var scale *value
			if inverse.factors() != nil {
				inverse, scale = inverse.source.computedFirst()
			}
			if mean.from("MEAN") == nil || inverse.from("RSQRT") == nil {
				continue
			}
			y := chain.Binary(chain.Multiply, chain.Binary(chain.Subtract, x.flow(), mean.flow()), inverse.flow())
			if scale != nil {
				y = chain.Binary(chain.Multiply, y, scale.constant())
			}
			if shift != nil {
				y = chain.Binary(chain.Add, y, shift.constant())
			}
			return y
		}
	}
	return nil
}
