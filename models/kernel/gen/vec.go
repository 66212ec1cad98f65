package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// vec is a value held in one or more registers, which are worked on in step so that their
// latencies overlap. A vec of one register, such as a constant, combines with any other.
type vec []reg.VecVirtual

func (v vec) at(i int) reg.VecVirtual { return v[i%len(v)] }

// each makes n fresh registers, and has emit fill them.
func (t *target) each(n int, emit func(i int, result reg.VecVirtual)) vec {
	v := make(vec, n)
	for i := range v {
		v[i] = t.register()
		emit(i, v[i])
	}
	return v
}

func (t *target) binary(single, double func(...operand.Op), a, b vec) vec {
	return t.each(max(len(a), len(b)), func(i int, r reg.VecVirtual) { pick(t.double, single, double)(b.at(i), a.at(i), r) })
}

func (t *target) add(a, b vec) vec {
	return t.binary(pick(t.whole, asm.VADDPS, asm.VPADDD), asm.VADDPD, a, b)
}
func (t *target) sub(a, b vec) vec {
	return t.binary(pick(t.whole, asm.VSUBPS, asm.VPSUBD), asm.VSUBPD, a, b)
}
func (t *target) mul(a, b vec) vec { return t.binary(asm.VMULPS, asm.VMULPD, a, b) }
func (t *target) div(a, b vec) vec { return t.binary(asm.VDIVPS, asm.VDIVPD, a, b) }
func (t *target) and(a, b vec) vec { return t.binary(asm.VANDPS, asm.VANDPD, a, b) }
func (t *target) or(a, b vec) vec  { return t.binary(asm.VORPS, asm.VORPD, a, b) }
func (t *target) xor(a, b vec) vec { return t.binary(asm.VXORPS, asm.VXORPD, a, b) }

// atLeast is the larger of x and limit. If either is NaN it gives x.
func (t *target) atLeast(x, limit vec) vec {
	return t.binary(pick(t.whole, asm.VMAXPS, asm.VPMAXSD), asm.VMAXPD, limit, x)
}

// atMost is the smaller of x and limit. If either is NaN it gives x.
func (t *target) atMost(x, limit vec) vec {
	return t.binary(pick(t.whole, asm.VMINPS, asm.VPMINSD), asm.VMINPD, limit, x)
}

func (t *target) signBit() uint64 { return 1 << (8*t.size() - 1) }
func (t *target) neg(x vec) vec   { return t.xor(x, t.bits(t.signBit())) }
func (t *target) abs(x vec) vec   { return t.and(x, t.bits(t.signBit()-1)) }

// clone copies x into n registers of their own.
func (t *target) clone(x vec, n int) vec {
	return t.each(n, func(i int, r reg.VecVirtual) { asm.VMOVAPS(x.at(i), r) })
}

// addProduct changes sum to sum + a·b, rounded once.
func (t *target) addProduct(sum, a, b vec) {
	for i, r := range sum {
		pick(t.double, asm.VFMADD231PS, asm.VFMADD231PD)(b.at(i), a.at(i), r)
	}
}

// scaleAndAdd changes x to x·a + b, rounded once.
func (t *target) scaleAndAdd(x, a, b vec) {
	for i, r := range x {
		pick(t.double, asm.VFMADD213PS, asm.VFMADD213PD)(b.at(i), a.at(i), r)
	}
}

// mulAdd is a·b + c, rounded once.
func (t *target) mulAdd(a, b, c vec) vec {
	x := t.clone(a, max(len(a), len(b), len(c)))
	t.scaleAndAdd(x, b, c)
	return x
}

// polynomial takes its coefficients from the constant term up.
func (t *target) polynomial(x vec, coefficients []float64) vec {
	last := len(coefficients) - 1
	p := t.clone(t.constant(coefficients[last]), len(x))
	for i := last - 1; i >= 0; i-- {
		t.scaleAndAdd(p, x, t.constant(coefficients[i]))
	}
	return p
}

// condition is the outcome of a comparison in each lane. It is false where either side is NaN.
type condition []reg.Register

func (t *target) less(a, b vec) condition  { return t.compare(0x11, a, b) }
func (t *target) equal(a, b vec) condition { return t.compare(0x00, a, b) }

func (t *target) compare(predicate operand.U8, a, b vec) condition {
	c := make(condition, max(len(a), len(b)))
	for i := range c {
		if t.wide {
			c[i] = asm.K()
		} else {
			c[i] = t.register()
		}
		pick(t.double, asm.VCMPPS, asm.VCMPPD)(predicate, b.at(i), a.at(i), c[i])
	}
	return c
}

// choose is yes where the condition holds, and no elsewhere.
func (t *target) choose(c condition, yes, no vec) vec {
	return t.each(len(c), func(i int, r reg.VecVirtual) {
		if t.wide {
			pick(t.double, asm.VBLENDMPS, asm.VBLENDMPD)(yes.at(i), no.at(i), c[i], r)
		} else {
			pick(t.double, asm.VBLENDVPS, asm.VBLENDVPD)(c[i], yes.at(i), no.at(i), r)
		}
	})
}

// set overwrites x, for a value that lasts from one turn of a loop to the next.
func (t *target) set(x, to vec) {
	for i, r := range x {
		asm.VMOVAPS(to.at(i), r)
	}
}

// subtractProduct changes sum to sum − a·b, rounded once.
func (t *target) subtractProduct(sum, a, b vec) {
	for i, r := range sum {
		pick(t.double, asm.VFNMADD231PS, asm.VFNMADD231PD)(b.at(i), a.at(i), r)
	}
}

// testZero sets the zero flag if no bit of a one-register x is set.
func (t *target) testZero(x vec) {
	if t.wide {
		set := asm.K()
		asm.VPTESTMD(x[0], x[0], set)
		asm.KORTESTW(set, set)
	} else {
		asm.VPTEST(x[0], x[0])
	}
}

// widen turns a one-register x into float64, which takes two registers if it was float32.
func (t *target) widen(x vec) vec {
	if t.double {
		return x
	}
	halves := []reg.Register{x[0].AsX(), asm.XMM()}
	if t.wide {
		halves = []reg.Register{x[0].AsY(), asm.YMM()}
		asm.VEXTRACTF64X4(operand.U8(1), x[0], halves[1])
	} else {
		asm.VEXTRACTF128(operand.U8(1), x[0], halves[1])
	}
	return t.each(2, func(i int, r reg.VecVirtual) { asm.VCVTPS2PD(halves[i], r) })
}
