package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/fold"
	"ftnet/models/modelfile"
	"ftnet/models/quantise"
	"ftnet/models/testnet"
)

// campaignCase is one fault campaign. With no rate it has one fault a trial, and with no trials
// it tries them all.
type campaignCase struct {
	work    string
	subject func() (*models.Network, *dataset.Set, error)
	model   fault.Model
	rate    float64
	trials  int64
	format  models.Precision
	peer    peerMethod
	// process, if set, is the model file on which ours is timed as a whole ftlint process.
	process string
}

// peerMethod is how the other side runs a campaign.
type peerMethod uint8

const (
	tuned      peerMethod = iota // inject.py
	tunedDense                   // inject.py, kept from skipping silent rows
	rerun                        // inject_rerun.py
)

const noise = 0.01 // the standard deviation of weight noise

const acasXu, mnistReLU, mnistSigmoid = "acasxu_1_1.onnx", "mnist_256x2.onnx", "mnist_sigmoid_6x200.onnx"

var campaignCases = []campaignCase{
	{"ACAS Xu, 10,000 sets at p = 0.02, 1,000 rows; ours as a whole process", published(acasXu, 1000), fault.Crash, 0.02, 10_000, models.Float32, tuned, acasXu},
	{"MNIST 256 × 2, all 512 single crashes, 1,000 rows", published(mnistReLU, 1000), fault.Crash, 0, 0, models.Float32, tunedDense, ""},
	{"MNIST 256 × 2, all 512 single crashes, 1,000 rows", published(mnistReLU, 1000), fault.Crash, 0, 0, models.Float32, tuned, ""},
	{"MNIST 256 × 2, 1,000 sets at p = 0.02, 1,000 rows", published(mnistReLU, 1000), fault.Crash, 0.02, 1000, models.Float32, tuned, ""},
	{"MNIST sigmoid 200 × 6, all 1,200 single crashes, 200 rows", published(mnistSigmoid, 200), fault.Crash, 0, 0, models.Float32, tuned, ""},
	{"MNIST sigmoid 200 × 6, 100 sets at p = 0.02, 1,000 rows", published(mnistSigmoid, 1000), fault.Crash, 0.02, 100, models.Float32, tuned, ""},
	{"RBF 8-500-1, 20,000 sets at p = 0.05, 1,000 rows", random(models.Gaussian, 1000, 8, 500, 1), fault.Crash, 0.05, 20_000, models.Float32, tuned, ""},
	{"RBF 1-37-1, 100,000 sets at p = 0.1, 1,000 rows", random(models.Gaussian, 1000, 1, 37, 1), fault.Crash, 0.1, 100_000, models.Float32, tuned, ""},
	{"MNIST 256 × 2, 5,000 activation bit flips, 1,000 rows", published(mnistReLU, 1000), fault.BitFlip, 0, 5000, models.Float32, tuned, ""},
	{"MNIST 256 × 2, 20,000 weight bit flips, 1,000 rows", published(mnistReLU, 1000), fault.WeightBitFlip, 0, 20_000, models.Float32, tuned, ""},
	{"Wide ReLU 784-4096-10, 2,000 sets at p = 0.02, 1,000 rows", random(models.ReLU, 1000, 784, 4096, 10), fault.Crash, 0.02, 2000, models.Float32, tuned, ""},
	{"Wide ReLU 64-4096-4096-10, 64 sets at p = 0.02, 128 rows", random(models.ReLU, 128, 64, 4096, 4096, 10), fault.Crash, 0.02, 64, models.Float32, tuned, ""},
	{"ACAS Xu, 200,000 sets at p = 0.02, ten rows", published(acasXu, 10), fault.Crash, 0.02, 200_000, models.Float32, tuned, ""},
	{"MNIST 256 × 2, 50,000 sets at p = 0.02, ten rows", published(mnistReLU, 10), fault.Crash, 0.02, 50_000, models.Float32, tuned, ""},
	{"MNIST 256 × 2, 200 sets of float32 weight flips at p = 0.001, 1,000 rows", published(mnistReLU, 1000), fault.WeightBitFlip, 0.001, 200, models.Float32, rerun, ""},
	{"MNIST 256 × 2, 200 sets of int8 weight flips at p = 0.001, 1,000 rows", published(mnistReLU, 1000), fault.WeightBitFlip, 0.001, 200, models.Int8, rerun, ""},
	{"MNIST 256 × 2, 200 sets of noise on every weight, 1,000 rows", published(mnistReLU, 1000), fault.WeightNoise, 1, 200, models.Float32, rerun, ""},
	{"MNIST 256 × 2, 500 sets of crashed connections at p = 0.5, ten rows", published(mnistReLU, 10), fault.SynapseCrash, 0.5, 500, models.Float32, rerun, ""},
	{"MNIST sigmoid 200 × 6, 100 sets of bfloat16 weight flips at p = 0.001, 1,000 rows", published(mnistSigmoid, 1000), fault.WeightBitFlip, 0.001, 100, models.BFloat16, rerun, ""},
	{"ACAS Xu, 500 sets of float16 activation flips at p = 0.1, 1,000 rows", published(acasXu, 1000), fault.BitFlip, 0.1, 500, models.Float16, rerun, ""},
	{"RBF 8-500-1, 1,000 sets of noise on every centre, 1,000 rows", random(models.Gaussian, 1000, 8, 500, 1), fault.WeightNoise, 1, 1000, models.Float32, rerun, ""},
}

