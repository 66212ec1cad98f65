package prove

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"ftnet/internal/shard"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/property"
	"ftnet/models/testnet"
)

func byWork(work int64) Limits { return Limits{Time: NoTimeLimit, Work: work} }

func throughJSON[T any](t testing.TB, value *T) *T {
	t.Helper()
	text, err := json.Marshal(value)
	read := new(T)
	if err != nil || json.Unmarshal(text, read) != nil {
		t.Fatalf("%+v cannot be stored: %v", value, err)
	}
	return read
}

// killed runs a job again and again from its last state, and kills it each time after so many rounds, until it ends.
func killed(t testing.TB, rounds int, job func(context.Context, Saving)) {
	t.Helper()
	const mostKills = 3
	var saved *State
	for kills := 0; saved == nil || saved.Searches != nil; kills++ {
		ctx, kill := context.WithCancel(context.Background())
		offers := 0
		job(ctx, Saving{From: saved, Offer: func(take func() *State, moment Moment) {
			offers++
			if ctx.Err() == nil && (moment == AtEnd || offers > rounds && kills < mostKills) {
				saved = throughJSON(t, take())
				kill()
			}
		}})
		kill()
	}
	job(context.Background(), Saving{From: saved})
}

// runShards kills each shard a few times if rounds is over 0.
func runShards(t testing.TB, q Question, limits Limits, count, rounds int) (outcomes []*Outcome) {
	t.Helper()
	for index := count; index >= 1; index-- {
		part, outcome, err := shard.Shard{Index: index, Count: count}, (*Outcome)(nil), error(nil)
		job := func(ctx context.Context, saving Saving) { outcome, err = AnalyseShard(ctx, q, limits, part, saving) }
		if rounds > 0 {
			killed(t, rounds, job)
		} else {
			job(context.Background(), Saving{})
		}
		if err != nil {
			t.Fatal(err)
		}
		outcome = throughJSON(t, outcome)
		outcome.Shard = part
		outcomes = append(outcomes, outcome)
	}
	return outcomes
}

func mustMerge(t testing.TB, q Question, outcomes []*Outcome, about any) *Findings {
	t.Helper()
	f, err := Merge(context.Background(), q, byWork(1), Extras{}, outcomes)
	if err != nil {
		t.Fatalf("%v: %v", about, err)
	}
	return f
}

// blind drops every witness, so that none can hide a false proof.
func blind(outcomes []*Outcome) []*Outcome {
	for _, o := range outcomes {
		o.Witnesses, o.Suspects = nil, nil
		for i := range o.Classes {
			o.Classes[i].Attacks = nil
		}
		for i := range o.Properties {
			o.Properties[i].Closest = nil
		}
	}
	return outcomes
}

func TestMergedBoundsAgreeWithBruteForce(t *testing.T) {
	partial := 0 // questions on which one shard alone would have been wrong
	for seed := range 120 * *hardwareSeeds {
		q, inputs := randomQuestion(seed)
		worst := func(count fault.Count) float64 { return testnet.Worst(q.Network, q.Box, q.Behaviour, count, inputs) }
		truth := worst(q.Count)
		q.Budget = models.PerOutput{truth * (0.9 + float64(seed%3)/2)}
		outcomes := runShards(t, q, byWork(4+int64(seed%3)*6), 2+int(seed%3), int(seed%4))
		if slices.ContainsFunc(outcomes, func(o *Outcome) bool {
			return o.Errors[0].Bound != nil && *o.Errors[0].Bound < worst(fault.InLayer(len(o.Tolerances), 1, 1))
		}) {
			partial++
		}
		if w := mustMerge(t, q, outcomes, seed).Requirement.Witness; w != nil {
			if err := checkWitness(q, q.Count, w); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			truth = max(truth, w.Error)
		}
		f := mustMerge(t, q, blind(outcomes), seed)
		if r := f.Requirement; testnet.Beats(truth, r.Proved) || r.Verdict == Certified && testnet.Beats(truth, q.Budget[0]) {
			t.Fatalf("seed %d: faults do %v, and the merge gives %+v", seed, truth, r)
		}
		for l, layer := range f.Layers {
			if testnet.Beats(worst(fault.InLayer(len(f.Layers), l+1, 1)), layer.OneFault.Proved) ||
				testnet.Beats(worst(fault.InLayer(len(f.Layers), l+1, min(*layer.Tolerated, 2))), q.Budget[0]) {
				t.Fatalf("seed %d: layer %d is beaten: %+v", seed, l+1, layer)
			}
		}
	}
	if partial < 20 {
		t.Errorf("in only %d questions did a shard leave out the worst case", partial)
	}
}

