package main

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"ftnet/models/testnet"
)

// trainCase is a classifier with two sigmoid layers and ten classes, as train.py reads it.
type trainCase struct {
	Batch, Inputs, Width, Faults int
	Steps                        int // that each side is timed over
	Loss, Data, Model            string
}

const (
	trainClasses = 10
	trainBatches = 8 // in an epoch
)

var trainLosses = map[string]string{"certified": "0.7", "multi_node": "1", "theorem2": "0.001"}

func init() {
	groups = append(groups, group{"train", "One training step, Adam, two hidden layers of sigmoids", func(s *harness) {
		for _, loss := range []string{"certified", "multi_node", "theorem2"} {
			for _, c := range []trainCase{
				{Batch: 64, Inputs: 8, Width: 32, Faults: 2, Steps: 2400},
				{Batch: 128, Inputs: 784, Width: 256, Faults: 8, Steps: 320},
				{Batch: 512, Inputs: 784, Width: 1024, Faults: 8, Steps: 24},
			} {
				c.Loss, c.Data, c.Model = loss, filepath.Join(s.folder, "train.csv"), filepath.Join(s.folder, "trained.pt")
				s.compare(fmt.Sprintf("`%s`, batch %d, %d-%d-%d-%d", loss, c.Batch, c.Inputs, c.Width, c.Width, trainClasses),
					func() (timing, error) { return timeTraining(s, c) })
			}
		}
	}})
}

// timeTraining takes the difference between a long and a short run of the whole program, so our
// figure includes shuffling, judging the holdout and checkpoints, and the peer's does not.
func timeTraining(s *harness, c trainCase) (timing, error) {
	program, err := built("fttrain")
	if err != nil {
		return timing{}, err
	}
	config, log := filepath.Join(s.folder, "train.yaml"), filepath.Join(s.folder, "train-log.csv")
	if err := c.writeFiles(config); err != nil {
		return timing{}, err
	}
	train := func(settings ...string) error {
		arguments := []string{"--config", config, "--output", c.Model}
		for _, setting := range settings {
			arguments = append(arguments, "--set", setting)
		}
		_, err := output(program, arguments...)
		return err
	}
	var seconds [2]float64
	for i, epochs := range []int{1, 1 + c.Steps/trainBatches} {
		seconds[i], err = fastest(func() error { return train(fmt.Sprint("train.epochs=", epochs)) })
		if err != nil {
			return timing{}, err
		}
	}
	if err := train("train.epochs=1", "data.holdout=0", "train.metrics="+log); err != nil {
		return timing{}, err
	}
	var peer struct {
		Seconds, Loss float64
		Threads       int
	}
	if err := s.python("train.py", c, &peer); err != nil {
		return timing{}, err
	}
	if c.Loss == "certified" {
		err = checkSameLoss(log, peer.Loss)
	}
	name := fmt.Sprintf("PyTorch, fused Adam, threads: %d", peer.Threads)
	return timing{name, peer.Seconds, (seconds[1] - seconds[0]) / float64(c.Steps)}, err
}

func (c trainCase) writeFiles(config string) error {
	rng, rows := testnet.Rand(1), []byte(nil)
	for row := range c.Batch * trainBatches {
		for range c.Inputs {
			rows = append(strconv.AppendInt(rows, rng.Int64N(10), 10), ',')
		}
		rows = fmt.Appendln(rows, row%trainClasses)
	}
	if err := os.WriteFile(c.Data, rows, 0o666); err != nil {
		return err
	}
	return os.WriteFile(config, fmt.Appendf(nil, `
data: {source: train.csv, task: classification, holdout: 0.001}
model: {hidden: [%[1]d, %[1]d]}
faults: {count: [%[2]d, %[2]d], rate: 0.05}
loss: {%s: %s}
train: {batch_size: %d}
proof: {time_limit: 0s}
`, c.Width, c.Faults, c.Loss, trainLosses[c.Loss], c.Batch), 0o666)
}

// checkSameLoss compares the loss that fttrain logged with the peer's, on the same model and rows.
func checkSameLoss(log string, peer float64) error {
	file, err := os.Open(log)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return err
	}
	ours, err := strconv.ParseFloat(rows[1][slices.Index(rows[0], "holdout_loss")], 64)
	if err == nil && math.Abs(ours-peer) > 1e-3*peer {
		err = fmt.Errorf("the peer's loss is %v and ours %v, so they are not the same work", peer, ours)
	}
	return err
}
