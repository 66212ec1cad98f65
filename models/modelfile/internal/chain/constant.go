package chain

import (
	"cmp"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// constant is a tensor that meets a flow element by element.
type constant struct {
	name        string
	format      models.Precision
	codings     []models.Coding
	place       *models.Place
	values      []float64
	shape, over []int // its own and the flow's, with as many axes
	uniform     bool
	slip        float64 // the largest relative error of the values, as the file computes with them
}

type (
	scaling struct {
		constant
		operator Operator
	}
	// limit clips each element from below or from above.
	limit struct {
		constant
		upper bool
	}
	// prelu holds the slopes below 0.
	prelu struct{ constant }
)

// constant loads a tensor that broadcasts to the flow's shape.
func (f *Flow) constant(t *tensor.Tensor) constant {
	if t.FromBatch {
		refusal.Raise("the values are combined with a size of the batch, so a row's output depends on the other rows")
	}
	t = t.Unrepeated()
	values := t.Values()
	return constant{name: t.Name, format: t.Format(), codings: t.Codings(), place: t.Place(), values: values, shape: ranked(t.Shape, len(f.shape)), over: f.shape,
		uniform: slices.Min(values) == slices.Max(values), slip: t.Slip(cmp.Or(f.kind, tensor.Float32))}
}

func (c constant) requireFinite() {
	if at := tensor.FirstNotFinite(c.values); at >= 0 {
		refusal.Raise("tensor %.80q gives the constant %v, and every weight must be finite", c.name, c.values[at])
	}
}

// varies lists the axes along which the values may differ.
func (c constant) varies() []int {
	return slices.DeleteFunc(Axes(len(c.shape)), func(axis int) bool { return c.uniform || c.shape[axis] == 1 })
}

// within is the constant for one sample of its flow. Only a uniform one can reach across a batch.
func (c constant) within(f *Flow) constant {
	for axis, size := range c.shape {
		if size != 1 && size != f.sample[axis] {
			c.values, c.shape = c.values[:1], ones(len(c.shape))
			break
		}
	}
	return c
}

func (s scaling) multiplies() bool { return s.operator == Multiply || s.operator == Divide }

// factor is the size of what one of its constants multiplies by.
func (s scaling) factor(value float64) float64 {
	if s.operator == Divide {
		return math.Abs(1 / value)
	}
	return math.Abs(value)
}

// gain is the one number that it multiplies by, or NaN.
func (s scaling) gain() float64 {
	switch {
	case s.uniform && s.operator == Multiply:
		return s.values[0]
	case s.uniform && s.operator == Divide:
		return 1 / s.values[0]
	}
	return math.NaN()
}

// idle reports whether it changes nothing in any arithmetic.
func (s scaling) idle() bool {
	return s.slip == 0 && s.uniform && s.values[0] == tensor.Truth(s.multiplies())
}

// broadcast gives the flow the shape that it has after an element-wise operation with a constant.
func (f *Flow) broadcast(t *tensor.Tensor) *Flow {
	if t.Count() > 1 { // the constant tells a sample's shape, and the first layer's width will bear that out or not
		f = f.endingIn(t.Shape[slices.IndexFunc(t.Shape, func(size int) bool { return size != 1 }):])
	}
	var shape []int
	if refusal.Catch(func() { shape = tensor.BroadcastShape(f.shape, t.Shape) }) != nil || t.Count() == 0 {
		refusal.Raise("a constant of shape %s does not match the rows of a value of shape %s", describe(t.Shape), describe(f.shape))
	}
	return f.expanded(shape)
}

func (f *Flow) scale(operator Operator, t *tensor.Tensor) *Flow {
	if operator == Subtract && !t.FromBatch && f.spreadsOver(t) {
		return f.offsetsFrom(t, 1)
	}
	scaled := f.broadcast(t).scaled(operator, t)
	return cmp.Or(scaled.endsActivation(), scaled)
}

// scaled is arithmetic with a tensor that broadcasts to the flow's shape.
func (f *Flow) scaled(operator Operator, t *tensor.Tensor) *Flow {
	c := f.constant(t)
	c.requireFinite()
	scaled := f.then(scaling{c, operator})
	// Before the first layer of a file that records no input type, the constant's is the best evidence.
	scaled.precision = cmp.Or(f.kind.Precision(), t.Type.Precision())
	return scaled
}

// endsActivation returns the activation whose spelling a new scaling completes, or nil.
func (f *Flow) endsActivation() *Flow {
	s, last := f.op.(scaling), f.parent.uncast()
	if !(s.gain() > 0) || s.slip > 2*models.Float32.Format().Unit {
		return nil
	}
	if c, ok := last.op.(curve); ok { // as the half of GELU, or the sixth of hardswish
		c = c.scaled(polynomial{s.gain()})
		if a, _, after, _ := c.activation(); a.Kind != models.Unknown && after == 1 {
			return last.parent.then(c).standsFor(last.parent, f)
		}
	}
	a, ok := last.op.(activation)
	if !ok {
		return nil
	}
	if a.Kind == models.ELU && near(a.Alpha, models.SELUAlpha) && near(s.gain(), models.SELUScale) {
		return last.parent.ELU(a.Alpha, 1, s.gain()).standsFor(last.parent, f)
	}
	first := last.parent.uncast()
	inner, ok := first.op.(scaling)
	if !ok || !inner.multiplies() || !inner.uniform || inner.operator == s.operator || inner.values[0] != s.values[0] || a.Alpha != 1 {
		return nil
	}
	switch {
	case a.Kind == models.Softplus && s.operator == Divide: // softplus(β·z)/β
		whole := first.parent.Activate(models.Activation{Kind: models.Softplus, Alpha: s.values[0]}).standsFor(first.parent, f)
		if last.steepest != 0 {
			whole.steepest = last.steepest / s.values[0]
		}
		return whole
	case a.Kind == models.ELU && s.operator == Multiply: // α·ELU(z/α)
		return first.parent.CELU(s.values[0]).standsFor(first.parent, f)
	}
	return nil
}
