package relax

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"ftnet/internal/rounding"
	"ftnet/lint/bound"
	"ftnet/lint/prove/internal/core/prepared"
	"ftnet/models"
	"ftnet/models/property"
)

// refutation is the work on the clauses of an unsafe set in one case. A bound below 0 refutes a clause.
type refutation struct {
	*Bounder
	bound.Necessary
	unsafe *property.Unsafe
	enough float64
	bounds []float64 // by clause
	logits []models.Interval
}

// refute bounds the depth of the outputs in the goal's unsafe set. Through a head, only the bound's sign is meant.
func (b *Bounder) refute(r Request) Result {
	last, u := b.net.Last(), r.Goal.Unsafe
	floor := last - 1
	if r.Method.Alone && b.faulty.passes(b.net.Node(last), 0) {
		floor = 0
	}
	f := b.newRefutation(r, floor, true)
	if f == nil {
		return Result{math.Inf(1), math.Inf(1), math.Inf(1)}
	}
	f.boundConditions(last - 1)
	if floor < last-1 {
		f.boundConditions(floor)
	}
	for _, clause := range f.open() {
		if len(u.Clauses[clause]) > 1 && !b.meter.Halted() {
			f.boundSum(clause, floor)
		}
	}
	depth := slices.Max(f.bounds)
	return Result{Alone: depth, Difference: math.Inf(1), Best: depth}
}

// newRefutation finishes the output layer. It returns nil if an output might not be finite.
func (b *Bounder) newRefutation(r Request, floor int, leads bool) *refutation {
	if b.net.OnSums() {
		b.failSums(b.net.Last())
	}
	b.openOutputs(b.faulty)
	f := &refutation{Bounder: b, unsafe: r.Goal.Unsafe, enough: r.Enough, bounds: b.pool.vector(len(r.Goal.Unsafe.Clauses))}
	if !b.faulty.stages[b.net.Last()].passable || !f.begin(floor, leads) {
		return nil
	}
	return f
}

// mostLeads is the most logits of a softmax whose differences each get a pass.
const mostLeads = 12

// begin takes the conditions to the logits. It reports false if an output might not be finite.
func (f *refutation) begin(floor int, leads bool) bool {
	conditions, outputs := len(f.unsafe.Conditions), f.net.Outputs()
	f.Necessary = bound.Necessary{Weights: f.matrix(conditions, outputs), Offsets: f.pool.vector(conditions), Ceilings: f.pool.vector(conditions)}
	f.meter.Charge(conditions * (outputs + 4) * prepared.CostScalar)
	fillWith(f.bounds, math.Inf(1))
	if f.goal.Head.None() {
		for c, condition := range f.unsafe.Conditions {
			copy(f.Weights.Row(c), condition.Weights)
			f.Offsets[c], f.Ceilings[c] = -condition.Limit, math.Inf(1)
		}
		if conditions > 2*outputs || f.net.Integer() { // ranges cost less than the conditions, or know where codes end
			f.boundByRanges(floor)
		}
		return true
	}
	known := bound.Logits{Ranges: f.logitRanges(floor)}
	if leads && f.goal.Head.Softmax != "" && f.goal.Head.Integer == nil && outputs <= mostLeads {
		pairs := f.matrix(outputs*outputs, outputs)
		for n := range pairs.Rows {
			pairs.Row(n)[n/outputs]++
			pairs.Row(n)[n%outputs]--
		}
		known.Leads = models.Matrix{Rows: outputs, Cols: outputs, Values: f.boundRows(pairs, floor, nil)}
	}
	f.meter.Charge((conditions + outputs) * (prepared.CostRelaxation + outputs*prepared.CostInterval/4))
	return f.net.Target.ThroughHead(f.Necessary, f.unsafe, known)
}

func (b *Bounder) matrix(rows, cols int) models.Matrix {
	return models.Matrix{Rows: rows, Cols: cols, Values: b.pool.vector(rows * cols)}
}

// logitRanges holds the logits, whichever faults occur.
func (f *refutation) logitRanges(floor int) []models.Interval {
	if f.logits != nil {
		return f.logits
	}
	last, n := f.net.Last(), f.net.Outputs()
	sides := f.matrix(2*n, n)
	for k := range n {
		sides.Row(2 * k)[k], sides.Row(2*k + 1)[k] = 1, -1
	}
	upper := f.boundRows(sides, last-1, nil)
	if floor < last-1 {
		for d, closer := range f.boundRows(sides, floor, nil) {
			upper[d] = min(upper[d], closer)
		}
	}
	s := f.faulty.stages[last]
	for k := range n {
		z := models.Interval{Lo: -upper[2*k+1], Hi: upper[2*k]}
		if s.tangents != nil && len(s.effects) == 0 { // its range may say more than its tangent
			z = overlap(z, at(s.z, k))
		}
		f.logits = append(f.logits, z)
	}
	return f.logits
}

func (f *refutation) boundByRanges(floor int) {
	logits := f.logitRanges(floor)
	for c, offset := range f.Offsets {
		sum, size := offset, math.Abs(offset)
		for k, w := range f.Weights.Row(c) {
			term := logits[k].Times(w).Hi
			sum, size = sum+term, size+math.Abs(term)
		}
		f.Ceilings[c] = sane(sum + rounding.Proof.Sum(len(logits), size))
	}
}

// sane reads a bound that overflow has spoilt as none.
func sane(upper float64) float64 {
	if upper >= -math.MaxFloat64 {
		return upper
	}
	return math.Inf(1)
}

