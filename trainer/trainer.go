// Package trainer fits networks by gradient, on gotch, with the losses of package objective.
//
// It works on standardised data, and returns a network in the data's own units. Every random
// draw follows from the seed and the step, so a run gives the same weights each time on one kind
// of processor, on any number of cores, and whether or not it was stopped and resumed.
package trainer

import (
	"context"
	"errors"
	"runtime"

	"ftnet/configs"
	"ftnet/internal/torch"
	"ftnet/models"
	"ftnet/models/dataset"
)

// Data is what a network learns from. Rows with Labels make it a classifier.
type Data struct {
	Train   *dataset.Set
	Holdout *dataset.Set // picks the epoch to keep; without it, training rows do
	Box     models.Box   // nil is the extent of Train
}

// Options steers a run. The paths of the checkpoint and the metrics log are in the config.
type Options struct {
	// Start is a network to go on from, in the data's units. It must be
	// [op.Trainable]. An RBF network needs one.
	Start *models.Network
	// Resume goes on from the checkpoint, or from the beginning if there is none.
	Resume bool
	// Progress, if set, is called after every step.
	Progress func(Progress)
}

// Progress describes a run under way.
type Progress struct {
	Step, Steps   int
	Epoch, Epochs int      // Epoch counts from 1
	Loss          float64  // the mean of the last whole epoch
	Metrics       *Metrics // the latest, or nil before there are any
}

// Outcome is a finished run.
type Outcome struct {
	Network       *models.Network
	Steps, Epochs int
	ResumedAt     int     // the step that the checkpoint held, or 0
	Kept          Metrics // of the epoch that Network is from
}

// The errors that a caller may want to tell apart.
var (
	ErrInterrupted = errors.New("training was interrupted")
	ErrDiverged    = errors.New("training diverged")
)

// Train runs the config's loop. If ctx is cancelled it saves a checkpoint, where the config names
// one, and returns [ErrInterrupted].
func Train(ctx context.Context, cfg *configs.Train, data Data, options Options) (outcome *Outcome, err error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cfg.Train.Threads)) // 0 changes nothing
	err = torch.Run(func(s *torch.Scope) error {
		r, err := newRun(s, cfg, data, options)
		if err != nil {
			return err
		}
		outcome, err = r.finish(ctx)
		return err
	})
	return outcome, err
}
