package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// splitExp writes x as n·ln 2 + r with |r| ≤ ½ ln 2. It returns 2ⁿ⁻¹, r and (eʳ − 1)/r.
// Half the power is returned because 2ⁿ can overflow where eˣ does not. The limits on x put n
// just where that half power's bits are those of 0 and of infinity.
func (t *target) splitExp(x vec) (halfPower, r, series vec) {
	x = t.atLeast(x, t.constant(pick(t.double, -87.3, -708.4)))
	x = t.atMost(x, t.constant(pick(t.double, 89.4, 710.4)))

	// Adding this rounds to an integer, and leaves the exponent field of 2ⁿ⁻¹ in the low bits.
	rounder := pick(t.double, 0x1.8p23+126, 0x1.8p52+1022)
	rounded := t.mulAdd(x, t.constant(math.Log2E), t.constant(rounder))
	n := t.sub(rounded, t.constant(rounder))
	const ln2Single, ln2Double = 0x1.62e4p-1, 0x1.62e42fefa38p-1 // short, so that n times them is exact
	t.addProduct(x, n, t.constant(pick(t.double, -ln2Single, -ln2Double)))
	t.addProduct(x, n, t.constant(pick(t.double, ln2Single-math.Ln2, ln2Double-math.Ln2)))
	halfPower = t.each(len(x), func(i int, power reg.VecVirtual) {
		pick(t.double, asm.VPSLLD, asm.VPSLLQ)(operand.U8(pick(t.double, 23, 52)), rounded[i], power)
	})

	// Taylor's series, cut where the next term is below a tenth of the last place.
	taylor, factorial := make([]float64, pick(t.double, 7, 13)), 1.0
	for i := range taylor {
		factorial *= float64(i + 1)
		taylor[i] = 1 / factorial
	}
	return halfPower, x, t.polynomial(x, taylor)
}

// exp is eˣ, and exactly 0 where that is close to the smallest normal number or below it.
func (t *target) exp(x vec) vec {
	halfPower, r, p := t.splitExp(x)
	t.scaleAndAdd(p, r, t.constant(1))
	return t.mul(t.add(p, p), halfPower)
}

// expm1 is eˣ − 1, with a small relative error near 0 too. x must be well below overflow.
func (t *target) expm1(x vec) vec {
	halfPower, r, series := t.splitExp(x)
	q, power := t.mul(series, r), t.add(halfPower, halfPower)
	t.scaleAndAdd(q, power, t.sub(power, t.constant(1)))
	return q
}

// log1p is ln(1 + x) for x from 0 to 1, by the series of 2·atanh(x/(2 + x)).
func (t *target) log1p(x vec) vec {
	s := t.div(x, t.add(x, t.constant(2)))
	series := make([]float64, pick(t.double, 7, 17))
	for i := range series {
		series[i] = 2 / float64(2*i+1)
	}
	return t.mul(s, t.polynomial(t.mul(s, s), series))
}

// logistic is numerator/(1 + e⁻ˣ), with the numerator made last to spare registers.
func (t *target) logistic(x vec, numerator func() vec) vec {
	denominator := t.add(t.exp(t.neg(x)), t.constant(1))
	return t.div(numerator(), denominator)
}
