package bound

import (
	"math"
	"slices"

	"ftnet/internal/parallel"
	"ftnet/internal/rounding"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// measureStored fits faults of stored values into the theorem for connections. A faulty weight is a
// connection that is off by the weight's change times its sender's healthy value, in a layer whose
// weights are as large as faults can make them.
func (m *measurer) measureStored(shape *Shape) {
	b, sites := m.behaviour, m.behaviour.Sites(m.net)
	shape.None = b.Drift > 0
	atlas := fault.NewAtlas(m.net)
	for _, t := range atlas.Tensors() {
		if !b.Exposed(t) || shape.None {
			continue
		}
		layer, node := &shape.Layers[t.Layer-1], m.net.Node(t.Node)
		w := layer.wiring
		change, largest := furthest(b, t)
		_, linear := node.Op.(models.Linear)
		if !linear || t.Node != atlas.Layers[t.Layer-1].Weights || layer.WeightMax == 0 || !models.Finite(largest) {
			shape.None = true
			continue
		}
		if t.Store == fault.Weight {
			w.scaling = rounding.MulUp(w.scaling, max(rounding.DivUp(largest, layer.WeightMax*node.FoldedGain()), 1))
			change = rounding.MulUp(change, magnitude(models.Received(node, m.ranges(), nil)))
		}
		change = rounding.MulUp(change, float64(op.BiasPlane(node.Op)))
		w.senderReach = max(w.senderReach, rounding.DivUp(change+rounding.Proof.Sum(2, change), layer.WeightMax*node.FoldedGain()))
	}
	for l, n := range sites {
		layer := &shape.Layers[l]
		layer.wiring.senders = (n + layer.Neurons - 1) / layer.Neurons
	}
}

// furthest is the most that one fault moves a value of the tensor, and the largest magnitude that any faults leave.
func furthest(b fault.Behaviour, t *fault.Tensor) (change, largest float64) {
	one, all := b.Reach(t, 1), b.Reach(t, t.Format.Bits())
	if !t.Format.Integer() { // the flips in a float do not add up
		one = all
	}
	changes, sizes := make([]float64, t.Units()), make([]float64, t.Units())
	parallel.For(t.Units(), func(_, unit int) {
		var change, size float64
		for i := unit * t.PerUnit; i < (unit+1)*t.PerUnit && !math.IsInf(size, 1); i++ {
			value, reach := t.Values[i], one(i)
			change, size = max(change, rounding.AddUp(reach.Hi, -value), rounding.AddUp(value, -reach.Lo)), max(size, reach.Magnitude())
		}
		changes[unit], sizes[unit] = change, size
	})
	change, largest = slices.Max(changes), slices.Max(sizes)
	if t.Format.Integer() && b.Model.Effect() == fault.Flip {
		for _, coding := range t.Codings {
			largest = max(largest, coding.Range().Magnitude())
		}
	}
	return change, largest
}
