package main

import (
	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// targetCounts is the package's TargetCounts.
var targetCounts = []int{18, 16, 9, 8, 4, 3, 2, 1}

func init() {
	routines = append(routines, routine{
		name: "scatterCells", result: "int", only: cellTargets(), emit: scatterCells,
		params: []string{
			"sums *byte", "signal *byte", "masks *uint16", "keep uint64", "weights *byte", "jobs *int32", "length int", "targets int", "chosen *int32",
		},
	})
}

// scatterCells has a loop for each number of targets, since their sums stay in registers.
func scatterCells(t *target) {
	masks, jobs, chosen, found, done := argument("masks"), argument("jobs"), argument("chosen"), copyOf(imm(0)), t.label("done")
	end := chooseJobs(t, masks, jobs, chosen)
	asm.CMPQ(chosen, end)
	asm.JEQ(done)
	sums, weights := argument("sums"), argument("weights")
	var lowHalves vec
	if t.whole {
		lowHalves = t.bits(0x05_04_01_00)
	}
	for _, targets := range targetCounts {
		top, fewer := t.label("job"), t.label("fewer")
		asm.CMPQ(parameter("targets"), imm(targets))
		asm.JNE(fewer)
		place(top)
		job, cells, word, count := asm.GP64(), asm.GP64(), asm.GP64(), asm.GP64()
		asm.MOVL(at(chosen, 0), job.As32())
		asm.LEAQ(at(jobs, 0).Idx(job, 4), job)
		asm.MOVL(at(job, 0), cells.As32())
		asm.MOVQ(at(masks, 0).Idx(cells, 2), word)
		asm.ANDQ(parameter("keep"), word)
		asm.POPCNTQ(word, count)
		asm.ADDQ(count, found)
		if t.whole {
			markPairs(word)
		}
		asm.SHLQ(operand.U8(t.blockShift()), cells)
		asm.ADDQ(parameter("signal"), cells)
		vectors, registers := targets*t.blockVectors(), pick(t.wide, 12, 24)
		for first, parts := 0, (vectors+registers-1)/registers; parts > 0; parts-- {
			totals := t.weighCells(cells, copyOf(word), at(weights, first*t.bytes()), targets, (vectors-first)/parts, lowHalves)
			for v := range totals {
				to := at(sums, first%t.blockVectors()*t.bytes()).Idx(t.blockOffset(at(job, 4+4*(first/t.blockVectors()))), 1)
				t.store(to, t.add(totals[v:v+1], t.load(to, 1)))
				first++
			}
		}
		asm.ADDQ(imm(4), chosen)
		asm.CMPQ(chosen, end)
		asm.JCS(top)
		asm.JMP(done)
		place(fewer)
	}
	place(done)
	asm.Store(found, asm.ReturnIndex(0))
}

// chooseJobs lists the jobs that have a cell, since a branch at each could not be predicted. It returns the list's end.
func chooseJobs(t *target, masks, jobs, chosen reg.Register) reg.Register {
	job, count, step, top := copyOf(imm(0)), copyOf(imm(0)), argument("targets"), t.label("choose")
	place(top)
	word := asm.GP64()
	asm.MOVL(job.As32(), at(chosen, 0).Idx(count, 4))
	asm.MOVL(at(jobs, 0).Idx(job, 4), word.As32())
	asm.MOVQ(at(masks, 0).Idx(word, 2), word)
	asm.ANDQ(parameter("keep"), word)
	asm.NEGQ(word)
	asm.ADCQ(operand.U8(0), count)
	asm.LEAQ(at(job, 1).Idx(step, 1), job)
	asm.CMPQ(job, parameter("length"))
	asm.JLT(top)
	asm.LEAQ(at(chosen, 0).Idx(count, 4), count)
	return count
}

// markPairs leaves the even bit of each pair of bits that has one set.
func markPairs(word reg.Register) {
	other := copyOf(word)
	asm.SHRQ(operand.U8(1), other)
	asm.ORQ(other, word)
	asm.MOVQ(operand.U64(0x5555_5555_5555_5555), other)
	asm.ANDQ(other, word)
}

// weighCells sums, over the cells that word marks, some vectors of their weights. It uses word up.
// Integers go in pairs, whose low halves one product takes.
func (t *target) weighCells(cells, word reg.Register, weights operand.Mem, targets, vectors int, lowHalves vec) vec {
	totals, top := t.each(vectors, func(_ int, r reg.VecVirtual) { asm.VXORPS(r, r, r) }), t.label("cell")
	place(top)
	channel, row := asm.GP64(), targets*t.blockBytes()
	asm.TZCNTQ(word, channel)
	var x vec
	if from := at(cells, 0).Idx(channel, uint8(t.size())); t.whole {
		x, row = t.integer(asm.VPSHUFB, (&target{wide: t.wide, double: true}).broadcast(from), lowHalves), row/2
	} else {
		x = t.broadcast(from)
	}
	asm.IMUL3Q(imm(row), channel, channel)
	asm.ADDQ(weights.Base, channel)
	for v, total := range totals {
		t.addWeighted(total, x[0], at(channel, weights.Disp+v*t.bytes()))
	}
	asm.BLSRQ(word, word)
	asm.JNZ(top)
	return totals
}
