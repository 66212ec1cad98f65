package chain

import (
	"cmp"
	"math"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Folding and the recognition of activations hide how a file computes. This file keeps what a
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
		refusal.Raise("the model casts its values to %.40s, which rounds them as a quantised network does: use the float model", kind)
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
			if s.drift > 8*models.Float64.Format().Unit {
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
	if !(t.Drift(t.Type) <= 4*t.Type.Precision().Format().Unit) {
		refusal.Raise("a setting is computed from tensor %.80q, and depends on how the runtime rounds: store the result instead", t.Name)
	}
	return t.Uniform()
}

// mostRoundings leaves no bound in any format.
const mostRoundings = 1 << 53

// account is what has been folded into one layer.
type account struct {
	operations int
	drift      float64 // the summed relative errors of constants that the file computes or converts
	swing      float64
	constants  []float64 // nil while the bias is as the file stores it
}

// constantsOf starts the layer's summed magnitudes from its bias.
func (a *account) constantsOf(layer *models.Layer) []float64 {
	if a.constants == nil {
		a.constants = make([]float64, layer.Out)
		for i, bias := range layer.Bias {
			a.constants[i] = math.Abs(bias)
		}
	}
	return a.constants
}

// count notes operations that are folded in.
func (a *account) count(steps []scaling, swing float64) {
	for _, s := range steps {
		a.operations++
		if s.operator == Divide { // a runtime may multiply by the reciprocal
			a.operations++
		}
		a.drift += s.drift + a.drift*s.drift
	}
	a.swing = max(a.swing, 1) * swing
}

// settle writes the account into its layer.
func (b *builder) settle(a *account, layer *models.Layer, name string) {
	file := &layer.File
	file.Sums = cmp.Or(file.Sums, models.Float64)
	file.Activation = cmp.Or(file.Activation, file.Sums)
	if a.operations == 0 && a.drift == 0 {
		return
	}
	roundings := float64(a.operations) + math.Ceil(a.drift/file.Sums.Format().Unit)
	if file.Sums == models.Float64 { // folding here has rounded as much as the file does
		roundings = 2*roundings + float64(layer.In)
	}
	if !(a.drift < 0.5) {
		roundings = mostRoundings
		b.graph.Assume("The file computes constants of layer %.80q whose rounding has no bound, so only a claim in exact arithmetic can hold.", name)
	}
	file.Folded, file.Constants, file.Swing = int(min(roundings, mostRoundings)), a.constantsOf(layer), max(a.swing, 1)
}

// round notes how the file computes a step. An activation answers for the casts next to it, and the
// layer that the step is folded into for all else.
func (b *builder) round(step *Flow) {
	switch step.op.(type) {
	case nil:
		b.casts = coarser(b.casts, step.precision)
	case scaling:
		b.roundCasts()
		b.scalings, b.activated = coarser(b.scalings, step.precision), false
	case dense, radial, distances:
		b.roundCasts()
		b.activated = false
	}
}

func (b *builder) roundCasts() {
	if b.activated {
		b.last().File.Activation = coarser(b.last().File.Activation, b.casts)
	} else {
		b.scalings = coarser(b.scalings, b.casts)
	}
	b.casts = ""
}

// roundScalings hands the precision of the scaling so far to a layer.
func (b *builder) roundScalings(precision *models.Precision) {
	*precision, b.scalings = coarser(*precision, b.scalings), ""
}

// roundActivation notes how the last layer's activation, or the head, is computed.
func (b *builder) roundActivation(how spelling) {
	file := &b.last().File
	file.Activation, file.Steepest = coarser(coarser(how.precision, b.casts), file.Activation), how.steepest
	b.casts, b.activated = "", true
}
