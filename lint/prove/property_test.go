package prove

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"ftnet/lint/prove/internal/attack"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/op"
	"ftnet/models/property"
	"ftnet/models/testnet"
)

// faultyQuestion is of any kind of network, head and fault model, with no threshold yet.
func faultyQuestion(seed uint64) (q Question, rng *rand.Rand) {
	q, _, rng = hardwareQuestion(seed)
	q.Rows = models.Matrix{}
	if seed%5 < 3 {
		q.Behaviour, q.Count = testnet.Faults(rng, q.Network, 1)
	}
	if q.Network.Integer() && q.Model.Arbitrary() {
		q.Capacity = 0 // or the oracle's values would round to codes beyond it
	}
	if seed%7 == 0 && q.Drift == 0 {
		q.Count = fault.Count{0}
	}
	if !q.Network.Integer() && q.Network.Head.None() && rng.IntN(2) == 0 {
		q.Network.Head = testnet.Head(rng, q.Network.Outputs())
	}
	return q, rng
}

// eachLogits visits what the oracles give at a few inputs of a box, under the question's faults.
func eachLogits(q Question, rng *rand.Rand, box models.Box, visit func(m testnet.Machine, logits []float64)) {
	inputs, machine := testnet.Inputs(rng, box, 2), testnet.Machine(rng.IntN(4))
	for _, row := range rng.Perm(inputs.Rows)[:min(inputs.Rows, 3)] {
		input := inputs.Row(row)
		switch {
		case !q.Model.Paper():
			eachOutcome(q, rng, input, func(_, faulty []float64, _ string) { visit(machine, faulty) })
			visit(machine, q.Network.Eval(input))
		case q.Network.Integer():
			testnet.EachSet(q.Network, q.Box, q.Behaviour, q.Count, 2, func(set fault.Set) { visit(machine, set.Eval(q.Network, input)) })
		default:
			testnet.EachSet(q.Network, q.Box, q.Behaviour, q.Count, 2, func(set fault.Set) { visit(machine, machine.Logits(q.Network, set, input)) })
		}
	}
}

func partOf(rng *rand.Rand, box models.Box) models.Box {
	part, size := slices.Clone(box), []float64{0, 0.01, 0.3, 1}[rng.IntN(4)]
	for j, v := range box {
		lo := v.Clamp(v.Lo + rng.Float64()*(1-size)*v.Width())
		part[j] = models.Interval{Lo: lo, Hi: v.Clamp(lo + size*v.Width())}
	}
	return part
}

// randomUnsafe has limits on one output, orders of two, and weighted sums.
func randomUnsafe(rng *rand.Rand, outputs int) *property.Unsafe {
	u := &property.Unsafe{}
	for range 1 + rng.IntN(3) {
		var clause []int
		for range 1 + rng.IntN(3) {
			weights, order := make([]float64, outputs), rng.Perm(outputs)
			weights[order[0]] = float64(1 - 2*rng.IntN(2))
			switch kind := rng.IntN(3); {
			case kind == 0 && outputs > 1:
				weights[order[1]] = -weights[order[0]]
			case kind == 1:
				for k := range weights {
					weights[k] = rng.NormFloat64()
				}
			}
			clause, u.Conditions = append(clause, len(u.Conditions)), append(u.Conditions, property.Condition{Weights: weights})
		}
		u.Clauses = append(u.Clauses, clause)
	}
	return u
}

// excessOf and depthOf share no code with package property.
func excessOf(c property.Condition, outputs []float64) float64 {
	sum := -c.Limit
	for k, w := range c.Weights {
		sum += w * outputs[k]
	}
	return sum
}

func depthOf(u *property.Unsafe, outputs []float64) float64 {
	var depths []float64
	for _, clause := range u.Clauses {
		var excesses []float64
		for _, c := range clause {
			excesses = append(excesses, excessOf(u.Conditions[c], outputs))
		}
		depths = append(depths, slices.Min(excesses))
	}
	if depth := slices.Max(depths); models.Finite(depth) {
		return depth
	}
	return math.Inf(1)
}

