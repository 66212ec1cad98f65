package protect

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

// classifier labels rows with the network's own classes.
func classifier(seed uint64, accuracy float64) prove.Question {
	rng := testnet.Rand(seed)
	net, _ := testnet.IntegerMLP(rng, models.DoubleRounding, 8, 12, 3)
	q := prove.Question{Network: net, Rows: testnet.Rows(rng, slices.Repeat(models.Box{{Lo: -1, Hi: 1}}, 8), 60), MinAccuracy: &accuracy}
	q.Model, q.Count = fault.WeightBitFlip, fault.Count{1}
	for row := range q.Rows.Rows {
		q.Labels = append(q.Labels, models.TopClass(net.Eval(q.Rows.Row(row))))
	}
	return q
}

func TestAdviceHoldsOnTheOtherRows(t *testing.T) {
	limits, certified := prove.Limits{Time: prove.NoTimeLimit, Work: 4000}, 0
	for seed := range uint64(6) {
		q := classifier(seed, 0.7)
		var given []string
		if seed%2 == 1 {
			given = []string{"b2"}
			q.Protection = must(Parse(q.Network, given)).Protection
		}
		advice := must(Advise(t.Context(), q, limits))
		if again := must(Advise(t.Context(), q, limits)); !reflect.DeepEqual(advice, again) {
			t.Fatalf("seed %d: a work limit gave %v and then %v", seed, advice.What, again.What)
		}
		read := must(Parse(q.Network, append(given, advice.What...)))
		if read.Share != advice.Share || !maps.Equal(read.Protection.Tensors, advice.Protection.Tensors) {
			t.Fatalf("seed %d: %v reads back as %v, and not %v", seed, advice.What, read.Share, advice.Share)
		}
		choosing, others := (&adviser{Question: q}).halves()
		if advice.ChosenOn > len(choosing) || advice.Proof.Rows != len(others) || slices.ContainsFunc(others, func(row int) bool { return slices.Contains(choosing, row) }) {
			t.Fatalf("seed %d: chosen on %d rows and proved on %d", seed, advice.ChosenOn, advice.Proof.Rows)
		}
		unbroken := 0
		for _, row := range others {
			if broken, _ := bruteForce(Question{Network: q.Network, Rows: q.Rows.Pick([]int{row}), Classifier: true, Behaviour: fault.Behaviour{Protection: read.Protection}}); len(broken) == 0 {
				unbroken++
			}
		}
		if *advice.Proof.Certified > unbroken {
			t.Errorf("seed %d: %d rows are certified, and %d survive brute force", seed, *advice.Proof.Certified, unbroken)
		}
		if advice.Proof.Verdict == prove.Certified && advice.Fraction() < 0.6 {
			certified++
		}
	}
	if certified < 5 {
		t.Errorf("only %d of 6 choices were both small and enough", certified)
	}
}

func TestALowerRequirementNeedsLessMemory(t *testing.T) {
	strict, lax := must(Advise(t.Context(), classifier(1, 0.9), unlimited)), must(Advise(t.Context(), classifier(1, 0.3), unlimited))
	if lax.Bits >= strict.Bits {
		t.Errorf("30%% needs %v, and 90%% needs %v", lax.What, strict.What)
	}
}

func TestWithoutTimeTheAdviceIsStructural(t *testing.T) {
	q := classifier(1, 0.7)
	if advice := must(Advise(t.Context(), q, prove.Limits{})); !slices.Equal(advice.What, []string{"biases^15-31"}) || advice.ChosenOn != 0 || advice.Proof != nil {
		t.Errorf("integers: %+v", advice)
	}
	q.Protection = must(Parse(q.Network, []string{"biases"})).Protection
	if advice := must(Advise(t.Context(), q, prove.Limits{})); advice != nil {
		t.Errorf("nothing is left to say, but got %v", advice.What)
	}
}

func TestAdviceOnABox(t *testing.T) {
	q := prove.Question{Network: testnet.MLP(testnet.Rand(1), models.Activation{Kind: models.Tanh}, 2, 6, 1), Budget: models.PerOutput{0.2}}
	q.Model, q.Count = fault.WeightBitFlip, fault.Count{1}
	limits := prove.Limits{Time: prove.NoTimeLimit, Work: 1000}
	if advice := must(Advise(t.Context(), q, limits)); !slices.Equal(advice.What, []string{"weights^23-30", "biases^23-30"}) {
		t.Errorf("with no box: %v", advice.What)
	}
	q.Box = models.Box{{Lo: -1, Hi: 1}, {Lo: -1, Hi: 1}}
	advice := must(Advise(t.Context(), q, limits))
	if advice.Proof.Verdict != prove.Certified || advice.Fraction() > 0.5 {
		t.Fatalf("%v gives %+v", advice.What, advice.Proof)
	}
	onGrid := Question{Network: q.Network, Rows: testnet.Grid(q.Box, 5), Budget: models.PerOutput{*advice.Proof.Bound}, Behaviour: fault.Behaviour{Protection: advice.Protection}}
	if broken, _ := bruteForce(onGrid); len(broken) > 0 {
		t.Errorf("%d flips pass the proved bound", len(broken))
	}
}
