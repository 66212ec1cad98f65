package harden

import (
	"slices"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

// storedUnit estimates what one faulty stored value does to a neuron or a channel.
type storedUnit struct {
	*sample
	Neuron
	saturated bool
	terms     []storedTerm
	bias      models.Interval // how far a fault can move it
	// passed is what a faulty weight from the unit to an output multiplies its values by.
	passed models.Interval
}

// storedTerm is one use of a weight, by a neuron of the unit.
type storedTerm struct {
	neuron, input int
	weight        float64
	moved         models.Interval
}

// saturates reports whether one fault can take a neuron of layer l to either end of its activation's range.
func (s *sample) saturates(l int) bool {
	return s.Network.Node(s.layers[l-1].Node).Range().Bounded() &&
		slices.ContainsFunc(s.tensors, func(t *fault.Tensor) bool { return t.Layer == l && opensTopExponent(s.Behaviour, t) })
}

func (s *sample) newStoredUnit(n Neuron) *storedUnit {
	layer := &s.layers[n.Layer-1]
	u := &storedUnit{sample: s, Neuron: n, saturated: s.Count.In(n.Layer) > 0 && s.saturates(n.Layer), passed: models.Point(1)}
	if s.outgoing[n.Layer-1] > 0 {
		u.passed = models.Interval{Hi: 1}
		if s.Model.Effect() == fault.Flip {
			u.passed = models.Interval{Lo: -1, Hi: 1.5} // by its sign, or its mantissa
		}
	}
	for _, t := range s.tensors {
		if t.Node != layer.Weights || u.saturated || s.Count.In(n.Layer) == 0 {
			continue
		}
		reach, first := s.Reach(t, 1), n.Neuron%t.Units()*t.PerUnit
		for index := first; index < first+t.PerUnit; index++ {
			value, to := t.Values[index], reach(index)
			moved := models.Interval{Lo: to.Lo - value, Hi: to.Hi - value}
			if t.Store == fault.Bias {
				u.bias = u.bias.Hull(moved)
				continue
			}
			for out, in := range op.Uses(s.Network.Node(t.Node).Op, t.Place, index) {
				u.terms = append(u.terms, storedTerm{out % layer.plane, in, value, moved})
			}
		}
	}
	return u
}

// swings is [sample.swings] for all the unit's neurons.
func (u *storedUnit) swings(down, up []lanes, tile, copies int) {
	layer := &u.layers[u.Layer-1]
	node, values := u.Network.Node(layer.Node), make([]lanes, layer.plane)
	for j := range values {
		values[j] = u.values(tile, layer.Node, u.Neuron.Neuron*layer.plane+j)
	}
	linear, direct := node.Op.(models.Linear)
	sums, shifts := make([]float64, layer.plane), make([]models.Interval, layer.plane)
	first, count := rowsOf(tile, u.rows())
	clear(down)
	clear(up)
	for lane := range count {
		u.shifts(sums, shifts, first+lane)
		for j, shift := range shifts {
			y := values[j][lane]
			reached := models.Interval{Lo: y + shift.Lo, Hi: y + shift.Hi}
			if u.saturated {
				reached = node.Range()
			} else if direct && layer.Node == layer.Weights && u.terms != nil {
				offset, _ := linear.Offset(u.Neuron.Neuron*layer.plane + j)
				reached = node.Activation.Image(models.Interval{Lo: sums[j] + offset + shift.Lo, Hi: sums[j] + offset + shift.Hi}.Sane())
			}
			down[j][lane], up[j][lane] = swing(y, reached.Hull(u.passed.Times(y)), copies)
		}
	}
}

// shifts sets each neuron's weighted sum on a row, and how far one fault can move it.
func (u *storedUnit) shifts(sums []float64, shifts []models.Interval, row int) {
	for j := range shifts {
		sums[j], shifts[j] = 0, u.bias
	}
	if u.terms == nil {
		return
	}
	sent := u.sent[u.Layer-1].Row(row)
	for i := range u.terms {
		if t := &u.terms[i]; sent[t.input] != 0 {
			sums[t.neuron] += t.weight * sent[t.input]
			shifts[t.neuron] = shifts[t.neuron].Hull(t.moved.Times(sent[t.input]))
		}
	}
}

// outputsFail reports whether a stored value of an output layer can fail.
func (s *search) outputsFail() bool {
	atlas := fault.NewAtlas(s.given)
	return s.Model.OnStored() && slices.ContainsFunc(atlas.Tensors(), func(t *fault.Tensor) bool {
		return atlas.Layers[t.Layer-1].Output && s.Count.In(t.Layer) > 0 && s.Exposed(t)
	})
}
