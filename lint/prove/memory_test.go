package prove

import (
	"context"
	"slices"
	"testing"

	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func heldBy(f *frontier) (bytes int) {
	for _, n := range f.open.items {
		bytes += n.bytes()
	}
	return bytes
}

func TestSheddingCasesKeepsBoundsSound(t *testing.T) {
	shed := 0
	for seed := range uint64(150) {
		q, inputs := randomQuestion(seed)
		q.Behaviour, q.Count = testnet.Faults(testnet.Rand(seed), q.Network, 1)
		s := newProver(q)
		e := s.newErrorSearch(q.Count, s.largest)
		s.run(context.Background(), Limits{Time: NoTimeLimit, Work: 10}, []*share{weighted(e, 1)}, func() bool {
			if before := e.proved(); e.frontier.open.Len() > 1 {
				shed++
				e.shed()
				if e.proved() != before || e.heldBytes() != heldBy(&e.frontier) {
					t.Fatalf("seed %d: the bound went from %v to %v, and %d bytes count as %d", seed, before, e.proved(), heldBy(&e.frontier), e.heldBytes())
				}
			}
			return false
		})
		for e.frontier.open.Len() > 0 {
			e.shed()
		}
		if truth := testnet.Worst(q.Network, q.Box, q.Behaviour, q.Count, inputs); testnet.Beats(truth, e.proved()) || s.audit() != nil {
			t.Fatalf("seed %d: the truth is %v, the bound %v", seed, truth, e.proved())
		}
	}
	if shed < 50 {
		t.Errorf("cases were shed only %d times", shed)
	}
}

func TestARunShedsCasesUntilTheyFit(t *testing.T) {
	const inputs = 1 << 16 // a megabyte for the box, which counts for each case that shares it
	net := op.Chain(testnet.Linear(slices.Repeat([]float64{1}, inputs+1)), testnet.Linear([]float64{1, 1}))
	s := newProver(Question{Network: net, Rows: testnet.Row(make([]float64, inputs)...), Labels: []int{1}})
	errors, classes, running := s.newErrorSearch(fault.Count{1}, s.largest), s.newClassSearch(fault.Count{1}), s.newErrorSearch(fault.Count{0}, s.largest)
	for i := range 500 {
		errors.frontier.push(&openCase{Case: errors.cover.Box()})
		row := &rowSearch{frontier: newFrontier(), outlook: float64(i)}
		row.push(&openCase{Case: errors.cover.Box()})
		classes.undecided.push(row)
		classes.bytes += row.bytes
	}
	s.run(context.Background(), Limits{Time: NoTimeLimit, Work: 1}, []*share{weighted(running, 1)}, func() bool { return false })
	held := heldBy(&errors.frontier)
	for _, row := range classes.undecided.items {
		held += heldBy(&row.frontier)
	}
	if held > mostOpenBytes || held < mostOpenBytes/4 || held != errors.heldBytes()+classes.heldBytes() {
		t.Errorf("%d bytes are held, and count as %d and %d", held, errors.heldBytes(), classes.heldBytes())
	}
	if errors.proved() < 1 || classes.rows.Verdicts[0] != Unknown {
		t.Errorf("the bound is %v, and the row %s", errors.proved(), classes.rows.Verdicts[0])
	}
}
