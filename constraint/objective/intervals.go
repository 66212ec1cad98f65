package objective

import (
	"ftnet/internal/torch"
	"ftnet/models"
)

// intervals holds a lower and an upper end for each neuron of each row.
type intervals struct{ lo, hi torch.Tensor }

func point(t torch.Tensor) intervals { return intervals{t, t} }

func (v intervals) isPoint() bool { return v.lo == v.hi }

func (v intervals) magnitude() torch.Tensor { return v.lo.Neg().Maximum(v.hi) }

// widened moves both ends outward, if there is anything to move them by.
func (v intervals) widened(by torch.Tensor) intervals {
	if !by.Exists() {
		return v
	}
	return intervals{v.lo.Sub(by), v.hi.Add(by)}
}

// through is interval arithmetic for a dense layer's sums.
func (v intervals) through(weight, bias torch.Tensor) intervals {
	centre := v.lo.Add(v.hi).Times(0.5).Linear(weight, bias)
	radius := v.hi.Sub(v.lo).Times(0.5).Linear(weight.Abs(), torch.Tensor{})
	return intervals{centre.Sub(radius), centre.Add(radius)}
}

// image is [models.Activation.Image] for a dense layer.
func (v intervals) image(a models.Activation) intervals {
	lo, hi := activate(a, v.lo), activate(a, v.hi)
	if at, dips := a.LowestAt(); dips {
		return intervals{activate(a, v.lo.AtLeast(at).Minimum(v.hi)), lo.Maximum(hi)}
	}
	return intervals{lo, hi}
}

// intervalsOf makes one row of the intervals that each gives for columns 0…n−1, rescaled.
func intervalsOf(s *torch.Scope, n int, scaling Scaling, each func(j int) models.Interval) intervals {
	lo, hi := make([]float64, n), make([]float64, n)
	for j := range n {
		v := each(j)
		lo[j], hi[j] = scaling.Apply(j, v.Lo), scaling.Apply(j, v.Hi)
	}
	return intervals{s.Floats(lo, 1, n), s.Floats(hi, 1, n)}
}

// ranges holds the inputs, and then each hidden layer's fault-free outputs, over a bounded box.
func (n *Network) ranges(box models.Box) []intervals {
	ranges := []intervals{intervalsOf(n.scope(), len(box), n.Inputs, func(j int) models.Interval { return box[j] })}
	for l, layer := range n.Layers[:n.depth()] {
		if layer.Radial() {
			zeros := n.scope().Zeros(1, layer.Weight.Shape()[0])
			ranges = append(ranges, intervals{zeros, zeros.Plus(1)})
		} else {
			ranges = append(ranges, ranges[l].through(layer.Weight, layer.Bias).image(layer.Activation))
		}
	}
	return ranges
}
