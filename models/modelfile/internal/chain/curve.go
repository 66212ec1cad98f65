package chain

import (
	"cmp"
	"math"
	"slices"

	"ftnet/models"
	"ftnet/models/modelfile/internal/refusal"
)

// Exporters spell GELU, SiLU, ELU, hardswish and others as several element-wise operations on one value.
// Those are multiplied out to one form, so that an activation is known by its algebra, however
// its factors are ordered.

// polynomial holds the coefficients of 1, z, z² and z³.
type polynomial [4]float64

// curve is the function plain(z) + factor(z)·gate(inner(z)).
type curve struct {
	plain, factor, inner polynomial
	gate                 any // an activation, a clip or a function; nil for none
}

// mishGate is tanh(softplus(z)).
const mishGate = function("tanh of softplus")

var identity = curve{plain: polynomial{1: 1}}

// plus gives NaN coefficients, which match nothing, if terms cancel: their rounding would be lost.
func (p polynomial) plus(q polynomial) polynomial {
	for i := range p {
		if p[i]*q[i] < 0 {
			return polynomial{math.NaN()}
		}
		p[i] += q[i]
	}
	return p
}

// times gives NaN coefficients, which match nothing, if the product's degree is too high.
func (p polynomial) times(q polynomial) (product polynomial) {
	for i, a := range p {
		for j, b := range q {
			if i+j < len(product) {
				product[i+j] += a * b
			} else if a*b != 0 {
				return polynomial{math.NaN()}
			}
		}
	}
	return product
}

// slope returns a, if the polynomial is a·z with a not zero.
func (p polynomial) slope() (float64, bool) { return p[1], p == polynomial{1: p[1]} && p[1] != 0 }

func (c curve) scaled(by polynomial) curve {
	c.plain, c.factor = c.plain.times(by), c.factor.times(by)
	return c
}

// after returns the curve that an element-wise operation makes of c.
func (c curve) after(op any) (curve, bool) {
	switch op := op.(type) {
	case scaling:
		v := op.values[0]
		switch op.operator {
		case Add:
			c.plain = c.plain.plus(polynomial{v})
		case Subtract:
			c.plain = c.plain.plus(polynomial{-v})
		case Multiply:
			c = c.scaled(polynomial{v})
		default:
			c = c.scaled(polynomial{1 / v})
		}
		return c, op.uniform
	case activation, clip, function:
		return curve{factor: polynomial{1}, inner: c.plain, gate: op}, c.gate == nil
	case curve:
		return op, c == identity
	}
	return c, op == nil
}

// relate finds the latest flow of which all the given ones are curves, or returns nil.
func relate(flows ...*Flow) (*Flow, []curve) {
	const longestSpelling = 16
	base := flows[0]
	for range longestSpelling {
		var curves []curve
		for _, f := range flows {
			if c, ok := f.curveOf(base, longestSpelling); ok {
				curves = append(curves, c)
			}
		}
		if len(curves) == len(flows) {
			return base, curves
		}
		base = base.parent
		if base == nil {
			break
		}
	}
	return nil, nil
}

func (f *Flow) curveOf(base *Flow, steps int) (curve, bool) {
	if f == base {
		return identity, true
	}
	if steps == 0 || f.parent == nil || !slices.Equal(f.shape, base.shape) {
		return curve{}, false
	}
	c, ok := f.parent.curveOf(base, steps-1)
	if !ok {
		return c, false
	}
	if s, ok := f.op.(scaling); ok && s.slip > 8*models.Float32.Coarser(f.precision).Format().Unit {
		return c, false // an activation's own rounding does not cover such a constant
	}
	return c.after(f.op)
}

// withFlow computes f ∘ g.
func (f *Flow) withFlow(operator Operator, g *Flow) *Flow {
	if to, ok := f.op.(distances); ok && f == g && operator == Multiply && !to.squared {
		return f.parent.distancesTo(to.centres, true, f.shape).standsFor(f.parent, f)
	}
	if head := f.speltSoftmax(operator, g); head != nil {
		return head
	}
	var literal *Flow
	switch operator {
	case Add:
		literal = f.plus(1, g)
	case Subtract:
		literal = f.plus(-1, g)
	case Multiply:
		literal = cmp.Or(f.speltLayerNorm(operator, g), g.speltLayerNorm(operator, f))
	case Divide:
		literal = f.speltLayerNorm(operator, g)
	}
	if spelt := cmp.Or(f.curveWith(operator, g, literal), literal); spelt != nil {
		return spelt
	}
	if operator != Maximum {
		refusal.Raise("two computed values meet in an element-wise %s that spells no supported activation or LayerNorm: "+
			"gates on a branch, as in squeeze-and-excitation and attention, are not supported", operator)
	}
	return f.larger(g)
}

// curveWith is f ∘ g as an activation or as what may be a part of one, or nil.
func (f *Flow) curveWith(operator Operator, g, literal *Flow) *Flow {
	base, curves := relate(f, g)
	if base == nil {
		return nil
	}
	a, b := curves[0], curves[1]
	if operator == Divide && a == identity && b == (curve{plain: polynomial{1}, factor: polynomial{1}, inner: identity.plain, gate: function("abs")}) {
		return base.Activate(models.NewActivation(models.Softsign)).standsFor(base, f, g)
	}
	if operator == Subtract {
		operator, b = Add, b.scaled(polynomial{-1})
	}
	if b.gate != nil || operator == Maximum && b == identity {
		a, b = b, a
	}
	slope, linear := b.plain.slope()
	switch {
	case b.gate != nil:
	case operator == Add:
		a.plain = a.plain.plus(b.plain)
		return base.then(a).standsFor(base, f, g).meaning(literal)
	case operator == Multiply:
		return base.then(a.scaled(b.plain)).standsFor(base, f, g)
	case operator == Maximum && a == identity && linear && slope < 1:
		return base.Activate(models.Activation{Kind: models.LeakyReLU, Alpha: slope}).standsFor(base, f, g)
	}
	return nil
}

