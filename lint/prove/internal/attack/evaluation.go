package attack

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/kernel"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/models"
	"ftnet/models/fault"
)

// evaluation is the network at one input under one fault set, with gradients on request.
type evaluation struct {
	net    *prepared.Network
	meter  *prepared.Meter
	faults fault.Set
	// Each has an entry for every layer. outputs[0] is the input.
	sums, outputs   [][]float64
	bySum, byOutput [][]float64 // derivatives of a direction
	pushesKnown     []bool      // whether the attacker has measured this very state
}

func newEvaluation(net *prepared.Network, meter *prepared.Meter) *evaluation {
	e := &evaluation{net: net, meter: meter, pushesKnown: make([]bool, net.Last()+1)}
	for _, vectors := range []*[][]float64{&e.sums, &e.outputs, &e.bySum, &e.byOutput} {
		for l := 0; l <= net.Last(); l++ {
			*vectors = append(*vectors, make([]float64, net.Width(l)))
		}
	}
	return e
}

func (e *evaluation) result() []float64 { return e.outputs[e.net.Last()] }

// at evaluates the healthy network.
func (e *evaluation) at(input []float64) {
	copy(e.outputs[0], input)
	for l := 1; l <= e.net.Last(); l++ {
		e.layer(l, nil)
	}
}

// under evaluates the faults at the input of healthy, whose early layers it borrows.
func (e *evaluation) under(faults fault.Set, healthy *evaluation) {
	e.faults = faults
	clear(e.pushesKnown)
	first := e.net.Last()
	for _, f := range faults {
		first = min(first, f.Layer)
	}
	for l := range first {
		copy(e.sums[l], healthy.sums[l])
		copy(e.outputs[l], healthy.outputs[l])
	}
	e.layer(first, healthy.sums[first])
	for l := first + 1; l <= e.net.Last(); l++ {
		e.layer(l, nil)
	}
}

// layer computes layer l, from its fault-free sums if those are known.
func (e *evaluation) layer(l int, known []float64) {
	layer, sums := e.net.Layer(l), e.sums[l]
	if known != nil {
		copy(sums, known)
	} else {
		e.net.Forward(l).PreActivate(sums, e.outputs[l-1], 1)
		e.meter.Charge(len(layer.Weights) * prepared.CostStreamed)
	}
	for _, f := range e.faults {
		if f.Layer == l && f.Synapse {
			sums[f.Neuron] += layer.Term(f.Neuron, f.From, f.Value) - layer.Term(f.Neuron, f.From, e.outputs[l-1][f.From])
		}
	}
	kernel.Activate(layer.Activation, e.outputs[l], sums)
	for _, f := range e.faults {
		if f.Layer == l && !f.Synapse {
			e.outputs[l][f.Neuron] = f.Value
		}
	}
	e.meter.Charge(prepared.CostCall + layer.Out*prepared.CostActivation + len(e.faults)*prepared.CostScalar)
}

// differentiate finds the derivatives of a direction, down to those by the outputs of layer to.
func (e *evaluation) differentiate(goal *prepared.Goal, direction, to int) {
	goal.Direction(e.byOutput[e.net.Last()], direction)
	if goal.Relative() {
		e.throughHead(goal, direction/2)
	}
	for l := e.net.Last(); l > to; l-- {
		layer, bySum := e.net.Layer(l), e.bySum[l]
		for i, z := range e.sums[l] {
			bySum[i] = e.byOutput[l][i] * layer.Activation.Slope(z)
		}
		for _, f := range e.faults {
			if f.Layer == l && !f.Synapse {
				bySum[f.Neuron] = 0
			}
		}
		if layer.Radial() {
			clear(e.byOutput[0])
			for i := range bySum {
				for j := range layer.In {
					e.byOutput[0][j] += bySum[i] * e.termSlope(l, i, j)
				}
			}
		} else {
			e.net.Backward(l).Mul(e.byOutput[l-1], layer.In, bySum, layer.Out, 1)
		}
		for _, f := range e.faults {
			if f.Layer == l && f.Synapse {
				e.byOutput[l-1][f.From] -= bySum[f.Neuron] * e.termSlope(l, f.Neuron, f.From)
			}
		}
		e.meter.Charge(prepared.CostCall + len(layer.Weights)*prepared.CostStreamed + layer.Out*prepared.CostInterval/4)
	}
}

// termSlope is the derivative of a pre-activation by one of its inputs.
func (e *evaluation) termSlope(l, neuron, from int) float64 {
	layer := e.net.Layer(l)
	weight := layer.Row(neuron)[from]
	if layer.Radial() {
		return 2 * (e.outputs[0][from] - weight) / layer.Sigma[neuron]
	}
	return weight
}

// leastHeadSlope lets an attack find its way out of a head's flat parts.
const leastHeadSlope = 1e-6

// throughHead turns the direction of returned output k into derivatives by the logits.
func (e *evaluation) throughHead(goal *prepared.Goal, k int) {
	head, byLogit := goal.Head, e.byOutput[e.net.Last()]
	factor := byLogit[k] * head.ScaleOf(k) / goal.Unit(k)
	switch {
	case head.None():
		byLogit[k] = factor
	case head.Softmax == "":
		slope := head.Activation.Slope(e.result()[k])
		byLogit[k] = factor * math.Copysign(max(math.Abs(slope), leastHeadSlope), slope)
	default:
		copy(byLogit, e.result())
		models.Head{Softmax: models.SoftmaxHead}.Apply(byLogit)
		if head.Softmax == models.SoftmaxHead {
			factor *= max(byLogit[k], leastHeadSlope)
		}
		byLogit[k]--
		floats.Scale(-factor, byLogit)
	}
}
