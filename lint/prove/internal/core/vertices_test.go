package core

import (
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
	goal      *prepared.Goal
	fromExact bool
}

func newChainTrial(seed uint64) (*chainTrial, *Problem, *Case) {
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
	problem := NewProblem(c.net, fault.Behaviour{Model: fault.Crash}, models.AsFile, c.fromExact, box, models.Matrix{}, 0)
	whole := problem.NewCover(c.goal, fault.Count{rng.IntN(4)}).Box()
	for whole.space.Free() > 1 { // the first part of a split knows the site to fail
		span := whole.space.Groups[0].Spans[rng.IntN(len(whole.space.Groups[0].Spans))]
		site := span.From + rng.IntN(span.To-span.From)
		whole = whole.Divide(problem.Net, Split{Cut: CutGroup, Chosen: []space.Span{{Node: span.Node, From: site, To: site + 1}}})[0]
	}
	whole.bound = math.Inf(1)
	return c, problem, whole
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

// setsOf lists a case's sets in the order of its bounds.
func setsOf(net *prepared.Network, c *Case) []fault.Set {
	sets := []fault.Set{c.space.PinnedFaults()}
	for _, group := range c.space.Groups {
		for _, span := range group.Spans {
			for i := span.From; i < span.To; i++ {
				sets = append(sets, append(slices.Clone(sets[0]), net.Site(span.Node, i)))
			}
		}
	}
	return sets
}

func TestEverySitesBoundAtVerticesHolds(t *testing.T) {
	shrunk, tight := 0, 0
	for seed := range uint64(1500) {
		trial, problem, c := newChainTrial(seed)
		prover, rng, first := unmetered(problem), trial.rng, c.region.box
		for range 3 {
			before, enough := c.region.box, -math.SmallestNonzeroFloat64
			if c.Goal().Relative() && c.sites != nil {
				enough = c.bound * rng.Float64()
			}
			if _, ok := prover.RelaxAtVertices(c, enough, func(Shared) bool { return rng.IntN(3) == 0 }); !ok {
				t.Fatalf("seed %d: no bound", seed)
			}
			worst := math.Inf(-1)
			for s, set := range setsOf(problem.Net, c) {
				for range 8 {
					input := before.Sample(rng)
					harm, bound := trial.harm(set, input), float64(c.sites.bounds[s])
					if math.IsInf(bound, -1) { // the crash changes nothing
						bound = float64(c.sites.bounds[0])
					}
					if !c.region.box.Contains(input) {
						bound = min(bound, enough)
					}
					worst = max(worst, harm)
					if testnet.Beats(harm, min(bound, c.bound)) || harm >= 0 && min(bound, c.bound) < 0 {
						t.Fatalf("seed %d: faults %v do %v, over their bound %v or the case's %v", seed, set, harm, bound, c.bound)
					}
				}
			}
			if c.bound < worst+0.01*math.Abs(worst) {
				tight++
			}
			if c.shrunk && !slices.Equal(before, c.region.box) {
				shrunk++
			}
			c = c.Divide(problem.Net, Split{Cut: CutInput, Index: rng.IntN(len(first))})[rng.IntN(2)]
		}
	}
	if shrunk < 50 || tight < 1000 {
		t.Errorf("only %d boxes shrank, and %d bounds were tight", shrunk, tight)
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