// Where picks from two flows by a third, which is only supported as a part of an activation.
func Where(condition, whenTrue, whenFalse *Flow) *Flow {
	if test, ok := condition.op.(comparison); ok {
		if !test.above {
			whenTrue, whenFalse = whenFalse, whenTrue
		}
		if slopes, ok := whenFalse.op.(scaling); ok && slopes.operator == Multiply && !slopes.uniform && slopes.slip == 0 &&
			test.threshold == 0 && whenTrue == condition.parent && whenTrue == whenFalse.parent {
			return whenTrue.then(prelu{slopes.constant}).standsFor(whenTrue, whenFalse, condition)
		}
		if base, curves := relate(whenTrue, condition.parent, whenFalse); base != nil && curves[1].gate == nil {
			gain, straight := curves[0].plain.slope()
			slope, linear := curves[1].plain.slope()
			if straight && curves[0].gate == nil && linear && slope > 0 {
				if activated := curves[2].scaled(polynomial{1 / gain}).belowIdentity(base, test.threshold/slope); activated != nil {
					activated.standsFor(base, whenTrue, whenFalse, condition)
					if own := activated.core(); own.steepest != 0 {
						own.steepest /= max(1, math.Abs(curves[2].inner[1]))
					}
					return activated.Times(gain)
				}
			}
		}
	}
	refusal.Raise("a choice between two computed values does not spell ELU, leaky ReLU or softplus, and is not supported")
	return nil
}

// belowIdentity applies the activation that is c below a threshold and z above it, or returns nil.
func (c curve) belowIdentity(z *Flow, threshold float64) *Flow {
	if slope, linear := c.plain.slope(); c.gate == nil && linear && threshold == 0 {
		return z.Activate(models.Activation{Kind: models.LeakyReLU, Alpha: slope})
	}
	height := c.factor[0]
	slope, linear := c.inner.slope()
	if !linear || c.factor != (polynomial{height}) {
		return nil
	}
	if gate, ok := c.gate.(activation); ok && gate.Kind == models.Softplus && c.plain == (polynomial{}) && near(height*slope, 1) {
		beta := gate.Alpha * slope
		return z.Softplus(beta, float64(float32(beta*threshold))) // rounded, so that 20/β·β is 20
	}
	if c.gate == function("exp") && threshold == 0 && c.plain == (polynomial{-height}) {
		return z.ELU(height*slope, slope, 1/slope)
	}
	return nil
}

// near allows for a constant such as √2 that the file holds as a float32.
func near(value, exact float64) bool { return math.Abs(value-exact) <= 2e-7*math.Abs(exact) }

// same allows for the rounding of float64.
func same(value, exact float64) bool { return math.Abs(value-exact) <= 0x1p-51*math.Abs(exact) }

// activation returns a, before and after such that the curve is after·a(before·z), or an unknown
// activation. It is not exact if its constants are only as accurate as a float32.
func (c curve) activation() (a models.Activation, before, after float64, exact bool) {
	exact = true
	// matches notes a constant that is only near its true value.
	matches := func(value, ideal float64) bool {
		exact = exact && (same(value, ideal) || !near(value, ideal))
		return near(value, ideal)
	}
	snapped := func(factor float64) float64 {
		if matches(factor, 1) {
			return 1
		}
		return factor
	}
	const tanhScale, tanhCubic = math.Sqrt2 / math.SqrtPi, 0.044715
	height, gated := c.factor.slope()
	before, linear := c.inner.slope()
	limits, _ := c.gate.(clip)
	var kind models.Kind
	switch {
	case !gated:
	case c.gate == activation(sigmoid) && linear && c.plain == polynomial{}:
		kind = models.SiLU
	case c.gate == mishGate && linear && c.plain == polynomial{}:
		kind = models.Mish
	case c.gate == function("erf") && linear && c.plain == c.factor:
		kind, before, height = models.GELU, before*math.Sqrt2, 2*height
	case c.gate == activation(models.NewActivation(models.Tanh)) && c.plain == c.factor &&
		c.inner[0] == 0 && c.inner[2] == 0 && matches(c.inner[1], tanhScale) && matches(c.inner[3], tanhScale*tanhCubic):
		kind, before, height = models.GELUTanh, 1, 2*height
	case limits.Lo == 0 && limits.Hi > 0 && c.plain == polynomial{} && c.inner == polynomial{limits.Hi / 2, c.inner[1]} && c.inner[1] != 0:
		kind, before, height = models.Hardswish, 6*c.inner[1]/limits.Hi, height*limits.Hi
	}
	before = snapped(before)
	after = snapped(height / before)
	if !models.Finite(before) || !models.Finite(after) {
		kind = models.Unknown
	}
	return models.NewActivation(kind), before, after, exact
}

// speltActivation returns the activation that a flow's curve is, with any scaling on each side, or nil.
func (f *Flow) speltActivation(c curve) *Flow {
	a, before, after, exact := c.activation()
	if a.Kind == models.Unknown {
		return nil
	}
	times := func(g *Flow, factor float64) *Flow {
		if factor == 1 {
			return g
		}
		scaled := g.scaled(Multiply, f.graph.Scalar(factor))
		scaled.precision = f.precision
		return scaled
	}
	activated := times(f.parent, before).then(activation(a))
	activated.kind, activated.precision, activated.steepest = f.kind, f.precision, f.steepest*min(1, math.Abs(before))
	if !exact {
		activated.Approximate()
	}
	return times(activated, after)
}
