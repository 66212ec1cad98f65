package trainer

import (
	"math"
	"reflect"
	"testing"

	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/testnet"
)

var policyScales = []float64{0.02, 0.02, 2}

// policy has three targets of very different scales, and noise of this share of each scale.
func policy(noise float64) Data {
	const rows = 400
	rng := testnet.Rand(5)
	set := &dataset.Set{Inputs: testnet.Rows(rng, models.Box{{Lo: -1, Hi: 1}}, rows), Targets: models.NewMatrix(rows, 3)}
	for i, x := range set.Inputs.Values {
		for k, scale := range policyScales {
			set.Targets.Row(i)[k] = scale * (0.8*math.Sin(2*x+float64(k)) + noise*rng.NormFloat64())
		}
	}
	return split(set)
}

// underOneCrash measures each output on the holdout by brute force: its largest error with no
// fault, and the most that a crash moves it.
func underOneCrash(net *models.Network, set *dataset.Set) (errors, deviations [3]float64) {
	for row := range set.Inputs.Rows {
		healthy := net.Eval(set.Inputs.Row(row))
		net.Head.Apply(healthy)
		testnet.EachSet(net, nil, fault.Behaviour{}, fault.Count{1}, 1, func(faults fault.Set) {
			faulty := faults.Eval(net, set.Inputs.Row(row))
			net.Head.Apply(faulty)
			for k, value := range healthy {
				errors[k] = max(errors[k], math.Abs(value-set.Targets.Row(row)[k]))
				deviations[k] = max(deviations[k], math.Abs(faulty[k]-value))
			}
		})
	}
	return errors, deviations
}

func TestEachOutputMeetsItsOwnEpsilon(t *testing.T) {
	data := policy(0)
	for _, term := range []string{"loss.certified=1", "loss.theorem2=auto"} {
		var needs [2][3]float64
		for i, epsilon := range []string{"[0.002, 0.02, 2]", "[0.02, 0.02, 0.25]"} {
			cfg := settings(t, "model.hidden=48", "train.epochs=200", "faults.epsilon="+epsilon, term)
			errors, deviations := underOneCrash(train(t, cfg, data, Options{}).Network, data.Holdout)
			for k := range errors {
				needs[i][k] = errors[k] + deviations[k]
				if needs[i][k] > cfg.Faults.Epsilon[k] {
					t.Errorf("%s, ε = %s: output %d needs %v", term, epsilon, k, needs[i][k])
				}
			}
		}
		if needs[0][0] > 0.8*needs[1][0] {
			t.Errorf("%s: a stricter ε does not favour its output: %v", term, needs)
		}
	}
}

func TestAGivenNominalErrorLeavesTheBudgetToFaults(t *testing.T) {
	const noise = 0.3
	data := policy(noise)
	for term, within := range map[string]bool{"loss.certified=0": false, "loss.certified=1": true, "loss.theorem2=auto": true} {
		cfg := settings(t, "model.hidden=48", "model.start=random", "train.epochs=200", "faults.epsilon=[0.002, 0.002, 0.2]", "faults.nominal_error=0", term)
		net, met := train(t, cfg, data, Options{}).Network, true
		_, deviations := underOneCrash(net, data.Holdout)
		for k, deviation := range deviations {
			met = met && deviation <= cfg.Faults.Epsilon[k]
		}
		if mse, floor := meanSquaredError(net, data.Holdout), 4*noise*noise/3; met != within || mse > 1.5*floor {
			t.Errorf("%s: a crash moves the outputs by %v, and the MSE is %v where the noise gives %v", term, deviations, mse, floor)
		}
	}
}

func TestARegressionIsFittedAfterItsHead(t *testing.T) {
	data, first := policy(0), testnet.MLP(testnet.Rand(1), models.NewActivation(models.Tanh), 1, 48, 3)
	first.Head = models.Head{Activation: models.NewActivation(models.Tanh), Scale: policyScales}
	first.Node(1).File = models.Computation{Sums: models.Float16, Folded: 2}
	cfg := settings(t, "train.epochs=200", "faults.epsilon=[0.006, 0.006, 0.6]", "loss.certified=0.9")
	outcome := train(t, cfg, data, Options{Start: first})
	net := outcome.Network
	if !reflect.DeepEqual(net.Head, first.Head) || !reflect.DeepEqual(net.Node(1).File, models.Computation{}) {
		t.Errorf("the head is %+v, and the first layer claims to be computed as %+v", net.Head, net.Node(1).File)
	}
	errors, deviations := underOneCrash(net, data.Holdout)
	for k, epsilon := range cfg.Faults.Epsilon {
		if errors[k]+deviations[k] > epsilon || errors[k] > 1.01*outcome.Kept.Errors[k] {
			t.Errorf("output %d errs by %v and moves by %v, and the trainer saw an error of %v", k, errors[k], deviations[k], outcome.Kept.Errors[k])
		}
	}
}

func TestTheDefaultCountIsNoNewSettingForACheckpoint(t *testing.T) {
	if p := newPlan(settings(t, "faults.epsilon=1"), surface(20)); p.Faults.Count != nil {
		t.Errorf("a plain run has the count %v, which checkpoints of version 1 did not hash", p.Faults.Count)
	}
}
