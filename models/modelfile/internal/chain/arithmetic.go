package chain

import (
	"cmp"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
	"ftnet/models/modelfile/internal/tensor"
)

// Operator is an element-wise operation on two values.
type Operator string

// The operators.
const (
	Add      Operator = "add"
	Subtract Operator = "subtract"
	Multiply Operator = "multiply"
	Divide   Operator = "divide"
	Power    Operator = "power"
	Maximum  Operator = "maximum"
	Minimum  Operator = "minimum"
	Greater  Operator = "greater"
	AtLeast  Operator = "greater-or-equal"
	AtMost   Operator = "less-or-equal"
	Equal    Operator = "test for equality"
	Unequal  Operator = "test for inequality"
	Less     Operator = "less"
)

type (
	// clip limits every element to a range, of which either end may be infinite.
	clip models.Interval
	// function is an element-wise function that only makes sense as a part of an activation.
	function string
	// comparison is true above a threshold, or below it. The activations that use one are continuous there.
	comparison struct {
		threshold float64
		above     bool
	}
)

// withConstant computes flow ∘ constant.
func (f *Flow) withConstant(operator Operator, constant *tensor.Tensor) *Flow {
	f = f.promotedBy(constant)
	switch operator {
	case Add, Subtract, Multiply, Divide:
		return f.scale(operator, constant, "")
	}
	value, uniform := Setting(constant)
	if !uniform || constant.FromBatch {
		refusal.Raise("a %s with a constant that differs between neurons is not supported: a layer has one activation", operator)
	}
	if constant.Drift(constant.Type) != 0 { // it is as accurate as its own type
		f = f.then(nil)
		f.precision = coarser(f.precision, constant.Type.Precision())
	}
	f = f.broadcast(constant)
	switch operator {
	case Maximum:
		return f.Clip(value, math.Inf(1))
	case Minimum:
		return f.Clip(math.Inf(-1), value)
	case Power:
		return f.power(value)
	case Equal, Unequal:
		Unsupported(string(operator))
	}
	return f.then(comparison{value, operator == Greater || operator == AtLeast})
}

// fromConstant computes constant ∘ flow.
func (f *Flow) fromConstant(operator Operator, constant *tensor.Tensor) *Flow {
	f = f.promotedBy(constant)
	switch operator {
	case Subtract:
		if f.spreadsOver(constant) && constant.Shape[constant.Rank()-2] > 1 {
			return f.withConstant(Subtract, constant) // only its square is ever used
		}
		return f.Times(-1).withConstant(Add, constant)
	case Divide, Power:
		refusal.Raise("a %s of a constant by a computed value is not supported", operator)
	case Greater, AtLeast:
		operator = Less
	case Less, AtMost:
		operator = Greater
	}
	return f.withConstant(operator, constant)
}

// promotedBy turns an input of whole numbers into floats, as arithmetic with a float constant does.
func (f *Flow) promotedBy(constant *tensor.Tensor) *Flow {
	if f.integer() {
		return f.then(nil).as(constant.WithIntegers())
	}
	return f
}

// Times multiplies every element by a number.
func (f *Flow) Times(factor float64) *Flow {
	if factor == 1 {
		return f
	}
	return f.withConstant(Multiply, f.graph.Scalar(factor))
}

// broadcast gives the flow the shape that it has after an element-wise operation with a constant.
func (f *Flow) broadcast(constant *tensor.Tensor) *Flow {
	own := f.shape
	if last := len(own) - 1; last >= 0 && own[last] == AnyWidth && constant.Rank() > 0 {
		if constant.Count() == 1 {
			return f
		}
		// The constant tells a sample's shape, and the first layer's width will bear that out or not.
		sample := constant.Shape
		for sample[0] == 1 {
			sample = sample[1:]
		}
		own = slices.Concat(own[:last], sample)
	}
	var shape []int
	if refusal.Catch(func() { shape = tensor.BroadcastShape(own, constant.Shape) }) != nil || tensor.Count(shape) != tensor.Count(own) {
		refusal.Raise("a constant of shape %s does not match the rows of a value of shape %s", describe(constant.Shape), describe(f.shape))
	}
	if slices.Equal(shape, f.shape) {
		return f
	}
	f.requireRows("a broadcast")
	return f.thenShaped(nil, shape)
}

func (f *Flow) scale(operator Operator, constant *tensor.Tensor, source string) *Flow {
	if constant.FromBatch {
		refusal.Raise("the values are combined with a size of the batch, so a row's output depends on the other rows")
	}
	if operator == Subtract && source == "" && f.spreadsOver(constant) {
		centres := constant.Reshape(constant.Shape[constant.Rank()-2:]...)
		return f.thenShaped(offsets{centres}, slices.Concat(f.shape[:1], centres.Shape)).meets(centres)
	}
	f = f.broadcast(constant)
	values := f.period(constant)
	if at := tensor.FirstNotFinite(values); at >= 0 {
		refusal.Raise("tensor %.80q gives the constant %v, and every weight must be finite", constant.Name, values[at])
	}
	if folded := f.softplusWithBeta(operator, values); folded != nil {
		return folded
	}
	if c, ok := f.op.(curve); ok && c.gate != nil && operator == Multiply && source == "" && slices.Equal(values, []float64{0.5}) && constant.Drift(constant.Type) == 0 {
		return f.parent.then(c.scaled(polynomial{0.5})).standsFor(f.parent, f) // exporters end GELU with its half
	}
	// Before the first layer of a file that records no input type, the constant's is the best evidence.
	precision := cmp.Or(f.kind.Precision(), constant.Type.Precision())
	scaled := f.then(scaling{operator, values, source, constant.Drift(cmp.Or(f.kind, tensor.Float32))})
	scaled.precision = precision
	return scaled
}

