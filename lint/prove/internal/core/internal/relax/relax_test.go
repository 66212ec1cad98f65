package relax

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func holds(net *prepared.Network, s space.Space, set fault.Set) bool {
	used, pinned := make([]int, len(s.Groups)), 0
faults:
	for _, f := range set {
		for _, p := range s.Pinned {
			if p.Site() == f.Site() && p.Values.Contains(f.Value) {
				pinned++
				continue faults
			}
		}
		for g, group := range s.Groups {
			for _, span := range group.Spans {
				for site := span.From; site < span.To; site++ {
					if net.Site(span.Node, site) == f.Site() && used[g] < group.Count {
						used[g]++
						continue faults
					}
				}
			}
		}
		return false
	}
	return pinned == len(s.Pinned)
}

func prepare(plain *models.Network, b fault.Behaviour, box models.Box, precision models.Precision) *Bounder {
	net := prepared.New(plain, b, box, precision)
	return New(net, &prepared.Meter{Stop: &atomic.Bool{}, Allowance: math.MaxInt64})
}

// trial is a network with faults, a box and a goal.
type trial struct {
	*Bounder
	seed   uint64
	rng    *rand.Rand
	count  fault.Count
	inputs models.Box
	aim    *prepared.Goal
}

func newTrial(seed uint64, plain *models.Network, precision models.Precision, mostFaults int) *trial {
	rng := testnet.Rand(seed + 1<<32)
	whole := testnet.Box(rng, plain.Inputs())
	behaviour, count := testnet.Faults(rng, plain, mostFaults)
	c := &trial{Bounder: prepare(plain, behaviour, whole, precision), seed: seed, rng: rng, count: count}
	scale := []float64{0, 1e-6, 0.05, 0.3, 1}[rng.IntN(5)]
	for _, v := range whole {
		c.inputs = append(c.inputs, models.Interval{Lo: v.Lo, Hi: v.Lo + scale*v.Width()})
	}
	c.aim = &prepared.Goal{Class: rng.IntN(3 * plain.Classes()), Rectified: plain.Outputs() > 1 && rng.IntN(2) == 0, Head: plain.Head}
	if c.aim.Class >= plain.Classes() {
		c.aim.Class = prepared.NoClass
	}
	return c
}

// parts splits the whole space a few times.
func (c *trial) parts() []space.Space {
	parts, rng := []space.Space{space.Whole(c.net, c.count)}, c.rng
	for range rng.IntN(8) {
		if p := rng.IntN(len(parts)); len(parts[p].Groups) > 0 {
			g := rng.IntN(len(parts[p].Groups))
			spans := parts[p].Groups[g].Spans
			chosen := spans[rng.IntN(len(spans))]
			chosen.From += rng.IntN(chosen.To - chosen.From)
			chosen.To = chosen.From + 1 + rng.IntN(2)*rng.IntN(chosen.To-chosen.From)
			split := parts[p].Split(c.net, g, []space.Span{chosen})
			parts = append(parts, split[1:]...)
			parts[p] = split[0]
		}
	}
	return parts
}

// least is the least bound of any method. The last run is halted at a random point of its work.
func (c *trial) least(part space.Space) float64 {
	least := math.Inf(1)
	for effort, method := range []Method{{}, {Alone: true}, {Difference: true}, {true, true}, {true, true}} {
		c.meter.Allowance = math.MaxInt64
		if effort == 4 {
			c.meter.Allowance = c.rng.Int64N(c.meter.Spent)
		}
		c.meter.Spent = 0
		c.Enter(c.inputs, nil, Effort(min(effort, 1)))
		least = min(least, c.Bound(Request{Space: part, Goal: c.aim, Method: method, Enough: math.Inf(-1)}).Best)
	}
	return least
}

// check holds each method on each part against an oracle, as a search keeps only its worst bound,
// which could hide an unsound one. The parts must lose no set.
func (c *trial) check(t *testing.T, points int, oracle func(input []float64) (beats func(fault.Set, float64) bool)) (checked int) {
	t.Helper()
	parts := c.parts()
	var bounds []float64
	for _, part := range parts {
		bounds = append(bounds, c.least(part))
	}
	var oracles []func(fault.Set, float64) bool
	for grid, i := testnet.Inputs(c.rng, c.inputs, points), 0; i < grid.Rows && (i == 0 || c.inputs[0].Width() > 0); i++ {
		oracles = append(oracles, oracle(grid.Row(i)))
	}
	testnet.EachSet(c.net.Network.Network, c.net.Box, c.net.Behaviour, c.count, points, func(set fault.Set) {
		least, covered := math.Inf(1), false
		for p, part := range parts {
			if holds(c.net, part, set) {
				least, covered, checked = min(least, bounds[p]), true, checked+1
			}
		}
		if !covered {
			t.Fatalf("seed %d: no part holds %v", c.seed, set)
		}
		for _, beats := range oracles {
			if beats(set, least) {
				t.Fatalf("seed %d: %v beats the bound %v", c.seed, set, least)
			}
		}
	})
	return checked
}

