package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	params := []string{"out *byte", "rows *byte", "lo *byte", "hi *byte", "m int", "n int"}
	for _, r := range []routine{
		{name: "sumIntervals", emit: func(t *target) { t.intervals(t.add) }},
		{name: "peakIntervals", emit: func(t *target) { t.intervals(t.atLeast) }},
		{name: "scaleIntervals", emit: func(t *target) { t.intervals(nil) }},
	} {
		r.params, r.only = params, []target{{double: true}}
		routines = append(routines, r)
	}
	elementwiseKernels = append(elementwiseKernels, elementwise{name: "Stretch", streams: 3, interleave: 2, body: func(e *element) {
		lo, hi := e.atMost(e.read(0), e.read(2)), e.atLeast(e.read(1), e.read(2))
		e.write(0, lo)
		e.write(1, hi)
	}}, elementwise{name: "Larger", streams: 3, interleave: 2, body: func(e *element) {
		e.write(0, e.atLeast(e.mulAdd(e.read(1), e.param(0), e.param(1)), e.mulAdd(e.read(2), e.param(2), e.param(3))))
	}})
}

// intervalsInterleave is the number of running totals, which hides the latency of adding to them.
const intervalsInterleave = 3

// intervals multiplies each of m rows by hi where it is positive and by lo elsewhere. It folds each
// row's products into one number of out or, with no fold, stores them there.
func (t *target) intervals(fold func(a, b vec) vec) {
	out, rows, lo, hi, m, n := argument("out"), argument("rows"), argument("lo"), argument("hi"), argument("m"), argument("n")
	tail := copyOf(n)
	asm.ANDQ(imm(t.lanes()-1), tail)
	mask := t.firstLanes(tail)
	t.repeat(m, func() {
		e := &element{target: t, streams: []reg.Register{out, rows, lo, hi}, offset: copyOf(imm(0))}
		totals := t.clone(t.zero(), intervalsInterleave)
		step := func() {
			a := e.read(1)
			products := t.mul(a, t.bySign(a, e.read(2), e.read(3)))
			if fold == nil {
				e.write(0, products)
				return
			}
			for i := range products {
				asm.VMOVAPS(fold(totals[i:i+1], products[i:i+1])[0], totals[i])
			}
		}
		left := copyOf(n)
		for _, vectors := range []int{intervalsInterleave, 1} {
			e.vectors = vectors
			t.whileAtLeast(left, e.vectors*t.lanes(), func() {
				step()
				asm.ADDQ(imm(e.vectors*t.bytes()), e.offset)
			})
		}
		done := t.label("done")
		asm.TESTQ(left, left)
		asm.JZ(done)
		e.mask = mask
		step()
		place(done)
		asm.LEAQ(at(rows, 0).Idx(n, uint8(t.size())), rows)
		if fold == nil {
			asm.LEAQ(at(out, 0).Idx(n, uint8(t.size())), out)
			return
		}
		t.foldInto(at(out, 0), fold, totals)
		asm.ADDQ(imm(t.size()), out)
	})
}

// bySign is negative where the sign bit of a is set, and positive elsewhere.
func (t *target) bySign(a, negative, positive vec) vec {
	return t.each(len(a), func(i int, r reg.VecVirtual) { asm.VBLENDVPD(a[i], negative[i], positive[i], r) })
}

// foldInto folds every lane of the totals, and then the number in memory, into that number.
func (t *target) foldInto(number operand.Mem, fold func(a, b vec) vec, totals vec) {
	total := totals[:1]
	for i := 1; i < len(totals); i++ {
		total = fold(total, totals[i:i+1])
	}
	for _, order := range []operand.U8{0b01_00_11_10, 0b10_11_00_01} {
		total = fold(total, t.each(1, func(_ int, r reg.VecVirtual) { asm.VPERMPD(order, total[0], r) }))
	}
	asm.VMOVSD(fold(total, t.broadcast(number))[0].AsX(), number)
}
