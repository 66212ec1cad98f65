package study

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"ftnet/configs"
	"ftnet/trainer/rbf"
)

func trialsFor(t *testing.T, rows, seeds int) []trial {
	t.Helper()
	trials, err := runTrials(t.Context(), rows, seeds, 0.04)
	if err != nil {
		t.Fatal(err)
	}
	return trials
}

// The reference is an independent implementation's median test error over 20 other seeds.
func TestHermiteExperimentAgreesWithTheReference(t *testing.T) {
	const seeds = 20
	for rows, byRate := range map[int]map[float64]map[method]float64{
		200: {
			0.05: {pseudoInverse: 0.127, multiNode: 0.0577, weightDecay: 0.0591},
			0.1:  {pseudoInverse: 0.200, multiNode: 0.0709, weightDecay: 0.0755},
			0.2:  {pseudoInverse: 0.332, multiNode: 0.0998, weightDecay: 0.1148},
		},
		1000: {
			0.05: {pseudoInverse: 0.0620, multiNode: 0.0534, weightDecay: 0.0548},
			0.1:  {pseudoInverse: 0.0845, multiNode: 0.0667, weightDecay: 0.0710},
			0.2:  {pseudoInverse: 0.1337, multiNode: 0.0959, weightDecay: 0.1097},
		},
	} {
		trials := trialsFor(t, rows, seeds)
		for rate, reference := range byRate {
			_, test, err := errorsAt(trials, rate)
			if err != nil {
				t.Fatal(err)
			}
			for m, want := range reference {
				// Three standard errors of the difference of two medians, and 0.5% for the
				// reference's finite test sets.
				got := test[m]
				noise := 3*math.Sqrt2*0.93*(got.upper-got.lower)/math.Sqrt(seeds) + 0.005*want
				t.Logf("%d rows, rate %v, %s: %.4f against %.4f ± %.4f", rows, rate, methodNames[m], got.median, want, noise)
				if math.Abs(got.median-want) > noise {
					t.Fail()
				}
			}
		}
	}
}

func TestExampleConfigIsThePapersExperiment(t *testing.T) {
	cfg, err := configs.LoadTrain("../../configs/rbf.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	want := paperModel()
	want.Type, want.Solver = configs.RBF, configs.ClosedForm
	data := configs.HermiteData{From: -hermiteReach, To: hermiteReach, Rows: 1000, NoiseVariance: 0.04}
	if !reflect.DeepEqual(cfg.Model, want) || cfg.Data.Hermite != data || cfg.Loss.MultiNode != 1 {
		t.Errorf("got %+v", cfg)
	}
}

// stationarity is the largest entry of (H + penalty)·θ − b, over the listed centres.
func stationarity(m *rbf.Moments, weights rbf.Weights, penalty *mat.SymDense, centres []int) (worst float64) {
	for i, centre := range centres {
		slope := -m.Cross.At(centre, 0)
		for j, other := range centres {
			slope += (m.Gram.At(centre, other) + penalty.At(i, j)) * weights.At(other, 0)
		}
		worst = max(worst, math.Abs(slope))
	}
	return worst
}

func TestEachFitMinimisesTheErrorPlusItsPenalty(t *testing.T) {
	trial := trialsFor(t, 200, 1)[0]
	m := trial.train
	objective, err := m.Minimise(rbf.Objective{Rate: 0.1, Mix: 1})
	if err != nil {
		t.Fatal(err)
	}
	kept := slices.DeleteFunc(indices(m.Centres), func(c int) bool { return trial.tipping.weights.At(c, 0) == 0 })
	z := slices.Repeat([]float64{0.01}, m.Centres)
	selected := selectForward(m, indices(m.Centres), z)
	orthogonalFit, err := selected.fit(m, z)
	if err != nil {
		t.Fatal(err)
	}
	for name, slope := range map[string]float64{
		"multi-node": stationarity(m, objective, multiNodePenalty(m, 0.1), indices(m.Centres)),
		"Tipping":    stationarity(m, trial.tipping.weights, trial.tipping.penalty, kept),
		"Chen":       stationarity(m, orthogonalFit.weights, orthogonalFit.penalty, selected.order),
	} {
		if slope > 1e-10 {
			t.Errorf("%s: slope %v", name, slope)
		}
	}
}

func TestOnlyTheImplicitRegulariserHasNegativeEigenvalues(t *testing.T) {
	trial := trialsFor(t, 200, 1)[0]
	spectra, err := trial.spectra(0.1)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range spectra {
		if (slices.Min(s.values) < 0) != (s.method == multiNode) || slices.Max(s.values) <= 0 {
			t.Errorf("%s: %v", methodNames[s.method], s.values)
		}
	}
	for _, local := range []regularised{trial.tipping, trial.chen} {
		if local.penalty.SymmetricDim() > 25 || trial.testError(local.weights, 0) >= trial.testError(trial.pseudoInverse, 0) {
			t.Error("a local regulariser should be sparse, and generalise better than no regulariser")
		}
	}
}

func TestRBFStudySavesEveryTableAndChart(t *testing.T) {
	folder := t.TempDir()
	var out strings.Builder
	if err := RBF(t.Context(), RBFOptions{Rows: []int{100}, Seeds: 2, NoiseVariance: 0.01, Folder: folder}, &out); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"errors.csv": "\n100,0.2,Chen,0.", "sensitivity.csv": "\n100,0.2,0.16,0.", "eigenvalues.csv": "\n100,multi-node,-0.",
		"train-error-100.svg": "Tipping", "test-error-100.svg": "Tipping", "sensitivity-100.svg": "true rate", "eigenvalues-100.svg": "negative",
	} {
		if text, err := os.ReadFile(filepath.Join(folder, name)); err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q: %v", name, want, err)
		}
	}
}