// on is the oracle that runs a network on a machine.
func (c *trial) on(m testnet.Machine, net *models.Network) func([]float64) func(fault.Set, float64) bool {
	return func(input []float64) func(fault.Set, float64) bool {
		changes := m.Changes(net, input, c.net.FromExact)
		return func(set fault.Set, proved float64) bool {
			if c.aim.Relative() {
				return testnet.Beats(slices.Max(changes(set)), proved)
			}
			return testnet.Beats(-testnet.Lead(m.Logits(net, set, input), c.aim.Class, c.aim.Rectified), proved)
		}
	}
}

func TestEveryMethodHoldsOnEveryPart(t *testing.T) {
	checked := 0
	for seed := range uint64(1000) {
		rng := testnet.Rand(seed)
		net := testnet.Small(rng)
		if seed%3 == 0 {
			net.Head = testnet.Head(rng, net.Outputs())
		}
		c := newTrial(seed, net, models.Exact, 2+int(seed%32/31))
		checked += c.check(t, 3, c.on(0, net))
	}
	if checked < 100_000 {
		t.Errorf("only %d sets were checked", checked)
	}
}

func TestEveryMethodHoldsInTheFilesArithmetic(t *testing.T) {
	for seed := range uint64(2500) {
		rng := testnet.Rand(seed)
		net := testnet.Small(rng)
		if seed%5 == 0 {
			net.Head = testnet.Head(rng, net.Outputs())
		}
		if seed%3 == 0 {
			testnet.Hush(rng, net) // faults that do little leave rounding as most of the error
		}
		testnet.Deploy(rng, net)
		c := newTrial(seed, net, models.AsFile, 1+int(seed%8/7))
		c.net.FromExact = rng.IntN(2) == 0
		if c.net.FromExact && rng.IntN(2) == 0 {
			c.count = fault.Count{0}
		}
		c.check(t, 2, c.on(testnet.Machine(seed|seed>>1), net))
	}
}

func TestEveryMethodHoldsOnGraphs(t *testing.T) {
	for seed := range uint64(1500) {
		rng, precision := testnet.Rand(seed), models.AsFile
		net := testnet.Graph(rng)
		switch seed % 3 {
		case 0:
			precision = models.Exact
		case 1:
			testnet.Store(net, models.Float32)
		case 2:
			testnet.Hush(rng, net)
			testnet.Store(net, models.Float16)
		}
		c := newTrial(seed, net, precision, 1+int(seed%16/15))
		c.net.FromExact = rng.IntN(2) == 0 && precision == models.AsFile
		c.check(t, 2, c.on(testnet.Machine(seed/3), net))
	}
}

func TestEveryMethodHoldsInRealArithmetic(t *testing.T) {
	for seed := range uint64(150) {
		net := testnet.SmallAndExact(seed)
		c := newTrial(seed, net, models.Exact, 1)
		c.aim.Class = prepared.NoClass
		c.check(t, 2, func(input []float64) func(fault.Set, float64) bool {
			healthy := testnet.ExactValues(net, nil, input)[len(net.Nodes)]
			return func(set fault.Set, proved float64) (beats bool) {
				for k, output := range testnet.ExactValues(net, set, input)[len(net.Nodes)] {
					beats = beats || !output.Minus(healthy[k]).Within(proved)
				}
				return beats
			}
		})
	}
}

// The allowance for sums hides those for activations and their slopes. So this declares the proof's
// activations far less accurate than they are, and takes as true a function that is off by that much.
func TestBoundsHoldWhereTheProofsActivationsAreInaccurate(t *testing.T) {
	const off = 1e-3
	defer func(accurate rounding.Format) { rounding.Proof = accurate }(rounding.Proof)
	rounding.Proof.ActivationUnits = 1.1 * off / rounding.Proof.Unit
	for seed := range uint64(400) {
		draw := func() *models.Network {
			return testnet.MLP(testnet.Rand(seed), models.Activation{Kind: models.LeakyReLU, Alpha: 0.5}, 1, 2, 1+int(seed%2), 1)
		}
		net, truth := draw(), draw()
		for l := range truth.Depth() {
			truth.Nodes[l].Activation.Alpha += off * float64(int(seed&2)-1)
		}
		c := newTrial(seed, net, models.Exact, 1)
		c.check(t, 2, c.on(0, truth))
	}
}

