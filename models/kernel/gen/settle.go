package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	params := overExtents("maps *[8]*byte")
	routines = append(routines,
		routine{name: "settleClamped", params: params, result: "int", only: cellTargets(), emit: func(t *target) { settle(t, 1, clamped) }},
		routine{name: "settleScaled", params: params, result: "int", only: wholeTargets(), emit: func(t *target) { settle(t, laneKinds, scaled) }},
		routine{name: "settleShifted", params: params, result: "int", only: wholeTargets(), emit: func(t *target) { settle(t, laneKinds, shifted) }},
		routine{name: "lookUpCells", params: params, only: wholeTargets(), emit: lookUpCells},
	)
}

// These are as in the package's Response.
const (
	laneExists, laneMantissa, laneOddMantissa, laneLeft, laneTiesAway, laneRight, laneHalf, laneRounds, laneKinds = 0, 1, 2, 3, 4, 5, 6, 7, 8
	scalarLo, scalarHi, scalarZero, scalarLimit, scalarNudge                                                      = 0, 1, 2, 3, 4
)

// respond gives the values of a vector of sums. lanes loads one kind of that vector's lanes.
type respond func(sums vec, lanes func(kind int) vec) vec

// pointers loads the entries of the parameter maps.
func pointers() (all [8]reg.Register) {
	table := argument("maps")
	for i := range all {
		all[i] = copyOf(at(table, 8*i))
	}
	return all
}

func (t *target) scalars(table reg.Register) func(int) vec {
	return func(i int) vec { return t.broadcast(at(table, i*t.size())) }
}

// settle returns 0 if nothing changed.
func settle(t *target, kinds int, prepare func(t *target, scalar func(int) vec) respond) {
	maps := pointers()
	sums, spent, healthySums, healthyValues, changes, masks, lanes := maps[0], maps[1], maps[2], maps[3], maps[4], maps[5], maps[6]
	response, zero, moved := prepare(t, t.scalars(maps[7])), t.zero(), asm.AllocLocal(8)
	asm.MOVQ(imm(0), moved)
	t.eachExtent([]reg.Register{lanes}, []operand.Op{imm(kinds * t.blockBytes())}, func(e *extent) {
		// first is all ones until a place has a change, and last is then the latest that had one.
		first, last := asm.GP32(), asm.GP32()
		asm.MOVL(operand.I32(-1), first)
		asm.MOVL(first, last)
		e.eachPlace(func() {
			var mask reg.GPVirtual
			for v := range t.blockVectors() {
				lane := func(kind int) vec { return t.load(at(lanes, kind*t.blockBytes()+v*t.bytes()), 1) }
				value := response(t.add(t.load(e.in(healthySums, v), 1), t.load(e.in(sums, v), 1)), lane)
				change := t.and(t.sub(value, t.load(e.in(healthyValues, v), 1)), lane(laneExists))
				t.store(e.in(spent, v), zero)
				t.store(e.in(changes, v), change)
				own := t.nonZero(change, zero)
				if v > 0 {
					asm.SHLL(operand.U8(v*t.lanes()), own)
					asm.ORL(mask, own)
				}
				mask = own
			}
			asm.MOVW(mask.As16(), t.maskAt(masks, e.offset))
			asm.TESTL(mask, mask)
			asm.CMOVLNE(e.place.As32(), last)
			asm.CMPL(last, first)
			asm.CMOVLCS(last, first)
		})
		asm.ANDL(operand.U32(math.MaxInt32), first)
		asm.INCL(last)
		asm.MOVL(first, at(e.bounds, 0))
		asm.MOVL(last, at(e.bounds, 4))
		asm.ORL(last, moved)
	})
	asm.Store(copyOf(moved), asm.ReturnIndex(0))
}

// nonZero has a bit for each lane of one register that is not 0, as NaN is not.
func (t *target) nonZero(x, zero vec) reg.GPVirtual {
	mask := asm.GP32()
	switch {
	case t.wide && t.whole:
		set := asm.K()
		asm.VPTESTMD(x[0], x[0], set)
		asm.KMOVW(set, mask)
	case t.wide:
		asm.KMOVW(t.compare(0x04, x, zero)[0], mask)
	case t.whole:
		asm.VMOVMSKPS(t.integer(asm.VPCMPEQD, x, zero)[0], mask)
		asm.XORL(operand.U32(0xff), mask)
	default:
		pick(t.double, asm.VMOVMSKPS, asm.VMOVMSKPD)(t.compare(0x04, x, zero)[0], mask)
	}
	return mask
}

func (t *target) integer(instruction func(...operand.Op), a, b vec) vec {
	return t.binary(instruction, instruction, a, b)
}

// unary applies an instruction that may take a constant first.
func (t *target) unary(instruction func(...operand.Op), x vec, constant ...operand.Op) vec {
	return t.each(1, func(_ int, r reg.VecVirtual) { instruction(append(constant, x[0], r)...) })
}

