package harden

import (
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// A ReLU commutes with a positive factor. So each neuron can be scaled until its own limit is that of the
// layer's one clip, and the weights that read it scaled back. A value's worth is the old value that 1 now stands for.

// whyUnscalable says why a layer cannot be clipped and rescaled, or is empty.
func whyUnscalable(net *models.Network, l layer) string {
	node := net.Node(l.Node)
	_, dense := node.Op.(*op.Dense)
	_, conv := node.Op.(*op.Conv)
	a := node.Activation
	switch ends := a.Range(); {
	case l.Weights == 0:
		return "it has no weights of its own"
	case !dense && !conv:
		return "its operator " + node.Op.Kind() + " does not commute with scaling"
	case !slices.Contains([]models.Kind{models.Identity, models.ReLU, models.ReLU6, models.Hardtanh}, a.Kind) || ends.Lo != 0 && ends.Lo != -ends.Hi:
		return "its activation " + a.Name() + " does not commute with scaling"
	}
	// Each unit gets a worth of its own, to see whether the later weights can take them all back.
	worths := [][]float64{ones(net.Inputs())}
	for i := 1; i <= len(net.Nodes); i++ {
		carried := carryWorths(net, i, models.Received(net.Node(i), worths, nil))
		if carried == nil {
			return net.NodeLabel(i) + " needs its values at the scale that they have"
		}
		for j := 0; i == l.Node && j < len(carried); j++ {
			carried[j] = float64(2 + j/l.plane)
		}
		worths = append(worths, carried)
	}
	return ""
}

func ones(n int) []float64 { return slices.Repeat([]float64{1}, n) }

// carryWorths gives the worths of node i's values, from those of what it receives, once any weights have
// taken those back. It gives nil if the node cannot work with them.
func carryWorths(net *models.Network, i int, in []float64) []float64 {
	node := net.Node(i)
	_, dense := node.Op.(*op.Dense)
	if dense || !slices.ContainsFunc(in, func(worth float64) bool { return worth != 1 }) {
		return ones(node.Width())
	}
	byChannel := func(channels int) (worths []float64) {
		for channel := range slices.Chunk(in, len(in)/channels) {
			if slices.Min(channel) != slices.Max(channel) {
				return nil
			}
			worths = append(worths, slices.Repeat(channel[:1], node.Width()/channels)...)
		}
		return append(worths, 1)[:len(worths)] // not nil, though a convolution may have fewer outputs than channels
	}
	var out []float64
	switch o := node.Op.(type) {
	case *op.Conv:
		if byChannel(o.Channels) != nil {
			return ones(node.Width())
		}
	case *op.MaxPool:
		out = byChannel(o.Channels)
	case *op.AvgPool:
		out = byChannel(o.Channels)
	case *op.Select:
		if !slices.Contains(o.From, op.Zero) {
			out = pick(in, o.From, 1)
		}
	}
	if i == len(net.Nodes) || !slices.Contains([]models.Kind{models.Identity, models.ReLU, models.LeakyReLU}, node.Activation.Kind) {
		return nil
	}
	return out
}

// rescale clips the chosen nodes. most has, for the input and each node, the magnitude to which each value is
// limited. The function stays wherever no value exceeds that. A unit whose limit is 0 loses all its weights.
func rescale(old *models.Network, chosen map[int]bool, most [][]float64, model fault.Model) *models.Network {
	net := op.Clone(old)
	worths := [][]float64{ones(net.Inputs())}
	for i := 1; i <= len(net.Nodes); i++ {
		node := net.Node(i)
		in := models.Received(node, worths, nil)
		out := carryWorths(old, i, in)
		var limits []float64
		if chosen[i] {
			limits = unitLimits(node, most[i], models.Received(node, most, nil))
		}
		if node.Op.Role() == models.Weighs && slices.ContainsFunc(in, func(worth float64) bool { return worth != 1 }) {
			weights := node.Op.Parameters()[0].Values
			eachWeight(node.Op, func(index, input int) { weights[index] *= in[input] })
			node.Gain = 0
		}
		if chosen[i] {
			top := clipNode(node, limits, model)
			for j := range out {
				out[j] = limits[j/(len(out)/len(limits))] / top
			}
		}
		worths = append(worths, out)
	}
	return net
}

// eachWeight visits the weights of a dense layer or a convolution, each with an input that it meets.
func eachWeight(o models.Op, visit func(index, input int)) {
	for index := range o.Parameters()[0].Values {
		for _, input := range op.Uses(o, 0, index) {
			visit(index, input)
			break
		}
	}
}

// unitLimits gives each neuron or channel the largest limit of its values. One that is far below the terms
// of its sum is raised, as it would force the whole layer's scale down towards underflow.
func unitLimits(node *models.Node, most, received []float64) []float64 {
	const leastShare = 1.0 / 64
	weights, bias, perUnit := node.Op.Parameters()[0].Values, node.Op.Parameters()[1].Values, op.WeightsPerUnit(node.Op)
	terms, limits := make([]float64, len(bias)), make([]float64, len(bias))
	eachWeight(node.Op, func(index, input int) {
		terms[index/perUnit] = max(terms[index/perUnit], math.Abs(weights[index])*received[input])
	})
	plane := len(most) / len(limits)
	for unit := range limits {
		if limit := slices.Max(most[unit*plane:][:plane]); limit > 0 {
			limits[unit] = min(max(limit*roundingHeadroom, leastShare*max(terms[unit], math.Abs(bias[unit]))), node.Range().Hi)
		}
	}
	return limits
}

// clipNode scales each unit so that its limit becomes the top of the node's new clip, and returns that top.
func clipNode(node *models.Node, limits []float64, model fault.Model) (top float64) {
	largest := 0.0
	scale := func(factor func(unit int) float64) {
		for _, p := range node.Op.Parameters() {
			for index := range p.Values {
				p.Values[index] *= factor(index / (len(p.Values) / len(limits)))
			}
			largest = max(largest, p.Max())
		}
	}
	scale(func(unit int) float64 {
		if limits[unit] == 0 {
			return 0
		}
		return 1 / limits[unit]
	})
	// Every format holds these tops exactly. Under 2, only the top bit of an exponent can enlarge a value past 2.
	top = 2 - 0x1p-7
	if model.OnStored() {
		// Under 1, no flip of a stored value gives NaN. Rounding must not take one up to 1.
		_, exponent := math.Frexp(largest * (1 + 0x1p-7))
		top = math.Ldexp(1, -exponent)
	}
	scale(func(int) float64 { return top })
	clip := models.Activation{Kind: models.Hardtanh, Max: top}
	if node.Range().Lo < 0 {
		clip.Min = -top
	}
	node.Activation, node.Gain, node.File.Constants = clip, 0, nil
	return top
}
