package main

import (
	"fmt"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	multiply := func(t *target, sum, a, b vec) { t.addProduct(sum, a, b) }
	distance := func(t *target, sum, a, b vec) {
		gap := t.sub(a, b)
		t.addProduct(sum, gap, gap)
	}
	for _, s := range []strip{{"multiply", 6, multiply}, {"multiply", 4, multiply}, {"multiply", 1, multiply}, {"distance", 4, distance}} {
		routines = append(routines, routine{
			name:   fmt.Sprintf("%sRows%d", s.name, s.rows),
			params: []string{"c *byte", "ldc int", "a *byte", "lda int", "b *byte", "m int", "k int", "n int", "keep bool"},
			emit:   s.emit,
		})
	}
}

// strip computes m ≤ rows rows of a product, from packed panels b that follow one another.
// Strides are in bytes. Every output is one chain of fused steps in the order of k, which starts
// from c if keep is set and from 0 otherwise.
type strip struct {
	name string
	rows int
	step func(t *target, sum, a, b vec)
}

// stripState is the registers that last through a strip.
type stripState struct {
	*target
	strip
	a       []reg.Register // the end of each row; rows past m repeat the last one
	b, c, n reg.Register
}

// panelVectors is the width of a panel. It must agree with the package's panelWidth.
func (t *target) panelVectors() int { return pick(t.wide, 2, 4) }

func parameter(name string) operand.Mem {
	resolved, err := asm.Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return resolved.Addr
}

func (s strip) emit(t *target) {
	r := stripState{target: t, strip: s, b: argument("b"), c: argument("c"), n: argument("n")}
	first := argument("a")
	asm.LEAQ(at(first, 0).Idx(argument("k"), uint8(t.size())), first)
	r.a = []reg.Register{first}
	for i := 1; i < s.rows; i++ {
		row := copyOf(parameter("lda"))
		asm.ADDQ(r.a[i-1], row)
		asm.CMPQ(parameter("m"), imm(i))
		asm.CMOVQLE(r.a[i-1], row)
		r.a = append(r.a, row)
	}

	full := t.panelVectors()
	if s.rows == 1 {
		r.panels(4) // one row of one panel has too few sums to hide the latency
	}
	r.panels(1)
	done := t.label("done")
	for vectors := full; vectors > 0; vectors-- {
		narrower := t.label("narrower")
		asm.CMPQ(r.n, imm((vectors-1)*t.lanes()))
		asm.JLE(narrower)
		asm.SUBQ(imm((vectors-1)*t.lanes()), r.n)
		r.block(1, vectors, true)
		asm.JMP(done)
		place(narrower)
	}
	place(done)
}

// panels works through the full panels, count at a time.
func (r stripState) panels(count int) {
	vectors := count * r.panelVectors()
	r.whileAtLeast(r.n, vectors*r.lanes(), func() {
		r.block(count, r.panelVectors(), false)
		asm.ADDQ(imm(vectors*r.bytes()), r.c)
	})
}

// block computes the first vectors of some panels, and moves b past them. If partial is set,
// only the first n lanes of the last vector are in c.
func (r stripState) block(panels, vectors int, partial bool) {
	sums := make([]vec, r.rows)
	for i := range sums {
		for range panels * vectors {
			sums[i] = append(sums[i], r.zero()...)
		}
	}
	fresh := r.label("fresh")
	asm.CMPB(parameter("keep"), operand.U8(0))
	asm.JEQ(fresh)
	r.transfer(sums, partial, r.loadSome, func(from operand.Mem, to reg.VecVirtual) { asm.VMOVUPS(from, to) })
	place(fresh)

	panelBytes := r.panelVectors() * r.bytes()
	starts := []reg.Register{r.b}
	for p := 1; p < panels; p++ {
		next := asm.GP64()
		asm.IMUL3Q(imm(panelBytes), argument("k"), next)
		asm.ADDQ(starts[p-1], next)
		starts = append(starts, next)
	}
	index, top := argument("k"), r.label("depth")
	asm.NEGQ(index)
	place(top)
	var b vec
	for i, row := range r.a {
		a := r.broadcast(at(row, 0).Idx(index, uint8(r.size())))
		for p, start := range starts {
			if i == 0 { // several rows share one panel, or one row has several
				b = r.load(at(start, 0), vectors)
			}
			r.step(r.target, sums[i][p*vectors:(p+1)*vectors], a, b)
		}
	}
	for _, start := range starts {
		asm.ADDQ(imm(panelBytes), start)
	}
	asm.INCQ(index)
	asm.JNZ(top)
	if panels > 1 {
		asm.MOVQ(starts[panels-1], r.b)
	}
	r.transfer(sums, partial, r.storeSome, func(to operand.Mem, from reg.VecVirtual) { asm.VMOVUPS(from, to) })
}

// transfer moves the first m rows of sums to or from c.
func (r stripState) transfer(sums []vec, partial bool,
	some func(operand.Mem, reg.Register, reg.VecVirtual), whole func(operand.Mem, reg.VecVirtual),
) {
	var mask reg.Register
	if partial {
		mask = r.firstLanes(r.n)
	}
	row, done := copyOf(r.c), r.label("moved")
	for i, sum := range sums {
		if i > 0 {
			asm.CMPQ(parameter("m"), imm(i))
			asm.JLE(done)
			asm.ADDQ(parameter("ldc"), row)
		}
		for j, register := range sum {
			if partial && j == len(sum)-1 {
				some(at(row, j*r.bytes()), mask, register)
			} else {
				whole(at(row, j*r.bytes()), register)
			}
		}
	}
	place(done)
}
