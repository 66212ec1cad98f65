package prove

import (
	"context"
	"math"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

func mustAnalyse(ctx context.Context, t testing.TB, q Question, limits Limits, extras Extras) *Findings {
	t.Helper()
	findings, err := Analyse(ctx, q, limits, extras)
	if err != nil {
		t.Fatal(err)
	}
	return findings
}

func TestAnalysisAgreesWithBruteForce(t *testing.T) {
	exactCounts := 0
	for seed := range uint64(150) {
		q, inputs := randomQuestion(seed)
		worst := func(count fault.Count) float64 { return testnet.Worst(q.Network, q.Box, q.Behaviour, count, inputs) }
		budget := worst(fault.Count{1}) * (0.5 + float64(seed%4)/3)
		q.Budget = models.PerOutput{budget}
		f := mustAnalyse(context.Background(), t, q, Limits{Time: NoTimeLimit, Work: 1 + int64(seed%5)*15}, Extras{Curve: seed%10 == 0})
		check := func(count fault.Count, b Bracket) {
			if count.Total() <= 2 && testnet.Beats(worst(count), b.Proved) {
				t.Fatalf("seed %d: faults %v beat the bound %v", seed, count, b.Proved)
			}
			if b.Witness != nil {
				if err := checkWitness(q, count, b.Witness); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		}
		check(q.Count, f.Requirement.Bracket)
		if r := f.Requirement; r.Verdict == Certified && r.Proved > budget || r.Verdict == Violated && r.Witness.Error <= budget {
			t.Fatalf("seed %d: %+v with the budget %v", seed, r, budget)
		}
		for l, layer := range f.Layers {
			check(fault.InLayer(len(f.Layers), l+1, 1), layer.OneFault)
			if n := min(*layer.Tolerated, 2); testnet.Beats(worst(fault.InLayer(len(f.Layers), l+1, n)), budget) {
				t.Fatalf("seed %d: layer %d does not tolerate %d faults", seed, l+1, n)
			}
			if layer.Broken != nil && *layer.Broken <= *layer.Tolerated {
				t.Fatalf("seed %d: layer %d tolerates %d faults, and %d break it", seed, l+1, *layer.Tolerated, *layer.Broken)
			}
			if layer.Broken != nil && *layer.Broken == *layer.Tolerated+1 {
				exactCounts++
			}
		}
		for _, point := range f.Curve {
			check(fault.Count{point.Faults}, point.Bracket)
		}
		for _, c := range f.Critical {
			check(fault.Count{1}, Bracket{math.Inf(1), &c.Witness})
		}
	}
	if exactCounts < 100 {
		t.Errorf("only %d layers had their tolerance pinned down", exactCounts)
	}
}

func hardQuestions() []Question {
	rng := testnet.Rand(7)
	box, budget, accuracy := testnet.Box(rng, 4), 1.0, 0.5
	net := testnet.MLP(rng, models.NewActivation(models.ReLU), 4, 20, 20, 20, 3)
	rows := testnet.Rows(rng, box, 40)
	return []Question{
		{Network: net, Box: box, Hypothesis: fault.Hypothesis{Count: fault.Count{2}}, Budget: models.PerOutput{budget}},
		{Network: net, Box: box, Hypothesis: fault.Hypothesis{Count: fault.Count{2}}, Rows: rows, Labels: predicted(net, rows), MinAccuracy: &accuracy},
	}
}

func TestAWorkLimitGivesOneAnswerOnAnyNumberOfCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, q := range hardQuestions() {
		var first *Findings
		for _, cores := range []int{1, 2, 7} {
			runtime.GOMAXPROCS(cores)
			f := mustAnalyse(context.Background(), t, q, Limits{Time: NoTimeLimit, Work: 900}, Extras{Curve: true})
			f.Elapsed = 0
			if first == nil {
				first = f
			}
			if f.Stopped != OutOfWork || !reflect.DeepEqual(f, first) {
				t.Errorf("on %d cores: %+v, on one: %+v", cores, f, first)
			}
		}
	}
}

func TestStoppingAtAnyMomentIsSound(t *testing.T) {
	q := hardQuestions()[0]
	q.Budget = nil
	truth := decide(t, q, 500).Witness.Error
	for _, after := range []time.Duration{0, 100 * time.Microsecond, time.Millisecond, 10 * time.Millisecond} {
		ctx, cancel := context.WithTimeout(context.Background(), after)
		f := mustAnalyse(ctx, t, q, Limits{Time: NoTimeLimit}, Extras{})
		cancel()
		if f.Stopped != Interrupted || f.Requirement.Proved < truth {
			t.Errorf("after %v: stopped as %q with %v, under the witnessed %v", after, f.Stopped, f.Requirement.Proved, truth)
		}
	}
	if f := mustAnalyse(context.Background(), t, q, Limits{Time: time.Millisecond}, Extras{}); f.Stopped != OutOfTime || f.Requirement.Proved < truth {
		t.Errorf("stopped as %q with %v", f.Stopped, f.Requirement.Proved)
	}
}

func shallowQuestion(seed uint64) Question {
	rng, all := testnet.Rand(seed), testnet.Activations()
	inputs := 1 + int(seed%3)
	q := Question{Network: testnet.MLP(rng, all[rng.IntN(len(all))], inputs, 32<<rng.IntN(4), 1+rng.IntN(2)), Box: testnet.Box(rng, inputs)}
	if seed%5 == 0 {
		q.Network = testnet.RBF(rng, inputs, 64, 1)
	}
	for j := range q.Box {
		q.Box[j] = models.Interval{Lo: 2 * q.Box[j].Lo, Hi: 2 * q.Box[j].Hi}
	}
	q.Behaviour, q.Count = testnet.Faults(rng, q.Network, 10)
	q.Count = fault.Count{q.Count.Total()}
	return q
}

// closeBracket refines until bound and witness are within 1%, or half a second's work is spent.
func closeBracket(q Question) Bracket {
	s := newProver(q)
	e := s.newErrorSearch(q.Count, s.largest)
	s.run(context.Background(), Limits{Time: NoTimeLimit, Work: 6000}, []*share{weighted(e, 1)},
		func() bool { return e.proved() <= 1.01*e.witnessed() })
	return e.bracket()
}

func TestOneHiddenLayerClosesItsBracket(t *testing.T) {
	for seed := range uint64(60) {
		q := shallowQuestion(seed)
		if q.Model.OnConnections() && q.Network.Node(1).Activation.Kind == models.Gaussian && q.Network.Inputs() == 3 {
			continue // these take several seconds
		}
		got := closeBracket(q)
		if got.Proved > 1.01*got.Witness.Error+negligible && !math.IsInf(got.Proved, 1) {
			t.Errorf("seed %d: %v faults %v: the bracket is %v to %v", seed, q.Behaviour, q.Count, got.Witness.Error, got.Proved)
		}
	}
}

func TestBadQuestionsAreRefused(t *testing.T) {
	net, half := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 2, 3, 2), 0.5
	row := models.NewMatrix(1, 2)
	for name, q := range map[string]Question{
		"counts":    {Hypothesis: fault.Hypothesis{Count: fault.Count{1, 1}}},
		"box":       {Box: models.Box{{}}},
		"width":     {Rows: models.NewMatrix(1, 3)},
		"NaN":       {Rows: models.Matrix{Rows: 1, Cols: 2, Values: []float64{0, math.NaN()}}},
		"label":     {Rows: row, Labels: []int{2}},
		"no labels": {Rows: row, MinAccuracy: &half},
		"precision": {Precision: "half"},
	} {
		q.Network = net
		if _, err := Analyse(context.Background(), q, Limits{}, Extras{}); err == nil {
			t.Errorf("bad %s: accepted", name)
		}
	}
}