// addRegion adds a region whose unsafe set the oracle misses by gap, or enters if that is negative.
// It reports false if the oracle's outputs are not finite.
func addRegion(q *Question, rng *rand.Rand, gap float64) bool {
	r := property.Region{Box: partOf(rng, q.Box), Unsafe: randomUnsafe(rng, q.Network.Outputs())}
	var seen [][]float64
	eachLogits(*q, rng, r.Box, func(m testnet.Machine, logits []float64) {
		if q.Network.Integer() {
			seen = append(seen, q.Network.Head.Returned(testnet.Row(logits...)).Values)
		} else {
			seen = append(seen, m.Returned(q.Network, logits))
		}
	})
	deepest := math.Inf(-1)
	for c := range r.Unsafe.Conditions {
		r.Unsafe.Conditions[c].Limit = excessOf(r.Unsafe.Conditions[c], seen[rng.IntN(len(seen))])
	}
	for _, outputs := range seen {
		deepest = max(deepest, depthOf(r.Unsafe, outputs))
	}
	for c := range r.Unsafe.Conditions {
		limit := &r.Unsafe.Conditions[c].Limit
		*limit += deepest + gap*(1+math.Abs(deepest)+math.Abs(*limit))
		if !models.Finite(*limit) {
			*limit = 0
		}
	}
	q.Property.Regions = append(q.Property.Regions, r)
	return models.Finite(deepest)
}

// provesWithoutAttacks divides cases for as long as the work allows, so that no breach hides a false bound.
func provesWithoutAttacks(q Question, work int64, step func(*worker, *openCase, aim) attack.Found) bool {
	s := newProver(q)
	s.workLimit = work * workUnit
	p := s.propertySearchFor(q.Count)
	for p.refinable() && s.work < s.workLimit {
		cases := p.take(fewestPerRound)
		p.keepHealthy(cases)
		p.spread(len(cases), func(w *worker, i int) {
			a := p.aim(p.regionOf[cases[i].Cover()])
			a.known = math.Inf(1)
			step(w, cases[i], a)
		})
		for _, c := range cases {
			p.frontier.put(p.net, c, strictlyAhead)
		}
	}
	return p.certified()
}

func TestAPropertyThatBruteForceOnlyJustBreaksIsNotProved(t *testing.T) {
	for seed := range 350 * *hardwareSeeds {
		q, rng := faultyQuestion(seed)
		q.Property = &property.Property{}
		if rng.IntN(3) == 0 {
			addRegion(&q, rng, 10)
		}
		addRegion(&q, rng, -1e-12)
		if provesWithoutAttacks(q, 4, (*worker).step) || provesWithoutAttacks(q, 4, (*worker).tunedStep) {
			t.Fatalf("seed %d: %+v %v with the head %q: certified", seed, q.Behaviour, q.Count, q.Network.Head.Name())
		}
	}
}

func checkBreach(q Question, b *Breach) error {
	r := q.Property.Regions[b.Region]
	for j, x := range b.Input {
		v := r.Box[j]
		if float64(float32(x)) != x || !v.Contains(x) && (v.Width() > 1e-6*v.Magnitude() || float32(x) != float32(v.Mid())) {
			return fmt.Errorf("input %d is %v, for the range %v", j, x, v)
		}
	}
	outputs := q.Network.Head.Returned(testnet.Row(b.Faults.Eval(q.Network, b.Input)...)).Values
	if depth := depthOf(r.Unsafe, outputs); depth < -1e-15 || models.Finite(depth) && !slices.Equal(outputs, b.Outputs) {
		return fmt.Errorf("%+v replays as %v, at the depth %v", b, outputs, depth)
	}
	if len(b.Faults) == 0 {
		return nil
	}
	return checkHardwareWitness(q, b.Faults)
}

