package progress

import (
	"strings"
	"testing"
	"time"
)

// play updates a line once after each of the pauses, and clears it.
func play(columns int, pauses ...time.Duration) string {
	var out strings.Builder
	clock := time.Unix(0, 0)
	line := newLine(&out, "a\x1b.pt", columns, func() time.Time { return clock })
	for _, pause := range pauses {
		clock = clock.Add(pause)
		line.Update(0.5, "layer 2")
	}
	line.Clear()
	return out.String()
}

func TestShortJobsShowNothing(t *testing.T) {
	if got := play(80, delay/2) + play(0, logEvery/2); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestTerminalGetsOneBarThatFitsAndIsCleared(t *testing.T) {
	want := "\ra\\x1b.pt [==========          ]  50% 1s" + "\r" + strings.Repeat(" ", 39) + "\r"
	if got := play(40, time.Second, interval/2); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLogGetsPlainLines(t *testing.T) {
	want := "a\\x1b.pt:  50% 15s  layer 2\na\\x1b.pt:  50% 31s  layer 2\n"
	if got := play(0, logEvery, time.Second, logEvery); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTimeLeftIsFromThisRunsOwnPace(t *testing.T) {
	var estimate Estimate
	for _, step := range []struct {
		second int64
		done   float64
		want   string
	}{
		{100, 0.5, ""}, // where an earlier run stopped
		{105, 0.5, ""},
		{110, 0.500001, "58 days left"},
		{120, 0.501, "2h46m left"},
		{130, 0.6, "2m0s left"},
		{140, 0.6, "1m50s left"},
		{999, 0.6, "1s left"},
	} {
		if got := estimate.Left(step.done, time.Unix(step.second, 0)); got != step.want {
			t.Errorf("%v: got %q", step, got)
		}
	}
}
