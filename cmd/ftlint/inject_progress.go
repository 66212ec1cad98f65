package main

import (
	"fmt"
	"io"
	"time"

	"ftnet/internal/checkpoint"
	"ftnet/internal/plain"
	"ftnet/internal/progress"
	"ftnet/lint/campaign"
)

// campaignWatcher shows on standard error how a study goes, and holds its checkpoint.
type campaignWatcher struct {
	stderr     io.Writer
	line       *progress.Line
	estimate   progress.Estimate
	campaign   int // that the estimate is for
	checkpoint *checkpoint.Keeper
}

func (a *app) watchCampaigns(checkpointDir string, outputs []output) *campaignWatcher {
	w := &campaignWatcher{stderr: a.stderr, line: progress.New(a.stderr, "injecting faults")}
	w.checkpoint = checkpoint.New(checkpointPlace(checkpointDir, outputs), w.note)
	return w
}

func (w *campaignWatcher) options() campaign.Options {
	return campaign.Options{Progress: w.show, Checkpoint: w.checkpoint, Resumed: func(trials int64) {
		w.note(fmt.Sprintf("resuming from %s, with %d trials done", w.checkpoint.Path(), trials))
	}}
}

func (w *campaignWatcher) note(text string) {
	w.line.Clear()
	fmt.Fprintln(w.stderr, "ftlint:", plain.Line(text))
}

// show gives each campaign of a sweep its own bar, since the pace of one says little about the next.
func (w *campaignWatcher) show(p campaign.Progress) {
	if p.Campaign != w.campaign {
		w.campaign, w.estimate = p.Campaign, progress.Estimate{}
	}
	status := w.estimate.Left(p.Done, time.Now())
	if p.Campaigns > 1 && status != "" {
		status += " in "
	}
	if p.Campaigns > 1 {
		status += fmt.Sprintf("campaign %d/%d", p.Campaign, p.Campaigns)
	}
	w.line.Update(p.Done, status)
}
