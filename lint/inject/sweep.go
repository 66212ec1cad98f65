package inject

import (
	"cmp"
	"slices"

	"ftnet/models/changes"
	"ftnet/models/changes/byrow"
	"ftnet/models/op"
)

// sweep is a batch's single faults in the weights and biases of integer dense layers, neuron by
// neuron. At a row, all those that give a neuron the same code share one evaluation.
type sweep struct {
	faults   []swept
	inputs   []sweptInput
	neurons  []sweptNeuron
	outcomes byrow.Outcomes[score]
}

// swept is a trial, and how it moves a neuron's sum: by change times input from, or 1 for the bias.
type swept struct{ node, to, from, change, trial int32 }

const fromBias = -1

type sweptInput struct {
	from   int
	faults []swept
}

type sweptNeuron struct {
	node, to int
	bias     []swept
	inputs   []sweptInput
	reach    int64 // the most that a faulty weight can move the sum
}

func (s *sweep) reset() { s.faults = s.faults[:0] }

// add reports whether a trial's fault set is one for the sweep.
func (s *sweep) add(net *byrow.Network, trial int, hits []changes.Hit) bool {
	if len(hits) > 1 {
		return false
	}
	h := &hits[0]
	change, sweeps := net.SumChange(h)
	if sweeps && change != 0 {
		fault := swept{h.Node, h.To, h.From, change, int32(trial)}
		if h.Kind == changes.SetBias {
			fault.from = fromBias
		}
		s.faults = append(s.faults, fault)
	}
	return sweeps
}

// arrange groups the faults, once all have been added.
func (s *sweep) arrange() {
	slices.SortFunc(s.faults, func(a, b swept) int { return int(cmp.Or(a.node-b.node, a.to-b.to, a.from-b.from)) })
	s.inputs, s.neurons = slices.Grow(s.inputs[:0], len(s.faults)), s.neurons[:0]
	for rest := s.faults; len(rest) > 0; {
		first, n, reach := rest[0], 0, int64(0)
		for ; n < len(rest) && rest[n].node == first.node && rest[n].to == first.to && rest[n].from == first.from; n++ {
			reach = max(reach, (op.Codes-1)*max(int64(rest[n].change), -int64(rest[n].change)))
		}
		if last := len(s.neurons) - 1; last < 0 || s.neurons[last].node != int(first.node) || s.neurons[last].to != int(first.to) {
			s.neurons = append(s.neurons, sweptNeuron{node: int(first.node), to: int(first.to), inputs: s.inputs[len(s.inputs):]})
		}
		neuron := &s.neurons[len(s.neurons)-1]
		if first.from == fromBias {
			neuron.bias = rest[:n]
		} else {
			s.inputs = append(s.inputs, sweptInput{int(first.from), rest[:n]})
			neuron.inputs, neuron.reach = neuron.inputs[:len(neuron.inputs)+1], max(neuron.reach, reach)
		}
		rest = rest[n:]
	}
}

// sweepNeuron scores a neuron's faults at the evaluator's present row.
func (w *rowWorker) sweepNeuron(faults *sweptNeuron, row int) {
	neuron := w.evaluator.Neuron(faults.node, faults.to)
	w.sweep.outcomes.Begin()
	if faults.bias != nil {
		w.sweepInput(neuron, faults.bias, 1, row)
	}
	if len(faults.inputs) > 8 && neuron.Still(faults.reach) {
		return
	}
	for _, input := range faults.inputs {
		if x := neuron.Input(input.from); x != 0 {
			w.sweepInput(neuron, input.faults, x, row)
		}
	}
}

func (w *rowWorker) sweepInput(neuron *byrow.Neuron, faults []swept, x int32, row int) {
	judge := func(logits []float64) score { return w.judge(row, logits) }
	for _, fault := range faults {
		if outcome := w.sweep.outcomes.Of(neuron, fault.change*x, judge); outcome != nil {
			w.scores[fault.trial].add(outcome)
		}
	}
}
