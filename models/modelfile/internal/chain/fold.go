package chain

import (
	"cmp"
	"fmt"
	"slices"

	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// each returns the constant that each of a row's features meets.
func (b *builder) each(s scaling, width int) []float64 {
	if width%len(s.values) != 0 {
		refusal.Raise("%d constants do not repeat over rows of %d values, so rows would be treated differently", len(s.values), width)
	}
	b.graph.Spend(width)
	return slices.Repeat(s.values, width/len(s.values))
}

// takePending composes the pending arithmetic as x·scale + shift. Each is nil if it does nothing.
func (b *builder) takePending(width int, place string) (scale, shift []float64) {
	if len(b.pending) == 0 {
		return nil, nil
	}
	scale, shift = slices.Repeat([]float64{1}, width), make([]float64, width)
	for _, s := range b.pending {
		for i, v := range b.each(s, width) {
			switch s.operator {
			case Add:
				shift[i] += v
			case Subtract:
				shift[i] -= v
			case Multiply:
				scale[i], shift[i] = scale[i]*v, shift[i]*v
			default:
				scale[i], shift[i] = scale[i]/v, shift[i]/v
			}
		}
	}
	if !slices.ContainsFunc(scale, func(v float64) bool { return v != 1 }) {
		scale = nil
	}
	if !slices.ContainsFunc(shift, func(v float64) bool { return v != 0 }) {
		shift = nil
	}
	for _, s := range b.pending {
		if scale != nil || shift != nil {
			b.graph.Assume("%s is folded into %s.", cmp.Or(s.source, "Scaling by constants"), place)
		}
	}
	b.pending = nil
	return scale, shift
}

// foldIntoRows folds arithmetic on the last layer's sums into that layer.
func (b *builder) foldIntoRows() {
	layer := b.last()
	// Graphs add a layer's bias as an operation of its own, which is no change worth a note.
	if len(b.pending) > 0 && b.pending[0].operator == Add && b.pending[0].source == "" {
		for i, v := range b.each(b.pending[0], layer.Out) {
			layer.Bias[i] += v
		}
		b.pending = b.pending[1:]
	}
	scale, shift := b.takePending(layer.Out, fmt.Sprintf("layer %d, before any activation", len(b.names)))
	for i, factor := range scale {
		row := layer.Row(i)
		for j := range row {
			row[j] *= factor
		}
		layer.Bias[i] *= factor
		b.requireFinite(row)
	}
	for i, v := range shift {
		layer.Bias[i] += v
	}
	b.requireFinite(layer.Bias)
}

// foldIntoColumns folds arithmetic on the last layer's inputs into that layer.
func (b *builder) foldIntoColumns() {
	layer, number := b.last(), len(b.names)
	place := "layer 1, so the inputs are those that the model is given"
	if number > 1 {
		place = fmt.Sprintf("layer %d. It follows the activation of layer %d, and a fault there strikes before it", number, number-1)
	}
	scale, shift := b.takePending(layer.In, place)
	if scale == nil && shift == nil {
		return
	}
	for i := range layer.Out {
		row := layer.Row(i)
		for j, v := range shift {
			layer.Bias[i] += row[j] * v
		}
		for j, factor := range scale {
			row[j] *= factor
		}
		b.requireFinite(row)
	}
	b.requireFinite(layer.Bias)
}

// foldIntoSigma reads the arithmetic between a squared distance d and exp as −d/σ.
func (b *builder) foldIntoSigma() {
	layer := b.last()
	layer.Sigma = slices.Repeat([]float64{-1}, layer.Out)
	for _, s := range b.pending {
		for i, v := range b.each(s, layer.Out) {
			switch s.operator {
			case Multiply:
				layer.Sigma[i] /= v
			case Divide:
				layer.Sigma[i] *= v
			default:
				refusal.Raise("a constant is added to the squared distances of the radial layer %.80q, which is not supported", b.names[0])
			}
		}
	}
	b.pending = nil
}

func (b *builder) requireFinite(values []float64) {
	if at := tensor.FirstNotFinite(values); at >= 0 {
		refusal.Raise("folding its scaling into layer %.80q gives the weight %v, and every weight must be finite: is a deviation zero?",
			b.names[len(b.names)-1], values[at])
	}
}
