package inject

import (
	"fmt"
	"math"
	"slices"

	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/changes"
	"ftnet/models/fault"
)

// Replay returns the outputs before the head that one trial of a campaign gives for rows
// from…to−1, in plain float64. The rows must be the campaign's.
func Replay(net *models.Network, rows models.Matrix, plan Plan, trial int64, from, to int) (models.Matrix, error) {
	s, err := newSampler(net, rows, plan)
	if err != nil {
		return models.Matrix{}, err
	}
	if trial < 0 || trial >= s.Trials {
		return models.Matrix{}, fmt.Errorf("the campaign has no trial %d: its trials are 0 to %d", trial, s.Trials-1)
	}
	outputs, lasting := models.NewMatrix(to-from, net.Outputs()), s.strike(s.drawer().draw(nil, trial, 0))
	parallel.For(outputs.Rows, func(_, i int) {
		struck, row := lasting, from+i
		if s.PerRow {
			struck = s.strike(s.drawer().draw(nil, trial, row))
		}
		copy(outputs.Row(i), struck.run(rows.Row(row))[len(s.net.Nodes)])
	})
	return outputs, nil
}

// struckNetwork is the reference that says what hits mean. Its operators hold the faulty stored
// values, and it runs on the plain evaluation.
type struckNetwork struct {
	*sampler
	faulty  *models.Network
	neurons [][]changes.Hit // by node
	// unchanged is the last node that computes what it does with no faults, before its own neurons fail.
	unchanged int
}

// struckOp is an operator with faulty connections, whose results may overflow as float32's do.
type struckOp struct {
	models.Op
	synapses  []changes.Hit
	overflows bool
}

func (o *struckOp) Eval(dst, src []float64) {
	o.Op.Eval(dst, src)
	for hits := o.synapses; len(hits) > 0; {
		carried, j := slices.Clone(src), hits[0].To
		for ; len(hits) > 0 && hits[0].To == j; hits = hits[1:] {
			carried[hits[0].From] = hits[0].Value
		}
		dst[j] = o.Op.(models.Connected).Sum(int(j), carried)
	}
	for j := 0; j < len(dst) && o.overflows; j++ {
		dst[j] = changes.Overflow(dst[j])
	}
}

func (s *sampler) strike(hits []changes.Hit) *struckNetwork {
	faulty := &models.Network{InputShape: s.net.InputShape, Nodes: slices.Clone(s.net.Nodes)}
	n := &struckNetwork{sampler: s, faulty: faulty, neurons: make([][]changes.Hit, len(faulty.Nodes)+1), unchanged: len(faulty.Nodes)}
	ops := make([]struckOp, len(n.neurons))
	for i := 1; i < len(ops); i++ {
		ops[i] = struckOp{Op: s.net.Node(i).Op, overflows: s.Has(fault.Flip)}
		faulty.Node(i).Op = &ops[i]
	}
	for len(hits) > 0 {
		var run []changes.Hit
		run, hits = changes.NextRun(hits)
		i := int(run[0].Node)
		n.unchanged = min(n.unchanged, i-count(!run[0].OnNeuron()))
		switch {
		case run[0].OnNeuron():
			n.neurons[i] = run
		case run[0].Kind == changes.SetSynapse:
			ops[i].synapses = run
		default:
			ops[i].Op = changes.Edited(ops[i].Op, run)
		}
	}
	return n
}

// run returns the input and every node's values.
func (n *struckNetwork) run(input []float64) [][]float64 {
	input = slices.Clone(input)
	n.misreport(0, nil, input)
	return n.faulty.Run(input, n.misreport)
}

// misreport applies the hits on a node's neurons.
func (n *struckNetwork) misreport(node int, _, values []float64) {
	for _, h := range n.neurons[node] {
		damage := fault.Damage{Effect: fault.Stuck, Value: h.Value}
		if h.Kind == changes.FlipNeuron {
			damage = fault.Damage{Effect: fault.Flip, Flips: h.Flips, Coding: n.valuesCoding(n.net, node)}
		}
		for j, end := h.Neurons(n.net); j < end; j++ {
			values[j] = damage.Apply(values[j] + 0) // adding 0 turns −0 into 0
		}
	}
}

// knownOp gives values that have been worked out before.
type knownOp struct {
	models.Op
	values []float64
}

func (o knownOp) Eval(dst, _ []float64) { copy(dst, o.values) }

// deviation is the largest change of what the model returns. The nodes before the first hit are done once.
func (s *sampler) deviation(hits []changes.Hit, input []float64) float64 {
	before, struck := s.strike(nil).run(input), s.strike(hits)
	for i := 1; i <= struck.unchanged; i++ {
		node := struck.faulty.Node(i)
		node.Op, node.Activation = knownOp{node.Op, before[i]}, models.NewActivation(models.Identity)
	}
	return s.largestChange(before[len(s.net.Nodes)], struck.run(input)[len(s.net.Nodes)])
}

// largestChange takes logits, which it overwrites.
func (s *sampler) largestChange(healthy, faulty []float64) (largest float64) {
	if slices.ContainsFunc(faulty, func(y float64) bool { return !models.Finite(y) }) {
		return math.NaN() // whatever the head makes of it
	}
	s.net.Head.Apply(healthy)
	s.net.Head.Apply(faulty)
	for k, y := range faulty {
		largest = max(largest, math.Abs(y-healthy[k]))
	}
	return largest
}
