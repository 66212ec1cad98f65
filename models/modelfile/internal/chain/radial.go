package chain

import (
	"cmp"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
	"ftnet/models/op"
)

// Graphs spell a radial layer as a difference, its square, a sum, a scaling and exp.
type (
	// offsets gives each input row's difference from every centre, times a sign.
	offsets struct {
		centres *tensor.Tensor
		sign    float64
	}
	// distances gives each input row's Euclidean distance to every centre, or its square.
	distances struct {
		centres *tensor.Tensor
		squared bool
	}
	// radial has either sigma, or the arithmetic between the squared distances and exp.
	radial struct {
		centres, sigma *tensor.Tensor
		steps          []scaling
		exp            spelling
	}
)

// Radial applies Gaussian basis functions exp(−‖x − c‖²/σ) to the last axis.
func (f *Flow) Radial(name string, centres, sigma *tensor.Tensor) *Flow {
	f, shape := f.into(name, centres)
	if !slices.Equal(sigma.Shape, centres.Shape[:1]) {
		refusal.Raise("layer %.80q has %d centres but sigma has the shape %v", name, centres.Shape[0], sigma.Shape)
	}
	return f.thenShaped(radial{centres: centres, sigma: sigma}, shape).layer(name, centres, sigma)
}

// spreadsOver reports whether the flow is rows [n, 1, d] and the constant is centres [m, d].
func (f *Flow) spreadsOver(constant *tensor.Tensor) bool {
	rank := constant.Rank()
	if len(f.shape) != 3 || f.shape[1] != 1 || rank != 2 && (rank != 3 || constant.Shape[0] != 1) {
		return false
	}
	// One centre looks like a mean that is subtracted, except in ftnet's own files, which have no means.
	return (constant.Shape[rank-2] > 1 || f.graph.OwnRecord != nil) && (f.shape[2] == constant.Shape[rank-1] || f.shape[2] == AnyWidth)
}

func (f *Flow) offsetsFrom(constant *tensor.Tensor, sign float64) *Flow {
	centres := constant.Reshape(constant.Shape[constant.Rank()-2:]...)
	return f.endingIn(centres.Shape[1:]).thenShaped(offsets{centres, sign}, slices.Concat(f.shape[:1], centres.Shape)).meets(centres)
}

// Distances gives each row's Euclidean distance to every centre.
func (f *Flow) Distances(centres *tensor.Tensor) *Flow {
	f, shape := f.into(centres.Name, centres)
	return f.distancesTo(centres, false, shape).meets(centres)
}

func (f *Flow) distancesTo(centres *tensor.Tensor, squared bool, shape []int) *Flow {
	to := f.thenShaped(distances{centres, squared}, shape)
	to.weighed = true
	return to
}

// sumOfSquaredOffsets returns the squared distances that a sum along the axes gives, or nil.
func (f *Flow) sumOfSquaredOffsets(axes []int, keep bool) *Flow {
	if square, ok := f.op.(curve); ok && square == (curve{plain: polynomial{2: 1}}) && len(axes) == 1 {
		if from, ok := f.parent.op.(offsets); ok && tensor.Axis(axes[0], 3) == 2 {
			shape := slices.Clone(f.shape[:2])
			if keep {
				shape = append(shape, 1)
			}
			return f.parent.parent.distancesTo(from.centres, true, shape).standsFor(f.parent.parent, f)
		}
	}
	return nil
}

// speltGaussians returns the radial layer that an exp ends, or nil.
func (f *Flow) speltGaussians() *Flow {
	r, sums, first := radial{exp: f.spelling}, models.Precision(""), f.parent
	for ; first.parent != nil; first = first.parent {
		f.graph.Spend(1)
		sums = coarser(sums, first.precision)
		if s, scales := first.op.(scaling); scales {
			r.steps = append(r.steps, s)
		} else if first.op != nil {
			break
		}
	}
	to, ok := first.op.(distances)
	if !ok || !to.squared {
		return nil
	}
	slices.Reverse(r.steps)
	r.centres = to.centres
	rows := first.parent.Reshape([]int{-1, to.centres.Shape[1]})
	layer := rows.thenShaped(r, []int{rows.shape[0], to.centres.Shape[0]}).layer(to.centres.Name).as(f.kind)
	layer.precision = sums
	return layer.thenShaped(nil, f.shape)
}

func (b *builder) radial(f *Flow, r radial) layout {
	from, out := b.layouts[f.parent], r.centres.Shape[0]
	if !slices.Equal(from.nodes, []int{0}) || from.index != nil || tensor.Count(f.sample) != out {
		refusal.Raise("the radial layer %.80q must read the model's input directly", f.name)
	}
	sigma := b.parameter(r.sigma, out, -1)
	rounded, swing := r.divide(&sigma)
	if !(slices.Min(sigma.Values) > 0) || tensor.FirstNotFinite(sigma.Values) >= 0 {
		refusal.Raise("every sigma of the radial layer %.80q must be positive and finite", f.name)
	}
	l := b.addLayer(f, &op.Radial{In: r.centres.Shape[1], Out: out, Centres: b.parameter(r.centres, 0, 0), Sigma: sigma}, 1, from, r.centres, r.sigma)
	b.closeLayer()
	node := b.node(l)
	node.Activation, node.File.Activation = models.NewActivation(models.Gaussian), cmp.Or(r.exp.precision, f.precision)
	if len(rounded) > 1 || len(rounded) == 1 && (rounded[0].operator != Divide || rounded[0].slip != 0) { // one division is the layer's own
		b.countSteps(node, rounded, swing)
	}
	if r.centres.Slip(r.centres.Type) != 0 { // near a centre, that is any share of the distance
		b.count(node, 0, math.Inf(1), 1)
	}
	return l
}

// divide reads the arithmetic between a squared distance d and exp as −d/σ. It returns the steps
// that round, and the most that they grow or shrink a value.
func (r radial) divide(sigma *models.Parameter) (rounded []scaling, swing float64) {
	swing = 1
	for _, s := range r.steps {
		if !s.multiplies() && !s.idle() || !s.uniform && !slices.Equal(Squeezed(s.shape, nil), r.centres.Shape[:1]) ||
			!s.uniform && tensor.Count(s.over[s.varies()[0]+1:]) != 1 {
			refusal.Raise("the squared distances to the centres %.80q are shifted, or not scaled by one number for each centre", r.centres.Name)
		}
		if s.idle() {
			continue
		}
		widest := 1.0
		for i := range sigma.Values {
			v := s.values[i%len(s.values)]
			if s.operator == Multiply {
				sigma.Values[i] /= v
			} else {
				sigma.Values[i] *= v
			}
			widest = max(widest, math.Abs(v), math.Abs(1/v))
		}
		sigma.Absent = false
		if s.name != "" && len(s.values) == len(sigma.Values) {
			sigma.Name, sigma.Format = s.name, s.format
		}
		if widest > 1 || s.slip != 0 {
			rounded, swing = append(rounded, s), swing*widest
		}
	}
	return rounded, swing
}
