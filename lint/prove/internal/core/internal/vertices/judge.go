package vertices

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
)

// judge turns the bounds on a track's logits into bounds on the harm. That is the largest over some
// clauses of the least of each one's rows. A row is a direction of the goal, or a weighted sum of a clause's.
type judge struct {
	goal   *prepared.Goal
	enough float64
	from   *track // that a change is measured from

	rows, rowConstants []float64
	directions         int
	clauses            [][]int // of the goal
	summed             []int   // for each clause, the row of its weighted sum, or −1

	// These are of the track that was weighed last.
	weighed *track
	values  []float64 // of each row at each vertex
	tops    []float64 // the largest of those
	limits  []float64 // the bound on each row, as harm last found it
	moved   []float64 // for each row and site, a limit on the change from the known crashes alone

	bounds        []float64
	alone, shared []int
	sides         []float64
	misfits       []Site
	logits, gaps  []models.Interval
	findings
}

const mostConditions = 256

func (b *Bounder) begin(r Request) {
	b.enough = r.Enough
	b.slips = b.slips[:0]
	b.findings.begin(len(r.Box))
	if b.goal == r.Goal {
		return
	}
	outputs := b.net.Outputs()
	b.goal, b.directions, b.clauses = r.Goal, r.Goal.Directions(outputs), nil
	sized(&b.rows, b.directions*outputs)
	zeroed(&b.rowConstants, b.directions)
	for d := range b.directions {
		r.Goal.Direction(b.rows[d*outputs:][:outputs], d)
		b.clauses = append(b.clauses, []int{d})
	}
	if u := r.Goal.Unsafe; u != nil {
		b.clauses = u.Clauses
		for d, c := range u.Conditions {
			b.rowConstants[d] = b.net.ProofRounding(math.Abs(c.Limit), b.net.Values) - c.Limit
		}
	}
}

func (b *Bounder) boundDirections(t *track) {
	b.descend(t, b.net.Last(), b.rows, append(b.constants[:0], b.rowConstants...), &t.directions)
}

// weigh bounds the rows on a track.
func (b *Bounder) weigh(t *track) {
	b.rows, b.rowConstants = b.rows[:b.directions*b.net.Outputs()], b.rowConstants[:b.directions]
	b.summed = b.summed[:0]
	for range b.clauses {
		b.summed = append(b.summed, -1)
	}
	if b.goal.Unsafe != nil && !b.goal.Head.None() {
		b.passHead(t)
	}
	b.weighRows(t)
	if b.goal.Unsafe != nil && b.addSums(t) {
		b.weighRows(t)
	}
}

func (b *Bounder) weighRows(t *track) {
	b.boundDirections(t)
	rows := len(b.rowConstants)
	b.weighed, b.values = t, append(b.values[:0], t.directions.atVertices...)
	sized(&b.tops, rows)
	sized(&b.limits, rows)
	fillWith(sized(&b.moved, rows*len(t.sites)), math.Inf(1))
	for d := range rows {
		if b.goal.Relative() { // direction d^1 is minus direction d
			floats.Add(b.valuesOf(d), b.from.directions.atVertices[(d^1)*b.count:][:b.count])
		}
		b.tops[d] = above(top(b.valuesOf(d)))
	}
	b.meter.Charge(prepared.CostCall + len(b.values)*prepared.CostScalar)
}

func (b *Bounder) valuesOf(row int) []float64 { return b.values[row*b.count:][:b.count] }

// addedTo is what the fault of a site adds to a row's values.
func (b *Bounder) addedTo(row, f int) float64 {
	if f == noSite {
		return 0
	}
	at := row*len(b.weighed.sites) + f
	return min(b.weighed.directions.added[at], b.moved[at])
}

