package trainer

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"ftnet/lint/bound"
	"ftnet/lint/prove"
	"ftnet/models"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/op"
	"ftnet/models/testnet"
)

func TestEveryActivationAndOptimizerLearnsOddlyScaledData(t *testing.T) {
	data := surface(320)
	cases := [][]string{
		{"train.optimizer=sgd"}, {"train.optimizer=adamw", "train.weight_decay=0.01", "train.schedule=linear"},
		{"train.schedule=constant", "train.weight_decay=1e-6"}, {"train.dropout=0.02", "train.input_noise=0.05"}, {"model.start=random", "model.k=1"},
		{"model.hidden=[16,16,16]"}, {"faults.rate=0.01", "loss.multi_node=1"},
	}
	for _, name := range models.ActivationNames()[1:] {
		cases = append(cases, []string{"model.activation=" + name, "model.k=0.8"})
	}
	for _, overrides := range cases {
		outcome := train(t, settings(t, overrides...), data, Options{})
		mse := meanSquaredError(outcome.Network, data.Holdout)
		if mse > 0.05*surfaceVariance || math.Abs(mse-outcome.Kept.MSE) > 0.01*mse {
			t.Errorf("%v: the MSE is %v, and the trainer saw %v", overrides, mse, outcome.Kept.MSE)
		}
	}
}

func TestAFewRowsAreEnough(t *testing.T) {
	for _, rows := range []int{1, 2, 6} {
		data := surface(rows)
		data.Holdout = nil
		net := train(t, settings(t, "faults.count=1", "loss.certified=0.1", "train.epochs=300"), data, Options{}).Network
		if miss := largestError(net, data.Train); !(miss < 1) {
			t.Errorf("%d rows: the largest error is %v", rows, miss)
		}
	}
}

func TestCertifiedClassifiersResistEveryFaultModel(t *testing.T) {
	data := blobs(300, 4)
	for _, model := range testnet.PaperModels {
		overrides := []string{"model.hidden=[24,24]", "faults.count=1", "loss.certified=0.7", "train.epochs=60", "faults.model=" + model}
		if model == "synapse-byzantine" {
			overrides[1] = "faults.count=[0,1,1]" // one arbitrary input could be any class
		}
		cfg := settings(t, overrides...)
		outcome := train(t, cfg, data, Options{})
		answer, _, err := prove.Decide(t.Context(), prove.Question{
			Network: outcome.Network, Hypothesis: fault.Hypothesis{Behaviour: cfg.Faults.Behaviour, Count: cfg.Faults.Count}, Box: data.Box,
			Rows: data.Holdout.Inputs, Labels: data.Holdout.Labels,
		}, prove.Limits{Time: prove.NoTimeLimit, Work: 2000})
		if err != nil {
			t.Fatal(err)
		}
		if proved := float64(answer.Rows.Certified) / float64(len(data.Holdout.Labels)); proved < 0.95 {
			t.Errorf("%s: %.2f of the rows are proved, and the trainer saw %.2f", model, proved, outcome.Kept.CertifiedAccuracy)
		}
	}
}

func TestHermiteMeetsItsBudget(t *testing.T) {
	data := hermite()
	for term, crashes := range map[string]int{"loss.certified=1": 14, "loss.theorem2=auto": 12, "loss.theorem2=0.01": 12} {
		cfg := settings(t, "model.hidden=256", fmt.Sprint("faults.count=", crashes), "faults.epsilon=0.15", "train.epochs=200", term)
		net := train(t, cfg, data, Options{}).Network
		if tolerated := bound.Of(net, fault.Behaviour{}, data.Box).Tolerated(1, 0.15-largestError(net, data.Holdout)); tolerated < crashes {
			t.Errorf("%s: %d crashes are tolerated, want %d", term, tolerated, crashes)
		}
	}
}

func TestWeightLimitsHoldExactlyInFloat32(t *testing.T) {
	limits := []float64{0.0007, 0.11, 0.3}
	cfg := settings(t, "model.hidden=[24,24]", "model.k=0.7", "loss.max_weight=[0.0007,0.11,0.3]")
	net := modelfile.RoundToFloat32(train(t, cfg, surface(320), Options{}).Network)
	for l, layer := range bound.Of(net, fault.Behaviour{}, nil).Layers {
		if layer.WeightMax > limits[l] || layer.WeightMax < 0.999*limits[l] {
			t.Errorf("layer %d: the largest weight is %v, want just under %v", l+1, layer.WeightMax, limits[l])
		}
	}
}

