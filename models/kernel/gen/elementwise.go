package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// elementwise is a kernel that computes each element from the same element of other slices.
type elementwise struct {
	name string // the package gets the constant op<name>
	// streams is the number of slices, read or written: at most 8.
	streams int
	// interleave is how many vectors go through body in step. AVX2 has 16 registers, so it
	// should be about 14 divided by the number of values that body holds at once.
	interleave int
	body       func(*element)
}

var elementwiseKernels []elementwise

// element is what a kernel's body works with: the target's arithmetic, the slices and the parameters.
type element struct {
	*target
	streams        []reg.Register
	params, offset reg.Register
	vectors        int
	mask           reg.Register // set for the last, partial vector
}

func (e *element) address(stream int) operand.Mem { return at(e.streams[stream], 0).Idx(e.offset, 1) }

// read loads the elements of a slice. Reading again is cheaper than holding a register.
func (e *element) read(stream int) vec {
	if e.mask == nil {
		return e.load(e.address(stream), e.vectors)
	}
	return e.each(1, func(_ int, r reg.VecVirtual) { e.loadSome(e.address(stream), e.mask, r) })
}

// write stores the elements of a slice. Slices may be the same, so it comes after every read.
func (e *element) write(stream int, v vec) {
	if e.mask == nil {
		e.store(e.address(stream), v)
	} else {
		e.storeSome(e.address(stream), e.mask, v[0])
	}
}

// param has one of the call's four scalars in every lane.
func (e *element) param(i int) vec { return e.broadcast(at(e.params, i*e.size())) }

func (k elementwise) routine() routine {
	return routine{name: k.name + "Elements", params: []string{"streams *[8]*byte", "params *byte", "n int"}, emit: k.emit}
}

func (k elementwise) emit(t *target) {
	e := &element{target: t, params: argument("params"), offset: copyOf(imm(0))}
	table, n := argument("streams"), argument("n")
	for i := range k.streams {
		e.streams = append(e.streams, copyOf(at(table, 8*i)))
	}
	for _, vectors := range pick(k.interleave > 1, []int{1}, []int{k.interleave, 1}) {
		e.vectors = vectors
		t.whileAtLeast(n, e.vectors*t.lanes(), func() {
			k.body(e)
			asm.ADDQ(imm(e.vectors*t.bytes()), e.offset)
		})
	}
	done := t.label("done")
	asm.TESTQ(n, n)
	asm.JZ(done)
	e.mask = t.firstLanes(n)
	k.body(e)
	place(done)
}
