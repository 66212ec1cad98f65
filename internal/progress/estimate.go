package progress

import (
	"fmt"
	"time"
)

// settling is how long a job is watched before its pace is believed.
const settling = time.Second

// Estimate gives the time left in a job that goes at an even pace. The pace is measured from the
// first call, so neither the job's setting up nor what an earlier run did counts.
type Estimate struct {
	start, moved time.Time
	from, done   float64
}

// Left takes the share that is done, and gives words such as "2m10s left", or none if it is too early to say.
func (e *Estimate) Left(done float64, now time.Time) string {
	if e.start.IsZero() {
		*e = Estimate{start: now, moved: now, from: done, done: done}
	}
	if done > e.done {
		e.done, e.moved = done, now
	}
	watched := e.moved.Sub(e.start)
	if watched < settling {
		return ""
	}
	seconds := watched.Seconds()*(1-e.done)/(e.done-e.from) - now.Sub(e.moved).Seconds()
	switch left := int64(max(seconds, 1) + 0.5); {
	case seconds >= 48*3600:
		return fmt.Sprintf("%.0f days left", seconds/(24*3600))
	case left >= 3600:
		return fmt.Sprintf("%dh%02dm left", left/3600, left/60%60)
	default:
		return fmt.Sprint(time.Duration(left)*time.Second, " left")
	}
}
