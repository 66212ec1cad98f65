package trainer

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/configs"
	"ftnet/constraint/objective"
	"ftnet/constraint/start"
	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/op"
)

// PyTorch's constants for Adam. SGD has the same momentum.
const momentum, smoothing, adamEpsilon = 0.9, 0.999, 1e-8

// parameter is a tensor that is learnt.
type parameter struct {
	value, mean, square torch.Tensor
	pace                float64 // its learning rate, as a multiple of the config's
	decay               float64 // likewise for weight decay
}

type optimizer struct {
	plan       plan
	parameters []parameter
	values     []torch.Tensor
}

// newOptimizer learns net, which was loaded from first. given says that first was trained before.
func newOptimizer(p plan, net *objective.Network, first *models.Network, given bool) *optimizer {
	o := &optimizer{plan: p}
	for l, i := range objective.Learnt(first) {
		layer, node := net.Layers[l], first.Node(i)
		if radial, ok := node.Op.(*op.Radial); ok {
			o.learn(p.LearnCenters, layer.Weight, 5*math.Sqrt(slices.Min(radial.Sigma.Values)), 0)
			o.learn(p.LearnSigma, layer.Bias, 5, 0)
			continue
		}
		pace, weights := freshPace(first, i, hurry(p, first, net.Outputs.Scale == nil)), node.Op.(*op.Dense).Weights.Values
		if size := floats.Norm(weights, 2) / math.Sqrt(float64(len(weights))); given && size > 0 {
			pace = min(10*size, 2) // trained weights can be of any scale
		}
		o.learn(true, layer.Weight, pace, 1/(node.FoldedGain()*node.FoldedGain()))
		o.learn(p.LearnBias || !net.Layers[0].Radial(), layer.Bias, max(pace, 1), 0)
	}
	return o
}

// freshPace lets one learning rate suit all widths, activations and values of K: the more inputs a
// neuron has, the less each of its weights moves.
func freshPace(net *models.Network, l int, hurry float64) float64 {
	layer, in := net.Node(l), float64(net.Width(l-1))
	switch l {
	case len(net.Nodes):
		return min(2, 64*hurry/in)
	case 1:
		return start.Spread(layer) * min(5, 16*hurry/math.Sqrt(in))
	default:
		return start.Spread(layer) * min(3, 128*hurry/in)
	}
}

// hurry speeds up a certified classifier whose activations saturate. Its margins come from neurons
// that vote with 0 or 1, for which the weights have to grow far.
func hurry(p plan, net *models.Network, classifier bool) float64 {
	unbounded := func(layer models.Node) bool { return !layer.Activation.Range().Bounded() }
	if !classifier || p.Mix.Certified == 0 || p.Optimizer == configs.SGD || slices.ContainsFunc(net.Nodes[:net.Depth()], unbounded) {
		return 1
	}
	return 8
}

func (o *optimizer) learn(wanted bool, value torch.Tensor, pace, decay float64) {
	if !wanted || !value.Exists() {
		return
	}
	p := parameter{value: value, mean: value.Scope().Zeros(value.Shape()...), pace: pace, decay: decay}
	if o.plan.Optimizer != configs.SGD {
		p.square = value.Scope().Zeros(value.Shape()...)
	}
	o.parameters, o.values = append(o.parameters, p), append(o.values, value)
}

// descend takes a step, counted from 0, down the sum of the shards' gradients.
func (o *optimizer) descend(shards [][]torch.Tensor, step int) {
	rate := o.plan.rateAt(step)
	meanShare := 1 - math.Pow(momentum, float64(step+1))
	rootShare := math.Sqrt(1 - math.Pow(smoothing, float64(step+1)))
	gradients := make([]torch.Tensor, len(shards))
	for i, p := range o.parameters {
		for shard := range shards {
			gradients[shard] = shards[shard][i]
		}
		rule := torch.Rule{Rate: rate * p.pace, Momentum: momentum, Decay: o.plan.Decay * p.decay, Shrink: 1}
		if p.square.Exists() {
			rule.Rate *= rootShare / meanShare
			rule.Smoothing, rule.Epsilon = smoothing, adamEpsilon*rootShare
		}
		if o.plan.Optimizer == configs.AdamW && rule.Decay > 0 {
			rule.Decay, rule.Shrink = 0, 1-rate*o.plan.Decay
		}
		p.value.Step(gradients, p.mean, p.square, rule)
	}
}

// state lists every tensor that the next step depends on.
func (o *optimizer) state() []torch.Tensor {
	var tensors []torch.Tensor
	for _, p := range o.parameters {
		tensors = append(tensors, p.value, p.mean)
		if p.square.Exists() {
			tensors = append(tensors, p.square)
		}
	}
	return tensors
}

func copyOut(tensors []torch.Tensor) [][]float32 {
	copies := make([][]float32, len(tensors))
	for i, t := range tensors {
		copies[i] = t.Float32s()
	}
	return copies
}

func copyIn(tensors []torch.Tensor, copies [][]float32) {
	for i, t := range tensors {
		t.Scope().Temporarily(func() {
			t.Set(t.Scope().Filled(func(values []float32) { copy(values, copies[i]) }, t.Shape()...))
		})
	}
}