// Over hundreds of inputs, no number of cuts that a run could make moves the bound.
func TestARunEndsWhenItsFiguresStandStill(t *testing.T) {
	net := testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 300, 8, 8, 1)
	q := Question{Network: net, Box: slices.Repeat(models.Box{{Lo: -1, Hi: 1}}, 300)}
	q.Count = fault.Count{2}
	f := mustAnalyse(context.Background(), t, q, Limits{Time: NoTimeLimit, Work: 1_000_000}, Extras{})
	if f.Stopped != Finished || f.Work > 100_000 || f.Requirement.Proved < 1.01*f.Requirement.Witness.Error {
		t.Errorf("the run stopped (%s) after %d, with the bracket %v to %v", f.Stopped, f.Work, f.Requirement.Witness.Error, f.Requirement.Proved)
	}
}

func TestTwoCrashesInAReLUChainCloseOverABox(t *testing.T) {
	q := Question{Network: testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), 3, 24, 24, 1), Box: slices.Repeat(models.Box{{Lo: -1, Hi: 1}}, 3)}
	q.Count = fault.Count{2}
	if got := decide(t, q, 20_000); got.Proved > 1.01*got.Witness.Error {
		t.Errorf("the bracket is %v to %v", got.Witness.Error, got.Proved)
	}
}
