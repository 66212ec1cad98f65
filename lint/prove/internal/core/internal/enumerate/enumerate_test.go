package enumerate

import (
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/lint/prove/internal/core/space"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

// visited is what a walk said of one set.
type visited struct {
	faults          fault.Set
	outputs, radius []float64
}

func enter(plain *models.Network, precision models.Precision, input []float64) *Enumerator {
	box := testnet.Row(input...).Extent()
	net := prepared.New(plain, fault.Behaviour{}, box, precision)
	e := New(net, &prepared.Meter{Stop: &atomic.Bool{}, Allowance: math.MaxInt64})
	e.Enter(input)
	return e
}

func quietUpTo(e *Enumerator, size float64) []float64 {
	if size == 0 {
		return nil
	}
	return slices.Repeat([]float64{size}, len(e.levels))
}

func walk(e *Enumerator, run Run) (all []visited) {
	run.Visit = func(outputs, radius []float64, crashes Crashes) {
		all = append(all, visited{crashes.AppendTo(e.net, nil), slices.Clone(outputs), slices.Clone(radius)})
	}
	e.Walk(run)
	if shared := e.Radius(); !run.Tracked || math.IsInf(shared[0], 1) {
		for i := range all {
			all[i].radius = shared
		}
	}
	return all
}

// truth evaluates a set, and returns a test of whether a neuron's output is within a radius of a value.
type truth func(fault.Set) func(layer, neuron int, value, radius float64) bool

// checkWalks stops at each layer in turn, where later allowances cannot cover for a missing one.
// A set that was left out must be within the radius of a part of it that was visited.
func checkWalks(t *testing.T, seed uint64, net *models.Network, precision models.Precision, evaluate func(input []float64) truth) (leftOut int) {
	t.Helper()
	rng := testnet.Rand(seed)
	input := testnet.Rows(rng, testnet.Box(rng, net.Inputs()), 1).Row(0)
	e, of := enter(net, precision, input), evaluate(input)
	for layer := 1; layer <= len(net.Nodes); layer++ {
		count := make(fault.Count, net.Depth())
		for range min(layer-1, 2) {
			count[rng.IntN(layer-1)]++
		}
		walks := map[[2]bool][]visited{}
		for _, tracked := range []bool{false, true} {
			for _, slack := range []float64{0, 1} {
				walks[[2]bool{tracked, slack > 0}] = walk(e, Run{Space: space.Whole(e.net, count), Node: layer, Quiet: quietUpTo(e, slack*1e-4), Tracked: tracked})
			}
		}
		testnet.EachSet(net, nil, fault.Behaviour{}, count, 1, func(set fault.Set) {
			near := of(set)
			for kind, all := range walks {
				same := slices.IndexFunc(all, func(v visited) bool { return slices.Equal(v.faults, set) })
				if same >= 0 {
					all = all[same : same+1]
				} else {
					leftOut++
				}
				covers := func(v visited) bool {
					ok := !slices.ContainsFunc(v.faults, func(f fault.Fault) bool { return !slices.Contains(set, f) })
					for i := 0; ok && i < len(v.outputs); i++ {
						ok = near(layer, i, v.outputs[i], v.radius[i])
					}
					return ok
				}
				if !slices.ContainsFunc(all, covers) {
					t.Fatalf("seed %d, layer %d, tracked and slack %v: %v is outside the radius", seed, layer, kind, set)
				}
			}
		})
	}
	return leftOut
}

func exactly(net *models.Network) func([]float64) truth {
	return func(input []float64) truth {
		return func(set fault.Set) func(int, int, float64, float64) bool {
			values := testnet.ExactValues(net, set, input)
			return func(l, i int, value, radius float64) bool {
				return values[l][i].Minus(testnet.Exactly(value)).Within(radius)
			}
		}
	}
}

func TestRadiusHoldsRealArithmetic(t *testing.T) {
	for seed := range uint64(200) {
		net := testnet.SmallAndExact(seed)
		checkWalks(t, seed, net, models.Exact, exactly(net))
	}
}

func TestRadiusHoldsCrashesOfNearlySilentNeurons(t *testing.T) {
	leftOut := 0
	for seed := range uint64(100) {
		rng := testnet.Rand(seed)
		net := testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 4, 3, 2)
		testnet.Hush(rng, net)
		leftOut += checkWalks(t, seed, net, models.Exact, exactly(net))
	}
	if leftOut < 1000 {
		t.Errorf("only %d sets were left out", leftOut)
	}
}