// boundRows bounds linear functions of the faulty logits. inputs, if not nil, receives the coefficients that reach the box.
func (b *Bounder) boundRows(rows models.Matrix, floor int, inputs []float64) []float64 {
	upper := b.pool.vector(rows.Rows)
	fillWith(upper, math.Inf(1))
	for first, most := 0, b.pass.rows(b.space.Groups); first < rows.Rows && !b.meter.Halted(); first += most {
		tile := rows.Slice(first, min(first+most, rows.Rows))
		copy(b.pass.startOnOutputs(tile.Rows, b.net.Last(), b.space.Groups).Values, tile.Values)
		b.pass.descend(b.faulty, floor)
		if inputs != nil {
			copy(inputs[first*len(b.box):], b.pass.coefficients[0])
		}
		for n, bound := range b.pass.finish(b.faulty, floor) {
			upper[first+n] = sane(bound)
		}
	}
	return upper
}

// open lists the clauses that are not yet refuted.
func (f *refutation) open() (clauses []int) {
	for clause, conditions := range f.unsafe.Clauses {
		for _, c := range conditions {
			f.bounds[clause] = min(f.bounds[clause], sane(f.Ceilings[c]))
		}
		if f.bounds[clause] > f.enough {
			clauses = append(clauses, clause)
		}
	}
	return clauses
}

// rowsOf copies the weights of some conditions.
func (f *refutation) rowsOf(conditions []int) models.Matrix {
	rows := f.matrix(len(conditions), f.Weights.Cols)
	for n, c := range conditions {
		copy(rows.Row(n), f.Weights.Row(c))
	}
	return rows
}

// boundConditions gives each condition of the open clauses a pass.
func (f *refutation) boundConditions(floor int) {
	var wanted []int
	for _, clause := range f.open() {
		wanted = append(wanted, f.unsafe.Clauses[clause]...)
	}
	slices.Sort(wanted)
	wanted = slices.Compact(wanted)
	for n, upper := range f.boundRows(f.rowsOf(wanted), floor, nil) {
		c := wanted[n]
		f.Ceilings[c] = min(f.Ceilings[c], sane(rounding.AddUp(upper, f.Offsets[c])))
	}
}

// boundSum tries to refute a clause by a weighted sum of its conditions. Any weights that are not negative are sound.
func (f *refutation) boundSum(clause, floor int) {
	conditions, sum := f.unsafe.Clauses[clause], f.matrix(1, f.Weights.Cols)
	offset := f.weightedSum(sum.Values, conditions, f.shares(conditions, floor))
	f.bounds[clause] = min(f.bounds[clause], sane(rounding.AddUp(f.boundRows(sum, floor, nil)[0], offset)))
}

// shares chooses the weights of a sum of conditions.
func (f *refutation) shares(conditions []int, floor int) []float64 {
	if len(conditions) == 1 {
		return []float64{1}
	}
	slopes := f.matrix(len(conditions), len(f.box))
	peaks := f.boundRows(f.rowsOf(conditions), floor, slopes.Values)
	for n, c := range conditions {
		peaks[n] += f.Offsets[c]
	}
	return f.balance(slopes, peaks)
}

// weightedSum writes the weights of a sum of conditions, and returns its offset with the rounding of both.
func (f *refutation) weightedSum(weights []float64, conditions []int, shares []float64) (offset float64) {
	if len(conditions) == 1 {
		copy(weights, f.Weights.Row(conditions[0]))
		return f.Offsets[conditions[0]]
	}
	logits, size := f.logitRanges(f.net.Last()-1), 0.0
	clear(weights)
	for n, c := range conditions {
		if !(shares[n] > 0) {
			continue
		}
		floats.AddScaled(weights, shares[n], f.Weights.Row(c))
		offset, size = offset+shares[n]*f.Offsets[c], size+shares[n]*math.Abs(f.Offsets[c])
		for k, w := range f.Weights.Row(c) {
			size += rounding.MulUp(shares[n]*math.Abs(w), logits[k].Magnitude())
		}
	}
	return offset + rounding.Proof.Sum(len(conditions), size)
}

// balance chooses shares for linear functions of the inputs, given their slopes and their peaks over the
// box, so that the peak of their sum is low. It takes multiplicative steps against that peak's gradient.
func (b *Bounder) balance(slopes models.Matrix, peaks []float64) []float64 {
	const steps = 40
	m := len(peaks)
	shares, best, middles, units, values := b.pool.vector(m), b.pool.vector(m), b.pool.vector(m), b.pool.vector(m), b.pool.vector(m)
	for n := range m {
		row := slopes.Row(n)
		for j, v := range b.box {
			row[j] = math.Copysign(rounding.MulUp(math.Abs(row[j]), v.Width()/2), row[j])
		}
		middles[n], units[n] = peaks[n]-floats.Norm(row, 1), floats.Norm(row, 1)+math.Abs(peaks[n])
		if models.Finite(units[n]) && units[n] > 0 {
			shares[n] = 1 / units[n]
		} else {
			clear(row)
			middles[n], units[n] = 0, 1
		}
	}
	corner, lowest := b.pool.vector(len(b.box)), math.Inf(1)
	for step := range steps {
		floats.Scale(1/floats.Dot(shares, units), shares)
		clear(corner)
		for n, share := range shares {
			floats.AddScaled(corner, share, slopes.Row(n))
		}
		for j, slope := range corner {
			corner[j] = math.Copysign(1, slope)
		}
		for n := range values {
			values[n] = middles[n] + floats.Dot(slopes.Row(n), corner)
		}
		if peak := floats.Dot(shares, values); peak < lowest {
			lowest = peak
			floats.ScaleTo(best, 1/floats.Sum(shares), shares)
		}
		for n, value := range values {
			shares[n] *= math.Exp(-value / units[n] * 4 / math.Sqrt(float64(step+1)))
		}
	}
	b.meter.Charge(steps * m * (len(b.box)*prepared.CostStreamed + prepared.CostInterval/2))
	return best
}
