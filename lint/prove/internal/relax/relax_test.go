package relax

import (
	"math"
	"sync/atomic"
	"testing"

	"ftnet/internal/testnet"
	"ftnet/lint/prove/internal/prepared"
	"ftnet/lint/prove/internal/space"
	"ftnet/models"
	"ftnet/models/fault"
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
				for place := span.From; place < span.To; place++ {
					if net.Site(span.Node, place) == f.Site() && used[g] < group.Count {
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

// A search keeps only its worst bound, which could hide an unsound one. This checks each method
// on each part of a few random splits, halted or not, and that the parts lose no set.
func TestEveryMethodHoldsOnEveryPart(t *testing.T) {
	checked := 0
	for seed := range uint64(1200) {
		rng := testnet.Rand(seed)
		plain := testnet.Small(rng)
		if seed%2 == 1 {
			plain = testnet.Graph(rng)
		}
		whole := testnet.Box(rng, plain.Inputs())
		behaviour, count := testnet.Faults(rng, plain, 2+int(seed%16/14*(1-seed%2)))
		net := prepared.New(plain, behaviour, whole, models.Exact)
		box, scale := make(models.Box, len(whole)), []float64{0, 0.05, 0.3, 1}[rng.IntN(4)]
		for j, v := range whole {
			box[j] = models.Interval{Lo: v.Lo, Hi: v.Lo + scale*v.Width()}
		}
		goal := &prepared.Goal{Class: rng.IntN(2 * plain.Classes())}
		if goal.Class >= plain.Classes() {
			goal.Class = prepared.NoClass
		}
		parts := []space.Space{space.Whole(net, count)}
		for range rng.IntN(8) {
			if p := rng.IntN(len(parts)); len(parts[p].Groups) > 0 {
				g := rng.IntN(len(parts[p].Groups))
				chosen := parts[p].Groups[g].Choose(net, func(int, int) float64 { return rng.NormFloat64() }, func(int, int, int) float64 { return rng.Float64() })
				split := parts[p].Split(net, g, chosen)
				parts = append(parts, split[1:]...)
				parts[p] = split[0]
			}
		}
		meter := &prepared.Meter{Stop: &atomic.Bool{}}
		b := New(net, meter)
		bounds := make([]float64, len(parts))
		for p, part := range parts {
			bounds[p] = math.Inf(1)
			for effort, method := range []Method{{}, {Alone: true}, {Difference: true}, {true, true}, {true, true}} {
				// The last run is halted at a random point of its work.
				if meter.Allowance = math.MaxInt64; effort == 4 {
					meter.Allowance = rng.Int64N(meter.Spent)
				}
				meter.Spent = 0
				b.Enter(box, nil, Effort(min(effort, 1)))
				bounds[p] = min(bounds[p], b.Bound(Request{Space: part, Goal: goal, Method: method, Enough: math.Inf(-1)}).Best)
			}
		}
		inputs := testnet.Inputs(rng, box, 3)
		testnet.EachSet(plain, whole, behaviour, count, 3, func(set fault.Set) {
			harm, covered := math.Inf(-1), false
			for i := range inputs.Rows {
				harm = max(harm, goal.Harm(set.Eval(plain, inputs.Row(i)), plain.Eval(inputs.Row(i))))
			}
			for p, part := range parts {
				if holds(net, part, set) {
					if covered, checked = true, checked+1; testnet.Beats(harm, bounds[p]) {
						t.Fatalf("seed %d: %v does %v, over the bound %v of %+v", seed, set, harm, bounds[p], part)
					}
				}
			}
			if !covered {
				t.Fatalf("seed %d: no part holds %v", seed, set)
			}
		})
	}
	if checked < 100_000 {
		t.Errorf("only %d sets were checked", checked)
	}
}
