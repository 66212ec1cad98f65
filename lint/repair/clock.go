package repair

import (
	"time"

	"ftnet/lint"
)

// DefaultTime is for a whole repair.
const DefaultTime = time.Minute

// clock shares harden's time limit among the search and the lints.
type clock struct {
	whole time.Duration
	lint  time.Duration // the most for one lint; not positive where proofs are not timed
	left  func() time.Duration
}

func newClock(job *lint.Job, started time.Time) clock {
	// By default a lint gets what ftlint gives it, so that a plain ftlint proves the result again.
	c := clock{whole: DefaultTime, lint: job.Limits().Time}
	if given := job.Settings.TimeLimit; given != nil && *given > 0 {
		c.whole, c.lint = *given, *given/4
	}
	c.left = func() time.Duration { return max(c.whole-time.Since(started), 0) }
	return c
}

// forSearch is half of the whole, less what reading took. It is 0 for no limit.
func (c clock) forSearch() time.Duration {
	if c.lint < 0 {
		return 0
	}
	return max(c.left()-c.whole/2, time.Nanosecond)
}

func (c clock) forProof() time.Duration { return min(c.lint, c.lint/2) }

// forLint is a lint's time, but at most a share of what is left.
func (c clock) forLint(share float64) time.Duration {
	return min(c.lint, time.Duration(share*float64(c.left())))
}

// forNewFile gives a network that the search has proved about three times what that proof could
// take, or more. Its lint stops soon after the verdict.
func (c clock) forNewFile(proved bool) time.Duration {
	if proved && c.lint > 0 {
		return min(c.left()*3/4, 2*c.lint)
	}
	return c.forLint(0.5)
}
