package attack

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/batch"
	"ftnet/models/fault"
	"ftnet/models/kernel"
	"ftnet/models/op"
)

// evaluation is the network at one input under one fault set, with gradients on request.
type evaluation struct {
	net    *prepared.Network
	meter  *prepared.Meter
	tile   *batch.Tile[float64] // of one row
	faults fault.Set

	// Each has an entry for every node. Those before the first fault are the healthy evaluation's.
	sums, ownSums      [][]float64
	byOutput           [][]float64 // derivatives of a direction
	bySum, byInput     []float64
	input, borrowed    []float64
	perturbationsKnown []bool    // whether the attacker has measured this very state
	returned, excess   []float64 // see [evaluation.excesses]
	returnedKnown      bool
}

func newEvaluation(net *prepared.Network, meter *prepared.Meter) *evaluation {
	e := &evaluation{
		net: net, meter: meter, tile: net.NewTile(), perturbationsKnown: make([]bool, net.Last()+1), sums: make([][]float64, net.Last()+1),
		input: make([]float64, net.Width(0)), bySum: make([]float64, net.Widest), byInput: make([]float64, net.Widest),
	}
	for l := 0; l <= net.Last(); l++ {
		e.ownSums, e.byOutput = append(e.ownSums, make([]float64, net.Width(l))), append(e.byOutput, make([]float64, net.Width(l)))
	}
	e.tile.Enter(e.input)
	return e
}

func (e *evaluation) outputs(l int) []float64 { return e.tile.Values[l] }
func (e *evaluation) result() []float64       { return e.outputs(e.net.Last()) }

// at evaluates the healthy network.
func (e *evaluation) at(input []float64) {
	copy(e.input, input)
	e.runFrom(1)
}

// under evaluates the faults at the input of healthy, whose early nodes it borrows.
func (e *evaluation) under(faults fault.Set, healthy *evaluation) {
	e.faults, e.returnedKnown = faults, false
	clear(e.perturbationsKnown)
	first := e.net.Last()
	for _, f := range faults {
		first = min(first, e.net.NodeOf(f))
	}
	copy(e.sums, healthy.sums[:first])
	copy(e.tile.Values, healthy.tile.Values[:first])
	e.borrowed = append(e.borrowed[:0], healthy.sums[first]...)
	e.tile.Values[first] = e.borrowed
	e.finish(first)
	e.runFrom(first + 1)
}

func (e *evaluation) runFrom(first int) {
	for l := first; l <= e.net.Last(); l++ {
		e.tile.Sums(l)
		e.meter.Charge(e.net.At(l).MultiplyAdds * prepared.CostStreamed)
		e.finish(l)
	}
}

// finish turns node l's values from fault-free sums into its outputs under the faults.
func (e *evaluation) finish(l int) {
	values, connected := e.outputs(l), e.net.At(l).Connected
	for _, f := range e.faults {
		if f.Synapse && e.net.NodeOf(f) == l {
			values[f.Neuron] += connected.Term(f.Neuron, f.From, f.Value) - connected.Term(f.Neuron, f.From, e.tile.Received(l)[f.From])
		}
	}
	if e.net.At(l).Stored != nil && len(e.faults) > 0 {
		e.perturb(l, values)
	}
	e.sums[l] = append(e.ownSums[l][:0], values...)
	kernel.Activate(e.net.Node(l).Activation, values, values)
	e.eachStruck(l, func(f fault.Fault, j int) { values[j] = f.Sends(e.net.Node(l).Held(), values[j]) })
	e.meter.Charge(prepared.CostCall + len(values)*prepared.CostActivation + len(e.faults)*prepared.CostScalar)
}

// eachStruck visits the values of node l that neuron faults replace.
func (e *evaluation) eachStruck(l int, visit func(f fault.Fault, j int)) {
	for _, f := range e.faults {
		if f.OnNeuron() && e.net.NodeOf(f) == l {
			for j, to := f.Neurons(e.net.Node(l)); j < to; j++ {
				visit(f, j)
			}
		}
	}
}

// differentiate finds the derivatives of a direction, down to those by the outputs of node to.
func (e *evaluation) differentiate(goal *prepared.Goal, direction, to int) {
	for _, derivatives := range e.byOutput {
		clear(derivatives)
	}
	if goal.Unsafe != nil {
		e.towardsClause(goal, direction)
	} else {
		goal.Direction(e.byOutput[e.net.Last()], direction)
	}
	if goal.Relative() {
		e.throughHead(goal, direction/2)
	}
	for l := e.net.Last(); l > to; l-- {
		facts, activation := e.net.At(l), e.net.Node(l).Activation
		bySum, byInput := e.bySum[:facts.Width], e.byInput[:facts.In]
		for i, z := range e.sums[l] {
			bySum[i] = e.byOutput[l][i] * activation.Slope(z)
		}
		e.eachStruck(l, func(_ fault.Fault, j int) { bySum[j] = 0 })
		e.throughOperator(l, byInput, bySum)
		for _, f := range e.faults {
			if f.Synapse && e.net.NodeOf(f) == l {
				byInput[f.From] -= bySum[f.Neuron] * termSlope(facts.Connected, f.Neuron, f.From, e.tile.Received(l))
			}
		}
		e.net.AddToSources(e.byOutput, l, byInput)
		e.meter.Charge(prepared.CostCall + facts.MultiplyAdds*prepared.CostStreamed + facts.Width*prepared.CostInterval/4)
	}
}

// throughOperator is exact but for a normalisation, whose statistics it holds still.
func (e *evaluation) throughOperator(l int, byInput, bySum []float64) {
	facts := e.net.At(l)
	if facts.Linear != nil {
		facts.Backward()(byInput, bySum, 1)
		return
	}
	clear(byInput)
	received := e.tile.Received(l)
	if facts.Connected != nil {
		for i, derivative := range bySum {
			for j := range byInput {
				byInput[j] += derivative * termSlope(facts.Connected, i, j, received)
			}
		}
		return
	}
	if r, ok := facts.Curved.(*op.Requantise); ok { // it has the most values by far, and its slope is 1 within its limits
		limits := r.Range()
		for i, z := range received {
			if z < limits.Hi && (z > limits.Lo || r.Rectified) {
				byInput[i] = bySum[i]
			}
		}
		return
	}
	point, tangents := make([]models.Interval, len(received)), make([]models.Tangent, len(bySum))
	for j, x := range received {
		point[j] = models.Point(x)
	}
	facts.Curved.Linearise(tangents, point)
	for i, tangent := range tangents {
		tangent.PassBack(byInput, bySum[i])
	}
}

// termSlope is the derivative of a pre-activation by one of its inputs. A term is at most
// quadratic, so a central difference is exact.
func termSlope(connected models.Connected, neuron, from int, received []float64) float64 {
	return (connected.Term(neuron, from, received[from]+1) - connected.Term(neuron, from, received[from]-1)) / 2
}

// leastHeadSlope lets an attack find its way out of a head's flat parts.
const leastHeadSlope = 1e-6

func headSlope(head models.Head, logit float64) float64 {
	slope := head.Activation.Slope(logit)
	return math.Copysign(max(math.Abs(slope), leastHeadSlope), slope)
}

// throughHead turns the direction of returned output k into derivatives by the logits.
func (e *evaluation) throughHead(goal *prepared.Goal, k int) {
	head, byLogit := goal.Head, e.byOutput[e.net.Last()]
	factor := byLogit[k] * head.ScaleOf(k) / goal.Unit(k)
	switch {
	case head.None():
		byLogit[k] = factor
	case head.Softmax == "":
		byLogit[k] = factor * headSlope(head, e.result()[k])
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