func TestPropertiesAreDecided(t *testing.T) {
	seen := map[bool]map[Verdict]int{true: {}, false: {}}
	for seed := range 200 * *hardwareSeeds {
		q, rng := faultyQuestion(seed)
		q.Property = &property.Property{}
		reached := seed%2 == 0
		finite := addRegion(&q, rng, 0.5) && addRegion(&q, rng, map[bool]float64{true: -1e-3, false: 0.2}[reached])
		got := decide(t, q, 40)
		seen[reached || !finite][got.Verdict]++
		if got.Verdict != got.Safety.Verdict {
			t.Fatalf("seed %d: the verdict is %s, and the property's %s", seed, got.Verdict, got.Safety.Verdict)
		}
		if got.Verdict != Violated {
			continue
		}
		if err := checkBreach(q, got.Safety.Closest); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	t.Log(seen)
	if seen[true][Certified] > 0 || seen[true][Unknown] > seen[true][Violated]/10 || seen[false][Unknown] > seen[false][Certified]/4 {
		t.Errorf("where the oracle does and does not reach the unsafe set, the verdicts are %v", seen)
	}
}

func propertyOf(box models.Box, conditions ...property.Condition) *property.Property {
	clause := make([]int, len(conditions))
	for c := range clause {
		clause[c] = c
	}
	return &property.Property{Regions: []property.Region{{Box: box, Unsafe: &property.Unsafe{Conditions: conditions, Clauses: [][]int{clause}}}}}
}

// fourCopies gives the sum of four neurons that each output x.
func fourCopies() *models.Network {
	net := op.Chain(testnet.Neurons(models.NewActivation(models.ReLU), slices.Repeat([][]float64{{1, 0}}, 4)...), testnet.Linear([]float64{1, 1, 1, 1, 0}))
	testnet.Store(net, models.Float32)
	return net
}

func TestTheMostFaultsUnderWhichAPropertyHolds(t *testing.T) {
	// The output is at least 4 less one for each crash, and is unsafe up to the limit.
	for limit, want := range map[float64]string{1.5: "2 3 2 3", 3.5: "0 1 0 1", 4.5: "- 0 - 0", -1: "4 - 4 -"} {
		for _, count := range []fault.Count{nil, {0}, {1}} {
			q := Question{Network: fourCopies(), Precision: models.AsFile, Box: models.Box{{Lo: 1, Hi: 2}}}
			q.Count, q.Property = count, propertyOf(q.Box, property.Condition{Weights: []float64{-1}, Limit: -limit})
			f, err := Analyse(context.Background(), q, Limits{Time: NoTimeLimit, Work: 500}, Extras{})
			if err != nil {
				t.Fatal(err)
			}
			var counts []any
			for _, n := range []*int{f.Tolerated, f.Broken, f.Layers[0].Tolerated, f.Layers[0].Broken} {
				counts = append(counts, "-")
				if n != nil {
					counts[len(counts)-1] = *n
				}
			}
			if got := fmt.Sprintf("%v %v %v %v", counts...); got != want {
				t.Errorf("limit %v, count %v: tolerated and broken, in all and in the layer, are %s, want %s", limit, count, got, want)
			}
		}
	}
}

func TestAPropertyAndABudgetMustBothBeMet(t *testing.T) {
	for _, c := range []struct {
		limit, budget float64
		want          Verdict
	}{{2.5, 2.5, Certified}, {3.5, 2.5, Violated}, {2.5, 1.5, Violated}} {
		q := Question{Network: fourCopies(), Box: models.Box{{Lo: 1, Hi: 2}}, Budget: models.PerOutput{c.budget}}
		q.Count, q.Property = fault.Count{1}, propertyOf(q.Box, property.Condition{Weights: []float64{-1}, Limit: -c.limit})
		if got := decide(t, q, 100); got.Verdict != c.want {
			t.Errorf("%+v: the verdict is %s", c, got.Verdict)
		}
	}
}

func TestASumRefutesAClauseWithNoDivision(t *testing.T) {
	// The outputs are s and −3s, for the sum s of many inputs. Either can be over 0.1, but not both.
	weights := append(slices.Repeat([]float64{1}, 50), 0)
	net := op.Chain(testnet.Neurons(models.NewActivation(models.LeakyReLU), append(slices.Repeat([]float64{1}, 50), 100)), testnet.Linear([]float64{1, -100}, []float64{-3, 300}))
	q := Question{Network: net, Box: slices.Repeat(models.Box{{Lo: -1, Hi: 1}}, len(weights)-1)}
	q.Count, q.Property = fault.Count{0}, propertyOf(q.Box, property.Condition{Weights: []float64{1, 0}, Limit: 0.1}, property.Condition{Weights: []float64{0, 1}, Limit: 0.1})
	if !provesWithoutAttacks(q, 1, (*worker).step) {
		t.Error("not certified")
	}
}

func TestTheAuditHoldsBreachesAgainstCovers(t *testing.T) {
	q := Question{Network: fourCopies(), Box: models.Box{{Lo: 1, Hi: 2}}}
	q.Property = propertyOf(q.Box, property.Condition{Weights: []float64{-1}, Limit: -3})
	s := newProver(q)
	p := s.propertySearchFor(fault.Count{0})
	s.run(context.Background(), Limits{Time: NoTimeLimit, Work: 10}, []*share{weighted(p, 1)}, func() bool { return false })
	if p.verdict() != Certified || s.audit() != nil {
		t.Fatalf("the verdict is %s, and the audit says %v", p.verdict(), s.audit())
	}
	p.offer(replayed{closest: &Breach{Input: []float64{1}, Outputs: []float64{2}, Depth: 1}, harm: 1, broken: true})
	if !errors.Is(s.audit(), ErrUnsound) {
		t.Error("a breach of a certified region passed")
	}
}

func TestRowsWithARadiusAgreeWithBruteForce(t *testing.T) {
	seen := map[Verdict]int{}
	for seed := range 100 * *hardwareSeeds {
		q, rng := faultyQuestion(seed)
		q.Rows, q.Radius = testnet.Rows(rng, q.Box, 2), math.Pow(10, -3*rng.Float64())
		q.Labels, q.Network.Head = predicted(q.Network, q.Rows), models.Head{}
		q.Budget = models.PerOutput{math.MaxFloat32}
		s := newProver(q)
		in := s.newQuery(q.Count, true)
		s.run(context.Background(), Limits{Time: NoTimeLimit, Work: 30}, in.shares(), func() bool { return false })
		got := in.answer()
		if err := s.audit(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for row, verdict := range got.Rows.Verdicts {
			seen[verdict]++
			box := slices.Clone(q.Box)
			for j, x := range q.Rows.Row(row) {
				box[j] = models.Interval{Lo: box[j].Clamp(x - q.Radius), Hi: box[j].Clamp(x + q.Radius)}
			}
			if w := got.Witness; w != nil && w.Row == row && !box.Contains(w.Input) {
				t.Fatalf("seed %d: the witness %v is outside %v", seed, w.Input, box)
			}
			if input, set := got.Rows.Inputs[row], got.Rows.Attacks[row]; verdict == Violated && input != nil {
				if !box.Contains(input) || float64(float32(input[0])) != input[0] || !q.Allows(q.Count, set) || testnet.Lead(set.Eval(q.Network, input), q.Labels[row], false) > 0 {
					t.Fatalf("seed %d: %s at %v do not break row %d", seed, set, input, row)
				}
			} else if verdict == Violated && testnet.Lead(q.Network.Eval(q.Rows.Row(row)), q.Labels[row], false) > 0 {
				t.Fatalf("seed %d: row %d is broken at no input", seed, row)
			}
			eachLogits(q, rng, box, func(_ testnet.Machine, logits []float64) {
				if verdict == Certified && !(testnet.Lead(logits, q.Labels[row], false) > 0) {
					t.Fatalf("seed %d: %+v %v break the certified row %d", seed, q.Behaviour, q.Count, row)
				}
			})
			corner := testnet.Inputs(rng, box, 2).Row(0)
			if q.Model.Paper() && !q.Network.Integer() && testnet.Beats(testnet.Worst(q.Network, q.Box, q.Behaviour, q.Count, testnet.Row(corner...)), got.Proved) {
				t.Fatalf("seed %d: the error near row %d is over the proved %v", seed, row, got.Proved)
			}
		}
	}
	t.Log(seen)
	if seen[Certified] < seen[Violated]/4 || seen[Unknown] > seen[Certified]/2 {
		t.Errorf("the verdicts are %v", seen)
	}
}

func TestABreachOfAnIntegerNetworkIsOnItsCodesWhereItCanBe(t *testing.T) {
	for seed := range uint64(20) {
		net, rows := testnet.IntegerMLP(testnet.Rand(seed), models.FloatRounding, 3, 4, 1)
		coding, coded := net.Coding(1)
		if !coded { // it scales its inputs first
			continue
		}
		q := Question{Network: net, Precision: models.AsFile}
		for _, x := range rows.Row(0) { // each edge rounds to a code outside the range
			q.Box = append(q.Box, models.Point(coding.Nearest(x)).Widen(5.7*coding.Scale))
		}
		q.Count, q.Property = fault.Count{0}, propertyOf(q.Box, property.Condition{Weights: []float64{1}, Limit: net.Eval(q.Box.Centre())[0]})
		for j, x := range decide(t, q, 20).Safety.Closest.Input {
			if !q.Box[j].Contains(coding.Nearest(x)) {
				t.Errorf("seed %d: input %d is %v, which rounds to %v, outside %v", seed, j, x, coding.Nearest(x), q.Box[j])
			}
		}
	}
}
