package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ftnet/internal/atomicfile"
	"ftnet/lint"
	"ftnet/lint/harden"
	"ftnet/lint/protect"
	"ftnet/lint/prove"
	"ftnet/lint/report"
	"ftnet/models/fault"
)

// This file is harden for a quantised model, which it cannot rewrite: it finds memory to protect.

// ErrProtectionCannotHelp is behind the error for a requirement that no protected memory can meet.
var ErrProtectionCannotHelp = errors.New("protecting memory cannot help")

// checkProtectable refuses a question that has no answer in bits of memory.
func (h *hardening) checkProtectable() error {
	q := h.job.Question()
	switch {
	case q.Property != nil || q.Radius > 0:
		return errors.New("it is quantised, and the search for memory to protect takes no --spec or --radius: " +
			"try choices of your own with ftlint --protect, or harden the float model that it was made from")
	case q.Model != fault.WeightBitFlip || h.ExtraNeurons != nil:
		return errors.New("it is quantised, and harden cannot share an integer weight exactly between copies. For the least memory to protect, " +
			"give --fault-model weight-bit-flip and no --extra-neurons. Otherwise harden the float model that it was made from, and quantise the result")
	case h.job.Unjudged != nil:
		return errors.New("it cannot be judged. " + h.job.Unjudged[0])
	case h.job.Terms.MaxFIT != nil && (q.Count.Total() == 0 || q.Budget == nil && q.MinAccuracy == nil):
		return errors.New("harden does not aim at a failure rate: run ftlint with the same flags, and its Next line says what to protect")
	case q.Budget == nil && q.MinAccuracy == nil:
		return errors.New("there is nothing to aim for: add --min-certified-accuracy or --epsilon")
	case q.Budget != nil && slices.Min(q.Budget) <= 0:
		return fmt.Errorf("%w: the network's own error ε′ already uses up ε. Raise --epsilon, or retrain", ErrProtectionCannotHelp)
	case q.MinAccuracy == nil:
		return nil
	}
	if accuracy := float64(len(q.RightRows(h.job.HealthyOutputs()))) / float64(q.Rows.Rows); accuracy < *q.MinAccuracy {
		return fmt.Errorf("%w: only %.4g%% of the rows are right with no fault. Ask for less, or retrain", ErrProtectionCannotHelp, 100*accuracy)
	}
	return nil
}

// Protect searches, lints the model under the result, and writes the list if a .csv is named.
func Protect(ctx context.Context, asked *lint.Job, started time.Time, options Options) (*report.Protecting, error) {
	h := &hardening{Options: options, job: asked, clock: newClock(asked, started)}
	if err := h.checkProtectable(); err != nil {
		return nil, err
	}
	summary := &report.Protecting{}
	job, err := h.findProtection(ctx, summary)
	if err == nil {
		summary.Result, err = job.Run(ctx, lint.Options{Progress: h.Progress, Time: new(h.clock.forNewFile(true))})
	}
	if ctx.Err() != nil {
		return nil, harden.ErrInterrupted
	} else if err != nil {
		return nil, err
	}
	if !strings.EqualFold(filepath.Ext(h.Output), ".csv") {
		summary.Unwritten = h.Output
		return summary, nil
	}
	summary.List = h.Output
	net := job.Model.Network
	return summary, atomicfile.Write(h.Output, func(w io.Writer) error {
		return protect.WriteList(w, net, protect.SafeBits(net, job.Terms.Protection))
	})
}

// findProtection gives the job with enough protected, and puts the advice behind that in the summary. Advice is checked on
// some of the rows, so it asks for more where the others break it.
func (h *hardening) findProtection(ctx context.Context, summary *report.Protecting) (*lint.Job, error) {
	const mostRounds, workInLints = 4, 4
	job, work := h.job, h.job.Settings.WorkLimit
	for round := range mostRounds {
		answer, _, err := prove.Decide(ctx, job.Question(), prove.Limits{Time: h.clock.forProof(), Work: (work + 1) / 2, Progress: h.Progress})
		if err != nil || answer.Verdict == prove.Certified || answer.Verdict == prove.Unknown && round > 0 {
			return job, err
		}
		advice, err := protect.Advise(ctx, job.Question(), prove.Limits{Time: cmp.Or(h.clock.forSearch(), prove.NoTimeLimit), Work: workInLints * work})
		if advice == nil || err != nil || advice.ChosenOn == 0 && round > 0 {
			return job, err
		}
		if advice.Bits == advice.OfBits {
			return nil, fmt.Errorf("%w, short of all of it: ask for less, or retrain", ErrProtectionCannotHelp)
		}
		if advice.Proof != nil {
			advice.Proof.Rejected += round
		}
		settings := job.Settings
		advice.What = slices.Concat(job.Terms.Protect, advice.What)
		settings.Protect, summary.Advice = advice.What, advice
		job, err = lint.LoadModel(job.Path, job.Model, settings)
		if err != nil {
			return nil, err
		}
	}
	return job, nil
}
