package objective

import (
	"slices"

	"ftnet/internal/torch"
	"ftnet/models"
)

// walk carries intervals through the layers under faults. By row, an interval holds a neuron's value. Over
// the box, it holds the neuron's distance from its fault-free value at the same input.
type walk struct {
	*Pass
	Faults
	strength float64
	ranges   []intervals // of the fault-free values; nil by row

	sent         intervals    // by the last layer reached, but for its own faults
	perturbation perturbation // those faults
	reached      intervals    // sent with those faults, where stored values fail
	route        *route       // nil in a chain
}

// toLastHiddenLayer walks through the hidden layers. A total count is taken for each layer.
func (p *Pass) toLastHiddenLayer(f Faults, strength float64) *walk {
	w := &walk{Pass: p, Faults: f, strength: strength, sent: point(p.Batch.Inputs)}
	widen := perturbation.widenQuickly
	if f.WholeBox {
		w.sent, widen = point(p.scope().Zeros(1, len(f.Box))), perturbation.widen
	}
	if p.graph != nil {
		w.enterGraph()
	} else if f.WholeBox {
		w.ranges = p.ranges(f.Box)
	}
	for l := 1; l <= p.depth(); l++ {
		layer, before := p.layers[l-1], w.sent
		if l == p.depth() && p.Layers[l].Fixed { // the true output layer
			widen = perturbation.widen
		}
		shifts := w.shifts(l)
		w.sent = w.sent.widened(shifts.inputs)
		sums := widen(w.perturbation, w.sums(l), layer.Weight).widened(shifts.drift)
		w.sent = w.activate(l, sums)
		w.reached = w.sent
		switch faults := w.Count.In(l); {
		case shifts.each.Exists():
			w.perturbation = w.shifting(l, sums, shifts.each)
		case faults == 0 || f.Model.OnStored():
			w.perturbation = perturbation{}
		case f.flipsFloats():
			w.perturbation = w.flipping(w.values(l, w.sent), faults)
		case !f.Model.OnConnections():
			w.perturbation = w.replacing(l, w.sent, f.sent(layer.Activation), faults)
		case layer.Radial():
			w.perturbation = w.replacing(l, w.sent, layer.Activation.Range(), faults)
		default:
			// So many faulty connections reach at most as many neurons, which then count as faulty.
			reached := w.activate(l, widen(w.connections(l, before), sums, layer.Weight))
			w.perturbation = perturbation{faults, reached.hi.Sub(w.sent.hi), w.sent.lo.Sub(reached.lo), 1}
		}
		w.follow(l)
	}
	return w
}

// sums holds layer l's pre-activations for all that w.sent holds.
func (w *walk) sums(l int) intervals {
	layer := w.layers[l-1]
	switch {
	case w.WholeBox && w.sent.isPoint():
		return point(w.scope().Zeros(1, layer.Weight.Shape()[0]))
	case w.WholeBox:
		return w.sent.through(layer.Weight, torch.Tensor{})
	case w.sent.isPoint():
		sum, _ := w.healthy(l)
		return point(sum)
	default:
		return w.sent.through(layer.Weight, layer.Bias)
	}
}

func (w *walk) activate(l int, sums intervals) intervals {
	a := w.layers[l-1].Activation
	switch {
	case a.Kind == models.Identity, w.WholeBox && sums.isPoint():
		return sums
	case w.WholeBox:
		return movement(a, sums, w.ranges[l])
	case sums.isPoint():
		_, sent := w.healthy(l)
		return point(sent)
	default:
		return sums.image(a)
	}
}

// movement holds how far neurons move from values within healthy, when their sums move so far.
func movement(a models.Activation, sums, healthy intervals) intervals {
	moved := intervals{sums.lo.Times(a.K()), sums.hi.Times(a.K())}
	if _, dips := a.LowestAt(); dips {
		either := moved.magnitude()
		moved = intervals{either.Neg(), either}
	}
	if possible := a.Range(); possible.Bounded() {
		moved = intervals{moved.lo.Maximum(healthy.hi.Neg().Plus(possible.Lo)), moved.hi.Minimum(healthy.lo.Neg().Plus(possible.Hi))}
	}
	return moved
}

// absolute gives the ends that a faulty value of layer l is measured from, with hi for a rise and
// lo for a fall. Over the box, the furthest rise is from the least fault-free value.
func (w *walk) absolute(l int, sent intervals) intervals {
	if !w.WholeBox {
		return sent
	}
	return intervals{sent.lo.Add(w.ranges[l].hi), sent.hi.Add(w.ranges[l].lo)}
}

// values holds the values themselves of layer l, whether sent holds those or their distances.
func (w *walk) values(l int, sent intervals) intervals {
	if !w.WholeBox {
		return sent
	}
	return intervals{sent.lo.Add(w.ranges[l].lo), sent.hi.Add(w.ranges[l].hi)}
}

