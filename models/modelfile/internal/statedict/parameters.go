package statedict

import (
	"math"
	"slices"

	"ftnet/models/modelfile/internal/chain"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Dims has the dim of each hook that computes a tensor of a pickled module, by the tensor's name.
// It is nil for a state dict, which does not record hooks.
type Dims map[string]int

// RefuseParametrisation refuses a tensor that is computed in a way that the file does not tell.
func RefuseParametrisation(name string) {
	refusal.Raise("%.80q has a parametrisation whose code the file does not hold: "+
		"call torch.nn.utils.parametrize.remove_parametrizations before saving", name)
}

// Parameter removes and returns a weight or bias as the module would compute it in eval mode, or nil.
func (f Fields) Parameter(g *chain.Graph, name string, dims Dims) *tensor.Tensor {
	wrapped := "parametrizations." + name + "."
	dim, hooked := dims[name]
	spectral := func(weight, u, v *tensor.Tensor) *tensor.Tensor {
		if weight.Rank() > 2 && !hooked {
			return weight // refused as a convolution
		}
		if !hooked {
			dim = spectralDim(g, weight, u, v)
		}
		return spectralNorm(weight, u, v, dim)
	}
	var value *tensor.Tensor
	var how string
	switch {
	case dims != nil && !hooked:
		return f.take(name)
	case f[name+"_orig"] != nil && f[name+"_mask"] != nil:
		value, how = f.take(name+"_orig").Combine(f.take(name+"_mask"), tensor.Times), "pruning mask"
	case f[name+"_orig"] != nil && f[name+"_u"] != nil && f[name+"_v"] != nil:
		value, how = spectral(f.take(name+"_orig"), f.take(name+"_u"), f.take(name+"_v")), "spectral norm"
	case f[wrapped+"original"] != nil && f[wrapped+"0._u"] != nil && f[wrapped+"0._v"] != nil:
		value, how = spectral(f.take(wrapped+"original"), f.take(wrapped+"0._u"), f.take(wrapped+"0._v")), "spectral norm"
	case f[name+"_g"] != nil && f[name+"_v"] != nil:
		if !hooked {
			dim = lengthDim(f[name+"_g"])
		}
		value, how = tensor.WeightNorm(f.take(name+"_v"), f.take(name+"_g"), dim), "weight norm"
	case f[wrapped+"original0"] != nil && f[wrapped+"original1"] != nil:
		value, how = presumedWeightNorm(g, f.take(wrapped+"original1"), f.take(wrapped+"original0")), "weight norm"
	case f[wrapped+"original"] != nil:
		RefuseParametrisation(f[wrapped+"original"].Name)
	default:
		return f.take(name)
	}
	g.Assume("Tensor %.80q is read with its %s applied.", value.Name, how)
	return value
}

// lengthDim is the dim of a weight norm, as the shape of its lengths shows it.
func lengthDim(lengths *tensor.Tensor) int {
	return slices.IndexFunc(lengths.Shape, func(size int) bool { return size != 1 })
}

// presumedWeightNorm reads a parametrisation with two tensors. The weight norm is PyTorch's only
// one, but a user's own would have the same names.
func presumedWeightNorm(g *chain.Graph, direction, lengths *tensor.Tensor) *tensor.Tensor {
	if _, fits := tensor.NormAxes(direction, lengths); !fits || direction.Rank() < 2 {
		RefuseParametrisation(lengths.Name)
	}
	doubt(g, "The parametrisation of %.80q has the shapes of a weight norm, but the file does not hold its code", lengths.Name)
	return tensor.WeightNorm(direction, lengths, lengthDim(lengths))
}

// spectralNorm divides by the stored estimate of the largest singular value, without iterating.
func spectralNorm(weight, u, v *tensor.Tensor, dim int) *tensor.Tensor {
	matrix := weight
	if axis := tensor.Axis(dim, weight.Rank()); axis > 0 {
		matrix = weight.Permute(slices.Insert(slices.Delete(chain.Axes(weight.Rank()), axis, axis+1), 0, axis))
	}
	matrix = matrix.Reshape(matrix.Shape[0], -1)
	return weight.Rescale(u.Product(matrix.Product(v)), tensor.Over)
}

// spectralDim finds the dim of a spectral norm from the length of u. A square matrix fits both, and
// is refused if its vectors are those of its transpose.
func spectralDim(g *chain.Graph, weight, u, v *tensor.Tensor) int {
	switch {
	case weight.Rank() != 2:
		return 0
	case u.Count() != weight.Shape[0]:
		return 1
	case weight.Shape[0] != weight.Shape[1] || weight.Count() == 1:
		return 0
	}
	// Each power iteration ends by pointing u along W·v, or v along u·W.
	aligned := func(u, v *tensor.Tensor) float64 {
		return max(cosine(u, weight.Product(v)), cosine(v, u.Product(weight)))
	}
	if transposed := aligned(v, u); transposed > 0.9 && transposed > aligned(u, v)+1e-6 {
		refusal.Raise("the spectral norm of %.80q seems to have dim=1, which a state dict does not record: remove the norm before saving, or %s",
			weight.Name, refusal.ExportCure)
	}
	g.Assume("The spectral norm of %.80q is taken to have PyTorch's default dim of 0.", weight.Name)
	doubt(g, "The file does not record the dim of the spectral norm of %.80q, a square matrix", weight.Name)
	return 0
}

func cosine(a, b *tensor.Tensor) float64 {
	dot := func(a, b *tensor.Tensor) float64 { return a.Product(b).Values()[0] }
	return dot(a, b) / math.Sqrt(dot(a, a)*dot(b, b))
}
