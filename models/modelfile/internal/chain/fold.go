package chain

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

func (s scaling) multiplies() bool { return s.operator == Multiply || s.operator == Divide }

// factor is the size of what one of its constants multiplies by.
func (s scaling) factor(value float64) float64 {
	if s.operator == Divide {
		return math.Abs(1 / value)
	}
	return math.Abs(value)
}

// idle reports whether it changes nothing in any arithmetic.
func (s scaling) idle() bool {
	return s.drift == 0 && !slices.ContainsFunc(s.values, func(v float64) bool { return v != tensor.Truth(s.multiplies()) })
}

// postpone keeps arithmetic until the layer that it folds into is known.
func (b *builder) postpone(s scaling) {
	if !s.idle() {
		b.pending = append(b.pending, s)
	}
}

// each returns the constant that each of a row's features meets.
func (b *builder) each(s scaling, width int) []float64 {
	if width%len(s.values) != 0 {
		refusal.Raise("%d constants do not repeat over rows of %d values, so rows would be treated differently", len(s.values), width)
	}
	b.graph.Spend(width)
	return slices.Repeat(s.values, width/len(s.values))
}

// affine is x·scale + shift. Each is nil if it does nothing. The sizes are the shift as it would be
// if nothing in it cancelled, and are nil if no constant is added.
type affine struct{ scale, shift, sizes []float64 }

// takePending composes the pending arithmetic, and counts it as the last layer's.
func (b *builder) takePending(width int, place string) affine {
	if len(b.pending) == 0 {
		return affine{}
	}
	ones := slices.Repeat([]float64{1}, width)
	scale, shift, sizes := slices.Clone(ones), make([]float64, width), make([]float64, width)
	// The most that the values so far have since grown, and shrunk. A factor of 0 leaves nothing to compare with.
	grown, shrunk := slices.Clone(ones), ones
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
			if !s.multiplies() {
				sizes[i] += math.Abs(v)
				continue
			}
			sizes[i] *= s.factor(v)
			factor := cmp.Or(s.factor(v), 1)
			grown[i], shrunk[i] = max(1, grown[i]*factor), max(1, shrunk[i]/factor)
		}
	}
	b.account().count(b.pending, max(slices.Max(grown), slices.Max(shrunk)))
	folded := affine{unlessAll(scale, 1), unlessAll(shift, 0), unlessAll(sizes, 0)}
	for _, s := range b.pending {
		if folded.scale != nil || folded.shift != nil {
			b.graph.Assume("%s is folded into %s.", cmp.Or(s.source, "Scaling by constants"), place)
		}
	}
	b.pending = nil
	return folded
}

func unlessAll(values []float64, neutral float64) []float64 {
	if slices.ContainsFunc(values, func(v float64) bool { return v != neutral }) {
		return values
	}
	return nil
}

// foldIntoRows folds arithmetic on the last layer's sums into that layer.
func (b *builder) foldIntoRows() {
	layer := b.last()
	b.roundScalings(&layer.File.Sums)
	// Graphs add a layer's bias as an operation of its own, which is no change worth a note.
	if len(b.pending) > 0 && b.pending[0].operator == Add && b.pending[0].source == "" {
		b.addBias(b.pending[0])
		b.pending = b.pending[1:]
	}
	if len(b.pending) == 0 {
		b.requireFinite(layer.Bias)
		return
	}
	constants := b.account().constantsOf(layer)
	folded := b.takePending(layer.Out, fmt.Sprintf("layer %d, before any activation", len(b.names)))
	for i, factor := range folded.scale {
		row := layer.Row(i)
		for j := range row {
			row[j] *= factor
		}
		layer.Bias[i] *= factor
		constants[i] *= math.Abs(factor)
		b.requireFinite(row)
	}
	for i, v := range folded.shift {
		layer.Bias[i] += v
	}
	for i, size := range folded.sizes {
		constants[i] += size
	}
	b.requireFinite(layer.Bias)
}