func init() {
	groups = append(groups, group{"inject", "Fault campaigns", func(s *harness) {
		for _, c := range campaignCases {
			s.compare(c.work, func() (timing, error) { return c.measure(s) })
		}
	}})
}

// published gives a network with rows of MNIST in a random order, or drawn from ACAS Xu's box.
func published(name string, rows int) func() (*models.Network, *dataset.Set, error) {
	return func() (*models.Network, *dataset.Set, error) {
		path, pathErr := shared("networks", name)
		digits, digitsErr := shared("networks", "mnist_1000.csv.gz")
		if pathErr != nil || digitsErr != nil && name != acasXu {
			return nil, nil, errors.Join(pathErr, digitsErr)
		}
		model, err := modelfile.Read(path, modelfile.Options{})
		if err != nil {
			return nil, nil, err
		}
		if name == acasXu {
			box := append(models.Box{{Lo: -0.328422877, Hi: 0.679857769}}, slices.Repeat(models.Box{{Lo: -0.5, Hi: 0.5}}, 4)...)
			return model.Network, &dataset.Set{Inputs: testnet.Rows(testnet.Rand(1), box, rows)}, nil
		}
		set, err := dataset.Load(digits, dataset.Options{Inputs: model.Network.Inputs(), Outputs: model.Network.Outputs()})
		if err != nil {
			return nil, nil, err
		}
		return model.Network, set.Pick(testnet.Rand(1).Perm(set.Inputs.Rows)[:rows]), nil
	}
}

func random(kind models.Kind, rows int, widths ...int) func() (*models.Network, *dataset.Set, error) {
	return func() (*models.Network, *dataset.Set, error) {
		rng := testnet.Rand(1)
		inputs := &dataset.Set{Inputs: testnet.Rows(rng, slices.Repeat(models.Box{{Lo: -1, Hi: 1}}, widths[0]), rows)}
		if kind == models.Gaussian {
			return testnet.RBF(rng, widths[0], widths[1], widths[2]), inputs, nil
		}
		return testnet.MLP(rng, models.NewActivation(kind), widths...), inputs, nil
	}
}

func (c campaignCase) plan() inject.Plan {
	source := fault.Hypothesis{Behaviour: fault.Behaviour{Model: c.model}, Rate: c.rate}
	if c.rate == 0 {
		source.Count = fault.Count{1}
	}
	source.Noise.Size = noise
	return inject.Plan{Sources: []fault.Hypothesis{source}, Trials: c.trials, Exhaustive: c.trials == 0, Format: c.format}
}