// period lists the constant that each element meets, up to where the list repeats.
func (f *Flow) period(constant *tensor.Tensor) []float64 {
	if value, uniform := constant.Uniform(); uniform {
		return []float64{value}
	}
	shape := f.shape
	if f.byColumns {
		shape = []int{shape[1], shape[0]}
		constant = constant.Expand([]int{1, 1}).Transpose()
	}
	first := slices.IndexFunc(constant.Shape, func(size int) bool { return size != 1 })
	if first < 0 {
		return constant.Values()
	}
	varying := constant.Shape[first:]
	covered := shape[len(shape)-len(varying):]
	if slices.ContainsFunc(covered, Dynamic) {
		refusal.Raise("a constant of shape %v meets a value of shape %s, whose sizes the file does not record: export it with an example input",
			constant.Shape, describe(f.shape))
	}
	return constant.Reshape(varying...).Expand(covered).Values()
}

// softplusWithBeta recognises softplus(β·z)/β, which is how graphs spell softplus's parameter.
func (f *Flow) softplusWithBeta(operator Operator, values []float64) *Flow {
	softplus := f.uncast()
	if operator != Divide || len(values) != 1 || values[0] <= 0 || softplus.op != activation(models.NewActivation(models.Softplus)) {
		return nil
	}
	scaled := softplus.parent.uncast()
	inner, ok := scaled.op.(scaling)
	if !ok || inner.operator != Multiply || !slices.Equal(inner.values, values) {
		return nil
	}
	folded := scaled.parent.Activate(models.Activation{Kind: models.Softplus, Alpha: values[0]}).standsFor(scaled.parent, f)
	if softplus.steepest != 0 {
		folded.steepest = softplus.steepest / values[0]
	}
	return folded
}

// Clip limits every element to lo…hi. Two clips in a row become one.
func (f *Flow) Clip(lo, hi float64) *Flow {
	spelt := f
	if earlier, ok := f.uncast().op.(clip); ok {
		f, lo, hi = f.uncast().parent, max(lo, earlier.Lo), min(hi, earlier.Hi)
	}
	if !(lo < hi) {
		refusal.Raise("a clip to the range %v:%v leaves nothing of its input", lo, hi)
	}
	if (models.Interval{Lo: lo, Hi: hi}) == models.Everything() {
		return f
	}
	return f.then(clip{lo, hi}).standsFor(f, spelt)
}

func (c clip) activation() models.Activation {
	switch {
	case c == clip{0, math.Inf(1)}:
		return models.NewActivation(models.ReLU)
	case c == clip{0, 6}:
		return models.NewActivation(models.ReLU6)
	case !models.Interval(c).Bounded():
		refusal.Raise("a clip to the range %v:%v is not a supported activation", c.Lo, c.Hi)
	}
	return models.Activation{Kind: models.Hardtanh, Min: c.Lo, Max: c.Hi}
}

// apply applies exp, expm1, erf, log, log1p or another element-wise function by its name.
func (f *Flow) apply(name string) *Flow {
	last := f.uncast()
	switch op := last.op.(type) {
	case softmax:
		if name == "log" && op.head == models.SoftmaxHead {
			head := last.parent.then(softmax{models.LogSoftmaxHead, op.group}).standsFor(last.parent, f)
			tiny := cmp.Or(head.precision, models.Float32).Format().Tiny // below which a probability may become 0
			head.steepest = max(-math.Log(tiny*float64(op.group)), tiny)
			return head
		}
		if name == "exp" && op.head == models.LogSoftmaxHead {
			return last.parent.then(softmax{models.SoftmaxHead, op.group}).standsFor(last.parent, f)
		}
	case distances:
		if name == "sqrt" && op.squared {
			return last.parent.thenShaped(distances{centres: op.centres}, f.shape).standsFor(last.parent, f)
		}
	case function:
		if name == "log1p" && op == "exp" {
			softplus := last.parent.Activate(models.NewActivation(models.Softplus)).standsFor(last.parent, f)
			softplus.steepest = math.Log(cmp.Or(softplus.precision, models.Float32).Format().Largest / 2)
			return softplus
		}
	case scaling:
		if name == "log" && op.operator == Add && slices.Equal(op.values, []float64{1}) {
			if inner := last.parent.uncast(); inner.op == function("exp") {
				return inner.parent.then(inner.op).standsFor(inner.parent, f).apply("log1p")
			}
		}
	}
	if name == "expm1" {
		return f.apply("exp").withConstant(Subtract, f.graph.Scalar(1))
	}
	return f.then(function(name))
}

func (f *Flow) power(exponent float64) *Flow {
	switch exponent {
	case 1:
		return f
	case 2:
		return f.withFlow(Multiply, f)
	case 3:
		return f.then(curve{plain: polynomial{3: 1}})
	case 0.5:
		return f.apply("sqrt")
	}
	return f.apply("power")
}

// concatenate joins flows along an axis, which only a binary classifier's 1 − p and p may do.
func concatenate(flows []*Flow, axis int) *Flow {
	last := flows[len(flows)-1]
	if len(flows) == 1 {
		return last
	}
	axis = tensor.Axis(axis, len(last.shape))
	if base, curves := relate(flows...); len(flows) == 2 && base == last && last.group("a concatenation", axis, axis+1) == 1 &&
		curves[0] == (curve{plain: polynomial{1, -1}}) {
		shape := slices.Clone(last.shape)
		shape[axis] = 2
		return last.thenShaped(bothClasses{}, shape)
	}
	Unsupported("Concat")
	return nil
}