// addBias adds to the last layer's bias. That counts as folding only if the layer had one.
func (b *builder) addBias(s scaling) {
	layer, account := b.last(), b.account()
	if b.biased {
		account.constantsOf(layer)
		account.operations++
	}
	account.drift += s.drift
	for i, v := range b.each(s, layer.Out) {
		layer.Bias[i] += v
		if account.constants != nil {
			account.constants[i] += math.Abs(v)
		}
	}
	b.biased = true
}

// foldIntoColumns folds arithmetic on the last layer's inputs into that layer.
func (b *builder) foldIntoColumns() {
	layer, number := b.last(), len(b.names)
	b.roundScalings(&layer.File.Sums)
	if len(b.pending) == 0 {
		return
	}
	place := "layer 1, so the inputs are those that the model is given"
	if number > 1 {
		place = fmt.Sprintf("layer %d. It follows the activation of layer %d, and a fault there strikes before it", number, number-1)
		// A graph does not tell an activation's own factor from one that follows it.
		first := b.pending[0]
		b.net.Layer(number - 1).File.OutputsScaled = first.multiplies() && len(first.values) == 1 && first.source == ""
	}
	constants := b.account().constantsOf(layer)
	folded := b.takePending(layer.In, place)
	layer.File.InputsScaled, layer.File.InputsShifted = folded.scale != nil, folded.shift != nil
	for i := range layer.Out {
		row := layer.Row(i)
		for j, v := range folded.shift {
			layer.Bias[i] += row[j] * v
		}
		for j, size := range folded.sizes {
			constants[i] += math.Abs(row[j]) * size
		}
		for j, factor := range folded.scale {
			row[j] *= factor
		}
		b.requireFinite(row)
	}
	b.requireFinite(layer.Bias)
}

// foldIntoHead reads the arithmetic after the final activation or softmax.
func (b *builder) foldIntoHead() {
	file := &b.last().File
	b.roundCasts()
	b.roundScalings(&file.Activation)
	if len(b.pending) == 0 {
		return
	}
	folded := b.takePending(b.net.Outputs(), "the head")
	b.net.Head.Scale, b.net.Head.Shift, file.HeadConstants = folded.scale, folded.shift, folded.sizes
	b.requireFinite(slices.Concat(folded.scale, folded.shift))
}

// foldIntoSigma reads the arithmetic between a squared distance d and exp as −d/σ.
func (b *builder) foldIntoSigma() {
	layer := b.last()
	b.roundScalings(&layer.File.Sums)
	layer.Sigma = slices.Repeat([]float64{-1}, layer.Out)
	var rounded []scaling
	swing := 1.0
	for _, s := range b.pending {
		widest := 1.0
		for i, v := range b.each(s, layer.Out) {
			switch s.operator {
			case Multiply:
				layer.Sigma[i] /= v
			case Divide:
				layer.Sigma[i] *= v
			default:
				refusal.Raise("a constant is added to the squared distances of the radial layer %.80q, which is not supported", b.names[0])
			}
			widest = max(widest, math.Abs(v), math.Abs(1/v))
		}
		if widest > 1 || s.drift != 0 {
			rounded, swing = append(rounded, s), swing*widest
		}
	}
	if len(rounded) > 1 || len(rounded) == 1 && (rounded[0].operator != Divide || rounded[0].drift != 0) { // one division is the layer's own
		b.account().count(rounded, swing)
	}
	b.pending = nil
}

func (b *builder) requireFinite(values []float64) {
	if at := tensor.FirstNotFinite(values); at >= 0 {
		refusal.Raise("folding its scaling into layer %.80q gives the weight %v, and every weight must be finite: is a deviation zero?",
			b.names[len(b.names)-1], values[at])
	}
}

// addCurve adds a spelt-out activation, with the scaling on each side of it.
func (b *builder) addCurve(c curve, how spelling) {
	a, before, after, exact := c.activation()
	if !exact {
		how.precision = coarser(how.precision, models.Float32)
	}
	scale := func(factor float64) {
		if factor != 1 {
			b.postpone(scaling{operator: Multiply, values: []float64{factor}})
		}
	}
	scale(before)
	b.activate(a, how)
	scale(after)
	if how.steepest != 0 {
		b.last().File.Steepest = how.steepest * min(1, math.Abs(before))
	}
}