func clamped(t *target, scalar func(int) vec) respond {
	lo, hi, limit, infinity := scalar(scalarLo), scalar(scalarHi), scalar(scalarLimit), t.constant(math.Inf(1))
	return func(x vec, _ func(int) vec) vec {
		if t.double {
			x = t.choose(t.less(limit, t.abs(x)), t.mul(x, infinity), x)
		}
		return t.atMost(t.atLeast(x, lo), hi)
	}
}

// coded adds the zero point, clips the code, and takes the zero point away.
func coded(t *target, scalar func(int) vec) func(vec) vec {
	lo, hi, zero := scalar(scalarLo), scalar(scalarHi), scalar(scalarZero)
	return func(x vec) vec { return t.sub(t.atMost(t.atLeast(t.add(x, zero), lo), hi), zero) }
}

// scaled is the float rounding.
func scaled(t *target, scalar func(int) vec) respond {
	f := &target{wide: t.wide}
	code, least, most := coded(t, scalar), f.constant(-1<<30), f.constant(1<<30)
	return func(x vec, lanes func(int) vec) vec {
		product := f.mul(t.unary(asm.VCVTDQ2PS, x), lanes(laneMantissa))
		return code(t.unary(asm.VCVTPS2DQ, f.atMost(f.atLeast(product, least), most)))
	}
}

// shifted is the double and the single rounding. Both keep bits 31 to 62 of the product, the
// first after a nudge, and then shift with rounding.
func shifted(t *target, scalar func(int) vec) respond {
	code, nudge := coded(t, scalar), t.unary(asm.VPSRLQ, scalar(scalarNudge), operand.U8(32))
	return func(x vec, lanes func(int) vec) vec {
		product := func(x vec, kind int) vec { return t.integer(asm.VPADDQ, t.integer(asm.VPMULDQ, x, lanes(kind)), nudge) }
		x = t.integer(asm.VPSLLVD, x, lanes(laneLeft))
		even := t.unary(asm.VPSRLQ, product(x, laneMantissa), operand.U8(31))
		odd := product(t.unary(asm.VPSRLQ, x, operand.U8(32)), laneOddMantissa)
		high := t.interleave(even, t.integer(asm.VPADDQ, odd, odd))
		high = t.add(high, t.and(t.unary(asm.VPSRAD, high, operand.U8(31)), lanes(laneTiesAway)))
		half := t.and(t.integer(asm.VPSRAVD, high, lanes(laneHalf)), lanes(laneRounds))
		return code(t.add(t.integer(asm.VPSRAVD, high, lanes(laneRight)), half))
	}
}

// interleave takes the even lanes of one register and the odd lanes of another.
func (t *target) interleave(even, odd vec) vec {
	if !t.wide {
		return t.each(1, func(_ int, r reg.VecVirtual) { asm.VPBLENDD(operand.U8(0xaa), odd[0], even[0], r) })
	}
	const firstChooses = 0xca // the table of a ? b : c
	lows := (&target{wide: true, double: true}).bits(math.MaxUint32)
	asm.VPTERNLOGD(operand.U8(firstChooses), odd[0], even[0], lows[0])
	return lows
}

// lookUpCells follows the package's line, and reads the table only where that is in doubt.
func lookUpCells(t *target) {
	maps := pointers()
	dst, entries, origins, scalar := maps[0], maps[5], maps[6], t.scalars(maps[7])
	first, second, offset, shift, fraction, doubt, lo, hi := scalar(0), scalar(1), scalar(2), scalar(3), scalar(4), scalar(5), scalar(6), scalar(7)
	t.eachExtent([]reg.Register{origins}, []operand.Op{imm(t.blockBytes())}, func(e *extent) {
		e.eachPlace(func() {
			for v := range t.blockVectors() {
				operandAt := func(i int) vec { return t.add(t.load(e.in(maps[i], v), 1), t.load(e.in(maps[i+1], v), 1)) }
				a, b, sure := operandAt(1), operandAt(3), t.label("sure")
				sum := t.add(t.add(t.integer(asm.VPMULLD, a, first), offset), t.integer(asm.VPMULLD, b, second))
				result := t.atMost(t.atLeast(t.integer(asm.VPSRAVD, sum, shift), lo), hi)
				t.testZero(t.unary(asm.VPSRAD, t.sub(t.and(sum, fraction), doubt), operand.U8(31)))
				asm.JZ(sure)
				index := t.add(t.add(a, t.load(at(origins, v*t.bytes()), 1)), t.unary(asm.VPSLLD, b, operand.U8(8)))
				t.set(result, t.unary(asm.VPSRAD, t.unary(asm.VPSLLD, t.gatherPairs(entries, index), operand.U8(16)), operand.U8(16)))
				place(sure)
				t.store(e.in(dst, v), result)
			}
		})
	})
}

// gatherPairs reads 32 bits at each of some indices into a table of 16-bit entries.
func (t *target) gatherPairs(table reg.Register, index vec) vec {
	result, from := t.zero(), at(table, 0).Idx(index[0], 2)
	if t.wide {
		all := asm.K()
		asm.KXNORW(all, all, all)
		asm.VPGATHERDD(from, all, result[0])
	} else {
		asm.VPGATHERDD(t.bits(math.MaxUint32)[0], from, result[0])
	}
	return result
}
