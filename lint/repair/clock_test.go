package repair

import (
	"testing"
	"time"

	"ftnet/configs"
	"ftnet/lint"
)

func TestTheClockStaysWithinTheWholeLimit(t *testing.T) {
	for _, given := range []*time.Duration{nil, new(time.Second), new(time.Hour)} {
		clock := newClock(&lint.Job{Settings: configs.Lint{TimeLimit: given}}, time.Time{})
		left := clock.whole
		clock.left = func() time.Duration { return left }
		left -= clock.forSearch()
		final := clock.forNewFile(true)
		left -= final
		for _, share := range []float64{1.0 / 3, 2.0 / 3, 1.0 / 3} {
			left -= clock.forLint(share)
		}
		if left <= 0 || final < 3*clock.forProof() {
			t.Errorf("of %v, %v is left, a proof gets %v and the last lint %v", clock.whole, left, clock.forProof(), final)
		}
	}
}
