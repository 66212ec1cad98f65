package prove

import (
	"context"
	"math"
	"testing"

	"ftnet/internal/testnet"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
)

func heldBy(t *tree) (bytes int) {
	for _, n := range t.open.items {
		bytes += n.bytes()
	}
	return bytes
}

func TestSheddingNodesKeepsBoundsSound(t *testing.T) {
	shed := 0
	for seed := range uint64(150) {
		q, inputs := randomQuestion(seed)
		q.Behaviour, q.Count = testnet.Faults(testnet.Rand(seed), q.Network, 1)
		s := newProver(q)
		e := s.newErrorSearch(q.Count, s.largest)
		s.run(context.Background(), Limits{Time: NoTimeLimit, Work: 10}, []*share{weighted(e, 1)}, func() bool {
			if before := e.proved(); e.tree.open.Len() > 1 {
				shed++
				e.shed()
				if e.proved() != before || e.heldBytes() != heldBy(&e.tree) {
					t.Fatalf("seed %d: the bound went from %v to %v, and %d bytes count as %d", seed, before, e.proved(), heldBy(&e.tree), e.heldBytes())
				}
			}
			return false
		})
		for e.tree.open.Len() > 0 {
			e.shed()
		}
		if truth := testnet.Worst(q.Network, q.Box, q.Behaviour, q.Count, inputs); testnet.Beats(truth, e.proved()) || s.audit() != nil {
			t.Fatalf("seed %d: the truth is %v, the bound %v", seed, truth, e.proved())
		}
	}
	if shed < 50 {
		t.Errorf("nodes were shed only %d times", shed)
	}
}

func TestARunShedsNodesUntilTheyFit(t *testing.T) {
	net := op.Chain(testnet.Linear([]float64{1, 0}), testnet.Linear([]float64{1, 1}))
	s := newProver(Question{Network: net, Rows: testnet.Row(1), Labels: []int{1}})
	errors, classes, running := s.newErrorSearch(fault.Count{1}, s.largest), s.newClassSearch(fault.Count{1}), s.newErrorSearch(fault.Count{0}, s.largest)
	megabyte := &region{box: make(models.Box, 1<<16)} // it counts for each node that shares it
	for i := range 500 {
		errors.tree.push(&node{bound: float64(i), region: megabyte})
		row := &rowTree{tree: newTree(), outlook: float64(i)}
		row.push(&node{bound: math.Inf(1), region: megabyte})
		classes.undecided.push(row)
		classes.bytes += row.bytes
	}
	s.run(context.Background(), Limits{Time: NoTimeLimit, Work: 1}, []*share{weighted(running, 1)}, func() bool { return false })
	held := heldBy(&errors.tree)
	for _, row := range classes.undecided.items {
		held += heldBy(&row.tree)
	}
	if held > mostOpenBytes || held < mostOpenBytes/4 || held != errors.heldBytes()+classes.heldBytes() {
		t.Errorf("%d bytes are held, and count as %d and %d", held, errors.heldBytes(), classes.heldBytes())
	}
	if errors.tree.bound() != 499 || classes.rows.Verdicts[0] != Unknown {
		t.Errorf("the bound is %v, and the row %s", errors.tree.bound(), classes.rows.Verdicts[0])
	}
}
