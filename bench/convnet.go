package main

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync"

	"ftnet/lint/inject"
	"ftnet/models"
	"ftnet/models/dataset"
	"ftnet/models/fault"
	"ftnet/models/modelfile"
	"ftnet/models/testnet"
)

const convnetRows = 20

// convnet is a published .tflite model.
type convnet struct {
	name, file string
	data       string // or none, for random rows
	format     models.Precision
}

var convnets = []convnet{
	{"ResNet-8 float32", "resnet8_float.tflite", "cifar_300.npz", models.Float32},
	{"ResNet-8 int8", "resnet8_int8.tflite", "cifar_300.npz", models.Int8},
	{"Keywords int8", "dscnn_int8.tflite", "keywords_1000.npz", models.Int8},
	{"MobileNet int8", "mobilenet_int8.tflite", "", models.Int8},
}

// convnetFaults is a campaign of single faults. With no trials it tries them all.
type convnetFaults struct {
	name      string
	behaviour fault.Behaviour
	trials    int64
	// Both sides try every site of this layer, with flips of the sign, and must agree.
	checkedLayer int
}

var convnetCampaigns = []convnetFaults{
	{"10,000 weight flips", fault.Behaviour{Model: fault.WeightBitFlip}, 10_000, 5},
	{"2,000 activation flips", fault.Behaviour{Model: fault.BitFlip}, 2000, 10},
	{"all channel crashes", fault.Behaviour{Model: fault.Crash, Unit: fault.ChannelUnit}, 0, 1},
}

// peerTime is what a peer's script answers.
type peerTime struct {
	Seconds, Squared float64
	Method           string
}

func init() {
	groups = append(groups, group{"convnets", "Fault campaigns on convolutional networks, 20 rows", func(s *harness) {
		for _, c := range convnets {
			c.compare(s)
		}
	}})
}

// compare does only the work that the chosen rows need, and each piece once.
func (c convnet) compare(s *harness) {
	rerun := sync.OnceValues(func() (peerTime, error) { return c.timeRuntimes(s) })
	for _, faults := range convnetCampaigns {
		var result *inject.Result
		both := sync.OnceValues(func() (ours float64, err error) {
			if _, err := rerun(); err != nil {
				return 0, err
			}
			net, rows, err := c.load()
			if err != nil {
				return 0, err
			}
			return fastest(func() (err error) {
				result, err = runSingles(net, rows, c.plan(faults))
				return err
			})
		})
		s.compare(c.name+", "+faults.name+", against a rerun", func() (timing, error) {
			ours, err := both()
			if err != nil {
				return timing{}, err
			}
			peer, _ := rerun() // it has succeeded
			return timing{peer.Method, peer.Seconds * float64(result.Trials*convnetRows), ours}, nil
		})
		s.compare(c.name+", "+faults.name+", against PyTorch", func() (timing, error) {
			ours, err := both()
			if err != nil {
				return timing{}, err
			}
			peer, err := c.timePyTorch(s, faults, result)
			return timing{"PyTorch, from the faulty channel", peer, ours}, err
		})
	}
}

func (c convnet) load() (*models.Network, models.Matrix, error) {
	path, err := shared("published", c.file)
	if err != nil {
		return nil, models.Matrix{}, err
	}
	model, err := modelfile.Read(path, modelfile.Options{})
	if err != nil {
		return nil, models.Matrix{}, err
	}
	net := model.Network.Headless()
	if c.data == "" {
		return net, testnet.Rows(testnet.Rand(1), slices.Repeat(models.Box{{Lo: 0, Hi: 1}}, net.Inputs()), convnetRows), nil
	}
	path, err = shared("published", c.data)
	if err != nil {
		return nil, models.Matrix{}, err
	}
	set, err := dataset.Load(path, dataset.Options{Inputs: net.Inputs(), Outputs: net.Outputs()})
	if err != nil {
		return nil, models.Matrix{}, err
	}
	return net, set.Inputs.Pick(testnet.Rand(1).Perm(set.Inputs.Rows)[:convnetRows]), nil
}

func (c convnet) plan(f convnetFaults) inject.Plan {
	source := fault.Hypothesis{Behaviour: f.behaviour, Count: fault.Count{1}}
	return inject.Plan{Sources: []fault.Hypothesis{source}, Trials: f.trials, Exhaustive: f.trials == 0, Format: c.format}
}

func runSingles(net *models.Network, rows models.Matrix, plan inject.Plan) (*inject.Result, error) {
	totals, err := inject.Run(context.Background(), &inject.Subject{Network: net, Rows: rows, Classifier: true}, plan, inject.Options{})
	if err != nil {
		return nil, err
	}
	return totals.Result(0.95, 10), nil
}

// plain is where convnet_tflite.py leaves the model and the rows for the other peers.
func (c convnet) plain(s *harness) string { return filepath.Join(s.folder, c.file+".pickle") }

// timeRuntimes gives the faster runtime's seconds for one row.
func (c convnet) timeRuntimes(s *harness) (lite peerTime, err error) {
	_, rows, err := c.load()
	if err != nil {
		return lite, err
	}
	model, _ := shared("published", c.file) // it has been read
	job := map[string]string{"model": model, "rows": filepath.Join(s.folder, "rows.f32"), "plain": c.plain(s)}
	if err := writeFloats(job["rows"], rows.Values); err != nil {
		return lite, err
	}
	if err := s.pythonFrom("FTNET_TENSORFLOW", "convnet_tflite.py", job, &lite); err != nil {
		return lite, err
	}
	var onnx peerTime
	if err := s.python("convnet_onnx.py", job, &onnx); err != nil || onnx.Seconds < lite.Seconds {
		return onnx, err
	}
	return lite, nil
}

// timePyTorch gives the peer as many faults in each layer as our campaign had, and checks that it measures what we do.
func (c convnet) timePyTorch(s *harness, f convnetFaults, ours *inject.Result) (float64, error) {
	net, rows, err := c.load()
	if err != nil {
		return 0, err
	}
	trials := map[int]int64{}
	for _, part := range ours.Layers {
		trials[part.Layer] = part.Sets
	}
	layer, tolerance := f.checkedLayer, 1e-3
	if c.format == models.Int8 {
		tolerance = 0.15 // the peer rounds otherwise
		if f.behaviour.Model.Effect() == fault.Flip {
			layer = 0 // no check, since rounding moves the outputs as far as most flips do
		}
	}
	var peer peerTime
	job := map[string]any{"plain": c.plain(s), "fault": f.behaviour.Model, "widths": net.Widths(), "trials": trials, "check": layer}
	if err := s.python("convnet_torch.py", job, &peer); err != nil || layer == 0 {
		return peer.Seconds, err
	}
	check := c.plan(f)
	check.Exhaustive, check.Layers, check.Sources[0].Bits.Sign = true, []int{layer}, true
	checked, err := runSingles(net, rows, check)
	if err != nil {
		return 0, err
	}
	if want := checked.MeanSquaredDeviation.Value; !(math.Abs(peer.Squared-want) <= tolerance*want) {
		return 0, fmt.Errorf("in layer %d the peer's mean squared deviation is %v, and ours is %v", layer, peer.Squared, want)
	}
	return peer.Seconds, nil
}
