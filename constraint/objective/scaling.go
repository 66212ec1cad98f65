package objective

import (
	"ftnet/models"
	"ftnet/models/op"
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

// Rows rescales a copy of some rows.
func (s Scaling) Rows(m models.Matrix) models.Matrix {
	scaled := models.NewMatrix(m.Rows, m.Cols)
	for i, x := range m.Values {
		scaled.Values[i] = s.Apply(i%m.Cols, x)
	}
	return scaled
}

// Inverse undoes the scaling.
func (s Scaling) Inverse() Scaling {
	var inverse Scaling
	for j, scale := range s.Scale {
		inverse.Shift, inverse.Scale = append(inverse.Shift, -s.Shift[j]/scale), append(inverse.Scale, 1/scale)
	}
	return inverse
}

// foldsOutputs reports whether the last layer, as it is stored, takes in the outputs' scaling.
func (n *Network) foldsOutputs() bool {
	return n.Outputs.Scale != nil && n.Head.None() && !n.OutputsApart
}

// Rescaled returns the [op.Trainable] network that computes the same function between rescaled data.
// Unless its [NodesAreLayers], it takes the inputs as they are, and rescales the outputs in its head.
func Rescaled(net *models.Network, inputs, outputs Scaling) *models.Network {
	net = op.Clone(net)
	if NodesAreLayers(net) {
		inputs.before(net.Node(1).Op)
	} else if outputs.Scale == nil {
		return net
	} else if net.Head.None() {
		net.Head.Activation = models.NewActivation(models.Identity)
	}
	if net.Head.None() {
		outputs.after(net.Node(len(net.Nodes)).Op.(*op.Dense))
	} else {
		outputs.afterHead(&net.Head)
	}
	return net
}

// before changes a first layer to take rescaled inputs.
func (s Scaling) before(first models.Op) {
	switch first := first.(type) {
	case *op.Dense:
		for i := range first.Out {
			for j, w := range first.Into(i) {
				shift, scale := s.Column(j)
				first.Into(i)[j] = w * scale
				first.Bias.Values[i] += w * shift
			}
		}
	case *op.Radial:
		_, scale := s.Column(0)
		for i := range first.Out {
			for j, centre := range first.Centre(i) {
				first.Centre(i)[j] = s.Apply(j, centre)
			}
			first.Sigma.Values[i] /= scale * scale
		}
	}
}

// after changes an output layer to give rescaled outputs.
func (s Scaling) after(last *op.Dense) {
	for k, scale := range s.Scale {
		last.Bias.Values[k] = s.Apply(k, last.Bias.Values[k])
		for j := range last.Into(k) {
			last.Into(k)[j] /= scale
		}
	}
}

// afterHead changes a head to give rescaled outputs.
func (s Scaling) afterHead(head *models.Head) {
	if s.Scale == nil {
		return
	}
	scales, shifts := make([]float64, len(s.Scale)), make([]float64, len(s.Scale))
	copy(shifts, head.Shift)
	for k, scale := range s.Scale {
		scales[k], shifts[k] = head.ScaleOf(k)/scale, s.Apply(k, shifts[k])
	}
	head.Scale, head.Shift = scales, shifts
}
