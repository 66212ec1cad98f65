package vertices

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// passHead turns the conditions on what a head returns into rows on the logits, which hold over their
// ranges on a track. Only the sign of a bound on such a row is meant.
func (b *Bounder) passHead(t *track) {
	outputs := b.net.Outputs()
	sides := zeroed(&b.sides, 2*outputs*outputs)
	for k := range outputs {
		sides[2*k*outputs+k], sides[(2*k+1)*outputs+k] = 1, -1
	}
	b.descend(t, b.net.Last(), sides, zeroed(&b.constants, 2*outputs), &t.directions)
	moves := b.peaks(&b.moves, 2*outputs, t.directions.added)
	end := func(row int) float64 { return above(top(t.directions.atVertices[row*b.count:][:b.count]) + moves[row]) }
	b.logits = b.logits[:0]
	for k := range outputs {
		b.logits = append(b.logits, models.Interval{Lo: -end(2*k + 1), Hi: end(2 * k)})
	}
	n := bound.Necessary{
		Weights: models.Matrix{Rows: b.directions, Cols: outputs, Values: zeroed(&b.rows, len(b.rows))},
		Offsets: b.rowConstants, Ceilings: sized(&b.limits, b.directions),
	}
	finite := b.net.Target.ThroughHead(n, b.goal.Unsafe, bound.Logits{Ranges: b.logits})
	for c, offset := range n.Offsets {
		switch weights := n.Weights.Row(c); {
		case finite && n.Ceilings[c] < 0:
			clear(weights)
			n.Offsets[c] = max(n.Ceilings[c], -1)
		case finite && moderate(weights, offset):
			n.Offsets[c] += b.net.ProofRounding(math.Abs(offset), b.net.Values)
		default: // it may be met anywhere
			clear(weights)
			n.Offsets[c] = 1
		}
	}
	b.meter.Charge((b.directions + outputs) * prepared.CostRelaxation)
}

// moderate reports whether a pass from a row cannot overflow.
func moderate(weights []float64, constant float64) bool {
	return floats.Norm(weights, 1) < math.Sqrt(largest) && math.Abs(constant) < largest
}
