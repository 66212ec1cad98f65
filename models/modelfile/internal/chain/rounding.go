package chain

import (
	"cmp"
	"math"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Recognising an activation, and computing constants ahead, hide how a file computes. This file keeps what a
// proof needs of that, for [models.Computation].

// spelling is how the file computes one operation.
type spelling struct {
	precision models.Precision // the coarsest format that it rounds to; empty if that is not known yet
	steepest  float64          // as in [models.Computation]
}

// coarser is the format that rounds more. It must also be the one that overflows first.
func coarser(p, q models.Precision) models.Precision {
	if p != q && (p == models.Float16 || q == models.Float16) && (p == models.BFloat16 || q == models.BFloat16) {
		refusal.Raise("a layer computes in both float16 and bfloat16, which is not supported: use one of them")
	}
	return p.Coarser(q)
}

// lesser is the lesser of two limits, of which 0 is none.
func lesser(a, b float64) float64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// integer reports whether the flow is an input of whole numbers that has not been cast yet.
func (f *Flow) integer() bool { return f.kind != "" && !f.kind.Float() }

// as marks a new flow as computed in a type, and as holding it.
func (f *Flow) as(kind tensor.Type) *Flow {
	f.kind, f.precision = kind, kind.Precision()
	return f
}

// meets marks a new layer as computed with the tensors, of which some may be nil.
func (f *Flow) meets(tensors ...*tensor.Tensor) *Flow {
	precision, narrow := f.precision, false
	for _, t := range tensors {
		switch {
		case t == nil:
		case t.Type.Float() && t.Type.Size() == 1:
			narrow = true
		default:
			precision = coarser(precision, t.Type.Precision())
		}
	}
	if narrow && precision != models.Float16 {
		precision = models.BFloat16
	}
	if narrow {
		f.graph.Assume("The file does not say what its 8-bit floats are computed in, which is taken to be %s.", precision)
	}
	return f.as(tensor.Type(precision))
}

// Cast converts a value to another type. A flow must stay a float, unless it holds class indices.
// The empty type is that of an input which the file does not describe.
func (g *Graph) Cast(v Value, kind tensor.Type) Value {
	f, ok := v.(*Flow)
	switch {
	case !ok && kind == "":
		return Required(v).Floats()
	case !ok:
		return Required(v).Cast(kind)
	case f.Decided() || kind == f.kind || kind == "":
		return f
	case kind.Size() < 2 || !kind.Float():
		refusal.Raise("the model casts its values to %.40s, which rounds them: use the float model, or one that is quantised with QuantizeLinear", kind)
	}
	cast := f.then(nil).as(kind)
	if f.kind == "" && f.parent != nil { // what came before ran in the caller's type, which is float32 by default
		cast.precision = coarser(cast.precision, models.Float32)
	}
	return cast
}

// uncast goes back over casts.
func (f *Flow) uncast() *Flow {
	for f.op == nil && f.parent != nil && f.kind != f.parent.kind {
		f.graph.Spend(1)
		f = f.parent
	}
	return f
}

// standsFor marks a new flow as the meaning of others, all computed from base. Its operation takes
// over their spelling, and the flow takes the first one's type.
func (f *Flow) standsFor(base *Flow, spelt ...*Flow) *Flow {
	own := f.core()
	for _, step := range spelt {
		for growth := 1.0; step != base; step = step.parent {
			own.precision, own.steepest = coarser(own.precision, step.precision), lesser(own.steepest, step.steepest)
			s, scales := step.op.(scaling)
			if scales && s.multiplies() {
				growth *= max(1, s.factor(s.values[0]))
			}
			if s.slip > 8*models.Float64.Format().Unit {
				own.precision = coarser(own.precision, models.Float32)
			}
			if growth > 16 && own.precision != "" { // more than any usual spelling has
				own.steepest = lesser(own.steepest, own.precision.Format().Largest/growth/growth)
			}
		}
	}
	f.kind = spelt[0].kind
	return f
}

// core goes back from an activation's own scaling to the activation.
func (f *Flow) core() *Flow {
	for {
		if _, scales := f.op.(scaling); !scales {
			return f
		}
		f = f.parent
	}
}

// Approximate marks a new activation as known only to float32's accuracy.
func (f *Flow) Approximate() {
	own := f.core()
	own.precision = coarser(own.precision, models.Float32)
}

// Setting is the one value of a constant that shapes an activation, such as a clip's limit.
func Setting(t *tensor.Tensor) (value float64, uniform bool) {
	if !(t.Slip(t.Type) <= 4*t.Type.Precision().Format().Unit) {
		refusal.Raise("a setting is computed from tensor %.80q, and depends on how the runtime rounds: store the result instead", t.Name)
	}
	return t.Uniform()
}

// mostRoundings leaves no bound in any format.
const mostRoundings = 1 << 53

// cast lowers a flow that changes no value but by rounding. An activation answers for the casts
// that follow it, and else the next node does.
func (b *builder) cast(f *Flow) layout {
	l := b.layouts[f.parent]
	if node := b.unshared(l); node != nil && node.Activation.Kind != models.Identity {
		node.File.Activation = coarser(node.File.Activation, f.precision)
	} else {
		l.casts = coarser(l.casts, f.precision)
	}
	return l
}

// count notes roundings that a node's numbers do not show: operations that it stands for, and the
// relative error of constants that the file computes or converts.
func (b *builder) count(node *models.Node, operations int, slip, swing float64) {
	if operations == 0 && slip == 0 {
		return
	}
	file := &node.File
	sums := cmp.Or(file.Sums, models.Float32)
	roundings := float64(operations) + math.Ceil(slip/sums.Format().Unit)
	if sums == models.Float64 { // the reader has rounded as much as the file does
		roundings *= 2
	}
	if !(slip < 0.5) {
		roundings = mostRoundings
		b.graph.Assume("The file computes constants of %.80q whose rounding has no bound, so only a claim in exact arithmetic can hold.", node.Name)
	}
	file.Folded, file.Swing = int(min(float64(file.Folded)+roundings, mostRoundings)), max(file.Swing, 1)*swing
}

// countSteps notes arithmetic that has become a part of a node.
func (b *builder) countSteps(node *models.Node, steps []scaling, swing float64) {
	operations, slip := len(steps), 0.0
	for _, s := range steps {
		if s.operator == Divide { // a runtime may multiply by the reciprocal
			operations++
		}
		slip += s.slip + slip*s.slip
	}
	b.count(node, operations, slip, swing)
}