func TestTightLimitsDoNoWorseThanAConstant(t *testing.T) {
	data := hermite()
	net := train(t, settings(t, "loss.max_weight=0.02", "train.epochs=1"), data, Options{}).Network
	if mse, variance := meanSquaredError(net, data.Holdout), stat.PopVariance(data.Holdout.Targets.Values, nil); mse > 1.01*variance {
		t.Errorf("the MSE is %v, and the targets' variance %v", mse, variance)
	}
}

func TestFineTuningKeepsTheFunctionAndGainsTolerance(t *testing.T) {
	data := surface(320)
	first := train(t, settings(t, "model.activation=relu", "model.start=random"), data, Options{}).Network
	untouched := op.Clone(first)
	tuned := train(t, settings(t, "faults.count=1", "faults.scope=data", "loss.certified=0.5", "train.epochs=100"), data, Options{Start: first}).Network
	worst := func(net *models.Network) float64 {
		return testnet.Worst(net, data.Box, fault.Behaviour{}, fault.Count{1}, data.Holdout.Inputs)
	}
	if worst(tuned) > 0.8*worst(first) || meanSquaredError(tuned, data.Holdout) > 0.1*surfaceVariance {
		t.Errorf("one crash went from %v to %v, at an MSE of %v", worst(first), worst(tuned), meanSquaredError(tuned, data.Holdout))
	}
	if !reflect.DeepEqual(first, untouched) {
		t.Error("the given network was changed")
	}
}

func TestRBFLearnsOnlyWhatIsAskedFor(t *testing.T) {
	data, first := hermite(), testnet.RBF(testnet.Rand(1), 1, 8, 1)
	clear(testnet.Dense(first, 2).Bias.Values)
	cfg := settings(t, "faults.rate=0.05", "loss.multi_node=1", "train.epochs=100")
	fixed := train(t, cfg, data, Options{Start: first})
	cfg.Model.LearnCenters, cfg.Model.LearnSigma = true, true
	free := train(t, cfg, data, Options{Start: first})
	if kept, given := fixed.Network.Node(1).Op.(*op.Radial), first.Node(1).Op.(*op.Radial); !floats.EqualApprox(slices.Concat(kept.Centres.Values, kept.Sigma.Values), slices.Concat(given.Centres.Values, given.Sigma.Values), 1e-5) {
		t.Errorf("the centres or widths moved: %+v", kept)
	}
	if free.Kept.Loss >= 0.8*fixed.Kept.Loss || testnet.Dense(free.Network, 2).Bias.Values[0] != 0 {
		t.Errorf("learning them took the loss from %v to %v, and the bias to %v", fixed.Kept.Loss, free.Kept.Loss, testnet.Dense(free.Network, 2).Bias.Values)
	}
}

func TestDivergenceIsAnError(t *testing.T) {
	for _, optimizer := range []string{"sgd", "adam"} {
		_, err := Train(t.Context(), settings(t, "train.optimizer="+optimizer, "train.learning_rate=1000"), surface(320), Options{})
		if !errors.Is(err, ErrDiverged) || !strings.Contains(err.Error(), "lower train.learning_rate") {
			t.Errorf("%s: got %v", optimizer, err)
		}
	}
}

func TestWhatCannotWorkIsRefused(t *testing.T) {
	relu := func(inputs int) *models.Network {
		return testnet.MLP(testnet.Rand(1), models.NewActivation(models.ReLU), inputs, 4, 1)
	}
	for want, c := range map[string]struct {
		start     *models.Network
		overrides []string
	}{
		"set a capacity":         {relu(3), []string{"faults.model=byzantine", "faults.count=1", "loss.certified=1"}},
		"acts on the plain loss": {nil, []string{"faults.count=1", "loss.certified=1", "train.dropout=0.5"}},
		"takes 2 inputs":         {relu(2), nil},
	} {
		_, err := Train(t.Context(), settings(t, c.overrides...), surface(20), Options{Start: c.start})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
