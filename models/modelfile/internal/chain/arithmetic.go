package chain

import (
	"cmp"
	"math"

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
		return f.scale(operator, constant)
	}
	value, uniform := Setting(constant)
	if (!uniform && operator != Maximum && operator != Minimum) || constant.FromBatch {
		refusal.Raise("a %s with a constant that differs between neurons is not supported", operator)
	}
	if constant.Slip(constant.Type) != 0 { // it is as accurate as its own type
		f = f.then(nil)
		f.precision = coarser(f.precision, constant.Type.Precision())
	}
	f = f.broadcast(constant)
	if !uniform {
		limited := f.then(limit{f.constant(constant), operator == Minimum})
		limited.precision = coarser(limited.precision, f.precision)
		return limited
	}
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
			return f.offsetsFrom(constant, -1)
		}
		return f.Times(-1).withConstant(Add, constant)
	case Divide, Power:
		if value, uniform := Setting(constant); uniform && value == 1 && operator == Divide {
			return f.broadcast(constant).apply("reciprocal")
		}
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

// Clip limits every element to lo…hi. Two clips in a row become one.
func (f *Flow) Clip(lo, hi float64) *Flow {
	spelt := f
	if earlier, ok := f.uncast().op.(clip); ok && max(lo, earlier.Lo) < min(hi, earlier.Hi) {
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

// activation fails for a clip at one end only, other than ReLU.
func (c clip) activation() (models.Activation, bool) {
	switch c {
	case clip{0, math.Inf(1)}:
		return models.NewActivation(models.ReLU), true
	case clip{0, 6}:
		return models.NewActivation(models.ReLU6), true
	}
	return models.Activation{Kind: models.Hardtanh, Min: c.Lo, Max: c.Hi}, models.Interval(c).Bounded()
}

// apply applies exp, expm1, erf, log, log1p or another element-wise function by its name.
func (f *Flow) apply(name string) *Flow {
	last := f.uncast()
	switch op := last.op.(type) {
	case softmax:
		if name == "log" && op.head == models.SoftmaxHead {
			head := last.parent.Softmax(models.LogSoftmaxHead, op.from, op.to).standsFor(last.parent, f)
			tiny := cmp.Or(head.precision, models.Float32).Format().Tiny // below which a probability may become 0
			head.steepest = max(-math.Log(tiny*float64(op.group)), tiny)
			return head
		}
		if name == "exp" && op.head == models.LogSoftmaxHead {
			return last.parent.Softmax(models.SoftmaxHead, op.from, op.to).standsFor(last.parent, f)
		}
	case distances:
		if name == "sqrt" && op.squared {
			return last.parent.distancesTo(op.centres, false, f.shape).standsFor(last.parent, f)
		}
	case function:
		if name == "log1p" && op == "exp" {
			softplus := last.parent.Activate(models.NewActivation(models.Softplus)).standsFor(last.parent, f)
			softplus.steepest = math.Log(cmp.Or(softplus.precision, models.Float32).Format().Largest / 2)
			return softplus
		}
	case scaling:
		if name == "log" && op.operator == Add && op.uniform && op.values[0] == 1 {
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
	case -0.5:
		return f.apply("rsqrt")
	}
	return f.apply("power")
}