func TestMergedRowsAgreeWithBruteForceAndWithOneRun(t *testing.T) {
	seen := map[Verdict]int{}
	for seed := range 40 * *hardwareSeeds {
		rng := testnet.Rand(seed)
		q := Question{Network: testnet.MLP(rng, models.NewActivation(models.ReLU), 3, 8, 8, 3), Box: testnet.Box(rng, 3)}
		q.Count, q.Rows = fault.Count{1 + int(seed%3)}, testnet.Rows(rng, q.Box, []int{2, 5, 50}[seed/3%3])
		q.Labels = predicted(q.Network, q.Rows)
		q.Labels[0] = 0
		if seed%2 == 0 {
			q.MinAccuracy = new(0.01)
		}
		outcomes := runShards(t, q, byWork(60), 3, int(seed%4))
		f := mustMerge(t, q, outcomes, seed)
		checkRows(t, seed, q, f.Requirement.Rows, seen)
		for _, site := range f.Critical {
			broken := 0
			for _, row := range q.RightRows(outputsOf(q, nil)) {
				if models.Margin(outputsOf(q, site.Faults).Row(row), q.Labels[row]) <= 0 {
					broken++
				}
			}
			if site.RowsBroken != nil && *site.RowsBroken != broken {
				t.Fatalf("seed %d: %s breaks %d rows, not %d", seed, site.Faults, broken, *site.RowsBroken)
			}
		}
		if whole := decide(t, q, 500); f.Requirement.Verdict != whole.Verdict || q.MinAccuracy == nil && !slices.Equal(f.Requirement.Rows.Verdicts, whole.Rows.Verdicts) {
			t.Fatalf("seed %d: the shards give %v, and one run %v", seed, f.Requirement.Rows.Verdicts, whole.Rows.Verdicts)
		}
		checkRows(t, seed, q, &RowVerdicts{Verdicts: onlyCertified(mustMerge(t, q, blind(outcomes), seed).Requirement.Rows.Verdicts)}, map[Verdict]int{})
	}
	if seen[Certified] < 50 || seen[Violated] < 50 {
		t.Errorf("verdicts: %v", seen)
	}
}

func TestARowsCrashesAreCutAmongShards(t *testing.T) {
	for seed := range 6 * *hardwareSeeds {
		rng := testnet.Rand(seed)
		q := Question{Network: testnet.MLP(rng, models.NewActivation(models.Tanh), 3, 14, 14, 14, 2), Box: testnet.Box(rng, 3)}
		q.Count, q.Rows, q.Labels = fault.Count{3}, testnet.Rows(rng, q.Box, 1), []int{1}
		lead := math.Inf(1)
		testnet.EachSet(q.Network, q.Box, q.Behaviour, q.Count, 1, func(set fault.Set) {
			lead = min(lead, models.Margin(set.Eval(q.Network, q.Rows.Row(0)), 1))
		})
		want := []Verdict{Certified, Violated}[seed%2]
		raiseClass(q.Network, 1e-6*float64(1-2*int(seed%2))-lead)
		outcomes := runShards(t, q, byWork(300), 3, 1)
		if got := mustMerge(t, q, outcomes, seed).Requirement.Rows.Verdicts[0]; got != want {
			t.Errorf("seed %d: the row is %s, and brute force has it %s", seed, got, want)
		}
		if got := mustMerge(t, q, blind(outcomes), seed).Requirement.Rows.Verdicts[0]; (got == Certified) != (want == Certified) {
			t.Errorf("seed %d: with no witness the row is %s, and brute force has it %s", seed, got, want)
		}
		if want == Certified && slices.ContainsFunc(outcomes, func(o *Outcome) bool { return o.Classes[0].Rows != "c" }) {
			t.Errorf("seed %d: some shard had no part of the row", seed)
		}
	}
}

func outputsOf(q Question, faults fault.Set) models.Matrix {
	outputs := models.NewMatrix(q.Rows.Rows, q.Network.Outputs())
	for row := range q.Rows.Rows {
		copy(outputs.Row(row), faults.Eval(q.Network, q.Rows.Row(row)))
	}
	return outputs
}

func onlyCertified(verdicts []Verdict) []Verdict {
	for row := range verdicts {
		if verdicts[row] != Certified {
			verdicts[row] = Unknown
		}
	}
	return verdicts
}

