package prove

import (
	"context"
	"math"
	"time"

	"ftnet/lint/prove/internal/core/prepared"
)

// pacer sizes a search's rounds from the work of its earlier steps.
type pacer struct {
	spent   int64
	perStep int64
	steps   int // of the last round
}

const (
	roundWork      = 200 * workUnit // long enough to hide the wait for its slowest job
	fewestPerRound = 8
	mostPerRound   = 512
)

func (p *pacer) batch() int {
	if p.perStep == 0 {
		return fewestPerRound / 2
	}
	// A long search can afford longer rounds. Steps that found their work done say little of the next ones, so a round at most doubles.
	work := min(max(p.spent/100, roundWork), 4*roundWork)
	return int(min(max(work/p.perStep, fewestPerRound), mostPerRound, int64(max(2*p.steps, fewestPerRound))))
}

func (p *pacer) record(steps int, work int64) {
	p.spent, p.steps = p.spent+work, steps
	p.perStep = work / int64(max(steps, 1))
}

// task is work that can be done a round at a time.
type task interface {
	advance()
	done() bool
	status() string
}

// share is a task's claim on a run's work.
type share struct {
	task
	weight func() float64
	// waits says that it should get no work while another task can use it.
	waits func() bool
	used  float64 // its work so far, each round divided by its weight at the time
}

const (
	workUnit = 1_000_000
	// unitsPerSecond is a low guess, used only to tell whether a time limit is worth starting on.
	unitsPerSecond = 5000
	// nearFree is the work, a few milliseconds, that a time limit of 0 allows.
	nearFree = 30 * workUnit
	// leastPasses over the weights must fit in the limit, or laying them out is not worth its
	// time and memory.
	leastPasses    = 1000
	progressPeriod = 200 * time.Millisecond
)

// run shares the work among the tasks until all are done, enough says so, or a limit is reached.
func (s *prover) run(ctx context.Context, limits Limits, shares []*share, enough func() bool) Effort {
	started := time.Now()
	defer context.AfterFunc(ctx, func() { s.stop.Store(true) })()
	if limits.Time > 0 {
		defer time.AfterFunc(limits.Time, func() { s.stop.Store(true) }).Stop()
	}
	atLimit := s.setWorkLimit(limits)
	stopped, reported := Finished, started
	for next := nextShare(shares); next != nil && !enough(); next = nextShare(shares) {
		if ctx.Err() != nil {
			stopped = Interrupted
		} else if s.stop.Load() {
			stopped = OutOfTime
		} else if s.work >= s.workLimit {
			stopped = atLimit
		}
		if stopped != Finished {
			break
		}
		before, weight := s.work, next.weight()
		next.advance()
		s.limitMemory()
		s.work += prepared.CostCall
		next.used += float64(s.work-before) / weight
		if limits.Progress != nil && time.Since(reported) > progressPeriod {
			reported = time.Now()
			done := max(float64(s.work)/float64(s.workLimit), float64(time.Since(started))/float64(limits.Time))
			limits.Progress(Progress{Done: min(done, 1), Status: headline(shares, next).status()})
		}
	}
	return Effort{Work: (s.work + workUnit - 1) / workUnit, Elapsed: time.Since(started), Stopped: stopped}
}

// setWorkLimit returns what reaching that limit is called.
func (s *prover) setWorkLimit(limits Limits) Stop {
	s.workLimit = math.MaxInt64 / 2
	if limits.Work > 0 {
		s.workLimit = min(limits.Work, s.workLimit/workUnit) * workUnit
	}
	least := float64(leastPasses * s.net.MultiplyAdds)
	switch {
	case limits.Time == 0 && least <= nearFree:
		s.workLimit = min(s.workLimit, nearFree)
		return OutOfTime
	case limits.Time >= 0 && least > limits.Time.Seconds()*unitsPerSecond*workUnit:
		s.workLimit = 0
		return OutOfTime
	default:
		return OutOfWork
	}
}

func nextShare(shares []*share) *share {
	var next *share
	for _, candidate := range shares {
		if candidate.waits != nil && candidate.waits() && next != nil {
			continue
		}
		if (next == nil || candidate.used < next.used) && !candidate.done() {
			next = candidate
		}
	}
	return next
}

// headline is the task to report on: the first one while it lasts, as that is the requirement.
func headline(shares []*share, current *share) *share {
	if !shares[0].done() {
		return shares[0]
	}
	return current
}
