package core

import (
	"math"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func unmetered(p *Problem) *Prover {
	return p.NewProver(&prepared.Meter{Allowance: math.MaxInt64, Stop: new(atomic.Bool)})
}

// anySplit is a split that no heuristic would choose, and often not a valid one.
func anySplit(rng *rand.Rand, c *Case) Split {
	switch sets := c.Space(); {
	case len(sets.Pinned) > 0 && rng.IntN(3) == 0:
		return Split{Cut: CutValue, Index: rng.IntN(len(sets.Pinned))}
	case len(sets.Groups) > 0 && (c.Region() == nil || rng.IntN(4) > 0):
		split := Split{Cut: CutGroup, Index: rng.IntN(len(sets.Groups))}
		for range 1 + rng.IntN(2) {
			spans := sets.Groups[split.Index].Spans
			span := spans[rng.IntN(len(spans))]
			from := span.From + rng.IntN(span.To-span.From)
			split.Chosen = append(split.Chosen, space.Span{Node: span.Node, From: from, To: from + rng.IntN(3)})
		}
		return split
	case c.Region() != nil:
		return Split{Cut: CutInput, Index: rng.IntN(len(c.Region().Box()))}
	}
	return Split{}
}

func TestNoChoiceOfStepsMakesAFalseBound(t *testing.T) {
	lowered := 0
	for seed := range uint64(400) {
		rng := testnet.Rand(seed)
		net := testnet.Small(rng)
		box := testnet.Box(rng, net.Inputs())
		behaviour, count := testnet.Faults(rng, net, 2)
		inputs, rows := testnet.Rows(rng, box, 3), models.Matrix{}
		if seed%2 == 0 {
			rows = inputs
		}
		problem := NewProblem(net, behaviour, models.Exact, false, box, rows, 0)
		prover, cover := unmetered(problem), problem.NewCover(&prepared.Goal{Class: prepared.NoClass}, count)
		start, open := cover.Bound(), []*Case{cover.Box()}
		for row := range rows.Rows {
			open = append(open, cover.Row(row))
		}
		for step := 0; step < 60 && len(open) > 0; step++ {
			i := rng.IntN(len(open))
			c := open[i]
			relaxation := Relaxation{Method: Method{Alone: rng.IntN(2) == 0, Difference: rng.IntN(2) == 0}, HealthyLines: rng.IntN(2) == 0}
			if groups := len(c.Space().Groups); groups > 0 && rng.IntN(2) == 0 {
				group := rng.IntN(groups)
				relaxation.Listed = &group
			}
			prover.Relax(c, relaxation)
			if c.Region() == nil && behaviour.Model == fault.Crash && rng.IntN(3) == 0 {
				prover.List(c, nil)
			}
			c.Commit()
			if parts := c.Divide(problem.Net, anySplit(rng, c)); parts != nil || rng.IntN(5) == 0 {
				open = append(append(open[:i], open[i+1:]...), parts...)
			}
		}
		if truth := testnet.Worst(net, box, behaviour, count, inputs); testnet.Beats(truth, cover.Bound()) {
			t.Fatalf("seed %d: the truth is %v, the bound %v", seed, truth, cover.Bound())
		}
		if cover.Bound() < start {
			lowered++
		}
	}
	if lowered < 200 {
		t.Errorf("only %d bounds fell below the theorem's", lowered)
	}
}

func TestACoverFallsOnlyWithAllItsParts(t *testing.T) {
	top := slot{in: &junction{bounds: []float64{9}}}
	parts := top.divide(1000)
	for i, part := range parts {
		if top.bound() != 9 {
			t.Fatalf("the bound is %v after %d of %d parts", top.bound(), i, len(parts))
		}
		part.lower(float64(i % 5))
	}
	if len(parts) != 1000 || top.bound() != 4 {
		t.Errorf("%d parts give the bound %v", len(parts), top.bound())
	}
}

func TestAReachableSetHoldsItsFaults(t *testing.T) {
	for seed := range uint64(150) {
		rng, all := testnet.Rand(seed), testnet.Activations()
		net := testnet.MLP(rng, all[rng.IntN(len(all))], 2, 5, 4, 4, 2)
		box, count := testnet.Box(rng, 2), []fault.Count{{1, 1, 1}, {1, 0, 2}, {0, 1, 1}}[seed%3]
		rows := testnet.Rows(rng, box, 1)
		problem := NewProblem(net, fault.Behaviour{}, models.Exact, false, box, rows, 0)
		prover, first := unmetered(problem), 0
		_, c := problem.NewRowCover(0, &prepared.Goal{Class: prepared.NoClass}, count)
		got := prover.Relax(c, Relaxation{Method: Method{Alone: true}, Listed: &first}).Best
		if truth := testnet.Worst(net, box, fault.Behaviour{}, count, rows); testnet.Beats(truth, got) || math.IsInf(got, 1) || prover.enumeratorRow != 0 {
			t.Fatalf("seed %d: the truth is %v, the bound %v", seed, truth, got)
		}
	}
}

// Every radius has more to spare than this one addition can round, so no search shows it.
func TestCoveringAllowsForTheSubtractionThatMadeAHarm(t *testing.T) {
	const output, healthy = 1, -0x1p-60
	if got := covering(output-healthy, 0); !testnet.Exactly(output).Minus(testnet.Exactly(healthy)).In(models.Interval{Hi: got}) {
		t.Errorf("the bound is %v", got)
	}
}

func TestOneCoverInheritsOnlyFromAWiderOne(t *testing.T) {
	net := op.Chain(testnet.Linear([]float64{1, 0}, []float64{1, 0}), testnet.Linear([]float64{1, 1, 0}))
	problem, goal := NewProblem(net, fault.Behaviour{}, models.Exact, false, models.Box{{Hi: 1}}, testnet.Row(1), 0), &prepared.Goal{Class: prepared.NoClass}
	one, two := problem.NewCover(goal, fault.Count{1}), problem.NewCover(goal, fault.Count{2})
	ofRow, all := problem.NewRowCover(0, goal, fault.Count{2})
	all.lower(0)
	all.Commit()
	two.Inherit(one)
	two.Inherit(ofRow)
	if two.Bound() < 2 {
		t.Errorf("two crashes are bounded by %v", two.Bound())
	}
}

func TestOnlyAClipThatDoesNothingIsDropped(t *testing.T) {
	clip := models.Node{Op: &op.Clip{Limits: models.Box{{Lo: 1, Hi: 2}}}, Activation: models.NewActivation(models.Identity)}
	net := op.Chain(clip, testnet.Linear([]float64{1, 0}), testnet.Linear([]float64{1, 0}))
	inside, outside := models.Box{{Lo: 1, Hi: 2}}, models.Box{{Lo: 0, Hi: 2}}
	if len(withoutIdleClip(net, inside, inside).Nodes) != 2 || withoutIdleClip(net, outside, inside) != net || withoutIdleClip(net, inside, outside) != net {
		t.Error("the clip must go if it holds the box and the rows, and else stay")
	}
	net.Node(1).File.Sums = models.Float16
	if withoutIdleClip(net, inside, inside) != net {
		t.Error("a clip in 16 bits is dropped")
	}
}
