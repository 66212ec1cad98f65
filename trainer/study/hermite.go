package study

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"ftnet/configs"
	"ftnet/internal/parallel"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/trainer/rbf"
)

// method is a way to choose the output weights.
type method int

const (
	multiNode method = iota
	pseudoInverse
	weightDecay
	rescaledDecay
	tippingLocal
	chenLocal
	methods
)

var methodNames = [methods]string{"multi-node", "pseudo-inverse", "weight decay", "rescaled decay", "Tipping", "Chen"}

// The paper's input range, and the grid that stands for an endless test set.
const hermiteReach, testGridRows = 10, 4001

func paperModel() configs.TrainModel {
	return configs.TrainModel{Centers: configs.Centers{Count: 37, From: []float64{-9}, To: []float64{9}}, Sigma: 0.49}
}

// trial is one training set, and every fit to it that does not depend on the fault rate.
type trial struct {
	train, test   *rbf.Moments
	noise         float64
	pseudoInverse rbf.Weights
	decayed       []decayed
	tipping, chen regularised
}

type decayed struct {
	decay   float64
	weights rbf.Weights
}

func hermiteMoments(ctx context.Context, options dataset.HermiteOptions) (*rbf.Moments, error) {
	options.From, options.To = -hermiteReach, hermiteReach
	rows := dataset.Hermite(options)
	hidden, err := rbf.Place(ctx, paperModel(), models.Matrix{Cols: 1}, 0, nil)
	if err != nil {
		return nil, err
	}
	return rbf.Accumulate(ctx, hidden, false, rows.Inputs, rows.Targets, nil)
}

// runTrials fits to one training set for each seed from 1.
func runTrials(ctx context.Context, rows, seeds int, noise float64) ([]trial, error) {
	test, err := hermiteMoments(ctx, dataset.HermiteOptions{Rows: testGridRows, Grid: true})
	if err != nil {
		return nil, err
	}
	trials, failures := make([]trial, seeds), make([]error, seeds)
	parallel.For(seeds, func(_, i int) {
		trials[i] = trial{test: test, noise: noise}
		failures[i] = trials[i].fit(ctx, dataset.HermiteOptions{Rows: rows, NoiseVariance: noise, Seed: uint64(i + 1)})
	})
	return trials, cmp.Or(failures...)
}

func (t *trial) fit(ctx context.Context, options dataset.HermiteOptions) (err error) {
	t.train, err = hermiteMoments(ctx, options)
	if err != nil {
		return err
	}
	for power := -6.0; power <= 0; power += 0.125 {
		decay := math.Pow(10, power)
		weights, err := t.train.Minimise(rbf.Objective{Decay: decay})
		if err != nil {
			return err
		}
		t.decayed = append(t.decayed, decayed{decay, weights})
	}
	var failures [3]error
	t.pseudoInverse, failures[0] = t.train.PseudoInverse()
	t.tipping, failures[1] = tipping(t.train)
	t.chen, failures[2] = chen(t.train)
	return cmp.Or(failures[:]...)
}

// testError is the expected squared error on fresh noisy rows, with crashes at the rate.
func (t *trial) testError(weights rbf.Weights, rate float64) float64 {
	return t.test.ExpectedError(weights, rate) + t.noise
}

// bestDecay tunes on the test error, which is as well as weight decay could ever do.
func (t *trial) bestDecay(rate, scale float64) (best decayed) {
	least := math.Inf(1)
	for _, candidate := range t.decayed {
		scaled := rbf.Weights{Dense: &mat.Dense{}}
		scaled.Scale(scale, candidate.weights)
		if e := t.testError(scaled, rate); e < least {
			least, best = e, decayed{candidate.decay, scaled}
		}
	}
	return best
}

// weightsFor returns each method's answer to a fault rate.
func (t *trial) weightsFor(rate float64) ([methods]rbf.Weights, error) {
	objective, err := t.train.Minimise(rbf.Objective{Rate: rate, Mix: 1})
	return [methods]rbf.Weights{
		multiNode: objective, pseudoInverse: t.pseudoInverse, tippingLocal: t.tipping.weights, chenLocal: t.chen.weights,
		weightDecay: t.bestDecay(rate, 1).weights, rescaledDecay: t.bestDecay(rate, 1/(1-rate)).weights,
	}, err
}

// spread is a figure's median and quartiles over the seeds.
type spread struct{ lower, median, upper float64 }

func spreadOf(values []float64) spread {
	sorted := slices.Sorted(slices.Values(values))
	middle := (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
	return spread{stat.Quantile(0.25, stat.Empirical, sorted, nil), middle, stat.Quantile(0.75, stat.Empirical, sorted, nil)}
}

// errorsAt returns each method's expected errors when it is told the true rate.
func errorsAt(trials []trial, rate float64) (train, test [methods]spread, err error) {
	var onTrain, onTest [methods][]float64
	for _, t := range trials {
		all, err := t.weightsFor(rate)
		if err != nil {
			return train, test, err
		}
		for m, weights := range all {
			onTrain[m], onTest[m] = append(onTrain[m], t.train.ExpectedError(weights, rate)), append(onTest[m], t.testError(weights, rate))
		}
	}
	for m := range methods {
		train[m], test[m] = spreadOf(onTrain[m]), spreadOf(onTest[m])
	}
	return train, test, nil
}

// misinformed returns the objective's test error at each true rate, when it is told another.
func misinformed(trials []trial, assumed float64, rates []float64) ([]spread, error) {
	values := make([][]float64, len(rates))
	for _, t := range trials {
		weights, err := t.train.Minimise(rbf.Objective{Rate: assumed, Mix: 1})
		if err != nil {
			return nil, err
		}
		for i, rate := range rates {
			values[i] = append(values[i], t.testError(weights, rate))
		}
	}
	spreads := make([]spread, len(rates))
	for i := range rates {
		spreads[i] = spreadOf(values[i])
	}
	return spreads, nil
}

// spectrum is a regulariser's eigenvalues, rising.
type spectrum struct {
	method method
	values []float64
}

func (t *trial) spectra(rate float64) ([]spectrum, error) {
	spectra := []spectrum{{multiNode, nil}, {tippingLocal, nil}, {chenLocal, nil}}
	for i, penalty := range []*mat.SymDense{multiNodePenalty(t.train, rate), t.tipping.penalty, t.chen.penalty} {
		var eigen mat.EigenSym
		if !eigen.Factorize(penalty, false) {
			return nil, errors.New("the eigenvalues did not converge")
		}
		spectra[i].values = eigen.Values(nil)
	}
	return append(spectra, spectrum{weightDecay, slices.Repeat([]float64{t.bestDecay(rate, 1).decay}, t.train.Centres)}), nil
}
