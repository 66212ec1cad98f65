package main

import (
	"fmt"
	"math"
	"slices"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// target is an instruction set and an element type. All that differs between them is in its methods.
type target struct {
	wide   bool // AVX-512
	double bool // float64
	whole  bool // int32
	labels int
}

func wholeTargets() []target { return []target{{whole: true}, {wide: true, whole: true}} }
func cellTargets() []target  { return append(targets(), wholeTargets()...) }

func targets() []target {
	return []target{{}, {double: true}, {wide: true}, {wide: true, double: true}}
}

func pick[T any](second bool, a, b T) T {
	if second {
		return b
	}
	return a
}

func (t *target) suffix() string {
	return pick(t.wide, "AVX2", "AVX512") + pick(t.whole, pick(t.double, "Single", "Double"), "Whole")
}

func (t *target) size() int  { return pick(t.double, 4, 8) }
func (t *target) bytes() int { return pick(t.wide, 32, 64) }
func (t *target) lanes() int { return t.bytes() / t.size() }

func (t *target) register() reg.VecVirtual { return pick(t.wide, asm.YMM, asm.ZMM)() }

// label returns a name that the function has not used yet.
func (t *target) label(stem string) operand.LabelRef {
	t.labels++
	return operand.LabelRef(fmt.Sprintf("%s%d", stem, t.labels))
}

func place(label operand.LabelRef) { asm.Label(string(label)) }

// repeat runs body count times, which must be at least once. It uses count up.
func (t *target) repeat(count reg.Register, body func()) {
	top := t.label("repeat")
	place(top)
	body()
	asm.DECQ(count)
	asm.JNZ(top)
}

// whileAtLeast runs body and takes step from count for as long as count is at least step.
func (t *target) whileAtLeast(count reg.Register, step int, body func()) {
	top, test := t.label("loop"), t.label("test")
	asm.JMP(test)
	place(top)
	body()
	asm.SUBQ(imm(step), count)
	place(test)
	asm.CMPQ(count, imm(step))
	asm.JGE(top)
}

func imm(n int) operand.Constant { return operand.I32(n) }

func at(base reg.Register, offset int) operand.Mem { return operand.Mem{Base: base, Disp: offset} }

func argument(name string) reg.Register { return asm.Load(asm.Param(name), asm.GP64()) }

func copyOf(r operand.Op) reg.GPVirtual {
	c := asm.GP64()
	asm.MOVQ(r, c)
	return c
}

// The table of constants starts with a vector of ones and a vector of zeros, for AVX2's masks.
var constants = []uint64{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0), 0, 0, 0, 0}

func constantAt(offset int) operand.Mem {
	return operand.NewDataAddr(operand.NewStaticSymbol("constants"), offset)
}

func emitConstants() {
	asm.GLOBL("constants", asm.RODATA|asm.NOPTR)
	for i, bits := range constants {
		asm.DATA(8*i, operand.U64(bits))
	}
}

// bits has the given bit pattern in every lane.
func (t *target) bits(pattern uint64) vec {
	if !slices.Contains(constants, pattern) {
		constants = append(constants, pattern)
	}
	return t.broadcast(constantAt(8 * slices.Index(constants, pattern)))
}

// constant has x in every lane.
func (t *target) constant(x float64) vec {
	return t.bits(pick(t.double, uint64(math.Float32bits(float32(x))), math.Float64bits(x)))
}

func (t *target) zero() vec {
	r := t.register()
	asm.VXORPS(r, r, r)
	return vec{r}
}

func (t *target) broadcast(from operand.Op) vec {
	r := t.register()
	pick(t.double, asm.VBROADCASTSS, asm.VBROADCASTSD)(from, r)
	return vec{r}
}

// load reads n vectors that follow one another.
func (t *target) load(from operand.Mem, n int) vec {
	v := make(vec, n)
	for i := range v {
		v[i] = t.register()
		asm.VMOVUPS(from.Offset(i*t.bytes()), v[i])
	}
	return v
}

func (t *target) store(to operand.Mem, v vec) {
	for i, r := range v {
		asm.VMOVUPS(r, to.Offset(i*t.bytes()))
	}
}

// firstLanes is a mask of the first n lanes, where n is from 1 to a whole vector.
func (t *target) firstLanes(n reg.Register) reg.Register {
	if t.wide {
		ones, mask := asm.GP64(), asm.K()
		asm.MOVQ(imm(-1), ones)
		asm.BZHIQ(n, ones, ones)
		asm.KMOVW(ones.As32(), mask)
		return mask
	}
	table, back := asm.GP64(), copyOf(n)
	asm.LEAQ(constantAt(t.bytes()), table)
	asm.NEGQ(back)
	return t.load(at(table, 0).Idx(back, uint8(t.size())), 1)[0]
}

// loadSome reads only the masked lanes, and gives 0 in the others.
func (t *target) loadSome(from operand.Mem, mask reg.Register, to reg.VecVirtual) {
	if t.wide {
		pick(t.double, asm.VMOVUPS_Z, asm.VMOVUPD_Z)(from, mask, to)
	} else {
		asm.VMASKMOVPS(from, mask, to)
	}
}

func (t *target) storeSome(to operand.Mem, mask reg.Register, from reg.VecVirtual) {
	if t.wide {
		pick(t.double, asm.VMOVUPS, asm.VMOVUPD)(from, mask, to)
	} else {
		asm.VMASKMOVPS(from, mask, to)
	}
}
