package kernel

import "ftnet/models"

// Layer is a network's layer, dense or radial, laid out for many rows at once.
type Layer[T Float] struct {
	source  *models.Layer
	weights Packed[T]
}

// Pack lays out the layer, which must not change afterwards.
func (l *Layer[T]) Pack(layer *models.Layer) {
	l.source = layer
	l.weights.Pack(layer.Weights, layer.In, layer.Out, 1, layer.In)
}

// PreActivate sets m rows of sums to the activation's arguments for m rows of inputs.
func (l *Layer[T]) PreActivate(sums, inputs []T, m int) {
	in, out := l.source.In, l.source.Out
	if l.source.Radial() {
		l.weights.SquaredDistances(sums, out, inputs, in, m)
	} else {
		l.weights.Mul(sums, out, inputs, in, m)
	}
	for i := range m {
		row := sums[i*out : (i+1)*out]
		for j, sigma := range l.source.Sigma {
			row[j] /= T(sigma)
		}
		for j, bias := range l.source.Bias {
			row[j] += T(bias)
		}
	}
}