func TestMergedPropertiesAndRadiiUnderEveryFaultModel(t *testing.T) {
	seen, partial := map[Verdict]int{}, 0
	for seed := range 90 * *hardwareSeeds {
		q, rng := faultyQuestion(seed)
		reached := seed%3 == 0
		if seed%3 == 2 {
			q.Rows, q.Radius = testnet.Rows(rng, q.Box, 2), 0.05*float64(seed%2)
			q.Labels, q.Network.Head = predicted(q.Network, q.Rows), models.Head{}
		} else {
			q.Property = &property.Property{}
			addRegion(&q, rng, 0.5)
			addRegion(&q, rng, map[bool]float64{true: -1e-9, false: 0.2}[reached])
			addRegion(&q, rng, 0.5)
		}
		outcomes := runShards(t, q, byWork(8+int64(seed%4)*2), 2, int(seed%4))
		got := mustMerge(t, q, outcomes, seed).Requirement
		seen[got.Verdict]++
		if got.Verdict == Violated {
			if err := checkBreach(q, got.Safety.Closest); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		if reached && slices.ContainsFunc(outcomes, func(o *Outcome) bool { return o.Properties[0].Proved }) {
			partial++
		}
		f := mustMerge(t, q, blind(outcomes), seed)
		if reached && (f.Requirement.Verdict == Certified || f.Tolerated != nil && *f.Tolerated >= q.Count.Total()) {
			t.Fatalf("seed %d: %+v %v: certified, though the oracle reaches the unsafe set", seed, q.Behaviour, q.Count)
		}
		for row := range q.Labels {
			box := slices.Clone(q.Box)
			for j, x := range q.Rows.Row(row) {
				box[j] = models.Interval{Lo: box[j].Clamp(x - q.Radius), Hi: box[j].Clamp(x + q.Radius)}
			}
			eachLogits(q, rng, box, func(_ testnet.Machine, logits []float64) {
				if f.Requirement.Rows.Verdicts[row] == Certified && (got.Rows.Verdicts[row] != Certified || !(testnet.Lead(logits, q.Labels[row], false) > 0)) {
					t.Fatalf("seed %d: %+v %v break the certified row %d", seed, q.Behaviour, q.Count, row)
				}
			})
		}
	}
	if seen[Certified] < 10 || seen[Violated] < 10 || partial < 3 {
		t.Errorf("the verdicts are %v, and %d broken properties held in one shard", seen, partial)
	}
}

func TestShardsAndKillsCostLittleTightnessAndCanBeRepeated(t *testing.T) {
	const work, shards = 300, 4
	q := hardQuestions()[0]
	q.Budget = nil
	short := mustAnalyse(context.Background(), t, q, byWork(work), Extras{}).Requirement.Proved
	long := mustAnalyse(context.Background(), t, q, byWork(shards*work), Extras{}).Requirement.Proved
	var resumed *Findings
	killed(t, 12, func(ctx context.Context, saving Saving) {
		resumed = mustAnalyse(ctx, t, q, byWork(shards*work), Extras{Saving: saving})
	})
	for name, f := range map[string]*Findings{"merged": mustMerge(t, q, runShards(t, q, byWork(work), shards, 2), ""), "resumed": resumed} {
		own := byWork(shards * work / int64(max(f.Shards, 1)))
		again, err := Repeat(context.Background(), q, own, Extras{}, f.Effort, own.Work)
		if err != nil || len(f.Runs[0].ResumedAt) == 0 || !reflect.DeepEqual(again.Layers, f.Layers) || again.Requirement.Proved != f.Requirement.Proved {
			t.Errorf("the %s analysis %+v is repeated as %+v: %v", name, f, again, err)
		}
		if got := f.Requirement.Proved; got-long > (short-long)/2 || f.Work > shards*work*5/4 {
			t.Errorf("the %s bound is %v after work %d, where one run has %v, and %v with a shard's work", name, got, f.Work, long, short)
		}
	}
}

func TestSavingChangesNothingAndShardsAgreeOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, q := range hardQuestions() {
		var first *Outcome
		for _, cores := range []int{1, 5} {
			runtime.GOMAXPROCS(cores)
			o, err := AnalyseShard(context.Background(), q, byWork(150), shard.Shard{Index: 2, Count: 3}, Saving{Offer: func(take func() *State, _ Moment) {
				if cores > 1 {
					take()
				}
			}})
			o.Elapsed = 0
			if first == nil {
				first = o
			}
			if err != nil || !reflect.DeepEqual(o, first) {
				t.Errorf("on %d cores: %+v, %v; on one: %+v", cores, o, err, first)
			}
		}
	}
}

