package objective

import (
	"ftnet/models"
)

// Scaling maps column j of the data to (x − Shift[j]) / Scale[j]. The zero value changes nothing.
// A radial network needs one scale for all its inputs.
type Scaling struct{ Shift, Scale []float64 }

// Column gives the shift and scale of column j.
func (s Scaling) Column(j int) (shift, scale float64) {
	if s.Scale == nil {
		return 0, 1
	}
	return s.Shift[j], s.Scale[j]
}

// Apply rescales a value of column j.
func (s Scaling) Apply(j int, x float64) float64 {
	shift, scale := s.Column(j)
	return (x - shift) / scale
}

func (s Scaling) inverse() Scaling {
	var inverse Scaling
	for j, scale := range s.Scale {
		inverse.Shift, inverse.Scale = append(inverse.Shift, -s.Shift[j]/scale), append(inverse.Scale, 1/scale)
	}
	return inverse
}

// Rescaled returns the network that computes the same function between rescaled data.
func Rescaled(net *models.Network, inputs, outputs Scaling) *models.Network {
	net = net.Clone()
	first, last := net.Layer(1), net.Output()
	for i := range first.Out {
		for j, w := range first.Row(i) {
			if shift, scale := inputs.Column(j); first.Radial() {
				first.Row(i)[j] = inputs.Apply(j, w)
			} else {
				first.Row(i)[j] = w * scale
				first.Bias[i] += w * shift
			}
		}
		if _, scale := inputs.Column(0); first.Radial() {
			first.Sigma[i] /= scale * scale
		}
	}
	if head := net.Head; !head.None() && outputs.Scale != nil {
		net.Head.Scale, net.Head.Shift = make([]float64, last.Out), make([]float64, last.Out)
		copy(net.Head.Shift, head.Shift)
		for k, scale := range outputs.Scale {
			net.Head.Scale[k], net.Head.Shift[k] = head.ScaleOf(k)/scale, outputs.Apply(k, net.Head.Shift[k])
		}
		return net
	}
	for k := range last.Out {
		_, scale := outputs.Column(k)
		last.Bias[k] = outputs.Apply(k, last.Bias[k])
		for j := range last.Row(k) {
			last.Row(k)[j] /= scale
		}
	}
	return net
}
