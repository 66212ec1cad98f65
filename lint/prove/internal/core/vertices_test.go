package core

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/property"
	"ftnet/models/testnet"
)

// chainTrial is a random question about a deep ReLU chain, with an oracle for its harm.
type chainTrial struct {
	rng       *rand.Rand
	net       *models.Network
	box       models.Box
	goal      *prepared.Goal
	fromExact bool

	// These are the case to bound, and the sets that each of its bounds answers for.
	problem *Problem
	whole   *Case
	sets    [][]fault.Set
}

func newChainTrial(seed uint64) *chainTrial {
	rng := testnet.Rand(seed)
	widths := []int{1 + rng.IntN(7)}
	for range 2 + rng.IntN(3) {
		widths = append(widths, 1+rng.IntN(6))
	}
	outputs := 1 + rng.IntN(3)
	c := &chainTrial{rng: rng, net: testnet.MLP(rng, models.NewActivation(models.ReLU), append(widths, outputs)...), goal: &prepared.Goal{Class: prepared.NoClass}}
	if rng.IntN(2) == 0 {
		testnet.Deploy(rng, c.net)
	}
	box := testnet.Box(rng, widths[0])
	for j, share := 0, []float64{1, 0.3, 0.02, 0}[rng.IntN(4)]; j < len(box); j++ {
		box[j].Hi = box[j].Lo + share*box[j].Width()*float64(min(rng.IntN(6), 1))
	}
	switch rng.IntN(6) {
	case 0:
		c.net.Head = testnet.Head(rng, outputs)
		c.goal.Head = c.net.Head
	case 1:
		c.fromExact, c.goal.Units = rng.IntN(2) == 0, []float64{0.5, math.Inf(1), 2}[:outputs]
	case 2:
		c.goal.Class = rng.IntN(c.net.Classes())
	case 3:
		for c.net.Head.Activation.Kind == models.Unknown {
			c.net.Head = testnet.Head(rng, outputs)
		}
		near := c.net.Eval(box.Sample(rng))
		c.net.Head.Apply(near)
		c.goal.Head, c.goal.Unsafe = c.net.Head, unsafeNear(rng, near)
	default:
		c.goal.Unsafe = unsafeNear(rng, c.net.Eval(box.Sample(rng)))
	}
	c.box = box
	return c
}

func (c *chainTrial) begin(b fault.Behaviour, count int) {
	c.problem = NewProblem(c.net, b, models.AsFile, c.fromExact, c.box, models.Matrix{}, 0)
	c.whole = c.problem.NewCover(c.goal, fault.Count{count}).Box()
	c.whole.bound = math.Inf(1)
}

// underCrashes leaves at most one of up to three crashes free.
func (c *chainTrial) underCrashes() {
	c.begin(fault.Behaviour{Model: fault.Crash}, c.rng.IntN(4))
	for c.whole.space.Free() > 1 { // the first part of a split knows the site to fail
		span := c.whole.space.Groups[0].Spans[c.rng.IntN(len(c.whole.space.Groups[0].Spans))]
		site := span.From + c.rng.IntN(span.To-span.From)
		c.whole = c.whole.Divide(c.problem.Net, Split{Cut: CutGroup, Chosen: []space.Span{{Node: span.Node, From: site, To: site + 1}}})[0]
	}
	known := c.whole.space.PinnedFaults()
	c.sets = [][]fault.Set{{known}}
	for _, group := range c.whole.space.Groups {
		for node, i := range group.Neurons(c.problem.Net) {
			c.sets = append(c.sets, []fault.Set{append(slices.Clone(known), c.problem.Net.Site(node, i))})
		}
	}
}

