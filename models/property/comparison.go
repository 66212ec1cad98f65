package property

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"

	"ftnet/models"
)

// weight is the weight of one output in a condition.
type weight struct {
	output int
	value  float64
}

type conditionKey struct {
	weights *float64
	limit   float64
	strict  bool
}

// comparison reads the terms of a chain such as (<= a b c), and adds it or its negation.
func (p *parser) comparison(into *conjunction, name []byte, negated bool) {
	line, strict := p.line, len(name) == 1 && name[0] != '='
	var choice []alternative
	atLeast := func(a, b term) {
		switch {
		case !negated:
			p.atLeast(into, a, b, strict)
		case p.err == nil:
			var part conjunction
			p.atLeast(&part, b, a, !strict)
			choice = append(choice, p.multiplyOut(part, line)...)
		}
	}
	left, right := p.term(), p.term()
	for p.err == nil {
		if name[0] != '<' {
			atLeast(left, right)
		}
		if name[0] != '>' {
			atLeast(right, left)
		}
		if !p.more() {
			break
		}
		left, right = right, p.term()
	}
	switch {
	case negated && len(choice) == 1 && choice[0].bounds != nil:
		into.bounds = append(into.bounds, choice[0].bounds...)
	case negated:
		into.choices = append(into.choices, p.gather(choice))
	}
}

// atLeast adds a ≥ b, or a > b. A number beside one variable is rounded to the nearest float64, which loses no
// value that the variable can take.
func (p *parser) atLeast(into *conjunction, a, b term, strict bool) {
	switch {
	case strict:
		p.notNegative(into, p.difference(a, b), true)
	case a.isVariable() && b.number != nil:
		p.limitOne(into, a.variable, 1, b.value, false)
	case b.isVariable() && a.number != nil:
		p.limitOne(into, b.variable, -1, -a.value, false)
	default:
		p.notNegative(into, p.difference(a, b), false)
	}
}

// limitOne adds sign·v ≥ limit.
func (p *parser) limitOne(into *conjunction, v variable, sign, limit float64, strict bool) {
	switch {
	case v.side == output:
		p.addCondition(into, []weight{{v.index, sign}}, limit, strict)
	case sign > 0:
		into.bounds = append(into.bounds, bound{v.index, models.Interval{Lo: limit + 0, Hi: math.Inf(1)}})
	default:
		into.bounds = append(into.bounds, bound{v.index, models.Interval{Lo: math.Inf(-1), Hi: 0 - limit}})
	}
}

// notNegative adds s ≥ 0, or s > 0.
func (p *parser) notNegative(into *conjunction, s *sum, strict bool) {
	variables := slices.SortedFunc(maps.Keys(s.weights), func(a, b variable) int {
		if a.side != b.side {
			return int(a.side - b.side)
		}
		return a.index - b.index
	})
	limit := s.constant.Neg(s.constant)
	switch {
	case p.err != nil:
	case len(variables) == 0:
		into.require(limit.Sign() < 0 || limit.Sign() == 0 && !strict)
	case len(variables) == 1:
		v, w := variables[0], s.weights[variables[0]]
		below := p.roundDown(limit.Quo(limit, new(big.Rat).Abs(w)))
		if v.side == input && strict {
			below = math.Nextafter(below, math.Inf(1))
		} else if v.side == input {
			below, _ = limit.Float64()
		}
		p.limitOne(into, v, float64(w.Sign()), below, strict)
	case variables[1].side == input:
		p.fail("this condition couples inputs %d and %d, but a region must be a box: each bound limits one input", variables[0].index, variables[1].index)
	case variables[0].side == input:
		p.fail("this condition couples input %d with output %d, but a condition must be about one input, or about outputs alone", variables[0].index, variables[1].index)
	default:
		weights, factor := p.floatWeights(s, variables)
		p.addCondition(into, weights, p.roundDown(limit.Mul(limit, factor)), strict)
	}
}

// floatWeights gives the weights as float64s, times a positive factor that makes them exact: 0.1 and 0.3 become 1/8 and 3/8.
// Where there is none, weights that the file itself gives have about 17 digits, and are taken as the float64s that they print.
func (p *parser) floatWeights(s *sum, variables []variable) ([]weight, *big.Rat) {
	times := func(factor *big.Rat) (weights []weight, allExact bool) {
		allExact = true
		for _, v := range variables {
			value, exact := new(big.Rat).Mul(s.weights[v], factor).Float64()
			weights, allExact = append(weights, weight{v.index, value}), allExact && exact
		}
		return weights, allExact
	}
	odd := big.NewInt(1) // the least common multiple of the denominators, without its powers of two
	for _, v := range variables {
		if d := s.weights[v].Denom(); odd.BitLen() <= maxBits {
			d = new(big.Int).Rsh(d, d.TrailingZeroBits())
			odd.Mul(odd, d.Quo(d, new(big.Int).GCD(nil, nil, odd, d)))
		}
	}
	factor := new(big.Rat).SetFrac(odd, new(big.Int).Lsh(big.NewInt(1), uint(odd.BitLen()-1)))
	if weights, exact := times(factor); exact {
		return weights, factor
	}
	factor.SetInt64(1)
	weights, _ := times(factor)
	if s.combined || slices.ContainsFunc(weights, func(w weight) bool { return w.value == 0 || !models.Finite(w.value) }) {
		p.fail("the weights of this condition cannot be held exactly: multiply it out, with one number before each output")
	}
	return weights, factor
}

// roundDown is the largest float64 that is at most r. As a limit, it can only make the unsafe set larger.
func (p *parser) roundDown(r *big.Rat) float64 {
	x, _ := r.Float64()
	if models.Finite(x) && new(big.Rat).SetFloat64(x).Cmp(r) > 0 {
		x = math.Nextafter(x, math.Inf(-1))
	}
	if !models.Finite(x) {
		p.fail("the numbers of this condition are too large")
	}
	return x
}

func (p *parser) addCondition(into *conjunction, sparse []weight, limit float64, strict bool) {
	name := fmt.Sprint(sparse)
	if p.weights[name] == nil && p.spend(p.sizes[output]) {
		p.weights[name] = make([]float64, p.sizes[output])
		for _, w := range sparse {
			p.weights[name][w.output] = w.value
		}
	}
	if p.err != nil {
		return
	}
	key := conditionKey{&p.weights[name][0], limit, strict}
	if _, seen := p.known[key]; !seen {
		p.known[key] = len(p.conditions)
		p.conditions = append(p.conditions, Condition{p.weights[name], limit, strict})
	}
	into.conditions = append(into.conditions, p.known[key])
}
