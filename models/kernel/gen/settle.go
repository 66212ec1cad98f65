package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	params := overExtents("maps *[10]*byte")
	add := func(name string, only []target, emit func(*target)) {
		routines = append(routines, routine{name: name, params: params, result: "int", only: only, emit: emit})
	}
	add("settleClamped", cellTargets(), func(t *target) { settleSums(t, clamped) })
	add("settlePair", targets(), settlePair)
	add("settleScaled", wholeTargets(), func(t *target) { settleSums(t, scaled) })
	add("settleShifted", wholeTargets(), func(t *target) { settleSums(t, shifted(false)) })
	add("settleShiftedAway", wholeTargets(), func(t *target) { settleSums(t, shifted(true)) })
	add("settleLookedUp", wholeTargets(), settleLookedUp)
}

// These are as in the package's Response and Table.
const (
	mapChanges, mapMasks, mapValues, mapLanes, mapScalars                  = 0, 1, 2, 3, 4
	mapSums, mapHealthySums, mapOtherSums                                  = 5, 6, 7
	mapOperands, mapEntries                                                = 5, 9
	laneExists, laneFactor, laneConstant, laneShift, laneOrigin, laneKinds = 0, 1, 3, 5, 1, 6
	scalarLo, scalarHi, scalarLimit                                        = 0, 1, 2
)

// pointer loads an entry of the parameter maps.
func pointer(i int) reg.Register {
	p := argument("maps")
	asm.MOVQ(at(p, 8*i), p)
	return p
}

func (t *target) setting(i int) vec { return t.broadcast(at(pointer(mapScalars), i*t.size())) }

// lanes gives one kind of the present channels' lanes.
type lanes func(kind int) vec

