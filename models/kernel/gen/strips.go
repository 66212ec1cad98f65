package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These are the package's StripRows and stripStep.
const (
	stripRows = 6
	stripStep = 16
)

func init() {
	routines = append(routines,
		routine{
			name: "weighStrip", emit: weighStrip,
			params: []string{"sums *byte", "stride int", "outputs *byte", "outputStride int", "weights *byte", "awake *int32", "count int"},
		},
		routine{
			name: "rectifyStrip", emit: rectifyStrip,
			params: []string{"outputs *byte", "stride int", "base *byte", "terms *[6]*byte", "scales *byte", "spread *byte", "flags *byte"},
		},
	)
}

// weighStrip sums the listed rows of weights, for each row of a strip. Strides are in bytes.
func weighStrip(t *target) {
	sums, weights, left, end := argument("sums"), argument("weights"), argument("stride"), argument("awake")
	asm.LEAQ(at(end, 0).Idx(argument("count"), 4), end)
	rows := []reg.Register{argument("outputs")}
	for range stripRows - 1 {
		next := copyOf(parameter("outputStride"))
		asm.ADDQ(rows[len(rows)-1], next)
		rows = append(rows, next)
	}
	for _, vectors := range pick(t.wide, []int{t.panelVectors()}, []int{t.panelVectors(), 1}) {
		t.whileAtLeast(left, vectors*t.bytes(), func() {
			totals := make([]vec, stripRows)
			for r := range totals {
				for range vectors {
					totals[r] = append(totals[r], t.zero()...)
				}
			}
			index, top := argument("count"), t.label("sender")
			asm.NEGQ(index)
			place(top)
			sender := asm.GP64()
			asm.MOVL(at(end, 0).Idx(index, 4), sender.As32())
			from := copyOf(sender)
			asm.IMULQ(parameter("stride"), from)
			w := t.load(at(weights, 0).Idx(from, 1), vectors)
			for r, row := range rows {
				t.addProduct(totals[r], t.broadcast(at(row, 0).Idx(sender, uint8(t.size()))), w)
			}
			asm.INCQ(index)
			asm.JNZ(top)
			to := copyOf(sums)
			for _, total := range totals {
				t.store(at(to, 0), total)
				asm.ADDQ(parameter("stride"), to)
			}
			asm.ADDQ(imm(vectors*t.bytes()), sums)
			asm.ADDQ(imm(vectors*t.bytes()), weights)
		})
	}
}

// rectifyStrip sets row r to ReLU(base + scales[r]·terms[r]). The spread is a row of least sums and
// then one of greatest. It writes a bit for each neuron, which is set if any row's output is above 0.
func rectifyStrip(t *target) {
	table, scaleTable := argument("terms"), argument("scales")
	terms, scales := make([]reg.Register, stripRows), make([]vec, stripRows)
	for r := range terms {
		terms[r], scales[r] = copyOf(at(table, 8*r)), t.broadcast(at(scaleTable, r*t.size()))
	}
	flags, offset, zero, top := argument("flags"), copyOf(imm(0)), t.zero(), t.label("step")
	place(top)
	word := copyOf(imm(0))
	for first := 0; first < stripStep; first += t.lanes() {
		base, to := t.load(at(argument("base"), 0).Idx(offset, 1), 1), argument("outputs")
		var least, greatest vec
		for r, term := range terms {
			sum := t.load(at(term, 0).Idx(offset, 1), 1)
			t.scaleAndAdd(sum, scales[r], base)
			t.store(at(to, 0).Idx(offset, 1), t.atLeast(sum, zero))
			asm.ADDQ(parameter("stride"), to)
			if r == 0 {
				least, greatest = sum, sum
			} else {
				least, greatest = t.atMost(least, sum), t.atLeast(greatest, sum)
			}
		}
		spread := argument("spread")
		end := at(spread, 0).Idx(offset, 1)
		t.store(end, t.atMost(t.load(end, 1), least))
		asm.ADDQ(parameter("stride"), spread)
		t.store(end, t.atLeast(t.load(end, 1), greatest))
		bits := asm.GP64()
		pick(t.wide, pick(t.double, asm.VMOVMSKPS, asm.VMOVMSKPD), asm.KMOVW)(t.less(zero, greatest)[0], bits.As32())
		asm.SHLQ(operand.U8(first), bits)
		asm.ORQ(bits, word)
		asm.ADDQ(imm(t.bytes()), offset)
	}
	asm.MOVW(word.As16(), at(flags, 0))
	asm.ADDQ(imm(2), flags)
	asm.CMPQ(offset, parameter("stride"))
	asm.JLT(top)
}
