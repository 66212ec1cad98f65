package inject

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/models/changes"
	"ftnet/models/fault"
)

// A campaign computes in float32 only if that saves time, the network's scales allow it, and a
// pilot run agrees with float64. Every shard takes the same decision.
const (
	cheapWork      = 1e9 // multiply-adds that float64 does in a blink
	pilotTrials    = 12
	pilotTolerance = 1e-4
)

func worthFloat32(s *sampler, rows int) bool {
	largest := s.Capacity()
	s.eachBlock(func(source *fault.Behaviour, b *block) {
		largest = max(largest, source.Noise.Size, floats.Norm(b.levels, math.Inf(1)))
	})
	if s.List != nil {
		largest = max(largest, s.List.largest)
	}
	return !s.runsWhole() && !s.net.Integer() && // float32 cannot tell every sum's whole number
		float64(s.Trials)*float64(rows)*float64(s.work) > cheapWork &&
		largest < changes.SafeMagnitude
}

// wellConditioned reports whether taking any one term out of a sum leaves enough of float32's
// bits for the rest.
func (c *campaign[T]) wellConditioned() bool {
	var margins []float64
	if c.Classifier {
		margins = c.margins
	}
	return c.setup.WellConditioned(margins) && c.outputsFitFloat32(c.Subject, c.setup.LargestOutput())
}

// outputsFitFloat32 takes the largest logit that is rounded.
func (a *analysis) outputsFitFloat32(subject *Subject, largest float64) bool {
	gain, scales := 1.0, subject.Network.Head.Scale // from a logit to what the model returns
	for _, scale := range scales {
		if scale != 0 && max(math.Abs(scale), 1/math.Abs(scale)) > changes.SafeMagnitude {
			return false
		}
	}
	if scales != nil {
		gain = floats.Norm(scales, math.Inf(1))
	}
	// A close fit is a small difference of large numbers too. Its rounding errors average out.
	residual := math.Sqrt(a.SquaredError.value() / float64(subject.Rows.Rows*subject.Network.Outputs()))
	return !a.overflowed && (subject.Targets.Rows == 0 || gain*largest <= 16*changes.WidestRatio*residual)
}

// needsPilot is false for bit flips, which stand for float32 hardware that loses the same small
// effects, and for crashes that have at most one hidden layer, and no head, to fade in.
func (c *campaign[T]) needsPilot() bool {
	return !c.Has(fault.Flip) && (!c.setup.OnlyCrashes() || len(c.setup.Live()) > 3 || !c.net.Head.None())
}

// pilotAgrees runs a few of the trials on a few of the rows in both precisions. It catches
// faults whose effect is too small for float32 to measure.
func pilotAgrees(ctx context.Context, subject *Subject, s *sampler) bool {
	rows := make([]int, min(subject.Rows.Rows, lanes/4))
	for i := range rows {
		rows[i] = i * subject.Rows.Rows / len(rows)
	}
	part, busy := subject.withRows(rows), *s
	busy.NeverEmpty = s.chanceOfAny() > 0
	single, double := pilot(ctx, part, &busy, true), pilot(ctx, part, &busy, false)
	gap, size := 0.0, 0.0
	for i := range min(len(single), len(double)) {
		if a, b := single[i].figures, double[i].figures; a[brokenRows] == 0 && b[brokenRows] == 0 {
			gap, size = gap+math.Abs(a[absoluteDeviation]-b[absoluteDeviation]), size+b[absoluteDeviation]
		}
	}
	return gap <= pilotTolerance*size
}

func pilot(ctx context.Context, subject *Subject, s *sampler, single bool) []outcome {
	c, err := newEngine(ctx, subject, s, single)
	if err != nil {
		return nil // the campaign itself meets the same error
	}
	return c.pilot(ctx)
}

func (c *campaign[T]) pilot(ctx context.Context) (outcomes []outcome) {
	w, trials := c.worker(0), min(pilotTrials, c.Trials)
	w.record = func(o *outcome, _ []changes.Hit) { outcomes = append(outcomes, *o) }
	w.runBatch(ctx, 0, c.Trials/trials, int(trials))
	return outcomes
}