// underOneOtherFault draws a fault model that is no crash. It reports false if the case needs another kind of bound.
func (c *chainTrial) underOneOtherFault() bool {
	var singles fault.Set
	b, _ := testnet.Faults(c.rng, c.net, 1)
	if b.Model == fault.Crash || c.rng.IntN(2) == 0 {
		b = testnet.HardwareFaults(c.rng, c.net)
		singles = testnet.Singles(c.net, b)
	} else {
		testnet.EachSet(c.net, c.box, b, fault.Count{1}, 4, func(set fault.Set) { singles = append(singles, set...) })
	}
	if c.begin(b, 1); !c.problem.HasVertices(c.whole) || c.whole.space.Free() == 0 {
		return false
	}
	c.sets = [][]fault.Set{{nil}}
	placed := map[fault.Fault]bool{}
	for node, i := range c.whole.space.Groups[0].Neurons(c.problem.Net) {
		var sets []fault.Set
		for _, f := range singles {
			if f.Layer == node && f.Neuron == i {
				sets, placed[f] = append(sets, fault.Set{f}), true
			}
		}
		c.sets = append(c.sets, sets)
	}
	for _, f := range singles { // a fault that the case leaves out must change nothing
		if !placed[f] {
			c.sets[0] = append(c.sets[0], fault.Set{f})
		}
	}
	return true
}

func unsafeNear(rng *rand.Rand, outputs []float64) *property.Unsafe {
	u := &property.Unsafe{}
	for range 1 + rng.IntN(2) {
		var clause []int
		for range 1 + rng.IntN(3) {
			condition := property.Condition{Limit: 0.03 * rng.NormFloat64()}
			for _, y := range outputs {
				weight := rng.NormFloat64()
				condition.Weights, condition.Limit = append(condition.Weights, weight), condition.Limit+weight*y
			}
			clause, u.Conditions = append(clause, len(u.Conditions)), append(u.Conditions, condition)
		}
		u.Clauses = append(u.Clauses, clause)
	}
	return u
}

func (c *chainTrial) harm(faults fault.Set, input []float64) (harm float64) {
	machine := testnet.Machine(c.rng.Uint64())
	faulty := machine.Logits(c.net, faults, input)
	switch {
	case c.goal.Unsafe != nil && !c.net.Head.None(): // only the bound's sign is meant
		if c.goal.Unsafe.DepthAt(machine.Returned(c.net, faulty)) < 0 {
			return -math.MaxFloat64
		}
		return 0
	case c.goal.Unsafe != nil:
		return c.goal.Unsafe.DepthAt(faulty)
	case c.goal.Class != prepared.NoClass:
		return -testnet.Lead(faulty, c.goal.Class, false)
	}
	for k, change := range machine.Changes(c.net, input, c.fromExact)(faults) {
		harm = max(harm, change/c.goal.Unit(k))
	}
	return harm
}

// tally counts the trials that could have shown a bound to be false.
type tally struct{ bounded, shrunk, tight int }

// check bounds the case and two halves in turn, and holds each site's bound against its sets at some inputs.
func (c *chainTrial) check(t *testing.T, seed uint64, inputs int, seen *tally) {
	t.Helper()
	prover, part := unmetered(c.problem), c.whole
	for range 3 {
		before, enough := part.region.box, -math.SmallestNonzeroFloat64
		if part.sites != nil && (c.goal.Relative() || c.net.Head.None() && c.rng.IntN(3) > 0) {
			enough = part.bound - math.Abs(part.bound)*math.Pow(c.rng.Float64(), 2)
		}
		if _, ok := prover.RelaxAtVertices(part, enough, func(Shared) bool { return c.rng.IntN(3) == 0 }); !ok {
			return
		}
		seen.bounded++
		for s, sets := range c.sets {
			own, worst := float64(part.sites.bounds[s]), math.Inf(-1)
			if math.IsInf(own, -1) { // the fault changes nothing
				own = float64(part.sites.bounds[0])
			}
			for n := range inputs * len(sets) {
				set, input, bound := sets[n/inputs], before.Sample(c.rng), min(own, part.bound)
				if !part.region.box.Contains(input) {
					bound = min(bound, enough)
				}
				harm := c.harm(set, input)
				if worst = max(worst, harm); testnet.Beats(harm, bound) || harm >= 0 && bound < 0 {
					t.Fatalf("seed %d: %s faults %v do %v, over their bound %v", seed, c.problem.Net.Model, set, harm, bound)
				}
			}
			if own < worst+0.01*math.Abs(worst) {
				seen.tight++
			}
		}
		if part.shrunk && !slices.Equal(before, part.region.box) {
			seen.shrunk++
		}
		part = part.Divide(c.problem.Net, Split{Cut: CutInput, Index: c.rng.IntN(len(c.box))})[c.rng.IntN(2)]
	}
}

