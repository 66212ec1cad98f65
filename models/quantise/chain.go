package quantise

import (
	"errors"
	"fmt"
	"math"

	"ftnet/models"
	"ftnet/models/op"
)

// Chain is fully connected layers in int8, in the terms that a file is written in. Its ends are float32.
type Chain struct {
	op.Ends
	Input  models.Coding
	Layers []Layer
}

// Layer turns its sums into codes and then, unless those are what it sends, looks up its activation.
type Layer struct {
	*op.Dense  // with int8 weights and an int32 bias
	Gain       float64
	Activation models.Activation
	Sums, Sent models.Coding
}

// Saturates reports whether an activation needs no operator, as the ends of the codes do its clipping.
func Saturates(a models.Activation) bool { return a.Exact() && a.Range().Contains(0) }

// Spanning is the coding whose codes span a range, and 0.
func Spanning(v models.Interval) models.Coding { return spanning(v.Hull(models.Interval{})) }

// Telling is the part of a range of sums in which the activation's codes still change. Beyond it
// a sum may as well saturate, which leaves finer codes for the rest.
func Telling(a models.Activation, sums models.Interval) models.Interval {
	const places = 256
	halfStep := a.Image(sums).Width() / (2 * op.Codes)
	inward := func(from, to float64) float64 {
		stride, at := (to-from)/places, from
		for i := 0; i < places && a.Image(models.Point(from).Hull(models.Point(at+stride))).Width() < halfStep; i++ {
			at += stride
		}
		return at
	}
	return models.Interval{Lo: inward(sums.Lo, sums.Hi), Hi: inward(sums.Hi, sums.Lo)}
}

// NewChain codes a chain of dense nodes, with any [op.Ends], so that it spans its values on the rows.
// Weights that are already multiples of a 127th of the largest in their matrix keep their codes.
func NewChain(net *models.Network, rows models.Matrix) (*Chain, error) {
	layers, ends := op.SplitEnds(net)
	sums, values := observe(net, rows)
	for i, v := range values {
		if !(max(v.Magnitude(), sums[i].Magnitude()) < math.MaxFloat32) {
			return nil, errors.New("the network overflows float32 on one of the rows: scale the data to moderate values")
		}
	}
	sums, values = sums[len(ends.Before):], values[len(ends.Before):]
	c := &Chain{Ends: ends, Input: spanning(values[0])}
	in := c.Input
	for i, node := range layers.Nodes {
		dense, ok := node.Op.(*op.Dense)
		if !ok {
			return nil, fmt.Errorf("%s is not a fully connected layer", layers.NodeLabel(i+1))
		}
		layer := Layer{Dense: codedDense(dense, in), Gain: node.Gain, Activation: node.Activation}
		layer.codeValues(sums[i+1], values[i+1])
		c.Layers, in = append(c.Layers, layer), layer.Sent
	}
	return c, nil
}

// codedDense rounds the scale down, so that no weight grows past a limit.
func codedDense(dense *op.Dense, in models.Coding) *op.Dense {
	layer := coded(dense, in).(*op.Dense)
	own, largest := &layer.Weights.Codings[0], dense.Weights.Max()
	if lower := float64(math.Nextafter32(float32(own.Scale), 0)); own.Scale*math.MaxInt8 > largest && lower*math.MaxInt8 <= largest {
		own.Scale = lower
	}
	for i, w := range layer.Weights.Values {
		layer.Weights.Values[i] = own.Nearest(w)
	}
	layer.Bias.Format, layer.Bias.Codings = models.Int32, []models.Coding{{Format: models.Int32, Scale: in.Scale * own.Scale}}
	for i, b := range layer.Bias.Values {
		layer.Bias.Values[i] = layer.Bias.Coding(i).Nearest(b)
	}
	return layer
}

// Logistic is the only coding that TensorFlow Lite allows a sigmoid's outputs.
var Logistic = models.Coding{Format: models.Int8, Scale: 1.0 / 256, Zero: math.MinInt8}

func (l *Layer) codeValues(sums, values models.Interval) {
	l.Sent = spanning(values)
	switch {
	case Saturates(l.Activation):
		if values.Width() == 0 { // any scale would do for the rows, but a clip must still hold
			l.Sent = spanning(l.Activation.Image(models.Interval{Lo: -1, Hi: 1}))
		}
		l.Sums = l.Sent
		return
	case l.Activation.Kind == models.Sigmoid:
		l.Sent = Logistic
	case l.Activation.Kind == models.Tanh:
		l.Sent = models.Coding{Format: models.Int8, Scale: 1.0 / 128}
	}
	l.Sums = Spanning(Telling(l.Activation, sums))
	const tries, stretch = 1000, 1 + 0x1p-14
	for i := 0; i < tries && l.nearTie(); i++ {
		l.Sums.Scale = normalScale(l.Sums.Scale * stretch)
		if kind := l.Activation.Kind; kind != models.Sigmoid && kind != models.Tanh { // the entry for 0 heeds only this scale
			l.Sent.Scale = normalScale(l.Sent.Scale * (1 + (stretch-1)/3))
		}
	}
}

// nearTie reports whether a runtime's approximation of the activation could decide one of its codes.
func (l *Layer) nearTie() bool {
	const margin = 2e-3 // of a step; approximations are off by a tenth of that
	for code := range int32(op.Codes) {
		steps := l.Activation.Eval(l.Sums.Value(code+math.MinInt8)) / l.Sent.Scale
		if math.Abs(steps-math.Floor(steps)-0.5) < margin {
			return true
		}
	}
	return false
}

// Codes is what a file stores for a parameter of a [Layer].
func Codes(p models.Parameter) []float64 {
	codes := make([]float64, len(p.Values))
	for i, value := range p.Values {
		codes[i] = float64(p.Codings[0].Code(value))
	}
	return codes
}