// run starts from the network and rows in memory, and ends with all the figures.
func (c campaignCase) run(net *models.Network, rows *dataset.Set) (_ *inject.Result, err error) {
	if c.format == models.Int8 && !net.Integer() {
		net, err = quantise.Network(net, c.format, rows.Inputs, "")
		if err != nil {
			return nil, err
		}
	}
	subject := &inject.Subject{Network: net, Rows: rows.Inputs, Labels: rows.Labels, Classifier: net.Outputs() > 1}
	totals, err := inject.Run(context.Background(), subject, c.plan(), inject.Options{})
	if err != nil {
		return nil, err
	}
	return totals.Result(0.9999, 10), nil
}

func (c campaignCase) measure(s *harness) (t timing, err error) {
	net, rows, err := c.subject()
	if err != nil {
		return t, err
	}
	result, err := c.run(net, rows)
	if err != nil {
		return t, err
	}
	t, err = c.timePeer(s, net, rows.Inputs, result)
	if err != nil {
		return t, err
	}
	if c.process != "" {
		t.ours, err = c.timeProcess(s, rows.Inputs)
		return t, err
	}
	t.ours, err = fastest(func() error {
		_, err := c.run(net, rows)
		return err
	})
	return t, err
}

// timePeer also checks that the peer measured what we did.
func (c campaignCase) timePeer(s *harness, net *models.Network, rows models.Matrix, ours *inject.Result) (timing, error) {
	arrays := [][]float64{rows.Values}
	net = fold.Network(net, false) // the peers take a chain of dense layers
	for _, node := range net.Nodes {
		for _, p := range node.Op.Parameters() {
			arrays = append(arrays, p.Values)
		}
	}
	path := filepath.Join(s.folder, "campaign.f32")
	if err := writeFloats(path, slices.Concat(arrays...)); err != nil {
		return timing{}, err
	}
	var peer struct {
		Seconds, Squared float64
		Method           string
	}
	script, library := "inject.py", "PyTorch"
	if c.peer == rerun {
		script, library = "inject_rerun.py", "NumPy"
	}
	err := s.python(script, map[string]any{
		"numbers": path, "widths": net.Widths(), "rows": rows.Rows, "activation": net.Node(1).Activation.Name(),
		"model": c.model, "rate": c.rate, "trials": ours.Trials, "exhaustive": c.trials == 0, "dense": c.peer == tunedDense,
		"format": c.format, "noise": noise,
	}, &peer)
	// A few huge values rule the mean under bit flips, so two samples need not be close.
	if want := ours.MeanSquaredDeviation; err == nil && c.model.Effect() != fault.Flip {
		slack := 1e-3 * want.Value
		if want.Interval != nil {
			slack += want.Interval.Width()
		}
		if !(math.Abs(peer.Squared-want.Value) <= slack) {
			err = fmt.Errorf("the peer's mean squared deviation is %v, and ours is %v", peer.Squared, want.Value)
		}
	}
	return timing{peerName: library + ", " + peer.Method, peer: peer.Seconds}, err
}

func (c campaignCase) timeProcess(s *harness, rows models.Matrix) (float64, error) {
	ftlint, err := built("ftlint")
	if err != nil {
		return 0, err
	}
	model, err := shared("networks", c.process)
	if err != nil {
		return 0, err
	}
	var records [][]string
	for row := range rows.Rows {
		records = append(records, strings.Fields(strings.Trim(fmt.Sprint(rows.Row(row)), "[]")))
	}
	var table bytes.Buffer
	data := filepath.Join(s.folder, "rows.csv")
	if err := errors.Join(csv.NewWriter(&table).WriteAll(records), os.WriteFile(data, table.Bytes(), 0o600)); err != nil {
		return 0, err
	}
	return fastest(func() error {
		_, err := output(ftlint, "inject", model, "--data", data, "--config=", "--format", "json",
			"--fault-model", string(c.model), "--fault-rate", fmt.Sprint(c.rate), "--trials", fmt.Sprint(c.trials))
		return err
	})
}