func TestEverySitesBoundAtVerticesHoldsUnderCrashes(t *testing.T) {
	var seen tally
	for seed := range uint64(1500) {
		trial := newChainTrial(seed)
		trial.underCrashes()
		trial.check(t, seed, 8, &seen)
	}
	if seen.bounded != 3*1500 || seen.shrunk < 50 || seen.tight < 1000 {
		t.Errorf("too few trials count: %+v", seen)
	}
}

func TestEverySitesBoundAtVerticesHoldsUnderOneOtherFault(t *testing.T) {
	seen := map[fault.Model]*tally{}
	for seed := range uint64(3000) {
		if trial := newChainTrial(seed); trial.underOneOtherFault() {
			model := trial.problem.Net.Model
			seen[model] = cmp.Or(seen[model], &tally{})
			trial.check(t, seed, 2, seen[model])
		}
	}
	for _, model := range []fault.Model{fault.Byzantine, fault.SynapseCrash, fault.SynapseByzantine, fault.StuckAt, fault.BitFlip, fault.WeightStuckAt, fault.WeightBitFlip} {
		if s := seen[model]; s == nil || s.shrunk < 2 || s.tight < 100 {
			t.Errorf("too few %s trials count: %+v", model, s)
		}
	}
}

func TestAShrunkCaseAnswersForWhatWasCutOff(t *testing.T) {
	c := &Case{bound: 5, region: &Region{box: models.Box{{Hi: 1}}}}
	c.shrink(models.Box{{Hi: 0.5}}, 2)
	c.shrink(models.Box{{Hi: 0.25}}, 1)
	c.lower(0)
	if c.Bound() != 2 {
		t.Errorf("the bound is %v", c.Bound())
	}
}

func TestPathsThatCancelLeaveACrashHarmless(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), 1, 2, 3, 1)
	// Neuron 1:0 reaches the output by two opposite paths. The other is bent, so each network's own bounds are loose.
	net.Node(1).Op = op.NewDense([]float64{1, 1}, []float64{2, 0})
	net.Node(2).Op = op.NewDense([]float64{1, 0, 1, 0, 0, 1}, []float64{3, 4, 0})
	net.Node(3).Op = op.NewDense([]float64{1, -1, 1}, []float64{0})
	problem := NewProblem(net, fault.Behaviour{Model: fault.Crash}, models.AsFile, false, models.Box{{Lo: -1, Hi: 1}}, models.Matrix{}, 0)
	c := problem.NewCover(&prepared.Goal{Class: prepared.NoClass}, fault.Count{1, 0}).Box()
	if _, ok := unmetered(problem).RelaxAtVertices(c, 0, func(Shared) bool { return false }); !ok || c.sites.bounds[1] > 1e-9 {
		t.Errorf("the bounds are %v", c.sites)
	}
}

func TestACrashThatSpoilsAClausesBestConditionCountsAsLoud(t *testing.T) {
	relu := models.NewActivation(models.ReLU)
	// The first output is −1, or 9 after the crash. The second is always just unsafe.
	net := op.Chain(testnet.Neurons(relu, []float64{0, 1}), testnet.Neurons(relu, []float64{1, 0}), testnet.Linear([]float64{-10, 9}, []float64{0, 0.001}))
	unsafe := &property.Unsafe{Conditions: []property.Condition{{Weights: []float64{1, 0}}, {Weights: []float64{0, 1}}}, Clauses: [][]int{{0, 1}}}
	problem := NewProblem(net, fault.Behaviour{Model: fault.Crash}, models.AsFile, false, models.Box{{Hi: 1}}, models.Matrix{}, 0)
	var shared Shared
	unmetered(problem).RelaxAtVertices(problem.NewCover(problem.NewGoal(unsafe), fault.Count{1, 0}).Box(), 0, func(s Shared) bool {
		shared = s
		return false
	})
	if shared.Added < 1 {
		t.Errorf("the shared lines give %+v, so that only halving the box would be tried", shared)
	}
}
