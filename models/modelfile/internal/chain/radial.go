package chain

import (
	"slices"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Graphs spell a radial layer as a difference, its square, a sum, a scaling and exp.
type (
	// offsets gives each input row's difference from every centre.
	offsets struct{ centres *tensor.Tensor }
	// distances gives each input row's Euclidean distance to every centre, or its square.
	distances struct {
		centres *tensor.Tensor
		squared bool
	}
)

// spreadsOver reports whether the flow is rows [n, 1, d] and the constant is centres [m, d].
func (f *Flow) spreadsOver(constant *tensor.Tensor) bool {
	rank := constant.Rank()
	if len(f.shape) != 3 || f.shape[1] != 1 || rank != 2 && (rank != 3 || constant.Shape[0] != 1) {
		return false
	}
	// One centre looks like a mean that is subtracted, except in ftnet's own files, which have no means.
	return (constant.Shape[rank-2] > 1 || f.graph.OwnRecord != nil) && (f.shape[2] == constant.Shape[rank-1] || f.shape[2] == AnyWidth)
}

// Distances gives each row's Euclidean distance to every centre.
func (f *Flow) Distances(centres *tensor.Tensor) *Flow {
	return f.thenShaped(distances{centres: centres}, f.layerShape(centres.Name, centres)).meets(centres)
}

// sum adds along an axis, which only the squared offsets from an RBF's centres may do.
func (f *Flow) sum(axes []int, keep bool) *Flow {
	if square, ok := f.op.(curve); ok && square == (curve{plain: polynomial{2: 1}}) && len(axes) == 1 {
		if from, ok := f.parent.op.(offsets); ok && tensor.Axis(axes[0], 3) == 2 {
			shape := slices.Clone(f.shape[:2])
			if keep {
				shape = append(shape, 1)
			}
			return f.parent.parent.thenShaped(distances{from.centres, true}, shape).standsFor(f.parent.parent, f)
		}
	}
	refusal.Raise("a sum over neurons, as in LayerNorm or pooling, is not supported")
	return nil
}