// settle takes what gives vector v of a place's values, and the kinds of lanes that it needs. The
// routine returns 0 if nothing changed.
func settle(t *target, kinds []int, value func(e *extent, v int, own lanes) vec) {
	zero, moved, masks, values, changes := t.zero(), asm.AllocLocal(8), asm.AllocLocal(8), pointer(mapValues), pointer(mapChanges)
	asm.MOVQ(imm(0), moved)
	asm.MOVQ(pointer(mapMasks), masks)
	t.eachExtent(nil, nil, func(e *extent) {
		// first is all ones until a place has a change, and last is then the latest that had one.
		first, last, own := asm.GP32(), asm.GP32(), e.lanes(append(kinds, laneExists))
		asm.MOVL(operand.I32(-1), first)
		asm.MOVL(first, last)
		e.eachPlace(func() {
			var mask reg.GPVirtual
			for v := range t.blockVectors() {
				change := t.and(t.sub(value(e, v, own(v)), t.load(e.in(values, v), 1)), own(v)(laneExists))
				t.store(e.in(changes, v), change)
				bits := t.nonZero(change, zero)
				if v > 0 {
					asm.SHLL(operand.U8(v*t.lanes()), bits)
					asm.ORL(mask, bits)
				}
				mask = bits
			}
			to := copyOf(e.offset)
			asm.SHRQ(operand.U8(t.blockShift()-1), to)
			asm.ADDQ(masks, to)
			asm.MOVW(mask.As16(), at(to, 0))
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

// lanes gives those of the present block of channels, by vector. AVX-512 has the registers to keep them.
func (e *extent) lanes(kinds []int) func(v int) lanes {
	first := copyOf(e.start)
	asm.IMUL3Q(imm(laneKinds), first, first)
	asm.ADDQ(pointer(mapLanes), first)
	load := func(kind, v int) vec { return e.load(at(first, kind*e.blockBytes()+v*e.bytes()), 1) }
	kept := map[[2]int]vec{}
	for i := 0; i < len(kinds)*e.blockVectors() && e.wide; i++ {
		kind, v := kinds[i/e.blockVectors()], i%e.blockVectors()
		kept[[2]int{kind, v}] = load(kind, v)
	}
	return func(v int) lanes {
		return func(kind int) vec {
			if held := kept[[2]int{kind, v}]; held != nil {
				return held
			}
			return load(kind, v)
		}
	}
}

// respond gives the values of a vector of sums.
type respond func(sums vec, own lanes) vec

func settleSums(t *target, prepare func(*target) (kinds []int, response respond)) {
	kinds, response := prepare(t)
	sums, healthy := pointer(mapSums), pointer(mapHealthySums)
	settle(t, kinds, func(e *extent, v int, own lanes) vec {
		return response(t.add(t.load(e.in(healthy, v), 1), t.load(e.in(sums, v), 1)), own)
	})
}

// settlePair is settleClamped for sums that are those of two maps.
func settlePair(t *target) {
	_, response := clamped(t)
	first, healthy, second := pointer(mapSums), pointer(mapHealthySums), pointer(mapOtherSums)
	settle(t, nil, func(e *extent, v int, own lanes) vec {
		sums := t.add(t.load(e.in(first, v), 1), t.load(e.in(second, v), 1))
		return response(t.add(t.load(e.in(healthy, v), 1), sums), own)
	})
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

func (t *target) clamp() func(vec) vec {
	lo, hi := t.setting(scalarLo), t.setting(scalarHi)
	return func(x vec) vec { return t.atMost(t.atLeast(x, lo), hi) }
}

func clamped(t *target) ([]int, respond) {
	clamp := t.clamp()
	if !t.double {
		return nil, func(x vec, _ lanes) vec { return clamp(x) }
	}
	limit, infinity := t.setting(scalarLimit), t.constant(math.Inf(1))
	return nil, func(x vec, _ lanes) vec { return clamp(t.choose(t.less(limit, t.abs(x)), t.mul(x, infinity), x)) }
}

// scaled is the float rounding.
func scaled(t *target) ([]int, respond) {
	f := &target{wide: t.wide}
	clamp, least, most := t.clamp(), f.constant(-1<<30), f.constant(1<<30)
	return []int{laneFactor}, func(x vec, own lanes) vec {
		product := f.mul(t.unary(asm.VCVTDQ2PS, x), own(laneFactor))
		return clamp(t.unary(asm.VCVTPS2DQ, f.atMost(f.atLeast(product, least), most)))
	}
}

// shifted is the double and the single rounding: the high half of a 64-bit product plus a constant,
// shifted right. Where ties go away from 0, a negative product is first lowered by 2^31.
func shifted(away bool) func(*target) ([]int, respond) {
	const firstPair, secondPair, lowHalves, highHalves = 0b01_01_00_00, 0b11_11_10_10, 0b10_00_10_00, 0b11_01_11_01
	return func(t *target) ([]int, respond) {
		clamp := t.clamp()
		return []int{laneFactor, laneFactor + 1, laneConstant, laneConstant + 1, laneShift}, func(x vec, own lanes) vec {
			var products [2]vec
			for i, pair := range []operand.U8{firstPair, secondPair} {
				products[i] = t.integer(asm.VPADDQ, t.integer(asm.VPMULDQ, t.unary(asm.VPSHUFD, x, pair), own(laneFactor+i)), own(laneConstant+i))
			}
			halves := func(which operand.U8) vec { return t.unary(asm.VSHUFPS, products[0], which, products[1][0]) }
			high := halves(highHalves)
			if away {
				borrows := t.integer(asm.VANDNPS, halves(lowHalves), x)
				high = t.add(high, t.unary(asm.VPSRAD, borrows, operand.U8(31)))
			}
			return clamp(t.integer(asm.VPSRAVD, high, own(laneShift)))
		}
	}
}

// settleLookedUp follows the package's line, and reads the table only where that is in doubt.
func settleLookedUp(t *target) {
	clamp := t.clamp()
	first, second, offset, shift, fraction, doubt := t.setting(2), t.setting(3), t.setting(4), t.setting(5), t.setting(6), t.setting(7)
	operands := [][2]reg.Register{{pointer(mapOperands), pointer(mapOperands + 1)}, {pointer(mapOperands + 2), pointer(mapOperands + 3)}}
	settle(t, []int{laneOrigin}, func(e *extent, v int, own lanes) vec {
		cells := func(maps [2]reg.Register) vec { return t.add(t.load(e.in(maps[0], v), 1), t.load(e.in(maps[1], v), 1)) }
		a, b, sure := cells(operands[0]), cells(operands[1]), t.label("sure")
		sum := t.add(t.add(t.integer(asm.VPMULLD, a, first), offset), t.integer(asm.VPMULLD, b, second))
		result := clamp(t.integer(asm.VPSRAVD, sum, shift))
		t.testZero(t.unary(asm.VPSRAD, t.sub(t.and(sum, fraction), doubt), operand.U8(31)))
		asm.JZ(sure)
		index := t.add(t.add(a, own(laneOrigin)), t.unary(asm.VPSLLD, b, operand.U8(8)))
		t.set(result, t.unary(asm.VPSRAD, t.unary(asm.VPSLLD, t.gatherPairs(pointer(mapEntries), index), operand.U8(16)), operand.U8(16)))
		place(sure)
		return result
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