// flipping is the perturbation of flips in the signs and mantissas of these values.
func (w *walk) flipping(values intervals, faults int) perturbation {
	open := w.Bits.Of(models.Float32)
	room := values.magnitude().Times(mantissaShare(open))
	if open&signBit == 0 {
		return perturbation{faults, room, room, w.strength}
	}
	return perturbation{faults, room.Add(values.lo.Times(-2).ReLU()), room.Add(values.hi.Times(2).ReLU()), w.strength}
}

// replacing is the perturbation of faults that put any of the values in place of hidden layer l's signals.
func (w *walk) replacing(l int, sent intervals, values models.Interval, faults int) perturbation {
	from := w.absolute(l, sent)
	t := perturbation{faults: faults, fall: from.lo, strength: w.strength}
	if values.Lo != 0 {
		t.fall = from.lo.Plus(-values.Lo)
	}
	if values.Hi > w.layers[l-1].Activation.Range().Lo {
		t.rise = from.hi.Neg().Plus(values.Hi)
	}
	return t
}

// connections is the perturbation of faults on the connections into layer l, which carry sent.
func (w *walk) connections(l int, sent intervals) perturbation {
	switch {
	case !w.Model.OnConnections() || w.Count.In(l) == 0:
		return perturbation{}
	case l > 1 && w.graph == nil:
		return w.replacing(l-1, sent, w.Values(w.layers[l-2].Activation.Range()), w.Count.In(l))
	}
	box := w.senders(l)
	values := intervalsOf(w.scope(), len(box), w.Network.Inputs, func(j int) models.Interval { return w.Values(box[j]) })
	from := w.absolute(l-1, sent)
	return perturbation{w.Count.In(l), values.hi.Sub(from.hi), from.lo.Sub(values.lo), w.strength}
}

// outputs holds each output on its own.
func (w *walk) outputs() intervals {
	l := len(w.layers)
	weights := w.layers[l-1].Weight
	sums := w.connections(l, w.sent).widen(w.perturbation.widen(w.sums(l), weights), weights)
	if !w.Model.OnStored() {
		return sums
	}
	return sums.widened(w.shifts(l).whole(w.Count.In(l)))
}

// Deviations bounds how far faults move each output of a regression: for each row, or in one row
// for the whole box.
func (p *Pass) Deviations(f Faults, strength float64) torch.Tensor {
	return p.afterHead(p.toLastHiddenLayer(f, strength).outputs(), f.WholeBox)
}

// mostPairedClasses limits [walk.margins], whose cost grows with the square of the classes.
const mostPairedClasses = 48

// WorstScores gives class scores in which each rival leads the true class by the most that faults
// can make it.
func (p *Pass) WorstScores(f Faults, strength float64) torch.Tensor {
	w := p.toLastHiddenLayer(f, strength)
	switch {
	case f.WholeBox:
		return p.Healthy().Add(p.againstLabels(w.outputs()))
	case f.Model.OnConnections(), p.layers[p.depth()].Weight.Shape()[0] > mostPairedClasses:
		// Classes do not share a faulty connection, which enters one output.
		return p.againstLabels(w.outputs())
	case f.Model.OnStored():
		return w.addToLeads(w.margins(), w.shifts(len(w.layers)))
	default:
		return w.margins()
	}
}

// againstLabels takes the lower end for each row's true class, and the upper end for its rivals.
func (p *Pass) againstLabels(scores intervals) torch.Tensor {
	return scores.hi.Add(scores.lo.Sub(scores.hi).Mul(p.isTrue()))
}

// isTrue has 1 for each row's true class, and 0 for its rivals.
func (p *Pass) isTrue() torch.Tensor {
	classes := p.layers[p.depth()].Weight.Shape()[0]
	return p.scope().Filled(func(mask []float32) {
		clear(mask)
		for row, label := range p.Labels {
			mask[row*classes+label] = 1
		}
	}, len(p.Labels), classes)
}

// margins bounds each rival's lead as one weighted sum, so that both classes face the same faults.
func (w *walk) margins() torch.Tensor {
	s, output := w.scope(), w.layers[w.depth()]
	shape := output.Weight.Shape()
	classes, senders := shape[0], shape[1]
	present := slices.Compact(slices.Sorted(slices.Values(w.Labels)))
	truths := output.Weight
	if len(present) < classes {
		truths = truths.Rows(s.Indices(present, len(present)))
	}
	leads := output.Weight.Sub(truths.View(-1, 1, senders)).View(-1, senders)
	first := make([]int64, len(w.Labels))
	for row, label := range w.Labels {
		group, _ := slices.BinarySearch(present, label)
		first[row] = int64(group * classes)
	}
	scores := output.sum(w.sent.lo)
	if !w.sent.isPoint() {
		gains := w.sent.hi.Sub(w.sent.lo).Linear(leads.ReLU(), torch.Tensor{})
		scores = scores.Add(gains.Take(ownSums(s, first, classes, len(present)*classes)))
	}
	if w.perturbation.faults > 0 {
		scores = scores.Add(w.perturbation.raise(leads, first, classes))
	}
	return scores
}
