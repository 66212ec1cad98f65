package main

import (
	"math"
	"math/bits"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// blockCells is the package's BlockCells.
const blockCells = 16

func init() {
	taps := func(more ...string) []string {
		return overExtents(append([]string{"sums *byte", "sources *int32", "taps int"}, more...)...)
	}
	routines = append(routines,
		routine{name: "combineTaps", only: cellTargets(), emit: combineTaps, params: taps("signal *byte", "weights *byte", "placeStep int", "blockStep int")},
		routine{name: "largestTaps", only: cellTargets(), emit: largestTaps, params: taps("healthy *byte", "changes *byte")},
		routine{name: "clearExtents", only: cellTargets(), emit: clearExtents, params: overExtents("cells *byte", "masks *uint16")},
	)
}

// overExtents is the parameters of a routine that calls eachExtent.
func overExtents(more ...string) []string {
	return append([]string{"extents *byte", "blocks int"}, more...)
}

func (t *target) blockBytes() int   { return blockCells * t.size() }
func (t *target) blockVectors() int { return blockCells / t.lanes() }
func (t *target) blockShift() int   { return bits.TrailingZeros(uint(t.blockBytes())) }

// blockOffset reads a block's index and turns it into the offset of its cells.
func (t *target) blockOffset(index operand.Op) reg.Register {
	offset := asm.GP64()
	asm.MOVL(index, offset.As32())
	asm.SHLQ(operand.U8(t.blockShift()), offset)
	return offset
}

// maskAt is the mask of the block at an offset.
func (t *target) maskAt(masks, offset reg.Register) operand.Mem {
	index := copyOf(offset)
	asm.SHRQ(operand.U8(t.blockShift()), index)
	return at(masks, 0).Idx(index, 2)
}

// addWeighted changes a register to itself plus x times the weights. Integers multiply in 16 bits.
func (t *target) addWeighted(sum, x reg.VecVirtual, weights operand.Mem) {
	if !t.whole {
		pick(t.double, asm.VFMADD231PS, asm.VFMADD231PD)(weights, x, sum)
		return
	}
	product := t.register()
	asm.VPMADDWD(weights, x, product)
	asm.VPADDD(product, sum, sum)
}

// extent is one of the package's Extents, as a routine passes over it.
type extent struct {
	*target
	bounds        reg.Register // points to it
	place, offset reg.GPVirtual
	start, stride operand.Mem // the offsets of the first place, and from one to the next
}

// eachExtent runs body for every extent that is not empty. The pointers move on by their steps with each block of channels.
func (t *target) eachExtent(pointers []reg.Register, steps []operand.Op, body func(*extent)) {
	e := &extent{target: t, bounds: argument("extents"), place: asm.GP64(), offset: asm.GP64(), start: asm.AllocLocal(8), stride: asm.AllocLocal(8)}
	start, top, next := e.start, t.label("extent"), t.label("next")
	stride := argument("blocks")
	asm.SHLQ(operand.U8(t.blockShift()), stride)
	asm.MOVQ(stride, e.stride)
	asm.MOVQ(imm(0), start)
	place(top)
	asm.MOVL(at(e.bounds, 0), e.place.As32())
	asm.CMPL(e.place.As32(), at(e.bounds, 4))
	asm.JGE(next)
	asm.MOVQ(e.place, e.offset)
	asm.IMULQ(e.stride, e.offset)
	asm.ADDQ(start, e.offset)
	body(e)
	place(next)
	for i, pointer := range pointers {
		asm.ADDQ(steps[i], pointer)
	}
	asm.ADDQ(imm(8), e.bounds)
	asm.ADDQ(imm(t.blockBytes()), start)
	done := copyOf(start)
	asm.CMPQ(done, e.stride)
	asm.JLT(top)
}

func (e *extent) eachPlace(body func()) {
	top := e.label("place")
	place(top)
	body()
	asm.ADDQ(e.stride, e.offset)
	asm.INCL(e.place.As32())
	asm.CMPL(e.place.As32(), at(e.bounds, 4))
	asm.JLT(top)
}

// in is vector v of the present block of a map.
func (e *extent) in(blocks reg.Register, v int) operand.Mem {
	return at(blocks, v*e.bytes()).Idx(e.offset, 1)
}

func (e *extent) makeEmpty() {
	asm.MOVQ(imm(math.MaxInt32), at(e.bounds, 0))
}

func clearExtents(t *target) {
	cells, masks, zero := argument("cells"), argument("masks"), t.zero()
	t.eachExtent(nil, nil, func(e *extent) {
		e.eachPlace(func() {
			for v := range t.blockVectors() {
				t.store(e.in(cells, v), zero)
			}
			asm.MOVW(operand.U16(0), t.maskAt(masks, e.offset))
		})
		e.makeEmpty()
	})
}

// firstSource points to the sources of an extent's first place. The rest follow.
func (e *extent) firstSource() reg.Register {
	sources := copyOf(e.place)
	asm.IMULQ(parameter("taps"), sources)
	asm.LEAQ(at(argument("sources"), 0).Idx(sources, 4), sources)
	return sources
}

func combineTaps(t *target) {
	sums, signal, weights := argument("sums"), argument("signal"), argument("weights")
	t.eachExtent([]reg.Register{signal, weights}, []operand.Op{imm(t.blockBytes()), parameter("blockStep")}, func(e *extent) {
		sources, ofPlace := e.firstSource(), copyOf(e.place)
		asm.IMULQ(parameter("placeStep"), ofPlace)
		asm.ADDQ(weights, ofPlace)
		e.eachPlace(func() {
			total, ofTap := t.load(e.in(sums, 0), t.blockVectors()), copyOf(ofPlace)
			// Three totals take turns, since one would wait on itself.
			totals, left := []vec{total, t.clone(t.zero(), len(total)), t.clone(t.zero(), len(total))}, argument("taps")
			for _, taps := range []int{len(totals), 1} {
				t.whileAtLeast(left, taps, func() {
					for tap, own := range totals[:taps] {
						from := t.blockOffset(at(sources, 4*tap))
						for v := range own {
							t.addWeighted(own[v], t.load(at(signal, v*t.bytes()).Idx(from, 1), 1)[0], at(ofTap, tap*t.blockBytes()+v*t.bytes()))
						}
					}
					asm.ADDQ(imm(4*taps), sources)
					asm.ADDQ(imm(taps*t.blockBytes()), ofTap)
				})
			}
			for v := range total {
				t.set(total[v:v+1], t.add(total[v:v+1], t.add(totals[1][v:v+1], totals[2][v:v+1])))
			}
			t.store(e.in(sums, 0), total)
			asm.ADDQ(parameter("placeStep"), ofPlace)
		})
	})
}

func largestTaps(t *target) {
	sums, healthy, changes := argument("sums"), argument("healthy"), argument("changes")
	least := t.constant(math.Inf(-1))
	if t.whole {
		least = t.bits(t.signBit())
	}
	t.eachExtent([]reg.Register{healthy, changes}, []operand.Op{imm(t.blockBytes()), imm(t.blockBytes())}, func(e *extent) {
		sources := e.firstSource()
		e.eachPlace(func() {
			top := t.clone(least, t.blockVectors())
			t.repeat(argument("taps"), func() {
				from := t.blockOffset(at(sources, 0))
				for v := range top {
					x := t.add(t.load(at(healthy, v*t.bytes()).Idx(from, 1), 1), t.load(at(changes, v*t.bytes()).Idx(from, 1), 1))
					larger := t.atLeast(top[v:v+1], x)
					if !t.whole {
						larger = t.choose(t.equal(x, x), larger, x) // NaN wins
					}
					t.set(top[v:v+1], larger)
				}
				asm.ADDQ(imm(4), sources)
			})
			t.store(e.in(sums, 0), top)
		})
	})
}
