package verify

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ftnet/lint"
	"ftnet/lint/audit"
	"ftnet/lint/internal/linttest"
	"ftnet/lint/prove"
	"ftnet/lint/rules"
	"ftnet/models"
	"ftnet/models/testnet"
)

const oneByOne = "(declare-const X_0 Real) (declare-const Y_0 Real)"

func TestReportsOfPropertiesVerify(t *testing.T) {
	rng, verdicts := testnet.Rand(3), map[prove.Verdict]int{}
	faults := append(slices.Clone(testnet.PaperModels), "stuck-at", "bit-flip --bits mantissa", "weight-stuck-at", "weight-bit-flip --bits sign", "weight-drift --drift 5%")
	for trial := range 3 * len(faults) {
		net := testnet.MLP(rng, models.NewActivation(models.Tanh), 1, 4, 3, 1)
		// The record's own thresholds, which no fault could meet, are no part of the verdict.
		linttest.Place(t, net, models.Record{Box: models.Box{{Lo: 5, Hi: 6}}, Requirement: &models.Requirement{Epsilon: models.PerOutput{1e-12}}})
		limit := net.Eval([]float64{0})[0] + []float64{0.1, 1, 30}[trial%3]
		regions := []string{"(or (<= -0.1 X_0 0) (<= 0.05 X_0 0.1))", "(= X_0 0.01)"}[trial%2] // no float32 is 0.01
		linttest.WriteText(t, "p.vnnlib", fmt.Sprintf("%s (assert %s) (assert (>= Y_0 %v))", oneByOne, regions, limit))
		flags := "--work-limit 5 --precision float32 --spec p.vnnlib --fault-model " + faults[trial/3]
		result, err := lint.Run(t.Context(), rules.FixtureModel, linttest.Settings(t, flags), lint.Options{Charts: trial%5 == 0})
		linttest.Must(t, err)
		verdicts[result.Verdict()]++
		if result.Verdict() != result.Safety().Verdict || trial%3 == 2 && result.Failed() {
			t.Errorf("%s: %s", flags, result.Claim)
		}
		store(t, result)
		if problems := problemsOf(t); problems != "" {
			t.Errorf("%s: %s", flags, problems)
		}
	}
	if verdicts[prove.Certified] == 0 || verdicts[prove.Violated] == 0 {
		t.Errorf("the verdicts were %v", verdicts)
	}
}

func TestForgedPropertiesFail(t *testing.T) {
	linttest.Place(t, rules.Uniform(models.Sigmoid, 1)(), models.Record{})
	linttest.WriteText(t, "p.vnnlib", oneByOne+"(assert (<= 0.5 X_0 1)) (assert (<= Y_0 0.56))") // two crashes break it
	job, err := lint.Load(rules.FixtureModel, linttest.Settings(t, "--spec p.vnnlib --faults 2"))
	linttest.Must(t, err)
	levels, err := rules.LevelsOf(nil)
	linttest.Must(t, err)
	for want, forge := range map[string]func(*prove.Findings){
		"verdict = certified is false": func(f *prove.Findings) {
			f.Requirement.Verdict, f.Requirement.Safety, f.Broken = prove.Certified, &prove.Safety{Verdict: prove.Certified}, nil
		},
		"tolerated = 2 is false": func(f *prove.Findings) { f.Tolerated = new(2) },
		"broken = 1 is false":    func(f *prove.Findings) { f.Broken = new(1) },
		"not in its region":      func(f *prove.Findings) { f.Requirement.Safety.Closest.Input = []float64{0.4} },
		"but should be unknown":  func(f *prove.Findings) { f.Requirement.Safety.Closest.Input = []float64{1} },
	} {
		found, err := prove.Analyse(t.Context(), job.Question(), job.Limits(), prove.Extras{})
		linttest.Must(t, err)
		forge(found)
		result, err := job.Assemble(t.Context(), found, nil, nil, levels, false)
		linttest.Must(t, err)
		store(t, result)
		if problems := problemsOf(t); !strings.Contains(problems, want) {
			t.Errorf("got %q, want %q", problems, want)
		}
	}
}

func TestAttacksWithinARadiusVerify(t *testing.T) {
	rng := testnet.Rand(5)
	net, box := testnet.MLP(rng, models.NewActivation(models.ReLU), 2, 8, 3), models.Box{{Lo: -1, Hi: 1}, {Lo: -1, Hi: 1}}
	linttest.Place(t, net, models.Record{Box: box})
	linttest.WriteRows(t, "rows.csv", testnet.Grid(box, 5), linttest.ClassOf(net))
	for _, flags := range []string{"--faults 0", "--faults 1 --input-range=-1:1", "--faults 1 --epsilon 5 --fault-model byzantine --capacity 1"} {
		result := linttest.Lint(t, "--data rows.csv --radius 0.4 --min-certified-accuracy 0.2 "+flags)
		if clipped := box.Holds(result.Terms.Box); clipped != strings.Contains(flags, "range") {
			t.Errorf("%s: the box is %v", flags, result.Terms.Box)
		}
		store(t, result)
		if problems := problemsOf(t); problems != "" {
			t.Fatalf("%s: %s", flags, problems)
		}
		at := slices.IndexFunc(result.Requirement.Attacks, func(a audit.Attack) bool { return a.Input != nil })
		if at < 0 {
			t.Fatalf("%s: no attack moved its row", flags)
		}
		result.Requirement.Attacks[at].Input[0] += 0.9
		store(t, result)
		if problems := problemsOf(t); !strings.Contains(problems, "not one that the claim covers") {
			t.Errorf("%s: got %q", flags, problems)
		}
	}
}