// harm bounds the weighed track's harm under the fault of a site, or of none.
func (b *Bounder) harm(f int) float64 {
	for row, top := range b.tops {
		b.limits[row] = above(top + b.addedTo(row, f))
		if f != noSite && b.goal.Relative() && b.weighed == b.from {
			b.limits[row] = min(b.limits[row], above(b.moved[row*len(b.weighed.sites)+f]+b.slip(row/2)))
		}
	}
	b.meter.Charge(len(b.tops) * 8 * prepared.CostScalar)
	if b.goal.Relative() {
		return b.weighChanges()
	}
	return b.limits[b.worstRow()]
}

// bestRow is the row that bounds a clause best.
func (b *Bounder) bestRow(clause int) int {
	best := b.summed[clause]
	for _, row := range b.clauses[clause] {
		if best < 0 || b.limits[row] < b.limits[best] {
			best = row
		}
	}
	return best
}

// worstRow is the row that sets the harm or, through a head, most likely does.
func (b *Bounder) worstRow() int {
	worst, most := 0, math.Inf(-1)
	for clause := range b.clauses {
		row := b.bestRow(clause)
		limit := b.limits[row]
		if b.goal.Relative() && b.goal.Head.Softmax == "" {
			limit = b.goal.WeighOne(row/2, max(limit, 0)*b.goal.Head.ScaleOf(row/2))
		}
		if limit > most {
			worst, most = row, limit
		}
	}
	return worst
}

// weighChanges is the harm of changes of the logits within the limits.
func (b *Bounder) weighChanges() float64 {
	changes := sized(&b.scratch, b.net.Outputs())
	b.logits, b.gaps = b.logits[:0], b.gaps[:0]
	for k := range changes {
		changes[k] = max(b.limits[2*k], b.limits[2*k+1], 0)
	}
	if b.goal.Head.None() {
		return b.goal.Weigh(changes)
	}
	for k := range changes {
		ends := b.from.directions.atVertices[2*k*b.count:]
		b.logits = append(b.logits, models.Interval{Lo: -top(ends[b.count:][:b.count]), Hi: top(ends[:b.count])})
		b.gaps = append(b.gaps, models.Interval{Lo: -b.limits[2*k+1], Hi: b.limits[2*k]})
	}
	b.net.Target.HeadChange(changes, b.logits, b.gaps)
	b.meter.Charge(len(changes) * prepared.CostRelaxation)
	return b.goal.Weigh(changes)
}

// unmoved bounds the change with no crash at all, which is only the target's slip.
func (b *Bounder) unmoved() float64 {
	for row, top := range b.tops {
		b.limits[row] = min(top, b.slip(row/2))
	}
	return b.weighChanges()
}

// addSums gives each open clause of several conditions a row for their weighted sum, and reports
// whether there was one. Where all the conditions are met, so is any such sum.
func (b *Bounder) addSums(t *track) bool {
	outputs, sizes, sites := b.net.Outputs(), t.stages[b.net.Last()], len(t.sites)
	for row, value := range b.tops {
		b.limits[row] = value
		if sites > 0 {
			b.limits[row] += max(top(t.directions.added[row*sites:][:sites]), 0)
		}
	}
	for clause, conditions := range b.clauses {
		if len(conditions) == 1 || b.limits[b.bestRow(clause)] <= b.enough {
			continue
		}
		sum, constant, size := zeroed(&b.constants, outputs), 0.0, 0.0
		shares, _ := b.balance(conditions)
		for n, share := range shares {
			weights := b.rows[conditions[n]*outputs:][:outputs]
			floats.AddScaled(sum, share, weights)
			constant, size = constant+share*b.rowConstants[conditions[n]], size+share*math.Abs(b.rowConstants[conditions[n]])
			for k, weight := range weights {
				size += share * math.Abs(weight) * (sizes.size[k] + sizes.noise[k])
			}
		}
		b.summed[clause] = len(b.rowConstants)
		b.rows, b.rowConstants = append(b.rows, sum...), append(b.rowConstants, constant+rounding.Proof.Sum(len(conditions), size))
	}
	return len(b.rowConstants) > b.directions
}
