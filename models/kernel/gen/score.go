package main

import (
	"math"

	asm "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func init() {
	routines = append(routines, routine{
		name: "addScore", emit: addScore,
		params: []string{"sums *byte", "counts *byte", "classes *byte", "changes *byte", "margins *byte", "residuals *byte", "outputs int", "scalars *byte"},
	})
}

// The fields of the package's Score.Counts, of Expected.Classes and of the scalars, in order.
const (
	countLargest, countLargestAt, countChanged, countLost, countBroken, countBrokenAt = 0, 1, 2, 3, 4, 5
	classLive, classTop, classLabel, classRight                                       = 0, 1, 2, 3
	scalarTile, scalarFloor, scalarFirstClass                                         = 0, 1, 2
)

// scorer works on one vector of lanes, which its pointers move along.
type scorer struct {
	*target
	sums, counts, classes, changes, margins, residuals, scalars reg.Register
}

func addScore(t *target) {
	s := scorer{t, argument("sums"), argument("counts"), argument("classes"),
		argument("changes"), argument("margins"), argument("residuals"), argument("scalars")}
	t.repeat(copyOf(imm(t.neuronVectors())), func() {
		s.sumDeviations(s.count(s.scan()))
		for _, pointer := range []reg.Register{s.counts, s.classes, s.changes, s.margins} {
			asm.ADDQ(imm(t.bytes()), pointer)
		}
		asm.ADDQ(imm(8*t.lanes()), s.sums)
		asm.ADDQ(imm(8*t.lanes()), s.residuals)
	})
}

func (s scorer) scalar(i int) vec          { return s.broadcast(at(s.scalars, i*s.size())) }
func (s scorer) class(i int) vec           { return s.load(at(s.classes, i*s.neuronBytes()), 1) }
func (s scorer) counter(i int) operand.Mem { return at(s.counts, i*s.neuronBytes()) }
func (s scorer) increase(i int, by vec)    { s.store(s.counter(i), s.add(s.load(s.counter(i), 1), by)) }

func (s scorer) noteTile(i int, where condition) {
	s.store(s.counter(i), s.choose(where, s.scalar(scalarTile), s.load(s.counter(i), 1)))
}

// eachOutput gives body the offset of every output's values.
func (s scorer) eachOutput(body func(offset reg.Register)) {
	offset := copyOf(imm(0))
	s.repeat(argument("outputs"), func() {
		body(offset)
		asm.ADDQ(imm(s.neuronBytes()), offset)
	})
}

// scan returns each lane's largest deviation, which is NaN if any is not finite, and its top class.
func (s scorer) scan() (largest, top vec) {
	largest, top = s.zero(), s.zero()
	poison, zero, one := s.zero(), s.zero(), s.constant(1)
	best, class := s.scalar(scalarFloor), s.scalar(scalarFirstClass)
	s.eachOutput(func(offset reg.Register) {
		change := s.load(at(s.changes, 0).Idx(offset, 1), 1)
		s.addProduct(poison, change, zero)
		s.set(largest, s.atLeast(largest, s.abs(change)))
		score := s.add(change, s.load(at(s.margins, 0).Idx(offset, 1), 1))
		s.set(top, s.choose(s.less(best, score), class, top))
		s.set(best, s.atLeast(best, score))
		s.set(class, s.add(class, one))
	})
	return s.add(largest, poison), top
}

// count updates the counters, and returns the lanes whose deviations are to be summed.
func (s scorer) count(largest, top vec) condition {
	zero, live := s.zero(), s.class(classLive)
	sound := s.choose(s.less(largest, s.constant(math.MaxFloat32)), live, zero)
	s.increase(countBroken, s.sub(live, sound))
	s.noteTile(countBrokenAt, s.less(sound, live))
	s.increase(countChanged, s.choose(s.equal(top, s.class(classTop)), zero, sound))
	s.increase(countLost, s.sub(s.class(classRight), s.choose(s.equal(top, s.class(classLabel)), sound, zero)))

	keep := s.less(zero, sound)
	largest = s.choose(keep, largest, zero)
	before := s.load(s.counter(countLargest), 1)
	s.noteTile(countLargestAt, s.less(before, largest))
	s.store(s.counter(countLargest), s.atLeast(before, largest))
	return keep
}

// sumDeviations works in float64, where the square of any float32 fits.
func (s scorer) sumDeviations(keep condition) {
	d := &target{wide: s.wide, double: true}
	halves, field := 8/s.size(), func(i int) operand.Mem { return at(s.sums, i*d.neuronBytes()) }
	squares, magnitudes, products := d.load(field(0), halves), d.load(field(1), halves), d.load(field(2), halves)
	s.eachOutput(func(offset reg.Register) {
		change := s.widen(s.choose(keep, s.load(at(s.changes, 0).Idx(offset, 1), 1), s.zero()))
		d.addProduct(squares, change, change)
		d.set(magnitudes, d.add(magnitudes, d.abs(change)))
		d.addProduct(products, change, d.load(at(s.residuals, 0).Idx(offset, uint8(halves)), halves))
	})
	for i, total := range []vec{squares, magnitudes, products} {
		d.store(field(i), total)
	}
}
