package main

import (
	"slices"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tileLanes is the package's Lanes: the values of one neuron in a tile of rows.
const tileLanes = 32

func init() {
	sums := []string{"sums *byte", "start *byte", "senders *byte", "active *int32", "count int", "weights *byte", "stride int", "panels int"}
	rectified := append(slices.Clone(sums), "healthy *byte", "moved *bool")
	terms := []string{"sums *byte", "senders *byte", "terms *byte", "count int"}
	routines = append(routines,
		routine{name: "addSenders", params: sums, emit: func(t *target) { propagate(t, t.addProduct, false) }},
		routine{name: "removeSenders", params: sums, emit: func(t *target) { propagate(t, t.subtractProduct, false) }},
		routine{name: "addAndRectify", params: rectified, emit: func(t *target) { propagate(t, t.addProduct, true) }},
		routine{name: "removeAndRectify", params: rectified, emit: func(t *target) { propagate(t, t.subtractProduct, true) }},
		routine{name: "sumOverTiles", params: []string{"sums *byte", "tiles *byte", "n int", "terms *byte", "count int"}, emit: sumOverTiles},
		routine{
			name: "findChanges", result: "int", emit: findChanges,
			params: []string{"changes *byte", "values *byte", "healthy *byte", "neurons *int32", "count int", "floor *byte", "active *int32"},
		},
		routine{name: "addTerms", params: terms, emit: func(t *target) { addTerms(t, false) }},
		routine{name: "addSquares", params: terms, emit: func(t *target) { addTerms(t, true) }},
	)
}

func (t *target) neuronBytes() int   { return tileLanes * t.size() }
func (t *target) neuronVectors() int { return tileLanes / t.lanes() }

// neuronOffset reads a neuron's index and turns it into the offset of its values.
func (t *target) neuronOffset(index operand.Op) reg.Register {
	offset := asm.GP64()
	asm.MOVL(index, offset.As32())
	asm.SHLQ(operand.U8(pick(t.double, 7, 8)), offset)
	return offset
}

// propagate sets a panel of neurons at a time to their start plus, or minus, the weighted senders.
// With rectify it stores in their place how far a ReLU of them is from that of the healthy sums.
func propagate(t *target, step func(sum, a, b vec), rectify bool) {
	neurons, vectors := pick(t.wide, 3, 6), min(4, t.neuronVectors()) // as the package's panelNeurons
	sums, start, senders, weights := argument("sums"), argument("start"), argument("senders"), argument("weights")
	end, next := argument("active"), argument("stride")
	asm.LEAQ(at(end, 0).Idx(argument("count"), 4), end)
	asm.ADDQ(weights, next)
	var healthy, moved reg.Register
	if rectify {
		healthy, moved = argument("healthy"), argument("moved")
	}
	t.repeat(argument("panels"), func() {
		for part := 0; part < t.neuronBytes(); part += vectors * t.bytes() {
			totals := make([]vec, neurons)
			for j := range totals {
				totals[j] = t.load(at(start, j*t.neuronBytes()+part), vectors)
			}
			index, top := argument("count"), t.label("sender")
			asm.NEGQ(index)
			place(top)
			sender, row := asm.GP64(), asm.GP64()
			asm.MOVL(at(end, 0).Idx(index, 4), sender.As32())
			asm.IMUL3Q(imm(neurons*t.size()), sender, row)
			asm.SHLQ(operand.U8(pick(t.double, 7, 8)), sender)
			asm.PREFETCHT0(at(next, 0).Idx(row, 1))
			w := make([]vec, neurons)
			for j := range w {
				w[j] = t.broadcast(at(weights, j*t.size()).Idx(row, 1))
			}
			for v := range vectors {
				x := t.load(at(senders, part+v*t.bytes()).Idx(sender, 1), 1)
				for j := range w {
					step(totals[j][v:v+1], w[j], x)
				}
			}
			asm.INCQ(index)
			asm.JNZ(top)
			for j, total := range totals {
				offset := j*t.neuronBytes() + part
				if rectify {
					t.storeRectified(at(sums, offset), at(healthy, offset), at(moved, j), total, part > 0)
				} else {
					t.store(at(sums, offset), total)
				}
			}
		}
		if rectify {
			asm.ADDQ(imm(neurons*t.neuronBytes()), healthy)
			asm.ADDQ(imm(neurons), moved)
		}
		asm.ADDQ(imm(neurons*t.neuronBytes()), sums)
		asm.ADDQ(imm(neurons*t.neuronBytes()), start)
		asm.MOVQ(next, weights)
		asm.ADDQ(parameter("stride"), next)
	})
}

// storeRectified also notes whether any lane moved, on top of an earlier note if there is one.
func (t *target) storeRectified(to, healthy, moved operand.Mem, sums vec, noted bool) {
	var seen vec
	zero := t.zero()
	for v := range sums {
		change := t.sub(t.atLeast(sums[v:v+1], zero), t.atLeast(t.load(healthy.Offset(v*t.bytes()), 1), zero))
		t.store(to.Offset(v*t.bytes()), change)
		if v > 0 {
			change = t.or(change, seen)
		}
		seen = change
	}
	t.testZero(seen)
	if !noted {
		asm.SETNE(moved)
		return
	}
	flag := asm.GP8L()
	asm.SETNE(flag)
	asm.ORB(flag, moved)
}

// sumOverTiles reads a slice of slices of neurons, and the package's Term.
func sumOverTiles(t *target) {
	const sliceBytes = 24
	sums, tiles := argument("sums"), argument("tiles")
	t.repeat(argument("n"), func() {
		senders, terms, total := copyOf(at(tiles, 0)), argument("terms"), t.clone(t.zero(), t.neuronVectors())
		t.repeat(argument("count"), func() {
			from, weight := t.neuronOffset(at(terms, 4)), t.broadcast(at(terms, 8))
			for v := range total {
				t.addProduct(total[v:v+1], weight, t.load(at(senders, v*t.bytes()).Idx(from, 1), 1))
			}
			asm.ADDQ(imm(8+2*t.size()), terms)
		})
		t.store(at(sums, 0), total)
		asm.ADDQ(imm(t.neuronBytes()), sums)
		asm.ADDQ(imm(sliceBytes), tiles)
	})
}

func findChanges(t *target) {
	changes, values, healthy := argument("changes"), argument("values"), argument("healthy")
	neurons, active, found := argument("neurons"), argument("active"), copyOf(imm(0))
	floor := t.broadcast(at(argument("floor"), 0))
	t.repeat(argument("count"), func() {
		neuron := asm.GP32()
		asm.MOVL(at(neurons, 0), neuron)
		offset := t.neuronOffset(neuron)
		var seen vec
		for part := 0; part < t.neuronBytes(); part += t.bytes() {
			value := t.atLeast(t.load(at(values, part).Idx(offset, 1), 1), floor)
			change := t.sub(value, t.load(at(healthy, part).Idx(offset, 1), 1))
			t.store(at(values, part).Idx(offset, 1), value)
			t.store(at(changes, part).Idx(offset, 1), change)
			if part > 0 {
				change = t.or(change, seen)
			}
			seen = change
		}
		// Always written and only sometimes kept: a branch here could not be predicted.
		asm.MOVL(neuron, at(active, 0).Idx(found, 4))
		keep := asm.GP64()
		asm.XORL(keep.As32(), keep.As32())
		t.testZero(seen)
		asm.SETNE(keep.As8())
		asm.ADDQ(keep, found)
		asm.ADDQ(imm(4), neurons)
	})
	asm.Store(found, asm.ReturnIndex(0))
}

// addTerms reads the package's Term. A neuron's sums stay in registers while its terms last.
func addTerms(t *target, squared bool) {
	sums, senders, terms, count := argument("sums"), argument("senders"), argument("terms"), argument("count")
	neuron, term, flush := t.label("neuron"), t.label("term"), t.label("flush")
	place(neuron)
	to := asm.GP32()
	asm.MOVL(at(terms, 0), to)
	target := t.neuronOffset(to)
	total := t.load(at(sums, 0).Idx(target, 1), t.neuronVectors())
	place(term)
	from := t.neuronOffset(at(terms, 4))
	weight, offset := t.broadcast(at(terms, 8)), t.broadcast(at(terms, 8+t.size()))
	for v := range total {
		x := t.load(at(senders, v*t.bytes()).Idx(from, 1), 1)
		t.scaleAndAdd(x, weight, offset)
		if squared {
			t.addProduct(total[v:v+1], x, x)
		} else {
			t.set(total[v:v+1], t.add(total[v:v+1], x))
		}
	}
	asm.ADDQ(imm(8+2*t.size()), terms)
	asm.DECQ(count)
	asm.JZ(flush)
	asm.CMPL(to, at(terms, 0))
	asm.JEQ(term)
	place(flush)
	t.store(at(sums, 0).Idx(target, 1), total)
	asm.TESTQ(count, count)
	asm.JNZ(neuron)
}