func TestRadiusHoldsTheFilesArithmetic(t *testing.T) {
	for seed := range uint64(1000) {
		rng := testnet.Rand(seed)
		net := testnet.Small(rng)
		testnet.Deploy(rng, net)
		checkWalks(t, seed, net, models.AsFile, func(input []float64) truth {
			return func(set fault.Set) func(int, int, float64, float64) bool {
				values := testnet.Machine(seed).Values(net, set, input)
				return func(l, i int, value, radius float64) bool {
					return math.Abs(values[l][i]-value) <= radius || math.IsInf(radius, 1)
				}
			}
		})
	}
}

// Its callers bound the visited sets one by one, so none may stand in for another.
func TestATrackedWalkCrashesANeuronThatOnlyRoundingWakes(t *testing.T) {
	net := op.Chain(testnet.Neurons(models.NewActivation(models.ReLU), []float64{1, -1}), testnet.Linear([]float64{1, 0}))
	e := enter(net, models.Float32, []float64{1})
	if all := walk(e, Run{Space: space.Whole(e.net, fault.Count{1}), Node: 2, Tracked: true}); len(all) != 2 {
		t.Errorf("the walk visited %v", all)
	}
}

// On a slope, the allowance for the sum covers for this one.
func TestRadiusLeavesRoomForItsOwnRounding(t *testing.T) {
	const output = 1e-5
	net := op.Chain(testnet.Linear([]float64{1, 0}), testnet.Neurons(models.Activation{Kind: models.Hardtanh, Min: output, Max: 1}, []float64{1, 0}), testnet.Linear([]float64{1, 0}))
	e := enter(net, models.Exact, []float64{-1})
	walk(e, Run{Space: space.Whole(e.net, fault.Count{0, 1}), Node: 3, Quiet: quietUpTo(e, 1e-4)})
	e.run.Node = 2
	if radius := e.Radius()[0]; radius <= output {
		t.Errorf("a crash of %v that is left out gives the radius %v", output, radius)
	}
}

func TestTheFrontOfAGraphStaysWithinTheRadius(t *testing.T) {
	fronts := 0
	for seed := range uint64(500) {
		rng, machine := testnet.Rand(seed), testnet.Machine(seed)
		net, behaviour := testnet.Graph(rng), fault.Behaviour{Unit: []fault.Unit{fault.NeuronUnit, fault.ChannelUnit}[rng.IntN(2)]}
		testnet.Hush(rng, net)
		testnet.Store(net, []models.Precision{"", models.Float32}[seed%3%2])
		input, count := testnet.Box(rng, net.Inputs()).Sample(rng), fault.Count{1 + rng.IntN(2)}
		e := New(prepared.New(net, behaviour, nil, models.AsFile), &prepared.Meter{Stop: &atomic.Bool{}, Allowance: math.MaxInt64})
		e.Enter(input)
		if e.tail > e.net.Failing[0] {
			fronts++
		}
		all := walk(e, Run{Space: space.Whole(e.net, count), Node: e.net.Last(), Quiet: quietUpTo(e, 1e-4*float64(rng.IntN(2))), Tracked: rng.IntN(2) == 0})
		testnet.EachSet(net, nil, behaviour, count, 1, func(set fault.Set) {
			logits := machine.Logits(net, set, input)
			covers := func(v visited) bool {
				ok := !slices.ContainsFunc(v.faults, func(f fault.Fault) bool { return !slices.Contains(set, f) })
				for k := 0; ok && k < len(logits); k++ {
					ok = !(math.Abs(logits[k]-v.outputs[k]) > v.radius[k])
				}
				return ok
			}
			same := slices.IndexFunc(all, func(v visited) bool { return slices.Equal(v.faults, set) })
			if same >= 0 && !covers(all[same]) || !slices.ContainsFunc(all, covers) {
				t.Fatalf("seed %d: %v is outside the radius", seed, set)
			}
		})
	}
	if fronts < 200 {
		t.Errorf("only %d networks had crashes in their front", fronts)
	}
}
