package inject

import (
	"fmt"
	"math/rand/v2"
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
		struck, row, d := lasting, from+i, s.drawer()
		if s.PerRow {
			struck = s.strike(d.draw(nil, trial, row))
		}
		copy(outputs.Row(i), struck.run(rows.Row(row), d.noiseAt(trial, row)))
	})
	return outputs, nil
}

// struckNetwork evaluates every node under some hits. Unlike a [fault.Set], it has noise, and its
// sums overflow as float32's do where bits flip.
type struckNetwork struct {
	*sampler
	faulty               *models.Network // with the faulty stored values
	connections, neurons [][]changes.Hit // by node
	overflows            bool
}

func (s *sampler) strike(hits []changes.Hit) *struckNetwork {
	faulty, nodes := &models.Network{InputShape: s.net.InputShape, Nodes: slices.Clone(s.net.Nodes)}, len(s.net.Nodes)+1
	n := &struckNetwork{
		sampler: s, faulty: faulty, connections: make([][]changes.Hit, nodes), neurons: make([][]changes.Hit, nodes),
		overflows: s.Has(fault.Flip),
	}
	for len(hits) > 0 {
		var run []changes.Hit
		run, hits = changes.NextRun(hits)
		i := int(run[0].Node)
		switch {
		case run[0].OnNeuron():
			n.neurons[i] = append(n.neurons[i], run...)
		case run[0].Kind == changes.SetConnection:
			n.connections[i] = run
		default:
			faulty.Node(i).Op = changes.Edited(faulty.Node(i).Op, run)
		}
	}
	return n
}

// run gives the logits, in plain float64.
func (n *struckNetwork) run(input []float64, noise *rand.Rand) []float64 {
	values := [][]float64{slices.Clone(input)}
	n.enter(values[0], noise)
	for i := 1; i <= len(n.faulty.Nodes); i++ {
		node := n.faulty.Node(i)
		received, own := models.Received(node, values, nil), make([]float64, node.Width())
		node.Op.Eval(own, received)
		n.disturb(i, received, own, noise)
		for j, z := range own {
			own[j] = node.Activation.Eval(z)
		}
		n.misreport(i, own)
		values = append(values, own)
	}
	return values[len(values)-1]
}

// enter applies the noise and the hits on a row's inputs.
func (n *struckNetwork) enter(input []float64, noise *rand.Rand) {
	n.perturb(0, input, noise)
	n.misreport(0, input)
}

// disturb applies to one row of a node's sums its faulty connections, its noise and overflow.
func (n *struckNetwork) disturb(i int, received, sums []float64, noise *rand.Rand) {
	for hits := n.connections[i]; len(hits) > 0; {
		carried, j := slices.Clone(received), hits[0].To
		for ; len(hits) > 0 && hits[0].To == j; hits = hits[1:] {
			carried[hits[0].From] = hits[0].Value
		}
		sums[j] = n.faulty.Node(i).Op.(models.Connected).Sum(int(j), carried)
	}
	n.perturb(i, sums, noise)
	for j := 0; j < len(sums) && n.overflows; j++ {
		sums[j] = changes.Overflow(sums[j])
	}
}

// misreport applies the hits on a node's neurons.
func (n *struckNetwork) misreport(node int, values []float64) {
	for _, h := range n.neurons[node] {
		for j, end := h.Neurons(n.net); j < end; j++ {
			if h.Kind == changes.FlipNeuron {
				values[j] = n.valuesCoding(n.net, node).Flip(values[j]+0, h.Flips) // adding 0 turns −0 into 0
			} else {
				values[j] = h.Value
			}
		}
	}
}