func TestOutcomesThatMakeNoWholeAreRefused(t *testing.T) {
	q := hardQuestions()[1]
	q.Rows, q.Labels = q.Rows.Slice(0, 8), q.Labels[:8]
	q.Model, q.MinAccuracy = fault.SynapseCrash, nil
	whole := runShards(t, q, byWork(40), 3, 0)
	for want, spoil := range map[string]func(o []*Outcome) []*Outcome{
		"is missing":  func(o []*Outcome) []*Outcome { return o[1:] },
		"given twice": func(o []*Outcome) []*Outcome { return append(o[1:], o[1]) },
		"different ways": func(o []*Outcome) []*Outcome {
			return append(o[1:], runShards(t, q, byWork(400), 3, 0)[0])
		},
		"run to its end":            func(o []*Outcome) []*Outcome { o[1].Stopped = Interrupted; return o },
		"searches are not":          func(o []*Outcome) []*Outcome { o[1].Errors = o[1].Errors[1:]; return o },
		"rows are not":              func(o []*Outcome) []*Outcome { o[1].Classes[0].Rows = "c"; return o },
		"question does not cover":   func(o []*Outcome) []*Outcome { o[1].Witnesses[0].Row = 40; return o },
		"outside the synapse-crash": func(o []*Outcome) []*Outcome { o[1].Witnesses[0].Faults[0].Value = 9; return o },
		"witness beats a proved b":  func(o []*Outcome) []*Outcome { return withBounds(o, 0) },
	} {
		var outcomes []*Outcome
		for _, o := range whole {
			outcomes = append(outcomes, throughJSON(t, o))
			outcomes[len(outcomes)-1].Shard = o.Shard
		}
		if _, err := Merge(context.Background(), q, byWork(1), Extras{}, spoil(outcomes)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("the error is %v, and should say %q", err, want)
		}
	}
}

func withBounds(outcomes []*Outcome, bound float64) []*Outcome {
	for _, o := range outcomes {
		o.Errors[0].Bound = &bound
	}
	return outcomes
}

// numbersIn lists the numbers that a search holds directly, less those that only size its next rounds.
func numbersIn(numbers map[string]string, at string, v reflect.Value) map[string]string {
	for field, value := range v.Fields() {
		switch {
		case slices.Contains([]string{"perStep", "steps", "finishing", "bytes", "closed", "proved"}, field.Name):
		case value.Kind() == reflect.Struct:
			numbersIn(numbers, at+"."+field.Name, value)
		case value.CanInt(), value.CanFloat(), value.Kind() == reflect.Bool:
			numbers[at+"."+field.Name] = fmt.Sprint(value)
		}
	}
	return numbers
}

func TestAStateHoldsEveryCounterOfASearch(t *testing.T) {
	questions := hardQuestions()
	unsafe := property.Condition{Weights: []float64{1, 0, 0}, Limit: 6}
	questions[0].Property = propertyOf(questions[0].Box, unsafe)
	for _, q := range questions {
		before, after := newAnalysis(q, Extras{}), newAnalysis(q, Extras{})
		before.run(context.Background(), byWork(300), before.shares, func() bool { return false })
		if !after.resume(throughJSON(t, &State{Outcome: *before.outcome(Effort{}), Searches: before.store()})) {
			t.Fatal("the state is refused")
		}
		for i, own := range before.shares {
			if _, ok := own.task.(divisible); !ok {
				continue
			}
			was, is := numbersIn(map[string]string{}, "", reflect.ValueOf(own.task).Elem()), numbersIn(map[string]string{}, "", reflect.ValueOf(after.shares[i].task).Elem())
			if !maps.Equal(was, is) {
				t.Errorf("a %T had %v, and is resumed with %v", own.task, was, is)
			}
		}
	}
}

func TestAnEmptyHandProvesNothingOfTheWhole(t *testing.T) {
	q := hardQuestions()[1]
	q.Rows, q.Labels, q.Property = q.Rows.Slice(0, 2), q.Labels[:2], propertyOf(q.Box, property.Condition{Weights: []float64{1, 0, 0}})
	q.Model = fault.SynapseCrash
	s := newShard(q, shard.Shard{Index: 99, Count: 100}, byWork(9))
	in := s.requirement
	in.classes.advance()
	in.safety.deal(&dealer{shard: s.part})
	in.classes.deal(&dealer{shard: s.part})
	if !in.safety.certified() || in.classes.rows.Certified == 0 {
		t.Fatal("the shard was dealt something")
	}
	for _, j := range []judge{s.propertySearchFor(q.Count), s.propertySearchFor(fault.Count{1}), in.classes} {
		if j.verdict() == Certified {
			t.Errorf("%s: certified", j.status())
		}
	}
}
