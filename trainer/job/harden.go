package job

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ftnet/lint"
	"ftnet/lint/harden"
	"ftnet/lint/prove"
	"ftnet/lint/repair"
	"ftnet/models"
	"ftnet/models/modelfile"
)

// checkHardening refuses now a model whose neurons could not be split in its file.
func (j *job) checkHardening() error {
	if !j.Config.Harden || j.start == nil || !modelfile.IsStateDict(j.Config.Output) {
		return nil
	}
	revision, err := modelfile.Revise(j.Config.Model.From, j.start, modelfile.Options{}, j.Config.Output)
	if err == nil {
		_, err = revision.Draft(j.Network, models.Record{})
	}
	if err != nil {
		return fmt.Errorf("harden: %w, or set harden to false to keep the tensors' names and shapes", err)
	}
	return nil
}

// harden splits neurons in the saved file until it meets the requirement that training left open.
func (j *job) harden(ctx context.Context) error {
	if verdict := j.Lint.Verdict(); !j.Config.Harden || verdict != prove.Violated && verdict != prove.Unknown || ctx.Err() != nil {
		return nil
	}
	started, bar := time.Now(), j.progress("hardening")
	defer bar.Clear()
	saved, err := lint.Load(j.Config.Output, j.LintSettings())
	if err != nil {
		return err
	}
	j.Hardening, err = repair.Run(ctx, saved, started, repair.Options{
		Output: j.Config.Output, Progress: func(p prove.Progress) { bar.Update(p.Done, p.Status) },
	})
	switch {
	case errors.Is(err, harden.ErrCannotHelp), errors.Is(err, harden.ErrInterrupted):
		j.note("%s is not hardened: %v", j.Config.Output, err)
	case err != nil:
		return err
	default:
		j.Network, j.Lint = j.Hardening.Network, j.Hardening.After.Result
	}
	return nil
}
