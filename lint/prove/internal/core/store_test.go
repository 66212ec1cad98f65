package core

import (
	"math"
	"slices"
	"testing"

	"ftnet/internal/shard"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/property"
	"ftnet/models/testnet"
)

// underWay is a cover of a deep ReLU chain whose cases have been cut, shrunk and given up at random.
func underWay(seed uint64) (p *Problem, cover *Cover, open []*Case) {
	rng := testnet.Rand(seed)
	net := testnet.MLP(rng, models.NewActivation(models.ReLU), 3, 10, 10, 10, 2)
	p = NewProblem(net, fault.Behaviour{Model: fault.Crash}, models.Exact, false, testnet.Box(rng, 3), models.Matrix{}, 0)
	unsafe := &property.Unsafe{Conditions: []property.Condition{{Weights: []float64{1, -1}}}, Clauses: [][]int{{0}}}
	cover = p.NewCover(&prepared.Goal{Class: prepared.NoClass, Unsafe: unsafe}, fault.Count{1})
	prover, open := unmetered(p), []*Case{cover.Box()}
	for step := 0; step < 30 && len(open) > 0; step++ {
		c := open[0]
		for range 2 {
			prover.RelaxAtVertices(c, min(c.Bound(), 1e3)-rng.Float64()/2, func(Shared) bool { return true })
		}
		c.Commit()
		open = open[1:]
		if step < 10 || seed%2 == 0 || rng.IntN(8) > 0 {
			open = append(open, c.Divide(p.Net, Split{Cut: CutInput, Index: rng.IntN(3)})...)
		}
	}
	return p, cover, open
}

// floor is the least bound that any work on the open cases could reach.
func floor(cover *Cover, open []*Case) float64 {
	for _, c := range open {
		c.lower(math.Inf(-1))
		c.Commit()
	}
	return cover.Bound()
}

func TestARestoredCoverCanFallNoFurtherThanTheStoredOne(t *testing.T) {
	shrunk := 0
	for seed := range uint64(40) {
		p, cover, open := underWay(seed)
		if slices.ContainsFunc(open, func(c *Case) bool { return c.shrunk }) {
			shrunk++
		}
		again := p.NewCover(cover.goal, cover.count)
		reopened := again.Restore(cover.Store(open, 0), Regions{})
		sameBox := func(a, b *Case) bool { return slices.Equal(a.region.box, b.region.box) && a.bound == b.bound }
		if again.Bound() != cover.Bound() || !slices.EqualFunc(open, reopened, sameBox) || floor(again, reopened) != floor(cover, open) {
			t.Fatalf("seed %d: the restored cover reaches %v, and the stored one %v", seed, again.Bound(), cover.Bound())
		}
	}
	if shrunk < 5 {
		t.Errorf("only %d covers had a case that shrank", shrunk)
	}
}

func TestADealtCoverServesOnlyItsJoin(t *testing.T) {
	partial := 0
	for seed := range uint64(12) {
		if checkDeal(t, seed) {
			partial++
		}
	}
	if partial == 0 {
		t.Error("no shard left out the worst case")
	}
}

// checkDeal reports whether some shard's bound was below the whole's.
func checkDeal(t *testing.T, seed uint64) bool {
	p, whole, _ := underWay(seed)
	var hands []Hand
	var bounds []float64
	for index := 1; index <= 3; index++ {
		own, cover, open := underWay(seed)
		cover.Deal(shard.Shard{Index: index, Count: 3}, open, 0, 0)
		hands, bounds = append(hands, cover.Hand()), append(bounds, cover.Bound())
		other := own.NewCover(cover.goal, cover.count)
		other.Inherit(cover)
		if other.Bound() != own.Theorem(cover.goal, cover.count) {
			t.Errorf("another cover took the bound of shard %d", index)
		}
	}
	joined := p.NewCover(whole.goal, whole.count)
	_, foreign, open := underWay(seed + 1)
	foreign.Deal(hands[2].Shard, open, 0, 0)
	if joined.Join(hands[:2], bounds[:2]) == nil || joined.Join([]Hand{hands[0], hands[1], foreign.Hand()}, bounds) == nil {
		t.Error("shards that make no whole were joined")
	}
	if err := joined.Join(hands, bounds); err != nil || joined.Bound() != whole.Bound() {
		t.Errorf("the shards' bounds %v join to %v, where the whole has %v: %v", bounds, joined.Bound(), whole.Bound(), err)
	}
	return slices.Min(bounds) < whole.Bound()
}