func TestAReachableSetStandsForEveryPointWithinItsRadius(t *testing.T) {
	for seed := range uint64(200) {
		rng, all := testnet.Rand(seed), testnet.Activations()
		net := testnet.MLP(rng, all[rng.IntN(len(all))], 1, 2, 2, 2)
		input, goal := []float64{rng.NormFloat64()}, &prepared.Goal{Class: rng.IntN(2)}
		reachable := &Reachable{Node: 1, Points: testnet.Row(testnet.Machine(0).Values(net, nil, input)[1]...), Radius: []float64{0.3, 0.3}}
		for j := range reachable.Points.Values {
			reachable.Points.Values[j] += 0.299 * float64(2*rng.IntN(2)-1)
		}
		b, count := prepare(net, fault.Behaviour{}, testnet.Row(input...).Extent(), models.Exact), fault.Count{rng.IntN(2), rng.IntN(2)}
		b.Enter(b.net.Box, nil, Linear)
		proved := b.Bound(Request{Space: space.Whole(b.net, count), Goal: goal, Method: Method{Alone: true}, Reachable: reachable, Enough: math.Inf(-1)}).Best
		testnet.EachSet(net, nil, fault.Behaviour{}, count, 1, func(set fault.Set) {
			if harm := -testnet.Lead(set.Eval(net, input), goal.Class, false); testnet.Beats(harm, proved) {
				t.Fatalf("seed %d: %v does %v, over the bound %v", seed, set, harm, proved)
			}
		})
	}
}

func TestAReachableSetsRadiusCountsTowardsTheRoundingAfterIt(t *testing.T) {
	net := op.Chain(testnet.Linear([]float64{1, 0}), testnet.Computed(models.Computation{Sums: models.Float32}, testnet.Linear([]float64{1, 0})))
	b := prepare(net, fault.Behaviour{}, models.Box{models.Point(0.1)}, models.AsFile)
	b.Enter(b.net.Box, nil, Linear)
	proved := b.Bound(Request{Goal: &prepared.Goal{}, Reachable: &Reachable{Node: 1, Points: testnet.Row(0), Radius: []float64{0.1}}}).Best
	if logit := testnet.Machine(0).Logits(net, nil, []float64{0.1})[0]; logit > proved {
		t.Errorf("the logit %v is over the bound %v", logit, proved)
	}
}

// In each case a Byzantine connection makes a neuron round far more than it does when healthy.
func TestAFaultyConnectionRoundsInTheFilesArithmetic(t *testing.T) {
	half, relu := models.Computation{Sums: models.Float16}, models.NewActivation(models.ReLU)
	for name, c := range map[string]struct {
		layer           models.Node
		input, capacity float64
	}{
		"the sum rounds":             {testnet.Computed(half, testnet.Neurons(relu, []float64{1, 0})), 0, 100},
		"the activation rounds":      {testnet.Computed(models.Computation{Activation: models.Float16}, testnet.Neurons(models.NewActivation(models.LeakyReLU), []float64{1, 0})), 0, 100},
		"the value overflows":        {testnet.Computed(half, testnet.Neurons(relu, []float64{1e-3, 0})), 0, 1e5},
		"a sigmoid gets no number":   {testnet.Computed(half, testnet.Neurons(models.NewActivation(models.Sigmoid), []float64{0, 0})), 0, 1e5},
		"a distance falls below 0":   {testnet.Computed(half, testnet.Radial(1, 30)), -30, 30},
		"a healthy distance does so": {testnet.Computed(half, testnet.Radial(1, 10)), 10, 1},
	} {
		net, behaviour := op.Chain(c.layer, testnet.Linear([]float64{1, 0})), fault.Behaviour{Model: fault.SynapseByzantine, Capacity: c.capacity}
		box := models.Box{models.Point(c.input)}
		for count, faults := range []fault.Set{nil, {{Layer: 1, Synapse: true, Value: c.capacity}}} {
			one := &trial{Bounder: prepare(net, behaviour, box, models.AsFile), rng: testnet.Rand(1), inputs: box, aim: &prepared.Goal{}}
			proved := one.least(space.Whole(one.net, fault.Count{count, 0}))
			for m := range testnet.Machine(16) {
				if one.on(m, net)([]float64{c.input})(faults, proved) {
					t.Fatalf("%s: machine %d beats the bound %v", name, m, proved)
				}
			}
		}
	}
}
