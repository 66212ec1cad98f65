// Package objective holds the fault-aware losses, on raw libtorch handles. The trainer's loop
// calls it directly, and package constraint offers it to other loops on gotch's own tensors.
//
// The worst cases here are sound in exact arithmetic but are computed in float32, with nothing
// set aside for rounding. They guide training and certify nothing: that is ftlint's job.
package objective

import (
	"math"

	"ftnet/internal/lists"
	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/op"
)

// Layer is a dense or radial [models.Node] as tensors.
type Layer struct {
	Weight     torch.Tensor // [out, in], with the gain folded in; a radial layer's centres
	Bias       torch.Tensor // [out], or none; a radial layer's log σ
	Activation models.Activation
	Gain       float64 // as in [models.Node]
	Fixed      bool    // it only passes on what a graph ends in, and is not learnt
}

// Radial reports whether the layer is made of Gaussians.
func (l Layer) Radial() bool { return l.Activation.Kind == models.Gaussian }

// Network is a [op.Trainable] network as tensors, which may work on rescaled data.
type Network struct {
	Layers          []Layer
	Inputs, Outputs Scaling
	// Head follows a regression's last layer. Outputs then scales what it returns, and not the logits.
	// A classifier is trained on its logits.
	Head models.Head
	// OutputsApart says that the file will undo Outputs in a step of its own, and not in the last layer.
	OutputsApart bool
	// Int8 rounds the fault-free values to codes. [Network.RoundWeights] does so for the weights.
	Int8 bool

	graph *graph // nil for a chain
}

// Load puts a [op.Trainable] network that is already in the scalings' units on the scope's device, to be learnt.
func Load(s *torch.Scope, net *models.Network, inputs, outputs Scaling) *Network {
	n := &Network{Inputs: inputs, Outputs: outputs, Head: net.Head}
	if !NodesAreLayers(net) {
		n.loadGraph(s, net)
		return n
	}
	for _, node := range net.Nodes {
		in, out := node.Op.Size()
		parameters := node.Op.Parameters()
		weights, bias := parameters[0].Values, parameters[1].Values
		if IsRadial(&node) {
			bias = lists.Map(bias, math.Log)
		}
		n.Layers = append(n.Layers, Layer{
			Weight: s.Floats(weights, out, in).Learnable(), Bias: s.Floats(bias, out).Learnable(),
			Activation: node.Activation, Gain: node.Gain,
		})
	}
	return n
}

// In is the same network, for use in another scope.
func (n *Network) In(s *torch.Scope) *Network {
	moved := &Network{Inputs: n.Inputs, Outputs: n.Outputs, Head: n.Head, OutputsApart: n.OutputsApart, Int8: n.Int8, graph: n.graph}
	for _, layer := range n.Layers {
		layer.Weight, layer.Bias = layer.Weight.In(s), layer.Bias.In(s)
		moved.Layers = append(moved.Layers, layer)
	}
	return moved
}

// Export copies the network out, in the data's own units.
func (n *Network) Export() *models.Network {
	if n.graph != nil {
		return Rescaled(n.exportGraph(), Scaling{}, n.Outputs.Inverse())
	}
	var nodes []models.Node
	for _, layer := range n.Layers {
		nodes = append(nodes, models.Node{Op: layer.operator(), Activation: layer.Activation, Gain: layer.Gain})
	}
	net := op.Chain(nodes...)
	net.Head = n.Head
	return Rescaled(net, n.Inputs.Inverse(), n.Outputs.Inverse())
}

func (l Layer) operator() models.Op {
	switch weights := l.Weight.Float64s(); {
	case l.Radial():
		return op.NewRadial(weights, lists.Map(l.Bias.Float64s(), math.Exp))
	case l.Bias.Exists():
		return op.NewDense(weights, l.Bias.Float64s())
	default:
		return op.NewDense(weights, make([]float64, l.Weight.Shape()[0]))
	}
}

func (n *Network) depth() int          { return len(n.Layers) - 1 }
func (n *Network) scope() *torch.Scope { return n.Layers[0].Weight.Scope() }

// sum gives the layer's pre-activations.
func (l Layer) sum(x torch.Tensor) torch.Tensor {
	if !l.Radial() {
		return x.Linear(l.Weight, l.Bias)
	}
	distances := x.Linear(l.Weight.Times(-2), l.Weight.Square().Sum(1)).Add(x.Square().Sum(1).View(-1, 1))
	return distances.Mul(l.Bias.Neg().Exp())
}

// scoring gives a classifier's output layer a row for every class: a lone logit gets a rival of 0.
func (l Layer) scoring() Layer {
	if shape := l.Weight.Shape(); shape[0] == 1 {
		s := l.Weight.Scope()
		l.Weight = torch.Join(0, s.Zeros(shape...), l.Weight)
		if l.Bias.Exists() {
			l.Bias = torch.Join(0, s.Zeros(1), l.Bias)
		}
	}
	return l
}

// farthestGaussian keeps a Gaussian and its square from becoming subnormal, which is slow.
const farthestGaussian = 40

// activate is [models.Activation.Eval] for each element.
func activate(a models.Activation, z torch.Tensor) torch.Tensor {
	switch a.Kind {
	case models.Sigmoid:
		return z.Sigmoid()
	case models.Tanh:
		return z.Tanh()
	case models.ReLU:
		return z.ReLU()
	case models.ReLU6, models.Hardtanh:
		return z.AtLeast(a.Min).AtMost(a.Max)
	case models.LeakyReLU:
		return z.Times(a.Alpha).Add(z.ReLU().Times(1 - a.Alpha))
	case models.ELU:
		return z.ReLU().Add(z.AtMost(0).Exp().Plus(-1).Times(a.Alpha))
	case models.GELU, models.GELUTanh:
		return z.GELU(a.Kind == models.GELUTanh)
	case models.SiLU:
		return z.SiLU()
	case models.Softplus:
		return z.Times(a.Alpha).Softplus().Times(1 / a.Alpha)
	case models.Softsign:
		return z.Div(z.Abs().Plus(1))
	case models.Hardswish:
		return z.Mul(z.Plus(3).AtLeast(0).AtMost(6)).Times(1.0 / 6)
	case models.Mish:
		return z.Mul(z.Softplus().Tanh())
	case models.SELU:
		return activate(models.Activation{Kind: models.ELU, Alpha: models.SELUAlpha}, z).Times(models.SELUScale)
	case models.CELU:
		return activate(models.NewActivation(models.ELU), z.Times(1/a.Alpha)).Times(a.Alpha)
	case models.Gaussian:
		return z.AtMost(farthestGaussian).Neg().Exp()
	default:
		return z
	}
}
