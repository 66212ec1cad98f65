package objective

import (
	"math"
	"slices"

	"ftnet/internal/lists"
	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/op"
)

// signal holds a node's values under faults. A few of them may be struck: those lie in reach, and
// all others in sent. Operators that treat each value on its own keep it so, which is what makes a
// fault before a skip connection count once, and not once for each neuron.
type signal struct {
	sent, reach intervals
	// copies says, for each node, how many values one of its faults can have struck. It is nil if none is struck.
	copies []int
}

// whole is a signal of which no value is struck.
func whole(v intervals) signal { return signal{sent: v, reach: v} }

// each applies a function that never falls to both ends.
func (v intervals) each(f func(torch.Tensor) torch.Tensor) intervals {
	if v.isPoint() {
		return point(f(v.lo))
	}
	return intervals{f(v.lo), f(v.hi)}
}

func (x signal) each(f func(intervals) intervals) signal {
	if x.copies == nil {
		return whole(f(x.sent))
	}
	return signal{f(x.sent), f(x.reach), x.copies}
}

// joinSignals puts some nodes' signals side by side.
func joinSignals(from []int, of []signal) signal {
	if len(from) == 1 {
		return of[from[0]]
	}
	join := func(part func(signal) intervals) intervals {
		lo := sideBySide(from, func(node int) torch.Tensor { return part(of[node]).lo })
		if !slices.ContainsFunc(from, func(node int) bool { return !part(of[node]).isPoint() }) {
			return point(lo)
		}
		return intervals{lo, sideBySide(from, func(node int) torch.Tensor { return part(of[node]).hi })}
	}
	joined := whole(join(func(x signal) intervals { return x.sent }))
	for _, node := range from {
		joined.copies = added(joined.copies, of[node].copies, 1)
	}
	if joined.copies != nil {
		joined.reach = join(func(x signal) intervals { return x.reach })
	}
	return joined
}

// added is a + times·b, in which the shorter list goes on with zeros.
func added(a, b []int, times int) []int {
	sum := slices.Clone(a)
	for i, n := range b {
		if i == len(sum) {
			sum = append(sum, 0)
		}
		sum[i] += times * n
	}
	return sum
}

// struckAt lets the faults of a node take values to within reach.
func (x signal) struckAt(node int, reach intervals) signal {
	own := append(make([]int, node), 1)
	return signal{x.sent, intervals{x.reach.lo.Minimum(reach.lo), x.reach.hi.Maximum(reach.hi)}, added(x.copies, own, 1)}
}

// perturbation is how far so many struck values can leave sent.
func (x signal) perturbation(struck int) perturbation {
	if struck == 0 {
		return perturbation{}
	}
	t := perturbation{faults: struck, rise: x.reach.hi.Sub(x.sent.hi), fall: x.sent.lo.Sub(x.reach.lo), strength: 1}
	if t.rise.Max().Item() <= 0 {
		t.rise = torch.Tensor{}
	}
	return t
}

// mean holds each row's mean, as a column.
func (x signal) mean(struck int) intervals {
	s, width := x.sent.lo.Scope(), x.sent.lo.Shape()[1]
	weights := s.Zeros(1, width).Plus(1 / float64(width))
	return x.perturbation(struck).widen(x.sent.through(weights, torch.Tensor{}), weights)
}

// enclose passes values through the operator of a node that is not dense. At most so many are struck.
func (node *graphNode) enclose(x signal, struck int) signal {
	switch o := node.Op.(type) {
	case *op.Clip:
		return x.each(func(v intervals) intervals { return v.each(node.apply) })
	case *op.LayerNorm:
		return encloseNormalised(o, x, struck)
	}
	x.copies = added(nil, x.copies, node.linear.fanOut)
	return x.each(node.linear.enclose)
}

// move is enclose for distances from the fault-free values.
func (node *graphNode) move(x signal) signal {
	switch o := node.Op.(type) {
	case *op.Clip:
		return x
	case *op.LayerNorm:
		if x.copies == nil && x.sent.isPoint() {
			return x
		}
		// With little variance anywhere in the box, a value can go from one end of its range to the other.
		far := x.sent.lo.Scope().Floats(lists.Map(o.Weight.Values, math.Abs), 1, o.Width).Times(2 * math.Sqrt(float64(o.Width)))
		return whole(intervals{far.Neg(), far})
	}
	x.copies = added(nil, x.copies, node.linear.fanOut)
	return x.each(node.linear.move)
}

func normalise(o *op.LayerNorm, x torch.Tensor) torch.Tensor {
	mean := func(t torch.Tensor) torch.Tensor { return t.Sum(1).View(-1, 1).Times(1 / float64(o.Width)) }
	centred := x.Sub(mean(x))
	s := x.Scope()
	return centred.Div(mean(centred.Square()).Plus(o.Eps).Sqrt()).Mul(s.Floats(o.Weight.Values, o.Width)).Add(s.Floats(o.Bias.Values, o.Width))
}

// encloseNormalised lets the struck values move the mean and the variance, and so all the others.
func encloseNormalised(o *op.LayerNorm, x signal, struck int) signal {
	mean := x.mean(struck)
	centred := x.each(func(v intervals) intervals { return intervals{v.lo.Sub(mean.hi), v.hi.Sub(mean.lo)} })
	variance := centred.each(func(v intervals) intervals {
		return intervals{v.lo.ReLU().Add(v.hi.Neg().ReLU()).Square(), v.magnitude().Square()}
	}).mean(struck)
	deviation := variance.each(func(t torch.Tensor) torch.Tensor { return t.ReLU().Plus(o.Eps).Sqrt() })
	most, s := math.Sqrt(float64(o.Width)), mean.lo.Scope()
	weights, bias := s.Floats(o.Weight.Values, o.Width), s.Floats(o.Bias.Values, o.Width)
	return centred.each(func(v intervals) intervals {
		lo := v.lo.Div(deviation.lo).Minimum(v.lo.Div(deviation.hi)).AtLeast(-most).Mul(weights)
		hi := v.hi.Div(deviation.lo).Maximum(v.hi.Div(deviation.hi)).AtMost(most).Mul(weights)
		return intervals{lo.Minimum(hi).Add(bias), lo.Maximum(hi).Add(bias)}
	})
}

// activated passes values through a node's activation.
func (node *graphNode) activated(x signal) signal {
	if node.Activation.Kind == models.Identity {
		return x
	}
	return x.each(func(v intervals) intervals { return v.image(node.Activation) })
}
